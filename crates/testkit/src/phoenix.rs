//! Arize Phoenix, a real receiver of OTLP traces, on a loopback port.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::Daemon;
use crate::temporal::{free_port, tool};

pub struct Phoenix {
    server: Daemon,
    port: u16,
    _folder: TempDir,
}

impl Phoenix {
    pub fn start() -> Self {
        let port = free_port();
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(tool("phoenix/bin/phoenix"));
        command.arg("serve").env_clear().env("HOME", folder.path()).env("PHOENIX_HOST", "127.0.0.1");
        command.env("PHOENIX_PORT", port.to_string()).env("PHOENIX_GRPC_PORT", free_port().to_string());
        command.envs(["PHOENIX_TELEMETRY_ENABLED", "PHOENIX_ALLOW_EXTERNAL_RESOURCES"].map(|name| (name, "false")));
        let phoenix = Self { server: Daemon::start(&mut command), port, _folder: folder };
        phoenix.server.wait_until("Phoenix is up", |_| phoenix.get("/v1/projects").is_some());
        phoenix
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Those of the run, once its own has been stored. That one is sent last.
    pub fn spans(&self, run: &str) -> Vec<Value> {
        let all = || -> Vec<Value> {
            let all = self
                .get("/v1/projects/default/spans?limit=1000")
                .and_then(|mut page| serde_json::from_value(page["data"].take()).ok());
            all.unwrap_or_default()
        };
        let trace = || {
            let own = all().into_iter().find(|span| span["name"] == "run" && span["attributes"]["devagent.run"] == run);
            own.map(|mut span| span["context"]["trace_id"].take())
        };
        self.server.wait_until("the run's span is stored", |_| trace().is_some());
        let trace = trace();
        all().into_iter().filter(|span| Some(&span["context"]["trace_id"]) == trace.as_ref()).collect()
    }

    fn get(&self, path: &str) -> Option<Value> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok()?;
        let mut response = String::new();
        write!(stream, "GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").ok()?;
        stream.read_to_string(&mut response).ok()?;
        serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()
    }
}
