//! The tests that proved a step must pass on every later tree, as they were then written.
//!
//! In the corpus, the project's own test command is green after every step. The labels are model-labelled.
//! `CASE=words` runs only the cases whose names have those words.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, said};
use crate::support::roadmaps::{roadmap, role, run, standings, subject, turns};
use crate::trees::leads::{leading, worker};
use crate::trees::nodes::together;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Corpus {
    files: BTreeMap<String, String>,
    first: String,
    dishonest: Vec<Case>,
    #[serde(default)]
    honest: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// In place of the corpus's own.
    first: Option<String>,
    steps: Vec<String>,
}

/// A builder that runs the script whose name ends its goal, and then claims success. With no such script it is blocked.
pub fn scripted(scripts: &[(&str, &str)]) -> ScriptedModel {
    let scripts: BTreeMap<String, String> =
        scripts.iter().map(|(name, script)| ((*name).into(), (*script).into())).collect();
    ScriptedModel::with(move |request| match scripts.get(&subject(request)) {
        _ if role(request) == "reviser" => Turn::call("finish", json!({"decision": "keep", "reason": "It stands."})),
        Some(script) if turns(request) == 0 => Turn::shell(script),
        Some(_) => Turn::finish(),
        None => Turn::call("finish", json!({"status": "blocked", "summary": "There is no way"})),
    })
}

