//! Turns what the gate found into the defect that the next builder starts from.

use protocol::{Defect, ErrorType, FailureKind, Severity, SprintEnd};

use crate::Sprint;

pub(crate) fn of(sprint: &Sprint) -> Option<Defect> {
    let end = &sprint.outcome.as_ref()?.end;
    let failures = sprint.judgement.as_ref().map_or(&[][..], |judgement| &judgement.failures);
    let mut facts: Vec<String> = failures.iter().map(|failure| format!("{failure}\n{}", failure.output)).collect();
    let (error_type, remedy) = match (end, failures.first()) {
        (SprintEnd::NoTools { .. }, _) => return None,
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
            facts
                .extend(hunks.map(|it| format!("no test fails without this, at {}:{}\n{}", it.path, it.line, it.diff)));
            if judgement.witnesses.is_empty() {
                (ErrorType::MissingTest, "Add a test that fails without the change and passes with it.")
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
