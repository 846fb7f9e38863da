//! What one run of one check showed.
//!
//! Every runner names its tests `PLACE::SCOPE::NAME[CASE]`, so that the comparison need not know the runner.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Up to this time, running all of a suite once more is not worth avoiding.
pub(crate) const FAST_SUITE: Duration = Duration::from_secs(10);

/// Tests that take less than this together, and are no more than [`FEW_TESTS`], cost little beside their runner's start.
const LITTLE_TIME: Duration = Duration::from_secs(1);
const FEW_TESTS: usize = 200;

/// The outcomes are ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Passed,
    Skipped,
    /// The test both passed and failed on the same code.
    Flaky,
    Failed,
    /// A whole file or package did not load or compile. Its id is the `PLACE` of its tests.
    Broken,
}

impl Outcome {
    pub fn is_red(self) -> bool {
        self >= Self::Failed
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    pub outcome: Outcome,
    /// What the test printed, if it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// How many tests of this name ran, and how many of them failed. The outcome is the worst of theirs.
    pub times: usize,
    pub failures: usize,
    pub seconds: f32,
    /// Whether it failed in a fixture, before its own code began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_setup: bool,
    /// Whether the outcome was taken from another run, which cannot differ in this test.
    #[serde(skip)]
    pub inferred: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Results {
    /// Whether each test was reported. If there is only an exit status, the command is the one test.
    pub by_test: bool,
    pub cases: BTreeMap<String, Case>,
    /// Why tests may be missing.
    pub incomplete: Option<String>,
    pub status: Option<i32>,
    pub output: String,
    pub elapsed: Duration,
    /// Whether only some of the tests were asked for.
    pub partial: bool,
    /// This field has no default, so that the cache drops results from before these runners were read test by test.
    #[serde(rename = "set_aside")]
    pub deferred: DeferredFailures,
    /// Whether the tests of several files ran in one process, where each can affect the others.
    pub shares_state: bool,
    /// What the same tests showed when they were run again straight afterwards.
    #[serde(skip)]
    pub repeats: Vec<Results>,
    /// The report of what each test executed, if that was recorded.
    #[serde(skip)]
    pub execution: Option<Vec<u8>>,
    /// The names of the marks that probes left.
    #[serde(skip)]
    pub marks: BTreeSet<String>,
}

impl Case {
    pub fn new(outcome: Outcome, output: String, seconds: f32) -> Self {
        let times = usize::from(outcome != Outcome::Skipped);
        let failures = usize::from(outcome.is_red());
        Self { outcome, output, times, failures, seconds, in_setup: false, inferred: false }
    }

    /// Takes in another test of the same name.
    fn absorb(&mut self, other: &Self) {
        if other.times > 0 {
            self.outcome = if self.times == 0 { other.outcome } else { self.outcome.max(other.outcome) };
        }
        if self.output.is_empty() {
            self.output.clone_from(&other.output);
        }
        self.times += other.times;
        self.failures += other.failures;
        self.seconds += other.seconds;
    }
}

impl Results {
    pub fn add(&mut self, id: String, outcome: Outcome, output: String) -> &mut Case {
        let new = Case::new(outcome, output, 0.0);
        self.cases.entry(id).and_modify(|known| known.absorb(&new)).or_insert(new)
    }

    /// Much faster than adding them one by one.
    pub fn add_all(&mut self, mut cases: Vec<(String, Case)>) {
        cases.extend(std::mem::take(&mut self.cases));
        cases.sort_by(|one, other| one.0.cmp(&other.0));
        cases.dedup_by(|later, first| {
            later.0 == first.0 && {
                first.1.absorb(&later.1);
                true
            }
        });
        self.cases = cases.into_iter().collect();
    }

    /// Looks up ids that come in order, in one pass.
    pub fn cursor<'a>(&'a self) -> impl FnMut(&str) -> Option<&'a Case> {
        let mut cases = self.cases.iter().peekable();
        move |id| {
            while cases.next_if(|(known, _)| known.as_str() < id).is_some() {}
            cases.peek().filter(|(known, _)| *known == id).map(|(_, case)| *case)
        }
    }

    /// Adds the results of `other` for the tests that were not among the `wanted` tests and files.
    pub fn completed_by(mut self, other: &Self, wanted: &[String]) -> Self {
        let wanted: HashSet<&str> = wanted.iter().map(|id| function(id)).collect();
        for (id, case) in &other.cases {
            if !wanted.contains(function(id)) && !wanted.contains(place(id)) && !self.cases.contains_key(id) {
                self.cases.insert(id.clone(), Case { inferred: true, ..case.clone() });
            }
        }
        // A minimum of coverage, for one, fails on a part of the suite.
        Self { status: other.status, ..self }
    }

