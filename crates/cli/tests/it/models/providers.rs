//! Choosing a model, fitting prompts to it, and paying for it. Every address is one of a scripted server's.

use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::samples::{mend, red};

const FIX: &[&str] = &["fix", "tests", "--json"];
/// For a run whose model is not named by flags.
const UNREVIEWED: &[&str] = &["fix", "tests", "--json", "--no-review"];

fn ollama(context: u64) -> ScriptedModel {
    let server = claiming([mend()]);
    server.serve(
        "/api/ps",
        json!({"models": [{"name": "nomic-embed-text"}, {"name": "qwen:7b", "context_length": context}]}),
    );
    server
}

#[test]
fn with_no_model_named_a_key_comes_first_and_then_a_local_server() {
    let studio = claiming([mend()]);
    let ollama = ollama(64_000);
    let idle = claiming([]);
    let model = |key: &str, kind: &str, loaded: Value| json!({"key": key, "type": kind, "max_context_length": 262_144, "loaded_instances": loaded});
    let loaded = |id: &str| json!([{"id": id, "config": {"context_length": 4096}}]);
    let models =
        [model("e", "embedding", loaded("e")), model("cold", "llm", json!([])), model("warm", "llm", loaded("warm"))];
    studio.serve("/api/v1/models", json!({"models": models}));
    // With no budget, nothing is sent to the provider that is picked.
    let run = |studio: &ScriptedModel, keys: &[&str]| {
        let project = red();
        let mut command = project.command(if keys.is_empty() {
            UNREVIEWED
        } else {
            &["fix", "tests", "--json", "--max-tokens", "0"]
        });
        command.env("DEVAGENT_LOCAL_SERVERS", format!("lmstudio={},ollama={}", studio.url(), ollama.url()));
        Ran::of(command.envs(keys.iter().map(|key| (key, "fake"))).env("HTTPS_PROXY", idle.url()))
    };
    run(&studio, &["OPENAI_API_KEY", "ANTHROPIC_API_KEY"])
        .exits(3)
        .says("model: anthropic/claude-")
        .says("cap: 5.00 USD");
    let ran =
        run(&studio, &[]).ends(0, "proven").says("model: lmstudio/warm").says("only 4096 tokens").says("lms load");
    assert_eq!((&ran.result()["cost"], &studio.requests()[0]["max_tokens"]), (&json!(0.0), &json!(1024)));
    run(&idle, &[]).ends(0, "proven").says("model: ollama/qwen:7b");
}

#[test]
fn a_task_that_cannot_fit_the_loaded_context_is_never_sent() {
    let server = ollama(2048);
    red()
        .devagent(&["fix", &"word ".repeat(3000), "--model", "ollama", "--base-url", &server.url()])
        .exits(4)
        .says("OLLAMA_CONTEXT_LENGTH");
    assert!(server.requests().is_empty());
}

#[test]
fn a_keyless_local_server_is_free_and_a_priced_one_waits_at_the_cap() {
    let project = red();
    assert_eq!(project.play([mend()], &["fix", "tests"]).result()["cost"], 0.0);
    project.configure("\u{feff}[prices]\r\n\"compat/scripted\" = { input = 800, output = 1 }\r\n");
    let model = claiming((0..5).map(|turn| Turn::shell(&format!("echo {turn}"))).chain([mend()]));
    let ran = project.with(&model, FIX).exits(3).says("cap: 5.00 USD");
    let spent: f64 = ran.events("model_replied").iter().map(|event| event["cost"].as_f64().unwrap()).sum();
    assert!(spent > 0.0 && spent <= 5.0 && (ran.result()["cost"].as_f64().unwrap() - spent).abs() < 1e-6, "{ran}");
    project.devagent(&["resume", "--json", "--max-cost", "50"]).ends(0, "proven");
    project.devagent(&["resume", "--max-cost", "lots"]).exits(2).says("US dollars");
}

#[test]
fn a_stronger_model_takes_over_a_step_that_keeps_failing() {
    let project = red();
    let model = ScriptedModel::with(|request| {
        if request["model"] == "big" && said(request, "tool").is_empty() { mend() } else { Turn::finish() }
    });
    project
        .configure(&format!("model = 'compat/small'\nstronger_model = 'compat/big'\nbase_url = '{}'\n", model.url()));
    project.devagent(UNREVIEWED).ends(0, "proven").says("compat/big takes over");
    assert_eq!(
        model.requests().iter().map(|request| request["model"].clone()).collect::<Vec<_>>(),
        ["small", "small", "big", "big", "big", "big"],
        "it replans, and then builds"
    );
}

