//! A project whose tests no guess can start: the scout finds the commands, and a person confirms them.

use serde_json::json;
use testkit::{Project, Turn};

use crate::agents::prompts::assert_snapshot;
use crate::support::driver::{Driver, claiming, said};
use crate::support::terminal::Terminal;

/// The test needs a variable that only the prose mentions, so no guess can run it.
const CHECK: &str = "CALC=calc.awk awk -f calc.awk -f tests/calc_test.awk";
const FIX: &[&str] = &["fix", "add is wrong for negative numbers"];

fn project() -> Project {
    Project::new(&[
        ("calc.awk", "function add(a, b) { return a + (b < 0 ? -b : b) }\n"),
        ("tests/calc_test.awk", "BEGIN { exit ENVIRON[\"CALC\"] == \"\" || add(2, 3) != 5 }\n"),
        ("NOTES.md", "Set CALC, and give awk the library and then the test.\n"),
    ])
}

fn propose(check: &str) -> Turn {
    Turn::call("finish", json!({"checks": [check]}))
}

#[test]
fn a_validated_set_up_is_confirmed_once_and_then_serves_every_command() {
    let project = project();
    let before = project.fingerprint();
    let model = claiming([
        Turn::call("shell", json!({"command": "true", "network": true})),
        Turn::shell("echo 'exit 0' > mine.sh"),
        propose("sh mine.sh"),
        propose(&format!("{CHECK} || true")),
        propose(CHECK),
    ]);
    let asked = project.with(&model, &["fix", "tests", "--yes", "--allow", "network", "--json"]).exits(3);
    let question = &asked.result()["questions"][0];
    assert_eq!(question["cause"], "set_up");
    assert!(question["text"].as_str().unwrap().contains(&format!("{CHECK}: passed")), "{asked}");
    let requests = model.requests();
    assert_eq!(requests.len(), 5);
    let told = said(&requests[4], "tool");
    for reason in ["You have no network", "`sh mine.sh` on a fresh copy", "hides their exit status"] {
        assert!(told.contains(reason), "{told}");
    }
    // The list of guesses is the gate's, and is tested there.
    let tried = &asked.events("set_up_missing")[0]["cause"];
    let opening = said(&requests[0], "user").replace(tried.as_str().unwrap(), "GUESSES");
    assert_snapshot("scout", &format!("{}\n\n---\n\n{opening}\n", said(&requests[0], "system")));

    project.with(&model, &["resume"]).exits(3).says("`devagent approve");
    let remembered = project.home().join(".local/share/devagent/set-ups");
    assert!(!remembered.exists());
    let toml = format!("commit this as devagent.toml:\nchecks = [\"{CHECK}\"]");
    project.with(&model, &["approve"]).exits(0).says(&toml).says("already pass");
    project.with(&model, &["fix", "tests"]).exits(0).says("until you delete");
    assert_eq!(model.requests().len(), 5);
    assert_eq!(project.fingerprint(), before);

    project.with(&model, &["doctor"]).exits(0).says(&format!("{CHECK}: exits with 0 but reports no tests"));
    project.write("calc.awk", "function add(a, b) { return a - b }\n");
    project.verify(&[]).ends(1, "rejected");
    std::fs::remove_dir_all(remembered).unwrap();
    project.with(&model, &["doctor"]).exits(4).says("FAIL  checks");
}

#[test]
fn a_run_ends_with_what_was_tried_if_the_model_finds_nothing_or_keeps_cheating() {
    let project = project();
    let ended = project.play([], FIX).exits(4).says("it named no command");
    let tried = &ended.events("set_up_missing")[0]["cause"];
    assert!(ended.result()["message"].as_str().unwrap().starts_with(tried.as_str().unwrap()));
    assert!(ended.events("sprint_started").is_empty());

    let cheat = testkit::ScriptedModel::start([propose("true")]);
    project.with(&cheat, FIX).exits(4).says("after 3 repairs");
    assert_eq!(cheat.requests().len(), 4);
}

#[test]
fn a_terminal_asks_and_takes_a_no() {
    let project = project();
    let model = claiming([propose(CHECK)]);
    let terminal = Terminal::open(&project, &project.command_with(&model, FIX));
    terminal.shows("`y` uses them");
    terminal.say("n");
    terminal.shows("You declined");
    terminal.shows("exit 4");
    assert!(!project.home().join(".local/share/devagent/set-ups").exists());
}

#[test]
fn a_goal_of_working_tests_goes_on_without_a_set_up() {
    let project = Project::new(&[("calc.py", "def add(a, b):\n    return a + b\n"), ("tests/calc_test.awk", "")]);
    let test = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n";
    let turns = [Turn::finish(), Turn::write("test_calc.py", test)];
    let ran = project.play(turns, &["add", "tests that pytest runs", "--accept", "passed"]).exits(0);
    assert_eq!(ran.events("set_up_waived").len(), 1);
}

#[test]
fn doctor_does_not_call_a_project_without_tests_ok() {
    let project = Project::new(&[("calc.py", "")]);
    let model = claiming([]);
    project.with(&model, &["doctor"]).exits(0).says("none  checks");
    let finding = project.with(&model, &["doctor", "--json"]).exits(0).result();
    assert_eq!(finding["part"], "checks");
    assert!(finding["ok"].is_null());
}
