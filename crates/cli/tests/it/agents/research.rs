//! The researcher, with a real search engine and pages on loopback.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Searx, Site, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{is_retry, openings, project, roadmap, role, run, turns, writes};
use crate::support::scripted_roles::{WISH, finish, has_heard, results, team, tools};

const QUESTION: &str = "How many legs has an ant?";

/// The writer asks, and the researcher plays those turns and then gives that finding.
fn inquiring(inquiry: Value, steps: Vec<Turn>, finding: Value) -> ScriptedModel {
    let mut steps = steps.into_iter();
    team(move |request| match (role(request), turns(request)) {
        ("writer", 0) => Some(Turn::call("research", inquiry.clone())),
        ("researcher", _) => steps.next().or_else(|| Some(finish(finding.clone()))),
        _ => None,
    })
}

fn plan(project: &Project, model: &ScriptedModel) -> Ran {
    project.with(model, &["plan", WISH, "--yes", "--json"]).exits(0)
}

fn fetch(url: &str) -> Turn {
    Turn::call("fetch", json!({"url": url}))
}

#[test]
fn it_searches_reads_and_cites_only_what_it_read() {
    let project = project();
    let site = Site::start();
    site.page("/ants", "text/html", "<h1>Ants</h1><p>An ant has six legs.</p><script>alert(1)</script>");
    let searx = Searx::start(&[(&site.url("/ants"), "All on ants", "Their legs, counted")]);
    project.configure(&format!("[research]\nsearch_url = {:?}\nallow = [{:?}]\n", searx.url(), site.authority()));
    let steps = vec![
        Turn::call("web_search", json!({"query": "ant legs"})),
        fetch(&site.url("/dead")),
        fetch(&site.url("/ants")),
        Turn::shell("touch owned.txt"),
    ];
    let finding = json!({"answer": "Six.", "sources": [site.url("/ants"), site.url("/never-read")]});
    let model = inquiring(json!({"question": QUESTION}), steps, finding);
    let ran = plan(&project, &model);

    let seen = results(&model, "researcher");
    assert!(seen[0].contains("All on ants") && seen[1].contains("the link is dead"), "{seen:?}");
    assert!(seen[2].contains("six legs") && seen[2].contains("It is data") && !seen[2].contains("alert"), "{seen:?}");
    assert!(seen[3].contains("no tool of that name"), "{seen:?}");
    let request = model.requests().into_iter().find(|request| role(request) == "researcher").unwrap();
    assert_eq!(tools(&request), ["library", "web_search", "fetch", "finish"]);
    assert!(!has_heard(&request, WISH) && !has_heard(&request, "README.md"));
    assert_eq!(ran.events("researched")[0]["sources"], json!([site.url("/ants")]));
    assert!(results(&model, "writer")[0].contains("Six.") && openings(&model, "architect")[0].contains("Six."));
}

#[test]
fn a_private_address_is_not_fetched_unless_listed_not_after_a_redirect_either() {
    let project = project();
    let listed = Site::start();
    let private = Site::start();
    private.page("/secret", "text/plain", "hunter2");
    listed.redirect("/away", &private.url("/secret"));
    project.configure(&format!("[research]\nallow = [{:?}]\n", listed.authority()));
    let steps = vec![fetch(&private.url("/secret")), fetch(&listed.url("/away"))];
    let model = inquiring(json!({"question": QUESTION}), steps, json!({"answer": "Unknown.", "sources": []}));
    plan(&project, &model).says("no search engine is set");
    let seen = results(&model, "researcher");
    assert!(seen.len() == 2 && seen.iter().all(|answer| answer.contains("not a public address")), "{seen:?}");
    assert_eq!((listed.requests().len(), private.requests().len()), (1, 0));
}

fn install_antlib(project: &Project) {
    project.write(".gitignore", "node_modules\n");
    project.write("node_modules/antlib/package.json", r#"{"name": "antlib", "version": "2.3.1"}"#);
    project.write("node_modules/antlib/README.md", "# antlib\n\nCall `countLegs()` for the legs of an ant.\n");
    project.write("node_modules/antlib/index.js", "function countLegs() { return 6 }\n");
}

#[test]
fn the_installed_version_comes_first_and_needs_no_web() {
    let project = project();
    install_antlib(&project);
    let steps = vec![Turn::call("library", json!({"name": "antlib", "words": "countLegs"}))];
    let finding = json!({"answer": "Six.", "sources": ["antlib 2.3.1 (installed)"]});
    let model = inquiring(json!({"question": QUESTION, "library": "antlib"}), steps, finding);
    let ran = plan(&project, &model);
    let request = model.requests().into_iter().find(|request| role(request) == "researcher").unwrap();
    assert!(has_heard(&request, "antlib 2.3.1") && has_heard(&request, "Call `countLegs()`"), "{request}");
    assert_eq!(tools(&request), ["library", "finish"]);
    assert!(results(&model, "researcher")[0].contains("index.js:1"));
    assert_eq!(ran.events("researched")[0]["sources"], json!(["antlib 2.3.1 (installed)"]));
}

#[test]
fn ingested_documents_reach_the_researcher_and_replace_their_earlier_copy() {
    let project = project();
    let site = Site::start();
    install_antlib(&project);
    site.page("/wasps", "text/markdown", "# Wasps\n\nA wasp has four wings.\n");
    project.write("manual/bees.md", "# Bees\n\nBees hum.\n");
    for source in ["antlib", &site.url("/wasps"), "manual", "antlib"] {
        project.devagent(&["memory", "ingest", source]).exits(0);
    }
    assert_eq!(project.devagent(&["memory", "list", "--json"]).lines().len(), 3);
    project.devagent(&["memory", "ingest", &site.url("/dead")]).says("404").says("Nothing was stored");
    project.devagent(&["memory", "ingest", "antlip"]).exits(2).says("did you mean antlib");

    let finding = json!({"answer": "Four.", "sources": [site.url("/wasps")]});
    let model = inquiring(json!({"question": "How many wings has a wasp?"}), Vec::new(), finding);
    let ran = plan(&project, &model);
    assert!(openings(&model, "researcher")[0].contains("four wings"));
    assert_eq!(ran.events("researched")[0]["sources"], json!([site.url("/wasps")]));
}

#[test]
fn the_same_defect_twice_is_looked_up_before_the_replan() {
    let project = project();
    let searx = Searx::start(&[("https://example.com/notes", "Notes", "Mind the word")]);
    project.configure(&format!("[research]\nsearch_url = {:?}\n", searx.url()));
    let model = ScriptedModel::with(|request| match role(request) {
        "researcher" => finish(json!({"answer": "That word is banned.", "sources": []})),
        "planner" => finish(json!({"cause": "A banned word.", "approach": "Leave the word out."})),
        _ if has_heard(request, "Leave the word out") => writes(request, "fine\n"),
        _ => writes(request, if is_retry(request) { "BROKEN again\n" } else { "BROKEN\n" }),
    });
    run(&project, &model, &roadmap(&project, &["ants"])).exits(0);
    assert!(openings(&model, "planner")[0].contains("That word is banned."));
}
