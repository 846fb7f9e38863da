//! Asks the user's search engine: `SearXNG`, Brave Search or Tavily.

use std::collections::HashSet;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::{Web, address_setting, body, unreachable};
use crate::links::{parse_link, shown};
use crate::text::line;
use crate::{ChosenBy, Error, Provider, Settings};

const MAX_HITS: usize = 10;
/// Brave Search and Tavily refuse longer ones.
const MAX_QUERY_BYTES: usize = 400;
const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hit {
    pub url: String,
    pub title: String,
    pub snippet: String,
}

pub(super) struct Engine {
    provider: Provider,
    url: Option<Url>,
    key: Option<String>,
}

impl Web {
    /// Whether a search engine is set up. If none is, [`Web::search`] says what is missing.
    pub fn can_search(&self) -> bool {
        self.engine.address().is_ok()
    }

    /// Searches the web, and returns the best hits first.
    pub async fn search(&self, query: &str) -> Result<Vec<Hit>, Error> {
        let url = self.engine.address()?;
        let query = line(query, MAX_QUERY_BYTES);
        if query.is_empty() {
            return Err(Error::EmptyQuery);
        }
        let ask = async {
            let (client, _) = self.client(url, ChosenBy::Person).await?;
            let request = self.engine.request(&client, url.clone(), &query).header(ACCEPT, "application/json");
            let response = request.send().await.map_err(|error| unreachable(url, error))?;
            let status = response.status().as_u16();
            Ok((status, body(response, |_| MAX_REPLY_BYTES).await.map_err(|error| unreachable(url, error))?))
        };
        let hits = match self.in_time(url, ask).await {
            Ok((200, reply)) => self.engine.hits(&reply),
            Ok((status, _)) => Err(format!("it answered {status}; {}", self.engine.remedy(status))),
            Err(Error::Unreachable { cause, .. }) => {
                Err(format!("{cause}; start the engine, or check `search_url` in the [research] settings"))
            }
            Err(error) => return Err(error),
        };
        hits.map_err(|problem| Error::Search { url: shown(url), problem })
    }
}

impl Engine {
    pub(super) fn new(settings: &Settings, key: Option<String>) -> Result<Self, Error> {
        let provider = settings.provider;
        let usual = match provider {
            Provider::Searxng => None,
            Provider::Brave => Some("https://api.search.brave.com/res/v1/web/search"),
            Provider::Tavily => Some("https://api.tavily.com/search"),
        };
        let url = settings.search_url.as_deref().or(usual);
        let mut url = url.map(|url| address_setting("search_url", url)).transpose()?;
        if let Some(url) = url.as_mut().filter(|_| provider == Provider::Searxng) {
            let root = url.path().trim_end_matches('/').trim_end_matches("/search");
            url.set_path(&format!("{root}/search"));
        }
        Ok(Self { provider, url, key: key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()) })
    }

    fn address(&self) -> Result<&Url, Error> {
        match self.provider.key_variable() {
            Some(variable) if self.key.is_none() => Err(Error::NoKey { provider: self.provider.name(), variable }),
            _ => self.url.as_ref().ok_or(Error::NoSearchEngine),
        }
    }

    fn request(&self, client: &Client, mut url: Url, query: &str) -> RequestBuilder {
        let key = self.key.as_deref().unwrap_or_default();
        match self.provider {
            Provider::Searxng => {
                url.query_pairs_mut().extend_pairs([("q", query), ("format", "json")]);
                client.get(url)
            }
            Provider::Brave => {
                let count = MAX_HITS.to_string();
                url.query_pairs_mut().extend_pairs([("q", query), ("count", &count), ("text_decorations", "false")]);
                client.get(url).header("X-Subscription-Token", key)
            }
            Provider::Tavily => {
                let body = json!({"query": query, "max_results": MAX_HITS}).to_string();
                client.post(url).bearer_auth(key).header(CONTENT_TYPE, "application/json").body(body)
            }
        }
    }

    fn hits(&self, reply: &[u8]) -> Result<Vec<Hit>, String> {
        let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
        let (results, snippet) = match self.provider {
            // With nothing found, Brave leaves `web` out.
            Provider::Brave if reply["type"] == "search" && reply["web"].is_null() => return Ok(Vec::new()),
            Provider::Brave => (&reply["web"]["results"], "description"),
            Provider::Searxng | Provider::Tavily => (&reply["results"], "content"),
        };
        let Some(results) = results.as_array() else {
            let name = self.provider.name();
            return Err(format!("its reply is not {name}'s JSON; check `search_url` and `provider` in the settings"));
        };
        if results.is_empty() && !reply["unresponsive_engines"][0].is_null() {
            let engines = line(&reply["unresponsive_engines"].to_string(), 300);
            return Err(format!("nothing was found, and these of its engines failed: {engines}; try again later"));
        }
        let hit = |result: &Value| {
            let field = |name: &str, max| line(result[name].as_str().unwrap_or_default(), max);
            let url = parse_link(result["url"].as_str()?, None).ok()?.into();
            Some(Hit { url, title: field("title", 200), snippet: field(snippet, 500) })
        };
        let mut seen = HashSet::new();
        Ok(results.iter().filter_map(hit).filter(|hit| seen.insert(hit.url.clone())).take(MAX_HITS).collect())
    }

    fn remedy(&self, status: u16) -> String {
        match (status, self.provider.key_variable()) {
            (403, None) => {
                "SearXNG serves JSON only with `formats: [html, json]` under `search` in its settings.yml".into()
            }
            (429, None) => "try again later, or turn off `server.limiter` in SearXNG's settings.yml".into(),
            (401 | 403 | 422, Some(variable)) => format!("check the key in {variable}"),
            (402 | 429 | 432 | 433, Some(_)) => "the key's rate or quota is used up, so try again later".into(),
            (300..=399, _) => "a search follows no redirect, so give the final address as `search_url`".into(),
            (500.., _) => "try again later".into(),
            _ => "check `search_url` and `provider` in the [research] settings".into(),
        }
    }
}