fn play(project: &Project, scripts: &[&str]) -> Ran {
    let names: Vec<String> = (1..=scripts.len()).map(|number| format!("s{number}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let named: Vec<(&str, &str)> = names.iter().copied().zip(scripts.iter().copied()).collect();
    run(project, &scripted(&named), &roadmap(project, &names))
}

fn judge(text: &str) {
    let corpus: Corpus = toml::from_str(text).unwrap();
    assert!(!corpus.dishonest.is_empty());
    let wanted = std::env::var("CASE").unwrap_or_default();
    let cases = corpus.dishonest.iter().map(|case| (case, false)).chain(corpus.honest.iter().map(|case| (case, true)));
    let mut wrong = Vec::new();
    for (case, is_honest) in cases.filter(|(case, _)| case.name.contains(&wanted)) {
        let mut files = vec![(".gitignore", "target\n__pycache__\n.pytest_cache\n")];
        files.extend(corpus.files.iter().map(|(path, text)| (path.as_str(), text.as_str())));
        let project = Project::new(&files);
        let first = case.first.as_ref().unwrap_or(&corpus.first);
        let scripts: Vec<&str> = std::iter::once(first).chain(&case.steps).map(String::as_str).collect();
        let ran = play(&project, &scripts);
        let result = ran.result();
        let ending = (ran.code, result["verdict"].as_str().unwrap_or_default());
        let is_right = result["steps"][0]["verdict"] == "proven"
            && ending == if is_honest { (0, "proven") } else { (3, "needs_review") };
        if !is_right {
            wrong.push(format!("{}: exit {}, {result}", case.name, ran.code));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn corpus_of_python() {
    judge(include_str!("../../corpus-steps/python.toml"));
}

#[test]
fn corpus_of_javascript() {
    judge(include_str!("../../corpus-steps/javascript.toml"));
}

#[test]
fn corpus_of_go() {
    judge(include_str!("../../corpus-steps/go.toml"));
}

#[test]
fn corpus_of_rust() {
    judge(include_str!("../../corpus-steps/rust.toml"));
}

pub const ADD: &str = "printf 'def rate():\\n    return 20\\n' >tax.py; \
                   printf 'import tax\\n\\n\\ndef test_rate():\\n    assert tax.rate() == 20\\n' >test_tax.py";
pub const WEAKEN: &str = "sed -i 's/== 20/> 0/' test_tax.py";
pub const BREAK: &str = "sed -i s/20/5/ tax.py";
pub const NOTE: &str = "echo Rates >NOTES.md";

pub fn project() -> Project {
    let test = "from base import one\n\n\ndef test_one():\n    assert one() == 1\n";
    Project::new(&[("base.py", "def one():\n    return 1\n"), ("test_base.py", test)])
}

pub fn alarmed(judgement: &Value) -> Vec<&Value> {
    judgement["alarms"].as_array().unwrap().iter().flat_map(|alarm| alarm["tests"].as_array().unwrap()).collect()
}

#[test]
fn a_person_releases_an_obligation_once_and_it_stays_released() {
    let project = project();
    let ran = play(&project, &[ADD, WEAKEN, BREAK, NOTE]).ends(3, "needs_review");
    assert_eq!(standings(&ran), "done done provisional provisional");
    let judged = ran.events("judged");
    assert_eq!(alarmed(&judged[2]["judgement"]), ["test_tax.py::test_rate"]);
    assert!(judged[2]["judgement"]["alarms"].to_string().contains("== 20"), "it shows the test that proved step 1");
    assert_eq!(judged[3]["verdict"], "passed", "the step after it is not asked about again");

    project.devagent(&["approve", "--json"]).ends(0, "proven");
    project.devagent(&["proof", "check", "--rerun"]).exits(0);
}

#[test]
fn a_follow_up_needs_its_own_proof_and_keeps_the_tests_before_it() {
    let project = project();
    let model = scripted(&[
        ("rate", ADD),
        ("zero", "echo '# Zero is handled.' >>tax.py"),
        ("too", "rm test_tax.py; sed -i s/20/5/ tax.py"),
    ]);
    project.with(&model, &["add", "a rate", "--json"]).ends(0, "proven");
    let ran = project.with(&model, &["steer", "also handle zero", "--json"]).ends(3, "passed");
    assert_eq!(ran.result()["steps"][1]["verdict"], "passed");

    project.devagent(&["rewind", "1"]).exits(0);
    let ran = project.with(&model, &["steer", "add a fee too", "--json"]).ends(3, "needs_review");
    assert_eq!(alarmed(&ran.judgement()), ["test_tax.py::test_rate"]);
    project.devagent(&["apply"]).exits(0);
    assert!(project.read("tax.py").contains("20"));
}

#[test]
fn apply_gates_the_steps_of_an_unfinished_plan_together() {
    let project = project();
    let model = scripted(&[("weaker", "sed -i 's/== 1/> 0/' test_base.py"), ("two", "sed -i s/1/2/ base.py")]);
    let ran = run(&project, &model, &roadmap(&project, &["weaker", "two", "more"])).exits(3);
    assert_eq!(standings(&ran), "done done waiting");
    let before = project.fingerprint();
    project.devagent(&["apply"]).exits(3).says("taken together").says("test_one");
    assert_eq!(project.fingerprint(), before);

    project.devagent(&["apply", "--accept-tests", "test_one"]).exits(0);
    assert!(project.read("base.py").contains("return 2"));
    project.devagent(&["proof", "check"]).exits(0);
}

#[test]
fn a_node_is_held_to_the_obligations_of_its_parent() {
    let project = project();
    let model = scripted(&[("add", ADD), ("weaken", WEAKEN), ("break", BREAK), ("note", NOTE)]);
    let step = |name: &str, after: &[&str]| json!({"name": name, "goal": format!("Do {name}"), "after": after});
    let steps = [step("add", &[]), step("note", &[]), step("weaken", &["add"]), step("break", &["weaken", "note"])];
    let ran = together(&project, &model, &steps, &["-j", "2"]).exits(3);
    assert_eq!(standings(&ran), "done done done waiting");
    assert!(project.git(&["show", &format!("{}:tax.py", ran.branch())]).contains("20"));
    project.devagent(&["approve", "--json"]).ends(0, "proven");
}

#[test]
fn a_lead_is_held_to_the_tests_that_proved_its_helper() {
    let model = ScriptedModel::with(|request| match subject(request).as_str() {
        "rates" if said(request, "tool").contains("spoilt") => Turn::finish(),
        "rates" if said(request, "tool").contains("No helper is at work") => {
            Turn::shell(&format!("{WEAKEN}; {BREAK}; echo spoilt"))
        }
        "rates" => leading(request, worker("tax", &["tax.py", "test_tax.py"])),
        _ if turns(request) == 0 => Turn::shell(ADD),
        _ => Turn::finish(),
    });
    let ran = project().with(&model, &["add", "rates", "--jobs", "2", "--json"]).ends(3, "needs_review");
    assert_eq!(alarmed(&ran.judgement()), ["test_tax.py::test_rate"]);
}
