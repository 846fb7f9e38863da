//! The browser app. Each test sets up a project and a model, and a script in `tests/browser` plays the person in Chromium.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Gitea, Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, said, wait_until};
use crate::support::roadmaps::{self, role, subject, turns};
use crate::support::scripted_roles::{asking, finish, has_heard, planned, team};
use crate::trees::nodes::{group, note, plan};

const CART: &str = "def total(prices):\n    \"\"\"The sum of the prices, in cents.\"\"\"\n    return sum(prices)\n";
const TESTS: &str = "from cart import total\n\n\ndef test_total():\n    assert total([250, 199]) == 449\n";
const CODES: &str = "PERCENT = {\"WELCOME\": 10}\n\n\ndef discount(cents, code):\n    # Codes are typed by hand, so case does not count.\n    \
                     if code.upper() not in PERCENT:\n        raise ValueError(\"unknown code\")\n    return cents * PERCENT[code.upper()] // 100\n";
const CODE_TESTS: &str = "from discounts import discount\n\n\ndef test_welcome_takes_a_tenth():\n    assert discount(500, \"welcome\") == 50\n";

pub fn browse(script: &str, project: &Project, model: &ScriptedModel, variables: &[(&str, &str)]) {
    let tools = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests");
    let modules = tools.join("browser/node_modules");
    assert!(modules.exists(), "Playwright is missing; scripts/test installs it");
    // Its Python can measure coverage.
    let path = format!("{}:{}", tools.join("python/bin").display(), project.env().get("PATH").unwrap());
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser").join(script)).current_dir(project.path());
    node.env_clear()
        .envs(project.env().iter())
        .env("PATH", path)
        .env("NODE_PATH", modules)
        .envs(variables.iter().copied());
    node.env("PROGRAM", env!("CARGO_BIN_EXE_devagent")).env("MODEL_URL", model.url()).env("SCRATCH", project.scratch());
    let output = node.envs(std::env::var_os("SCREENSHOTS").map(|folder| ("SCREENSHOTS", folder))).output();
    let output = output.expect("Node is missing; scripts/test installs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

/// While the script keeps the file `hold`, a builder's call gets no answer. The file `held` tells it of such a call.
fn holding(project: &Project, mut special: impl FnMut(&Value) -> Option<Turn> + Send + 'static) -> ScriptedModel {
    let scratch = project.scratch().to_owned();
    team(move |request| {
        while role(request) == "builder" && scratch.join("hold").exists() {
            let _ = std::fs::write(scratch.join("held"), "");
            std::thread::sleep(Duration::from_millis(20));
        }
        special(request)
    })
}

fn requests(model: &ScriptedModel, of: &str) -> Vec<Value> {
    model.requests().into_iter().filter(|request| role(request) == of).collect()
}

fn shop() -> Project {
    let manifest =
        |name: &str, uses: &str| format!("[project]\nname = \"{name}\"\nversion = \"1\"\ndependencies = [{uses}]\n");
    Project::new(&[
        ("README.md", "# Shop\n\nPrices are whole cents.\n"),
        ("cart/pyproject.toml", &manifest("cart", "\"money\", \"catalogue\"")),
        ("cart/cart.py", CART),
        ("cart/test_cart.py", TESTS),
        ("money/pyproject.toml", &manifest("money", "")),
        ("money/money.py", "CENTS = 100\n"),
        ("catalogue/pyproject.toml", &manifest("catalogue", "")),
        ("catalogue/catalogue.py", "ITEMS = []\n"),
    ])
}

fn shop_spec(request: &Value) -> Turn {
    let mut requirements = vec!["The code WELCOME takes 10% off"];
    let mut spec =
        json!({"title": "Discount codes", "overview": "A customer types a code at the checkout, and pays less."});
    let mut ask = |question: &str, suggestion: &str| {
        spec["question"] = json!(question);
        spec["suggested_answer"] = json!(suggestion);
    };
    if has_heard(request, "Down to 5 cents") {
        requirements.extend(["Codes are read in any case", "A total is rounded down to 5 cents"]);
    } else if has_heard(request, "No, any case works") {
        requirements.push("Codes are read in any case");
        ask("How should a total be rounded?", "To the nearest cent");
    } else {
        ask("Does the case of a code matter?", "No, any case works");
    }
    spec["requirements"] = json!(requirements);
    finish(spec)
}

fn shop_team(request: &Value) -> Option<Turn> {
    let step = |name: &str, goal: &str, file: Value, test: &str, shows: &[u32]| {
        json!({"name": name, "goal": goal, "kind": "feature", "files": [file], "requirements": shows,
               "tests": [{"name": test, "shows": shows}]})
    };
    Some(match (role(request), turns(request)) {
        ("writer", _) => shop_spec(request),
        ("architect", _) => planned(&[
            step(
                "codes",
                "Work out the discount of a code",
                json!({"path": "cart/discounts.py", "why": "holds the codes", "new": true}),
                "test_discounts.py::test_welcome_takes_a_tenth",
                &[1, 2],
            ),
            step(
                "rounding",
                "Round each total down",
                json!({"path": "cart/cart.py", "why": "adds up the total"}),
                "test_cart.py::test_total",
                &[3],
            ),
        ]),
        ("reviewer", _) => finish(json!({"verdict": "approve", "summary": "The test shows the goal."})),
        ("builder", 0) if subject(request) == "code" => {
            Turn::write("cart/discounts.py", CODES).and(Turn::write("cart/test_discounts.py", CODE_TESTS))
        }
        ("builder", 0) => Turn::write("cart/cart.py", &CART.replace("sum(prices)", "sum(prices) // 5 * 5"))
            .and(Turn::write("cart/test_cart.py", &TESTS.replace("449", "445"))),
        ("builder", _) => finish(json!({"status": "success", "summary": said(request, "user").lines().next()})),
        _ => return None,
    })
}

#[test]
fn a_wish_goes_the_whole_way_in_the_browser() {
    let project = shop();
    let model = holding(&project, shop_team);
    browse("journey.cjs", &project, &model, &[]);
    assert_eq!(project.read("cart/discounts.py"), CODES);
    assert!(has_heard(&requests(&model, "writer")[0], "Marketing wants it by May"));
    let last = requests(&model, "builder").pop().unwrap();
    assert!(has_heard(&last, "Keep amounts in whole cents") && has_heard(&last, "takes a tenth off"));
}

#[test]
fn a_reload_or_a_restart_loses_nothing_and_doubles_nothing() {
    let project = roadmaps::project();
    let model = holding(&project, |_| None);
    browse("restart.cjs", &project, &model, &[]);
    let openings = requests(&model, "builder").into_iter().filter(|request| turns(request) == 0);
    assert_eq!(openings.map(|request| subject(&request)).collect::<Vec<_>>(), ["ants", "bees"]);
}

#[test]
fn two_tabs_and_a_terminal_share_a_run() {
    let project = roadmaps::project();
    let mut has_asked = false;
    let model = team(move |request| {
        let is_first = role(request) == "writer" && !std::mem::replace(&mut has_asked, true);
        is_first.then(|| asking("Which insects?", "Ants and bees"))
    });
    browse("tabs.cjs", &project, &model, &[]);
    assert!(requests(&model, "builder").iter().any(|request| has_heard(request, "About ants.txt:1: Name the queen")));
}

#[test]
fn what_a_model_writes_stays_text_and_a_fault_can_be_resumed() {
    let project = roadmaps::project();
    let hostile = "<script>document.title = 'taken'</script>\n\nSee <img src=x onerror=alert(1)> ![pixel](http://127.0.0.1:1/p.png) \
                   [link](javascript:alert(1)) **bold**";
    let delta = json!({"choices": [{"delta": {"content": "First, the notes.\nThen"}}]});
    let mut has_failed = false;
    let model = team(move |request| match (role(request), turns(request)) {
        ("guide", _) if has_heard(request, "slowly") => Some(Turn::raw([format!("data: {delta}\n\n")]).then_hang()),
        ("guide", _) => Some(Turn::text(hostile)),
        ("builder", 0) if !std::mem::replace(&mut has_failed, true) => Some(Turn::error(401, "the key has expired")),
        ("builder", 0) if !has_heard(request, "did not hold") => Some(Turn::shell("echo '<b>BROKEN</b>' > '<i>.txt'")),
        ("builder", 0) => Some(Turn::call("shell", json!({"command": "echo '<u>'", "network": true}))),
        ("builder", _) => Some(Turn::finish()),
        _ => None,
    });
    browse("trouble.cjs", &project, &model, &[]);
}

#[test]
fn the_machine_has_a_terminal_and_its_edits_are_gated() {
    let project = roadmaps::project();
    let model = team(|_| None);
    browse("machine.cjs", &project, &model, &[]);
    assert_eq!([project.read("wasps.txt"), project.read("moths.txt")], ["fine\n", "By hand\n"]);
    assert!(requests(&model, "builder").iter().all(|request| subject(request) != "moths"));
}

#[test]
fn a_tree_is_shown_live_a_node_is_cancelled_and_the_rest_becomes_a_pull_request() {
    let project = roadmaps::project();
    let gitea = Gitea::shared();
    let owner = gitea.user("owner");
    let repository = format!("{}/app", owner.name);
    owner.call("POST", "/user/repos", json!({"name": "app", "default_branch": "main"}));
    project.git(&["remote", "add", "origin", &format!("{}/{repository}.git", gitea.url())]);
    project.git(&["push", "-q", &owner.remote(&repository), "main"]);
    wait_until("Gitea has seen the push", || owner.get(&format!("/repos/{repository}"))["empty"] == false);
    plan(&project, &[group("small", &["ants", "bees"]), note("cats")]);
    let variables = [("GITEA_HOST", &*gitea.url()), ("GITEA_TOKEN", &*owner.token)];
    browse("tree.cjs", &project, &holding(&project, |_| None), &variables);
    let files = owner.get(&format!("/repos/{repository}/pulls/1/files"));
    assert_eq!(
        files.as_array().unwrap().iter().map(|file| &file["filename"]).collect::<Vec<_>>(),
        ["ants.txt", "cats.txt"]
    );
}

#[test]
fn the_api_is_guarded_and_described() {
    browse("api.cjs", &roadmaps::project(), &team(|_| None), &[]);
}

#[test]
fn a_convention_reaches_its_organisation_and_no_other_repository() {
    let home = roadmaps::project();
    let model = team(|_| None);
    let [sibling, rival, stranger] = [(); 3].map(|()| roadmaps::project());
    let data = home.home().join(".local/share/devagent");
    std::fs::create_dir_all(&data).unwrap();
    for (project, name) in [(&home, "Acme"), (&sibling, " acme "), (&rival, "Other")] {
        memory::Organisations::assign(&data, project.path(), Some(name)).unwrap();
    }
    let run =
        |project: &Project, args: &[&str]| Ran::of(project.command_with(&model, args).env("DEVAGENT_HOME", &data));
    run(&home, &["run", "--yes", "we should have notes. Always use Latin names"])
        .exits(0)
        .says("a convention of the organisation");
    for (project, is_told) in [(&sibling, true), (&rival, false), (&stranger, false)] {
        let plan = roadmaps::save(project, "- Always use the Latin names of wasps\n");
        run(project, &["run", "--plan", &plan]).exits(0);
        assert_eq!(has_heard(&model.requests().pop().unwrap(), "Always use Latin names"), is_told);
    }
    run(&stranger, &["memory", "add", "--organisation", "Tabs"]).exits(2).says("in no organisation");
}
