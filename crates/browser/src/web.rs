//! Fetches pages. Each hop is resolved once, shown to the guard, and connected to at those addresses only.

mod search;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Client, Proxy, Response, redirect};
use url::{Host, Url};

use crate::document::{Format, Origin};
use crate::guard::is_internal;
use crate::{Chooser, Document, Error, Guard, Settings};
use search::Engine;
pub use search::Hit;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
const MAX_REDIRECTS: usize = 10;
const MAX_RELAYED_BYTES: usize = 8 << 20;
const MAX_URL_BYTES: usize = 4096;
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5";

#[derive(Clone)]
pub struct Web {
    guard: Arc<Guard>,
    engine: Arc<Engine>,
    proxy: Option<Url>,
    timeout: Duration,
}

/// One request's answer, for Chromium.
pub(crate) struct Relayed {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Web {
    /// Checks the settings. `key` is the search provider's.
    pub fn new(settings: &Settings, key: Option<String>) -> Result<Self, Error> {
        let seconds = settings.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        if !(1..=3600).contains(&seconds) {
            return Err(Error::Setting { key: "timeout_seconds", problem: "must be from 1 to 3600".into() });
        }
        Ok(Self {
            guard: Arc::new(Guard::new(&settings.allow)?),
            engine: Arc::new(Engine::new(settings, key)?),
            proxy: settings.proxy.as_deref().map(|proxy| address_setting("proxy", proxy)).transpose()?,
            timeout: Duration::from_secs(seconds),
        })
    }

    /// The document at `url`. Its `source` is where the redirects ended.
    pub async fn fetch(&self, url: &str, by: Chooser) -> Result<Document, Error> {
        let url = link(url.trim(), None)?;
        let (origin, bytes) = self.in_time(&url, self.download(&url, by)).await?;
        tokio::task::spawn_blocking(move || Document::parse(&origin, bytes))
            .await
            .unwrap_or_else(|_| Err(Error::unreadable(url, "its reader stopped; use another source")))
    }

    /// It follows no redirect: Chromium asks again, and so each hop passes the guard.
    pub(crate) async fn relay(&self, url: &str) -> Result<Relayed, Error> {
        let url = link(url, None)?;
        let request = async {
            let request = self.client(&url, Chooser::Model).await?.0.get(url.clone());
            let response = request.header(ACCEPT_ENCODING, "identity").send().await;
            let response = response.map_err(|error| unreachable(&url, error))?;
            let passed = [CONTENT_TYPE, LOCATION, ACCESS_CONTROL_ALLOW_ORIGIN];
            let headers = passed.iter().filter_map(|name| Some((name.to_string(), header(&response, name)?))).collect();
            let status = response.status().as_u16();
            let body = body(response, |_| MAX_RELAYED_BYTES).await.map_err(|error| unreachable(&url, error))?;
            Ok(Relayed { status, headers, body })
        };
        self.in_time(&url, request).await
    }

