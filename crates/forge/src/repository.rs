//! The repository, its branches, and a fork of it.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Forge;
use crate::access::User;
use crate::answer::unreadable;
use crate::api::escape;
use crate::error::{Error, Result, optional};
use crate::remote::RepoName;
use crate::timeouts::Backoff;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    /// The repository's present name, which after a renaming differs from the remote's.
    pub name: RepoName,
    pub default_branch: String,
    /// `None` if the forge does not say, as to the token of an app or a CI job. Then try the push.
    pub may_push: Option<bool>,
    pub clone_url: String,
    pub ssh_url: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    pub commit: String,
    pub protected: bool,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    owner: User,
    default_branch: String,
    clone_url: String,
    ssh_url: String,
    #[serde(default)]
    archived: bool,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    pull: bool,
    push: bool,
}

impl Listed {
    fn read(self, action: &str) -> Result<Repository> {
        let name = RepoName::new(&self.owner.login, &self.name).ok_or_else(|| unreadable(action, "has a bad name"))?;
        // Rights that deny even the reading just done say nothing.
        let push = self.permissions.filter(|rights| rights.pull).map(|rights| rights.push);
        let may_push = if self.archived { Some(false) } else { push };
        let Self { default_branch, clone_url, ssh_url, .. } = self;
        Ok(Repository { name, default_branch, may_push, clone_url, ssh_url })
    }
}

impl Forge {
    pub async fn repository(&self) -> Result<Repository> {
        let action = format!("read {}", self.repo);
        self.api.get::<Listed>(&self.path(""), &action).await?.read(&action)
    }

    pub async fn branch(&self, name: &str) -> Result<Option<Branch>> {
        self.branch_of(&self.repo, name).await
    }

    pub(crate) async fn branch_of(&self, repo: &RepoName, name: &str) -> Result<Option<Branch>> {
        let path = format!("/repos/{repo}/branches/{}", escape(name));
        let action = format!("read `{name}` of {repo}");
        let Some(branch) = optional(self.api.get::<Value>(&path, &action).await)? else { return Ok(None) };
        let commit = branch["commit"]["sha"].as_str().or(branch["commit"]["id"].as_str());
        let commit = commit.ok_or_else(|| unreadable(&action, "names no commit"))?.to_owned();
        Ok(Some(Branch { commit, protected: branch["protected"] == true }))
    }

    /// The user's fork, which is made if there is none. Returns once it can be pushed to.
    pub async fn fork(&self) -> Result<Repository> {
        let action = format!("fork {}", self.repo);
        let fork = match self.api.write::<Listed>(Method::POST, &self.path("/forks"), &json!({}), &action).await {
            // GitHub answers with the fork that exists, and Gitea with a conflict.
            Err(error @ Error::Refused { status: 409, .. }) => self.own_fork(&action).await?.ok_or(error)?,
            other => other?,
        };
        let fork = fork.read(&action)?;
        let mut backoff = Backoff::new(self.api.timeouts.pause, self.api.timeouts.fork);
        loop {
            match self.branch_of(&fork.name, &fork.default_branch).await {
                Ok(Some(_)) => return Ok(fork),
                Ok(None) | Err(Error::Refused { status: 409, .. }) => {}
                Err(error) => return Err(error),
            }
            if !backoff.pause().await {
                return Err(Error::ForkPending { name: fork.name.to_string() });
            }
        }
    }

    async fn own_fork(&self, action: &str) -> Result<Option<Listed>> {
        let login = self.login().await?;
        let forks: Vec<Listed> = self.api.list(&self.path("/forks"), action).await?;
        Ok(forks.into_iter().find(|fork| Some(fork.owner.login.as_str()) == login))
    }
}
