//! How the gate learns which commands and environments run a project's tests.

use gate::GateError;
use protocol::{Judgement, Verdict};

use crate::user::{User, installed};

const BUGGY: &str = "def add(a, b):\n    return a - b\n";
const FIXED: &str = "def add(a, b):\n    return a + b\n";
const TEST: &str = "from calc import add\n\ndef test_zero():\n    assert add(1, 0) == 1\n";
const NEW_TEST: &str = "\ndef test_add():\n    assert add(2, 3) == 5\n";
const WORKFLOW: &str = ".github/workflows/ci.yml";
const IGNORED: (&str, &str) = (".gitignore", "__pycache__\n.venv\n.tox\n");

/// The first guess for each suite. A leading `P` stands for the machine's Python.
fn first_guesses(files: &[(&str, &str)]) -> Vec<String> {
    let user = User::new(files);
    let project_env = user.project_env().unwrap();
    let mut commands: Vec<String> =
        gate::Components::of(&project_env, &[]).unwrap().checks.into_values().flatten().collect();
    commands.sort();
    commands.dedup();
    let word = |word: &str| if word.contains("python") { "P".to_owned() } else { word.to_owned() };
    commands.iter().map(|command| command.split(' ').map(word).collect::<Vec<_>>().join(" ")).collect()
}

fn workflow(steps: &str) -> String {
    format!("on: push\njobs:\n  test:\n    steps:\n{steps}\n")
}

fn commands(judgement: &Judgement) -> Vec<&str> {
    judgement.checks.iter().map(|check| check.command.as_str()).collect()
}

