//! The agent's side of a window, which shows the browser and lets a person take it over.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use secrets::Secrets;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{JoinHandle, JoinSet};

use super::typed::TypedText;
use super::{FOLDER, Gesture, Status, at_socket};
use crate::{Chromium, Error, lock};

/// How long an agent waits for a person who does nothing.
pub const IDLE_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_REQUEST_BYTES: u64 = 1 << 20;

/// Dropping the host closes the window.
pub struct WindowHost {
    shared: Arc<Shared>,
    listening: JoinHandle<()>,
}

struct Shared {
    chromium: Chromium,
    socket: PathBuf,
    /// The status, with the time at which a person last did anything or was asked to.
    status: Mutex<(Status, Instant)>,
    typed: Mutex<TypedText>,
}

impl WindowHost {
    /// `home` is the folder of devagent's own data. `secrets` get each password that a person types.
    pub fn open(chromium: Chromium, home: &Path, run: &str, secrets: Secrets) -> io::Result<Self> {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let name = format!("{}-{}", std::process::id(), OPENED.fetch_add(1, Ordering::Relaxed));
        let socket = home.join(FOLDER).join(name);
        fs::create_dir_all(home.join(FOLDER))?;
        let _ = fs::remove_file(&socket);
        let listener = at_socket(&socket, |path| UnixListener::bind(path))?;
        let status = Mutex::new((Status { run: run.into(), ..Status::default() }, Instant::now()));
        let shared = Arc::new(Shared { chromium, socket, status, typed: Mutex::new(TypedText::new(secrets)) });
        shared.update_status(|_| ())?;
        let served = Arc::clone(&shared);
        let listening = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(Arc::clone(&served).serve(stream));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { shared, listening })
    }

    pub fn chromium(&self) -> &Chromium {
        &self.shared.chromium
    }

    /// Masks what a person has typed.
    pub fn hide(&self, text: &str) -> String {
        lock(&self.shared.typed).hide(text)
    }

    /// Asks a person for help. The request stands until the person hands the browser back.
    pub fn ask(&self, request: &str) -> io::Result<()> {
        self.shared.update_status(|status| status.request = Some(request.into()))
    }

    /// Waits while a person has the browser or is asked to take it. Says whether that ended by their handing it back.
    pub async fn wait_for_person(&self) -> bool {
        loop {
            let (status, touched) = lock(&self.shared.status).clone();
            if !status.is_held && status.request.is_none() {
                return true;
            }
            if touched.elapsed() > IDLE_TIMEOUT || !self.chromium().is_alive() {
                let _ = self.shared.give_back();
                return false;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Drop for WindowHost {
    fn drop(&mut self) {
        self.listening.abort();
        let _ = fs::remove_file(self.shared.socket.with_extension("json"));
        let _ = fs::remove_file(&self.shared.socket);
    }
}

impl Shared {
    fn update_status(&self, change: impl FnOnce(&mut Status)) -> io::Result<()> {
        let (status, touched) = &mut *lock(&self.status);
        change(status);
        *touched = Instant::now();
        fs::write(self.socket.with_extension("new"), serde_json::to_vec(status)?)?;
        fs::rename(self.socket.with_extension("new"), self.socket.with_extension("json"))
    }

    fn give_back(&self) -> io::Result<()> {
        lock(&self.typed).close();
        if lock(&self.status).0.is_held {
            // The page's errors may quote what was typed.
            self.chromium.take_errors();
        }
        self.update_status(|status| {
            status.is_held = false;
            status.request = None;
        })
    }

    async fn serve(self: Arc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let mut request = Vec::new();
        (&mut stream).take(MAX_REQUEST_BYTES).read_to_end(&mut request).await?;
        let answer = match serde_json::from_slice(&request)? {
            None => self.chromium.screenshot().await.map(|frame| json!(frame)),
            Some(gesture) => self.act(gesture).await.map(|()| Value::Null),
        };
        stream.write_all(&serde_json::to_vec(&answer.map_err(|error| error.to_string()))?).await
    }

    async fn act(&self, gesture: Gesture) -> Result<(), Error> {
        let chromium = &self.chromium;
        let unsaved = |error: io::Error| Error::Browser(error.to_string());
        if !lock(&self.status).0.is_held && !matches!(gesture, Gesture::TakeOver | Gesture::HandBack) {
            return Err(Error::Browser("the builder has the browser; take it over first".into()));
        }
        lock(&self.status).1 = Instant::now();
        let mut is_edit = true;
        match &gesture {
            Gesture::Text { text } => lock(&self.typed).add(text),
            Gesture::Key { key } if key.eq_ignore_ascii_case("Backspace") => lock(&self.typed).erase(),
            Gesture::Key { key } if key.eq_ignore_ascii_case("Delete") => {}
            Gesture::Scroll { .. } => is_edit = false,
            _ => {
                is_edit = false;
                lock(&self.typed).close();
            }
        }
        let done = match gesture {
            Gesture::TakeOver => self.update_status(|status| status.is_held = true).map_err(unsaved),
            Gesture::HandBack => self.give_back().map_err(unsaved),
            Gesture::Down { x, y } => chromium.mouse("mousePressed", (x, y)).await,
            Gesture::Drag { x, y } => chromium.mouse("mouseMoved", (x, y)).await,
            Gesture::Up { x, y } => chromium.mouse("mouseReleased", (x, y)).await,
            Gesture::Scroll { x, y, by } => chromium.scroll((x, y), by).await,
            Gesture::Text { text } => chromium.write(&text).await,
            Gesture::Key { key } => chromium.press(&key).await,
        };
        if is_edit && let Some(field) = chromium.focused_field().await {
            lock(&self.typed).see(field);
        }
        done
    }
}
