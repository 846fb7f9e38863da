//! `eval report`, `compare` and `review`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use testkit::Project;

use super::{MEND, command, dataset, eval, run};
use crate::support::driver::Ran;

/// Level 1 tasks: `s` is solved, `f` a false done, and any other letter unsolved.
fn write_results(project: &Project, name: &str, ends: &str) {
    let task = |(at, end)| json!({"id": format!("t{at}"), "level": 1, "solved": end == 's', "false_done": end == 'f'});
    let tasks: Vec<_> = ends.chars().enumerate().map(task).collect();
    project.write(name, format!("\u{feff}{:#}", json!({"tasks": tasks})).replace('\n', "\r\n"));
}

fn met(report: &Value, target: &str) -> Value {
    report["targets"].as_array().unwrap().iter().find(|row| row["target"] == target).unwrap()["met"].clone()
}

#[test]
fn a_target_is_met_not_met_or_not_measured() {
    let project = dataset(&[]);
    write_results(&project, "results.json", "sssssssssf");
    let report = eval(&project, &["report", "--json"]).exits(0).result();
    let targets = ["over 70% of Level 1 solved", "over 90% of Level 1 solved", "no critical vulnerability"];
    assert_eq!(targets.map(|target| met(&report, target)), [json!(true), json!(false), json!(null)]);
    let page =
        eval(&project, &["report", "--format", "md"]).exits(0).says("██████████████████░░ 9 of 10, 90% (60 to 98%)");
    page.says("| Money, in all | not measured |").says("| reviews over 3.5 of 5 | not measured | not measured |");

    project.write("cut.json", &project.read("results.json")[..90]);
    eval(&project, &["report", "cut.json"]).exits(2).says("cut.json cannot be used");
    eval(&project, &["report", "--output", "./results.json"]).exits(2).says("would replace");
}

#[test]
fn an_agents_text_stays_text_in_the_page() {
    let project = dataset(&[]);
    let text = "<script>alert(1)</script>\n```\n# Solved | \u{1b}[2J";
    let task = json!({"id": text, "level": 2, "solved": false, "false_done": true, "diff": format!("+{text}"), "reason": text});
    project.write("results.json", json!({"agent": {"name": text}, "tasks": [task]}).to_string());
    eval(&project, &["report", "--output", "page.html"]).exits(0);
    let html = project.read("page.html");
    assert!(html.contains("+&lt;script&gt;") && html.contains("<svg"), "{html}");
    assert!(!["<script", "\u{1b}", "src=", "href="].iter().any(|markup| html.contains(markup)), "{html}");
    eval(&project, &["report"]).exits(0).says("````diff\n+<script>").says("Not solved: \\<script\\>");
}

#[test]
fn a_comparison_pairs_the_tasks() {
    let project = dataset(&[]);
    write_results(&project, "a.json", "uuuuufs");
    write_results(&project, "b.json", "ssssssss");
    let found = eval(&project, &["compare", "a.json", "b.json", "--json"]).exits(0).result();
    assert_eq!((&found["gained"], &found["lost"], &found["left_out"]), (&json!(6), &json!(0), &json!(["t7"])));
    assert_eq!(found["changed"][5], json!({"id": "t5", "a": "false done", "b": "solved"}));
    eval(&project, &["compare", "b.json", "a.json"])
        .exits(0)
        .says("loses 6. That is unlikely to be chance (sign test, p = 0.031)");
    eval(&project, &["compare", "a.json", "a.json"]).exits(0).says("No task ended differently");
}

#[test]
fn reviewers_rate_blind_and_their_agreement_is_shown() {
    let project = dataset(&["one"]);
    run(&project, &format!("{MEND}; echo 'def test_own(): pass' >tests/test_own.py"), &[]).exits(0);
    let sit = |name: &str, typed: &str| {
        let mut child = command(&project, &["review", "--reviewer", name]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
        Ran::after(child)
    };
    // These are the test's own ratings: it gives the agent's patch, which leaves `double` alone, the higher ones.
    let rate = |name: &str, [agent, reference]: [&str; 2]| {
        let shown = sit(name, "q\n").exits(0).says("Patch 1 of 2").stderr;
        assert!(!["agent", "reference", "test_own", "index "].iter().any(|word| shown.contains(word)), "{shown}");
        let [first, second] = if shown.contains("+    return 2 * a") { [reference, agent] } else { [agent, reference] };
        sit(name, &format!("{first}\r\n6 6 6 6\n")).exits(2).says("not four ratings");
        sit(name, second).exits(0).says("Patch 1 of 1").says("0 left");
    };
    rate("first", ["4 4 4 4", "1,1,1,1"]);
    assert_eq!(met(&eval(&project, &["report", "--json"]).result(), "reviews over 3.5 of 5"), json!(null));
    rate("second", ["4444", "2 1 1 1"]);
    let found = eval(&project, &["review", "--json"]).exits(0).result();
    assert_eq!(found["criteria"][1], json!({"name": "correctness", "agent": 4.0, "reference": 1.0, "agreement": 1.0}));
    eval(&project, &["review"]).exits(0).says("4.00   1.50       0.89");
    assert_eq!(met(&eval(&project, &["report", "--json"]).result(), "reviews over 3.5 of 5"), json!(true));
    sit("../first", "").exits(2).says("no name");
}
