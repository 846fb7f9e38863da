//! Reads git remotes and references to issues.

use std::fmt;

use url::Url;

use crate::error::{Error, Result};
use crate::site::Site;

/// `OWNER/NAME`. Both parts are safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoName {
    owner: String,
    name: String,
}

impl RepoName {
    pub fn new(owner: &str, name: &str) -> Option<Self> {
        let is_plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
        };
        (is_plain(owner) && is_plain(name)).then(|| Self { owner: owner.to_owned(), name: name.to_owned() })
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Forges ignore case.
    pub fn is(&self, other: &Self) -> bool {
        self.owner.eq_ignore_ascii_case(&other.owner) && self.name.eq_ignore_ascii_case(&other.name)
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.owner, self.name)
    }
}

/// A repository on a forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remote {
    /// An ssh remote does not tell the web address, so it is taken to be HTTPS on the same host. Replace it if not.
    pub site: Site,
    pub repo: RepoName,
}

impl Remote {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let bad = |problem| Error::BadRemote { remote: without_credentials(text), problem };
        let url = as_url(text).ok_or_else(|| bad("is not on a server"))?;
        let host = url.host_str().ok_or_else(|| bad("is not on a server"))?;
        let parts: Vec<&str> = url.path().split('/').filter(|part| !part.is_empty()).collect();
        let [folders @ .., owner, name] = &parts[..] else { return Err(bad("names no owner and repository")) };
        let site = match url.scheme() {
            "http" | "https" => Site::parse(&format!("{}://{}/{}", url.scheme(), url.authority(), folders.join("/"))),
            "ssh" | "git" | "git+ssh" | "ssh+git" => Site::parse(host),
            _ => return Err(bad("uses neither HTTP nor ssh")),
        };
        let site = site.ok_or_else(|| bad("has no valid host"))?;
        let repo = RepoName::new(owner, name.strip_suffix(".git").unwrap_or(name));
        Ok(Self { site, repo: repo.ok_or_else(|| bad("names no owner and repository"))? })
    }
}

/// As in git, `HOST:PATH` means ssh unless a slash comes before the colon.
fn as_url(text: &str) -> Option<Url> {
    if text.contains("://") {
        return Url::parse(text).ok();
    }
    let colon = text.find("]:").map(|bracket| bracket + 1).or_else(|| text.find(':'))?;
    let host = &text[..colon];
    let path = &text[colon + 1..];
    let is_local = host.len() < 2 || host.contains(['/', '\\']);
    if is_local { None } else { Url::parse(&format!("ssh://{host}/{path}")).ok() }
}

fn without_credentials(text: &str) -> String {
    let (scheme, rest) = text.find("://").map_or(("", text), |at| text.split_at(at + 3));
    let rest = rest.rsplit('@').next().unwrap_or(rest);
    format!("{scheme}{}", rest.split('?').next().unwrap_or(rest))
}

/// An issue, which may be in another repository than the one worked on, and even on another forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IssueRef {
    pub remote: Remote,
    pub number: u64,
}

impl IssueRef {
    /// Reads `7`, `#7`, `OWNER/NAME#7` or a URL. All but the last need the remote that they are relative to.
    pub fn parse(text: &str, here: Option<&Remote>) -> Result<Self> {
        let text = text.trim();
        let issue =
            if text.contains("://") { Self::at_url(text) } else { here.and_then(|here| Self::near(text, here)) };
        issue.ok_or_else(|| Error::BadIssue { text: without_credentials(text) })
    }

    fn at_url(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok().filter(|url| url.scheme().starts_with("http"))?;
        let (repo, digits) = url.path().trim_end_matches('/').rsplit_once("/issues/")?;
        let remote = Remote::parse(&format!("{}://{}{repo}", url.scheme(), url.authority())).ok()?;
        Some(Self { remote, number: number(digits)? })
    }

    fn near(text: &str, here: &Remote) -> Option<Self> {
        let (repo, digits) = text.split_once('#').unwrap_or(("", text));
        let repo = match repo {
            "" => here.repo.clone(),
            _ => repo.split_once('/').and_then(|(owner, name)| RepoName::new(owner, name))?,
        };
        Some(Self { remote: Remote { site: here.site.clone(), repo }, number: number(digits)? })
    }
}

impl fmt::Display for IssueRef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}/issues/{}", self.remote.site, self.remote.repo, self.number)
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|&number| number > 0 && !digits.starts_with('+'))
}
