//! A server's state, as a fold over its messages.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::answer::path_of;
use crate::unavailable::Fault;

#[derive(Default)]
pub(crate) struct ServerState {
    /// The id of the question under way. Answers to earlier ones, which were cancelled, are dropped.
    pub awaited_id: u64,
    pub response: Option<Value>,
    pub fault: Option<Fault>,
    /// How much has arrived since the last question.
    pub bytes: usize,
    /// Until it has loaded, a server answers from the part of the project that it happens to know.
    pub is_loaded: bool,
    /// Why rust-analyzer could not load the project.
    pub load_error: Option<String>,
    /// Why the last `cargo check` got to no code at all, as when a dependency is missing.
    pub check_error: Option<String>,
    /// The flag is set from our request for `cargo check` until that has ended in every workspace.
    pub is_checking: bool,
    checks: HashSet<String>,
    /// The latest diagnostics that came unasked, by file.
    pub published: HashMap<PathBuf, Value>,
}

impl ServerState {
    /// Takes in one of the server's messages, and returns the reply if the server expects one.
    pub fn receive(&mut self, message: Value) -> Option<Value> {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => {
                return Some(json!({"jsonrpc": "2.0", "id": id, "result": reply(method, &message["params"])}));
            }
            (Some(method), None) => self.apply_notification(method, &message["params"]),
            (None, Some(id)) if *id == self.awaited_id => self.response = Some(message),
            (None, _) => {}
        }
        None
    }

    fn apply_notification(&mut self, method: &str, params: &Value) {
        let text = |name: &str| params[name].as_str().unwrap_or_default();
        match method {
            "textDocument/publishDiagnostics" => {
                self.published.extend(path_of(text("uri")).map(|path| (path, params["diagnostics"].clone())));
            }
            "experimental/serverStatus" => {
                self.is_loaded = params["quiescent"] == true;
                self.load_error = (text("health") == "error").then(|| text("message").to_owned());
                self.check_error = text("message").find("cargo check failed").map(|at| text("message")[at..].into());
            }
            // pyright has no other sign that it has listed the project's files.
            "window/logMessage" => {
                let line = text("message");
                self.is_loaded |= line.starts_with("No source files found")
                    || (line.starts_with("Found ") && line.contains(" source file"));
            }
            "$/progress" if text("token").contains("flycheck") => match params["value"]["kind"].as_str() {
                Some("begin") => drop(self.checks.insert(text("token").to_owned())),
                Some("end") if self.checks.remove(text("token")) => self.is_checking &= !self.checks.is_empty(),
                _ => {}
            },
            _ => {}
        }
    }
}

/// No setting is given, and nothing is done for a server.
fn reply(method: &str, params: &Value) -> Value {
    match (method, params["items"].as_array()) {
        ("workspace/configuration", Some(items)) => vec![Value::Null; items.len()].into(),
        ("workspace/applyEdit", _) => json!({"applied": false}),
        _ => Value::Null,
    }
}
