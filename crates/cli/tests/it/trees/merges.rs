//! The fold: changes that hold alone, and conflict or clash together.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, said};
use crate::support::roadmaps::{is_retry, notes, openings, project, subject, turns, writes};
use crate::trees::nodes::{note, together};

/// Each command is one turn, after which the builder claims success.
fn shelling(commands: impl Fn(&Value) -> String + Send + 'static) -> ScriptedModel {
    ScriptedModel::with(
        move |request| if turns(request) == 0 { Turn::shell(&commands(request)) } else { Turn::finish() },
    )
}

/// Every commit that a branch of the run has ever been on passes the check.
fn assert_never_red(project: &Project, ran: &Ran, check: &str) {
    for event in [ran.events("merged"), ran.events("checkpointed")].concat() {
        let commit = event["commit"].as_str().unwrap();
        project.sh(&format!("cd $(mktemp -d -p ../scratch); git -C ../../project archive {commit} | tar x; {check}"));
    }
}

#[test]
fn conflicts_go_back_one_at_a_time_with_both_goals_and_no_marker_gets_through() {
    let model = shelling(|request| match said(request, "user") {
        opening if opening.contains("markers are left") => "sed -i '/^[<=>]\\{7\\}/d' README.md".into(),
        _ if is_retry(request) => "true".into(),
        _ => format!("echo {} >>README.md", subject(request)),
    });
    let project = project();
    let ran = together(&project, &model, &["ants", "bees", "cats", "dogs"].map(note), &["-j", "4"]).ends(0, "passed");
    let text = project.git(&["show", &format!("{}:README.md", ran.branch())]);
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    assert_eq!((lines, ran.events("returned").len()), (vec!["Notes.", "ants", "bees", "cats", "dogs"], 3));
    let mend = openings(&model, "builder").into_iter().find(|opening| opening.contains("it conflicts with")).unwrap();
    assert!(
        mend.contains("in README.md")
            && mend.contains("Its own goal: Write")
            && mend.contains("which is merged: Write"),
        "{mend}"
    );
    assert_never_red(&project, &ran, "! grep -q '^<<<' README.md");
}

#[test]
fn a_batch_that_fails_is_split_and_only_the_child_that_clashes_goes_back() {
    // Once there is something to merge, the check is slow enough for the others to queue up behind it.
    let check =
        "if [ $(ls | grep -c txt) = 2 ]; then sleep 3; fi; ! [ -e owls.txt -a -e mice.txt ] || grep -q hidden *.txt";
    let project = Project::new(&[("devagent.toml", &format!("checks = [{check:?}]\n"))]);
    let model = shelling(|request| match subject(request) {
        name if is_retry(request) => format!("echo hidden >{name}.txt"),
        name if name == "owls" || name == "ants" => format!("echo fine >{name}.txt"),
        name => format!("sleep 1; echo fine >{name}.txt"),
    });
    let steps = ["owls", "ants", "bees", "mice", "cats", "dogs"].map(note);
    let ran = together(&project, &model, &steps, &["-j", "6"]).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "ants bees cats dogs mice owls");
    assert!(!ran.events("batch_failed").is_empty(), "{ran}");
    let clashes = ran.events("clashed");
    assert_eq!((clashes.len(), &clashes[0]["mend"]["defect"]["error_type"]), (1, &json!("Clash")));
    assert_never_red(&project, &ran, &check.replace("sleep 3", ":"));
}

#[test]
fn children_that_wait_together_are_gated_and_merged_as_one() {
    let check = "if [ $(ls | grep -c txt) = 2 ]; then sleep 3; fi";
    let project = Project::new(&[("devagent.toml", &format!("checks = [{check:?}]\n"))]);
    let model = ScriptedModel::with(|request| writes(request, "fine\n"));
    let ran =
        together(&project, &model, &["ants", "bees", "cats", "dogs", "eels", "owls"].map(note), &["-j", "6"]).exits(0);
    let mut commits: Vec<Value> = ran.events("merged").iter().map(|event| event["commit"].clone()).collect();
    commits.dedup();
    assert!(commits.len() <= 4 && ran.events("merged").len() == 6, "{ran}");
}

#[test]
fn a_test_that_proved_a_child_must_pass_after_the_merge_though_it_failed_on_the_base() {
    let project = Project::new(&[
        ("rate.py", "RATE = 1\n"),
        ("price.py", "from rate import RATE\n\ndef price():\n    return RATE * 3\n"),
        (
            "test_price.py",
            "from price import price\n\ndef test_price():\n    assert price() == 4\n\ndef test_kind():\n    assert price() > 0\n",
        ),
    ]);
    let model = shelling(|request| match subject(request).as_str() {
        "sum" if is_retry(request) => "sed -i 's/RATE . 4/RATE * 2/' price.py".into(),
        "sum" => "sleep 4; sed -i 's/RATE . 3/RATE * 4/' price.py".into(),
        _ => "echo 'RATE = 2' >rate.py".into(),
    });
    let steps = [
        json!({"name": "sum", "goal": "Mend the sum", "kind": "fix"}),
        json!({"name": "rate", "goal": "Raise the rate"}),
    ];
    let ran = together(&project, &model, &steps, &["-j", "2"]).ends(0, "proven");
    let cause = ran.events("clashed")[0]["mend"]["defect"]["root_cause_analysis"].to_string();
    assert!(cause.contains("proved earlier work no longer passed: test_price.py::test_price"), "{cause}");
    project.devagent(&["apply"]).exits(0);
    assert!(project.read("price.py").contains("RATE * 2"));
}
