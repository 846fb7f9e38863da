//! What ran of each changed file. `runners` shows that every runner finds a file that ran.

use serde_json::json;
use testkit::Project;

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, green, mended, red, tests};
use crate::support::tools::{link_node_modules, need};

/// Each changed file as `PATH: REACH`.
fn reach(ran: &Ran) -> Vec<String> {
    let files = ran.judgement()["files"].take();
    let describe =
        |file: &serde_json::Value| format!("{}: {}", file["path"].as_str().unwrap(), file["reach"].as_str().unwrap());
    files.as_array().unwrap_or_else(|| panic!("{ran}")).iter().map(describe).collect()
}

fn replace(project: &Project, path: &str, old: &str, new: &str) {
    assert!(project.read(path).contains(old), "{old} in {path}");
    project.write(path, project.read(path).replace(old, new));
}

fn verify(project: &Project, more: &[&str]) -> Ran {
    project.verify(&[&["--no-coverage", "--no-lint"], more].concat())
}

#[test]
fn each_file_is_placed_and_the_first_line_and_the_proof_say_so() {
    let project = Project::new(&[
        ("calc.py", &format!("import rates\n{BUGGY}")),
        ("rates.py", "def rate():\n    return 1\n"),
        ("cli.py", "print(1)\n"),
        ("limits.py", "MOST = 1\n"),
        ("noted.py", "X = 1\n"),
        ("test_calc.py", &format!("import limits\n{}", tests(&[TEST_DOUBLE]))),
    ]);
    replace(&project, "calc.py", "2 * a", "a + a");
    for path in ["rates.py", "cli.py", "limits.py"] {
        replace(&project, path, "1", "2");
    }
    replace(&project, "noted.py", "1", "1  # one");
    project.write("README.md", "Words\n");
    project.write("test_more.py", "def test_more():\n    pass\n");
    let ran = verify(&project, &[]).ends(0, "passed");
    let expected = [
        "README.md: not_code",
        "calc.py: run",
        "cli.py: untested",
        "limits.py: run",
        "noted.py: not_code",
        "rates.py: loaded",
        "test_more.py: run",
    ];
    assert_eq!(reach(&ran), expected);
    let line = "tests ran 2 of 4 changed code files (untested: cli.py; only loaded: rates.py)";
    assert!(ran.result()["message"].as_str().unwrap().ends_with(line), "{ran}");
    assert!(project.devagent(&["proof", "show"]).stdout.lines().next().unwrap().ends_with(line));
}

#[test]
fn what_only_a_failing_test_executes_has_not_run() {
    let project = red();
    replace(&project, "calc.py", "a - b", "a * b");
    let ran = verify(&project, &[]).ends(0, "passed").says("1 test excused");
    assert_eq!(reach(&ran), ["calc.py: loaded"]);
}

#[test]
fn a_changed_condition_has_run_only_if_a_test_gets_as_far() {
    for (argument, expected) in [(1, "sign.py: loaded"), (-1, "sign.py: run")] {
        let project = Project::new(&[
            ("sign.py", "def sign(a):\n    if a > 0:\n        return 1\n    elif a < 0:\n        return -1\n"),
            (
                "test_sign.py",
                &format!("from sign import sign\ndef test_it():\n    assert sign({argument}) == {argument}\n"),
            ),
        ]);
        replace(&project, "sign.py", "a < 0", "0 > a");
        assert_eq!(reach(&verify(&project, &[]).ends(0, "passed")), [expected]);
    }
}

#[test]
fn the_steps_that_make_test_takes_after_the_tests_run_too() {
    let project = green();
    project.write("Makefile", "test:\n\tpytest\n\tpython3 -m doctest README.md\n");
    project.write("README.md", ">>> import calc\n>>> calc.add(1, 0)\n1\n");
    project.commit("Test the README");
    replace(&project, "calc.py", "a - b", "a * b");
    verify(&project, &[]).ends(1, "rejected").says("make test");
}

#[test]
fn a_change_that_needs_a_file_which_git_ignores_is_unverified() {
    let project = green();
    project.write(".gitignore", "local_*\n__pycache__\n");
    project.commit("Ignore");
    project.write("local_util.py", "TWO = 2\n");
    project.write("calc.py", format!("from local_util import TWO\n{}", BUGGY.replace("2 *", "TWO *")));
    verify(&project, &[]).ends(3, "unverified").says("local_util.py, which git ignores");
}

