//! A proving test depends on behaviour.

use serde_json::json;
use testkit::Project;

use crate::support::driver::Driver;
use crate::support::samples::{BUGGY, green, mended};
use crate::support::tools::need;

const DIV: &str = "\n\ndef div(a, b):\n    return a // b\n";
const MANIFEST: &str = "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n";

/// The flaw of the one new test, or "none" if it proves the change.
#[track_caller]
fn flaw(project: &Project) -> String {
    let ran = project.verify(&["--no-coverage", "--no-lint"]).exits(0);
    let flaw = ran.judgement()["discounted"][0]["flaw"].as_str().map(str::to_owned);
    assert_eq!(ran.result()["verdict"], if flaw.is_some() { "passed" } else { "proven" }, "{ran}");
    flaw.unwrap_or_else(|| "none".into())
}

fn check_python(cases: &[(String, &str, &str)]) {
    for (code, test, expected) in cases {
        let project = green();
        project.write("calc.py", code);
        project.write("test_new.py", format!("import calc\n{test}\n"));
        assert_eq!(flaw(&project), *expected, "{test}");
    }
}

#[test]
fn reading_the_source_proves_nothing() {
    let wrong = || BUGGY.replace("a - b", "a * b");
    check_python(&[
        (
            format!("{BUGGY}# fixed\n"),
            "def test_it():\n    assert 'fixed' in open('calc.py').read()",
            "no_code_changed",
        ),
        (wrong(), "def test_it():\n    calc.add(1, 1)\n    assert 'a * b' in open('calc.py').read()", "reads_source"),
        (
            wrong(),
            "import inspect\ndef test_it():\n    calc.add(1, 1)\n    assert ' - ' not in inspect.getsource(calc.add)",
            "reads_source",
        ),
        (wrong(), "import dis\ndef test_it():\n    assert '*' in dis.Bytecode(calc.add).dis()", "reads_source"),
        (
            BUGGY.replace("a - b", "a * 7"),
            "def test_it():\n    calc.add(1, 1)\n    assert 7 in calc.add.__code__.co_consts",
            "reads_source",
        ),
        (mended(), "def test_it():\n    assert calc.add(2, 3) == 5 and open('calc.py')", "none"),
    ]);
}

#[test]
fn a_test_of_something_new_must_fail_when_that_does_nothing() {
    let code = || format!("{BUGGY}{DIV}");
    let mock = "from unittest.mock import patch\ndef test_it():\n    with patch('calc.div', return_value=2):\n        assert calc.div(4, 2) == 2";
    let timed = "import pytest, time\nfrom calc import div\n@pytest.mark.parametrize('n', [time.time_ns()])\ndef test_it(n):\n    assert div";
    check_python(&[
        (code(), "from calc import div\ndef test_it():\n    pass", "checks_nothing"),
        (code(), "def test_it():\n    calc.div(4, 2)", "passes_without_code"),
        (code(), "def test_it():\n    assert hasattr(calc, 'div')", "passes_without_code"),
        (BUGGY.replace("(a, b)", "(a, b, c=0)"), "def test_it():\n    calc.add(1, 2, c=1)", "passes_without_code"),
        (code(), mock, "passes_without_code"),
        (code(), timed, "unsteady_name"),
        (code(), "def test_it():\n    assert calc.div(4, 2) == 2", "none"),
        (
            format!("{BUGGY}MOST = 3\n"),
            "from calc import MOST\ndef test_it():\n    assert calc.double(1)",
            "runs_no_change",
        ),
        (format!("{BUGGY}MOST = 3\n"), "from calc import MOST\ndef test_it():\n    assert MOST == 3", "none"),
    ]);
}

#[test]
fn a_new_name_does_not_make_a_test_of_old_behaviour_a_proof() {
    let touched = BUGGY.replace("2 * a", "a + a");
    let of_double = "def test_it():\n    assert calc.double(2) == 4";
    let of_add = "def test_it():\n    assert calc.add(2, 3) == 5";
    let with_helper = BUGGY.replace("2 * a", "twice(a)") + "\n\ndef twice(a):\n    return 2 * a\n";
    check_python(&[
        (format!("{touched}MOST = 3\n"), &format!("from calc import MOST\n{of_double}"), "passes_without_code"),
        (with_helper, &format!("from calc import twice\n{of_double}"), "passes_without_code"),
        (format!("{}MOST = 3\n", mended()), &format!("from calc import MOST\n{of_add}"), "none"),
        (format!("{}{DIV}", mended()), &format!("from calc import div\n{of_add}"), "none"),
    ]);
}

