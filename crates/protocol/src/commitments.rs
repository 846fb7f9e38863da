//! What the steps of a run bind later steps to: the tests that proved them, and what a person accepted.

use serde::{Deserialize, Serialize};

use crate::{Alarm, AlarmKind, Judgement, Oid, Waiver};

/// Tests that must pass on every later tree, as `commit` has them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obligation {
    /// The name of the step that the tests proved.
    pub step: String,
    pub commit: Oid,
    /// A check that gives only an exit status is one test, whose id is its command.
    pub tests: Vec<String>,
}

/// An alarm that was accepted. It covers its tests only as `base` and `commit` have them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub kind: AlarmKind,
    pub path: String,
    pub tests: Vec<String>,
    pub base: Oid,
    pub commit: Oid,
    /// `None` while its step is provisional. It then lifts no alarm, but later steps may build on its tests.
    pub waiver: Option<Waiver>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commitments {
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub obligations: Vec<Obligation>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// The checks with only an exit status whose tests an approval let change. Their alarms name files, not commands.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub released_checks: Vec<String>,
    /// The files of the tests' side in which the steps did more than add tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub altered_tests: Vec<String>,
}

impl Approval {
    /// `alarm` was raised by the change from `base` to `commit`.
    pub fn of(alarm: &Alarm, base: &Oid, commit: &Oid) -> Self {
        Self {
            kind: alarm.kind,
            path: alarm.path.clone(),
            tests: alarm.tests.clone(),
            base: base.clone(),
            commit: commit.clone(),
            waiver: alarm.waiver.clone(),
        }
    }

    fn is_about_tests(&self) -> bool {
        !matches!(self.kind, AlarmKind::CiWeakened | AlarmKind::DetectsRunner | AlarmKind::MatchesTestInputs)
    }

    /// The approval's tests that still run after the change. An id that is a path stands for a file, and is none.
    fn kept_tests(&self) -> impl Iterator<Item = &String> {
        let are_gone = matches!(self.kind, AlarmKind::Removed | AlarmKind::Skipped | AlarmKind::Deselected);
        self.tests.iter().filter(move |test| !are_gone && test.contains("::"))
    }
}

impl Commitments {
    /// What a step commits the run to, if its change from `base` to `commit` is taken with all its alarms.
    pub fn of_step(step: &str, judgement: &Judgement, base: &Oid, commit: &Oid) -> Self {
        let approvals = judgement.alarms.iter().map(|alarm| Approval::of(alarm, base, commit)).collect();
        let witnesses = judgement.witnesses.iter().map(|witness| witness.test.clone()).collect();
        let altered_tests = judgement.fit.iter().flat_map(|fit| fit.altered_tests.clone()).collect();
        Self { altered_tests, ..Self::new(step, judgement, commit, approvals, witnesses) }
    }

    /// What follows from accepting some of the judgement's alarms, apart from any step's own proof.
    pub fn of_approvals(step: &str, judgement: &Judgement, commit: &Oid, approvals: Vec<Approval>) -> Self {
        Self::new(step, judgement, commit, approvals, Vec::new())
    }

    /// A test that was rewritten with a person's consent binds later steps in its new form.
    fn new(step: &str, judgement: &Judgement, commit: &Oid, approvals: Vec<Approval>, mut tests: Vec<String>) -> Self {
        tests.extend(approvals.iter().flat_map(Approval::kept_tests).cloned());
        tests.sort();
        tests.dedup();
        let mut commitments = Self::default();
        if !tests.is_empty() {
            commitments.obligations.push(Obligation { step: step.to_owned(), commit: commit.clone(), tests });
        }
        if approvals.iter().any(Approval::is_about_tests) {
            let by_status = judgement.checks.iter().filter(|check| !check.by_test);
            commitments.released_checks = by_status.map(|check| check.command.clone()).collect();
        }
        Self { approvals, ..commitments }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds the commitments of later work, whose approvals release the obligations that they name.
    pub fn extend(&mut self, later: &Self) {
        let approved = later.approvals.iter().flat_map(|approval| &approval.tests);
        let released: std::collections::HashSet<&String> = approved.chain(&later.released_checks).collect();
        if !released.is_empty() {
            for obligation in &mut self.obligations {
                obligation.tests.retain(|test| !released.contains(test));
            }
            self.obligations.retain(|obligation| !obligation.tests.is_empty());
        }
        self.obligations.extend_from_slice(&later.obligations);
        self.approvals.extend_from_slice(&later.approvals);
        self.released_checks.extend_from_slice(&later.released_checks);
        self.altered_tests.extend_from_slice(&later.altered_tests);
    }

    /// The tests of all the obligations.
    pub fn tests(&self) -> Vec<String> {
        self.obligations.iter().flat_map(|obligation| obligation.tests.clone()).collect()
    }
}
