//! Runs the scripts of a page from the web. Chromium has no network, so each of its requests is made here, through the
//! guard.

use std::sync::Mutex;

use base64::Engine as _;
use futures_util::{StreamExt, stream};
use research::{Document, RawResponse, Web, parse_link};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Chromium, Tab, text};
use crate::{Error, lock};

const MAX_REQUESTS: usize = 200;
const CONCURRENT_REQUESTS: usize = 8;

/// Reads a page after its scripts have run. Chromium must have been launched offline. The guard treats the address as
/// the model's choice.
pub async fn render(chromium: &Chromium, web: &Web, address: &str) -> Result<Document, Error> {
    let first = parse_link(address.trim(), None)?;
    let (interceptor, mut paused) = mpsc::channel(MAX_REQUESTS);
    chromium.pipe.activity().interceptor = Some(interceptor);
    // Only this tab's requests are answered. Those of its frames and pop-ups, and Chromium's own, get nowhere.
    let tab = &chromium.tab().await?;
    tab.call("Fetch.enable", json!({})).await?;
    let first_error = &Mutex::new(None);
    let requests = stream::poll_fn(|context| paused.poll_recv(context)).enumerate();
    let serving = requests.for_each_concurrent(CONCURRENT_REQUESTS, |(number, request)| async move {
        if let Err(error) = answer(tab, web, &request, number).await {
            lock(first_error).get_or_insert(error);
        }
    });
    let reading = async {
        chromium.open(first.as_str()).await.map_err(|error| lock(first_error).take().unwrap_or(error))?;
        let query = json!({"expression": "[location.href, document.documentElement.outerHTML]", "returnByValue": true});
        let page = &tab.call("Runtime.evaluate", query).await?["result"]["value"];
        let url = parse_link(text(&page[0]), None)?;
        Ok(Document::from_html(url, text(&page[1]))?)
    };
    tokio::select! {
        document = reading => document,
        () = serving => Err(Error::Browser("Chromium has ended".into())),
    }
}

/// Answers the request that Chromium has paused. A failed fetch is an error only if it was for the page itself.
async fn answer(tab: &Tab<'_>, web: &Web, paused: &Value, number: usize) -> Result<(), Error> {
    let id = &paused["requestId"];
    let request = &paused["request"];
    let kind = text(&paused["resourceType"]);
    if number >= MAX_REQUESTS || request["method"] != "GET" || matches!(kind, "Image" | "Media" | "Font" | "Ping") {
        return block(tab, id).await;
    }
    match web.fetch_raw(text(&request["url"])).await {
        Ok(response) => fulfil(tab, id, response).await,
        Err(error) => {
            block(tab, id).await?;
            if kind == "Document" { Err(error.into()) } else { Ok(()) }
        }
    }
}

async fn block(tab: &Tab<'_>, id: &Value) -> Result<(), Error> {
    tab.call("Fetch.failRequest", json!({"requestId": id, "errorReason": "BlockedByClient"})).await.map(drop)
}

async fn fulfil(tab: &Tab<'_>, id: &Value, response: RawResponse) -> Result<(), Error> {
    let headers: Vec<_> = response.headers.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let body = base64::prelude::BASE64_STANDARD.encode(response.body);
    let answer = json!({"requestId": id, "responseCode": response.status, "responseHeaders": headers, "body": body});
    tab.call("Fetch.fulfillRequest", answer).await.map(drop)
}
