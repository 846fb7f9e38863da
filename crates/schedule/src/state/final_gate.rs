//! The gate of all the steps together. Weakening a test in one step and breaking the code in the next passes both of
//! their own gates, but not this one.

use protocol::{BlobId, Judgement, Oid, Verdict};
use serde::{Deserialize, Serialize};

use crate::misfit::Misfit;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FinalGate {
    check: Option<FinalCheck>,
    refusal: Option<(Verdict, String)>,
    accepted_commit: Option<Oid>,
    /// Whether some step's gate ran only a selection of the tests, and may have missed a failure.
    follows_selection: bool,
}

/// What the gate made of all the steps together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinalCheck {
    pub judgement: Judgement,
    pub evidence: Option<BlobId>,
    pub approved_by: Option<String>,
    pub(crate) is_proven: bool,
}

impl FinalGate {
    /// The latest check, unless more work has begun since.
    pub fn check(&self) -> Option<&FinalCheck> {
        self.check.as_ref()
    }

    /// The verdict and the reason with which the branch was refused. A refusal outlasts its check, until the branch
    /// changes or a person approves.
    pub fn refusal(&self) -> Option<&(Verdict, String)> {
        self.refusal.as_ref()
    }

    /// The last commit that the gate, or a person after it, took as a whole.
    pub(super) fn accepted_commit(&self) -> Option<&Oid> {
        self.accepted_commit.as_ref()
    }

    pub(crate) fn set_check(&mut self, judgement: &Judgement, evidence: Option<&BlobId>) {
        let judgement = judgement.clone();
        self.check = Some(FinalCheck { judgement, evidence: evidence.cloned(), approved_by: None, is_proven: false });
    }

    pub fn follows_selection(&self) -> bool {
        self.follows_selection
    }

    pub(crate) fn set_follows_selection(&mut self, follows_selection: bool) {
        self.follows_selection = follows_selection;
    }

    pub(crate) fn clear_check(&mut self) {
        self.check = None;
    }

    pub(crate) fn accept(&mut self, commit: Oid) {
        self.refusal = None;
        self.accepted_commit = Some(commit);
    }

    pub(crate) fn refuse(&mut self, verdict: Verdict, why: String) {
        self.refusal = Some((verdict, why));
    }

    pub(crate) fn clear_refusal(&mut self) {
        self.refusal = None;
    }

    pub(crate) fn approve(&mut self, commit: Oid, by: &str) -> Result<(), Misfit> {
        let check = self.check.as_mut().ok_or(Misfit::NoFinalCheck)?;
        check.approved_by = Some(by.to_owned());
        check.judgement.waive_alarms(by);
        self.accept(commit);
        Ok(())
    }

    pub(crate) fn mark_proven(&mut self) -> Result<(), Misfit> {
        self.check.as_mut().ok_or(Misfit::NoFinalCheck)?.is_proven = true;
        Ok(())
    }
}
