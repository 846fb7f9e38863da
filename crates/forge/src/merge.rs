//! Merges a pull request, but only at the commit that was gated.

use reqwest::Method;
use serde_json::{Value, json};

use crate::Forge;
use crate::error::{Error, Result};
use crate::pulls::{Pull, PullState};
use crate::site::Kind;
use crate::timeouts::Backoff;

/// Both forges answer 405 to a protected base and to a conflict. Only their words differ.
const PROTECTION: [&str; 9] = [
    "protected",
    "rule violation",
    "approv",
    "status check",
    "requested changes",
    "review request",
    "not authorized",
    "not allowed to merge",
    "merge queue",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

impl Forge {
    /// Returns the base's new commit, also if the pull request had been merged at `head` before.
    pub async fn merge(&self, number: u64, head: &str, method: MergeMethod) -> Result<String> {
        self.require_token()?;
        let mut backoff = Backoff::new(self.api.timeouts.pause, self.api.timeouts.merge);
        let mut last: Option<Result<()>> = None;
        loop {
            // Whatever the last attempt seemed to do, the pull request itself tells what happened.
            let pull = self.pull_at(number, head).await?;
            if let PullState::Merged { commit } = pull.state {
                return Ok(commit);
            }
            if pull.draft {
                return Err(Error::Draft { url: pull.url });
            }
            last = match last {
                None => Some(self.try_merge(&pull, head, method).await),
                Some(Ok(())) if backoff.pause().await => Some(Ok(())),
                Some(Ok(())) => return Err(self.api.unavailable(&action(&pull), "it is still open".into())),
                // Gitea says this until it has checked for conflicts, and for ever if it found one.
                Some(Err(Error::Refused { said, .. })) if said.contains("try again later") => {
                    if !backoff.pause().await {
                        let said = "it has conflicts, or is still being checked".into();
                        return Err(Error::NotMergeable { url: pull.url, base: pull.base, said });
                    }
                    None
                }
                Some(Err(error)) => return Err(explain(error, pull)),
            };
        }
    }

    async fn try_merge(&self, pull: &Pull, head: &str, method: MergeMethod) -> Result<()> {
        let how = match method {
            MergeMethod::Merge => "merge",
            MergeMethod::Squash => "squash",
            MergeMethod::Rebase => "rebase",
        };
        let (verb, request) = match self.kind() {
            Kind::GitHub => (Method::PUT, json!({"merge_method": how, "sha": head})),
            Kind::Gitea => (Method::POST, json!({"Do": how, "head_commit_id": head})),
        };
        let path = self.path(&format!("/pulls/{}/merge", pull.number));
        self.api.write::<Value>(verb, &path, &request, &action(pull)).await.map(drop)
    }
}

fn action(pull: &Pull) -> String {
    format!("merge {}", pull.url)
}

fn explain(error: Error, Pull { url, base, .. }: Pull) -> Error {
    let Error::Refused { status: 405 | 409, said, .. } = &error else { return error };
    let lower = said.to_lowercase();
    let said = said.clone();
    if PROTECTION.iter().any(|words| lower.contains(words)) {
        Error::ProtectedBase { url, base, said }
    } else if lower.contains("not allowed") {
        // The repository forbids this method of merging.
        error
    } else {
        Error::NotMergeable { url, base, said }
    }
}
