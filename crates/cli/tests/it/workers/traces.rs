//! One trace across the driver and its workers, in a real receiver.

use std::collections::BTreeSet;

use serde_json::Value;
use testkit::Phoenix;

use super::Pool;
use crate::support::driver::Ran;
use crate::support::roadmaps::{diligent, project};
use crate::trees::nodes::{note, plan};

fn path(spans: &[Value], span: &Value) -> String {
    let parent = spans.iter().find(|other| other["context"]["span_id"] == span["parent_id"]);
    let worker = span["attributes"]["devagent.worker"].as_str().map(|worker| format!(" @{worker}")).unwrap_or_default();
    parent.map(|parent| path(spans, parent) + " > ").unwrap_or_default() + span["name"].as_str().unwrap() + &worker
}

#[test]
fn the_spans_of_workers_join_the_drivers_trace() {
    let pool = Pool::start();
    let project = project();
    let model = diligent();
    let phoenix = Phoenix::start();
    let _workers = [pool.worker("near", &["--queue", "build"]), pool.worker("big", &["--queue", "verify"])];
    let mut command =
        pool.command(&project, &model, &["run", "--plan", &plan(&project, &[note("ants"), note("bees")]), "-j", "2"]);
    let ran = Ran::of(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", phoenix.url())).ends(0, "passed");
    let spans = phoenix.spans(ran.result()["run"].as_str().unwrap());
    let paths: BTreeSet<String> = spans.iter().map(|span| path(&spans, span)).collect();
    assert!(paths.iter().all(|path| path.starts_with("run")), "a span has no parent: {paths:#?}");
    for expected in [
        "run > node > step > invoke_agent builder > chat scripted @near",
        "run > node > step > invoke_agent builder > execute_tool write @near",
        "run > node > step > verify > check @big",
        "run > merge > check @big",
    ] {
        assert!(paths.contains(expected), "no {expected} in {paths:#?}");
    }
    let calls = spans.iter().filter(|span| span["attributes"]["gen_ai.operation.name"] == "chat");
    let tokens: u64 = calls.map(|call| call["attributes"]["gen_ai.usage.input_tokens"].as_u64().unwrap()).sum();
    assert_eq!(tokens, ran.result()["usage"]["input_tokens"]);
    assert!(!Value::from(spans).to_string().contains("Write ants"), "no prompt was asked for");
}
