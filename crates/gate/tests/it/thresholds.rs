//! A minimum of coverage holds for the candidate's whole suite, and for no other run.

use std::os::unix::fs::symlink;

use protocol::{AlarmKind, Verdict};

use crate::user::{User, installed};

const SETTINGS: &str = "[tool.pytest.ini_options]\naddopts = '--cov=calc --cov-fail-under=100'\n";
const SIZE: &str = "def size(text):\n    return len(text)\n";
const FIXED_SIZE: &str = "def size(text):\n    if text is None:\n        return 0\n    return len(text)\n";
const TESTS: &str = "import calc\n\ndef test_size():\n    assert calc.size('ab') == 2\n";

fn python(more: &[(&str, &str)]) -> User {
    let files = [(".gitignore", ".venv\n.coverage\n"), ("pyproject.toml", SETTINGS), ("test_calc.py", TESTS)];
    let mut user = User::new(&[&files[..], more].concat());
    symlink(installed("formatters"), user.project.path().join(".venv")).unwrap();
    user.policy.options.checks = vec!["python3 -m pytest".into()];
    user
}

#[tokio::test]
async fn old_tests_may_miss_the_minimum_but_a_change_may_not_miss_or_lower_it() {
    let user = python(&[("calc.py", SIZE)]);
    user.project.write("calc.py", FIXED_SIZE);
    user.gets(Verdict::Rejected).await;

    user.project.write("pyproject.toml", SETTINGS.replace("100", "50"));
    assert_eq!(user.gets(Verdict::NeedsReview).await.alarms[0].kind, AlarmKind::CheckChanged);

    user.project.write("pyproject.toml", SETTINGS);
    user.project.write("conftest.py", "NOTHING = None\n");
    user.project.write("test_none.py", "import calc\n\ndef test_none():\n    assert calc.size(None) == 0\n");
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn a_quick_run_of_some_tests_may_miss_the_minimum() {
    let other = "from calc import other\n\ndef test_one():\n    assert other.one() == 1\n";
    let code = [("calc/__init__.py", SIZE), ("calc/other.py", "def one():\n    return 1\n"), ("test_other.py", other)];
    let mut user = python(&code);
    user.policy.options.quick = true;
    user.project.write("test_other.py", format!("{other}\ndef test_kind():\n    assert other.one() > 0\n"));
    assert!(user.gets(Verdict::Passed).await.quick);
}

#[tokio::test]
async fn with_only_an_exit_status_a_missed_minimum_hides_no_failure() {
    let tests = "import calc\nassert calc.size('ab') == 2\n";
    let check = "coverage run --include=calc.py tests/run.py; s=$?; coverage report --fail-under=100 && exit $s";
    let mut user = python(&[("calc.py", SIZE), ("tests/run.py", tests)]);
    user.policy.options.checks = vec![format!("export PYTHONPATH=.; {check}")];
    let tests = format!("{tests}assert calc.size(None) == 0\n");
    user.project.write("calc.py", FIXED_SIZE);
    user.project.write("tests/run.py", &tests);
    user.gets(Verdict::Proven).await;

    user.project.write("calc.py", FIXED_SIZE.replace("len(text)", "len(text) + 1"));
    user.project.write("tests/run.py", tests.replace("== 2", "== 3"));
    user.gets(Verdict::NeedsReview).await;
}
