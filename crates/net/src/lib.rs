//! Builds the HTTP clients, so that TLS, proxies, redirects and the user agent are decided in one place.
//!
//! No client from here follows a redirect or reads the process's variables. A request can hold the user's code or a
//! token, so it goes to the address that the caller names and nowhere else.

mod proxies;

use std::net::IpAddr;
use std::time::Duration;

pub use proxies::Proxies;
use reqwest::{Client, ClientBuilder, Url, redirect};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// No message names the address, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its URL is not valid: {0}")]
    BadUrl(String),
    #[error("{0}")]
    Setup(String),
}

/// The start of every client. It has no proxy, so a caller with its own rules for proxies adds one.
pub fn builder() -> ClientBuilder {
    install_tls_provider();
    Client::builder()
        .user_agent(concat!("devagent/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy()
}

/// Must be called before a library builds a client of its own.
pub fn install_tls_provider() {
    // Installing fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for a service at an address that the user gave, such as a webhook or an MCP server.
pub fn client(url: &str, proxies: &Proxies) -> Result<Client, Error> {
    client_with_timeout(&parse_url(url).map_err(Error::BadUrl)?, proxies, CONNECT_TIMEOUT)
}

/// As [`client`], with a limit of the caller's on the time to connect.
pub fn client_with_timeout(url: &Url, proxies: &Proxies, connect: Duration) -> Result<Client, Error> {
    let mut builder = builder().connect_timeout(connect).tcp_nodelay(true);
    if url.scheme() != "https" {
        // Reading the system's certificates is slow, and fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    if !is_loopback(url) {
        builder = proxies.apply(builder);
    }
    builder.build().map_err(|error| Error::Setup(root_cause(error)))
}

/// Parses an http(s) address. The error leaves the address out, since its credentials cannot be found to hide them.
pub fn parse_url(text: &str) -> Result<Url, String> {
    match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Err(error) if text.contains("://") => Err(error.to_string()),
        _ => Err("it must start with http:// or https://".to_owned()),
    }
}

/// The host, without the brackets of an IPv6 address or a final dot.
pub fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.')
}

/// Whether the address names this machine, in any spelling.
pub fn is_loopback(url: &Url) -> bool {
    let host = host(url);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The innermost cause. The outer errors say only which layer failed, and name the URL with its query.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_every_spelling() {
        let is_loopback = |host| is_loopback(&parse_url(&format!("http://{host}/v1")).unwrap());
        for host in
            ["localhost:80", "LOCALHOST.", "llm.localhost", "127.8.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
        {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