    /// The share of the run's time that those tests and files took.
    pub fn share(&self, wanted: &[String]) -> f32 {
        let wanted: HashSet<&str> = wanted.iter().map(|id| function(id)).collect();
        let cases = self.cases.iter().filter(|(id, _)| wanted.contains(function(id)) || wanted.contains(place(id)));
        cases.map(|(_, case)| case.seconds).sum::<f32>() / self.elapsed.as_secs_f32().max(0.001)
    }

    /// How long a run of only those tests and files would take, with the runner's start.
    pub fn time_of_part(&self, wanted: &[String]) -> Duration {
        let in_tests: f32 = self.cases.values().map(|case| case.seconds).sum();
        let elapsed = self.elapsed.as_secs_f32();
        let seconds = (elapsed - in_tests).max(0.0) + self.share(wanted) * elapsed;
        Duration::try_from_secs_f32(seconds).unwrap_or(self.elapsed).min(self.elapsed)
    }

    /// Whether running only some of the tests would save much.
    pub fn is_worth_selecting(&self) -> bool {
        let in_tests: f32 = self.cases.values().map(|case| case.seconds).sum();
        self.elapsed > FAST_SUITE || in_tests > LITTLE_TIME.as_secs_f32() || self.cases.len() > FEW_TESTS
    }

    /// Whether the run ended well, and no test in it failed.
    pub fn is_green(&self) -> bool {
        self.status == Some(0)
            && self.incomplete.is_none()
            && self.with(|outcome| outcome >= Outcome::Flaky).next().is_none()
    }

    /// Whether the run got nowhere: nothing passed, and it failed.
    pub fn got_nowhere(&self) -> bool {
        self.with(|outcome| outcome == Outcome::Passed).next().is_none()
            && (self.status != Some(0) || self.with(Outcome::is_red).next().is_some())
    }

    pub fn outcome(&self, id: &str) -> Option<Outcome> {
        self.cases.get(id).map(|case| case.outcome)
    }

    pub fn with(&self, wanted: impl Fn(Outcome) -> bool) -> impl Iterator<Item = &str> {
        self.cases.iter().filter(move |(_, case)| wanted(case.outcome)).map(|(id, _)| id.as_str())
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.with(|other| other == outcome).count()
    }

    /// The outcome that stands for all the tests of `id`'s file or package, if there is one.
    pub fn outcome_of_place(&self, id: &str) -> Option<Outcome> {
        let place = place(id);
        // A Go package is its own folder's files, and no others.
        let above = place.rmatch_indices('/').map(|(at, _)| &place[..at]).chain(["."]);
        let mut places = std::iter::once(place)
            .chain(above.take(if syntax::Language::of(place) == Some(syntax::Language::Go) { 1 } else { usize::MAX }));
        places.find_map(|place| self.outcome(place)).filter(|outcome| *outcome != Outcome::Passed)
    }

    /// Whether the test is absent because the run never got as far.
    pub fn did_not_load(&self, id: &str) -> bool {
        match self.outcome(id) {
            Some(outcome) => outcome == Outcome::Broken,
            None if !self.by_test => self.status != Some(0),
            None => self.incomplete.is_some() || self.outcome_of_place(id) == Some(Outcome::Broken),
        }
    }

    /// The outcomes of all the cases of one test function.
    pub fn cases_of<'a>(&'a self, function: &str) -> impl Iterator<Item = (Outcome, usize)> + 'a {
        // `\` follows `[` in ASCII.
        let cases = self.cases.range(format!("{function}[")..format!("{function}\\")).map(|(_, case)| case);
        self.cases.get(function).into_iter().chain(cases).map(|case| (case.outcome, case.times))
    }

    /// Whether the command failed though no test did, as it does below a minimum of coverage.
    pub fn fails_beside_tests(&self) -> bool {
        self.by_test && self.status != Some(0) && self.with(|outcome| outcome >= Outcome::Flaky).next().is_none()
    }
}

pub(crate) fn place(id: &str) -> &str {
    // Searching for one character is much faster than for two.
    id.match_indices(':').find(|(at, _)| id[at + 1..].starts_with(':')).map_or(id, |(at, _)| &id[..at])
}

/// The id without its parameters.
pub(crate) fn function(id: &str) -> &str {
    let start = place(id).len();
    id[start..].find('[').filter(|_| id.ends_with(']')).map_or(id, |at| &id[..start + at])
}

pub(crate) fn name(id: &str) -> &str {
    let function = function(id);
    function.rsplit("::").next().unwrap_or(function)
}

/// The failures after which a script was made to go on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct DeferredFailures {
    /// The steps that lint and that failed, each with its folder.
    pub linters: BTreeSet<String>,
    /// Whether a runner's step failed, with a failed test in its report.
    pub has_tests: bool,
    /// Whether there was such a failure, and the script then ran to its end with no other.
    pub rest_passed: bool,
}

impl DeferredFailures {
    /// Whether the command would have passed but for its linters.
    pub fn only_linters_failed(&self) -> bool {
        self.rest_passed && !self.has_tests
    }
}
