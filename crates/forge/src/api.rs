//! Requests to one forge: the token, redirects, retries, rate limits and pages.

use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{Client, Method, Proxy, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::answer::{self, cause};
use crate::error::{Error, Result};
use crate::site::{Kind, Site};
use crate::timeouts::{self, Timeouts};
use crate::token::{self, Token};

const MAX_REDIRECTS: usize = 5;
const MAX_RETRIES: u32 = 2;
pub(crate) const MAX_PAGES: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The URL of a proxy. The usual variables are not read.
    pub proxy: Option<String>,
    /// The login of the bot whose review is requested and whose comments are heeded, such as [`COPILOT`](crate::COPILOT).
    pub review_bot: Option<String>,
    pub timeouts: Timeouts,
}

pub(crate) struct Api {
    client: Client,
    pub site: Site,
    pub kind: Kind,
    token: Option<Token>,
    pub timeouts: Timeouts,
}

impl Api {
    pub fn new(site: &Site, kind: Kind, token: Option<Token>, options: &Options) -> Result<Self> {
        let shown = site.to_string();
        let remedy = token::remedy(site, kind);
        if let Some(token) = &token {
            if token.site.authority() != site.authority() || (token.site.is_encrypted() && !site.is_encrypted()) {
                return Err(Error::ForeignToken { owner: token.site.to_string(), site: shown, remedy });
            }
            if token.secret().is_empty() || !token.secret().chars().all(|character| character.is_ascii_graphic()) {
                return Err(Error::BadToken { site: shown, problem: "is malformed", remedy });
            }
        }
        let client = client(site, options).map_err(|error| Error::Unavailable {
            action: "connect".into(),
            site: shown,
            cause: cause(error),
        })?;
        Ok(Self { client, site: site.clone(), kind, token, timeouts: options.timeouts.clone() })
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn no_token(&self) -> Error {
        Error::NoToken { site: self.site.to_string(), remedy: token::remedy(&self.site, self.kind) }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, action: &str) -> Result<T> {
        answer::typed(self.json(self.open(path, action).await?, action).await?, action)
    }

    /// Requests a resource whose answer is not JSON.
    pub async fn open(&self, path: &str, action: &str) -> Result<Response> {
        self.send(&Method::GET, &self.url(path, action)?, None, action).await
    }

    /// `path` may also be a whole URL.
    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        action: &str,
    ) -> Result<T> {
        if !self.has_token() {
            return Err(self.no_token());
        }
        let response = self.send(&method, &self.url(path, action)?, Some(body), action).await?;
        answer::typed(self.json(response, action).await?, action)
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str, action: &str) -> Result<Vec<T>> {
        self.pages(path, "", MAX_PAGES, action).await
    }

