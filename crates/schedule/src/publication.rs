//! The part of the fold that is about the forge: the pull request, its feedback, and the issues that were filed.

use std::collections::BTreeMap;

use protocol::{
    Cause, Defect, ErrorType, Event, Feedback, Intent, Oid, PullRequest, Question, Replay, StopReason, Verdict, Wording,
};
use serde::{Deserialize, Serialize};

use crate::run::Run;
use crate::step::{Standing, Step};

/// A bot may find something in every fix, so a node makes only this many rounds of them.
pub const MAX_FIXES: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    /// All that may have been pushed, oldest first.
    pub replays: Vec<Replay>,
    pub pull: Option<PullRequest>,
    /// The feedback that is not yet answered.
    pub mending: Option<OpenFeedback>,
    /// The last commit whose failed checks went to a builder.
    pub failed_commit: Option<Oid>,
    /// The address of the issue that was filed for each escalated step, by the step's name.
    pub issues: BTreeMap<String, String>,
    /// The names of the steps that feedback led to.
    mended: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFeedback {
    pub step: String,
    pub feedback: Feedback,
    /// The builder's reason for changing nothing.
    pub declined: Option<String>,
}

impl Publication {
    /// Whether the step's goal is in other people's words.
    pub fn is_feedback(&self, step: &str) -> bool {
        self.mended.iter().any(|name| name == step)
    }

    /// Whether a node may take more feedback without a person.
    pub fn has_fixes_left(&self) -> bool {
        self.mended.len() < MAX_FIXES
    }

    /// What the step's builders start from. The comments are in its goal, so these are the failed checks.
    pub(crate) fn defects(&self, step: &str) -> Vec<Defect> {
        let all = self.mending.iter().filter(|it| it.step == step).flat_map(|it| &it.feedback.defects);
        all.filter(|defect| defect.error_type == ErrorType::TestFailure).cloned().collect()
    }
}

/// The comments' own words decide what the step must show. For a failed job, CI itself shows whether it is mended.
fn set_bar(step: &mut Step, feedback: &Feedback) {
    let comments = || feedback.defects.iter().filter(|defect| defect.error_type != ErrorType::TestFailure);
    let texts = comments().map(|comment| comment.root_cause_analysis.as_str());
    let files = comments().filter_map(|comment| comment.defect_location.split(':').next());
    let request = texts.chain(files).collect::<Vec<_>>().join("\n");
    if feedback.failed_commit.is_some() && !Wording::of(&request).describes_behaviour() {
        step.goal.intent = Intent::Change;
    }
    step.request = Some(request);
}

impl Run {
    pub(crate) fn publish(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Replayed(replay) => self.publication.replays.push(replay.clone()),
            Event::Published(pull) => self.publication.pull = Some(pull.clone()),
            Event::IssueFiled { name, url } => _ = self.publication.issues.insert(name.clone(), url.clone()),
            Event::FeedbackTaken(feedback) => {
                self.follow_up(&feedback.goal);
                let publication = &mut self.publication;
                let step = self.steps.last_mut()?;
                step.name = format!("feedback-{}", publication.mended.len() + 1);
                set_bar(step, feedback);
                publication.mended.push(step.name.clone());
                publication.failed_commit = feedback.failed_commit.clone().or(publication.failed_commit.take());
                publication.mending =
                    Some(OpenFeedback { step: step.name.clone(), feedback: feedback.clone(), declined: None });
            }
            Event::FeedbackDeclined { reason } => {
                let index = self.mending_step()?;
                self.publication.mending.as_mut()?.declined = Some(reason.clone());
                self.steps[index].is_skipped = true;
                self.steps[index].work = None;
                self.stop = None;
                self.current = None;
                self.speaker = None;
            }
            Event::FeedbackAnswered => self.publication.mending = None,
            _ => {}
        }
        Some(())
    }

    /// The reviewer's minor defects.
    pub fn open_issues(&self) -> Vec<String> {
        let mut all = Vec::new();
        for step in &self.steps {
            let unsettled = || Some(step.work.as_ref()?.approvable()?.open_issues());
            let settled = step.checkpoint.as_ref().map(|checkpoint| checkpoint.open_issues.clone());
            for issue in settled.or_else(unsettled).unwrap_or_default() {
                all.push(if self.steps.len() > 1 { format!("step {}: {issue}", step.name) } else { issue });
            }
        }
        all
    }

    pub fn mending_step(&self) -> Option<usize> {
        let name = &self.publication.mending.as_ref()?.step;
        self.steps.iter().rposition(|step| step.name == *name)
    }

    /// The reason, if the builder of the feedback's step has found that nothing should be changed.
    pub fn reason_to_decline(&self) -> Option<&str> {
        let question = self.steps[self.mending_step()?].question()?;
        (question.cause == Cause::Blocked).then_some(&question.text)
    }

    /// The feedback whose step is over, one way or the other.
    pub fn feedback_to_answer(&self) -> Option<&OpenFeedback> {
        let standing = self.mending_step().map(|step| self.steps[step].standing());
        // The planner may have put other steps in its place.
        let is_over = standing.map_or(self.is_achieved(), |it| matches!(it, Standing::Done | Standing::Skipped));
        self.publication.mending.as_ref().filter(|_| is_over)
    }

    /// Whether the run has stopped with a change that can go into a pull request, if only as a draft.
    pub fn is_publishable(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| matches!(stop.reason, StopReason::Achieved | StopReason::NeedsApproval))
    }

    /// Whether the run has feedback to deal with, or a finished change that its pull request lacks.
    pub fn has_unpublished_work(&self) -> bool {
        let Publication { pull, replays, mending, .. } = &self.publication;
        let is_pushed = pull.as_ref().is_some_and(|pull| {
            replays.iter().any(|replay| replay.head == pull.head && replay.source == *self.branch_tip())
        });
        mending.is_some() || (self.is_achieved() && !is_pushed)
    }

    pub fn is_achieved(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.reason == StopReason::Achieved)
    }

    /// Why its pull request is a draft, given the verdict on the real base. That need be no better than the worst
    /// that the run has let through.
    pub fn reason_for_draft(&self, verdict: Verdict) -> Option<String> {
        if !self.is_achieved() {
            return Some(self.stop.as_ref().map_or_else(|| "the run is unfinished".into(), |it| it.message.clone()));
        }
        let taken = self.steps.iter().filter_map(|step| Some(step.checkpoint.as_ref()?.verdict)).chain(self.verdict());
        let due = taken.fold(self.spec.goal.intent.due(), Ord::min).max(Verdict::Unverified);
        (verdict < due).then(|| format!("on the real base the verdict is {verdict}, where {due} is due"))
    }

    /// The steps that gave up and wait for a person, and have no issue yet.
    pub fn escalations(&self) -> impl Iterator<Item = (usize, &Question)> {
        self.questions().filter(|(step, question)| {
            matches!(question.cause, Cause::Blocked | Cause::Stuck | Cause::AttemptsSpent)
                && !self.publication.issues.contains_key(&self.steps[*step].name)
        })
    }
}
