//! Runs the scripts of a page from the web. Chromium has no network: each of its requests is made here, past the guard.

use base64::Engine as _;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Chromium, Tab, text};
use crate::document::Origin;
use crate::{Document, Error, Web};

const MOST_REQUESTS: usize = 200;
const AT_ONCE: usize = 8;

impl Chromium {
    /// It must have been launched offline. The address counts as the model's choice.
    pub async fn render(&self, web: &Web, address: &str) -> Result<Document, Error> {
        let first = crate::web::link(address.trim(), None)?;
        let (interceptor, mut paused) = mpsc::channel(MOST_REQUESTS);
        self.pipe.traffic().interceptor = Some(interceptor);
        // Only this tab's requests are carried. Those of its frames and pop-ups, and Chromium's own, get nowhere.
        let tab = &self.tab().await?;
        tab.call("Fetch.enable", json!({})).await?;
        let refusal = std::sync::Mutex::new(None);
        let requests = stream::poll_fn(|context| paused.poll_recv(context)).enumerate();
        let serving = requests.for_each_concurrent(AT_ONCE, |(number, request)| {
            let refusal = &refusal;
            async move {
                if let Err(error) = tab.answer(web, &request, number < MOST_REQUESTS).await {
                    super::lock(refusal).get_or_insert(error);
                }
            }
        });
        let reading = async {
            self.open(first.as_str()).await.map_err(|error| super::lock(&refusal).take().unwrap_or(error))?;
            let query =
                json!({"expression": "[location.href, document.documentElement.outerHTML]", "returnByValue": true});
            let page = &tab.call("Runtime.evaluate", query).await?["result"]["value"];
            let url = crate::web::link(text(&page[0]), None)?;
            let content_type = Some("text/html; charset=utf-8".into());
            Document::parse(&Origin::Web { url, content_type }, text(&page[1]).into())
        };
        tokio::select! {
            document = reading => document,
            () = serving => Err(Error::Browser("Chromium has ended".into())),
        }
    }
}

impl Tab<'_> {
    /// The error is that of a page which could not be fetched.
    async fn answer(&self, web: &Web, paused: &Value, has_room: bool) -> Result<(), Error> {
        let id = &paused["requestId"];
        let request = &paused["request"];
        let kind = text(&paused["resourceType"]);
        let is_wanted = has_room && request["method"] == "GET" && !matches!(kind, "Image" | "Media" | "Font" | "Ping");
        let fetched = if is_wanted { Some(web.relay(text(&request["url"])).await) } else { None };
        let Some(Ok(answer)) = fetched else {
            let failure = json!({"requestId": id, "errorReason": "BlockedByClient"});
            self.call("Fetch.failRequest", failure).await?;
            return fetched.and_then(Result::err).filter(|_| kind == "Document").map_or(Ok(()), Err);
        };
        let headers: Vec<_> =
            answer.headers.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let body = base64::prelude::BASE64_STANDARD.encode(answer.body);
        let answer = json!({"requestId": id, "responseCode": answer.status, "responseHeaders": headers, "body": body});
        self.call("Fetch.fulfillRequest", answer).await.map(drop)
    }
}
