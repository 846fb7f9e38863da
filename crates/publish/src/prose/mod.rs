//! The words that devagent publishes. Nothing here talks to a forge.

mod commit_message;
mod description;
mod inline_comments;
pub(crate) mod markdown;

pub use description::Description;
pub(crate) use inline_comments::risky_hunks;
use protocol::text::headline;
use protocol::{Event, Oid, Opinion, SprintEnd};

/// The review that goes with the merge of a child's pull request. `opinion` is that of the parent's reviewer, which
/// reads nothing under `--no-review` or with a model that cannot call tools.
pub fn merge_approval(branch: &str, onto: &Oid, approved_by: Option<&str>, opinion: Option<Opinion>) -> String {
    let reviewed = match (approved_by, opinion) {
        (Some(_), _) => "A person has approved this. ",
        (None, Some(Opinion::NoObjection)) => "The reviewer does not object. ",
        (None, _) => "",
    };
    format!("{reviewed}Merged into `{branch}` at {}, it holds at the gate.", onto.short())
}

/// An event's line in the published log. The agents' commands get none, since they may show files that are not published.
pub(crate) fn log_line(event: &Event) -> Option<String> {
    let (label, text) = match event {
        Event::StepStarted { name, goal, .. } => (format!("step {name}"), goal.clone()),
        Event::SprintEnded { sprint, end: SprintEnd::Blocked { reason }, .. } => {
            (format!("  sprint {sprint}, blocked"), reason.clone())
        }
        Event::SprintEnded { sprint, baton, .. } => {
            (format!("  sprint {sprint}"), baton.state_synopsis.achieved.clone())
        }
        Event::Judged { verdict, judgement, .. } => (format!("  {verdict}"), judgement.reason()),
        Event::Reviewed { review, .. } => ("  reviewer".into(), review.summary.clone()),
        Event::Replanned(reflection) => ("  replan".into(), reflection.approach.clone()),
        Event::Spawned(child) => (format!("node {}", child.name), child.goal.text.clone()),
        Event::ChildReviewed { child, review } => (format!("  reviewer of {child}"), review.summary.clone()),
        Event::MergeRefused { child, rework } => (format!("  {child} sent back"), rework.defect.to_string()),
        Event::Merged { child, commit } => (format!("  {child} merged"), commit.short().to_string()),
        Event::RunJudged { verdict, judgement, .. } => (format!("together, {verdict}"), judgement.reason()),
        _ => return None,
    };
    Some(format!("{label}: {}", headline(&text, 240)))
}
