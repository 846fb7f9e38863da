//! `eval`, on a tiny dataset of the tests' own and on a few of the bundled tasks.

mod agents;
mod history;
mod predictions;
mod reports;
mod trouble;
mod validation;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use testkit::Project;

use crate::support::driver::{Driver, Ran};

const CALC: &str = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n";
const TEST: &str = "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n";
const HEAD: &str = "repo: ../calc\nfiles_expected: [calc.py]\nsuccess_criteria: [It adds.]\n";
const HIDDEN: &str = "hidden_tests:\n  tests/test_secret.py: |\n    from calc import add\n    def test_add():\n      \
                      assert add(2, 3) == 5\n";
const REFERENCE: &str = "reference: |\n  --- a/calc.py\n  +++ b/calc.py\n  @@ -1,3 +1,3 @@\n   def add(a, b):\n  \
                         -    return a - b\n  +    return a + b\n\n  @@ -6 +6 @@\n  -    return a * 2\n  +    return 2 * a\n";

fn task(description: &str) -> String {
    format!("description: {description}\nlevel: 1\n{HEAD}{HIDDEN}{REFERENCE}")
}

/// The project `calc`, and in `tasks` one task for each name, which is also its description.
fn dataset(names: &[&str]) -> Project {
    let project = Project::unborn(&[("calc/calc.py", CALC), ("calc/tests/test_calc.py", TEST)]);
    for name in names {
        project.write(&format!("tasks/{name}.yaml"), task(name));
    }
    project.commit("Start");
    project
}

fn bundled() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks/tasks")
}

fn command(project: &Project, args: &[&str]) -> Command {
    let venv = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests/eval");
    assert!(venv.join("bin/bandit").exists(), "the benchmark's packages are missing: scripts/test installs them");
    let mut command = project.command(&[&["eval"], args].concat());
    command.env("DEVAGENT_EVAL_VENV", venv);
    command
}

fn eval(project: &Project, args: &[&str]) -> Ran {
    Ran::of(&mut command(project, args))
}

/// Has that command line try all the tasks, into `results.json`.
fn run(project: &Project, agent: &str, more: &[&str]) -> Ran {
    eval(project, &[&["run", "--dataset", "tasks", "--agent", agent], more].concat())
}

fn results(project: &Project) -> Value {
    serde_json::from_str(&project.read("results.json")).unwrap()
}

#[track_caller]
fn outcome(project: &Project, id: &str) -> Value {
    let all = results(project);
    all["tasks"].as_array().unwrap().iter().find(|task| task["id"] == id).unwrap_or_else(|| panic!("{all:#}")).clone()
}

/// An agent that does what the first word of its request says.
fn acting(cases: &[(&str, &str)]) -> String {
    let cases = cases.iter().fold(String::new(), |all, (word, script)| format!("{all}{word}) {script} ;;\n"));
    format!("read -r word rest; case $word in\n{cases}esac")
}

const MEND: &str = "sed -i 's/a - b/a + b/' calc.py";
