//! Where a model server is, and the credentials that must never show in a message about it.

use net::Proxies;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use std::net::IpAddr;
use std::time::Duration;

use crate::{ModelError, Provider};

/// Anything shorter guards nothing, and hiding it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 4;
const MAX_QUOTE_CHARS: usize = 300;
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// Names under these lead to no public server. The last is Tailscale's.
const PRIVATE_DOMAINS: [&str; 6] = ["local", "localdomain", "lan", "internal", "home.arpa", "ts.net"];

/// A server's address, key and proxies. The type has no `Debug`, because it holds credentials.
pub struct Endpoint {
    base: Url,
    pub(crate) provider: Provider,
    proxies: Proxies,
    headers: HeaderMap,
    /// The secrets are kept longest first, so that one which contains another is hidden whole.
    secrets: Vec<String>,
    has_credentials: bool,
}

impl Endpoint {
    /// People often paste the route along with the base URL, or give a well-known provider's without `/v1`.
    pub fn new(provider: Provider, base_url: &str, key: Option<String>, proxies: &Proxies) -> Result<Self, ModelError> {
        let mut base = parse(base_url)?;
        let path = base.path().trim_end_matches('/');
        let is_bare = path.is_empty() && provider != Provider::Compat;
        let path = path.strip_suffix(provider.route()).unwrap_or(path).to_owned();
        base.set_path(if is_bare { "/v1" } else { &path });

        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let mut headers = HeaderMap::new();
        if provider == Provider::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        match (&key, provider) {
            (Some(key), Provider::Anthropic) => headers.insert("x-api-key", secret(key, provider)?),
            (Some(key), _) => headers.insert(AUTHORIZATION, secret(&format!("Bearer {key}"), provider)?),
            (None, _) => None,
        };
        let mut secrets: Vec<String> = credentials(&base).chain(key).collect();
        let has_credentials = secrets.iter().any(|secret| !secret.is_empty());
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        if headers.contains_key(AUTHORIZATION) {
            // Both would be sent as `Authorization`. Neither call can fail on a URL with a host.
            let _ = base.set_username("");
            let _ = base.set_password(None);
        }
        Ok(Self { base, provider, proxies: proxies.clone(), headers, secrets, has_credentials })
    }

    /// Prepares for a route that is not the provider's own, which may also have been pasted along. A bare host gets
    /// `/v1`.
    pub(crate) fn above(mut self, route: &str) -> Self {
        let path = if self.path().is_empty() { "/v1" } else { self.path().trim_end_matches(route) }.to_owned();
        self.base.set_path(&path);
        self
    }

    pub(crate) fn url(&self, route: &str) -> Url {
        self.with_path(self.path(), route)
    }

    /// A route beside `/v1` rather than under it.
    pub(crate) fn root_url(&self, route: &str) -> Url {
        self.with_path(self.path().trim_end_matches("/v1"), route)
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    pub(crate) fn http_client(&self, connect_timeout: Duration) -> Result<Client, net::Error> {
        net::client_with_timeout(&self.base, &self.proxies, connect_timeout)
    }

    pub(crate) fn is_loopback(&self) -> bool {
        net::is_loopback(&self.base)
    }

    /// Whether the server is on this machine or on a private network, as far as its address shows.
    pub(crate) fn is_on_own_network(&self) -> bool {
        if self.is_loopback() {
            return true;
        }
        match self.host().parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(IpAddr::V4(address)) => {
                // VPNs such as Tailscale use 100.64.0.0/10.
                let is_shared = matches!(address.octets(), [100, 64..128, ..]);
                address.is_private() || address.is_link_local() || is_shared
            }
            Ok(IpAddr::V6(address)) => address.is_unique_local() || address.is_unicast_link_local(),
            Err(_) => !self.host().contains('.') || PRIVATE_DOMAINS.iter().any(|domain| self.is_under(domain)),
        }
    }

    /// Whether the host is that domain, or a name in it.
    pub(crate) fn is_under(&self, domain: &str) -> bool {
        self.host().strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Whether a key, a password or a query goes with each request.
    pub(crate) fn has_credentials(&self) -> bool {
        self.has_credentials
    }

    fn host(&self) -> &str {
        net::host(&self.base)
    }

    /// The base URL without its user, password and query.
    pub(crate) fn shown(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.hide(self.path()))
    }

    /// Text from outside, made fit for a message: one short line, with no credentials and no control characters.
    pub(crate) fn quote(&self, text: &str) -> String {
        let text = self.hide(text);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let line = words.collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(MAX_QUOTE_CHARS) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }

    fn hide(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    fn path(&self) -> &str {
        self.base.path().trim_end_matches('/')
    }

    fn with_path(&self, path: &str, route: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{path}{route}"));
        url
    }
}

fn parse(base_url: &str) -> Result<Url, ModelError> {
    net::parse_url(base_url).map_err(|problem| ModelError::Failed {
        cause: format!("the model server's URL is not valid: {problem}"),
        remedy: "give --base-url a URL such as http://localhost:11434/v1".to_owned(),
    })
}

fn secret(text: &str, provider: Provider) -> Result<HeaderValue, ModelError> {
    let header = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii());
    let mut header = header.ok_or_else(|| ModelError::Failed {
        cause: "the API key holds a line break or another character that cannot be sent".to_owned(),
        remedy: format!("set {} to the key alone", provider.key_variable()),
    })?;
    header.set_sensitive(true);
    Ok(header)
}

/// Every part of a URL that may be a credential, as written and as the server reads it.
fn credentials(url: &Url) -> impl Iterator<Item = String> {
    let values = url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='));
    let parts = [url.username()].into_iter().chain(url.password()).chain(values.map(|(_, value)| value));
    parts.flat_map(|part| [part.to_owned(), percent_decode_str(part).decode_utf8_lossy().into_owned()])
}
