//! Plans whose steps each add a file, and a model that tells from a request what is wanted of it.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, said};

/// It is quick, and fails while any file says BROKEN.
pub const CHECK: &str = "! grep -rq BROKEN --include=*.txt .";

pub fn project() -> Project {
    Project::new(&[("README.md", "Notes.\n"), ("devagent.toml", &format!("checks = [{CHECK:?}]\n"))])
}

/// Saves it outside the repository, and gives its path.
pub fn save(project: &Project, plan: impl AsRef<[u8]>) -> String {
    let path = project.scratch().join("plan");
    std::fs::write(&path, plan).unwrap();
    path.to_str().unwrap().to_owned()
}

pub fn roadmap(project: &Project, names: &[&str]) -> String {
    save(project, names.iter().fold("# Write the notes\n".to_owned(), |all, name| format!("{all}- Write {name}\n")))
}

pub fn run(project: &Project, model: &ScriptedModel, plan: &str) -> Ran {
    project.with(model, &["run", "--plan", plan, "--json"])
}

/// The last word of the goal.
pub fn subject(request: &Value) -> String {
    said(request, "user").lines().next().unwrap().rsplit(' ').next().unwrap().to_owned()
}

pub fn turns(request: &Value) -> usize {
    request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
}

pub fn role(request: &Value) -> &'static str {
    let finish = &request["tools"].as_array().unwrap().last().unwrap()["function"]["parameters"]["properties"];
    let roles = [
        ("verdict", "reviewer"),
        ("approach", "planner"),
        ("way", "dispatcher"),
        ("overview", "writer"),
        ("decision", "reviser"),
        ("steps", "architect"),
        ("sources", "researcher"),
        ("answer", "guide"),
    ];
    roles.iter().find(|(key, _)| finish.get(key).is_some()).map_or("builder", |role| role.1)
}

pub fn is_retry(request: &Value) -> bool {
    said(request, "user").contains("The last attempt did not hold")
}

/// Writes the step's file with that content, and then finishes.
pub fn writes(request: &Value, content: &str) -> Turn {
    if role(request) == "reviser" {
        return Turn::call("finish", json!({"decision": "keep", "reason": "It stands."}));
    }
    let name = subject(request);
    match turns(request) {
        0 => Turn::write(&format!("{name}.txt"), content),
        _ => Turn::call("finish", json!({"status": "success", "summary": format!("Write the note on {name}")})),
    }
}

pub fn diligent() -> ScriptedModel {
    ScriptedModel::with(|request| writes(request, "fine\n"))
}

/// The notes on the run's branch.
pub fn notes(project: &Project, ran: &Ran) -> String {
    let files = project.git(&["ls-tree", "--name-only", &ran.branch()]);
    files.lines().filter_map(|name| name.strip_suffix(".txt")).collect::<Vec<_>>().join(" ")
}

pub fn standings(ran: &Ran) -> String {
    ran.result()["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["status"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn openings(model: &ScriptedModel, of: &str) -> Vec<String> {
    model
        .requests()
        .iter()
        .filter(|request| turns(request) == 0 && role(request) == of)
        .map(|request| said(request, "user"))
        .collect()
}
