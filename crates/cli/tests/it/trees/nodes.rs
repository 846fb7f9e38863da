//! Plans whose steps run side by side, each in a node of its own.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, said, wait_until};
use crate::support::roadmaps::{
    diligent, is_retry, notes, openings, project, role, save, standings, subject, turns, writes,
};

pub fn note(name: &str) -> Value {
    json!({"name": name, "goal": format!("Write {name}"), "paths": [format!("{name}.txt")]})
}

pub fn group(name: &str, leaves: &[&str]) -> Value {
    json!({"name": name, "goal": format!("Cover {name}"), "steps": leaves.iter().map(|leaf| note(leaf)).collect::<Vec<_>>()})
}

pub fn plan(project: &Project, steps: &[Value]) -> String {
    save(project, json!({"goal": "Keep notes", "steps": steps}).to_string())
}

pub fn together(project: &Project, model: &ScriptedModel, steps: &[Value], flags: &[&str]) -> Ran {
    project.with(model, &[&["run", "--plan", &plan(project, steps), "--json"], flags].concat())
}

/// Each node as `NAME:STATE`, with those below it in brackets.
pub fn shape(nodes: &Value) -> String {
    let node = |node: &Value| {
        let below = Some(shape(&node["children"]))
            .filter(|children| !children.is_empty())
            .map(|children| format!("[{children}]"));
        format!("{}:{}{}", node["name"].as_str().unwrap(), node["state"].as_str().unwrap(), below.unwrap_or_default())
    };
    nodes.as_array().unwrap().iter().map(node).collect::<Vec<_>>().join(" ")
}

/// Those below the run's own, by what follows its name.
pub fn branches(project: &Project, ran: &Ran) -> String {
    let all = project.git(&["branch", "--format=%(refname:short)"]);
    all.lines().filter_map(|line| line.strip_prefix(&format!("{}.", ran.branch()))).collect::<Vec<_>>().join(" ")
}

pub fn two_by_two() -> [Value; 2] {
    [group("small", &["ants", "bees"]), group("large", &["cows", "deer"])]
}

#[test]
fn a_nested_plan_unfolds_into_branches_and_folds_into_one_with_a_proof_at_each_level() {
    let project = project();
    let model = diligent();
    let before = project.fingerprint();
    let ran = together(&project, &model, &two_by_two(), &["--jobs", "4"]).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "ants bees cows deer");
    assert_eq!(
        shape(&ran.result()["tree"]),
        "small:merged[ants:merged bees:merged] large:merged[cows:merged deer:merged]"
    );
    assert_eq!(branches(&project, &ran), "large large.cows large.deer small small.ants small.bees");
    let main = project.git(&["rev-parse", "main"]);
    assert!(ran.events("spawned").iter().all(|event| event["base"] == main), "all six start before any is merged");
    for merged in ran.events("merged") {
        project.devagent(&["proof", "check", merged["commit"].as_str().unwrap()]).exits(0);
    }
    let tokens = |node: &Value| node["tokens"].as_u64().unwrap();
    let usage = &ran.result()["usage"];
    let total = usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap();
    assert_eq!(ran.result()["tree"].as_array().unwrap().iter().map(tokens).sum::<u64>(), total);
    assert_eq!((model.requests().len(), project.fingerprint()), (8, before));

    project.devagent(&["status"]).says("├─ small").says("│  └─ bees").says("merged, passed");
    assert_eq!(project.devagent(&["status", "--all", "--json"]).lines().len(), 1);
    let node = format!("{}.small.ants", ran.branch());
    project.devagent(&["show", "--run", &node]).says("+++ b/ants.txt");
    project.devagent(&["apply", "--run", &node]).exits(2).says("driven as a whole");
    project.devagent(&["clean"]).exits(0);
    assert_eq!(
        (branches(&project, &ran).as_str(), project.git(&["for-each-ref", "refs/devagent/run-*/*"]).as_str()),
        ("", "")
    );
    project.devagent(&["apply"]).exits(0).says("ants.txt, bees.txt, cows.txt, deer.txt");
}

