//! Where a forge is, and of what kind.

use std::fmt;

use url::{Host, Url};

/// GitHub includes Enterprise, and Gitea includes Forgejo: each pair differs only in its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    Gitea,
}

/// The address of a forge's front page. It holds no credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Site(Url);

impl Site {
    /// Reads `HOST`, `HOST:PORT` or a URL, which may have a sub-path.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let full = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
        let url = Url::parse(&full).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let address = match url.host_str()? {
            "github.com" | "www.github.com" | "ssh.github.com" if port.is_empty() => "https://github.com".to_owned(),
            host => format!("{}://{host}{port}{}/", url.scheme(), url.path().trim_end_matches('/')),
        };
        Url::parse(&address).ok().map(Self)
    }

    /// `HOST`, or `HOST:PORT` if the port is not the usual one.
    pub fn authority(&self) -> &str {
        self.0.authority()
    }

    /// The kind, if the name alone tells. [`detect`](crate::detect) asks the others.
    pub fn kind(&self) -> Option<Kind> {
        match self.authority() {
            _ if self.is_hosted_by_github() => Some(Kind::GitHub),
            "codeberg.org" | "gitea.com" => Some(Kind::Gitea),
            _ => None,
        }
    }

    fn is_hosted_by_github(&self) -> bool {
        self.authority() == "github.com" || self.authority().ends_with(".ghe.com")
    }

    /// Whether what is sent to the site stays off the network, or is encrypted there.
    pub fn keeps_secrets(&self) -> bool {
        self.is_encrypted() || self.is_loopback()
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// The root of the REST API, with no slash at its end.
    pub(crate) fn api(&self, kind: Kind) -> String {
        match kind {
            Kind::GitHub if self.is_hosted_by_github() => format!("https://api.{}", self.authority()),
            Kind::GitHub => format!("{self}/api/v3"),
            Kind::Gitea => format!("{self}/api/v1"),
        }
    }

    pub(crate) fn graphql(&self) -> String {
        format!("{}/graphql", self.api(Kind::GitHub).trim_end_matches("/v3"))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_site_has_its_kind_and_its_api() {
        for (text, kind, api, graphql) in [
            ("http://WWW.GitHub.com/", Some(Kind::GitHub), "https://api.github.com", "https://api.github.com/graphql"),
            ("acme.ghe.com", Some(Kind::GitHub), "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
            ("github.com.test", None, "https://github.com.test/api/v3", "https://github.com.test/api/graphql"),
        ] {
            let site = Site::parse(text).unwrap();
            assert_eq!((site.kind(), &*site.api(Kind::GitHub), &*site.graphql()), (kind, api, graphql));
        }
        assert_eq!(Site::parse("codeberg.org").unwrap().kind(), Some(Kind::Gitea));
        assert_eq!(
            Site::parse("http://me:pw@a.test:3000/git/").unwrap().api(Kind::Gitea),
            "http://a.test:3000/git/api/v1"
        );
    }
}
