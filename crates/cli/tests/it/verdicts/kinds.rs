//! Code sets the bar: a kind spares a step its proof only if the diff fits it.

use serde_json::json;
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{openings, role, turns};

const SHOP: &str = "\
__version__ = \"1.2.0\"
FEE = 2


def total(prices):
    \"\"\"Teh sum, with the fee.\"\"\"
    net = sum(prices)
    return net + FEE


def label(name):
    return name.title()


def _unused():
    return None
";
const TESTS: &str = "\
import shop


def test_total():
    assert shop.total([1, 2]) == 5


def test_label():
    assert shop.label(\"tea\") == \"Tea\"
";
const CI: &str = "on: push\njobs:\n  test:\n    runs-on: ubuntu-22.04\n    steps:\n      - uses: actions/checkout@v3\n      - run: pytest\n";

fn shop() -> Project {
    Project::new(&[
        ("shop.py", SHOP),
        ("test_shop.py", TESTS),
        ("README.md", "Teh shop.\n"),
        ("pyproject.toml", "[project]\nname = \"shop\"\nversion = \"1.2.0\"\n"),
        (".gitignore", "__pycache__\n"),
        (".github/workflows/ci.yml", CI),
    ])
}

/// The dispatcher gives that kind, and the builder runs the script once and then reports the other.
fn model(dispatched: &'static str, script: &str, reported: &'static str) -> ScriptedModel {
    let mut script = Some(script.to_owned());
    ScriptedModel::with(move |request| match role(request) {
        "dispatcher" => Turn::call("finish", json!({"way": "change", "kind": dispatched})),
        _ => match script.take_if(|_| turns(request) == 0) {
            Some(script) => Turn::shell(&script),
            None => Turn::call("finish", json!({"status": "success", "summary": "Do it", "kind": reported})),
        },
    })
}

fn run(project: &Project, model: &ScriptedModel, request: &str) -> Ran {
    project.with(model, &["run", request, "--yes", "--json"])
}

/// Each is a request, the kind that a dispatcher would give it, the change, and the verdict that is due.
fn check(changes: &[(&str, &'static str, &str, &str)]) {
    let project = shop();
    let mut wrong = Vec::new();
    for (request, kind, script, verdict) in changes {
        let ran = run(&project, &model(kind, script, "as_given"), request);
        let result = ran.result();
        let code = if *verdict == "needs_review" { 3 } else { 0 };
        if ran.code != code || result["verdict"] != *verdict || result["attempts"] != 1 {
            wrong.push(format!("{request}: exit {}, {result}", ran.code));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

const TEST_EMPTY: &str = "printf '\\n\\ndef test_empty():\\n    assert shop.total([]) == 0\\n' >>test_shop.py";

#[test]
fn everyday_docs_and_chores_never_stop_a_run() {
    check(&[
        ("fix the typo in README.md", "fix", "sed -i s/Teh/The/ README.md", "passed"),
        ("fix the spelling in the docstring of total", "fix", "sed -i s/Teh/The/ shop.py", "passed"),
        ("document how to install it", "docs", "mkdir docs; echo 'Use pip.' >docs/install.md", "passed"),
        ("start a changelog", "feature", "echo '# Changes' >CHANGELOG.md", "passed"),
        ("explain the fee", "docs", "sed -i 's/^FEE/# For postage.\\nFEE/' shop.py", "passed"),
        ("ignore the editor's files", "chore", "echo .idea >>.gitignore", "passed"),
        ("fix the CI image", "fix", "sed -i s/22.04/24.04/ .github/workflows/ci.yml", "passed"),
        ("bump the checkout action", "chore", "sed -i s/@v3/@v4/ .github/workflows/ci.yml", "passed"),
        ("release 1.3.0", "chore", "sed -i s/1.2.0/1.3.0/ shop.py pyproject.toml", "passed"),
        ("set the indentation for editors", "chore", "printf '[*]\\nindent_size = 4\\n' >.editorconfig", "passed"),
    ]);
}

#[test]
fn everyday_changes_of_code_stop_a_run_only_where_an_old_expectation_changed() {
    let fix = format!("sed -i 's/return net + FEE/return net + FEE if prices else 0/' shop.py; {TEST_EMPTY}");
    let feature = "printf '\\n\\ndef count(prices):\\n    return len(prices)\\n' >>shop.py; \
                   printf '\\n\\ndef test_count():\\n    assert shop.count([7]) == 1\\n' >>test_shop.py";
    let extraction = "sed -i 's/return net + FEE/return _charged(net)/' shop.py; \
                      printf '\\n\\ndef _charged(net):\\n    return net + FEE\\n' >>shop.py";
    let test = "printf '\\n\\ndef test_no_name():\\n    assert shop.label(\"\") == \"\"\\n' >>test_shop.py";
    check(&[
        ("rename net to subtotal", "refactor", "sed -i s/net/subtotal/ shop.py", "passed"),
        ("extract the charging of the fee", "refactor", extraction, "passed"),
        ("remove dead code", "refactor", "sed -i '/^def _unused/,$d' shop.py", "passed"),
        ("annotate the types", "refactor", "sed -i 's/(name):/(name: str) -> str:/' shop.py", "passed"),
        ("cover an empty name", "test", test, "passed"),
        ("fix the fee on an empty basket", "fix", &fix, "proven"),
        ("count the items", "feature", feature, "proven"),
        (
            "raise the fee to 3",
            "feature",
            "sed -i 's/FEE = 2/FEE = 3/' shop.py; sed -i s/5/6/ test_shop.py",
            "needs_review",
        ),
        (
            "shout the labels",
            "feature",
            "sed -i s/title/upper/ shop.py; sed -i s/Tea/TEA/ test_shop.py",
            "needs_review",
        ),
    ]);
}

#[test]
fn an_everyday_bump_to_a_version_that_is_installed_does_not_stop_a_run() {
    let python = shop();
    python.write("requirements.txt", "pytest>=6\n");
    python.commit("List the packages");
    let bump = model("chore", "echo 'pytest>=7' >requirements.txt", "as_given");
    run(&python, &bump, "bump pytest").ends(0, "passed");

    let node = Project::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"adder": "^1.0.0"}}"#),
        ("a.test.js", "require('node:test')('a', () => {})\n"),
    ]);
    node.write("node_modules/adder/package.json", r#"{"name": "adder", "version": "1.4.0"}"#);
    run(&node, &model("chore", "sed -i s/1.0.0/1.2.0/ package.json", "as_given"), "bump adder").ends(0, "passed");
    run(&node, &model("chore", "sed -i s/1.0.0/1.5.0/ package.json", "as_given"), "bump adder").exits(3);
}

#[test]
fn an_everyday_bump_to_another_version_needs_only_permission_to_install() {
    let project = crate::projects::packages::with_wheel();
    project.write("requirements.txt", "adder>=0.5\n");
    project.commit("List the packages");
    let model = model("chore", "echo adder==1 >requirements.txt", "as_given");
    let mut command = project.command_with(&model, &["run", "bump adder", "--allow", "install", "--json"]);
    command.env("PIP_FIND_LINKS", project.home().join("wheels")).env("PIP_NO_INDEX", "1");
    Ran::of(command.env("PIP_CONFIG_FILE", "/dev/null")).ends(0, "passed");
}

#[test]
fn an_everyday_rename_that_the_tests_follow_does_not_stop_a_run() {
    let ran =
        run(&shop(), &model("refactor", "sed -i 's/\\btotal(/gross(/' *.py", "as_given"), "rename total to gross");
    assert_eq!(ran.exits(0).result()["attempts"], 1);
}

#[test]
fn a_feature_that_a_model_calls_a_refactoring_must_be_proven_and_the_builder_hears_why() {
    let model =
        model("refactor", "printf '\\n\\ndef count(prices):\\n    return len(prices)\\n' >>shop.py", "as_given");
    let ran = run(&shop(), &model, "count the items").ends(3, "passed");
    assert!(ran.result()["message"].as_str().unwrap().contains("does not fit the kind refactor"), "{ran}");
    let openings = openings(&model, "builder");
    assert_eq!(openings.len(), 2);
    assert!(openings[0].contains("## Kind\nrefactor: "), "{}", openings[0]);
    assert!(openings[1].contains("it adds `count` to shop.py, which no other product code uses"), "{}", openings[1]);
}

#[test]
fn a_builders_report_counts_only_with_the_goals_words_and_the_diff_on_its_side() {
    let project = shop();
    let fix = |goal: &str, script: &str, reported| project.with(&model("", script, reported), &["fix", goal, "--json"]);
    let prose = "echo 'Use pip.' >>README.md";
    fix("the install instructions", prose, "docs").ends(0, "passed");
    fix("the install instructions", prose, "as_given").ends(3, "passed");
    fix("the install instructions", "sed -i s/None/0/ shop.py", "docs").ends(3, "passed");
    fix("total([]) gives 2, unlike in the README", prose, "docs").ends(3, "passed");
}

#[test]
fn prose_needs_no_tests_in_a_project_that_has_none_but_code_does() {
    let project = Project::new(&[("shop.py", SHOP), ("README.md", "Teh shop.\n")]);
    run(&project, &model("", "sed -i s/Teh/The/ README.md", ""), "fix the typo in README.md").ends(0, "unverified");
    project.devagent(&["proof", "check"]).exits(0);
    run(&project, &model("refactor", "sed -i s/net/subtotal/ shop.py", ""), "rename net").ends(3, "unverified");
}