#[test]
fn a_plain_command_is_traced_into_the_programs_that_it_builds_and_starts() {
    let project = Project::new(&[
        ("main.c", "int twice(int);\nint main(void) { return twice(2) != 4; }\n"),
        ("twice.c", "int twice(int a) {\n    int b = a + a;\n    return b;\n}\n"),
        ("half.c", "int half(int a) {\n    return a / 2;\n}\n"),
        ("spare.c", "int spare(void) {\n    return 2;\n}\n"),
        ("greet.py", "print(2 + 2)\n"),
        ("greet.sh", "echo $((2 + 2))\n"),
    ]);
    replace(&project, "twice.c", "a + a", "2 * a");
    replace(&project, "half.c", "/ 2", ">> 1");
    replace(&project, "spare.c", "2", "3");
    replace(&project, "greet.py", "+", "*");
    replace(&project, "greet.sh", "+", "*");
    let check = "cc -std=c89 -pedantic -Wall -Werror -o /tmp/t main.c twice.c half.c && /tmp/t && \
                 python3 greet.py | grep -qx 4 && sh greet.sh | grep -qx 4";
    let ran = verify(&project, &["--check", check]).ends(0, "passed");
    assert_eq!(
        reach(&ran),
        ["greet.py: run", "greet.sh: loaded", "half.c: loaded", "spare.c: untested", "twice.c: run"]
    );
}

#[test]
fn typescript_is_traced_through_its_transpiler() {
    let project = Project::new(&[
        ("package.json", r#"{"scripts": {"test": "vitest --globals"}}"#),
        ("calc.ts", "export const add = (a: number, b: number) => a + b\n"),
        ("half.ts", "export function half(a: number) {\n  return a + 1\n}\n"),
        ("far.ts", "export const far = 1 + 1\n"),
        (
            "calc.test.ts",
            "import { add } from './calc'\nimport './half'\ntest('adds', () => expect(add(2, 2)).toBe(4))\n",
        ),
    ]);
    link_node_modules(&project, ".");
    for path in ["calc.ts", "half.ts", "far.ts"] {
        replace(&project, path, "+", "*");
    }
    assert_eq!(
        reach(&verify(&project, &[]).ends(0, "passed")),
        ["calc.ts: run", "far.ts: untested", "half.ts: loaded"]
    );
}

#[test]
fn a_file_that_no_check_reads_must_still_parse() {
    let files = [
        ("cli.py", "import calc\n", "import calc\n  print(1)\n"),
        ("tool.js", "go();\n", "go(;\n"),
        ("tool.sh", "echo\n", "if true; then\n"),
        ("tool.c", "int one(void) { return 1; }\n", "int one(void) { return 1 +; }\n"),
        ("settings.json", "{}", "{"),
        ("ci.yml", "a: 1\n", "a: [1\n"),
    ];
    let project = green();
    for (path, sound, _) in files {
        project.write(path, sound);
    }
    project.write("old.py", "print 1\n");
    project.commit("Add tools");
    for (path, _, broken) in files {
        project.write(path, broken);
    }
    project.write("old.py", "print 2\n");
    let failures = verify(&project, &[]).ends(1, "rejected").judgement()["failures"].take();
    let paths: Vec<_> = failures.as_array().unwrap().iter().map(|failure| failure["tests"][0].clone()).collect();
    assert_eq!(json!(paths), json!(["ci.yml", "cli.py", "settings.json", "tool.c", "tool.js", "tool.sh"]));
}

#[test]
fn code_whose_tests_no_check_runs_is_unverified() {
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\ntestpaths = test_other.py\n"),
        ("calc.py", &mended()),
        ("test_calc.py", &tests(&[TEST_ADD])),
        ("test_other.py", "def test_other():\n    pass\n"),
        ("native/sum.c", "int sum(int a, int b) { return a + b; }\n"),
        ("native/test_all.c", "int main(void) { return 0; }\n"),
    ]);
    replace(&project, "calc.py", "+", "-");
    replace(&project, "native/sum.c", "+", "-");
    let ran = verify(&project, &[]).ends(3, "unverified").says("test_calc.py tests it").says("--check");
    assert_eq!(reach(&ran), ["calc.py: unreached", "native/sum.c: unreached"]);
}

const GATED: &str =
    "pub fn double(n: u8) -> u8 {\n    n * 2\n}\n\n#[test]\nfn doubles() {\n    assert_eq!(double(2), 4);\n}\n";

