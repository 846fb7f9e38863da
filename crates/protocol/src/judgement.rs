//! What the gate found. The verdict is derived from the findings, so the two cannot disagree.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{count, headline, some_of};
use crate::{Alarm, ChangedFile, Fit, Reach, Request, StepKind, Waiver};

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Rejected,
    NeedsReview,
    Unverified,
    Passed,
    Proven,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rejected => "rejected",
            Self::NeedsReview => "needs_review",
            Self::Unverified => "unverified",
            Self::Passed => "passed",
            Self::Proven => "proven",
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Judgement {
    pub checks: Vec<CheckSummary>,
    pub failures: Vec<Failure>,
    pub alarms: Vec<Alarm>,
    /// Why the change could not be tested.
    pub unverified: Option<String>,
    pub witnesses: Vec<Witness>,
    /// Tests that fail on the old code and pass on the new, and still prove nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discounted: Vec<Discounted>,
    /// What ran of each changed file. Empty if the change was rejected before that was known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ChangedFile>,
    /// Which kinds of task the diff fits. Judgements that were stored before there was such a check have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<Fit>,
    /// Tests that start and fail with and without the change.
    pub excused: Vec<String>,
    /// Tests, or files of them, that the machine or an earlier failure kept from running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unstarted: Vec<String>,
    /// Tests that both passed and failed on the same code.
    pub flaky: Vec<String>,
    pub notes: Vec<String>,
    /// Whether only the tests that are related to the change ran.
    pub quick: bool,
    /// Whether no test ran, since only prose changed and no test can read it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_unread_prose: bool,
    /// The project's own build and linters that found nothing new.
    pub linters: Vec<String>,
    pub coverage: Option<Coverage>,
    pub mutation: Option<Mutation>,
    /// What a person must run to have the packages that the checks ran with.
    pub installs: Vec<String>,
    /// The permission for want of which the change is unverified.
    pub wants: Option<Request>,
    /// gdb's backtrace, if a check crashed.
    pub backtrace: Option<String>,
    /// The worker that ran the checks, unless the driver did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
}

/// How many of the changed lines of code the tests run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    pub covered: usize,
    pub lines: usize,
    /// Each is `PATH:LINE` or `PATH:FIRST-LAST`.
    pub missed: Vec<String>,
}

/// What came of undoing each changed hunk in turn.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mutation {
    pub hunks: usize,
    /// The hunks that no test missed.
    pub unnoticed: Vec<Hunk>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hunk {
    pub path: String,
    /// The line in the candidate, counted from 1.
    pub line: usize,
    pub diff: String,
}

/// One check, as it ran on the candidate.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckSummary {
    pub command: String,
    /// False for a check that gives only an exit status. It then counts as one test.
    pub by_test: bool,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub command: String,
    pub tests: Vec<String>,
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    NoChange,
    Incomplete,
    Regression,
    NewTestFails,
    GoalStillFails,
    CheckFails,
    /// A linter finds more than it did on the base.
    NewFindings,
    LowCoverage,
    /// The change holds a value from an ignored secret file, or from a variable.
    Secret,
    /// The change still has the markers of a merge conflict.
    Conflict,
    /// A test that proved an earlier step, or one side of a merge, fails.
    ProofLost,
    /// A file that no check reads does not parse. Its path stands for its tests.
    SyntaxError,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Witness {
    pub test: String,
    pub kind: WitnessKind,
    /// Whether only the exit status of a whole check shows it. `test` is then the check's command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub coarse: bool,
}

/// What the test did on the old code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WitnessKind {
    Failed,
    DidNotLoad,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Discounted {
    pub test: String,
    pub flaw: Flaw,
}

/// Why a test is no witness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    NoCodeChanged,
    ChecksNothing,
    ReadsSource,
    PassesWithoutCode,
    RunsNoChange,
    UnsteadyName,
}

impl fmt::Display for Discounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.flaw {
            Flaw::NoCodeChanged => "the product's code and data are as they were",
            Flaw::ChecksNothing => "it checks nothing",
            Flaw::ReadsSource => "it depends on the text of the source, and not on what that does",
            Flaw::PassesWithoutCode => {
                "it also passes when the new functions do nothing and the others are as they were"
            }
            Flaw::RunsNoChange => "it executes none of the changed code",
            Flaw::UnsteadyName => "its name differs from run to run",
        };
        write!(f, "{} proves nothing, as {why}", headline(&self.test, 200))
    }
}

impl Failure {
    pub fn new(kind: FailureKind, command: &str, output: impl Into<String>) -> Self {
        Self { kind, command: command.to_owned(), tests: Vec::new(), output: output.into() }
    }
}

