//! A web site on a loopback port, with the pages that a test gives it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

/// Paths are matched and recorded without their query. It stops when dropped.
pub struct Site {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    answers: HashMap<String, Arc<Answer>>,
    /// The path and the whole text of each.
    requests: Vec<(String, String)>,
    stopped: bool,
}

enum Answer {
    Whole(Vec<u8>),
    Stalled(Vec<u8>),
    Endless(Vec<u8>),
}

impl Site {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let site = Self { address: listener.local_addr().expect("a bound socket"), state: Arc::default() };
        let state = Arc::clone(&site.state);
        thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| !lock(&state).stopped) {
                let state = Arc::clone(&state);
                // An error means that the client went away, which is its right.
                thread::spawn(move || serve(&connection, &state).ok());
            }
        });
        site
    }

    pub fn page(&self, path: &str, content_type: &str, body: impl Into<Vec<u8>>) {
        self.answer(path, 200, &[("Content-Type", content_type)], body);
    }

    pub fn redirect(&self, path: &str, to: &str) {
        self.answer(path, 302, &[("Location", to)], "");
    }

    pub fn answer(&self, path: &str, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) {
        self.set(path, Answer::Whole(response(status, headers, &body.into())));
    }

    /// Sends these bytes, which may be none, and then nothing until the client gives up.
    pub fn stall(&self, path: &str, sent: &str) {
        self.set(path, Answer::Stalled(sent.into()));
    }

    /// A page that repeats `chunk` until the client gives up.
    pub fn endless(&self, path: &str, chunk: impl Into<Vec<u8>>) {
        self.set(path, Answer::Endless(chunk.into()));
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// `host:port`.
    pub fn authority(&self) -> String {
        self.address.to_string()
    }

    /// The paths asked for so far.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.state).requests.iter().map(|(path, _)| path.clone()).collect()
    }

    /// The latest request as it was sent: its first line, headers and body.
    pub fn last_request(&self) -> String {
        lock(&self.state).requests.last().expect("the site got a request").1.clone()
    }

    fn set(&self, path: &str, answer: Answer) {
        lock(&self.state).answers.insert(path.to_owned(), Arc::new(answer));
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        lock(&self.state).stopped = true;
        // Only a connection wakes a thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(mut connection: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let request = read_request(connection)?;
    let path = request.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    let answer = {
        let mut state = lock(state);
        state.requests.push((path.clone(), request));
        state.answers.get(&path).cloned()
    };
    match answer.as_deref() {
        None => connection.write_all(&response(404, &[], b"Not found")),
        Some(Answer::Whole(bytes)) => connection.write_all(bytes),
        Some(Answer::Stalled(bytes)) => {
            connection.write_all(bytes)?;
            io::copy(&mut connection, &mut io::sink()).map(drop)
        }
        Some(Answer::Endless(chunk)) => {
            connection.write_all(b"HTTP/1.1 200 Site\r\nConnection: close\r\n\r\n")?;
            loop {
                connection.write_all(chunk)?;
            }
        }
    }
}

fn read_request(connection: &TcpStream) -> io::Result<String> {
    let mut reader = BufReader::new(connection);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        if reader.read_line(&mut request)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = |line: &str| line.to_ascii_lowercase().strip_prefix("content-length:")?.trim().parse().ok();
    reader.take(request.lines().find_map(length).unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}

fn response(status: u16, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {status} Site\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
    for (name, value) in headers {
        head.push_str(&format!("{name}: {value}\r\n"));
    }
    [head.as_bytes(), b"\r\n", body].concat()
}
