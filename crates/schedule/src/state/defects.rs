//! Turns what the gate and the reviewer found into the defects that the next builder starts from.

use protocol::text::headline;
use protocol::{Defect, ErrorType, FailureKind, Mode, Opinion, Severity, SprintEnd};

use super::work::{Sprint, StepWork};

const MAX_TRAIL_SPRINTS: usize = 12;

impl StepWork {
    /// The defects of the latest attempt. A sprint that only handed over has not fixed them.
    pub fn defects(&self) -> Vec<Defect> {
        let latest = self.sprints.iter().rfind(|sprint| sprint.judgement.is_some() || !sprint.defects().is_empty());
        latest.map(Sprint::defects).unwrap_or_default()
    }

    /// Whether the last two attempts failed in the same way, in the same places.
    pub(crate) fn defect_recurs(&self) -> bool {
        let signature = |sprint: &Sprint| {
            let failures = sprint.judgement.iter().flat_map(|judgement| &judgement.failures);
            let failures: Vec<_> =
                failures.map(|failure| (failure.kind, failure.command.clone(), failure.tests.clone())).collect();
            // The reviewer's line numbers move with each edit.
            let place = |defect: &Defect| defect.defect_location.split(':').next().map(str::to_owned);
            (failures, sprint.defects().first().map(|defect| (defect.error_type, place(defect))))
        };
        let mut signatures = self.round().iter().rev().filter(|sprint| sprint.judgement.is_some()).map(signature);
        signatures.next().is_some_and(|last| Some(last) == signatures.next())
    }

    /// What each sprint did and what was wrong with it, oldest first.
    pub fn trail(&self) -> Vec<String> {
        let mut trail = Vec::new();
        for (at, sprint) in self.sprints.iter().enumerate().skip(self.sprints.len().saturating_sub(MAX_TRAIL_SPRINTS)) {
            let Some(outcome) = &sprint.outcome else { continue };
            trail.push(format!("sprint {}: {}", sprint.number, headline(&outcome.baton.state_synopsis.achieved, 240)));
            trail
                .extend(sprint.defects().iter().take(3).map(|defect| format!("defect {}: {defect}", defect.defect_id)));
            let replan = self
                .reflection
                .iter()
                .filter(|(before, reflection)| *before == at + 1 && !reflection.approach.is_empty());
            trail.extend(replan.map(|(_, reflection)| format!("replan: {}", headline(&reflection.approach, 240))));
        }
        trail
    }
}

impl Sprint {
    /// What a builder would have to fix, were this not the last attempt.
    pub fn defects(&self) -> Vec<Defect> {
        match self.review.as_ref().filter(|review| review.opinion == Opinion::Veto) {
            Some(review) => {
                review.defects.iter().filter(|defect| defect.defect_severity != Severity::Minor).cloned().collect()
            }
            None => gate_defect(self).into_iter().collect(),
        }
    }
}

fn gate_defect(sprint: &Sprint) -> Option<Defect> {
    let end = sprint.end()?;
    let failures = sprint.judgement.as_ref().map_or(&[][..], |judgement| &judgement.failures);
    let mut facts: Vec<String> = failures.iter().map(|failure| format!("{failure}\n{}", failure.output)).collect();
    let backtrace = sprint.judgement.as_ref().and_then(|judgement| judgement.backtrace.as_ref());
    facts.extend(backtrace.map(|backtrace| format!("gdb's backtrace:\n{backtrace}")));
    let (error_type, remedy) = match (end, failures.first()) {
        (SprintEnd::NoTools { .. }, _) => return None,
        (SprintEnd::Partial { .. }, _) if sprint.mode == Mode::Tools => return None,
        (SprintEnd::Claimed(_), Some(_)) if backtrace.is_some() => {
            (ErrorType::Crash, "Start from the innermost frame that is the project's own.")
        }
        (SprintEnd::Blocked { reason } | SprintEnd::Stuck { reason } | SprintEnd::Partial { reason }, _) => {
            facts.insert(0, format!("the last builder stopped before it had finished: {reason}"));
            (ErrorType::Unfinished, "Go on from the files as they are, another way if need be.")
        }
        (SprintEnd::Claimed(_), Some(first)) if first.kind == FailureKind::NoChange => {
            (ErrorType::NoChange, "Make the change with the tools. Saying that it is done changes nothing.")
        }
        (SprintEnd::Claimed(_), Some(first)) if first.kind == FailureKind::LowCoverage => {
            (ErrorType::MissingTest, "Add tests that run those lines.")
        }
        (SprintEnd::Claimed(_), Some(_)) => {
            (ErrorType::TestFailure, "Find the cause and fix the code. Leave the existing tests as they are.")
        }
        (SprintEnd::Claimed(_), None) => {
            let judgement = sprint.judgement.as_ref()?;
            facts.push(judgement.reason());
            let hunks = judgement.unnoticed().iter();
            facts.extend(
                hunks.map(|hunk| format!("no test fails without this, at {}:{}\n{}", hunk.path, hunk.line, hunk.diff)),
            );
            if judgement.open_alarms().next().is_some() {
                (ErrorType::TestFailure, "Leave the existing tests as they were, unless the person says otherwise.")
            } else if judgement.witnesses.is_empty() {
                (ErrorType::MissingTest, "Add a test that fails without the change and passes with it.")
            } else if judgement.unnoticed().is_empty() {
                return None;
            } else {
                (ErrorType::MissingTest, "This is advice: test each of those hunks, or drop it if it is not needed.")
            }
        }
    };
    Some(Defect {
        defect_id: format!("D{}", sprint.number),
        defect_severity: Severity::Major,
        defect_location: failures.iter().find_map(|failure| failure.tests.first()).cloned().unwrap_or_default(),
        error_type,
        root_cause_analysis: facts.join("\n").trim().to_owned(),
        remediation_steps: vec![remedy.to_owned()],
        repro_script: failures.first().map(|failure| failure.command.clone()).unwrap_or_default(),
    })
}
