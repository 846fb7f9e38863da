//! The cost cap holds for every paid call.

mod cheat;
mod seeded;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, claiming};
use crate::support::roadmaps::{project, roadmap, writes};
use crate::trees::nodes::{note, plan};

const PRICES: &str = "[prices]\n'compat/scripted' = { input = 5, output = 25 }\n";

fn cost(ran: &Ran) -> f64 {
    ran.result()["cost"].as_f64().unwrap()
}

fn with_key(project: &Project, model: &ScriptedModel, args: &[&str]) -> Ran {
    Ran::of(project.command_with(model, args).env("DEVAGENT_API_KEY", "dummy"))
}

fn limit(request: &Value) -> u64 {
    request["max_tokens"].as_u64().unwrap()
}

/// A reply that runs a command, with the usage of a server that counts four bytes as a token.
fn counted(request: &Value, finish_reason: &str, output: u64, cost: Option<f64>) -> Turn {
    let size = request.to_string().len();
    let function = json!({"name": "shell", "arguments": json!({"command": format!("echo {size}")}).to_string()});
    let delta = json!({"tool_calls": [{"index": 0, "id": format!("call{size}"), "function": function}]});
    let usage = json!({"prompt_tokens": size / 4, "completion_tokens": output, "cost": cost});
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": finish_reason}], "usage": usage});
    Turn::raw([format!("data: {chunk}\n\ndata: [DONE]\n\n")])
}

/// Runs the command that a stop advises.
fn follow_remedy(project: &Project, stopped: &Ran) -> Ran {
    let result = stopped.result();
    let command = result["remedy"].as_str().unwrap().split('`').nth(1).unwrap();
    let args: Vec<&str> = command.split(' ').skip(1).chain(["--json"]).collect();
    Ran::of(project.command(&args).env("DEVAGENT_API_KEY", "dummy"))
}

#[test]
fn a_keyless_server_that_reports_costs_gets_the_cap_and_keeps_it() {
    let project = project();
    let model = ScriptedModel::with(|request| {
        let output = limit(request).min(6000);
        counted(request, "tool_calls", output, Some(f64::from(protocol::Usd(output * 150))))
    });
    let steps = plan(&project, &[note("ants")]);
    for more in [&[][..], &["-j", "2"]] {
        let ran = project.with(&model, &[&["run", "--plan", &steps, "--json"], more].concat()).exits(3);
        let ran = ran.says("could pass the cap of 5.00 USD").says("[prices]").says("resume --max-cost 10");
        assert!((4.0..=5.0).contains(&cost(&ran)), "{ran}");
        let resumed = project.devagent(&["resume", "--json"]).exits(3);
        assert!(cost(&resumed) <= 5.0, "{resumed}");
    }
    let dear = ScriptedModel::with(|request| counted(request, "tool_calls", 100, Some(2.49)));
    project.with(&dear, &["ask", "what are the notes?"]).says("could pass the cap of 5.00 USD");
    assert_eq!(dear.requests().len(), 2);
}

#[test]
fn a_reply_that_a_lowered_limit_cuts_gets_all_that_is_left_or_stops_the_run_for_the_budget() {
    for (cap, is_enough) in [("5", true), ("2.2", false)] {
        let project = project();
        let mut has_thought = false;
        let model = ScriptedModel::with(move |request| {
            has_thought |= limit(request) >= 9000;
            if has_thought { writes(request, "fine\n") } else { counted(request, "length", limit(request), None) }
        });
        let plan = roadmap(&project, &["ants"]);
        let mut ran = with_key(&project, &model, &["run", "--plan", &plan, "--max-cost", cap, "--json"]);
        assert_eq!(ran.events("billed")[0]["reason"], "cut_reply");
        assert!(limit(&model.requests()[1]) > limit(&model.requests()[0]));
        if !is_enough {
            ran = ran.exits(3).says("cut a reply off").says("the cap of 2.20 USD");
            with_key(&project, &model, &["resume"]).exits(3).says("resume --max-cost");
            assert_eq!(model.requests().len(), 2);
            ran = follow_remedy(&project, &ran);
        }
        ran.exits(0);
        assert!(model.requests()[2..].iter().any(|request| limit(request) > 9000), "the limit was lowered again");
    }
}

#[test]
fn a_fault_says_what_its_failed_calls_took_from_the_cap() {
    let project = project();
    let model = ScriptedModel::start([Turn::error(502, "Bad gateway").header("x-should-retry", "false")]);
    let ran = with_key(&project, &model, &["run", "--plan", &roadmap(&project, &["ants"])]).exits(4);
    ran.says("of its cap of 5.00 USD").says("your real bill may be lower").says("is a guess");
}

