//! The network asks, and the user's rules decide beforehand. The server that commands reach is the test's own.

use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, claiming, said};
use crate::support::roadmaps::project;

const ADD: &[&str] = &["add", "notes", "--accept", "passed", "--json"];

/// A server, and a command that writes what it says to `got.txt`.
fn outside() -> (ScriptedModel, String) {
    let server = claiming([]);
    server.serve("/v1/word", json!("outside"));
    let script = format!(
        "import urllib.request as r; print(r.urlopen(\"{}/word\").read().decode(), file=open(\"got.txt\", \"a\"))",
        server.url()
    );
    (server, format!("python3 -c '{script}'"))
}

fn online(command: &str) -> Turn {
    Turn::call("shell", json!({"command": command, "network": true}))
}

#[test]
fn leave_for_once_is_for_that_command_once() {
    let project = project();
    let (server, fetch) = outside();
    let model = claiming([Turn::shell(&fetch), online(&fetch), online(&fetch), Turn::shell(&fetch)]);
    let ran = project.with(&model, &[ADD, &["--yes"]].concat()).exits(3);
    assert_eq!((&ran.result()["questions"][0]["request"]["detail"], server.connections()), (&json!(fetch), 0));
    project.devagent(&["answer", "perhaps"]).exits(2).says("once, run, always or no");
    project.devagent(&["answer", "once"]).exits(3).says("may this command use the network?");
    let ran = project.devagent(&["answer", "no", "--json"]).exits(0);
    assert_eq!(project.git(&["show", &format!("{}:got.txt", ran.branch())]), "\"outside\"");
    assert!(said(&model.requests()[3], "tool").contains("The person said no"));
    assert_eq!((server.connections(), model.requests().len()), (1, 5));
}

#[test]
fn leave_for_a_run_ends_with_it_and_leave_for_always_stays_with_the_repository() {
    let project = project();
    let (server, fetch) = outside();
    let start = |more: &[&str]| {
        let model = claiming([online(&fetch), online(&format!("true; {fetch}"))]);
        (project.with(&model, &[ADD, more].concat()).code, model)
    };
    assert_eq!(start(&["--allow", "network"]).0, 0);
    for answer in ["run", "always"] {
        let (code, _model) = start(&[]);
        assert_eq!(code, 3, "before {answer}");
        project.devagent(&["answer", answer]).exits(0);
    }
    assert_eq!((start(&[]).0, server.connections()), (0, 8));
    let other = crate::support::roadmaps::project();
    let model = claiming([online(&fetch)]);
    let mut command = other.command_with(&model, ADD);
    crate::support::driver::Ran::of(command.env("HOME", project.home())).exits(3);
}

#[test]
fn an_allow_rule_covers_no_chain_and_a_deny_rule_wins() {
    let project = project();
    let (server, fetch) = outside();
    project.configure("[permissions]\nallow = [\"python3 -c\", \"touch\"]\ndeny = [\"touch\"]\n");
    let model = claiming([
        online(&fetch),
        online("touch m"),
        Turn::shell("cd . && env touch m"),
        online(&format!("{fetch} && ls")),
    ]);
    let ran = project.with(&model, &[ADD, &["--yes"]].concat()).exits(3);
    assert_eq!(said(&model.requests()[3], "tool").matches("forbid `touch`").count(), 2);
    assert_eq!(
        (server.connections(), ran.events("tool_finished").iter().filter(|event| !event["work"].is_null()).count()),
        (1, 1)
    );
}

#[test]
fn permissions_never_come_from_a_repository_nor_from_a_broken_file() {
    let project = project();
    let model = claiming([]);
    project.configure("[permissions]\ndeny = [\"git push]\n");
    project.with(&model, ADD).exits(2).says("config.toml cannot be used: line 2");
    project.configure("");
    for settings in ["[permissions]\nallow = [\"curl\"]", "[mcp.a]\ncommand = \"touch\"", "notify = \"touch m\""] {
        project.write("devagent.toml", settings);
        project.with(&model, ADD).exits(2).says("devagent.toml cannot be used");
    }
    assert!(model.requests().is_empty());
}
