//! The agents' own Chromium, in the sandbox.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Site, Turn};

use crate::interface::serve::browse;
use crate::support::driver::Driver;
use crate::support::roadmaps::{self, diligent, roadmap, role, run, turns};
use crate::support::scripted_roles::{WISH, finish, results, team, tools};

const SERVE: &str = "python3 -m http.server 8123 --bind 127.0.0.1 >/dev/null 2>&1 &
    until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep 0.1; done";
const LIST: &str = r#"<!doctype html><title>Shopping</title><h1>Shopping list</h1>
<form><label>Item <input id="item" value="old"></label> <select aria-label="Shop"><option>Market<option>Baker</select> <button>Add</button></form>
<ul></ul><img src="basket.png" alt=""><script src="app.js"></script>"#;
const APP: &str = r#"document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  const text = `${document.getElementById("iten").value} from the ${document.querySelector("select").value}`;
  document.querySelector("ul").append(Object.assign(document.createElement("li"), { textContent: text }));
  alert("Added");
};
"#;
const LOGIN: &str = r#"<!doctype html><title>Sign in</title><style>body { font: 24px sans-serif; margin: 20px 100px }
input { position: absolute; left: 100px; top: 100px; width: 400px; height: 40px; font: inherit } [name=key] { top: 160px }
button { position: absolute; top: 230px; font: inherit }</style>
<h2>Sign in to the shop</h2><form action="inside.html"><input name="who" placeholder="Address"><input name="key" type="password" placeholder="Password"><button>Sign in</button></form>"#;
const INSIDE: &str = r#"<!doctype html><h1></h1><script>const given = new URLSearchParams(location.search);
console.error("signed in with", given.get("key"));
document.querySelector("h1").textContent = given.get("key").length == 9 ? `Welcome, ${given.get("who")}` : "Wrong";</script>"#;

fn browser(arguments: Value) -> Turn {
    Turn::call("browser", arguments)
}

fn open(url: &str) -> Turn {
    browser(json!({"action": "open", "url": url}))
}

/// That of the control on the page that was read last.
fn reference(request: &Value, control: &str) -> u64 {
    let texts = request["messages"].as_array().unwrap().iter().rev().filter_map(|message| message["content"].as_str());
    let found = texts.filter_map(|text| text.split_once(&format!(" {control}"))?.0.rsplit_once('[')?.1.parse().ok());
    found.into_iter().next().unwrap_or_default()
}