#[test]
fn one_job_is_enough_for_any_tree_and_the_depth_can_be_limited() {
    let project = project();
    let model = diligent();
    let ran = together(&project, &model, &two_by_two(), &["--jobs", "1"]).ends(0, "passed");
    assert_eq!(project.git(&["rev-list", "--merges", &ran.branch()]), "", "each starts from the one before");
    let ran = together(&project, &model, &two_by_two(), &["--jobs", "2", "--max-depth", "1"]).exits(0);
    assert_eq!(branches(&project, &ran), "large-cows large-deer small-ants small-bees");
    let ran = together(&project, &model, &two_by_two(), &["--jobs", "2", "--max-depth", "0"]).exits(0);
    assert_eq!((branches(&project, &ran).as_str(), notes(&project, &ran).as_str()), ("", "ants bees cows deer"));
}

#[test]
fn a_failed_child_stops_only_what_depends_on_it_and_an_answer_reaches_it_two_levels_down() {
    let model = ScriptedModel::with(|request| match role(request) {
        "planner" => Turn::call("finish", json!({"cause": "It shouts", "approach": "Whisper"})),
        _ if subject(request) == "bees" && !said(request, "user").contains("be gentle") => writes(request, "BROKEN\n"),
        _ => writes(request, "fine\n"),
    });
    let project = project();
    let mut hives = note("hives");
    hives["after"] = json!(["small"]);
    let ran =
        together(&project, &model, &[group("small", &["ants", "bees"]), hives, note("cats")], &["-j", "4"]).exits(3);
    assert_eq!(shape(&ran.result()["tree"]), "small:waiting[ants:merged bees:waiting] hives:pending cats:merged");
    assert_eq!(notes(&project, &ran), "cats");
    project.devagent(&["status"]).says("step bees: the same defect came back").says("replan: Whisper");
    project.devagent(&["approve"]).exits(1).says("no change that could be approved");
    let ran = project.devagent(&["answer", "be", "gentle", "--json"]).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "ants bees cats hives");
}

#[test]
fn a_child_that_needs_approval_is_merged_only_once_a_person_gives_it() {
    let project = project();
    let model = diligent();
    let mut ants = note("ants");
    ants["kind"] = json!("feature");
    let ran = together(&project, &model, &[ants, note("bees")], &["-j", "2", "--yes"]).exits(3);
    assert_eq!((standings(&ran).as_str(), notes(&project, &ran).as_str()), ("waiting done", "bees"));
    assert_eq!(ran.result()["questions"][0]["cause"], "approval");
    let ran = project.devagent(&["approve", "--json"]).ends(0, "passed");
    assert_eq!((notes(&project, &ran).as_str(), model.requests().len()), ("ants bees", 4));
}

#[test]
fn a_blocked_child_gets_a_detour_from_its_parents_planner() {
    let model = ScriptedModel::with(|request| match role(request) {
        "reviser" => {
            let step = json!({"name": "hives", "goal": "Write hives", "kind": "docs", "files": [{"path": "hives.txt", "new": true}]});
            Turn::call("finish", json!({"decision": "detour", "reason": "Hives come first", "steps": [step]}))
        }
        _ if subject(request) == "bees" && !said(request, "user").contains("Hives come first") => {
            Turn::call("finish", json!({"status": "blocked", "summary": "There is no hive"}))
        }
        _ => writes(request, "fine\n"),
    });
    let project = project();
    let ran = together(&project, &model, &[note("ants"), note("bees")], &["-j", "2"]).exits(0);
    assert_eq!(shape(&ran.result()["tree"]), "ants:merged hives:merged bees-2:merged");
    assert!(openings(&model, "reviser")[0].contains("There is no hive"));
}

#[test]
fn a_parents_reviewer_sends_a_subtree_back() {
    let model = ScriptedModel::with(|request| {
        let opening = said(request, "user");
        match role(request) {
            "reviewer" if opening.contains("Its steps are done") && !opening.contains("b/small.txt") => {
                Turn::call("finish", json!({"verdict": "reject", "summary": "There is no overview"}))
            }
            "reviewer" => Turn::call("finish", json!({"verdict": "approve", "summary": "Good"})),
            _ => writes(request, "fine\n"),
        }
    });
    let project = project();
    let plan = plan(&project, &[group("small", &["ants", "bees"]), note("cats")]);
    let ran = project.reviewed(&model, &["run", "--plan", &plan, "-j", "3"]).exits(0);
    assert_eq!((notes(&project, &ran).as_str(), ran.events("inspected").len()), ("ants bees cats small", 2));
    assert!(
        model
            .requests()
            .iter()
            .any(|request| is_retry(request) && said(request, "user").contains("There is no overview"))
    );
}

