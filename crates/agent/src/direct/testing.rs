//! Tests in direct mode. A small model is mostly wrong about what a call returns, so it only chooses arguments.

use gate::{Gate, Thoroughness};
use protocol::text::{count, some_of, words};
use protocol::{Event, FailureKind, Report, SprintEnd, Verdict};
use repo::edit::EditError;
use syntax::{Function, Language};

use super::probe::{self, Cases};
use super::prompt::Prompt;
use super::{DirectBuilder, LARGEST_PLACE, pytest};
use crate::host::Halt;
use crate::locate::{Place, is_written_as_code, locate};
use crate::role::RoleOutcome;

const MOST_FUNCTIONS: usize = 8;
/// The model is asked twice in each round.
const ROUNDS: usize = 3;
/// The cases must notice this share of the planted faults. Some faults change nothing, so no test could notice them.
const LEAST_NOTICED_PERCENT: usize = 80;

impl DirectBuilder<'_> {
    /// Records what the functions do, and claims that only if the tests notice faults in them.
    pub(super) async fn write_tests(&mut self, gate: &mut Gate) -> Result<SprintEnd, Halt> {
        let blocked =
            |why: String| Ok(SprintEnd::Blocked { reason: format!("the model cannot call tools, and {why}") });
        let subjects = self.subjects().await?;
        if !(1..=MOST_FUNCTIONS).contains(&subjects.len())
            || !subjects.iter().all(|(place, function)| is_testable(place, function))
        {
            return blocked(format!(
                "can test only Python functions outside classes, {MOST_FUNCTIONS} at most, with pytest; name them in the request"
            ));
        }
        let mut all = Vec::new();
        for (place, function) in &subjects {
            match self.cases_for(place, function).await? {
                RoleOutcome::Done(cases) => all.push((function.name.clone(), cases)),
                RoleOutcome::Failed(why) => {
                    return blocked(format!("could not test {}: {why}; use an abler model", function.name));
                }
            }
        }
        let path = self.test_file(&subjects[0]);
        if let Err(error) = self.add_tests(&path, &all) {
            return blocked(format!("its tests could not be saved: {error}"));
        }
        let formatted = gate.format(&self.session.bench.snapshot().await?).await?.tree;
        let judgement = gate.judge(&formatted, Thoroughness::Full).await?;
        if judgement.verdict() == Verdict::Rejected {
            return blocked(format!("its tests in {path} were refused: {}", judgement.reason()));
        }
        let passed: usize = judgement.checks.iter().map(|check| check.passed).sum();
        if !judgement.quick && passed <= self.session.brief.survey.passed {
            return blocked(format!("no check is seen to run its tests in {path}; give `--check 'python3 -m pytest'`"));
        }
        let names: Vec<String> = all.iter().map(|(name, _)| name.clone()).collect();
        let faults = all.iter().map(|(_, cases)| cases.faults).sum::<usize>();
        let missed: Vec<String> = all.into_iter().flat_map(|(_, cases)| cases.missed).collect();
        let misses = if missed.is_empty() { String::new() } else { format!(" They miss {}.", some_of(&missed, 5)) };
        Ok(SprintEnd::Claimed(Report {
            summary: format!("Test {} in {path}", names.join(", ")),
            rationale: format!(
                "The model chose arguments, which were varied and run. The tests notice {} of {} planted in the code.",
                faults - missed.len(),
                count(faults, "fault")
            ),
            risks: format!("The tests record what the code does now, right or wrong. Read their values.{misses}"),
            ..Report::default()
        }))
    }

    /// Writes a failing test, if the bug report has an example for the model to put as one.
    pub(super) async fn reproduce(&mut self, gate: &mut Gate) -> Result<(), Halt> {
        let report = self.session.brief.goal.text.as_str();
        let subjects = self.subjects().await?;
        let [subject @ (place, function)] = &subjects[..] else { return Ok(()) };
        let has_values = report.contains(|character: char| character.is_ascii_digit() || character == '"')
            || report.matches('`').count() > 2;
        if !has_values || !is_testable(place, function) {
            return Ok(());
        }
        for sample in 0..ROUNDS {
            let prompt = Prompt::for_example(place, function, report, sample, self.session.profile.prefill);
            let is_replay = !self.stored.is_empty();
            let reply = [self.sample(&prompt, sample).await?];
            let cases = probe::run(self.session.bench, &place.path, &function.name, &reply, Some(report)).await?;
            let cases = match cases {
                RoleOutcome::Done(cases) if !cases.claims.is_empty() => Some(cases),
                _ => None,
            };
            let outcome = if cases.is_some() { "it shows the bug" } else { "it is not the request's example" };
            self.record_test_try(function, outcome, is_replay)?;
            if let Some(cases) = cases {
                let test = [(format!("{}_as_reported", function.name), cases)];
                if self.add_tests(&self.test_file(subject), &test).is_ok() {
                    self.keep_if_red(gate).await?;
                }
                break;
            }
        }
        Ok(())
    }

    /// A test that the project's checks do not run can prove nothing.
    async fn keep_if_red(&mut self, gate: &mut Gate) -> Result<(), Halt> {
        let tree = self.session.bench.snapshot().await?;
        let judgement = gate.judge(&tree, Thoroughness::TestsOnly).await?;
        if judgement.failures.iter().any(|failure| failure.kind == FailureKind::NewTestFails) {
            self.take_evidence(&judgement);
            self.tree = tree;
        }
        Ok(self.session.bench.switch(&self.tree).await?)
    }

    /// Asks until no fault is missed, or the cases are good enough and more replies did not help.
    async fn cases_for(&mut self, place: &Place, function: &Function) -> Result<RoleOutcome<Cases>, Halt> {
        let mut replies = Vec::new();
        let mut before = 0;
        loop {
            let is_replay = self.stored.len() > 1;
            for _ in 0..2 {
                let prompt = Prompt::for_calls(place, function, replies.len(), self.session.profile.prefill);
                replies.push(self.sample(&prompt, replies.len()).await?);
            }
            let cases = match probe::run(self.session.bench, &place.path, &function.name, &replies, None).await? {
                RoleOutcome::Done(cases) => cases,
                failed @ RoleOutcome::Failed(_) => return Ok(failed),
            };
            let noticed = cases.noticed();
            let outcome = format!("the cases notice {noticed} of {}", count(cases.faults, "planted fault"));
            self.record_test_try(function, &outcome, is_replay)?;
            let is_enough = noticed > 0 && noticed * 100 >= cases.faults * LEAST_NOTICED_PERCENT;
            if replies.len() == 2 * ROUNDS || (is_enough && (cases.missed.is_empty() || noticed <= before)) {
                return Ok(if is_enough { RoleOutcome::Done(cases) } else { RoleOutcome::Failed(outcome) });
            }
            before = noticed;
        }
    }

    /// The functions that the request names, or else the public ones of the files that it names.
    async fn subjects(&self) -> Result<Vec<(Place, Function)>, Halt> {
        let request = self.session.brief.goal.text.as_str();
        let paths: Vec<&str> = pytest::paths(request).filter(|word| Language::of(word).is_some()).collect();
        let prose = paths.iter().fold(request.to_owned(), |prose, path| prose.replace(path, ""));
        let mut places = locate(&self.session, "").await?;
        narrow(&mut places, |place| paths.iter().any(|path| place.path.ends_with(path)));
        places.sort_by(|one, other| one.path.cmp(&other.path));
        places.dedup_by(|one, other| one.path == other.path);
        let functions =
            |place: Place| place.source.functions().into_iter().map(move |function| (place.clone(), function));
        let mut all: Vec<(Place, Function)> = places.into_iter().flat_map(functions).collect();
        let is_named = |function: &Function| words(&prose).any(|word| word == function.name);
        narrow(&mut all, |(_, function)| is_named(function) && is_written_as_code(&function.name, &prose));
        narrow(&mut all, |(_, function)| is_named(function));
        let in_named_file = |place: &Place| paths.iter().any(|path| place.path.ends_with(path));
        all.retain(|(place, function)| is_named(function) || (in_named_file(place) && !function.name.starts_with('_')));
        Ok(all)
    }

    fn test_file(&self, (place, function): &(Place, Function)) -> String {
        pytest::path(&self.session.brief.goal.text, self.session.brief.files, &place.path, &function.name)
    }

    fn add_tests(&self, path: &str, all: &[(String, Cases)]) -> Result<(), EditError> {
        let old = if self.session.bench.path().join(path).exists() { self.files.read(path)? } else { String::new() };
        self.files.write(path, &pytest::with_tests(&old, all)).map(drop)
    }

    fn record_test_try(&self, function: &Function, outcome: &str, is_replay: bool) -> Result<(), Halt> {
        if !is_replay {
            self.session.host.record(Event::TestTried { function: function.name.clone(), outcome: outcome.into() })?;
        }
        Ok(())
    }
}

fn is_testable(place: &Place, function: &Function) -> bool {
    place.source.language() == Language::Python && function.scope.is_empty() && function.whole.len() <= LARGEST_PLACE
}

/// Keeps the items that fit, unless none does.
fn narrow<T>(all: &mut Vec<T>, fits: impl Fn(&T) -> bool) {
    if all.iter().any(&fits) {
        all.retain(fits);
    }
}
