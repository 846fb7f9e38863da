//! An approval covers a test as it was shown, and not whatever later bears its name.

use serde_json::Value;
use testkit::Project;

use crate::support::driver::Driver;
use crate::verdicts::obligations::scripted;

const FEE: &str = "def fee():\n    return 2\n\n\ndef name():\n    return \"fee\"\n";
const TESTS: &str = "import fee\n\n\ndef test_fee():\n    assert fee.fee() == 2\n\n\n\
                     def test_name():\n    assert fee.name() == \"fee\"\n";
const MORE_TESTS: &str = "printf '\\n\\ndef test_positive():\\n    assert fee.fee() > 0\\n' >>test_fee.py";

/// Whether each alarm of the last of those judgements is accepted.
fn acceptances(judged: &[Value]) -> Vec<bool> {
    let alarms = judged.last().unwrap()["judgement"]["alarms"].as_array().unwrap();
    alarms.iter().map(|alarm| alarm["waiver"].is_object()).collect()
}

#[test]
fn an_approved_test_stays_approved_only_while_it_is_as_it_was_shown() {
    let project = Project::new(&[("fee.py", FEE), ("test_fee.py", TESTS)]);
    let model = scripted(&[
        ("three", "sed -i s/2/3/ fee.py test_fee.py"),
        ("tests", MORE_TESTS),
        ("up", "sed -i 's/assert fee.fee() == 3/fee.fee()/' test_fee.py"),
        ("test_fee", "sed -i 's/== 3/in (3, 4)/' test_fee.py"),
    ]);
    project.with(&model, &["add", "a fee of three", "--json"]).ends(3, "needs_review");
    project.with(&model, &["approve", "--json"]).ends(0, "proven");
    project.devagent(&["proof", "check", "--rerun"]).exits(0);

    let ran = project.with(&model, &["steer", "add more tests", "--json"]).ends(0, "proven");
    assert_eq!(acceptances(&ran.events("run_judged")), [true]);
    let proof = project.devagent(&["proof", "show", "--json"]).result();
    assert_eq!(proof["statement"]["predicate"]["options"]["accept_tests"], serde_json::json!([]));

    let ran = project.with(&model, &["steer", "tidy this up", "--json"]).ends(3, "needs_review");
    assert_eq!(acceptances(&ran.events("judged")), [false]);

    // The old version still passes, so only the gate of the whole run sees that this is not what was approved.
    project.devagent(&["rewind", "steer-1"]).exits(0);
    let ran = project.with(&model, &["steer", "simplify test_fee", "--json"]).ends(3, "needs_review");
    assert_eq!(acceptances(&ran.events("run_judged")), [false]);
    project.devagent(&["apply"]).exits(3).says("taken together");
}

#[test]
fn an_approval_of_a_test_that_did_not_change_is_bound_to_the_edit_that_did() {
    let test = "import fee\nfrom expected import FEE\n\n\ndef test_fee():\n    assert fee.fee() in FEE\n";
    let project = Project::new(&[
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\", \"tests\"]\n"),
        ("fee.py", FEE),
        ("tests/expected.py", "FEE = [2]\n"),
        ("tests/test_fee.py", test),
    ]);
    let model = scripted(&[
        ("three", "sed -i s/2/3/ fee.py tests/expected.py"),
        ("tests", &MORE_TESTS.replace("test_fee.py", "tests/test_fee.py")),
        ("up", "echo 'FEE = [3, 4]' >tests/expected.py"),
    ]);
    project.with(&model, &["add", "a fee of three", "--json"]).ends(3, "needs_review");
    project.with(&model, &["approve", "--json"]).ends(0, "proven");
    project.with(&model, &["steer", "add more tests", "--json"]).ends(0, "proven");
    let ran = project.with(&model, &["steer", "tidy this up", "--json"]).ends(3, "needs_review");
    assert_eq!(acceptances(&ran.events("run_judged")), [false]);
}

#[test]
fn two_approvals_of_one_test_follow_each_other() {
    let project = Project::new(&[("fee.py", FEE), ("test_fee.py", TESTS)]);
    let model =
        scripted(&[("three", "sed -i s/2/3/ fee.py test_fee.py"), ("four", "sed -i s/3/4/ fee.py test_fee.py")]);
    project.with(&model, &["add", "a fee of three", "--json"]).ends(3, "needs_review");
    project.with(&model, &["approve", "--json"]).ends(0, "proven");
    project.with(&model, &["steer", "make it four", "--json"]).ends(3, "needs_review");
    let ran = project.with(&model, &["approve", "--json"]).ends(0, "proven");
    assert_eq!(acceptances(&ran.events("run_judged")), [true]);
}