/// Makes an environment that borrows pytest, and has a module `only_here` that no other has.
fn make_environment(user: &User, prefix: &str) {
    user.project.sh(&format!(
        r#"python=$(sed -n '1s/^#! *//p' "$(command -v pytest)")
        $python -m venv --without-pip {prefix}
        cd {prefix}/lib/*/site-packages
        $python -c 'import pytest; print(pytest.__path__[0] + "/..")' >own.pth
        touch only_here.py ../../../bin/pytest"#
    ));
}

/// A project in that folder whose code needs the module `only_here`, with a fix that is not committed.
fn needing_its_environment(folder: &str) -> User {
    let path = |name: &str| format!("{folder}{name}");
    let user = User::new(&[
        IGNORED,
        (&path("pyproject.toml"), "[project]\nname = 'calc'\nversion = '1'\n"),
        (&path("calc.py"), &format!("import only_here\n{BUGGY}")),
        (&path("test_calc.py"), TEST),
    ]);
    user.project.write(&path("calc.py"), format!("import only_here\n{FIXED}"));
    user.project.write(&path("test_calc.py"), format!("{TEST}{NEW_TEST}"));
    user
}

#[test]
fn a_python_project_s_own_command_is_read_from_wherever_it_is_written() {
    let on_ci = workflow(
        "      - run: pip install pytest\n      - run: uv run --group dev pytest -vx -n ${{ matrix.n }} tests --cov calc",
    );
    let with_variables = workflow(
        "      - run: coverage run -m pytest\n        env: {DJANGO_SETTINGS_MODULE: a.b, DATABASE_URL: 'postgres://db'}",
    );
    let container = r#"{"customizations": {"vscode": {"settings": { // The editor's.
        "python.testing.pytestEnabled": true, "python.testing.pytestArgs": ["tests"]}}}}"#;
    let cases = [
        (WORKFLOW, on_ci.as_str(), "P -m pytest tests"),
        (WORKFLOW, &with_variables, "DJANGO_SETTINGS_MODULE=a.b P -m pytest"),
        (
            "Makefile",
            "RUN = $(PY) -m pytest\nPY = python\ntest: unit\nunit:\n\t@$(RUN) -m 'not slow'\n",
            "P -m pytest -m 'not slow'",
        ),
        (
            "justfile",
            "test *args: lint\n  pytest --doctest-modules {{args}}\nlint:\n  ruff check\n",
            "P -m pytest --doctest-modules",
        ),
        (
            "tox.ini",
            "[testenv]\nsetenv =\n  TZ = UTC\ncommands =\n  !docs: {envpython} -m pytest {posargs:tests}\n",
            "TZ=UTC P -m pytest tests",
        ),
        (
            "tox.toml",
            "[env_run_base]\ncommands = [['pytest', {replace = 'posargs', default = ['tests']}]]\n",
            "P -m pytest tests",
        ),
        (
            "noxfile.py",
            "def tests(session):\n    session.run('pytest', '-p', 'mine', *session.posargs)\n",
            "P -m pytest -p mine",
        ),
        ("hatch.toml", "[envs.default.scripts]\ntest = 'unit'\nunit = 'pytest {args:tests}'\n", "P -m pytest tests"),
        (
            "pyproject.toml",
            "[tool.pdm.scripts]\ntest = {cmd = 'python -m unittest discover -s tests'}\n",
            "P -m unittest discover -s tests",
        ),
        ("AGENTS.md", "One test: `pytest -k zero`.\n```sh\n$ pytest --ds=a.b\n```\n", "P -m pytest --ds=a.b"),
        (".devcontainer.json", container, "P -m pytest tests"),
        // These run only a small part of the tests, or none.
        ("Makefile", "test:\n\tpytest tests/test_a.py\n", "P -m pytest"),
        ("Makefile", "test:\n\tpytest --collect-only tests\n\tpytest -k zero tests\n", "P -m pytest"),
    ];
    for (path, text, expected) in cases {
        let tests = ["tests/test_a.py", "tests/test_b.py", "tests/test_c.py"].map(|path| (path, TEST));
        let files = [&[("setup.py", ""), ("calc.py", BUGGY), (path, text)][..], &tests].concat();
        assert_eq!(first_guesses(&files), [expected], "{text}");
    }
}

#[test]
fn each_language_has_its_conventions() {
    let django = "from django.test import TestCase\n";
    let cases: [(&[(&str, &str)], &str); 5] = [
        (
            &[("setup.py", ""), ("tests/settings.py", "INSTALLED_APPS = []"), ("tests/test_a.py", django)],
            "DJANGO_SETTINGS_MODULE=tests.settings P -m django test --noinput",
        ),
        (
            &[("package.json", r#"{"scripts": {"test": "eslint .", "test:unit": "mocha"}}"#), ("a.js", "")],
            "npm run test:unit",
        ),
        (&[("package.json", r#"{"devDependencies": {"ava": "6"}}"#), ("a.js", "")], "npx --no ava"),
        (&[("package.json", "{}"), ("a.test.ts", "import { test } from 'bun:test'")], "bun test"),
        (&[("go.mod", "module a"), ("a_test.go", "package a")], "go test ./..."),
    ];
    for (files, expected) in cases {
        assert_eq!(first_guesses(files), [expected], "{files:?}");
    }
}

#[tokio::test]
async fn a_project_s_environment_is_found_below_the_top_or_in_a_tool_s_folder() {
    for (folder, prefix, expected) in
        [("backend/", "backend/.venv", ".venv/bin/python -m pytest"), ("", ".tox/py3", "python3 -m pytest")]
    {
        let user = needing_its_environment(folder);
        make_environment(&user, prefix);
        let judgement = user.gets(Verdict::Proven).await;
        assert!(matches!(commands(&judgement)[..], [only] if only.ends_with(expected)), "{judgement:?}");
    }
}

#[tokio::test]
async fn an_environment_outside_the_checkout_is_found_if_it_is_activated_or_poetry_s() {
    let mut user = needing_its_environment("");
    let outside = tempfile::tempdir().unwrap();
    make_environment(&user, &outside.path().join("mine").display().to_string());
    user.set("VIRTUAL_ENV", outside.path().join("mine"));
    user.gets(Verdict::Proven).await;

    let mut user = needing_its_environment("backend/");
    let poetry =
        format!("POETRY_VIRTUALENVS_PATH={} {}", outside.path().display(), installed("poetry/bin/poetry").display());
    user.project.sh(&format!("cd backend && {poetry} env use python3"));
    let mut made = std::fs::read_dir(outside.path()).unwrap().map(|entry| entry.unwrap().path());
    let prefix = made.find(|path| path.to_string_lossy().contains("calc-")).unwrap();
    std::fs::remove_dir_all(&prefix).unwrap();
    make_environment(&user, &prefix.display().to_string());
    user.set("POETRY_VIRTUALENVS_PATH", outside.path());
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn a_guess_under_which_the_tests_cannot_start_gives_way_and_the_next_is_remembered() {
    let user = needing_its_environment("");
    make_environment(&user, ".venv");
    user.project.sh("rm .venv/lib/*/site-packages/only_here.py");
    make_environment(&user, ".tox/py3");
    let first = user.gets(Verdict::Proven).await;
    assert_eq!(commands(&first), [".tox/py3/bin/python -m pytest"]);
    assert!(first.notes.iter().any(|note| note.contains("No module named 'only_here'")), "{first:?}");
    let second = user.gets(Verdict::Proven).await;
    assert_eq!((commands(&second), second.notes.len() + 1), (commands(&first), first.notes.len()));

    user.project.sh("cd .venv/lib/*/site-packages && touch only_here.py");
    assert_eq!(commands(&user.gets(Verdict::Proven).await), ["python3 -m pytest"]);
}

#[tokio::test]
async fn if_no_guess_works_each_is_listed_with_its_cause() {
    let user = needing_its_environment("");
    user.project.sh("git stash -q; printf 'test:\\n\\tpytest --nosuch\\n' >Makefile; git add Makefile; git commit -qm Make; git stash pop -q");
    let error = user.judge().await.unwrap_err();
    let GateError::Environment { cause, .. } = &error else { panic!("{error:?}") };
    assert!(cause.contains("--nosuch") && cause.contains("Also tried") && cause.contains("only_here"), "{cause}");
}

#[tokio::test]
async fn a_failing_test_is_no_reason_to_try_a_weaker_command() {
    let user = User::new(&[("Makefile", "test:\n\ttest -e fixed\n"), ("scripts/test.sh", "true\n"), ("lib.sh", "")]);
    user.project.sh("chmod +x scripts/test.sh; git commit -qam Mode; touch fixed");
    assert_eq!(commands(&user.judge().await.unwrap()), ["make test"]);
}

#[tokio::test]
async fn a_launcher_reports_test_by_test_for_each_of_its_runs() {
    let case = "import os, unittest\nfrom calc import add\n\nclass Sums(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(add(1, 0), 1)\n";
    let launcher = "import os, unittest\n\nfor mode in 'ab':\n    os.environ['MODE'] = mode\n    unittest.main('tests.test_calc', exit=False)\n";
    let user = User::new(&[
        ("calc.py", FIXED),
        ("tests/__init__.py", ""),
        ("tests/test_calc.py", case),
        ("runtests.py", launcher),
        ("Makefile", "test:\n\tpython runtests.py\n"),
    ]);
    user.project.write("calc.py", "import os\n\ndef add(a, b):\n    return a + b + (os.environ['MODE'] == 'b')\n");
    let judgement = user.gets(Verdict::Rejected).await;
    assert_eq!(judgement.failures[0].tests, ["tests/test_calc.py::Sums::test_zero"]);
}

#[tokio::test]
async fn tests_that_nothing_runs_are_never_called_absent() {
    let user = User::new(&[("calc.lua", "return 1\n"), ("spec/calc_spec.lua", "assert(true)\n")]);
    user.project.write("calc.lua", "return 2\n");
    let why = user.gets(Verdict::Unverified).await.unverified.unwrap();
    assert!(why.contains("spec/calc_spec.lua") && why.contains("--check"), "{why}");
    assert!(matches!(user.gate().unwrap().survey().await, Err(GateError::NoSetUp { .. })));
}

#[tokio::test]
async fn a_c_project_s_tests_are_turned_on_and_run_by_its_own_build() {
    let cmake = "cmake_minimum_required(VERSION 3.21)\nproject(calc C)\noption(CALC_BUILD_TESTS \"Tests\" OFF)\n\
                 if(CALC_BUILD_TESTS)\nenable_testing()\nadd_executable(t add.c tests/test_add.c)\nadd_test(adds t)\nendif()\n";
    let without_ctest =
        "cmake_minimum_required(VERSION 3.21)\nproject(calc C)\nadd_executable(add_test ../add.c test_add.c)\n";
    for build in [
        ("tests/CMakeLists.txt", without_ctest),
        ("Makefile", "check:\n\tcc -o t add.c tests/test_add.c && ./t\n"),
        ("CMakeLists.txt", cmake),
    ] {
        let user = User::new(&[
            build,
            ("add.c", "int add(int a, int b) { return a + b; }\n"),
            ("tests/test_add.c", "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n"),
        ]);
        user.project.write("add.c", "int add(int a, int b) { return a - b; }\n");
        user.gets(Verdict::Rejected).await;
    }
}

#[tokio::test]
async fn a_hook_runs_with_the_files_beside_it() {
    let user = User::new(&[("calc.py", BUGGY), ("test_calc.py", TEST)]);
    user.project.write(".git/hooks/pre-commit", "#!/bin/sh\n. \"$(dirname \"$0\")/shared.sh\"\n");
    user.project.write(".git/hooks/shared.sh", "! grep TODO calc.py\n");
    user.project.sh("chmod +x .git/hooks/pre-commit");
    user.project.write("calc.py", format!("{FIXED}# TODO\n"));
    user.gets(Verdict::Rejected).await;
    user.project.write("calc.py", FIXED);
    user.gets(Verdict::Passed).await;
}

#[tokio::test]
async fn a_build_for_javascript_that_fails_does_not_stop_the_tests_of_another_language() {
    let user = User::new(&[
        ("package.json", r#"{"scripts": {"build": "absent-compiler", "test": "node --test dist/"}}"#),
        ("calc.py", BUGGY),
        ("test_calc.py", &format!("{TEST}{NEW_TEST}")),
    ]);
    user.project.write("calc.py", FIXED);
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn a_suite_that_ends_early_without_the_change_too_does_not_reject_it() {
    let leaves = "import pytest\n\ndef test_leave():\n    pytest.exit('enough')\n";
    let user = User::new(&[("calc.py", BUGGY), ("test_calc.py", TEST), ("test_leave.py", leaves)]);
    user.project.write("calc.py", FIXED);
    assert!(user.gets(Verdict::Unverified).await.unverified.unwrap().contains("does not finish"));
}

#[tokio::test]
async fn a_script_that_needs_a_variable_of_ci_gets_it() {
    let on_ci = workflow("      - run: npm test\n        env: {COLOURS: many}");
    let manifest = r#"{"scripts": {"test": "test $COLOURS = many"}}"#;
    let user = User::new(&[("package.json", manifest), (WORKFLOW, &on_ci)]);
    assert_eq!(user.gate().unwrap().survey().await.unwrap().commands, ["CI=true COLOURS=many npm test"]);
}

#[test]
fn a_workspace_that_only_holds_the_runner_leaves_the_tests_to_its_members() {
    let guesses = first_guesses(&[
        ("package.json", r#"{"workspaces": ["packages/*"], "devDependencies": {"mocha": "*"}}"#),
        ("packages/a/package.json", r#"{"name": "a", "scripts": {"test": "mocha spec/*"}}"#),
        ("packages/a/spec/a.spec.js", ""),
    ]);
    assert_eq!(guesses, ["cd ./packages/a && npm test"]);
}

#[test]
fn make_is_forced_to_run_a_rule_that_a_folder_shadows() {
    let rule = "test:\n\tcc -o t test/main.c && ./t\n";
    assert_eq!(first_guesses(&[("Makefile", rule), ("test/main.c", "")]), ["make -B test"]);
    assert_eq!(
        first_guesses(&[("Makefile", &format!(".PHONY: all test\n{rule}")), ("test/main.c", "")]),
        ["make test"]
    );
}

#[test]
fn meson_gets_the_projects_own_options_that_ci_turns_on() {
    let guesses = first_guesses(&[
        ("meson.build", "project('x', 'c')\ntest('a', executable('t', 'test.c'))\n"),
        ("meson_options.txt", "option('fast', type: 'boolean', value: false)\n"),
        (WORKFLOW, &workflow("      - run: meson setup build -Dfast=true -Dwerror=true")),
    ]);
    assert_eq!(guesses.len(), 1);
    assert!(guesses[0].contains("-Dfast=true") && !guesses[0].contains("werror"), "{guesses:?}");
}
