//! The events of feedback on a pull request.

use protocol::{ErrorType, Feedback, Intent, Wording};

use super::step;
use crate::misfit::Misfit;
use crate::state::Run;

/// The comments' own words decide what the step must show. For a failed job, CI itself shows whether it is fixed.
pub(super) fn take_feedback(run: &mut Run, feedback: &Feedback) {
    let comments = || feedback.defects.iter().filter(|defect| defect.error_type != ErrorType::TestFailure);
    let texts = comments().map(|comment| comment.root_cause_analysis.as_str());
    let files = comments().filter_map(|comment| comment.defect_location.split(':').next());
    let request = texts.chain(files).collect::<Vec<_>>().join("\n");

    let name = run.publication.take_feedback(feedback);
    let step = step::follow_up(run, &feedback.goal);
    step.name = name;
    if feedback.failed_commit.is_some() && !Wording::of(&request).describes_behaviour() {
        step.goal.intent = Intent::Change;
    }
    step.request = Some(request);
}

pub(super) fn decline_feedback(run: &mut Run, reason: &str) -> Result<(), Misfit> {
    let step = run.feedback_step().ok_or(Misfit::NoOpenFeedback)?;
    run.publication.decline_feedback(reason);
    run.steps.skip(step);
    run.steps.clear_current();
    run.stop = None;
    run.speaker = None;
    Ok(())
}
