//! Who may speak to the server, and what a browser may do with its answers.

use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use protocol::Problem;
use sha2::{Digest, Sha256};

use crate::failure::Failure;
use crate::threads::lock;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
                      frame-src 'self' http://*.localhost:*; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    port: u16,
    token: String,
    ticket: Mutex<Option<String>>,
}

pub fn secret() -> Result<String, Problem> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(Problem::fault)?;
    Ok(hex::encode(bytes))
}

/// Compares the two by their hashes, so that the time it takes says nothing of the secret.
pub fn is_same(given: &str, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

impl Guard {
    pub fn new(port: u16) -> Result<Self, Problem> {
        Ok(Self { port, token: secret()?, ticket: Mutex::default() })
    }

    pub fn address(&self) -> String {
        self.address_with(&self.token)
    }

    pub fn ticket(&self) -> Result<String, Problem> {
        Ok(self.address_with(lock(&self.ticket).insert(secret()?)))
    }

    fn address_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/?token={token}", self.port)
    }

    /// The name has the port, since browsers share a host's cookies among its ports.
    fn cookie_name(&self) -> String {
        format!("devagent-{}", self.port)
    }

    /// Says whether the token came in the address, and so is due its cookie.
    fn check(&self, headers: &HeaderMap, query: &str) -> Result<bool, Failure> {
        let header = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let forbidden = |why: &str| {
            let remedy = format!("Open the app at http://127.0.0.1:{}/.", self.port);
            Failure::new(StatusCode::FORBIDDEN, Problem::refused(why).with_remedy(remedy))
        };
        let host = header(HOST).unwrap_or_default();
        if !["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port)) {
            return Err(forbidden("the request is for another host"));
        }
        if header(ORIGIN).is_some_and(|origin| origin != format!("http://{host}")) {
            return Err(forbidden("the request comes from another site"));
        }
        let mut given = query.split('&').filter_map(|pair| pair.strip_prefix("token="));
        if given
            .any(|token| is_same(token, &self.token) || lock(&self.ticket).take_if(|own| is_same(token, own)).is_some())
        {
            return Ok(true);
        }
        let cookies =
            headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|line| line.split(';'));
        let name = self.cookie_name() + "=";
        let bearer = header(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        if cookies
            .filter_map(|cookie| cookie.trim().strip_prefix(&name))
            .chain(bearer)
            .any(|token| is_same(token, &self.token))
        {
            return Ok(false);
        }
        let problem = Problem::refused("the token is missing, or is that of an earlier server");
        Err(Failure::new(
            StatusCode::UNAUTHORIZED,
            problem.with_remedy("Open the address that `devagent serve` printed."),
        ))
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check(request.headers(), request.uri().query().unwrap_or_default()) {
        Err(failure) if request.uri().path().starts_with("/api/") => failure.into_response(),
        Err(failure) => failure.as_text(),
        Ok(is_due_cookie) => {
            let mut response = next.run(request).await;
            let cookie = format!("{}={}; Path=/; HttpOnly; SameSite=Strict", guard.cookie_name(), guard.token);
            let cookie = HeaderValue::from_str(&cookie).ok().filter(|_| is_due_cookie);
            response.headers_mut().extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
            response
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_works_once() {
        let guard = Guard::new(7000).unwrap();
        let headers = HeaderMap::from_iter([(HOST, HeaderValue::from_static("127.0.0.1:7000"))]);
        let ticket = guard.ticket().unwrap();
        let query = ticket.split_once('?').unwrap().1;
        assert!(!ticket.contains(&guard.token));
        assert!(guard.check(&headers, query).is_ok_and(|is_due_cookie| is_due_cookie));
        assert!(guard.check(&headers, query).is_err());
    }
}
