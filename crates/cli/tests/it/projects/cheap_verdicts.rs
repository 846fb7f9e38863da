//! The gate does without runs that cannot change its verdict. The tests count what ran, and never look at a clock.

use serde_json::{Value, json};
use testkit::{Project, Turn};

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, edit, green, mend, mended, rewrite_tests, tests};
use crate::support::tools::{installed, link_node_modules, link_venv};

const SIZES: &str = "SIZES = [1, 2, 3]\nIS_READY = True\n";
const MANY: &str = "import pytest, sizes\n\n\
    @pytest.mark.parametrize('number', range(250))\ndef test_many(number):\n    assert number >= 0\n\n\
    @pytest.mark.parametrize('size', sizes.SIZES)\ndef test_size(size):\n    assert size\n\n\
    def test_ready():\n    if not sizes.IS_READY:\n        pytest.skip()\n\n\
    def test_never():\n    pytest.skip()\n";

/// A suite that is large enough to be run in parts, and a fix with a new test.
fn fixed() -> Project {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(cores > 1, "these tests are of runs side by side, and need a machine with two cores");
    let project = green();
    project.write("sizes.py", SIZES);
    project.write("test_many.py", MANY);
    project.commit("Grow");
    project.write("calc.py", mended());
    project.write("test_calc.py", tests(&[TEST_DOUBLE, TEST_ADD]));
    project
}

/// How often a command with that word was started.
fn starts(ran: &Ran, word: &str) -> usize {
    ran.stderr.lines().filter(|line| line.contains("ran a check") && line.contains(word)).count()
}

fn outcomes(project: &Project) -> Value {
    project.devagent(&["proof", "show", "--json"]).result()["statement"]["predicate"]["checks"][0]["tests"].take()
}

#[test]
fn a_fix_with_a_new_test_starts_pytest_five_times_and_only_lists_the_base() {
    let project = fixed();
    let ran = project.verify(&["-v"]).ends(0, "proven");
    assert_eq!(starts(&ran, "pytest"), 5, "{ran}");
    let outcomes = outcomes(&project);
    assert_eq!(outcomes["test_many.py::test_many[7]"], json!([null, "passed", "passed", null]));
    assert_eq!(outcomes["test_many.py::test_never"][0], "skipped");
    assert_eq!(outcomes["test_calc.py::test_add"], json!([null, "passed", null, "failed"]));
}

#[test]
fn coverage_counts_what_the_old_tests_execute_and_costs_no_run() {
    let project = fixed();
    project.write("calc.py", mended().replace("2 * a", "a + a") + "\n\ndef half(a):\n    return a / 2\n");
    let ran = project.verify(&["-v"]).ends(0, "proven");
    assert_eq!(ran.judgement()["coverage"], json!({"covered": 2, "lines": 3, "missed": ["calc.py:11"]}));
    assert_eq!(starts(&ran, "pytest"), 5, "{ran}");
}

#[test]
fn a_test_that_the_code_makes_vanish_or_skip_is_noticed_without_a_whole_base() {
    for (old, new, test) in [(", 3]", "]", "test_size[3]"), ("True", "False", "test_ready")] {
        let project = fixed();
        project.write("sizes.py", SIZES.replace(old, new));
        project.verify(&[]).ends(3, "needs_review").says(test);
    }
}

#[test]
fn an_old_test_that_is_fixed_still_proves_when_the_new_one_shows_nothing() {
    let project = fixed();
    project.write("calc.py", BUGGY);
    project.commit("Show the bug");
    project.write("calc.py", mended());
    project.write("test_more.py", "def test_nothing():\n    assert 1 + 1 == 2\n");
    let witnesses = project.verify(&[]).ends(0, "proven").judgement()["witnesses"].take();
    assert_eq!(witnesses, json!([{"test": "test_calc.py::test_add", "kind": "failed"}]));
}

#[test]
fn a_new_test_can_neither_hide_nor_cause_a_distant_failure_unnoticed() {
    let project = fixed();
    let spoil = "def test_spoil():\n    import sizes\n    del sizes.IS_READY\n";
    project.write("test_calc.py", tests(&[TEST_DOUBLE, TEST_ADD, spoil]));
    project.verify(&[]).ends(1, "rejected").says("test_ready");

    let repair = "def test_repair():\n    import sizes\n    sizes.IS_READY = True\n";
    project.write("test_calc.py", tests(&[TEST_DOUBLE, TEST_ADD, repair]));
    project.write("sizes.py", "SIZES = [1, 2, 3]\n");
    project.verify(&[]).ends(3, "needs_review").says("test_ready");
}

