//! Just enough HTTP/1.1 to answer a client, and to fail it at a chosen byte.

use std::io::{self, BufRead, Write};
use std::net::TcpStream;
use std::ops::ControlFlow;

pub struct Head {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    headers: Vec<(String, String)>,
}

impl Head {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

/// The next request's head and body, or `None` once the client has closed the connection.
pub fn read_request(reader: &mut impl BufRead) -> io::Result<Option<(Head, Vec<u8>)>> {
    let mut lines = reader.by_ref().lines();
    let Some(first) = lines.next().transpose()? else { return Ok(None) };
    let mut words = first.split([' ', '?']).map(str::to_owned);
    let method = words.next().unwrap_or_default();
    let path = words.next().unwrap_or_default();
    let query = words.next().filter(|_| first.contains('?')).unwrap_or_default();
    let mut head = Head { method, path, query, headers: Vec::new() };
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        head.headers.push((name.to_owned(), value.trim().to_owned()));
    }
    let mut body = vec![0; head.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Some((head, body)))
}

#[derive(Debug, Clone)]
pub struct Response {
    /// `None` sends nothing at all.
    pub status: Option<u16>,
    pub content_type: &'static str,
    pub headers: Vec<(String, String)>,
    pub chunks: Vec<Vec<u8>>,
    pub then: Then,
}

/// What follows the chunks.
#[derive(Debug, Clone)]
pub enum Then {
    End,
    Hang,
    Disconnect,
    Repeat(Vec<u8>),
}

impl Response {
    pub fn whole(status: u16, body: String) -> Self {
        Self { status: Some(status), content_type: "application/json", ..Self::stream(vec![body.into_bytes()]) }
    }

    pub fn stream(chunks: Vec<Vec<u8>>) -> Self {
        Self { status: Some(200), content_type: "text/event-stream", headers: Vec::new(), chunks, then: Then::End }
    }

    /// Says whether the connection can carry another request.
    pub fn send(&self, mut connection: &TcpStream) -> io::Result<ControlFlow<()>> {
        let mut bytes = self.status.map(|status| self.head_and_chunks(status)).unwrap_or_default();
        if matches!(self.then, Then::End) {
            bytes.extend(b"0\r\n\r\n");
        }
        connection.write_all(&bytes)?;
        match &self.then {
            Then::End => Ok(ControlFlow::Continue(())),
            Then::Disconnect => Ok(ControlFlow::Break(())),
            Then::Hang => io::copy(&mut connection, &mut io::sink()).map(|_| ControlFlow::Break(())),
            Then::Repeat(chunk) => loop {
                connection.write_all(&framed(chunk))?;
            },
        }
    }

    fn head_and_chunks(&self, status: u16) -> Vec<u8> {
        let mut head = format!("HTTP/1.1 {status} Scripted\r\nTransfer-Encoding: chunked\r\n");
        if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            head.push_str(&format!("Content-Type: {}\r\n", self.content_type));
        }
        for (name, value) in &self.headers {
            head.push_str(&format!("{name}: {value}\r\n"));
        }
        head.push_str("\r\n");
        let mut bytes = head.into_bytes();
        // An empty chunk would end the body.
        for chunk in self.chunks.iter().filter(|chunk| !chunk.is_empty()) {
            bytes.extend(framed(chunk));
        }
        bytes
    }
}

fn framed(chunk: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
}
