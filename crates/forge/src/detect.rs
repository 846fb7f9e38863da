//! Tells what kind of forge a site is, without a token.

use reqwest::Method;
use serde_json::Value;

use crate::api::{Api, Options};
use crate::error::{Error, Result};
use crate::site::{Kind, Site};

const ACTION: &str = "tell the kind of forge";

/// Asks the site only if its name does not tell. A forge that serves nobody anonymously is known by its refusal.
pub async fn detect(site: &Site, options: &Options) -> Result<Kind> {
    if let Some(kind) = site.kind() {
        return Ok(kind);
    }
    let mut error = Error::UnknownForge { site: site.to_string() };
    for (kind, path) in [(Kind::Gitea, "/version"), (Kind::GitHub, "/meta")] {
        let api = Api::new(site, kind, None, options)?;
        let response = match api.follow(&Method::GET, &api.url(path, ACTION)?, None, ACTION).await {
            Err(Error::Unreadable { .. }) => continue,
            other => other?,
        };
        if response.headers().contains_key("x-github-enterprise-version") {
            return Ok(Kind::GitHub);
        }
        if response.status().is_server_error() {
            error = api.unavailable(ACTION, format!("the site answered {}", response.status()));
        }
        let body: Value = serde_json::from_slice(&api.bytes(response, ACTION).await?).unwrap_or_default();
        let mentions = |field: &str, words: &str| body[field].as_str().is_some_and(|text| text.contains(words));
        let is_it = match kind {
            Kind::Gitea => body["version"].is_string() || mentions("message", "Only signed in user"),
            Kind::GitHub => {
                body["verifiable_password_authentication"].is_boolean() || mentions("documentation_url", "github.com")
            }
        };
        if is_it {
            return Ok(kind);
        }
    }
    Err(error)
}