    async fn download(&self, first: &Url, mut by: Chooser) -> Result<(Origin, Vec<u8>), Error> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let (client, addresses) = self.client(&url, by).await?;
            let request = client.get(url.clone()).header(ACCEPT, ACCEPTED).header(ACCEPT_ENCODING, "identity");
            let response = request.send().await.map_err(|error| unreachable(&url, error))?;
            let status = response.status();
            if let Some(target) = header(&response, &LOCATION).filter(|_| status.is_redirection()) {
                url = link(&target, Some(&url))?;
                by = by.after(&addresses);
            } else if status.is_success() {
                let content_type = header(&response, &CONTENT_TYPE);
                let bytes = body(response, |head| Format::of(head).limit()).await;
                let bytes = bytes.map_err(|error| unreachable(&url, error))?;
                return Ok((Origin::Web { url, content_type }, bytes));
            } else {
                return Err(Error::Status { url: url.into(), status: status.as_u16() });
            }
        }
        Err(Error::Redirects { url: first.to_string(), limit: MAX_REDIRECTS })
    }

    /// A client for one request, and the addresses behind it. Shared, it could lend the model a person's connection.
    async fn client(&self, url: &Url, by: Chooser) -> Result<(Client, Vec<IpAddr>), Error> {
        let addresses = match resolve(url).await {
            // Behind a proxy there may be no DNS. A person's link needs no check, so the proxy can look it up.
            Err(_) if self.proxy.is_some() && by == Chooser::Person => Vec::new(),
            addresses => addresses?,
        };
        self.guard.admit(url, &addresses, by)?;
        // It fails only if a provider is installed already.
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with only a C compiler")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .user_agent(concat!("devagent/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy();
        let proxy = self.proxy.as_ref().filter(|_| !is_internal(&addresses));
        let mut builder = match proxy {
            Some(proxy) => builder.proxy(Proxy::all(proxy.clone()).map_err(|error| unreachable(url, error))?),
            None => builder.dns_resolver(Pinned(addresses.clone())),
        };
        if url.scheme() == "http" && proxy.is_none_or(|proxy| proxy.scheme() == "http") {
            builder = builder.tls_certs_only([]);
        }
        Ok((builder.build().map_err(|error| unreachable(url, error))?, addresses))
    }

    async fn in_time<T>(&self, url: &Url, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let late = |_| Error::Timeout { url: shown(url), seconds: self.timeout.as_secs() };
        tokio::time::timeout(self.timeout, work).await.map_err(late)?
    }
}

/// Answers with the addresses that the guard saw, so that a name cannot change its meaning before the connection.
struct Pinned(Vec<IpAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter().map(|address| SocketAddr::new(address, 0)));
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

/// The URL parser has already turned decimal, octal and hexadecimal hosts into addresses.
async fn resolve(url: &Url) -> Result<Vec<IpAddr>, Error> {
    let addresses = match url.host() {
        Some(Host::Ipv4(address)) => vec![address.into()],
        Some(Host::Ipv6(address)) => vec![address.into()],
        Some(Host::Domain(name)) => {
            tokio::net::lookup_host((name, 0)).await.into_iter().flatten().map(|socket| socket.ip()).collect()
        }
        None => Vec::new(),
    };
    if addresses.is_empty() {
        return Err(Error::Unreachable { url: shown(url), cause: "its host's name was not found".into() });
    }
    Ok(addresses)
}

pub(crate) fn link(text: &str, base: Option<&Url>) -> Result<Url, Error> {
    let bad = |url: &str, problem| Error::BadLink { url: crate::text::line(url, 200), problem };
    let Ok(mut url) = Url::options().base_url(base).parse(text) else {
        return Err(bad(text, "it is not a link; give one that starts with http:// or https://"));
    };
    url.set_fragment(None);
    if !is_http(&url) {
        Err(bad(&shown(&url), "only http:// and https:// links are followed"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err(bad(&shown(&url), "it holds a login, which is never sent; save the page and give the file"))
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err(bad(url.as_str(), "it is too long; give a shorter link"))
    } else {
        Ok(url)
    }
}

pub(crate) fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The value is not repeated in the message, since it may hold a password.
fn address_setting(key: &'static str, value: &str) -> Result<Url, Error> {
    let problem = || Error::Setting { key, problem: "must be an address that starts with http:// or https://".into() };
    Url::parse(value).ok().filter(is_http).ok_or_else(problem)
}

/// The address without its login.
fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

fn header(response: &Response, name: &HeaderName) -> Option<String> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Reads until the end, or until there is more than the limit, which may depend on how the body starts.
async fn body(mut response: Response, limit: impl Fn(&[u8]) -> usize) -> reqwest::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit(&bytes)
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    Error::Unreachable { url: shown(url), cause: causes.last().map(ToString::to_string).unwrap_or_default() }
}
