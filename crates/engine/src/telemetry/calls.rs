//! The spans of a call to a model and of a tool.

use std::time::SystemTime;

use agent::Activity;
use model::{Completion, ModelError, Request};
use protocol::text::clip;
use protocol::{Ending, Message, ModelChoice, Reply};
use serde_json::{Value, json};

use super::Telemetry;

/// Each message is clipped to this, since receivers refuse large spans. A picture is left out altogether.
const TEXT_BYTES: usize = 16 << 10;
/// A span has the opening and so many of the latest messages. An earlier call's span has the others.
const MAX_MESSAGES: usize = 20;

pub(super) fn model_attributes(choice: &ModelChoice) -> Value {
    let (provider, name) = choice.name.split_once('/').unwrap_or(("", &choice.name));
    json!({"gen_ai.provider.name": provider, "gen_ai.request.model": name})
}

pub(crate) fn export(telemetry: &Telemetry, choice: &ModelChoice, began: SystemTime, activity: Activity<'_>) {
    if !telemetry.is_on() {
        return;
    }
    match activity {
        Activity::Chat { request, result } => export_chat(telemetry, choice, began, request, result),
        Activity::Tool { call, ok, output } => {
            let name = protocol::text::headline(&call.name, 64);
            let mut span = telemetry.span("tool", &format!("execute_tool {name}"));
            span.set(json!({
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.id": call.id,
                "gen_ai.tool.call.arguments": telemetry.content(|| clip(&call.arguments, TEXT_BYTES).into()),
                "gen_ai.tool.call.result": telemetry.content(|| clip(output, TEXT_BYTES).into()),
            }));
            span.export_between(began, SystemTime::now(), (!ok).then_some("tool_error"));
        }
    }
}

fn export_chat(
    telemetry: &Telemetry,
    choice: &ModelChoice,
    began: SystemTime,
    request: &Request<'_>,
    result: &Result<Completion, ModelError>,
) {
    let about = model_attributes(choice);
    let mut span =
        telemetry.span("model_call", &format!("chat {}", about["gen_ai.request.model"].as_str().unwrap_or_default()));
    let (opening, rest) = request.messages.split_at(request.messages.len().min(2));
    let shown = opening.iter().chain(&rest[rest.len().saturating_sub(MAX_MESSAGES)..]);
    span.set(about);
    span.set(json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.request.max_tokens": request.max_output,
        "gen_ai.request.temperature": request.temperature,
        "gen_ai.input.messages": telemetry.content(|| shown.map(message).collect::<Value>().to_string()),
    }));
    if let Ok(Completion { reply, usage, cost }) = result {
        let output = || json!([{"role": "assistant", "parts": parts(reply), "finish_reason": finish_reason(reply)}]);
        span.set(json!({
            "gen_ai.response.finish_reasons": [finish_reason(reply)],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
            "gen_ai.usage.cost": cost.or(choice.price.map(|price| price.of(*usage))),
            "gen_ai.output.messages": telemetry.content(|| output().to_string()),
        }));
    }
    let error = result.as_ref().err().map(|error| match error {
        ModelError::NoTools(_) => "no_tools",
        ModelError::Overflow(_) => "context_overflow",
        ModelError::NoImages { .. } | ModelError::Failed { .. } => "provider_error",
    });
    span.export_between(began, SystemTime::now(), error);
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.ending {
        Ending::Complete if reply.calls.is_empty() => "stop",
        Ending::Complete => "tool_call",
        Ending::Truncated | Ending::Repeating => "length",
        Ending::Refused => "content_filter",
    }
}

fn text(text: &str) -> Value {
    json!({"type": "text", "content": clip(text, TEXT_BYTES)})
}

fn parts(reply: &Reply) -> Value {
    let calls = reply.calls.iter().map(
        |call| json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": clip(&call.arguments, TEXT_BYTES)}),
    );
    (!reply.text.is_empty()).then(|| text(&reply.text)).into_iter().chain(calls).collect()
}

fn message(message: &Message) -> Value {
    match message {
        Message::System { text: content } => json!({"role": "system", "parts": [text(content)]}),
        Message::User { text: content } => json!({"role": "user", "parts": [text(content)]}),
        Message::Image { .. } => json!({"role": "user", "parts": [text("[a picture]")]}),
        Message::Assistant(reply) => json!({"role": "assistant", "parts": parts(reply)}),
        Message::Tool { call, text } => {
            json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": call, "response": clip(text, TEXT_BYTES)}]})
        }
    }
}
