//! Helpers that several of the tests need.

use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::path::Path;

use research::{Document, Error, Settings, Web};
use tokio::net::TcpSocket;

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

/// A client made from the text of a `[research]` table.
pub fn web(settings: &str) -> Web {
    Web::new(&toml::from_str::<Settings>(settings).unwrap(), None).unwrap()
}

/// Reads a file of this name and content.
pub fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Document, Error> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), name, bytes);
    Document::read(&folder.path().join(name))
}

pub fn text(name: &str, bytes: impl AsRef<[u8]>) -> String {
    read(name, bytes).unwrap().text().unwrap().to_owned()
}

pub fn write(folder: &Path, path: &str, bytes: impl AsRef<[u8]>) {
    let file = folder.join(path);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, bytes).unwrap();
}

#[track_caller]
pub fn fails(result: Result<impl Debug, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

/// An address that refuses connections for as long as the socket is kept.
pub fn closed_port() -> (String, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    (format!("http://{}/", socket.local_addr().unwrap()), socket)
}
