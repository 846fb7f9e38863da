//! Drives Chromium over the `DevTools` protocol. The caller starts it, in a sandbox, and hands over its pipes.

mod activity;
mod input;
mod outline;
mod pipe;
mod render;

use std::time::{Duration, Instant};

use research::text::line;
use serde_json::{Value, json};
use tokio::net::unix::pipe::{Receiver, Sender};

pub(crate) use self::input::Field;
use self::pipe::Pipe;
pub use self::render::render;
use crate::Error;

pub const WIDTH: u32 = 1280;
pub const HEIGHT: u32 = 800;
/// A page that is still busy after this is read as it is.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(15);
const QUIET: Duration = Duration::from_millis(250);

pub fn file_address(path: &std::path::Path) -> Option<String> {
    url::Url::from_file_path(path).ok().map(Into::into)
}

pub struct Chromium {
    pipe: Pipe,
    /// Each tab's target and session, oldest first. The last is the one in view.
    tabs: tokio::sync::Mutex<Vec<(String, String)>>,
}

/// The tab that is in view.
struct Tab<'a> {
    pipe: &'a Pipe,
    session: String,
    address: String,
}

/// A page as a model reads it.
pub struct PageText {
    pub address: String,
    /// The console's errors and the failed requests, since the last reading.
    pub errors: Vec<String>,
    /// The page's text, in which everything that can be clicked or typed in has a reference in brackets.
    pub text: String,
}

/// A JPEG of the window.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Frame {
    pub address: String,
    pub base64: String,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Tab<'_> {
    async fn call(&self, method: &str, parameters: Value) -> Result<Value, Error> {
        self.pipe.call(Some(&self.session), method, parameters).await
    }
}

impl Chromium {
    pub async fn connect(input: Sender, output: Receiver, errors: Receiver) -> Result<Self, Error> {
        let this = Self { pipe: Pipe::open(input, output, errors), tabs: tokio::sync::Mutex::default() };
        this.pipe.call(None, "Browser.setDownloadBehavior", json!({"behavior": "deny"})).await?;
        this.tab().await?;
        Ok(this)
    }

    pub fn is_alive(&self) -> bool {
        self.pipe.is_open()
    }

    /// A tab that a page opens comes into view, and when it closes the one before it is back.
    async fn tab(&self) -> Result<Tab<'_>, Error> {
        let mut tabs = self.tabs.lock().await;
        loop {
            let targets = self.pipe.call(None, "Target.getTargets", json!({})).await?;
            let pages: Vec<&Value> =
                items(&targets["targetInfos"]).iter().filter(|target| target["type"] == "page").collect();
            tabs.retain(|(target, _)| pages.iter().any(|page| page["targetId"] == **target));
            for target in pages.iter().map(|page| text(&page["targetId"])) {
                if tabs.iter().all(|(known, _)| known != target) {
                    tabs.push((target.into(), self.attach(target).await?));
                }
            }
            if let Some((target, session)) = tabs.last() {
                let address =
                    pages.iter().find(|page| page["targetId"] == **target).map_or("", |page| text(&page["url"]));
                return Ok(Tab { pipe: &self.pipe, session: session.clone(), address: address.into() });
            }
            self.pipe.call(None, "Target.createTarget", json!({"url": "about:blank"})).await?;
        }
    }

    async fn attach(&self, target: &str) -> Result<String, Error> {
        let attached =
            self.pipe.call(None, "Target.attachToTarget", json!({"targetId": target, "flatten": true})).await?;
        let tab = Tab { pipe: &self.pipe, session: text(&attached["sessionId"]).into(), address: String::new() };
        for domain in ["Page", "Runtime", "Log", "Network"] {
            tab.call(&format!("{domain}.enable"), json!({})).await?;
        }
        // The files change between two visits.
        tab.call("Network.setCacheDisabled", json!({"cacheDisabled": true})).await?;
        let size = json!({"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false});
        tab.call("Emulation.setDeviceMetricsOverride", size).await?;
        tab.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true})).await?;
        Ok(tab.session)
    }

    pub async fn open(&self, address: &str) -> Result<(), Error> {
        let opened = self.tab().await?.call("Page.navigate", json!({"url": address})).await?;
        self.settle().await;
        match opened["errorText"].as_str() {
            Some(why) => Err(Error::Browser(format!("{} cannot be opened: {why}", line(address, 300)))),
            None => Ok(()),
        }
    }

    /// Waits until the page has loaded, and its requests have had their answers.
    async fn settle(&self) {
        let began = Instant::now();
        let mut busy = Instant::now();
        while busy.elapsed() < QUIET && began.elapsed() < SETTLE_TIMEOUT && self.is_alive() {
            tokio::time::sleep(Duration::from_millis(20)).await;
            if self.pipe.activity().is_busy() {
                busy = Instant::now();
            }
        }
    }

    pub async fn read(&self) -> Result<PageText, Error> {
        self.tab().await?;
        self.settle().await;
        let tab = self.tab().await?;
        let tree = tab.call("Accessibility.getFullAXTree", json!({})).await?;
        Ok(PageText { errors: self.take_errors(), text: outline::of(items(&tree["nodes"])), address: tab.address })
    }

    pub(crate) fn take_errors(&self) -> Vec<String> {
        self.pipe.activity().take_errors()
    }

    pub async fn screenshot(&self) -> Result<Frame, Error> {
        let tab = self.tab().await?;
        let shot = tab.call("Page.captureScreenshot", json!({"format": "jpeg", "quality": 80})).await?;
        Ok(Frame { base64: text(&shot["data"]).into(), address: tab.address })
    }
}
