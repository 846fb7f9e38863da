//! The Messages and Responses formats.

use std::io::Write;
use std::process::{Command, Stdio};

use model::{Chat, Completion, ModelError, Provider, Request, ToolSpec};
use protocol::{Ending, Message, Reply, ToolCall, Usage};
use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::harness::{brisk, connect, event, request, told, user};

const BOTH: [Provider; 2] = [Provider::Anthropic, Provider::OpenAi];
const KEY: &str = "fake-key-123";

fn thinking() -> Value {
    json!({"type": "thinking", "thinking": "Hm, so", "signature": "sig"})
}

fn reasoning() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret"})
}

/// Thinks, says "Looking.", and calls `ls`.
fn events(provider: Provider) -> Vec<Value> {
    let start = |index: u8, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let content = json!([{"type": "output_text", "text": "Looking.", "annotations": []}]);
    let usage = json!({"input_tokens": 60, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 20}});
    match provider {
        Provider::Anthropic => vec![
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 20, "output_tokens": 1}}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            delta(0, json!({"type": "thinking_delta", "thinking": "Hm, so"})),
            delta(0, json!({"type": "signature_delta", "signature": "sig"})),
            start(1, json!({"type": "redacted_thinking", "data": "opaque"})),
            json!({"type": "ping"}),
            start(2, json!({"type": "text", "text": ""})),
            delta(2, json!({"type": "text_delta", "text": "Looking."})),
            start(3, json!({"type": "tool_use", "id": "c1", "name": "ls", "input": {}})),
            delta(3, json!({"type": "input_json_delta", "partial_json": "{\"dir\":"})),
            delta(3, json!({"type": "input_json_delta", "partial_json": "\"src\"}"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7, "cache_read_input_tokens": null}}),
            json!({"type": "message_stop"}),
        ],
        _ => vec![
            json!({"type": "response.created", "response": {"error": null}}),
            json!({"type": "response.output_item.added", "item": {"type": "reasoning", "encrypted_content": "part"}}),
            done(reasoning()),
            done(json!({"type": "reasoning", "id": "rs_2", "summary": []})),
            json!({"type": "response.output_text.delta", "delta": "Looking."}),
            done(
                json!({"type": "message", "id": "m", "role": "assistant", "status": "completed", "phase": "commentary", "content": content}),
            ),
            done(
                json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "ls", "arguments": "{\"dir\":\"src\"}"}),
            ),
            json!({"type": "response.completed", "response": {"usage": usage}}),
        ],
    }
}

fn turn(events: &[Value]) -> Turn {
    Turn::raw(events.iter().map(event))
}

async fn ask(provider: Provider, server: &ScriptedModel, messages: &[Message]) -> Result<Completion, ModelError> {
    let chat: Box<dyn Chat> = connect(provider, &server.url(), Some(KEY), brisk()).unwrap();
    let tools = [ToolSpec { name: "ls".into(), description: "Lists.".into(), parameters: json!({"type": "object"}) }];
    chat.reply(&Request { tools: &tools, temperature: Some(0.5), ..request(messages) }, &|_| ()).await
}

/// The second request of a conversation with an image, a reply of the provider's own, and one of another's.
async fn second_request(provider: Provider) -> Value {
    let is_typed = BOTH.contains(&provider);
    let server = ScriptedModel::start([if is_typed { turn(&events(provider)) } else { Turn::text("Hi") }]);
    let image = Message::Image { media_type: "image/png".into(), base64: "AAAA".into() };
    let call = ToolCall { id: "a.b".into(), name: "ls".into(), arguments: "{}".into(), ..ToolCall::default() };
    let foreign = Reply {
        text: "Hm.".into(),
        calls: vec![call],
        echo: [("_other".into(), json!(1))].into_iter().collect(),
        ..Reply::default()
    };
    let result = |call: &str| Message::Tool { call: call.into(), text: "ok".into() };
    let mut messages = vec![
        Message::System { text: "Be brief.".into() },
        user("hi"),
        image,
        Message::Assistant(foreign),
        result("a.b"),
    ];
    let reply = ask(provider, &server, &messages).await.unwrap().reply;
    messages
        .extend([Message::Assistant(reply)].into_iter().chain(is_typed.then(|| result("c1"))).chain([user("Go on.")]));
    ask(provider, &server, &messages).await.unwrap();
    let header = if provider == Provider::Anthropic { "x-api-key" } else { "authorization" };
    assert!(server.last_header(header).unwrap().ends_with(KEY));
    server.requests().remove(1)
}

