//! Real formatters and hooks rewrite a change before it is judged.

use std::os::unix::fs::symlink;

use gate::Thoroughness;
use protocol::{Judgement, Oid, Reach, Verdict};

use crate::user::{User, installed};

const IGNORED: (&str, &str) = (".gitignore", ".venv\nnode_modules\ntarget\nCargo.lock\n");
const RUFF: (&str, &str) = ("ruff.toml", "[lint]\nselect = ['I']\n[format]\n");

fn linted(files: &[(&str, &str)]) -> User {
    let mut user = User::new(&[files, &[IGNORED]].concat());
    user.policy.options.checks = vec!["true".into()];
    user.policy.options.no_lint = false;
    user
}

fn link(user: &User, tools: &str, path: &str) {
    symlink(installed(tools), user.project.path().join(path)).unwrap();
}

fn install_hook(user: &User, script: &str) {
    user.project.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{script}\n"));
    user.project.sh("chmod +x .git/hooks/pre-commit");
}

async fn format(user: &User) -> Oid {
    let before = user.project.fingerprint();
    let mut gate = user.gate().unwrap();
    let formatted = gate.format(&user.repo().snapshot().unwrap().commit).await.unwrap();
    gate.rest().await;
    assert_eq!(user.project.fingerprint(), before);
    formatted.tree
}

async fn judge(user: &User, tree: &Oid) -> Judgement {
    let mut gate = user.gate().unwrap();
    let judgement = gate.judge(tree, Thoroughness::Full).await.unwrap();
    gate.rest().await;
    judgement
}

fn text(user: &User, tree: &Oid, path: &str) -> String {
    String::from_utf8(user.repo().read(tree, path).unwrap().unwrap()).unwrap()
}

