//! The client against the reference server from npm, and against a server that misbehaves.

mod failing;
mod http;
mod stdio;

use std::path::{Path, PathBuf};
use std::time::Duration;

use mcp::Server;
use protocol::Environment;
use serde_json::Value;

const KEY: &str = "sk-made-up-provider-key";
const TOKEN: &str = "made-up-server-token";

/// The folder with the reference server's code.
fn reference() -> PathBuf {
    let tools = Path::new(&std::env::var_os("HOME").expect("HOME is set")).join(".cache/devagent-tests/mcp");
    let folder = tools.join("node_modules/@modelcontextprotocol/server-everything/dist");
    assert!(folder.exists(), "this test needs the reference MCP server, which scripts/test installs");
    folder
}

fn server(settings: Value) -> Server {
    let env = Environment::default().with("PATH", std::env::var_os("PATH").expect("PATH is set"));
    let env = env.with("OPENAI_API_KEY", KEY).with("DEMO_TOKEN", TOKEN).with("COLOUR", "teal");
    Server::new("demo".into(), serde_json::from_value(settings).unwrap(), env)
}

/// A hang fails the test, well before the client's own limit would hide it.
async fn promptly<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), work).await.expect("it hangs")
}

async fn call_in(worktree: &str, server: &Server, tool: &str, arguments: Value) -> Result<String, String> {
    let tools = promptly(server.tools(Path::new(worktree))).await.unwrap();
    let tool = tools.iter().find(|offered| offered.spec.name == format!("demo__{tool}")).expect("it has that tool");
    promptly(server.call(tool, serde_json::from_value(arguments).unwrap(), Path::new(worktree))).await
}

async fn call(server: &Server, tool: &str, arguments: Value) -> Result<String, String> {
    call_in("/worktree", server, tool, arguments).await
}

/// Why the server cannot be used.
async fn complaint(server: &Server) -> String {
    let problem = promptly(server.tools(Path::new("/worktree"))).await.err().expect("it cannot be used");
    assert!(problem.remedy.unwrap().contains("[mcp.demo]"));
    problem.message.strip_prefix("the MCP server demo cannot be used: ").unwrap().to_owned()
}
