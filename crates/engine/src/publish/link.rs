//! The way to a repository's forge: which remote, which token, and where a branch can be pushed.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::process::Stdio;
use std::time::Duration;

use forge::{COPILOT, Forge, Head, Kind, Remote, RepoName, Repository, Site, Token};
use protocol::text::{headline, some_of};
use protocol::{Environment, Oid, Problem};
use repo::{Login, Peer, Pushed, Repo};
use serde::Deserialize;

use crate::journal::Journal;
use crate::runs::Engine;

const LONGEST_STALL: Duration = Duration::from_mins(2);
const POLL: Duration = Duration::from_secs(15);
const GH_PATIENCE: Duration = Duration::from_secs(15);
/// `gh` would hand these out for hosts that they are not meant for.
const GH_VARIABLES: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// The user's `[forge]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// The git remote to use, where a repository has one of that name.
    pub remote: Option<String>,
    /// `copilot`, or a login.
    pub review_bot: Option<String>,
    /// Whether an escalated step gets an issue.
    pub file_issues: bool,
    pub poll_seconds: Option<NonZeroU32>,
    /// The forge's web address, by the host in an ssh remote.
    pub hosts: BTreeMap<String, String>,
}

pub struct Link {
    pub forge: Forge,
    /// The git remote's.
    pub name: String,
    pub(crate) remote: Remote,
    /// For git. It holds no password.
    pub(crate) url: String,
    pub(crate) token: Option<Token>,
    pub(crate) has_bot: bool,
    /// The pause between two looks at a pull request.
    pub(crate) poll: Duration,
    /// `SCHEME://HOST` of the forge.
    origin: String,
}

/// A branch that the user may push: in the repository, or in their fork of it.
pub(crate) struct Outlet {
    pub head: Head,
    pub url: String,
}

impl Engine {
    /// To the forge of that remote, or of the usual one.
    pub async fn link(&self, remote: Option<&str>) -> Result<Link, Problem> {
        let (name, url, remote) = self.remote(remote)?;
        let (forge, token) = self.connect(&remote).await?;
        let site = remote.site.to_string();
        let origin = format!("{}://{}", site.split("://").next().unwrap_or_default(), remote.site.authority());
        let poll = self.forge.poll_seconds.map_or(POLL, |seconds| Duration::from_secs(seconds.get().into()));
        let has_bot = self.forge.review_bot.is_some();
        Ok(Link { forge, name, remote, url: without_password(&url), token, has_bot, poll, origin })
    }

    /// Its name, its URL as it is written, and what that leads to.
    pub(crate) fn remote(&self, named: Option<&str>) -> Result<(String, String, Remote), Problem> {
        let all = self.repo.remotes()?;
        let tracked = self.repo.default_branch()?.and_then(|branch| Some(branch.split_once('/')?.0.to_owned()));
        let only = all.first().filter(|_| all.len() == 1);
        let usual = [self.forge.remote.as_deref(), Some("origin"), tracked.as_deref(), only.map(String::as_str)];
        let wanted = if named.is_some() { &[named][..] } else { &usual[..] };
        let Some(name) = wanted.iter().flatten().find(|name| all.iter().any(|it| it == *name)) else {
            let called = headline(named.unwrap_or("origin"), 100);
            return Err(match all.is_empty() {
                true => Problem::usage("this repository has no remote")
                    .with_remedy("Add one with `git remote add origin URL`."),
                false => Problem::usage(format!("this repository has no remote called {called}")).with_remedy(format!(
                    "Name one of {} with `devagent pr --remote`, or as `remote` under [forge] in your config.toml.",
                    some_of(&all, 8)
                )),
            });
        };
        let expanded = self.repo.remote_url(name)?;
        let written = self.repo.config(&format!("remote.{name}.url")).unwrap_or_else(|| expanded.clone());
        // `insteadOf` may spell out a short name, or lead to a local mirror.
        let mut remote = Remote::parse(&expanded).or_else(|_| Remote::parse(&written))?;
        if let Some(address) = self.forge.hosts.get(remote.site.authority()).filter(|_| !is_http(&expanded)) {
            remote.site = Site::parse(address).ok_or_else(|| {
                Problem::usage(format!("the address of {} is no web address", remote.site.authority()))
                    .with_remedy("Mend [forge.hosts] in your config.toml.")
            })?;
        }
        Ok(((*name).to_owned(), written, remote))
    }

    pub(crate) async fn connect(&self, remote: &Remote) -> Result<(Forge, Option<Token>), Problem> {
        let login = |bot: &str| if bot.eq_ignore_ascii_case("copilot") { COPILOT } else { bot }.to_owned();
        let site = &remote.site;
        let review_bot = self.forge.review_bot.as_deref().map(login);
        let options = forge::Options { proxy: proxy(site, &self.env), review_bot, ..forge::Options::default() };
        let kind = forge::detect(site, &options).await?;
        let token = match Token::find(site, |name| self.env.get(name).map(str::to_owned)) {
            None if kind == Kind::GitHub => token_of_gh(site, &self.env).await,
            token => token,
        };
        Ok((Forge::new(remote, kind, token.clone(), &options)?, token))
    }
}

