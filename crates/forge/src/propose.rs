//! Opens or updates a branch's pull request. There is never a second one.

use reqwest::Method;
use serde_json::{Value, json};

use crate::Forge;
use crate::body::{self, BODY_LIMIT};
use crate::error::{Error, Result};
use crate::pulls::{Head, Listed, Pull, PullState, WIP};
use crate::remote::IssueRef;
use crate::site::Kind;

#[derive(Debug, Clone)]
pub struct Proposal {
    pub head: Head,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    /// The only way to close an issue: keywords in the title and the body are defused.
    pub closes: Vec<IssueRef>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Opened,
    Updated,
    Unchanged,
    /// Nothing was done. Commits made since need a branch of their own.
    AlreadyMerged,
}

impl Forge {
    /// Opens the branch's pull request, or brings its title, body, base and draft state up to date.
    pub async fn propose(&self, proposal: &Proposal) -> Result<(Pull, Outcome)> {
        self.require_token()?;
        let title = body::title(&proposal.title);
        let body = self.body_of(proposal);
        let pull = match self.find_pull(&proposal.head).await? {
            Some(pull) => pull,
            None => match self.open_pull(proposal, &title, &body).await {
                Ok(pull) => return Ok((pull, Outcome::Opened)),
                Err(error @ (Error::RateLimited { .. } | Error::Forbidden { .. })) => return Err(error),
                // The answer may have been lost, or another process may have come first.
                Err(error) => match self.find_pull(&proposal.head).await? {
                    Some(pull) => pull,
                    None => return Err(self.explain(error, proposal).await?),
                },
            },
        };
        match pull.state {
            PullState::Open => self.update_pull(pull, proposal, &title, &body).await,
            PullState::Closed => Err(Error::ClosedByHand { url: pull.url }),
            PullState::Merged { .. } => Ok((pull, Outcome::AlreadyMerged)),
        }
    }

    /// The closing lines come first, where no open code block can swallow them.
    fn body_of(&self, proposal: &Proposal) -> String {
        let line = |issue: &IssueRef| match &issue.remote {
            remote if remote.site != self.api.site => format!("For {issue}\n\n"),
            remote if remote.repo.is(&self.repo) => format!("Closes #{}\n\n", issue.number),
            remote => format!("Closes {}#{}\n\n", remote.repo, issue.number),
        };
        let closing: String = proposal.closes.iter().map(line).collect();
        let rest = body::safe(&proposal.body, BODY_LIMIT.saturating_sub(closing.len()));
        (closing + &rest).trim_end().to_owned()
    }

    async fn open_pull(&self, proposal: &Proposal, title: &str, body: &str) -> Result<Pull> {
        let path = self.path("/pulls");
        let action = format!("open a pull request in {}", self.repo);
        let Head { repo, branch } = &proposal.head;
        let head = if repo.is(&self.repo) { branch.clone() } else { format!("{}:{branch}", repo.owner()) };
        let mut request = json!({"title": title, "body": body, "head": head, "base": proposal.base});
        if proposal.draft && self.kind() == Kind::GitHub {
            let mut draft = request.clone();
            draft["draft"] = true.into();
            match self.api.write::<Listed>(Method::POST, &path, &draft, &action).await {
                Err(Error::Refused { said, .. }) if said.contains("Draft pull requests are not supported") => {}
                other => return other.map(Pull::from),
            }
        }
        if proposal.draft {
            request["title"] = format!("{WIP}{title}").into();
        }
        Ok(self.api.write::<Listed>(Method::POST, &path, &request, &action).await?.into())
    }

    /// The forges say little about a missing branch.
    async fn explain(&self, error: Error, Proposal { head, base, .. }: &Proposal) -> Result<Error> {
        if matches!(&error, Error::Refused { said, .. } if said.contains("No commits between")) {
            return Ok(Error::NoCommits { head: head.branch.clone(), base: base.clone() });
        }
        if matches!(error, Error::Refused { .. } | Error::NotFound { .. }) {
            for (repo, branch) in [(&self.repo, base), (&head.repo, &head.branch)] {
                if self.branch_of(repo, branch).await?.is_none() {
                    return Ok(Error::NoBranch { repo: repo.to_string(), branch: branch.clone() });
                }
            }
        }
        Ok(error)
    }

    async fn update_pull(&self, old: Pull, proposal: &Proposal, title: &str, body: &str) -> Result<(Pull, Outcome)> {
        let action = format!("update {}", old.url);
        let is_true_draft = self.set_draft(&old, proposal.draft, &action).await?;
        let title = if proposal.draft && !is_true_draft { format!("{WIP}{title}") } else { title.to_owned() };
        if (&old.title, old.body.as_str(), &old.base, old.draft) == (&title, body, &proposal.base, proposal.draft) {
            return Ok((old, Outcome::Unchanged));
        }
        let mut request = json!({"title": title, "body": body});
        if old.base != proposal.base {
            request["base"] = proposal.base.as_str().into();
        }
        let path = self.path(&format!("/pulls/{}", old.number));
        match self.api.write::<Listed>(Method::PATCH, &path, &request, &action).await {
            Ok(pull) => Ok((pull.into(), Outcome::Updated)),
            Err(error) => Err(self.explain(error, proposal).await?),
        }
    }

    /// Returns whether the pull request is now one of GitHub's own drafts, which only GraphQL can change.
    async fn set_draft(&self, pull: &Pull, draft: bool, action: &str) -> Result<bool> {
        if self.kind() == Kind::Gitea || pull.title.starts_with(WIP) {
            return Ok(false);
        }
        if pull.draft == draft {
            return Ok(draft);
        }
        let name = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!("mutation($id: ID!) {{ {name}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}");
        let request = json!({"query": query, "variables": {"id": pull.node}});
        let answer: Value = self.api.write(Method::POST, &self.api.site.graphql(), &request, action).await?;
        match answer["errors"][0]["message"].as_str() {
            None => Ok(draft),
            Some(_) if draft => Ok(false),
            Some(said) => Err(Error::Forbidden { action: action.to_owned(), said: said.to_owned() }),
        }
    }
}
