//! A hub on loopback with one repository, which misbehaves as it is told.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use protocol::Environment;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub const REPOSITORY: &str = "maker/tiny";

/// What happens to one request for weights.
#[derive(Clone, Copy)]
pub enum Fault {
    HangUpAfter(usize),
    Status(u16),
    IgnoreRange,
    FlipAByte,
}

pub struct Seen {
    pub path: String,
    pub start: usize,
    pub authorization: Option<String>,
}

#[derive(Default)]
pub struct State {
    pub files: BTreeMap<String, Vec<u8>>,
    pub faults: VecDeque<Fault>,
    pub token: Option<&'static str>,
    /// Where requests for weights are sent on to.
    pub storage: Option<String>,
    pub seen: Vec<Seen>,
}

pub struct Hub {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Hub {
    /// Serves the files of `folder` until the test's runtime ends.
    pub async fn start(folder: &Path) -> Self {
        let paths = fs_err::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let files = paths.map(|path| (path.file_name().unwrap().display().to_string(), fs_err::read(path).unwrap()));
        let state = Arc::new(Mutex::new(State { files: files.collect(), ..State::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::clone(&state) };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                serve(stream, &state).await.ok();
            }
        });
        hub
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn environment(&self) -> Environment {
        Environment::default().with("HF_ENDPOINT", &self.url)
    }

    /// The byte at which each request for weights began.
    pub fn starts(&self) -> Vec<usize> {
        self.state().seen.iter().filter(|seen| is_large(&seen.path)).map(|seen| seen.start).collect()
    }
}

async fn serve(mut stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let (mut lines, mut head) = (BufReader::new(&mut stream).lines(), Vec::new());
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        head.push(line);
    }
    let header = |prefix| head.iter().find_map(|line| line.strip_prefix(prefix));
    let seen = Seen {
        path: header("GET ").unwrap_or_default().split([' ', '?']).next().unwrap().to_owned(),
        start: header("range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap()),
        authorization: header("authorization: ").map(str::to_owned),
    };
    let response = {
        let mut state = state.lock().unwrap();
        let response = state.answer(&seen);
        state.seen.push(seen);
        response
    };
    stream.write_all(&response).await
}

impl State {
    fn answer(&mut self, seen: &Seen) -> Vec<u8> {
        if self.token.is_some_and(|token| seen.authorization != Some(format!("Bearer {token}"))) {
            return response(401, "", b"");
        }
        if seen.path == format!("/api/models/{REPOSITORY}/tree/main") {
            let listing: Value = self.files.iter().map(|(name, bytes)| entry(name, bytes)).collect();
            return response(200, "", listing.to_string().as_bytes());
        }
        let name = seen.path.strip_prefix(&format!("/{REPOSITORY}/resolve/main/"));
        let Some(bytes) = name.and_then(|name| self.files.get(name)) else { return response(404, "", b"") };
        let mut whole = response(if seen.start > 0 { 206 } else { 200 }, "", &bytes[seen.start..]);
        if !is_large(&seen.path) {
            return whole;
        }
        if let Some(storage) = &self.storage {
            return response(302, &format!("location: {storage}{}\r\n", seen.path), b"");
        }
        match self.faults.pop_front() {
            Some(Fault::HangUpAfter(sent)) => whole.truncate(whole.len() - (bytes.len() - seen.start) + sent),
            Some(Fault::Status(status)) => return response(status, "", b""),
            Some(Fault::IgnoreRange) => return response(200, "", bytes),
            Some(Fault::FlipAByte) => *whole.last_mut().unwrap() ^= 1,
            None => {}
        }
        whole
    }
}

fn is_large(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension == "safetensors" || extension == "gguf")
}

fn entry(name: &str, bytes: &[u8]) -> Value {
    let hex = |algorithm, bytes: &[u8]| {
        digest(algorithm, bytes).as_ref().iter().fold(String::new(), |hex, byte| format!("{hex}{byte:02x}"))
    };
    if is_large(name) {
        return json!({ "path": name, "size": bytes.len(), "oid": "of the pointer", "lfs": { "oid": hex(&SHA256, bytes) } });
    }
    let blob = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
    json!({ "path": name, "size": bytes.len(), "oid": hex(&SHA1_FOR_LEGACY_USE_ONLY, &blob) })
}

fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    [head.as_bytes(), body].concat()
}
