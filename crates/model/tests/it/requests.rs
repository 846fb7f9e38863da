//! Tests of what the client sends, and how it adapts to a server that refuses part of it.

use model::{Request, ToolSpec};
use protocol::Message;
use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::harness::{ask, client, request, send, stream, told, user};

fn result(call: &str) -> Message {
    Message::Tool { call: call.to_owned(), text: "ok".to_owned() }
}

#[tokio::test]
async fn a_request_holds_what_was_asked_and_no_more() {
    let server = ScriptedModel::start([Turn::finish()]);
    let messages = [Message::System { text: "Be brief.".to_owned() }, user("hi")];
    let tools = [ToolSpec { name: "ls".into(), description: "Lists.".into(), parameters: json!({"type": "object"}) }];
    let client = client(&server);
    send(&*client, &request(&messages)).await;
    send(&*client, &Request { tools: &tools, temperature: Some(0.5), seed: Some(7), ..request(&messages) }).await;
    let mut expected = json!({
        "model": "tiny", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 100,
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}],
    });
    assert_eq!(server.requests()[0], expected);
    let function = json!({"name": "ls", "description": "Lists.", "parameters": {"type": "object"}});
    expected["tools"] = json!([{"type": "function", "function": function}]);
    expected["temperature"] = json!(0.5);
    expected["seed"] = json!(7);
    assert_eq!(server.requests()[1], expected);
}

#[tokio::test]
async fn history_goes_back_with_its_reasoning_and_with_valid_arguments() {
    let signature = json!({"google": {"thought_signature": "sig"}});
    let server = ScriptedModel::start([stream([
        json!({"role": "assistant", "reasoning_content": "Let me ", "reasoning_details": [1], "audio": null}),
        json!({"reasoning_content": "look.", "reasoning_details": [2]}),
        json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "ls", "arguments": "{\"n\": 1}"}}]}),
        json!({"tool_calls": [{"index": 0, "extra_content": signature}]}),
        json!({"tool_calls": [{"index": 1, "id": "b", "function": {"name": "cat", "arguments": "{\"pa"}}]}),
    ])]);
    let client = client(&server);
    let reply = send(&*client, &request(&[user("hi")])).await.reply;
    send(&*client, &request(&[user("hi"), Message::Assistant(reply), result("a"), result("b")])).await;
    let calls = json!([
        {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{\"n\": 1}"}, "extra_content": signature},
        {"id": "b", "type": "function", "function": {"name": "cat", "arguments": "{}"}},
    ]);
    let assistant = json!({
        "role": "assistant", "content": null, "tool_calls": calls,
        "reasoning_content": "Let me look.", "reasoning_details": [1, 2],
    });
    let sent = &server.requests()[1]["messages"];
    assert_eq!(sent[1], assistant);
    assert_eq!(sent[2], json!({"role": "tool", "tool_call_id": "a", "content": "ok"}));
}

#[tokio::test]
async fn refused_fields_are_left_out_from_then_on() {
    let refusals = [
        ("max_tokens", "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("seed", "Invalid JSON payload received. Unknown name \"seed\": Cannot find field."),
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("reasoning", "'messages.1': property 'reasoning' is unsupported"),
    ];
    let server = ScriptedModel::with(move |body| {
        match refusals.iter().find(|(field, _)| body.to_string().contains(&format!("\"{field}\""))) {
            Some((_, message)) => Turn::error(400, &json!({"error": {"message": message}}).to_string()),
            None => stream([json!({"content": "ok", "reasoning": "hm"})]),
        }
    });
    let client = client(&server);
    let mut messages = vec![user("hi")];
    for requests_so_far in [5, 7, 8] {
        let done = send(&*client, &Request { temperature: Some(0.0), seed: Some(1), ..request(&messages) }).await;
        messages.extend([Message::Assistant(done.reply), user("more")]);
        assert_eq!(server.requests().len(), requests_so_far);
    }
    assert_eq!(server.requests()[7]["max_completion_tokens"], 100);
}

#[tokio::test]
async fn a_server_that_refuses_both_limits_is_given_up_on() {
    let server = ScriptedModel::start([Turn::error(400, "max_tokens and max_completion_tokens are unsupported")]);
    assert!(told(ask(&*client(&server)).await.0.unwrap_err()).contains("are unsupported"));
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn the_scripted_server_refuses_a_call_without_a_result() {
    let server = ScriptedModel::start([Turn::shell("ls").and(Turn::shell("pwd"))]);
    let client = client(&server);
    let reply = send(&*client, &request(&[user("hi")])).await.reply;
    let messages = [user("hi"), Message::Assistant(reply), result("call_1_0"), user("and?"), result("call_1_1")];
    let error = told(client.reply(&request(&messages), &|_| {}).await.unwrap_err());
    assert!(error.contains("HTTP 400") && error.contains("call_1_1"), "{error}");
}
