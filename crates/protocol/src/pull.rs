//! What a run has published, and what came back from the forge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BlobId, Defect, Oid, Verdict};

/// The run's commits on the real base, gated there. It is stored before it is pushed, so that after a crash the
/// remote's branch is known as the run's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    /// The run's last commit.
    pub source: Oid,
    /// The commit that `source` became.
    pub head: Oid,
    /// The commit that `head` was gated against.
    pub base: Oid,
    /// Whether the replay is built on commits that somebody else pushed to the branch.
    pub is_shared: bool,
    pub verdict: Verdict,
    pub judgement: BlobId,
    /// `None` if the proof seems to hold a secret, and so stays here.
    pub proof: Option<BlobId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    /// The git remote, by name.
    pub remote: String,
    /// The branch that the pull request is to be merged into.
    pub base: String,
    pub head: Oid,
    pub draft: bool,
    pub verdict: Verdict,
}

/// What CI and reviewers found on the pull request. It becomes one more step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    /// The step's goal.
    pub goal: String,
    /// The commit on which CI failed.
    pub failed_commit: Option<Oid>,
    /// A failed check's defect is a `TestFailure`.
    pub defects: Vec<Defect>,
    /// The comments that are owed a reply, each as `KIND:ID`.
    pub comments: Vec<String>,
}
