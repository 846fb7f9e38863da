//! The user's own tools: MCP servers and skills.

use std::path::Path;

use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::samples::{mend, red};

const FIX: &[&str] = &["fix", "tests", "--json"];

fn reference(more: &str) -> String {
    let tools = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests/mcp");
    let script = tools.join("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    assert!(script.exists(), "this test needs the reference MCP server, which scripts/test installs");
    format!("[mcp.demo]\ncommand = 'node'\nargs = ['{}', 'stdio']\n{more}\n", script.display())
}

fn offers(request: &Value, name: &str) -> bool {
    request["tools"].as_array().unwrap().iter().any(|tool| tool["function"]["name"] == name)
}

#[test]
fn a_servers_tools_pass_the_permission_check_and_get_no_key() {
    let project = red();
    project.configure(&reference("allow = ['get-env']\ndeny = ['echo']"));
    let approval = Turn::call("finish", json!({"verdict": "approve"}));
    let sum = Turn::call("demo__get-sum", json!({"a": 2, "b": 40}));
    let model = ScriptedModel::start([Turn::call("demo__get-env", json!({})), sum, mend(), Turn::finish(), approval]);
    let mut command = project.command(&[FIX, &["--model", "compat/a", "--base-url", &model.url()]].concat());
    Ran::of(command.env("DEVAGENT_API_KEY", "sk-made-up-key")).exits(3).says("may demo__get-sum be called");
    project.devagent(&["approve", "--json"]).ends(0, "proven");
    let requests = model.requests();
    let results = said(&requests[2], "tool");
    assert!(results.contains("PATH") && !results.contains("sk-made-up") && results.contains("is 42"), "{results}");
    assert_eq!(["demo__get-sum", "demo__echo"].map(|name| offers(&requests[0], name)), [true, false]);
    assert!(!offers(&requests[4], "demo__get-sum"), "it is only the builder's");
}

#[test]
fn a_server_that_cannot_start_is_a_fault_that_can_be_mended() {
    let project = red();
    let model = claiming([mend()]);
    project.configure("[mcp.demo]\ncommand = 'sh'\nargs = ['-c', 'echo no index >&2; exit 1']");
    project.with(&model, FIX).exits(4).says("the MCP server demo cannot be used").says("no index");
    project.configure("[mcp.demo]");
    project.with(&model, &["resume"]).exits(2).says("either a command or a url");
    project.configure("");
    project.with(&model, &["resume"]).exits(0);
}

#[test]
fn skills_are_listed_by_name_and_read_on_demand() {
    let project = red();
    project.write(".claude/skills/sums/SKILL.md", "---\ndescription: How sums are done here\n---\nCarry the one.\n");
    let own = project.home().join(".config/devagent/skills/style");
    std::fs::create_dir_all(&own).unwrap();
    std::fs::write(own.join("SKILL.md"), "# My style\nSee more.md\n").unwrap();
    std::fs::write(own.join("more.md"), "Tabs never.\n").unwrap();
    project.configure("# private");
    let calls = [
        json!({"name": "sums"}),
        json!({"name": "style", "file": "more.md"}),
        json!({"name": "style", "file": "../../config.toml"}),
    ];
    let model = claiming(calls.map(|arguments| Turn::call("skill", arguments)).into_iter().chain([mend()]));
    project.with(&model, FIX).exits(0);
    let first = model.requests()[0].to_string();
    let results = said(&model.requests()[3], "tool");
    assert!(
        first.contains("sums: How sums are done here") && first.contains("style: My style") && !first.contains("Carry")
    );
    assert!(
        results.contains("Carry the one.") && results.contains("Tabs never.") && !results.contains("private"),
        "{results}"
    );
}