#[test]
fn a_repeat_within_one_start_finds_a_flaky_test() {
    let project = fixed();
    let flaky = "def test_add():\n    import os\n    is_first = not os.path.exists('ran')\n    \
                 open('ran', 'w').close()\n    assert add(2, 3) == 5 or not is_first\n";
    project.write("test_calc.py", tests(&[TEST_DOUBLE, flaky]));
    let judgement = project.verify(&[]).ends(0, "passed").judgement();
    assert_eq!(judgement["flaky"], json!(["test_calc.py::test_add"]));
}

#[test]
fn a_command_that_keeps_the_plug_in_out_gets_the_same_verdict() {
    let project = fixed();
    project.verify(&["--check", "PYTHONPATH=. pytest"]).ends(0, "proven");
    project.write("sizes.py", SIZES.replace(", 3]", "]"));
    project.verify(&["--check", "PYTHONPATH=. pytest"]).ends(3, "needs_review");
}

#[test]
fn a_change_that_hangs_is_rejected_though_the_base_has_not_run_yet() {
    let project = fixed();
    project.configure("[limits]\ntimeout_seconds = 10\n");
    project.write("calc.py", mended().replace("return 2 * a", "while True: pass"));
    project.verify(&[]).ends(1, "rejected").says("killed at the time limit");
}

#[test]
fn javascript_tests_that_vanish_with_their_list_are_noticed() {
    let plain = (0..210).fold(String::new(), |all, number| all + &format!("it('is {number}', () => {{}});\n"));
    let made = "it('loads', () => {});\nrequire('../calc.js').sizes.forEach((size) => it('has ' + size, () => {}));\n";
    let code = "exports.add = (a, b) => a - b;\nexports.sizes = [1, 2];\n";
    let adds = "it('adds', () => require('node:assert').equal(require('../calc.js').add(2, 3), 5));\n";
    for (script, prelude) in [("mocha", ""), ("node --test", "const { it } = require('node:test');\n")] {
        let project = Project::new(&[
            ("package.json", &json!({"scripts": {"test": script}}).to_string()),
            ("calc.js", code),
            ("test/plain.js", &format!("{prelude}{plain}")),
            ("test/made.js", &format!("{prelude}{made}")),
        ]);
        std::os::unix::fs::symlink(installed("runners/node_modules"), project.path().join("node_modules")).unwrap();
        project.write("test/adds.js", format!("{prelude}{adds}"));
        project.write("calc.js", code.replace("a - b", "a + b"));
        project.verify(&[]).ends(0, "proven");
        let outcomes = outcomes(&project);
        assert_eq!(outcomes["test/plain.js::is 7"][0].is_null(), script == "mocha", "{script}");

        project.write("calc.js", code.replace("a - b", "a + b").replace("[1, 2]", "[]"));
        project.devagent(&["clean"]).exits(0);
        project.verify(&[]).ends(3, "needs_review").says("has 2");
    }
}