#[test]
fn cancelling_a_node_stops_all_below_it_and_steering_reaches_the_others() {
    let model = ScriptedModel::with(|request| match subject(request).as_str() {
        _ if role(request) == "reviser" => writes(request, ""),
        "ants" | "bees" => Turn::hang(),
        _ if !said(request, "user").contains("be brief") => Turn::shell(&format!("sleep 0.2; echo {}", turns(request))),
        _ => Turn::write("cats.txt", "brief").and(Turn::finish()),
    });
    let project = project();
    let plan = plan(&project, &[group("small", &["ants", "bees"]), note("cats")]);
    let child = project.command_with(&model, &["run", "--plan", &plan, "-j", "3", "--json"]).spawn().unwrap();
    let driver = std::thread::spawn(|| Ran::after(child));
    wait_until("all three have begun", || openings(&model, "builder").len() == 3);
    project.devagent(&["cancel", "owls"]).exits(2).says("small.ants");
    project.devagent(&["cancel", "small"]).exits(0);
    project.devagent(&["steer", "be", "brief"]).exits(0);
    let ran = driver.join().unwrap().exits(3);
    assert_eq!(shape(&ran.result()["tree"]), "small:cancelled[ants:cancelled bees:cancelled] cats:merged");
    let ran = project.devagent(&["answer", "skip", "--json"]).exits(0);
    assert_eq!(notes(&project, &ran), "cats");
}

#[test]
fn the_children_share_one_budget_and_go_on_when_it_is_raised() {
    let project = project();
    let model = diligent();
    let steps = ["ants", "bees", "cats", "dogs", "eels", "foxes"].map(note);
    let ran = together(&project, &model, &steps, &["-j", "6", "--max-tokens", "5000"]).exits(3);
    let usage = &ran.result()["usage"];
    let total = usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap();
    assert!(ran.result()["reason"] == "budget_spent" && (2000..=5000).contains(&total), "{ran}");
    let ran = project.devagent(&["resume", "--max-tokens", "900000", "--json"]).ends(0, "passed");
    assert_eq!((notes(&project, &ran).as_str(), model.requests().len()), ("ants bees cats dogs eels foxes", 12));
}

#[test]
fn a_tree_that_is_killed_again_and_again_loses_no_leaf_and_pays_for_no_stored_reply_twice() {
    let project = project();
    let model = diligent();
    let mut command =
        project.command_with(&model, &["run", "--plan", &plan(&project, &two_by_two()), "-j", "4", "--json"]);
    let mut replies = 0;
    for last in ["spawned", "tool_finished", "checkpointed", "child_finished", "merged", "merged"] {
        let mut child = command.spawn().unwrap();
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap())).map(Result::unwrap);
        let mut count = |line: &String| replies += usize::from(line.contains(r#""type":"model_replied""#));
        lines.by_ref().inspect(&mut count).find(|line| line.contains(&format!(r#""type":"{last}""#)));
        child.kill().unwrap();
        lines.for_each(|line| count(&line));
        child.wait().unwrap();
        command = project.command(&["resume", "--json"]);
    }
    let ran = Ran::of(&mut command).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "ants bees cows deer");
    assert!(replies + ran.events("model_replied").len() <= 8);
}

#[test]
fn a_tree_can_be_rewound_and_built_again() {
    let project = project();
    let model = diligent();
    let mut bees = note("bees");
    bees["after"] = json!(["ants"]);
    let mut cats = note("cats");
    cats["after"] = json!(["ants"]);
    together(&project, &model, &[note("ants"), bees, cats], &["-j", "2"]).exits(0);
    let ran = project.devagent(&["rewind", "ants", "--json"]).exits(0);
    assert_eq!(notes(&project, &ran), "ants");
    let ran = project.devagent(&["resume", "--json"]).exits(0);
    assert_eq!(shape(&ran.result()["tree"]), "ants:merged bees-2:merged cats-2:merged");
}
