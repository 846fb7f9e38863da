//! A person's view of an agent's browser, from another process.
//!
//! The agent's side keeps a socket and a small file of status in devagent's data folder, which no sandbox sees.
//! A connection carries one request and its answer, and neither is stored.

mod host;
mod typed;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

pub use self::host::{IDLE_TIMEOUT, WindowHost};
use crate::{Error, Frame};

const FOLDER: &str = "browsers";

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub run: String,
    /// Whether a person has taken over.
    pub is_held: bool,
    /// The agent's request to a person, if it has one.
    pub request: Option<String>,
}

/// Places are in the page's pixels. All but the first need the browser to be taken over.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Gesture {
    TakeOver,
    HandBack,
    Down { x: f64, y: f64 },
    Drag { x: f64, y: f64 },
    Up { x: f64, y: f64 },
    Scroll { x: f64, y: f64, by: f64 },
    Text { text: String },
    Key { key: String },
}

pub struct Window {
    pub status: Status,
    socket: PathBuf,
}

/// A socket's path has room for only about 100 bytes, so a longer one is reached through a link to its folder.
fn at_socket<T>(path: &Path, work: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match path.parent().zip(path.file_name()).filter(|_| path.as_os_str().len() > 100) {
        Some((folder, name)) => {
            let short = tempfile::tempdir_in("/tmp")?;
            let link = short.path().join("to");
            std::os::unix::fs::symlink(std::path::absolute(folder)?, &link)?;
            work(&link.join(name))
        }
        None => work(path),
    }
}

fn connect(socket: &Path) -> io::Result<std::os::unix::net::UnixStream> {
    at_socket(socket, |path| std::os::unix::net::UnixStream::connect(path))
}

impl Window {
    /// The open windows, sorted by their runs' names. The files that a killed driver has left are removed.
    pub fn all(home: &Path) -> Vec<Self> {
        let files = fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
        let open = |file: PathBuf| {
            let status = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
            let socket = file.with_extension("");
            if connect(&socket).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
                let _ = fs::remove_file(file);
                let _ = fs::remove_file(socket);
                return None;
            }
            Some(Self { status, socket })
        };
        let mut all: Vec<Self> =
            files.filter(|file| file.extension().is_some_and(|kind| kind == "json")).filter_map(open).collect();
        all.sort_by(|one, other| one.status.run.cmp(&other.status.run));
        all
    }

    pub async fn look(&self) -> Result<Frame, Error> {
        self.ask(None).await
    }

    pub async fn act(&self, gesture: Gesture) -> Result<(), Error> {
        self.ask(Some(gesture)).await
    }

    async fn ask<T: DeserializeOwned>(&self, gesture: Option<Gesture>) -> Result<T, Error> {
        let exchange = async {
            let stream = connect(&self.socket)?;
            stream.set_nonblocking(true)?;
            let mut stream = UnixStream::from_std(stream)?;
            let mut answer = Vec::new();
            stream.write_all(&serde_json::to_vec(&gesture)?).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut answer).await?;
            Ok::<Result<T, String>, io::Error>(serde_json::from_slice(&answer)?)
        };
        let answer = tokio::time::timeout(Duration::from_secs(10), exchange).await.ok().and_then(Result::ok);
        answer.unwrap_or_else(|| Err("the browser does not answer".into())).map_err(Error::Browser)
    }
}