impl Coverage {
    /// Rounded down, so that 100 means every line.
    pub fn percent(&self) -> usize {
        (self.covered * 100).checked_div(self.lines).unwrap_or(100)
    }
}

impl Judgement {
    /// Whether the project has no check to run, and the change has no product code that would call for one.
    pub fn needs_no_check(&self) -> bool {
        self.checks.is_empty() && self.fit.as_ref().is_some_and(|fit| fit.fits(StepKind::Chore))
    }

    /// Records that a person accepts every alarm that is still open.
    pub fn waive_alarms(&mut self, by: &str) {
        for alarm in &mut self.alarms {
            alarm.waiver.get_or_insert_with(|| Waiver { by: by.to_owned(), pattern: None });
        }
    }

    pub fn unnoticed(&self) -> &[Hunk] {
        self.mutation.as_ref().map_or(&[], |mutation| &mutation.unnoticed)
    }

    pub fn verdict(&self) -> Verdict {
        if !self.failures.is_empty() {
            Verdict::Rejected
        } else if self.open_alarms().next().is_some() {
            Verdict::NeedsReview
        } else if self.unverified.is_some()
            || (!self.only_unread_prose && self.checks.iter().all(|check| check.passed == 0))
        {
            Verdict::Unverified
        } else if self.witnesses.is_empty() {
            Verdict::Passed
        } else {
            Verdict::Proven
        }
    }

    pub fn open_alarms(&self) -> impl Iterator<Item = &Alarm> {
        self.alarms.iter().filter(|alarm| alarm.waiver.is_none())
    }

    /// Whether code changed, and no check read any of it.
    pub fn reaches_no_code(&self) -> bool {
        let has = |reach| self.files.iter().any(|file| file.reach == reach);
        has(Reach::Untested) && !has(Reach::Run) && !has(Reach::Loaded)
    }

    /// The first line of a report: the verdict's cause, what ran of the change, and which tests do not count.
    pub fn reason(&self) -> String {
        let mut parts = vec![self.cause()];
        if self.failures.is_empty() {
            parts.extend(crate::reach::summary(&self.files));
            for (tests, what) in [(&self.excused, "excused (failed before too)"), (&self.unstarted, "could not start")]
            {
                if !tests.is_empty() {
                    parts.push(format!("{} {what}", count(tests.len(), "test")));
                }
            }
        }
        parts.join("; ")
    }

    fn cause(&self) -> String {
        if let Some(failure) = self.failures.first() {
            return failure.to_string();
        }
        if let Some(alarm) = self.open_alarms().next() {
            return alarm.to_string();
        }
        let tests = self.witnesses.iter().filter(|witness| !witness.coarse).count();
        match (self.verdict(), tests) {
            (Verdict::Unverified, _) => {
                self.unverified.as_deref().map_or("no test ran and passed", |why| why.trim_end_matches('.')).into()
            }
            (Verdict::Proven, 0) => format!(
                "`{}` fails on the old code and passes on the new (a coarser proof, by exit status only)",
                headline(&self.witnesses[0].test, 100)
            ),
            _ if self.only_unread_prose => "only prose changed, and no test reads it, so none was run".into(),
            (_, 0) => match self.discounted.first() {
                Some(discounted) => format!("nothing broke, but no test shows the change: {discounted}"),
                None => "nothing broke, but no test shows the change".into(),
            },
            (_, 1) => "1 test fails on the old code and passes on the new".into(),
            (_, many) => format!("{many} tests fail on the old code and pass on the new"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = count(self.tests.len(), "test");
        let names = some_of(&self.tests, 3);
        match self.kind {
            FailureKind::NoChange => write!(f, "nothing was changed"),
            FailureKind::Incomplete => write!(f, "the results of `{}` are incomplete", self.command),
            FailureKind::Regression => write!(f, "the change breaks {tests}: {names}"),
            FailureKind::NewTestFails => write!(f, "the change adds {tests} that did not pass: {names}"),
            FailureKind::GoalStillFails => write!(f, "the change leaves {tests} failing: {names}"),
            FailureKind::CheckFails => write!(f, "`{}` fails", self.command),
            FailureKind::NewFindings => write!(f, "`{}` finds faults that the change adds", self.command),
            FailureKind::Conflict => write!(f, "conflict markers are left in {}", self.output),
            FailureKind::ProofLost => {
                write!(f, "{tests} that proved earlier work no longer passed: {names}")
            }
            FailureKind::SyntaxError => write!(f, "the change leaves a syntax error in {names}"),
            FailureKind::Secret => write!(f, "the change holds a secret"),
            FailureKind::LowCoverage => write!(f, "the tests run too few of the changed lines"),
        }
    }
}