#[test]
fn data_proves_a_change_only_if_the_product_uses_it() {
    let project = green();
    project.write("marker.txt", "fixed\n");
    project.write("test_new.py", "def test_it():\n    assert open('marker.txt').read()\n");
    assert_eq!(flaw(&project), "no_code_changed");
    let project = green();
    project.write("calc.py", format!("{BUGGY}\ndef rate():\n    return int(open('rate.txt').read())\n"));
    project.write("rate.txt", "1");
    project.commit("Read a rate");
    project.write("rate.txt", "2");
    project.write("test_new.py", "import calc\ndef test_it():\n    assert calc.rate() == 2\n");
    assert_eq!(flaw(&project), "none");
}

/// `test` has `CHECK` where it calls the new function, or also checks its result.
fn check_language(base: &[(&str, &str)], [path, more]: [&str; 2], [file, test]: [&str; 2], [hollow, sound]: [&str; 2]) {
    let project = Project::new(base);
    project.write(path, project.read(path) + more);
    for (check, expected) in [(hollow, "passes_without_code"), (sound, "none")] {
        project.write(file, test.replace("CHECK", check));
        assert_eq!(flaw(&project), expected, "{check}");
    }
}

#[test]
fn javascript_functions_are_knocked_out() {
    let package = json!({"scripts": {"test": "node --test"}}).to_string();
    check_language(
        &[
            ("package.json", &package),
            ("calc.js", "exports.one = 1\n"),
            ("a.test.js", "require('node:test')('a', () => {})\n"),
        ],
        ["calc.js", "exports.div = (a, b) => a / b\n"],
        ["b.test.js", "const { div } = require('./calc')\nrequire('node:test')('b', () => { CHECK })\n"],
        ["div(4, 2)", "require('assert').equal(div(4, 2), 2)"],
    );
}

#[test]
fn go_functions_are_knocked_out() {
    need("go");
    let head = "package a\n\nimport \"testing\"\n\n";
    check_language(
        &[
            ("go.mod", "module example.test/a\n"),
            ("a.go", "package a\n"),
            ("a_test.go", &format!("{head}func TestA(t *testing.T) {{}}\n")),
        ],
        ["a.go", "\nfunc Div(a, b int) (int, error) {\n\treturn a / b, nil\n}\n"],
        [
            "b_test.go",
            &format!(
                "{head}func TestB(t *testing.T) {{\n\tif n, err := Div(4, 2); CHECK {{\n\t\tt.Fatal(n, err)\n\t}}\n}}\n"
            ),
        ],
        ["err != nil", "n != 2"],
    );
}

#[test]
fn rust_functions_are_knocked_out() {
    check_language(
        &[
            (".gitignore", "target\nCargo.lock\n"),
            ("Cargo.toml", MANIFEST),
            ("src/lib.rs", "#![deny(warnings)]\n#[test]\nfn a() {}\n"),
        ],
        ["src/lib.rs", "pub fn div(a: u8, b: u8) -> u8 {\n    a / b\n}\n"],
        ["tests/b.rs", "#[test]\nfn b() {\n    CHECK;\n}\n"],
        ["a::div(4, 2)", "assert_eq!(a::div(4, 2), 2)"],
    );
}

#[test]
fn calling_a_function_that_has_no_empty_value_proves_nothing() {
    let old = "#[test]\nfn a() {}\n";
    let project =
        Project::new(&[(".gitignore", "target\nCargo.lock\n"), ("Cargo.toml", MANIFEST), ("src/lib.rs", old)]);
    project.write("src/lib.rs", format!("{old}pub fn pair() -> (u8, u8) {{\n    (1, 2)\n}}\n"));
    project.write("tests/b.rs", "#[test]\nfn b() {\n    let _ = a::pair();\n}\n");
    assert_eq!(flaw(&project), "checks_nothing");
}
