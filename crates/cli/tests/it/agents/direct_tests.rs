//! The tests that direct mode writes: for code as it is, and for a bug as it is reported.

use testkit::Project;

use crate::agents::direct::toolless;
use crate::support::driver::{Driver, Ran};

const POST: &str = r#"from datetime import date


def postage(grams):
    """In cents."""
    if grams <= 0:
        raise ValueError("no weight")
    return 85 if grams < 500 else 420


def clock(seconds):
    return f"{seconds // 60}:{seconds % 60}"


def is_late(due):
    return due < date.today()


def eve(day):
    Box.note()
    return date(day.year - 1, 12, 31)


class Box:
    def size(self):
        return 1

    @staticmethod
    def note():
        open("trace.txt", "w").close()
"#;
const OLD_TESTS: &str = "from shop.post import clock\n\n\ndef test_clock():\n    assert clock(70) == \"1:10\"\n";
const PADDED: &str = "def clock(seconds):\n    return f\"{seconds // 60}:{seconds % 60:02}\"";
const REPORT: &str = "`clock` gives 2:5 for 125, and should give 2:05";

fn shop() -> Project {
    Project::new(&[("shop/__init__.py", ""), ("shop/post.py", POST), ("tests/test_post.py", OLD_TESTS)])
}

fn ask(project: &Project, request: &str, replies: &[&str]) -> Ran {
    project.with(&toolless(replies), &["run", request, "--json", "--apply"])
}

#[test]
fn the_models_wrong_answers_are_replaced_and_the_limits_that_it_missed_are_found() {
    let project = shop();
    let request = "Write unit tests for `postage` in shop/post.py, in tests/test_price.py.";
    ask(&project, request, &["assert postage(20) == 7\nassert postage(__import__('os').getpid())"]).ends(0, "passed");
    let tests = project.read("tests/test_price.py");
    assert!(tests.starts_with("import pytest\n\nfrom shop.post import postage\n\n\ndef test_postage():\n"), "{tests}");
    for case in ["postage(20) == 85", "postage(499) == 85", "postage(500) == 420", "ValueError):\n        postage(0)"] {
        assert!(tests.contains(case), "{case} is not in {tests}");
    }
    assert!(!tests.contains("getpid"), "{tests}");
    assert_eq!(project.read("shop/post.py"), POST);
}

#[test]
fn tests_join_those_of_a_named_file_and_what_the_function_wrote_is_dropped() {
    let project = shop();
    let replies = ["assert eve(datetime.date(2020, 5, 1))\nassert clock(61)"];
    ask(&project, "Add tests for `eve` and `clock` to test_post.py", &replies).ends(0, "passed");
    let tests = project.read("tests/test_post.py");
    for part in [OLD_TESTS, "def test_clock_too():", "eve(date(2020, 5, 1)) == date(2019, 12, 31)"] {
        assert!(tests.contains(part), "{part} is not in {tests}");
    }
    assert_eq!(tests.matches("import clock").count(), 1, "{tests}");
    assert!(!project.path().join("trace.txt").exists());
}

#[test]
fn the_tests_of_a_packages_own_function_are_named_after_it() {
    let project =
        Project::new(&[("shop/__init__.py", POST), ("tests/test_old.py", "def test_old():\n    import shop\n")]);
    ask(&project, "Write tests for `postage`", &["assert postage(20)"]).ends(0, "passed");
    assert!(project.read("tests/test_postage.py").contains("from shop import postage\n"));
}

#[test]
fn a_person_is_asked_where_no_sound_test_can_be_made() {
    let cases = [
        ("Write tests for `postage`", "assert postage() == 1", "notice 0 of"),
        ("Write tests for `is_late`", "assert is_late(date(2020, 1, 1))", "date.today"),
        ("Write tests for `size`", "assert size()", "outside classes"),
        ("Write tests for `postage` in ../test_out.py", "assert postage(1)", "could not be saved"),
    ];
    for (request, reply, why) in cases {
        ask(&shop(), request, &[reply]).exits(3).says(why);
    }
}

#[test]
fn tests_that_no_check_runs_are_not_done() {
    for check in ["pytest tests/test_post.py", "test -d shop"] {
        let args = ["run", "Write tests for `postage`", "--json", "--check", check];
        shop().with(&toolless(&["assert postage(1)"]), &args).exits(3).says("no check is seen to run");
    }
}

#[test]
fn a_reports_example_becomes_the_test_that_proves_the_fix() {
    let project = shop();
    let harmless = "def clock(seconds):\n    return \"%d:%d\" % divmod(seconds, 60)";
    let replies = ["assert clock(125) == '2:5'", "assert clock(125) == '2:05'", harmless, PADDED];
    let ran = project.with(&toolless(&replies), &["fix", REPORT, "--json", "--apply"]).ends(0, "proven");
    assert_eq!((ran.events("test_tried").len(), ran.events("candidate_tried").len()), (2, 2));
    assert!(project.read("tests/test_clock.py").ends_with("as_reported():\n    assert clock(125) == \"2:05\"\n"));
    assert!(project.read("shop/post.py").contains(PADDED));
}

#[test]
fn an_example_that_the_model_made_up_proves_nothing() {
    let replies = ["assert clock(125) == '02:05'", "assert clock(2) == '2:05'", "assert clock(125) == 125", PADDED];
    let ran = shop().with(&toolless(&replies), &["fix", REPORT, "--json"]).ends(3, "passed");
    assert!(
        ran.events("test_tried").iter().all(|event| event["outcome"] == "it is not the request's example"),
        "{ran}"
    );
}
