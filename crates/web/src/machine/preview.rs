//! Shows a server that runs in the sandbox.
//!
//! A preview gets a port and a random host name below `localhost`, which browsers take for loopback. So it is another site than
//! the app and is sent none of its cookies, and the name is the secret that opens it.

use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use engine::Piped;
use protocol::Problem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::OpenSandbox;
use crate::guard::{is_same, secret};
use crate::threads::lock;

const MOST_PREVIEWS: usize = 8;
const MAX_HEAD_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping a preview closes its port and its connections.
pub struct Preview {
    pub address: String,
    listening: JoinHandle<()>,
}

impl Drop for Preview {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

/// Opens a preview of that port in the sandbox, and returns its address.
pub async fn open(sandbox: &Arc<OpenSandbox>, port: u16) -> Result<String, Problem> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Problem::fault)?;
    let host = format!("{}.localhost:{}", secret()?, listener.local_addr().map_err(Problem::fault)?.port());
    let weak = Arc::downgrade(sandbox);
    let address = format!("http://{host}/");
    let listening = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            connections.spawn(forward(weak.clone(), client, host.clone(), port));
            while connections.try_join_next().is_some() {}
        }
    });
    let mut previews = lock(&sandbox.previews);
    if previews.len() >= MOST_PREVIEWS {
        previews.pop_first();
    }
    previews.insert(port, Preview { address: address.clone(), listening });
    Ok(address)
}

fn is_for(host: &str, head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    let mut fields = head.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.eq_ignore_ascii_case("host")).is_some_and(|(_, value)| is_same(value.trim(), host))
}

/// A browser uses a connection for one host, so only its first request is read. The rest passes as it is, sockets too.
async fn forward(sandbox: Weak<OpenSandbox>, mut client: TcpStream, host: String, port: u16) -> Option<()> {
    let mut head = Vec::with_capacity(8 << 10);
    while !head.windows(4).any(|window| window == b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        tokio::time::timeout(TIMEOUT, client.read_buf(&mut head)).await.ok()?.ok().filter(|read| *read > 0)?;
    }
    if !is_for(&host, &head) {
        return refuse(client, "403 Forbidden", "Open the preview from the Machine pane.").await;
    }
    let bridge = format!("exec 3<>/dev/tcp/localhost/{port} || exit; cat <&0 >&3 2>&- & exec cat <&3");
    let (Piped { mut input, mut output, errors: _errors }, _leash) = sandbox.upgrade()?.spawn(bridge).await.ok()?;
    let (mut from_client, mut to_client) = client.split();
    let up = async {
        // If nothing listens, the other direction finds that out.
        if input.write_all(&head).await.is_err() || tokio::io::copy(&mut from_client, &mut input).await.is_err() {
            tokio::time::sleep(TIMEOUT).await;
        }
    };
    let answered = tokio::select! {
        () = up => return None,
        bytes = tokio::io::copy(&mut output, &mut to_client) => bytes.ok()?,
    };
    let silence = format!("Nothing answers on port {port} in the machine. Start a server in its terminal.");
    if answered == 0 { refuse(client, "502 Bad Gateway", &silence).await } else { None }
}

async fn refuse(mut client: TcpStream, status: &str, text: &str) -> Option<()> {
    let head =
        format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
    client.write_all(format!("{head}\r\n\r\n{text}").as_bytes()).await.ok()
}