fn with_features(more: &[(&str, &str)]) -> Project {
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n[features]\nextra = []\n",
        ),
        (
            "src/lib.rs",
            "#![no_std]\n#[cfg(feature = \"extra\")]\npub mod extra;\npub const ONE: u8 = 1;\n#[test]\nfn plain() {}\n",
        ),
        ("src/extra.rs", GATED),
    ];
    Project::new(&[&files, more].concat())
}

#[test]
fn code_behind_a_cargo_feature_is_built_and_tested() {
    let project = with_features(&[]);
    replace(&project, "src/extra.rs", "n * 2", "n * 3");
    verify(&project, &[]).ends(1, "rejected").says("cargo test --features extra");
    replace(&project, "src/extra.rs", "n * 3", "n + n");
    assert_eq!(reach(&verify(&project, &[]).ends(0, "passed")), ["src/extra.rs: run"]);
}

#[test]
fn the_features_that_the_project_tests_with_are_tested_wherever_the_change_is() {
    let gated = GATED.replace("n * 2", "n * 2 * crate::ONE");
    let project = with_features(&[("src/extra.rs", &gated), ("Makefile", "test:\n\t@cargo test --all-features\n")]);
    replace(&project, "src/lib.rs", "u8 = 1", "u8 = 2");
    verify(&project, &[]).ends(1, "rejected").says("--all-features");
}

#[test]
fn a_feature_that_cannot_be_built_here_leaves_its_code_unverified() {
    let project = with_features(&[("src/extra.rs", &format!("compile_error!(\"needs a library\");\n{GATED}"))]);
    replace(&project, "src/extra.rs", "n * 2", "n * 3");
    assert_eq!(
        reach(&verify(&project, &[]).ends(3, "unverified").says("needs a library")),
        ["src/extra.rs: unreached"]
    );
}

#[test]
fn code_behind_a_go_build_tag_that_ci_tests_is_tested() {
    need("go");
    let test = "//go:build slow\n\npackage a\n\nimport \"testing\"\n\nfunc TestTwo(t *testing.T) {\n\tif Two() != 2 {\n\t\tt.Fatal()\n\t}\n}\n";
    let project = Project::new(&[
        ("go.mod", "module example.test/a\n"),
        (".github/workflows/ci.yml", "jobs:\n  t:\n    steps:\n      - run: go test -tags=slow ./...\n"),
        ("a_test.go", "package a\n\nimport \"testing\"\n\nfunc TestPlain(t *testing.T) {}\n"),
        ("two.go", "//go:build slow\n\npackage a\n\nfunc Two() int { return 2 }\n"),
        ("two_test.go", test),
    ]);
    replace(&project, "two.go", "2", "3");
    verify(&project, &[]).ends(1, "rejected").says("TestTwo");
}

#[test]
fn the_launcher_that_ci_starts_the_tests_with_runs_too() {
    let project = green();
    project.write("tests/runner.py", "import calc\nassert calc.add(1, 0) == 1\n");
    project.write(".github/workflows/ci.yml", "jobs:\n  t:\n    steps:\n      - run: python -m tests.runner\n");
    project.commit("Add a launcher");
    replace(&project, "calc.py", "a - b", "a * b");
    verify(&project, &[]).ends(1, "rejected").says("-m tests.runner");
}

#[test]
fn a_changed_extension_module_is_rebuilt() {
    let module = "#include <Python.h>\nstatic PyObject *two(PyObject *self, PyObject *none) {\n    return PyLong_FromLong(2);\n}\n\
                  static PyMethodDef methods[] = {{\"two\", two, METH_NOARGS, 0}, {0}};\n\
                  static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, \"fast\", 0, -1, methods};\n\
                  PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }\n";
    let project = Project::new(&[
        (".gitignore", "*.so\nbuild\n.venv\n__pycache__\n"),
        (
            "setup.py",
            "from setuptools import Extension, setup\nsetup(name='fast', ext_modules=[Extension('fast', ['fast.c'])])\n",
        ),
        ("fast.c", module),
        ("test_fast.py", "import fast\n\ndef test_two():\n    assert fast.two() == 2\n"),
    ]);
    crate::support::tools::link_venv(&project);
    project.sh(".venv/bin/python setup.py -q build_ext --inplace");
    replace(&project, "fast.c", "Long(2)", "Long(3)");
    verify(&project, &[]).ends(1, "rejected").says("test_two");
    replace(&project, "fast.c", "Long(3)", "Long(1 + 1)");
    assert_eq!(reach(&verify(&project, &[]).ends(0, "passed")), ["fast.c: run"]);
}