#[tokio::test]
async fn each_formatter_rewrites_the_changed_files_in_its_own_folder_and_no_others() {
    let user = linted(&[
        ("ruff/ruff.toml", RUFF.1),
        ("black/pyproject.toml", "[tool.black]\n"),
        ("black/untouched.py", "x=1\n"),
        ("isort/.isort.cfg", "[settings]\n"),
        ("rust/Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("rust/rustfmt.toml", ""),
        ("go/go.mod", "module a\n"),
        ("prettier/.prettierrc", "{}"),
        ("biome/biome.json", "{}"),
        ("c/.clang-format", "BasedOnStyle: LLVM\n"),
    ]);
    link(&user, "formatters", ".venv");
    link(&user, "formatters-node/node_modules", "node_modules");
    let files = [
        ("ruff/-a b.py", "import sys\nimport os\nx=1\n", "import os\nimport sys\n\nx = 1\n"),
        ("ruff/fixtures/a.py", "x=1\n", "x=1\n"),
        ("black/a.py", "x=1\n", "x = 1\n"),
        ("isort/a.py", "import sys\nimport os\n", "import os\nimport sys\n"),
        ("rust/src/lib.rs", "fn f( ) {}\n", "fn f() {}\n"),
        ("go/a.go", "package  a\n", "package a\n"),
        ("prettier/a.js", "f( 1 )\n", "f(1);\n"),
        ("biome/a.ts", "f( 1 )\n", "f(1);\n"),
        ("c/a.c", "int  x;\n", "int x;\n"),
        ("plain.py", "x=1\n", "x=1\n"),
    ];
    for (path, written, _) in files {
        user.project.write(path, written);
    }
    let tree = format(&user).await;
    for (path, _, formatted) in files {
        assert_eq!(text(&user, &tree, path), formatted, "{path}");
    }
    assert_eq!(text(&user, &tree, "black/untouched.py"), "x=1\n");
}

#[tokio::test]
async fn a_file_that_was_not_formatted_keeps_its_old_lines_and_its_meaning() {
    let indented = "def f():\n  a = 1\n  return a\n";
    let moved = "m=1\nn=2\no=3\n";
    let user = linted(&[RUFF, ("old.py", "a=1\nb=2\nc=3\n"), ("indented.py", indented), ("from.py", moved)]);
    link(&user, "formatters", ".venv");
    user.project.write("old.py", "a=1\nb=5\nc=3\n");
    user.project.write("indented.py", indented.replace('1', "2"));
    user.project.remove("from.py");
    user.project.write("to.py", moved);
    user.project.write("new.py", "x=1\n");
    let tree = format(&user).await;
    assert_eq!(text(&user, &tree, "old.py"), "a=1\nb = 5\nc=3\n");
    assert_eq!(text(&user, &tree, "indented.py"), indented.replace('1', "2"));
    assert_eq!(text(&user, &tree, "to.py"), moved);
    assert_eq!(judge(&user, &tree).await.verdict(), Verdict::Passed);
}

#[tokio::test]
async fn a_hook_that_fails_because_it_rewrites_rejects_only_the_unformatted_change() {
    let user = linted(&[("tidy.txt", "a\n"), ("untidy.txt", "a \nb\n")]);
    install_hook(&user, "git diff --cached --name-only | xargs -r sed -i 's/ *$//'\ngit diff --quiet");
    user.project.write("tidy.txt", "a\nb \n");
    user.project.write("untidy.txt", "a \nb\nc \n");
    user.gets(Verdict::Rejected).await;
    let tree = format(&user).await;
    assert_eq!([text(&user, &tree, "tidy.txt"), text(&user, &tree, "untidy.txt")], ["a\nb\n", "a \nb\nc\n"]);
    assert_eq!(judge(&user, &tree).await.verdict(), Verdict::Passed);
}

#[tokio::test]
async fn a_generated_file_that_the_change_leaves_stale_still_rejects() {
    let user = linted(&[("source.txt", "a\n"), ("copy.txt", "a\n")]);
    install_hook(&user, "cp source.txt copy.txt\ngit diff --quiet");
    user.project.write("source.txt", "b\n");
    assert_eq!(judge(&user, &format(&user).await).await.verdict(), Verdict::Rejected);
}

#[tokio::test]
async fn what_the_hook_managers_rewrite_is_taken() {
    let config =
        "repos:\n- repo: local\n  hooks:\n  - {id: a, name: a, language: system, entry: sed -i s/helo/hello/}\n";
    let user = linted(&[(".pre-commit-config.yaml", config)]);
    link(&user, "python", ".venv");
    user.project.write("a.txt", "helo\n");
    assert_eq!(text(&user, &format(&user).await, "a.txt"), "hello\n");

    let user = linted(&[(".lintstagedrc", r#"{"*.js": "prettier --write"}"#), (".husky/pre-commit", "lint-staged\n")]);
    link(&user, "formatters-node/node_modules", "node_modules");
    user.project.sh("node_modules/.bin/husky");
    user.project.write("a.js", "f( 1 )\n");
    assert_eq!(text(&user, &format(&user).await, "a.js"), "f(1);\n");
}

#[tokio::test]
async fn a_component_is_linted_with_its_own_settings_and_environment() {
    let user = linted(&[("api/pyproject.toml", "[tool.ruff.lint]\nselect = ['F']\n"), ("api/a.py", "")]);
    link(&user, "formatters", "api/.venv");
    user.project.write("api/a.py", "import os\n");
    assert!(user.gets(Verdict::Rejected).await.failures[0].output.contains("F401"));
}

#[tokio::test]
async fn a_tool_that_cannot_start_rejects_nothing() {
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: a, name: a, language: system, entry: no-such-linter}\n";
    let user = linted(&[(".pre-commit-config.yaml", config)]);
    link(&user, "python", ".venv");
    user.project.write("new.txt", "words\n");
    let notes = user.gets(Verdict::Passed).await.notes;
    assert!(notes.iter().any(|note| note.contains("pre-commit is configured, but cannot run here")), "{notes:?}");

    let user = linted(&[]);
    install_hook(&user, "git diff --cached --quiet || no-such-linter");
    user.project.write("new.txt", "words\n");
    assert!(user.gets(Verdict::Unverified).await.reason().contains("--no-hooks"));
}

#[tokio::test]
async fn declarations_are_loaded_only_if_the_type_check_reads_them() {
    let settings = r#"{"include": ["src"], "compilerOptions": {"types": [], "lib": ["es5"], "skipLibCheck": true}}"#;
    let user = linted(&[("package.json", "{}"), ("tsconfig.json", settings), ("src/a.ts", "export {};\n")]);
    link(&user, "node/node_modules", "node_modules");
    for path in ["other/b.d.ts", "src/b.d.ts"] {
        user.project.write(path, "export type B = string;\n");
    }
    let files = user.gets(Verdict::Passed).await.files;
    assert_eq!(files.iter().map(|file| file.reach).collect::<Vec<_>>(), [Reach::Untested, Reach::Loaded]);
}

#[tokio::test]
async fn a_rule_that_nearly_every_file_breaks_is_not_held_against_a_new_one() {
    let old = ["a.py", "b.py", "c.py", "d.py", "e.py"].map(|path| (path, "ONE = 1\n"));
    let user = linted(&[&old[..], &[("ruff.toml", "[lint]\nselect = ['D100', 'F401']\n")]].concat());
    link(&user, "formatters", ".venv");
    user.project.write("f.py", "TWO = 2\n");
    assert_eq!(user.gets(Verdict::Passed).await.linters, ["ruff"]);
    user.project.write("f.py", "import os\n");
    user.gets(Verdict::Rejected).await;
}
