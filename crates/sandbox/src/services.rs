//! What the user lets through to commands: variables, ignored files, other paths, sockets and loopback ports.
//!
//! A sandbox has a network of its own, so a port is carried over a Unix socket: a relay inside listens on the port, and
//! a task outside connects to the real one.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use protocol::Environment;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::layout::Layout;
use crate::mounts::{Mount, Mounts};
use crate::view::CONTROL;
use crate::{Command, Sandbox, SandboxError, furnish, tree};

const RELAY: &str = "/run/devagent-relay";
/// What the relay prints once it listens.
pub const RELAY_READY: &str = "ready";

#[derive(Clone, Debug, Default)]
pub struct Services {
    pub ports: Vec<u16>,
    pub sockets: Vec<PathBuf>,
    /// Relative to the checkout.
    pub files: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Files and folders outside the checkout that commands may read.
    pub paths: Vec<PathBuf>,
    /// A program that calls [`relay`] when it is given `relay PORT...`.
    pub relay: PathBuf,
}

impl Services {
    /// `paths` do not count, because another machine keeps its toolchains in places of its own.
    pub fn is_empty(&self) -> bool {
        self.ports.is_empty() && self.sockets.is_empty() && self.files.is_empty() && self.variables.is_empty()
    }

    pub(crate) fn variables(&self, variables: Environment, env: &Environment) -> Environment {
        let passed = self.variables.iter().filter_map(|name| Some((name, env.get(name)?)));
        passed.fold(variables, |all, (name, value)| all.with(name, value))
    }

    pub(crate) fn mount(&self, mounts: &mut Mounts) {
        for socket in &self.sockets {
            // The folders above it may be links, as /var/run is.
            if let Ok(real) = socket.canonicalize() {
                mounts.add(real.clone(), Mount::ReadOnly(real));
            }
        }
        self.mount_relay(mounts);
    }

    /// An image has links of its own, so a socket or a path goes where the user named it.
    pub(crate) fn mount_on_image(&self, mounts: &mut Mounts) {
        for named in self.sockets.iter().chain(&self.paths) {
            if let Ok(real) = named.canonicalize() {
                mounts.add(named, Mount::ReadOnly(real));
            }
        }
        self.mount_relay(mounts);
    }

    fn mount_relay(&self, mounts: &mut Mounts) {
        if !self.ports.is_empty() {
            mounts.add(RELAY, Mount::ReadOnly(self.relay.clone()));
        }
    }

    /// The tree's own files stay, and no link in it is followed.
    pub(crate) fn copy_files(&self, layout: &Layout) -> io::Result<()> {
        for file in &self.files {
            let from = layout.checkout.join(file);
            let to = layout.worktree.join(file);
            if from.is_file() && !tree::crosses_link(&layout.worktree, file) && to.symlink_metadata().is_err() {
                furnish::make_way(&to)?;
                fs_err::copy(from, to)?;
            }
        }
        Ok(())
    }

    /// The ports are open for as long as the tasks live.
    pub(crate) async fn open_ports(&self, sandbox: &Sandbox, control: &Path) -> Result<JoinSet<()>, SandboxError> {
        let mut tasks = JoinSet::new();
        // A socket's path has room for only about 100 bytes.
        let folder = fs_err::File::open(control)?;
        for &port in &self.ports {
            let listener = UnixListener::bind(format!("/proc/self/fd/{}/port-{port}", folder.as_raw_fd()))?;
            tasks.spawn(async move {
                while let Ok((mut inside, _)) = listener.accept().await {
                    tokio::spawn(async move {
                        copy_bidirectional(&mut inside, &mut TcpStream::connect(&loopback(port)[..]).await?).await
                    });
                }
            });
        }
        let ports = self.ports.iter().fold(String::new(), |all, port| format!("{all} {port}"));
        let said = sandbox.run(&Command::new(format!("{{ {RELAY} relay{ports} 2>&1 & }} | head -n 1"))).await?.text;
        if said.trim() == RELAY_READY {
            Ok(tasks)
        } else {
            Err(SandboxError::unavailable(
                format!("the sandbox's ports cannot be opened: {}", said.trim()),
                "devagent's own program carries them, so an image must be able to run it. Use an image with a C \
                 library as new as this machine's, name a socket in place of the port, or pass `--allow network`.",
            ))
        }
    }
}

/// Runs inside a sandbox, until that ends.
pub async fn relay(ports: &[u16], on_ready: impl FnOnce()) -> io::Result<()> {
    let mut tasks = JoinSet::new();
    for &port in ports {
        let [old, new] = loopback(port);
        // The machine may have no IPv6.
        for listener in [Some(TcpListener::bind(old).await?), TcpListener::bind(new).await.ok()].into_iter().flatten() {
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
