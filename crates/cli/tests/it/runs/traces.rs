//! Spans as they leave the program. `workers/traces.rs` has them read by a real receiver.

use serde_json::Value;
use testkit::{Project, Site, Turn};

use crate::support::driver::{Driver, Ran, claiming};
use crate::support::samples::{mend, red};

fn traced(project: &Project, variables: &[(&str, &str)]) -> Ran {
    let model = claiming([Turn::shell("env"), mend()]);
    let mut command = project.command_with(&model, &["fix", "tests", "--json"]);
    command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json").env("OTEL_BSP_SCHEDULE_DELAY", "600000");
    let ran = Ran::of(command.envs(variables.iter().copied())).ends(0, "proven");
    assert!(!Value::from(model.requests()).to_string().contains("c2VjcmV0"), "a command saw the receiver's key");
    ran
}

fn receiver() -> Site {
    let site = Site::start();
    site.page("/otel/v1/traces", "application/json", "{}");
    site
}

fn spans(site: &Site) -> Vec<Value> {
    let mut body: Value = serde_json::from_str(site.last_request().split_once("\r\n\r\n").unwrap().1).unwrap();
    serde_json::from_value(body["resourceSpans"][0]["scopeSpans"][0]["spans"].take()).unwrap()
}

fn path(spans: &[Value], span: &Value) -> String {
    let parent = spans.iter().find(|other| other["spanId"] == span["parentSpanId"]);
    parent.map(|parent| path(spans, parent) + " > ").unwrap_or_default() + span["name"].as_str().unwrap()
}

#[test]
fn a_run_is_one_trace_and_its_prompts_go_only_on_request() {
    let project = red();
    let site = receiver();
    let url = site.url("/otel");
    let key = ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=Basic%20c2VjcmV0");
    let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str());
    traced(&project, &[endpoint, key]);
    let spans = spans(&site);
    let sent = site.last_request();
    let paths: std::collections::BTreeSet<String> = spans.iter().map(|span| path(&spans, span)).collect();
    let below_step = [
        "checkpoint",
        "invoke_agent builder",
        "invoke_agent builder > chat scripted",
        "invoke_agent builder > execute_tool edit",
        "invoke_agent builder > execute_tool shell",
        "survey",
        "survey > check",
        "verify",
        "verify > check",
    ];
    let expected =
        ["run".into(), "run > step".into()].into_iter().chain(below_step.map(|kind| format!("run > step > {kind}")));
    assert_eq!(paths, expected.collect());
    assert!(spans.iter().all(|span| span["traceId"] == spans[0]["traceId"] && span["status"]["code"] != 2), "{sent}");
    assert!(sent.contains("x-team: Basic c2VjcmV0") && sent.contains("gen_ai.usage.input_tokens"), "{sent}");
    assert!(!sent.contains("a - b") && !sent.contains("failing tests") && !sent.contains("messages"), "{sent}");

    traced(&project, &[endpoint, ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")]);
    let sent = site.last_request();
    assert!(
        sent.contains("a - b") && sent.contains("gen_ai.input.messages") && sent.contains("gen_ai.output.messages")
    );

    traced(&project, &[endpoint, ("OTEL_SDK_DISABLED", "true")]);
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn a_receiver_that_fails_is_told_of_and_stops_no_run() {
    let project = red();
    let site = receiver();
    site.answer("/v1/traces", 401, &[], "Who are you?");
    let url = site.url("");
    let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str());
    traced(&project, &[endpoint]).says("traces are not sent").says("401");
    traced(&project, &[endpoint, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]).says("Use http/protobuf");
    traced(&project, &[("OTEL_EXPORTER_OTLP_ENDPOINT", "::")]).says("is no URL");
}