#[tokio::test]
async fn a_reply_has_its_text_its_call_and_its_usage() {
    for provider in BOTH {
        let Completion { reply, usage, .. } =
            ask(provider, &ScriptedModel::start([turn(&events(provider))]), &[user("hi")]).await.unwrap();
        assert_eq!(
            (&*reply.text, reply.ending, &*reply.calls[0].id, &*reply.calls[0].arguments),
            ("Looking.", Ending::Complete, "c1", r#"{"dir":"src"}"#)
        );
        assert_eq!(usage, Usage { input_tokens: 60, output_tokens: 7, cached_tokens: 30, cache_write_tokens: 20 });
    }
}

#[tokio::test]
async fn thinking_and_reasoning_go_back_untouched() {
    let request = second_request(Provider::Anthropic).await;
    let reply = &request["messages"][3]["content"];
    let results = &request["messages"][4]["content"];
    assert_eq!(
        (&reply[0], &reply[1]["data"], &reply[3]["input"]),
        (&thinking(), &json!("opaque"), &json!({"dir": "src"}))
    );
    assert_eq!(
        (&results[0]["type"], &results[1]["cache_control"]["type"]),
        (&json!("tool_result"), &json!("ephemeral"))
    );
    assert_eq!((request.to_string().matches("cache_control").count(), request.get("temperature")), (3, None));

    let request = second_request(Provider::OpenAi).await;
    assert_eq!(
        (&request["input"][6], &request["input"][7]["phase"], &request["store"]),
        (&reasoning(), &json!("commentary"), &json!(false))
    );
}

#[tokio::test]
async fn requests_fit_the_types_in_the_vendors_own_libraries() {
    let python =
        std::path::Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests/vendors/bin/python");
    let fits = |format: &str, request: &Value| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vendor_types.py");
        let child = Command::new(&python).args([script, format]).stdin(Stdio::piped()).spawn();
        let mut child = child.expect("the vendors' libraries are missing: scripts/test installs them");
        child.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
        child.wait().unwrap().success()
    };
    for (provider, format, list) in [
        (Provider::Anthropic, "messages", "messages"),
        (Provider::OpenAi, "responses", "input"),
        (Provider::Compat, "chat", "messages"),
    ] {
        let mut request = second_request(provider).await;
        assert!(fits(format, &request), "{request}");
        request[list][0]["role"] = "nobody".into();
        assert!(!fits(format, &request));
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_anywhere_yields_no_call_and_is_tried_again() {
    for provider in BOTH {
        let whole = events(provider);
        for end in 0..whole.len() {
            let server = ScriptedModel::start([turn(&whole[..end])]);
            assert!(told(ask(provider, &server, &[user("hi")]).await.unwrap_err()).contains("no whole reply"));
            assert_eq!(server.requests().len(), 4);
        }
    }
}

#[tokio::test]
async fn a_reply_that_ends_badly_says_how() {
    let stop = |reason| {
        vec![json!({"type": "message_delta", "delta": {"stop_reason": reason}}), json!({"type": "message_stop"})]
    };
    let incomplete =
        |reason| vec![json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}})];
    let again = vec![json!({"type": "response.output_text.delta", "delta": "I will now fix the test. "}); 2000];
    for (provider, kept, end, ending) in [
        (Provider::Anthropic, 10, stop("max_tokens"), Ending::Truncated),
        (Provider::Anthropic, 1, stop("refusal"), Ending::Refused),
        (Provider::OpenAi, 3, incomplete("max_output_tokens"), Ending::Truncated),
        (Provider::OpenAi, 1, incomplete("content_filter"), Ending::Refused),
        (Provider::OpenAi, 1, again, Ending::Repeating),
    ] {
        let server = ScriptedModel::start([turn(&[&events(provider)[..kept], &end].concat())]);
        assert_eq!(ask(provider, &server, &[user("hi")]).await.unwrap().reply.ending, ending);
    }
}

#[tokio::test]
async fn each_error_is_retried_or_gets_its_own_message_without_the_key() {
    let claude = |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    let failed = |code: &str| {
        turn(&[json!({"type": "response.failed", "response": {"error": {"code": code, "message": "no"}}})])
    };
    let limit = json!({"error": {"type": "rate_limit_error", "message": "no", "details": {"error_code": "enforced_spend_limit_reached"}}});
    for (provider, answer, requests, words) in [
        (Provider::Anthropic, turn(&[claude("overloaded_error", "busy")]), 4, "could not answer"),
        (
            Provider::Anthropic,
            Turn::error(429, &claude("rate_limit_error", "slow").to_string()).header("retry-after", "600"),
            1,
            "in 600 s",
        ),
        (Provider::Anthropic, Turn::error(429, &limit.to_string()), 1, "out of credit"),
        (Provider::Anthropic, turn(&[claude("billing_error", "no")]), 1, "out of credit"),
        (
            Provider::Anthropic,
            Turn::error(401, &claude("authentication_error", KEY).to_string()),
            1,
            "set ANTHROPIC_API_KEY",
        ),
        (
            Provider::Anthropic,
            Turn::error(400, &claude("invalid_request_error", "prompt is too long").to_string()),
            1,
            "no longer fits",
        ),
        (Provider::OpenAi, failed("server_is_overloaded"), 4, "could not answer"),
        (Provider::OpenAi, failed("insufficient_quota"), 1, "set OPENAI_API_KEY"),
        (Provider::OpenAi, failed("context_length_exceeded"), 1, "no longer fits"),
        (
            Provider::OpenAi,
            turn(&[json!({"type": "error", "code": "invalid_prompt", "message": "no"})]),
            1,
            "refused the request",
        ),
    ] {
        let server = ScriptedModel::start([answer]);
        let message = told(ask(provider, &server, &[user("hi")]).await.unwrap_err());
        assert!(message.contains(words) && !message.contains(KEY), "{message}");
        assert_eq!(server.requests().len(), requests, "{message}");
    }
}
