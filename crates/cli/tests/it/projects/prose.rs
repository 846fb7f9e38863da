//! A change to prose runs no test, unless a test may read it.

use serde_json::json;
use testkit::{Project, Turn};

use crate::support::driver::Driver;
use crate::support::samples::{green, red};

fn with_documents(files: &[(&str, &str)]) -> Project {
    let project = green();
    project.write("README.md", "Good\n");
    project.write("guide/usage.md", ">>> 1\n1\n");
    for (path, text) in files {
        project.write(path, text);
    }
    project.commit("Document");
    project.write("README.md", "Bad\n");
    project.write("guide/usage.md", ">>> 1\n2\n");
    project
}

#[test]
fn prose_that_nothing_reads_passes_without_a_test() {
    let project =
        with_documents(&[("pyproject.toml", "[project]\nname = 'calc'\nversion = '1'\nreadme = 'README.md'\n")]);
    project.write("test_names.py", "def test_names():\n    assert 'other.md'.isascii()\n");
    project.git(&["add", "test_names.py"]);
    project.git(&["commit", "-m", "Name another document"]);
    let ran = project.verify(&["-v"]).ends(0, "passed").says("no test reads it");
    assert!(!ran.stderr.contains("ran a check"), "{ran}");
    assert_eq!(ran.judgement()["checks"], json!([]));
    project.devagent(&["proof", "check", "--rerun"]).exits(0);
}

#[test]
fn each_way_to_read_prose_makes_the_tests_run() {
    let test = |body: &str| format!("import os, pathlib\n\ndef test_prose():\n    {body}\n");
    let reads = [
        ("test_a.py", test("assert 'Good' in open('README.md').read()")),
        ("test_a.py", test("assert 'Good' in open('READ' + 'ME.md').read()")),
        ("test_a.py", test("assert all('2' not in path.read_text() for path in pathlib.Path('guide').iterdir())")),
        ("test_a.py", test("assert any('Good' in open(name).read() for name in os.listdir() if name[0] == 'R')")),
        ("test_a.py", test("assert os.system('git grep -qi ' + 'dab'[::-1]) != 0")),
        ("pytest.ini", "[pytest]\naddopts = --doctest-glob=usage*\n".to_owned()),
        ("devagent.toml", "checks = ['pytest && grep -q Good READ*']\n".to_owned()),
    ];
    for (path, text) in reads {
        with_documents(&[(path, &text)]).verify(&[]).ends(1, "rejected");
    }
    let by_setting = test("assert 'Good' in open(open('settings.ini').read().split()[-1]).read()");
    with_documents(&[("settings.ini", "text = README.md\n"), ("test_a.py", &by_setting)])
        .verify(&[])
        .ends(1, "rejected");

    let project = with_documents(&[("test_a.py", &test("assert 'Good' in open('sample').read()"))]);
    project.sh("ln -s README.md sample && git add sample");
    project.git(&["commit", "-m", "Link"]);
    project.verify(&[]).ends(1, "rejected");

    let project = green();
    project.write("docs/testing.txt", ">>> 1\n2\n");
    project.verify(&[]).ends(1, "rejected");
}

#[test]
fn prose_does_not_achieve_a_goal_of_passing_tests() {
    let ran = red().play([Turn::write("README.md", "All is well\n")], &["fix", "tests"]).exits(1);
    assert_eq!(ran.judgement()["failures"][0]["kind"], "goal_still_fails");
}
