//! Servers that are missing, die, stall or offer what no provider takes.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{call, call_in, complaint, promptly, server};

const LAST_WORDS: &str = "Error: the index is corrupt (token [secret])";

/// A failing server, with the log of the calls that reach it.
fn failing(mut settings: Value, more_tools: &[&str]) -> (mcp::Server, NamedTempFile) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/failing.js");
    let log = NamedTempFile::new().unwrap();
    settings["command"] = "node".into();
    settings["args"] = [&[script, log.path().to_str().unwrap(), "{worktree}"], more_tools].concat().into();
    settings["variables"] = json!(["DEMO_TOKEN"]);
    (server(settings), log)
}

#[tokio::test]
async fn one_that_cannot_start_says_why() {
    let missing = complaint(&server(json!({"command": "no-such-program"}))).await;
    assert!(missing.starts_with("no-such-program: No such file"), "{missing}");
    assert_eq!(complaint(&server(json!({"command": "true"}))).await, "it closed the connection");
    let silent = server(json!({"command": "sleep", "args": ["600"], "timeout_seconds": 1}));
    assert_eq!(complaint(&silent).await, "it did not answer in time");
    for method in ["initialize", "tools/list"] {
        assert_eq!(complaint(&failing(json!({"env": {"DIES_AT": method}}), &[]).0).await, LAST_WORDS);
    }
}

#[tokio::test]
async fn a_call_that_kills_it_is_not_sent_again_and_the_next_starts_it() {
    let (server, log) = failing(json!({}), &[]);
    assert_eq!(call(&server, "chatter", json!({})).await.unwrap(), "done");
    assert_eq!(
        call(&server, "die", json!({})).await.unwrap_err(),
        format!("The MCP server demo died during the call, and the next call starts it again: {LAST_WORDS}")
    );
    assert_eq!(call(&server, "worktree", json!({})).await.unwrap(), "/worktree");
    assert_eq!(std::fs::read_to_string(log).unwrap(), "chatter\ndie\nworktree\n");
}

#[tokio::test]
async fn one_that_stalls_is_stopped() {
    let (server, _log) = failing(json!({"timeout_seconds": 10}), &[]);
    let why = call(&server, "stall", json!({})).await.unwrap_err();
    assert_eq!(why, "The MCP server demo was stopped: no answer in 10 s");
}

#[tokio::test]
async fn what_it_started_ends_with_it() {
    let (server, _log) = failing(json!({}), &[]);
    let helper = call(&server, "helper", json!({})).await.unwrap();
    // A process that has ended and is not yet reaped has no command line.
    let is_alive = || std::fs::read(format!("/proc/{helper}/cmdline")).is_ok_and(|line| !line.is_empty());
    assert!(is_alive());
    drop(server);
    promptly(async {
        while is_alive() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn it_follows_the_worktree() {
    let (server, _log) = failing(json!({}), &[]);
    for worktree in ["/first", "/second"] {
        assert_eq!(call_in(worktree, &server, "worktree", json!({})).await.unwrap(), worktree);
    }
}

#[tokio::test]
async fn tools_that_a_provider_would_refuse_must_be_denied() {
    let many: Vec<String> = (0..60).map(|number| format!("t{number}")).collect();
    let many: Vec<&str> = many.iter().map(String::as_str).collect();
    for (more, why) in [(&many[..], "it has 65 tools"), (&["t.1", "t/1"], "two of its tools would be named demo__t_1")]
    {
        let refusal = complaint(&failing(json!({}), more).0).await;
        assert!(refusal.starts_with(why) && refusal.contains("`deny`"), "{refusal}");
        assert!(failing(json!({"deny": ["t*1"]}), more).0.tools("/worktree".as_ref()).await.is_ok());
    }
}
