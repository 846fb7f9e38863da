//! The Hugging Face hub: its settings, the user's cache of it, and requests to it.

use std::path::PathBuf;
use std::time::Duration;

use model::{Notice, Notices};
use protocol::Environment;
use reqwest::{Client, Response, StatusCode, Url, header};
use serde::Deserialize;

use crate::error::{Error, Result};

const ENDPOINT: &str = "https://huggingface.co";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const SILENCE_TIMEOUT_SECONDS: u64 = 60;
const WAITS: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(4)];
const CHECK_CONNECTION: &str =
    "Check the connection and HF_ENDPOINT, then try again; a download carries on where it stopped.";

pub struct Hub {
    endpoint: String,
    token: Option<String>,
    offline: bool,
    silence_timeout: Duration,
    shared_cache: Option<PathBuf>,
}

impl Hub {
    pub fn new(env: &Environment) -> Self {
        let places = [
            ("HF_HUB_CACHE", ""),
            ("HF_HOME", "hub"),
            ("XDG_CACHE_HOME", "huggingface/hub"),
            ("HOME", ".cache/huggingface/hub"),
        ];
        let is_on = |value: &str| ["1", "on", "yes", "true"].contains(&value.to_ascii_lowercase().as_str());
        let timeout = env.get("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Self {
            endpoint: env.get("HF_ENDPOINT").unwrap_or(ENDPOINT).to_owned(),
            token: env.get("HF_TOKEN").map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned),
            offline: env.get("HF_HUB_OFFLINE").is_some_and(is_on),
            silence_timeout: Duration::from_secs(timeout.map_or(SILENCE_TIMEOUT_SECONDS, u64::from)),
            shared_cache: places.into_iter().find_map(|(name, below)| Some(PathBuf::from(env.get(name)?).join(below))),
        }
    }

    /// The folder where Hugging Face's own tools keep the repository's files. We only read it.
    pub fn snapshot(&self, id: &str) -> Option<PathBuf> {
        let folder = self.shared_cache.as_ref()?.join(format!("models--{}", id.replace('/', "--")));
        let commit = fs_err::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(commit.trim()))
    }

    pub fn connect(&self, id: &str) -> Result<Remote> {
        if self.offline {
            return Err(Error::unavailable(
                "it has not been downloaded, and HF_HUB_OFFLINE forbids downloads",
                "Unset HF_HUB_OFFLINE for one run, or give the path of a model.",
            ));
        }
        let endpoint = Url::parse(&self.endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint =
            endpoint.ok_or_else(|| Error::unavailable("HF_ENDPOINT is not an HTTP URL", "Correct or unset it."))?;
        if self.token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::unavailable("HF_TOKEN has characters that no token has", "Correct or unset it."));
        }
        // It fails only if a provider is installed already.
        #[expect(deprecated, reason = "ring is the provider that builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("devagent/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(self.silence_timeout)
            .build()
            .map_err(|error| Error::unavailable(root_cause(&error), "Install the system's CA certificates."))?;
        Ok(Remote { client, endpoint, token: self.token.clone(), id: id.to_owned() })
    }
}

#[derive(Deserialize)]
pub struct RemoteFile {
    pub path: String,
    #[serde(default)]
    pub size: u64,
    /// Git's name for the content, unless it is in LFS.
    pub oid: String,
    pub lfs: Option<Lfs>,
}

#[derive(Deserialize)]
pub struct Lfs {
    /// The content's SHA-256.
    pub oid: String,
}

/// Why one attempt failed.
pub enum Setback {
    Passing(String),
    /// No connection could be made.
    Unreachable(String),
    Final(Error),
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Final(error.into())
    }
}

impl Setback {
    pub fn network(error: &reqwest::Error) -> Self {
        let cause = format!("the connection to the hub failed: {}", root_cause(error));
        if error.is_connect() { Self::Unreachable(cause) } else { Self::Passing(cause) }
    }
}

/// Counts the failures in a row.
#[derive(Default)]
pub struct Patience(usize);

impl Patience {
    /// Waits before the next attempt, or gives up.
    pub async fn bear(&mut self, setback: Setback, notices: Notices<'_>) -> Result<()> {
        match (setback, WAITS.get(self.0)) {
            (Setback::Final(error), _) => Err(error),
            (Setback::Passing(cause) | Setback::Unreachable(cause), None) => {
                Err(Error::unavailable(cause, CHECK_CONNECTION))
            }
            (Setback::Passing(cause) | Setback::Unreachable(cause), Some(&wait)) => {
                self.0 += 1;
                notices(Notice::Retrying { cause, wait });
                tokio::time::sleep(wait).await;
                Ok(())
            }
        }
    }
}

/// One repository on the hub.
pub struct Remote {
    client: Client,
    endpoint: Url,
    token: Option<String>,
    id: String,
}

impl Remote {
    pub async fn list(&self, notices: Notices<'_>) -> Result<Vec<RemoteFile>> {
        let mut patience = Patience::default();
        loop {
            match self.list_once().await {
                Ok(files) => return Ok(files),
                Err(setback) => patience.bear(setback, notices).await?,
            }
        }
    }

    /// For a model that a run can do without, and so should not wait for on a machine that is offline.
    pub async fn list_if_online(&self, notices: Notices<'_>) -> Result<Vec<RemoteFile>> {
        match self.list_once().await {
            Ok(files) => Ok(files),
            Err(Setback::Unreachable(cause)) => Err(Error::unavailable(cause, CHECK_CONNECTION)),
            Err(Setback::Final(error)) => Err(error),
            Err(Setback::Passing(_)) => self.list(notices).await,
        }
    }

    async fn list_once(&self) -> Result<Vec<RemoteFile>, Setback> {
        let mut url = self.url(&format!("api/models/{}/tree/main", self.id));
        url.set_query(Some("recursive=true"));
        let body = self.get(url, 0).await?.bytes().await.map_err(|error| Setback::network(&error))?;
        serde_json::from_slice(&body)
            .map_err(|_| Error::unavailable("the hub's answer is not a list of files", CHECK_CONNECTION).into())
    }

    /// Asks for a file from byte `start` on. The server may send all of it instead.
    pub async fn open(&self, file: &RemoteFile, start: u64) -> Result<Response, Setback> {
        self.get(self.url(&format!("{}/resolve/main/{}", self.id, file.path)), start).await
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.endpoint.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path.split('/'));
        url
    }

    async fn get(&self, url: Url, start: u64) -> Result<Response, Setback> {
        let mut request = self.client.get(url);
        if let Some(token) = &self.token {
            // reqwest drops it when a redirect leads to another host.
            request = request.bearer_auth(token);
        }
        if start > 0 {
            request = request.header(header::RANGE, format!("bytes={start}-"));
        }
        let response = request.send().await.map_err(|error| Setback::network(&error))?;
        let status = response.status();
        let cause = format!("the hub answered {status}");
        let remedy = match status {
            _ if status.is_success() => return Ok(response),
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(Setback::Passing(cause));
            }
            StatusCode::UNAUTHORIZED => "Check the name. For a private or gated model, set HF_TOKEN to a valid token.",
            StatusCode::FORBIDDEN => "Accept the model's terms on its page and set HF_TOKEN, or choose another model.",
            StatusCode::NOT_FOUND => "Check the spelling of OWNER/REPO, or give the path of a model.",
            _ => CHECK_CONNECTION,
        };
        Err(Error::unavailable(cause, remedy).into())
    }
}

/// The innermost error is the telling one, and it has no URL with a signature in it.
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
