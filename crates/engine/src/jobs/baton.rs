//! Fills in a baton. The builder gives its account, and code gives all that code knows.

use agent::roles::builder::Handover;
use protocol::text::{clip, headline};
use protocol::{Baton, RunId, SprintEnd, Synopsis};
use schedule::StepStatus;

use super::remember::synopsis_id;
use crate::task::Task;

const MAX_HINTS: usize = 10;

pub(super) fn of(
    run: &RunId,
    task: Task<'_>,
    sprint: u32,
    handover: &Handover,
    paths: Vec<String>,
    subject: String,
) -> Baton {
    let report = &handover.report;
    let (achieved, next_input) = match &handover.end {
        SprintEnd::Claimed(_) => {
            let mut later = task.run.steps.iter().filter(|step| step.status() == StepStatus::Pending);
            (&report.summary, later.next().map_or(&report.next, |step| &step.goal.text))
        }
        SprintEnd::Blocked { reason }
        | SprintEnd::Stuck { reason }
        | SprintEnd::Partial { reason }
        | SprintEnd::NoTools { reason } => (
            if report.summary.is_empty() { reason } else { &report.summary },
            if report.next.is_empty() { &task.step.goal.text } else { &report.next },
        ),
    };
    let checks = task.work.survey.iter().flat_map(|survey| &survey.commands);
    let hints = checks.chain(paths.iter().filter(|path| gate::is_test_file(path)));
    Baton {
        synopsis_version: Baton::VERSION,
        sprint_id: format!("sprint-{sprint}"),
        completion_status: handover.completion,
        project_status_vector_id: synopsis_id(run, &task.step.name),
        open_issues: report
            .risks
            .lines()
            .map(|risk| headline(risk, 200))
            .filter(|risk| !risk.is_empty())
            .take(4)
            .collect(),
        verification_hints: hints.take(MAX_HINTS).map(|hint| headline(hint, 300)).collect(),
        commit_suggestion: subject,
        next_input: clip(next_input, 4000).into(),
        state_synopsis: Synopsis::new(achieved, paths, &report.next),
    }
}
