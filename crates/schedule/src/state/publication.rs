//! What a run has on the forge: its pull request, the feedback on that, and the issues that it filed.

use std::collections::BTreeMap;

use protocol::{Defect, ErrorType, Feedback, Oid, PullRequest, Replay};
use serde::{Deserialize, Serialize};

/// A bot may find something in every fix, so a node makes only this many rounds of them.
pub const MAX_FIXES: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    replays: Vec<Replay>,
    pull: Option<PullRequest>,
    open_feedback: Option<OpenFeedback>,
    failed_commit: Option<Oid>,
    issues: BTreeMap<String, String>,
    /// The names of the steps that feedback led to.
    feedback_steps: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFeedback {
    /// The name of the step that the feedback led to.
    pub step: String,
    pub feedback: Feedback,
    /// The builder's reason for changing nothing.
    pub declined: Option<String>,
}

impl Publication {
    /// Every replay that may have been pushed, oldest first.
    pub fn replays(&self) -> &[Replay] {
        &self.replays
    }

    pub fn pull(&self) -> Option<&PullRequest> {
        self.pull.as_ref()
    }

    /// The feedback that is not yet answered.
    pub fn open_feedback(&self) -> Option<&OpenFeedback> {
        self.open_feedback.as_ref()
    }

    /// The last commit whose failed checks went to a builder.
    pub fn failed_commit(&self) -> Option<&Oid> {
        self.failed_commit.as_ref()
    }

    /// The address of the issue that was filed for each escalated step, by the step's name.
    pub fn issues(&self) -> &BTreeMap<String, String> {
        &self.issues
    }

    /// Whether the step's goal is in other people's words.
    pub fn is_feedback(&self, step: &str) -> bool {
        self.feedback_steps.iter().any(|name| name == step)
    }

    /// Whether a node may take more feedback without a person.
    pub fn has_fixes_left(&self) -> bool {
        self.feedback_steps.len() < MAX_FIXES
    }

    /// Whether the pull request's head is a replay of that commit of the run's.
    pub(super) fn has_pushed(&self, source: &Oid) -> bool {
        let head = self.pull.as_ref().map(|pull| &pull.head);
        self.replays.iter().any(|replay| Some(&replay.head) == head && replay.source == *source)
    }

    /// The failed checks that the step's builders start from. The comments are in its goal already.
    pub(crate) fn failed_checks(&self, step: &str) -> Vec<Defect> {
        let all = self.open_feedback.iter().filter(|open| open.step == step).flat_map(|open| &open.feedback.defects);
        all.filter(|defect| defect.error_type == ErrorType::TestFailure).cloned().collect()
    }

    pub(crate) fn add_replay(&mut self, replay: &Replay) {
        self.replays.push(replay.clone());
    }

    pub(crate) fn set_pull(&mut self, pull: &PullRequest) {
        self.pull = Some(pull.clone());
    }

    pub(crate) fn add_issue(&mut self, step: &str, url: &str) {
        self.issues.insert(step.to_owned(), url.to_owned());
    }

    /// Returns the name for the step that deals with the feedback.
    pub(crate) fn take_feedback(&mut self, feedback: &Feedback) -> String {
        let step = format!("feedback-{}", self.feedback_steps.len() + 1);
        self.feedback_steps.push(step.clone());
        if feedback.failed_commit.is_some() {
            self.failed_commit.clone_from(&feedback.failed_commit);
        }
        self.open_feedback = Some(OpenFeedback { step: step.clone(), feedback: feedback.clone(), declined: None });
        step
    }

    pub(crate) fn decline_feedback(&mut self, reason: &str) {
        if let Some(open) = &mut self.open_feedback {
            open.declined = Some(reason.to_owned());
        }
    }

    pub(crate) fn close_feedback(&mut self) {
        self.open_feedback = None;
    }
}
