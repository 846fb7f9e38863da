//! Reads pull requests, and finds that of a branch.

use serde::Deserialize;

use crate::Forge;
use crate::access::User;
use crate::api::{MAX_PAGES, escape};
use crate::error::{Error, Result};
use crate::remote::RepoName;
use crate::site::Kind;
use crate::timeouts::Backoff;

/// The prefix that makes a draft on Gitea, and stands for one where GitHub's plan has no drafts.
pub(crate) const WIP: &str = "WIP: ";
/// Gitea cannot filter by head, and closed pull requests may be many.
const CLOSED_PAGES: usize = 10;

/// The branch to be merged, in the repository itself or in a fork.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    pub repo: RepoName,
    pub branch: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    pub title: String,
    pub body: String,
    pub base: String,
    pub head_commit: String,
    pub(crate) node: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged { commit: String },
}

#[derive(Deserialize)]
pub(crate) struct Listed {
    number: u64,
    html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    draft: Option<bool>,
    node_id: Option<String>,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    head: BranchEnd,
    base: BranchEnd,
}

#[derive(Deserialize)]
struct BranchEnd {
    #[serde(rename = "ref")]
    branch: String,
    label: Option<String>,
    sha: String,
    repo: Option<Owned>,
}

#[derive(Deserialize)]
struct Owned {
    owner: User,
}

impl Listed {
    /// Once the branch is deleted, Gitea keeps its name only in the label.
    fn is_from(&self, head: &Head) -> bool {
        let BranchEnd { branch, label, repo, .. } = &self.head;
        (*branch == head.branch || label.as_ref() == Some(&head.branch))
            && repo.as_ref().is_some_and(|repo| repo.owner.login.eq_ignore_ascii_case(head.repo.owner()))
    }
}

impl From<Listed> for Pull {
    fn from(listed: Listed) -> Self {
        let state = match listed.merged_at {
            Some(_) => PullState::Merged { commit: listed.merge_commit_sha.unwrap_or_default() },
            None if listed.state == "open" => PullState::Open,
            None => PullState::Closed,
        };
        Self {
            number: listed.number,
            url: listed.html_url,
            state,
            draft: listed.draft == Some(true) || listed.title.starts_with(WIP),
            title: listed.title,
            body: listed.body.unwrap_or_default(),
            base: listed.base.branch,
            head_commit: listed.head.sha,
            node: listed.node_id,
        }
    }
}

impl Forge {
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        let action = format!("read pull request {number} of {}", self.repo);
        Ok(self.api.get::<Listed>(&self.path(&format!("/pulls/{number}")), &action).await?.into())
    }

    /// The pull request, which must be open or merged, and at that commit. GitHub takes a moment to notice a push.
    pub(crate) async fn pull_at(&self, number: u64, commit: &str) -> Result<Pull> {
        let mut backoff = Backoff::new(self.api.timeouts.pause, self.api.timeouts.push);
        loop {
            let pull = self.pull(number).await?;
            if pull.state == PullState::Closed {
                return Err(Error::ClosedByHand { url: pull.url });
            }
            if pull.head_commit == commit {
                return Ok(pull);
            }
            if !backoff.pause().await {
                return Err(Error::HeadMoved { url: pull.url, expected: commit.to_owned(), found: pull.head_commit });
            }
        }
    }

    /// The branch's open pull request, or else its latest, whatever the base.
    pub async fn find_pull(&self, head: &Head) -> Result<Option<Pull>> {
        let action = format!("list the pull requests of {}", self.repo);
        let queries = match self.kind() {
            Kind::GitHub => {
                vec![(format!("state=all&head={}", escape(&format!("{}:{}", head.repo.owner(), head.branch))), 1)]
            }
            Kind::Gitea => {
                vec![("state=open".into(), MAX_PAGES), ("state=closed&sort=recentupdate".into(), CLOSED_PAGES)]
            }
        };
        for (query, pages) in queries {
            let all: Vec<Listed> = self.api.pages(&self.path(&format!("/pulls?{query}")), "", pages, &action).await?;
            let own = all.into_iter().filter(|pull| pull.is_from(head));
            if let Some(pull) = own.max_by_key(|pull| (pull.state == "open", pull.number)) {
                return Ok(Some(pull.into()));
            }
        }
        Ok(None)
    }
}