#[test]
fn broken_settings_and_a_missing_key_are_named() {
    let project = red();
    project.devagent(&["fix", "tests", "--model", "openai"]).exits(2).says("OPENAI_API_KEY");
    project.configure("\nmax_cost = -1\n");
    project.with(&claiming([]), FIX).exits(2).says("config.toml").says("line 2");
}

#[test]
fn a_leaked_call_is_run_and_malformed_calls_end_in_direct_mode() {
    let leaked =
        r#"<tool_call>{"name": "shell", "arguments": {"command": "sed -i 's/a - b/a + b/' calc.py"}}</tool_call>"#;
    red().play([Turn::text(leaked)], &["fix", "tests"]).ends(0, "proven");
    let model = ScriptedModel::with(|request| match request.get("tools") {
        Some(_) => Turn::raw_call("edit", "{oops"),
        None => Turn::text("```python\ndef add(a, b):\n    return a + b\n```"),
    });
    assert_eq!(red().with(&model, FIX).ends(0, "proven").events("sprint_started")[1]["mode"], "direct");
}

#[test]
fn an_image_goes_with_the_request() {
    let project = red();
    let model = claiming([mend()]);
    project.write("shot.png", b"\x89PNG");
    project.with(&model, &["fix", "tests", "--image", "calc.py"]).exits(2).says("not an image");
    project.with(&model, &["fix", "tests", "--image", "shot.png"]).exits(0);
    assert_eq!(model.requests()[0]["messages"][2]["content"][0]["image_url"]["url"], "data:image/png;base64,iVBORw==");
}

#[test]
fn each_request_of_a_long_sprint_begins_with_the_last_one() {
    let model = claiming((0..49).map(|turn| Turn::shell(&format!("echo {turn}"))).chain([mend()]));
    red().with(&model, FIX).ends(0, "proven");
    let requests = model.requests();
    let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
    assert!(
        requests
            .windows(2)
            .all(|pair| pair[0]["tools"] == pair[1]["tools"] && messages(&pair[1]).starts_with(&messages(&pair[0])))
    );
    let sizes: Vec<usize> = requests.iter().map(|request| request.to_string().len()).collect();
    assert!(sizes.len() == 51 && sizes[..50].iter().sum::<usize>() * 10 > sizes.iter().sum::<usize>() * 9);
}

#[test]
fn doctor_tries_each_part_and_gives_the_remedies() {
    let project = red();
    let model = ScriptedModel::start([Turn::text("ok")]);
    project.with(&model, &["doctor"]).exits(0).says("1 passed, 1 failed").says("compat/scripted answers");
    let refusing = ScriptedModel::start([Turn::error(401, "{}")]);
    let ran = Ran::of(project.command_with(&refusing, &["doctor", "--json"]).env("PATH", project.scratch())).exits(4);
    let failed: Vec<Value> = ran
        .lines()
        .into_iter()
        .filter(|line| line["ok"] == false && line["remedy"].is_string())
        .map(|mut line| line["part"].take())
        .collect();
    assert_eq!(failed, ["git", "sandbox", "model", "checks"]);
}

#[test]
fn add_starts_a_project_in_an_empty_folder_and_only_there() {
    let project = red();
    let code = "fn main() {\n    println!(\"{}\", hello());\n}\n\nfn hello() -> &'static str {\n    \"Hello\"\n}\n\n#[test]\nfn greets() {\n    assert_eq!(hello(), \"Hello\");\n}\n";
    let turns = [Turn::shell("cargo init --name hello && cargo build"), Turn::write("src/main.rs", code)];
    let folder = |path: &std::path::Path| path.to_str().unwrap().to_owned();
    project.play([], &["fix", "tests", "-C", &folder(project.scratch())]).exits(2);
    project
        .play(turns, &["add", "a hello world Rust project", "--apply", "-C", &folder(project.scratch())])
        .ends(0, "proven");
    assert_eq!(std::fs::read_to_string(project.scratch().join("src/main.rs")).unwrap(), code);
    project.play([], &["add", "anything", "-C", &folder(project.home())]).exits(2).says("git init");
}
