//! An open connection to a repository's forge, for its API and for git.

use std::time::Duration;

use forge::{Forge, Head, RepoName, Repository, Site, Token};
use protocol::{Oid, Problem};
use repo::{Pushed, Repo};

use crate::redact::Redactor;
use crate::run_log::RunLog;
use crate::settings::{ForgeConfig, NamedRemote, is_http};
use crate::transfer::{Credentials, GitRemote};

const USUAL_POLL: Duration = Duration::from_secs(15);

pub struct ForgeConnection {
    forge: Forge,
    repo: Repo,
    remote_name: String,
    site: Site,
    /// The remote's URL for git, without any password.
    url: String,
    token: Option<Token>,
    has_review_bot: bool,
    poll_interval: Duration,
}

/// A branch that the user may push: in the repository, or in their fork of it.
pub(crate) struct PushTarget {
    pub head: Head,
    pub url: String,
}

impl ForgeConnection {
    /// Connects to the forge of that remote, or of the usual one.
    pub async fn open(config: ForgeConfig<'_>, remote: Option<&str>) -> Result<Self, Problem> {
        let NamedRemote { name, url, remote } = config.find_remote(remote)?;
        let (forge, token) = config.client(&remote).await?;
        let poll_seconds = config.settings.poll_seconds;
        Ok(Self {
            forge,
            repo: config.repo.clone(),
            remote_name: name,
            site: remote.site,
            url: without_password(&url),
            token,
            has_review_bot: config.settings.review_bot.is_some(),
            poll_interval: poll_seconds.map_or(USUAL_POLL, |seconds| Duration::from_secs(seconds.get().into())),
        })
    }

    pub fn forge(&self) -> &Forge {
        &self.forge
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::new(self.token.as_ref().map(Token::secret))
    }

    pub(crate) fn repo(&self) -> &Repo {
        &self.repo
    }

    pub(crate) fn remote_name(&self) -> &str {
        &self.remote_name
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn has_review_bot(&self) -> bool {
        self.has_review_bot
    }

    /// The pause between two looks at a pull request.
    pub(crate) fn poll_interval(&self) -> Duration {
        self.poll_interval
    }

    /// The address of a repository on this forge, for git over HTTP.
    pub(crate) fn address(&self, repo: &RepoName) -> String {
        format!("{}/{repo}.git", self.site)
    }

    /// Makes a fork, if the user may not push to the repository itself.
    pub(crate) async fn push_target(&self, repository: &Repository, branch: String) -> Result<PushTarget, Problem> {
        if repository.may_push != Some(false) {
            return Ok(PushTarget { head: Head { repo: repository.name.clone(), branch }, url: self.url.clone() });
        }
        let fork = self.forge.fork().await?;
        let url = if is_http(&self.url) { self.address(&fork.name) } else { fork.ssh_url };
        Ok(PushTarget { head: Head { repo: fork.name, branch }, url })
    }

    pub(crate) fn git_remote(&self, url: &str) -> GitRemote {
        let site = self.site.to_string();
        let origin = format!("{}://{}", site.split("://").next().unwrap_or_default(), self.site.authority());
        let credentials = self.token.clone().map(|token| Credentials { origin, token });
        GitRemote::new(self.repo.clone(), url.to_owned(), credentials)
    }

    /// The tip of the run's own branch at that URL, if the branch is there.
    pub(crate) async fn fetch_own_branch(&self, log: &dyn RunLog, url: &str) -> Result<Option<Oid>, Problem> {
        let into = log.private_ref("remote-pushed");
        self.git_remote(url).fetch(&log.id().branch(), into, &|| log.is_cancelled()).await
    }

    /// Moves the branch only from `expected`, which the caller has found to be devagent's own or an ancestor of the commit.
    pub(crate) async fn push(
        &self,
        log: &dyn RunLog,
        to: &PushTarget,
        commit: &Oid,
        expected: Option<&Oid>,
    ) -> Result<(), Problem> {
        let Head { repo: name, branch } = &to.head;
        match self.git_remote(&to.url).push(commit, branch, expected, &|| log.is_cancelled()).await? {
            Pushed::Done => Ok(()),
            Pushed::Moved => {
                Err(Problem::refused(format!("somebody has just pushed to {branch} of {name}, so it was left alone")))
            }
            Pushed::Declined(said) => Err(Problem::refused(format!("{name} declined the push of {branch}: {said}"))
                .with_remedy("If the branch is protected, ask for permission to push `devagent/*`.")),
        }
    }
}

/// Git would pass a password in the URL to its helper as an argument, which other processes can see.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|_| is_http(url)) else { return url.to_owned() };
    let host = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[host.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_web_address_loses_its_user() {
        assert_eq!(without_password("https://me:p@ss@a.test/o/n@1.git"), "https://a.test/o/n@1.git");
        assert_eq!(without_password("ssh://git@a.test/o/n.git"), "ssh://git@a.test/o/n.git");
    }
}
