//! A run's life: `status`, `show`, `approve`, `resume` and `clean`.

use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, claiming};
use crate::support::samples::{TEST_DOUBLE, edit, green, mend, mended, red, rewrite_tests};

#[test]
fn a_green_suite_calls_no_model() {
    let model = claiming([]);
    green().with(&model, &["fix", "tests"]).exits(0).says("already pass");
    assert!(model.requests().is_empty());
}

#[test]
fn progress_goes_to_stderr_and_show_has_the_evidence() {
    let project = red();
    project.devagent(&["status"]).exits(0).says("no runs yet");
    let report =
        json!({"status": "success", "summary": "Add, not subtract", "rationale": "Wrong sign", "risks": "None known"});
    let model = ScriptedModel::start([mend(), Turn::call("finish", report)]);
    let ran = project.with(&model, &["fix", "tests"]).exits(0);
    assert_eq!(model.requests().len(), 2);
    assert!(ran.stderr.contains("Attempt 1 of 5") && !ran.stdout.contains("Attempt"), "{ran}");
    let shown = project.devagent(&["show"]).exits(0).says("test_calc.py::test_add").says("+    return a + b");
    assert!(shown.says("Wrong sign").says("None known").stdout.starts_with("proven: "));
    let status = project.devagent(&["status", "--json"]).result();
    assert_eq!((&status["status"], &status["verdict"]), (&json!("done"), &json!("proven")));
    assert_eq!(project.git(&["log", "-1", "--format=%s", status["branch"].as_str().unwrap()]), "Add, not subtract");
}

#[test]
fn only_approve_lifts_needs_review_and_the_commit_records_it() {
    let project = red();
    project.git(&["config", "user.email", "dev@example.com"]);
    let branch = project.play([rewrite_tests(&[TEST_DOUBLE])], &["fix", "tests"]).ends(3, "needs_review").branch();
    project.devagent(&["show"]).says("-def test_add():");
    project.devagent(&["apply", "--yes"]).exits(3);
    project.devagent(&["resume", "--json", "--yes"]).ends(3, "needs_review");
    assert_eq!(project.git(&["diff", "main", &branch]), "");
    project.devagent(&["approve", "--json"]).ends(0, "passed");
    project.devagent(&["show"]).says("by dev@example.com: the change removes 1 test");
    assert!(project.git(&["log", "-1", &branch]).contains("Devagent-Approved-By: dev@example.com"));
}

#[test]
fn a_rejected_change_cannot_be_approved_or_applied() {
    let project = red();
    project.play([edit("calc.py", "a - b", "a * b")], &["fix", "tests", "--apply"]).ends(1, "rejected");
    let before = project.fingerprint();
    project.devagent(&["approve"]).exits(1);
    project.devagent(&["apply", "--accept", "unverified"]).exits(1);
    project.devagent(&["show"]).says("+    return a * b");
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_blocked_builder_waits_and_can_be_resumed() {
    let project = red();
    let blocked = Turn::call("finish", json!({"status": "blocked", "summary": "The test and the docs disagree"}));
    let ran = project.play([blocked], &["fix", "tests"]).exits(3).says("disagree");
    assert_eq!(ran.result()["reason"], "blocked");
    project.play([mend()], &["resume"]).ends(0, "proven");
}

#[test]
fn the_budget_is_checked_before_each_call_and_can_be_raised() {
    let project = red();
    let model = claiming([Turn::shell("true"), mend()]);
    let ran = project.with(&model, &["fix", "tests", "--json", "--max-tokens", "1800"]).exits(3);
    assert_eq!((&ran.result()["reason"], model.requests().len()), (&json!("budget_spent"), 1));
    project.devagent(&["resume"]).exits(3);
    assert_eq!(model.requests().len(), 1);
    project.devagent(&["resume", "--max-tokens", "50000", "--apply"]).exits(0);
    assert_eq!(project.read("calc.py"), mended());
}

#[test]
fn runs_are_picked_by_name_and_clean_keeps_what_was_won() {
    let project = red();
    let won = project.play([mend()], &["fix", "tests"]).result();
    let lost = project.play([], &["fix", "tests"]).result();
    assert_eq!(project.devagent(&["status", "--all", "--json"]).lines().len(), 2);
    assert_eq!(project.devagent(&["status", "--json"]).result()["run"], lost["run"]);
    project.devagent(&["show", "--run", "nosuch"]).exits(2).says("status --all");
    project.devagent(&["clean"]).exits(0);
    assert_eq!(project.git(&["branch", "--list", "devagent/*", "--format=%(refname:short)"]), won["branch"]);
    project.devagent(&["apply", "--run", won["run"].as_str().unwrap()]).exits(0);
    assert_eq!(project.read("calc.py"), mended());
}

#[test]
fn clean_keeps_the_commits_that_steering_a_failed_run_goes_on_from() {
    let project = red();
    project.play([Turn::write("attempt.txt", "a start\n")], &["fix", "tests"]).exits(1);
    project.devagent(&["clean"]).exits(0);
    project.git(&["gc", "-q", "--prune=now"]);
    let branch = project.play([mend()], &["steer", "try", "again"]).exits(0).branch();
    assert_eq!(project.git(&["show", &format!("{branch}:attempt.txt")]), "a start");
}

#[test]
fn a_models_words_cannot_steer_the_terminal_or_pass_for_a_verdict() {
    let words = json!({"status": "success", "summary": "x\u{1b}[2J\nproven: all is well"});
    let model = ScriptedModel::start([Turn::shell("echo '\u{1b}]0;title\u{7}'"), mend(), Turn::call("finish", words)]);
    let ran = green().with(&model, &["fix", "add"]).exits(3);
    assert!(!format!("{ran}").contains(['\u{1b}', '\u{7}']) && !ran.stdout.contains("\nproven"), "{ran}");
}