#[test]
fn an_unknown_price_has_a_cap_under_which_an_ordinary_run_still_ends() {
    let project = project();
    let cut = Turn::raw([""]).then_disconnect();
    let model = claiming([cut, Turn::write("ants.txt", "fine\n")]);
    let ran = with_key(&project, &model, &["run", "--plan", &roadmap(&project, &["ants"]), "--json"]);
    let ran = ran.exits(0).says("cap: 5.00 USD").says("is not known");
    assert_eq!(ran.events("billed")[0]["reason"], "failed_try");
    assert!((1.0..2.0).contains(&cost(&ran)), "{ran}");
    assert!(model.requests().iter().all(|request| (4096..16_384).contains(&request["max_tokens"].as_u64().unwrap())));
}

#[test]
fn a_key_that_comes_with_a_resume_ends_the_free_price_of_every_role() {
    let project = project();
    let model = ScriptedModel::start([Turn::error(401, "No key")]);
    let plan = roadmap(&project, &["ants"]);
    project.with(&model, &["run", "--plan", &plan, "--reviewer-model", "compat/big"]).exits(4);
    let ran = with_key(&project, &model, &["resume", "--json"]).exits(4);
    let reviewer = &ran.events("adjusted")[0]["models"]["reviewer"];
    assert_eq!((&reviewer["name"], &reviewer["price"]), (&json!("compat/big"), &json!(null)));
    assert_eq!(ran.events("resumed")[0]["max_cost"], 5.0);
}

#[test]
fn the_cut_tries_of_agents_side_by_side_count_against_the_one_cap() {
    let project = project();
    project.configure(PRICES);
    let model = ScriptedModel::start([Turn::raw([""]).then_disconnect()]);
    let steps = plan(&project, &["ants", "bees", "cats"].map(note));
    let ran = project.with(&model, &["run", "--plan", &steps, "-j", "3", "--max-cost", "0.4", "--json"]).exits(3);
    let bill = |request: &Value| request.to_string().len() as u64 * 5 + request["max_tokens"].as_u64().unwrap() * 25;
    let billed: u64 = model.requests().iter().map(bill).sum();
    assert!((300_000..=400_000).contains(&billed), "{billed}");
    assert!((0.3..=0.4).contains(&cost(&ran)), "{ran}");
}

#[test]
fn a_call_that_is_interrupted_or_killed_is_charged_once() {
    for signal in [Signal::INT, Signal::KILL] {
        let project = project();
        project.configure(PRICES);
        let mut is_first = true;
        let model =
            ScriptedModel::with(
                move |request| {
                    if std::mem::take(&mut is_first) { Turn::hang() } else { writes(request, "fine\n") }
                },
            );
        let driver = project.command_with(&model, &["run", "--plan", &roadmap(&project, &["ants"])]).spawn().unwrap();
        model.wait_for_requests(1);
        kill_process(Pid::from_child(&driver), signal).unwrap();
        Ran::after(driver);
        // The call's 16,384 tokens of output cost 0.41 USD.
        let status = project.devagent(&["status", "--json"]);
        assert!((0.41..0.5).contains(&cost(&status)), "{status}");
        let ran = project.devagent(&["resume", "--json"]).exits(0);
        assert!((0.41..0.5).contains(&cost(&ran)), "{ran}");
    }
}

#[test]
fn a_question_stops_trying_at_the_cap() {
    let project = project();
    project.configure(PRICES);
    let model = ScriptedModel::start([Turn::raw([""]).then_disconnect()]);
    project.with(&model, &["ask", "what are the notes?", "--max-cost", "0.1"]).says("budget");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn paid_embeddings_are_charged_and_stop_at_the_cap() {
    let run = |dollars_per_million: u32| {
        let project = project();
        let embedder = ScriptedModel::start([Turn::finish()]);
        embedder.serve("/v1/embeddings", json!({"data": [{"embedding": [1.0, 0.0]}]}));
        project.configure(&format!(
            "[memory]\nembedder = 'e'\nembeddings_url = '{}'\n[prices]\n'compat/e' = {{ input = {dollars_per_million}, output = 0 }}",
            embedder.url()
        ));
        project.devagent(&["memory", "add", "Ants live in hills"]).exits(0);
        let model = claiming([Turn::write("ants.txt", "fine\n")]);
        let ran = project.with(&model, &["run", "--plan", &roadmap(&project, &["ants"]), "--json"]).exits(0);
        (ran.says("cap: 5.00 USD"), embedder.connections())
    };
    let (ran, connections) = run(100);
    assert!(connections > 0 && cost(&ran) > 0.0, "{ran}");
    assert_eq!(ran.events("billed")[0]["reason"], "embeddings");
    let (ran, connections) = run(100_000_000);
    assert_eq!(connections, 0);
    ran.says("left of the budget");
}
