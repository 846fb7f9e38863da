//! The reference server as a child process.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::{call, reference, server};

fn started(mut settings: Value) -> mcp::Server {
    settings["command"] = "node".into();
    settings["args"] = json!([reference().join("index.js"), "stdio"]);
    server(settings)
}

#[tokio::test]
async fn tools_are_offered_as_the_settings_say_and_deny_wins() {
    let server = started(json!({"allow": ["echo", "get-*"], "deny": ["get-env", "trigger-*"]}));
    let tools = server.tools(Path::new("/worktree")).await.unwrap();
    let tool = |name: &str| tools.iter().find(|tool| tool.spec.name == format!("demo__{name}"));
    let rules = ["echo", "get-sum", "toggle-simulated-logging", "get-env", "trigger-long-running-operation"];
    assert_eq!(
        rules.map(|name| tool(name).map(|offered| offered.is_allowed)),
        [Some(true), Some(true), Some(false), None, None]
    );
    assert!(tools.is_sorted_by_key(|tool| &tool.spec.name));
    let sum = &tool("get-sum").unwrap().spec;
    assert!(sum.description.contains("sum") && sum.parameters["required"] == json!(["a", "b"]));
}

#[tokio::test]
async fn each_kind_of_result_becomes_text() {
    let server = started(json!({}));
    assert_eq!(call(&server, "echo", json!({"message": "naïve\n語"})).await.unwrap(), "Echo: naïve\n語");
    let refusal = call(&server, "get-sum", json!({"a": "one"})).await.unwrap_err();
    assert!(refusal.contains("expected number") || refusal.contains("Expected number"), "{refusal}");
    for (tool, arguments, part) in [
        ("get-sum", json!({"a": 2, "b": 3}), "is 5"),
        ("get-tiny-image", json!({}), "\n[image left out]\n"),
        ("get-resource-links", json!({"count": 1}), "\ndemo://resource/"),
        ("get-resource-reference", json!({}), "This is a plaintext resource"),
        ("get-structured-content", json!({"location": "Chicago"}), "\"humidity\""),
    ] {
        let text = call(&server, tool, arguments).await.unwrap();
        assert!(text.contains(part) && text.len() < 500, "{tool}: {text}");
    }
}

#[tokio::test]
async fn it_gets_only_the_secrets_named_for_it_and_cannot_show_them_to_the_model() {
    let server = started(json!({"variables": ["DEMO_TOKEN"], "env": {"MODE": "plain", "DB_PASSWORD": "hunter2!"}}));
    let text = call(&server, "get-env", json!({})).await.unwrap();
    let variables: HashMap<String, String> = serde_json::from_str(&text).unwrap();
    let values = ["OPENAI_API_KEY", "CARGO_MANIFEST_DIR", "DEMO_TOKEN", "DB_PASSWORD", "COLOUR", "MODE"];
    let values = values.map(|name| variables.get(name).map(String::as_str));
    assert_eq!(values, [None, None, Some("[secret]"), Some("[secret]"), Some("teal"), Some("plain")]);
}
