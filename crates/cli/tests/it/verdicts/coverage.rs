//! Coverage of the changed lines, and `--mutate`.

use serde_json::json;
use testkit::{Project, Turn};

use crate::support::driver::{Driver, claiming, said};
use crate::support::samples::{BUGGY, TEST_ADD, edit, mend, mended, red, tests};
use crate::support::tools::{link_node_modules, link_venv};

/// The change mends `a - b`, and adds lines that nothing runs.
fn check(files: &[(&str, &str)], unused: &str, missed: &str) {
    let project = Project::new(files);
    let (path, code) = files[0];
    link_venv(&project);
    link_node_modules(&project, ".");
    project.write(path, code.replace("a - b", "a + b") + unused);
    let coverage = project.verify(&["--coverage", "--no-lint"]).ends(0, "proven").judgement()["coverage"].take();
    assert!(coverage["covered"].as_u64() > Some(0), "{coverage}");
    assert_eq!(coverage["missed"], json!([missed]));
}

const UNUSED: &str = "\n\ndef half(a):\n    return a / 2\n";

#[test]
fn python() {
    check(&[("calc.py", BUGGY), ("test_calc.py", &tests(&[TEST_ADD]))], UNUSED, "calc.py:11");
    let case = "import calc, unittest\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(2, 3) == 5\n";
    check(&[("calc.py", BUGGY), ("tests.py", case)], UNUSED, "calc.py:11");
}

#[test]
fn javascript() {
    let code = "exports.add = (a, b) => a - b;\n";
    let unused = "exports.half = (a) => {\n  return a / 2;\n};\n";
    let test = "test('adds', () => require('node:assert').equal(require('./calc.js').add(2, 3), 5));\n";
    for (script, prelude) in [("node --test", "const { test } = require('node:test');\n"), ("jest", "")] {
        let package = json!({"scripts": {"test": script}}).to_string();
        check(
            &[("calc.js", code), ("package.json", &package), ("calc.test.js", &format!("{prelude}{test}"))],
            unused,
            "calc.js:3",
        );
    }
    let test = "import { add } from './calc.mjs';\ntest('adds', () => expect(add(2, 3)).toBe(5));\n";
    let files = [
        ("calc.mjs", "export const add = (a, b) => a - b;\n"),
        ("package.json", r#"{"scripts": {"test": "vitest --globals"}}"#),
        ("calc.test.mjs", test),
    ];
    check(&files, "export function half(a) {\n  return a / 2;\n}\n", "calc.mjs:3-4");
}

#[test]
fn go() {
    let test = "package a\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal()\n\t}\n}\n";
    let files = [
        ("a.go", "package a\n\nfunc Add(a, b int) int { return a - b }\n"),
        ("go.mod", "module example.test/a\n"),
        ("a_test.go", test),
    ];
    check(&files, "\nfunc Half(a int) int { return a / 2 }\n", "a.go:5");
}

#[test]
fn a_minimum_rejects_and_one_that_cannot_be_measured_is_no_pass() {
    let project = red();
    project.write("calc.py", mended() + UNUSED);
    project.verify(&["--min-coverage", "50", "--check", "python3 calc.py"]).ends(3, "unverified").says("DEVAGENT_LCOV");
    project.verify(&["--min-coverage", "101"]).exits(2);
    link_venv(&project);
    project.verify(&["--min-coverage", "66"]).ends(0, "proven");
    project.verify(&["--min-coverage", "67"]).ends(1, "rejected").says("Not run: calc.py:11");
}

#[test]
fn mutate_lists_the_hunks_that_no_test_misses_and_passes_over_comments() {
    let project = red();
    project.write("calc.py", format!("# Sums\n{}", mended().replace("The sum", "A sum").replace("2 * a", "a + a")));
    let mutation = project.verify(&["--mutate"]).ends(0, "proven").judgement()["mutation"].take();
    let hunk = json!({"path": "calc.py", "line": 8, "diff": "-    return 2 * a\n+    return a + a\n"});
    assert_eq!(mutation, json!({"hunks": 2, "unnoticed": [hunk]}));
}

#[test]
fn a_builder_gets_them_once_as_advice() {
    let first = || [mend(), edit("calc.py", "2 * a", "a + a"), Turn::finish()];
    for second in [vec![], vec![edit("calc.py", "a + a", "a")]] {
        let project = red();
        let model = claiming(first().into_iter().chain(second));
        let ran = project.with(&model, &["fix", "tests", "--mutate", "--apply", "--json"]).ends(0, "proven");
        assert_eq!(ran.events("judged").len(), 2);
        assert!(said(&model.requests()[3], "user").contains("no test fails without this, at calc.py:7"));
        assert_eq!(project.read("calc.py"), mended().replace("2 * a", "a + a"));
    }
}
