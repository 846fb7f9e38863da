//! A model that takes a wish for notes through every role. A test replaces only the turns that it is about.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::said;
use crate::support::roadmaps::{role, writes};

pub const WISH: &str = "we should have notes on insects";
pub const REQUIREMENTS: [&str; 2] = ["There is a note on ants", "Use plain text, at most 72 columns wide"];

pub fn finish(arguments: Value) -> Turn {
    Turn::call("finish", arguments)
}

pub fn spec() -> Value {
    json!({"title": "Insect notes", "overview": "One file for each.", "requirements": REQUIREMENTS})
}

pub fn asking(question: &str, suggestion: &str) -> Turn {
    let mut spec = spec();
    spec["question"] = json!(question);
    spec["suggested_answer"] = json!(suggestion);
    finish(spec)
}

/// It adds that note.
pub fn step(name: &str, requirements: &[u32]) -> Value {
    let files = json!([{"path": format!("{name}.txt"), "why": "the note", "new": true}]);
    json!({"name": name, "goal": format!("Write {name}"), "kind": "docs", "files": files, "requirements": requirements})
}

pub fn planned(steps: &[Value]) -> Turn {
    finish(json!({"answer": "Notes.", "steps": steps}))
}

pub fn team(mut special: impl FnMut(&Value) -> Option<Turn> + Send + 'static) -> ScriptedModel {
    ScriptedModel::with(move |request| {
        special(request).unwrap_or_else(|| match role(request) {
            "dispatcher" => finish(json!({"way": "goal"})),
            "writer" => finish(spec()),
            "architect" => planned(&[step("ants", &[1, 2]), step("bees", &[2])]),
            "guide" => Turn::text("It is all in README.md:1."),
            _ => writes(request, "fine\n"),
        })
    })
}

pub fn roles(model: &ScriptedModel) -> String {
    let mut roles: Vec<&str> = model.requests().iter().map(role).collect();
    roles.dedup();
    roles.join(" ")
}

pub fn has_heard(request: &Value, words: &str) -> bool {
    said(request, "user").contains(words)
}

pub fn tools(request: &Value) -> Vec<&str> {
    request["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

/// The results of that role's calls, in its last request.
pub fn results(model: &ScriptedModel, of: &str) -> Vec<String> {
    let request = model.requests().into_iter().rfind(|request| role(request) == of).unwrap();
    let results = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

/// An editor that runs this `sed` script.
pub fn editor(project: &Project, script: &str) -> String {
    let path = project.scratch().join("edit.sed");
    std::fs::write(&path, script).unwrap();
    format!("sed -i -f {}", path.display())
}

pub fn subflakes() -> Project {
    let project = Project::unborn(&[]);
    project.sh(&format!("cp -r '{}/../../examples/subflakes/.' .", env!("CARGO_MANIFEST_DIR")));
    project.commit("Start");
    project
}
