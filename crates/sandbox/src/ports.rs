//! Carries loopback ports into a sandbox that has a network of its own.
//!
//! A relay inside listens on the port, and passes each connection over a Unix socket to a task outside, which connects
//! to the real port.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::Path;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::mount_points::{CONTROL, RELAY};
use crate::{Command, SandboxError};

/// The line that the forwarder of ports prints once it listens.
pub const RELAY_READY: &str = "ready";

/// Starts the host's side. The ports are open for as long as the tasks live.
pub(crate) fn forward(ports: &[u16], control: &Path) -> io::Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    // A socket's path has room for only about 100 bytes.
    let folder = fs_err::File::open(control)?;
    for &port in ports {
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/port-{port}", folder.as_raw_fd()))?;
        tasks.spawn(async move {
            while let Ok((mut inside, _)) = listener.accept().await {
                tokio::spawn(async move {
                    copy_bidirectional(&mut inside, &mut TcpStream::connect(&loopback(port)[..]).await?).await
                });
            }
        });
    }
    Ok(tasks)
}

/// The command that starts [`relay`] in the background, and prints its first line.
pub(crate) fn relay_command(ports: &[u16]) -> Command {
    let ports: Vec<String> = ports.iter().map(u16::to_string).collect();
    Command::new(format!("{{ {RELAY} relay {} 2>&1 & }} | head -n 1", ports.join(" ")))
}

pub(crate) fn check_relay(first_line: &str) -> Result<(), SandboxError> {
    if first_line.trim() == RELAY_READY {
        return Ok(());
    }
    Err(SandboxError::unavailable(
        format!("the sandbox's ports cannot be opened: {}", first_line.trim()),
        "devagent's own program carries them, so an image must be able to run it. Use an image with a C \
         library as new as this machine's, name a socket in place of the port, or pass `--allow network`.",
    ))
}

/// The sandbox's side of the ports, which runs until the sandbox ends.
pub async fn relay(ports: &[u16], on_ready: impl FnOnce()) -> io::Result<()> {
    let mut tasks = JoinSet::new();
    for &port in ports {
        let [v4, v6] = loopback(port);
        // The machine may have no IPv6.
        for listener in [Some(TcpListener::bind(v4).await?), TcpListener::bind(v6).await.ok()].into_iter().flatten() {
            tasks.spawn(async move {
                while let Ok((mut client, _)) = listener.accept().await {
                    let socket = format!("{CONTROL}/port-{port}");
                    tokio::spawn(async move {
                        copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await
                    });
                }
            });
        }
    }
    on_ready();
    tasks.join_all().await;
    Ok(())
}

fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}
