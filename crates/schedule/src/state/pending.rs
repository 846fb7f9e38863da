//! What the run as a whole has put to a person.

use protocol::{Cause, Question, Revision};
use serde::{Deserialize, Serialize};

/// Detours may be blocked in their turn, which must not go on all night.
const MAX_UNATTENDED_REVISIONS: u32 = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    question: Option<Question>,
    proposal: Option<Revision>,
    /// How often builders have had the plan looked at since a person last did.
    unattended_revisions: u32,
}

impl Pending {
    /// The open question that is about the run as a whole.
    pub fn question(&self) -> Option<&Question> {
        self.question.as_ref()
    }

    /// The change of plan that waits for approval.
    pub fn proposal(&self) -> Option<&Revision> {
        self.proposal.as_ref()
    }

    pub(crate) fn asks(&self, cause: Cause) -> bool {
        self.question.as_ref().is_some_and(|question| question.cause == cause)
    }

    /// Whether the planner may be asked about one more blocked step.
    pub(crate) fn allows_revision(&self) -> bool {
        self.proposal.is_none() && self.unattended_revisions < MAX_UNATTENDED_REVISIONS
    }

    pub(crate) fn ask(&mut self, question: &Question) {
        self.question = Some(question.clone());
    }

    pub(crate) fn close_question(&mut self) -> Option<Question> {
        self.question.take()
    }

    pub(crate) fn count_revision(&mut self, revision: &Revision) {
        self.unattended_revisions = if revision.blocked.is_some() { self.unattended_revisions + 1 } else { 0 };
    }

    /// Replaces the proposal, and with it the question about the old one.
    pub(crate) fn set_proposal(&mut self, proposal: Option<Revision>) {
        self.proposal = proposal;
        self.question = None;
    }

    /// Takes the proposal if it is as described, and closes the question about it.
    pub(crate) fn take_proposal_if(&mut self, is_meant: impl FnOnce(&Revision) -> bool) -> Option<Revision> {
        let proposal = self.proposal.take_if(|proposal| is_meant(proposal))?;
        self.question = None;
        Some(proposal)
    }
}
