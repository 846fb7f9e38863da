//! The project's own linters: a finding that was there is excused, also when it moves, and a new one rejects.

use testkit::Project;

use crate::support::driver::Driver;
use crate::support::tools::{link_node_modules, link_venv};

/// `faulty` has a finding that mentions `old`, and `more` adds one.
fn check(tool: &str, files: &[(&str, &str)], (path, faulty): (&str, &str), harmless: &str, more: (&str, &str)) {
    let project = Project::new(&[files, &[(path, faulty), (".gitignore", "target\nCargo.lock\n")]].concat());
    link_venv(&project);
    link_node_modules(&project, ".");
    let verify = |args: &[&str]| project.verify(&[&["--check", "true", "--no-coverage"], args].concat());
    project.write(path, format!("{harmless}{faulty}"));
    let ran = verify(&[]).ends(0, "passed");
    assert!(ran.judgement()["linters"].as_array().unwrap().contains(&tool.into()), "{ran}");
    let before = std::fs::read_to_string(project.path().join(more.0)).unwrap_or_default();
    project.write(more.0, before + more.1);
    assert_eq!(verify(&[]).ends(1, "rejected").judgement()["failures"][0]["kind"], "new_findings");
    verify(&["--no-lint"]).ends(0, "passed");
}

#[test]
fn ruff() {
    check("ruff", &[("ruff.toml", "")], ("a b.py", "import os\n"), "# Words\n", ("a b.py", "import sys\n"));
    check("ruff format", &[("ruff.toml", "[format]\n")], ("a.py", "x=1\n"), "# Words\n", ("b.py", "y=1\n"));
}

#[test]
fn black() {
    check("black", &[("pyproject.toml", "[tool.black]\n")], ("a.py", "x=1\n"), "# Words\n", ("b.py", "y=1\n"));
}

#[test]
fn mypy() {
    check("mypy", &[("mypy.ini", "[mypy]\n")], ("a.py", "x: int = ''\n"), "# Words\n", ("a.py", "y: int = ''\n"));
}

#[test]
fn pyright() {
    check(
        "pyright",
        &[("pyrightconfig.json", "{}")],
        ("a.py", "x: int = ''\n"),
        "# Words\n",
        ("a.py", "y: int = ''\n"),
    );
}

const CARGO: (&str, &str) = ("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n");

#[test]
fn clippy() {
    let faulty = "pub fn f() -> u8 { return 1; }\n";
    check(
        "clippy",
        &[CARGO, ("clippy.toml", "")],
        ("src/lib.rs", faulty),
        "// Words\n",
        ("src/lib.rs", &faulty.replace("f(", "g(")),
    );
}

#[test]
fn rustfmt() {
    let files = [CARGO, ("rustfmt.toml", ""), ("src/main.rs", "fn main() {}\n")];
    check("rustfmt", &files, ("src/lib.rs", "pub fn f( ) {}\n"), "// Words\n", ("src/main.rs", "fn g( ) {}\n"));
}

#[test]
fn tsc() {
    let files = [("package.json", "{}"), ("tsconfig.json", r#"{"compilerOptions": {"types": [], "lib": ["es5"]}}"#)];
    check("tsc", &files, ("a.ts", "const x: number = '';\n"), "// Words\n", ("a.ts", "const y: number = '';\n"));
}

#[test]
fn eslint() {
    let files = [
        ("package.json", "{}"),
        ("eslint.config.mjs", "export default [{ignores: ['.venv']}, {rules: {'no-var': 'error'}}];\n"),
    ];
    check("eslint", &files, ("a.js", "var x;\n"), "// Words\n", ("a.js", "var y;\n"));
}

#[test]
fn go_vet() {
    let faulty = "package a\n\nfunc F(x int) { x = x }\n";
    check(
        "go vet",
        &[("go.mod", "module a\n")],
        ("a.go", faulty),
        "// Words\n",
        ("a.go", "\nfunc G(y int) { y = y }\n"),
    );
}

#[test]
fn the_build() {
    let files = [("package.json", r#"{"scripts": {"build": "node a.js"}}"#)];
    check("the build", &files, ("a.js", "Date.now();\n"), "// Words\n", ("a.js", "missing();\n"));
}

#[test]
fn pre_commit() {
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: todo, name: todo, language: pygrep, entry: TODO}\n";
    check(
        "pre-commit",
        &[(".pre-commit-config.yaml", config)],
        ("a.txt", "TODO old\n"),
        "Words\n",
        ("a.txt", "TODO new\n"),
    );
}

#[test]
fn a_linter_that_is_not_installed_is_a_note() {
    let project = Project::new(&[("package.json", r#"{"scripts": {"build": "nosuch-bundler"}}"#)]);
    project.write("a.js", "go();\n");
    project.verify(&["--check", "true"]).ends(0, "passed").says("the build is configured, but cannot run here");
}
