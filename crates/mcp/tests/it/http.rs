//! The reference server over streamable HTTP.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::{TOKEN, call, complaint, promptly, reference, server};

/// By itself the server listens on every address, and cannot say which port it was given.
const ON_LOOPBACK: &str = "
    const { prototype } = require('node:http').Server, listen = prototype.listen;
    prototype.listen = function () {
        this.on('request', (request) => console.log('authorization', request.headers.authorization));
        return listen.call(this, 0, '127.0.0.1', () => console.log('port', this.address().port));
    };
    import(process.argv[1]);";

struct Remote {
    process: Child,
    log: Lines<BufReader<ChildStdout>>,
    origin: String,
}

impl Remote {
    async fn start() -> Self {
        let mut command = Command::new("node");
        command.args(["-e", ON_LOOPBACK]).arg(reference().join("transports/streamableHttp.js"));
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().expect("this test needs node");
        let log = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut remote = Self { process, log, origin: String::new() };
        remote.origin = format!("http://127.0.0.1:{}", remote.logged("port ").await);
        remote
    }

    /// The rest of the next line that starts so.
    async fn logged(&mut self, start: &str) -> String {
        loop {
            let line = promptly(self.log.next_line()).await.unwrap().expect("the server has ended");
            if let Some(rest) = line.strip_prefix(start) {
                return rest.to_owned();
            }
        }
    }
}

#[tokio::test]
async fn it_is_called_with_its_bearer_token() {
    let mut remote = Remote::start().await;
    let url = format!("{}/mcp", remote.origin);
    assert_eq!(complaint(&server(json!({"url": url, "token_variable": "NO_TOKEN"}))).await, "NO_TOKEN is not set");

    let server = server(json!({"url": url, "token_variable": "DEMO_TOKEN"}));
    assert_eq!(call(&server, "echo", json!({"message": TOKEN})).await.unwrap(), "Echo: [secret]");
    assert_eq!(remote.logged("authorization ").await, format!("Bearer {TOKEN}"));
}

#[tokio::test]
async fn a_wrong_route_is_reported() {
    let remote = Remote::start().await;
    let why = complaint(&server(json!({"url": format!("{}/nowhere", remote.origin)}))).await;
    assert!(why.contains("404") && !why.contains("rmcp"), "{why}");
}

#[tokio::test]
async fn its_death_ends_the_call_and_no_message_shows_the_key_in_its_address() {
    let mut remote = Remote::start().await;
    // The address is spelled otherwise once it is parsed.
    let server = server(json!({"url": format!("{}/./mcp?key=hush-hush", remote.origin)}));
    call(&server, "echo", json!({"message": "first"})).await.unwrap();
    let long = call(&server, "trigger-long-running-operation", json!({"duration": 600, "steps": 1}));
    let death = async {
        // The handshake's two messages, the list of tools, the echo, and then this call.
        for _ in 0..5 {
            remote.logged("Received MCP POST").await;
        }
        remote.process.kill().await.unwrap();
    };
    let during = tokio::join!(long, death).0.unwrap_err();
    assert!(during.starts_with("The MCP server demo died during the call"), "{during}");

    let after = call(&server, "echo", json!({"message": "second"})).await.unwrap_err();
    assert!(after.contains("cannot be started again") && after.contains("refused"), "{after}");
    assert!(!(during + &after).contains("hush"), "{after}");
}