    /// The items of the first `most` pages. `within` is a JSON pointer to the list in each.
    pub async fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        within: &str,
        most: usize,
        action: &str,
    ) -> Result<Vec<T>> {
        let mut first = self.url(path, action)?;
        first.query_pairs_mut().append_pair(if self.kind == Kind::GitHub { "per_page" } else { "limit" }, "100");
        let mut url = first.clone();
        let mut items = Vec::new();
        for page in 1..=most {
            let response = self.send(&Method::GET, &url, None, action).await?;
            let next = answer::next_query(response.headers());
            let total = answer::total(response.headers());
            let list = self.json(response, action).await?.pointer_mut(within).map(Value::take);
            let more: Vec<T> = answer::typed::<Option<_>>(list.unwrap_or_default(), action)?.unwrap_or_default();
            if more.is_empty() {
                break;
            }
            items.extend(more);
            url = first.clone();
            match next {
                // Only the query is taken, so that a link cannot lead elsewhere.
                Some(query) => url.set_query(Some(&query)),
                // Some of Gitea's lists have a count and no links.
                None if items.len() < total => _ = url.query_pairs_mut().append_pair("page", &(page + 1).to_string()),
                None => break,
            }
        }
        Ok(items)
    }

    pub fn url(&self, path: &str, action: &str) -> Result<Url> {
        let whole = if path.starts_with('/') { self.site.api(self.kind) + path } else { path.to_owned() };
        Url::parse(&whole).map_err(|error| self.unavailable(action, error.to_string()))
    }

    pub fn unavailable(&self, action: &str, cause: String) -> Error {
        Error::Unavailable { action: action.to_owned(), site: self.site.to_string(), cause }
    }

    pub async fn bytes(&self, response: Response, action: &str) -> Result<Vec<u8>> {
        answer::capped(response).await.map_err(|error| self.unavailable(action, cause(error)))
    }

    async fn json(&self, response: Response, action: &str) -> Result<Value> {
        let bytes = self.bytes(response, action).await?;
        if bytes.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&bytes).map_err(|_| answer::unreadable(action, "is not JSON"))
    }

    /// A write is repeated only after a rate limit, which shows that it did not happen.
    async fn send(&self, method: &Method, url: &Url, body: Option<&Value>, action: &str) -> Result<Response> {
        let mut failures = 0;
        let mut limits = 0;
        let mut allowance = self.timeouts.rate_limit;
        loop {
            let error = match self.follow(method, url, body, action).await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => self.failure(response, action, limits).await,
                Err(error) => error,
            };
            let pause = match error {
                Error::RateLimited { seconds, .. } if Duration::from_secs(seconds) <= allowance => {
                    limits += 1;
                    allowance = allowance.saturating_sub(Duration::from_secs(seconds));
                    Duration::from_secs(seconds)
                }
                Error::Unavailable { .. } if method == Method::GET && failures < MAX_RETRIES => {
                    failures += 1;
                    self.timeouts.pause.saturating_mul(1 << (failures - 1))
                }
                _ => return Err(error),
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// A renamed repository redirects within the API, and a log to a store that must not see the token.
    pub async fn follow(&self, method: &Method, start: &Url, body: Option<&Value>, action: &str) -> Result<Response> {
        let mut url = start.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url.clone());
            if url.origin() == start.origin() {
                request = self.add_headers(request);
            }
            if let Some(body) = body {
                request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
            }
            let response = request.send().await.map_err(|error| self.unavailable(action, cause(error)))?;
            tracing::debug!(%method, host = url.host_str(), action, status = %response.status(), "the forge answered");
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let target = response.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
            let is_safe = |target: &Url| {
                target.origin() == start.origin()
                    || (method == Method::GET && (target.scheme() == "https" || target.scheme() == start.scheme()))
            };
            url = target.filter(is_safe).ok_or_else(|| answer::unreadable(action, "redirects to another site"))?;
        }
        Err(answer::unreadable(action, "redirects in a circle"))
    }

    fn add_headers(&self, request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        let (request, scheme) = match self.kind {
            Kind::GitHub => (
                request.header(ACCEPT, "application/vnd.github+json").header("X-GitHub-Api-Version", "2022-11-28"),
                "Bearer",
            ),
            Kind::Gitea => (request.header(ACCEPT, "application/json"), "token"),
        };
        match self.token.as_ref().and_then(|token| HeaderValue::from_str(&format!("{scheme} {}", token.secret())).ok())
        {
            Some(mut value) => {
                value.set_sensitive(true);
                request.header(AUTHORIZATION, value)
            }
            None => request,
        }
    }

    async fn failure(&self, response: Response, action: &str, earlier_limits: u32) -> Error {
        let status = response.status();
        let headers = response.headers().clone();
        let body = answer::capped(response).await.unwrap_or_default();
        let said = answer::error_message(&body, self.token.as_ref().map(Token::secret))
            .unwrap_or_else(|| status.canonical_reason().unwrap_or("no reason given").to_owned());
        let status = status.as_u16();
        let site = self.site.to_string();
        let action = action.to_owned();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if let Some(seconds) = timeouts::rate_limit(status, &headers, &said, now, earlier_limits) {
            return Error::RateLimited { action, site, seconds };
        }
        match status {
            401 | 403 if !self.has_token() => self.no_token(),
            401 => Error::BadToken {
                site,
                problem: "is wrong or has expired",
                remedy: token::remedy(&self.site, self.kind),
            },
            403 => Error::Forbidden { action, said },
            404 => Error::NotFound { action },
            500.. => Error::Unavailable { action, site, cause: format!("the forge answered {status} ({said})") },
            _ => Error::Refused { action, status, said },
        }
    }
}

fn client(site: &Site, options: &Options) -> reqwest::Result<Client> {
    let mut builder = net::builder().timeout(options.timeouts.answer);
    match options.proxy.as_ref().filter(|_| !site.is_loopback()) {
        Some(proxy) => builder = builder.proxy(Proxy::all(proxy)?),
        None if site.is_loopback() && !site.is_encrypted() => builder = builder.tls_certs_only([]),
        None => {}
    }
    builder.build()
}

/// Escapes one segment of a path, or one value of a query.
pub(crate) fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