impl Link {
    pub(crate) fn peer<'a>(&self, repo: &'a Repo, url: &str) -> Peer<'a> {
        let login = self.token.as_ref().map(|token| Login { origin: &self.origin, token: token.secret() });
        repo.peer(url, login).unless_stalled(LONGEST_STALL)
    }

    /// Git keeps the driver's thread, so the transfer itself has to look out for a `cancel`.
    pub(crate) fn peer_for<'a>(&self, run: &'a Journal<'_>, url: &str) -> Peer<'a> {
        self.peer(&run.engine.repo, url).unless_cancelled(move || run.root().is_cancelled())
    }

    /// Of a repository on this forge, for git over HTTP.
    pub(crate) fn address(&self, repo: &RepoName) -> String {
        format!("{}/{repo}.git", self.remote.site)
    }

    /// It makes the fork, if one is needed.
    pub(crate) async fn outlet(&self, repository: &Repository, branch: String) -> Result<Outlet, Problem> {
        if repository.may_push != Some(false) {
            return Ok(Outlet { head: Head { repo: repository.name.clone(), branch }, url: self.url.clone() });
        }
        let fork = self.forge.fork().await?;
        let url = if is_http(&self.url) { self.address(&fork.name) } else { fork.ssh_url };
        Ok(Outlet { head: Head { repo: fork.name, branch }, url })
    }

    /// Only from `expected`, which the caller has found to be devagent's own or an ancestor of the commit.
    pub(crate) fn push(
        &self,
        run: &Journal<'_>,
        to: &Outlet,
        commit: &Oid,
        expected: Option<&Oid>,
    ) -> Result<(), Problem> {
        let Head { repo: name, branch } = &to.head;
        match self.peer_for(run, &to.url).push(commit, &format!("refs/heads/{branch}"), expected)? {
            Pushed::Done => Ok(()),
            Pushed::Moved => {
                Err(Problem::refused(format!("somebody has just pushed to {branch} of {name}, so it was left alone")))
            }
            Pushed::Declined(said) => Err(Problem::refused(format!("{name} declined the push of {branch}: {said}"))
                .with_remedy("If the branch is protected, ask for leave to push `devagent/*`.")),
        }
    }
}

fn is_http(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

/// Git would pass it to its helper as an argument.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|_| is_http(url)) else { return url.to_owned() };
    let host = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[host.rfind('@').map_or(0, |at| at + 1)..])
}

fn proxy(site: &Site, env: &Environment) -> Option<String> {
    let read = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
    let authority = site.authority();
    let is_encrypted = site.to_string().starts_with("https");
    let host = authority.split(':').next().unwrap_or(authority);
    let covers = |entry: &str| [authority, host, "*"].contains(&entry) || host.ends_with(&format!(".{entry}"));
    let is_exempt =
        read("no_proxy").is_some_and(|all| all.split(',').any(|it| covers(it.trim().trim_start_matches('.'))));
    let proxy = read(if is_encrypted { "https_proxy" } else { "http_proxy" }).or_else(|| read("all_proxy"));
    proxy.filter(|_| !is_exempt).map(str::to_owned)
}

/// The one that `gh auth login` stored for that host. It is for HTTPS, and so does not travel in the clear.
async fn token_of_gh(site: &Site, env: &Environment) -> Option<Token> {
    let mut command = tokio::process::Command::new(env.find_program("gh").filter(|_| site.keeps_secrets())?);
    command.args(["auth", "token", "--hostname", site.authority()]).current_dir("/").env_clear().envs(env.iter());
    for name in GH_VARIABLES {
        command.env_remove(name);
    }
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(GH_PATIENCE, output).await.ok()?.ok()?;
    let secret = String::from_utf8(output.stdout).ok().filter(|it| output.status.success() && !it.trim().is_empty())?;
    Some(Token::new(site, &secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_web_address_loses_its_user() {
        assert_eq!(without_password("https://me:p@ss@a.test/o/n@1.git"), "https://a.test/o/n@1.git");
        assert_eq!(without_password("ssh://git@a.test/o/n.git"), "ssh://git@a.test/o/n.git");
    }

    #[test]
    fn the_usual_variables_choose_the_proxy() {
        let env = Environment::default().with("HTTPS_PROXY", "http://p.test").with("no_proxy", "a.test, .b.test");
        let proxied = |site| proxy(&Site::parse(site).unwrap(), &env).is_some();
        let sites = ["c.test", "ab.test", "a.test:3000", "git.b.test", "http://c.test"];
        assert_eq!(sites.map(proxied), [true, true, false, false, false]);
    }
}
