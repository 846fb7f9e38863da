//! Fetches pages. Each hop is resolved once, shown to the guard, and connected to at those addresses only.

mod search;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Client, Proxy, Response};
use url::{Host, Url};

use crate::document::{Format, Origin};
use crate::guard::is_internal;
use crate::links::{is_http, parse_link, shown};
use crate::{ChosenBy, Document, Error, Guard, Settings};
use search::Engine;
pub use search::Hit;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
const MAX_REDIRECTS: usize = 10;
const MAX_RAW_BYTES: usize = 8 << 20;
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5";

#[derive(Clone)]
pub struct Web {
    guard: Arc<Guard>,
    engine: Arc<Engine>,
    proxy: Option<Url>,
    timeout: Duration,
}

/// The response to one request, with only the headers that a browser needs.
pub struct RawResponse {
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
    pub async fn fetch(&self, url: &str, by: ChosenBy) -> Result<Document, Error> {
        let url = parse_link(url.trim(), None)?;
        let (origin, bytes) = self.in_time(&url, self.download(&url, by)).await?;
        tokio::task::spawn_blocking(move || Document::parse(&origin, bytes))
            .await
            .unwrap_or_else(|_| Err(Error::unreadable(url, "its reader stopped; use another source")))
    }

    /// Makes one request for a browser. A redirect is not followed, so the browser asks again and each hop passes the
    /// guard.
    pub async fn fetch_raw(&self, url: &str) -> Result<RawResponse, Error> {
        let url = parse_link(url, None)?;
        let request = async {
            let request = self.client(&url, ChosenBy::Model).await?.0.get(url.clone());
            let response = request.header(ACCEPT_ENCODING, "identity").send().await;
            let response = response.map_err(|error| unreachable(&url, error))?;
            let passed = [CONTENT_TYPE, LOCATION, ACCESS_CONTROL_ALLOW_ORIGIN];
            let headers = passed.iter().filter_map(|name| Some((name.to_string(), header(&response, name)?))).collect();
            let status = response.status().as_u16();
            let body = body(response, |_| MAX_RAW_BYTES).await.map_err(|error| unreachable(&url, error))?;
            Ok(RawResponse { status, headers, body })
        };
        self.in_time(&url, request).await
    }

    async fn download(&self, first: &Url, mut by: ChosenBy) -> Result<(Origin, Vec<u8>), Error> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let (client, addresses) = self.client(&url, by).await?;
            let request = client.get(url.clone()).header(ACCEPT, ACCEPTED).header(ACCEPT_ENCODING, "identity");
            let response = request.send().await.map_err(|error| unreachable(&url, error))?;
            let status = response.status();
            if let Some(target) = header(&response, &LOCATION).filter(|_| status.is_redirection()) {
                url = parse_link(&target, Some(&url))?;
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

    /// Builds a client for one request, and returns it with the host's addresses. A shared client could give the model
    /// a connection that a person's link opened.
    async fn client(&self, url: &Url, by: ChosenBy) -> Result<(Client, Vec<IpAddr>), Error> {
        let addresses = match resolve(url).await {
            // Behind a proxy there may be no DNS. A person's link needs no check, so the proxy can look it up.
            Err(_) if self.proxy.is_some() && by == ChosenBy::Person => Vec::new(),
            addresses => addresses?,
        };
        self.guard.admit(url, &addresses, by)?;
        let builder = net::builder();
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

/// The value is not repeated in the message, since it may hold a password.
fn address_setting(key: &'static str, value: &str) -> Result<Url, Error> {
    let problem = || Error::Setting { key, problem: "must be an address that starts with http:// or https://".into() };
    Url::parse(value).ok().filter(is_http).ok_or_else(problem)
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
    Error::Unreachable { url: shown(url), cause: net::root_cause(error) }
}
