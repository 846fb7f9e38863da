//! Which variables hold a site's token. Each variable belongs to one host, and a token is sent to no other.

use std::fmt;

use crate::site::{Kind, Site};

/// Variables that other tools use too, and the variables that say which host those are for.
const SHARED: [(&[&str], &[&str]); 3] = [
    (&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"], &["GH_HOST"]),
    (&["GITEA_TOKEN"], &["GITEA_HOST", "GITEA_URL"]),
    (&["FORGEJO_TOKEN"], &["FORGEJO_HOST", "FORGEJO_URL"]),
];

/// A secret, with the site that it is for.
#[derive(Clone)]
pub struct Token {
    pub(crate) site: Site,
    secret: String,
}

impl Token {
    /// Wraps a token from elsewhere, such as `gh auth token --hostname HOST`.
    pub fn new(site: &Site, secret: &str) -> Self {
        Self { site: site.clone(), secret: secret.trim().to_owned() }
    }

    /// The first of the site's variables that is set. `read` looks one up.
    pub fn find(site: &Site, read: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let mut values = Self::variables(site, &read).into_iter().filter_map(|name| read(&name));
        values.find(|value| !value.trim().is_empty()).map(|secret| Self::new(site, &secret))
    }

    /// The variables that may hold the site's token, best first. `read` is asked only for those that name hosts.
    pub fn variables(site: &Site, read: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let host = |name: &str| read(name).filter(|value| !value.trim().is_empty());
        let mut found = vec![own_variable(site)];
        // In Actions, also Gitea's, these two are for the server that runs the job. On ghe.com they are for `GH_HOST`.
        let tenant = || host("GH_HOST").filter(|host| host.trim_end_matches('/').ends_with(".ghe.com"));
        if names(&host("GITHUB_SERVER_URL").or_else(tenant).unwrap_or_else(|| "github.com".into()), site) {
            found.extend(["GH_TOKEN", "GITHUB_TOKEN"].map(String::from));
        }
        for (tokens, hosts) in SHARED {
            let is_for_site = hosts.iter().find_map(|name| host(name)).is_some_and(|host| names(&host, site));
            if is_for_site && site.authority() != "github.com" {
                found.extend(tokens.iter().map(|&name| name.to_owned()));
            }
        }
        found
    }

    /// The secret itself, for git's credentials when pushing to the same site.
    pub fn secret(&self) -> &str {
        &self.secret
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Token for {}", self.site)
    }
}

/// A token for an HTTPS address does not travel in the clear.
fn names(host: &str, site: &Site) -> bool {
    Site::parse(host).is_some_and(|named| {
        named.authority() == site.authority() && (site.is_encrypted() || !named.is_encrypted() || site.is_loopback())
    })
}

/// The variable for this host alone. A dot becomes one underscore and a hyphen two, and a name that would be ambiguous
/// is spelt in hex.
fn own_variable(site: &Site) -> String {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|character| character.is_ascii_alphanumeric() || character == '-')
    };
    let host = site.authority();
    match host.split(['.', ':']).all(is_label) {
        true => format!("DEVAGENT_TOKEN_{}", host.to_uppercase().replace(['.', ':'], "_").replace('-', "__")),
        false => format!("DEVAGENT_TOKEN__{}", hex::encode_upper(host)),
    }
}

/// How to supply a token.
pub(crate) fn remedy(site: &Site, kind: Kind) -> String {
    let own = own_variable(site);
    let host = site.authority();
    match kind {
        Kind::GitHub if host == "github.com" => "put it in GH_TOKEN, or run `gh auth login`".to_owned(),
        Kind::GitHub => format!("put it in {own}, or run `gh auth login --hostname {host}`"),
        Kind::Gitea => format!("put it in {own}, or in GITEA_TOKEN with GITEA_HOST={site}"),
    }
}