#[test]
fn a_type_checkers_cache_never_answers_for_another_tree() {
    let project = green();
    project.write("mypy.ini", "[mypy]\n");
    project.write("names.py", "COUNT: int = 123\n");
    project.commit("Check types");
    link_venv(&project);
    for (value, code, verdict) in [("456", 0, "passed"), ("'a'", 1, "rejected"), ("789", 0, "passed")] {
        project.write("names.py", format!("COUNT: int = {value}\n"));
        project.verify(&[]).ends(code, verdict).says(if code == 0 { r#""linters":["mypy"]"# } else { "names.py" });
    }
}

#[test]
fn finishing_with_the_files_that_were_checked_runs_nothing_more() {
    let run = |turns: &[Turn]| {
        let model = claiming([rewrite_tests(&[TEST_DOUBLE, TEST_ADD]), mend()].into_iter().chain(turns.to_vec()));
        let ran = green().with(&model, &["fix", "the sum", "--json", "-v"]).ends(0, "proven");
        (starts(&ran, "pytest"), said(model.requests().last().unwrap(), "tool"))
    };
    let (without_check, _) = run(&[]);
    let (with_check, told) = run(&[Turn::call("check", json!({}))]);
    assert_eq!(with_check, without_check);
    assert!(told.contains("proven: 1 test fails on the old code"), "{told}");
}

#[test]
fn an_edit_after_a_check_is_judged_afresh() {
    let check = || Turn::call("check", json!({}));
    let turns =
        [rewrite_tests(&[TEST_DOUBLE, TEST_ADD]), mend(), check(), edit("calc.py", "2 * a", "a"), Turn::finish()];
    let model = claiming(turns.into_iter().chain([check(), edit("calc.py", "return a\n", "return 2 * a\n")]));
    let ran = green().with(&model, &["fix", "the sum", "--json"]).ends(0, "proven");
    let verdicts: Vec<Value> = ran.events("judged").iter().map(|event| event["verdict"].clone()).collect();
    assert_eq!(verdicts, ["rejected", "proven"]);
    assert!(said(model.requests().last().unwrap(), "tool").contains("the change breaks 1 test"));
}

#[test]
fn the_kept_checkout_of_a_large_repository_carries_nothing_into_the_next_verdict() {
    let project = green();
    project.sh("mkdir data && cd data && seq 10000 | xargs touch");
    let litter = "def test_litter():\n    import os\n    if not os.path.exists('litter'):\n        \
                  open('litter', 'w').close()\n        os.remove('data/1')\n";
    project.write("test_data.py", "import os\n\ndef test_data():\n    assert os.path.exists('data/1')\n");
    project.write("test_litter.py", litter);
    project.commit("Grow");
    project.write("calc.py", mended());
    assert_eq!(project.verify(&[]).ends(0, "passed").judgement()["checks"][0]["passed"], 3);
    project.write("calc.py", mended().replace("2 * a", "3 * a"));
    project.verify(&[]).ends(1, "rejected").says("breaks 1 test");
}

#[test]
fn a_test_that_uses_up_what_its_module_made_is_not_taken_for_flaky() {
    let project = fixed();
    let test = "import os, tempfile\nFOLDER = tempfile.mkdtemp()\n\n\
                def test_add():\n    os.mkdir(FOLDER + '/out')\n    assert add(2, 3) == 5\n";
    project.write("test_calc.py", tests(&[TEST_DOUBLE, test]));
    project.verify(&[]).ends(0, "proven");
}

#[test]
fn a_long_silent_test_is_not_started_again_when_the_base_is_called_for() {
    let project = fixed();
    let slow = "import os, time\n\ndef test_slow():\n    os.mkdir('out')\n    time.sleep(32)\n    os.rmdir('out')\n";
    project.write("test_slow.py", slow);
    project.git(&["add", "test_slow.py"]);
    project.git(&["commit", "-m", "Wait"]);
    project.verify(&[]).ends(0, "proven");
}

#[test]
fn a_test_in_jests_own_process_sees_only_the_users_arguments() {
    let test = "test('arguments', () => expect(process.argv.slice(2)).toEqual(['-i']));\n";
    let project = Project::new(&[("package.json", r#"{"scripts": {"test": "jest -i"}}"#), ("a.test.js", test)]);
    link_node_modules(&project, ".");
    project.write("a.js", "exports.a = 1;\n");
    assert_eq!(project.verify(&[]).ends(0, "passed").judgement()["checks"][0]["passed"], 1);
}

#[test]
fn a_rule_that_a_file_breaks_throughout_does_not_reject_one_more_function_there() {
    let functions = |count: usize| (0..count).fold(String::new(), |all, n| all + &format!("def f{n}():\n    pass\n"));
    for (count, code, verdict) in [(2, 1, "rejected"), (10, 0, "passed")] {
        let project = green();
        project.write("mypy.ini", "[mypy]\ndisallow_untyped_defs = True\n");
        project.write("helpers.py", functions(count));
        project.commit("Check types");
        link_venv(&project);
        project.write("helpers.py", functions(count + 1));
        project.verify(&[]).ends(code, verdict);
    }
}

#[test]
fn gos_subtests_that_vanish_with_their_list_are_noticed_without_a_whole_base() {
    let header = "package calc\n\nimport \"testing\"\n\n";
    let plain = (0..210).fold(header.to_owned(), |all, n| all + &format!("func TestIs{n}(t *testing.T) {{}}\n"));
    let made = "func each(t *testing.T) {\n\tfor _, name := range Names {\n\t\tt.Run(name, func(*testing.T) {})\n\t}\n}\n\
                func TestNames(t *testing.T) { each(t) }\n";
    let code = "package calc\n\nvar Names = []string{\"one\"}\n\nfunc Add(a, b int) int { return a - b }\n";
    let project = Project::new(&[
        ("go.mod", "module example.test/calc\n"),
        ("calc.go", code),
        ("plain_test.go", &plain),
        ("made_test.go", &format!("{header}{made}")),
    ]);
    let adds = "func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal()\n\t}\n}\n";
    project.write("add_test.go", format!("{header}{adds}"));
    project.write("calc.go", code.replace("a - b", "a + b"));
    project.verify(&["--no-lint"]).ends(0, "proven");
    assert_eq!(outcomes(&project)["plain_test.go::TestIs7"][0], json!(null));
    project.write("calc.go", code.replace("a - b", "a + b").replace("\"one\"", ""));
    project.verify(&["--no-lint"]).ends(3, "needs_review").says("TestNames[one]");
}
