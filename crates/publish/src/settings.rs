//! Works out which remote is the forge's, and which token and proxy lead to it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::process::Stdio;
use std::time::Duration;

use forge::{COPILOT, Forge, Kind, Remote, Site, Token};
use protocol::text::{headline, some_of};
use protocol::{Environment, Problem};
use repo::Repo;
use serde::Deserialize;

const GH_TIMEOUT: Duration = Duration::from_secs(15);
/// `gh` would hand these out for hosts that they are not meant for.
const GH_VARIABLES: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// The user's `[forge]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// The git remote to use, where a repository has one of that name.
    pub remote: Option<String>,
    /// The bot is `copilot`, or a login.
    pub review_bot: Option<String>,
    /// Whether an escalated step gets an issue.
    pub file_issues: bool,
    pub poll_seconds: Option<NonZeroU32>,
    /// The forge's web address, by the host in an ssh remote.
    pub hosts: BTreeMap<String, String>,
}

/// All that decides how a repository's forge is reached.
#[derive(Clone, Copy)]
pub struct ForgeConfig<'a> {
    pub repo: &'a Repo,
    pub env: &'a Environment,
    pub settings: &'a ForgeSettings,
}

pub(crate) struct NamedRemote {
    pub name: String,
    /// The URL as the repository's settings have it, before any `insteadOf` rule.
    pub url: String,
    pub remote: Remote,
}

impl ForgeConfig<'_> {
    /// The remote of that name, or else the usual one.
    pub(crate) fn find_remote(self, named: Option<&str>) -> Result<NamedRemote, Problem> {
        let name = self.remote_name(named)?;
        let expanded = self.repo.remote_url(&name)?;
        let url = self.repo.config(&format!("remote.{name}.url")).unwrap_or_else(|| expanded.clone());
        // `insteadOf` may spell out a short name, or lead to a local mirror.
        let mut remote = Remote::parse(&expanded).or_else(|_| Remote::parse(&url))?;
        if !is_http(&expanded)
            && let Some(address) = self.settings.hosts.get(remote.site.authority())
        {
            remote.site = Site::parse(address).ok_or_else(|| {
                Problem::usage(format!("the address of {} is no web address", remote.site.authority()))
                    .with_remedy("Mend [forge.hosts] in your config.toml.")
            })?;
        }
        Ok(NamedRemote { name, url, remote })
    }

    fn remote_name(self, named: Option<&str>) -> Result<String, Problem> {
        let all = self.repo.remotes()?;
        if all.is_empty() {
            return Err(Problem::usage("this repository has no remote")
                .with_remedy("Add one with `git remote add origin URL`."));
        }
        let tracked = self.repo.default_branch()?.and_then(|branch| Some(branch.split_once('/')?.0.to_owned()));
        let only = all.first().filter(|_| all.len() == 1);
        let usual = [self.settings.remote.as_deref(), Some("origin"), tracked.as_deref(), only.map(String::as_str)];
        let wanted = if named.is_some() { &[named][..] } else { &usual[..] };
        let found = wanted.iter().flatten().find(|name| all.iter().any(|remote| remote == *name));
        found.map(|name| (*name).to_owned()).ok_or_else(|| {
            let called = headline(named.unwrap_or("origin"), 100);
            Problem::usage(format!("this repository has no remote called {called}")).with_remedy(format!(
                "Name one of {} with `devagent pr --remote`, or as `remote` under [forge] in your config.toml.",
                some_of(&all, 8)
            ))
        })
    }

    /// A client for the remote's forge, and the user's token for it.
    pub(crate) async fn client(self, remote: &Remote) -> Result<(Forge, Option<Token>), Problem> {
        let login = |bot: &str| if bot.eq_ignore_ascii_case("copilot") { COPILOT } else { bot }.to_owned();
        let site = &remote.site;
        let review_bot = self.settings.review_bot.as_deref().map(login);
        let options = forge::Options { proxy: proxy(site, self.env), review_bot, ..forge::Options::default() };
        let kind = forge::detect(site, &options).await?;
        let token = match Token::find(site, |name| self.env.get(name).map(str::to_owned)) {
            None if kind == Kind::GitHub => token_of_gh(site, self.env).await,
            token => token,
        };
        Ok((Forge::new(remote, kind, token.clone(), &options)?, token))
    }
}

pub(crate) fn is_http(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

fn proxy(site: &Site, env: &Environment) -> Option<String> {
    let read = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
    let authority = site.authority();
    let host = authority.split(':').next().unwrap_or(authority);
    let covers = |entry: &str| [authority, host, "*"].contains(&entry) || host.ends_with(&format!(".{entry}"));
    if read("no_proxy").is_some_and(|all| all.split(',').any(|entry| covers(entry.trim().trim_start_matches('.')))) {
        return None;
    }
    let is_encrypted = site.to_string().starts_with("https");
    read(if is_encrypted { "https_proxy" } else { "http_proxy" }).or_else(|| read("all_proxy")).map(str::to_owned)
}

/// The token that `gh auth login` stored for that host. That token is for HTTPS, so it never travels in the clear.
async fn token_of_gh(site: &Site, env: &Environment) -> Option<Token> {
    let mut command = tokio::process::Command::new(env.find_program("gh").filter(|_| site.keeps_secrets())?);
    command.args(["auth", "token", "--hostname", site.authority()]).current_dir("/").env_clear().envs(env.iter());
    for name in GH_VARIABLES {
        command.env_remove(name);
    }
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(GH_TIMEOUT, output).await.ok()?.ok()?;
    let secret = String::from_utf8(output.stdout).ok()?;
    (output.status.success() && !secret.trim().is_empty()).then(|| Token::new(site, &secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_variables_choose_the_proxy() {
        let env = Environment::default().with("HTTPS_PROXY", "http://p.test").with("no_proxy", "a.test, .b.test");
        let proxied = |site| proxy(&Site::parse(site).unwrap(), &env).is_some();
        let sites = ["c.test", "ab.test", "a.test:3000", "git.b.test", "http://c.test"];
        assert_eq!(sites.map(proxied), [true, true, false, false, false]);
    }
}