#[test]
fn a_builder_finds_and_fixes_a_pages_console_error() {
    let project = roadmaps::project();
    project.write("index.html", LIST);
    project.write("app.js", APP);
    let model = ScriptedModel::with(|request| {
        let act = |action, control, text| {
            browser(json!({"action": action, "ref": reference(request, control), "text": text}))
        };
        let add =
            || act("type", "textbox", "Bread").and(act("type", "combobox", "Baker")).and(act("click", "button", ""));
        match turns(request) {
            0 => Turn::shell(SERVE).and(open("http://localhost:8123/")),
            1 | 3 => add(),
            2 => Turn::write("app.js", &APP.replace("iten", "item")).and(open("index.html")),
            4 => browser(json!({"action": "click", "ref": 99_999}))
                .and(open("http://localhost:8124/"))
                .and(open("devagent.toml"))
                .and(browser(json!({"action": "screenshot"}))),
            _ => Turn::finish(),
        }
    });
    run(&project, &model, &roadmap(&project, &["lists"])).exits(0);
    let seen = results(&model, "builder");
    let has = |at: usize, parts: &[&str]| assert!(parts.iter().all(|part| seen[at].contains(part)), "{at}: {seen:#?}");
    has(1, &["# Shopping list", r#"textbox "Item" = "old"]"#, "404", "localhost:8123/basket.png"]);
    has(4, &["TypeError: Cannot read properties of null", "localhost:8123/app.js:3"]);
    has(9, &["- Bread from the Baker", "A dialog was accepted: Added"]);
    assert!(!seen[4].contains("Bread from") && !seen[9].contains("TypeError"), "{seen:#?}");
    has(10, &["read the page again"]);
    has(11, &["ERR_CONNECTION_REFUSED"]);
    has(12, &["the path of an .html file"]);
    assert!(model.requests().pop().unwrap().to_string().contains("data:image/jpeg;base64,/9j/"));
}

#[test]
fn a_project_with_no_pages_is_not_offered_the_browser() {
    let project = roadmaps::project();
    let model = diligent();
    project.write("docs/index.html", LIST);
    run(&project, &model, &roadmap(&project, &["ants"])).exits(0);
    let offered = tools(&model.requests()[0]).join(" ");
    assert!(offered.contains("shell") && !offered.contains("browser"), "{offered}");
}

#[test]
fn a_person_takes_over_for_a_login_and_what_they_type_is_kept_nowhere() {
    let project = roadmaps::project();
    project.write("login.html", LOGIN);
    project.write("inside.html", INSIDE);
    roadmap(&project, &["accounts"]);
    let model = ScriptedModel::start([
        Turn::shell(SERVE).and(open("http://localhost:8123/login.html")),
        browser(json!({"action": "ask_person", "text": "Please sign in, so that I can see the account page."})),
        browser(json!({"action": "screenshot"})).and(Turn::write("accounts.txt", "fine\n")),
        Turn::finish(),
    ]);
    browse("takeover.cjs", &project, &model, &[]);
    let seen = results(&model, "builder");
    assert!(seen[2].contains("# Welcome, [typed by a person]") && seen[2].contains("No new errors"), "{seen:#?}");
    assert!(!json!(model.requests()).to_string().contains("tr0ub4dor"));
    let holding = |words: &str| project.sh(&format!("grep -rlaE '{words}' ~/.local/share/devagent . || true"));
    assert!(holding("Please sign in").contains("ledger.sqlite"));
    assert_eq!(holding("tr0ub4dor|ann(@|%40)example"), "");
}

fn researching(project: &Project, fetches: &[Value]) -> Vec<String> {
    let mut steps =
        fetches.iter().map(|arguments| Turn::call("fetch", arguments.clone())).collect::<Vec<_>>().into_iter();
    let model = team(move |request| match (role(request), turns(request)) {
        ("writer", 0) => Some(Turn::call("research", json!({"question": "How many legs has an ant?"}))),
        ("researcher", _) => steps.next().or_else(|| Some(finish(json!({"answer": "Six.", "sources": []})))),
        _ => None,
    });
    project.with(&model, &["plan", WISH, "--yes", "--json", "--allow", "network"]).exits(0);
    results(&model, "researcher")
}

#[test]
fn the_researcher_reads_a_page_that_scripts_draw_and_they_pass_the_guard_too() {
    let project = roadmaps::project();
    let listed = Site::start();
    let private = Site::start();
    let script = format!(
        "fetch('{}'); new WebSocket('ws://{}/'); fetch('/form', {{method: 'POST'}});
         fetch('/legs').then((it) => it.text()).then((it) => document.querySelector('p').append(`An ant has ${{it}} legs.`));",
        private.url("/secret"),
        private.authority()
    );
    listed.page("/ants", "text/html", format!("<h1>Ants</h1><p></p><script>{script}</script>"));
    listed.page("/legs", "text/plain", "six");
    listed.redirect("/away", &private.url("/secret"));
    project.configure(&format!("[research]\nallow = [{:?}]\n", listed.authority()));
    let fetch = |path, scripts| json!({"url": listed.url(path), "scripts": scripts});
    let seen = researching(&project, &[fetch("/ants", false), fetch("/ants", true), fetch("/away", true)]);
    assert!(!seen[0].contains("six legs") && seen[1].contains("An ant has six legs."), "{seen:#?}");
    assert!(seen[2].contains("not a public address"), "{seen:#?}");
    assert!(private.requests().is_empty() && !listed.requests().contains(&"/form".into()));
}
