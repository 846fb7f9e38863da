//! The real Temporal server on a loopback port, with its data in a file, so that it can be killed and started again.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::Daemon;

pub struct Temporal {
    server: Option<Daemon>,
    port: u16,
    folder: TempDir,
}

/// In the folder to which the test scripts install.
pub(crate) fn tool(path: &str) -> PathBuf {
    let path = Path::new(&std::env::var_os("HOME").expect("HOME is set")).join(".cache/devagent-tests").join(path);
    assert!(path.exists(), "{} is missing; scripts/test installs it", path.display());
    path
}

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|listener| listener.local_addr())
        .expect("a free loopback port")
        .port()
}

impl Temporal {
    /// It has the namespace `team` besides the default one.
    pub fn start() -> Self {
        let mut temporal = Self { server: None, port: free_port(), folder: tempfile::tempdir().unwrap() };
        temporal.restart();
        temporal
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn restart(&mut self) {
        let mut command =
            self.command(&["server", "start-dev", "--ip", "127.0.0.1", "--headless", "--namespace", "team"]);
        command.args(["--port", &self.port.to_string(), "--db-filename", "data"]);
        let server = Daemon::start(&mut command);
        server.wait_until("Temporal is up", |said| said.contains("Metrics:"));
        self.server = Some(server);
    }

    /// What Temporal's own command line prints.
    pub fn ask(&self, args: &[&str]) -> String {
        let output = self.command(args).args(["--address", &self.address()]).output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(tool("temporal/bin/temporal"));
        command
            .args(args)
            .env_clear()
            .env("HOME", self.folder.path())
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
    }
}
