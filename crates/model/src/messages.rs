//! Anthropic's Messages format.

use std::collections::BTreeMap;

use protocol::{Ending, Message, Reply, ToolCall, Usage};
use serde_json::{Map, Value, json};

use crate::Request;
use crate::failure::Failure;
use crate::typed::{Delta, Format, text};

/// A reply's blocks as they came. A thinking block is valid only if it goes back untouched and in its place.
const ECHO: &str = "_messages";

#[derive(Default)]
pub(crate) struct PartialReply {
    /// The blocks by index, each with its input as far as that has come.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: Map<String, Value>,
    has_output_count: bool,
    ending: Ending,
}

impl Format for PartialReply {
    /// Newer models refuse a temperature, so none is sent.
    fn body(model: &str, request: &Request<'_>) -> Value {
        let (mut system, mut turns): (Vec<Value>, Vec<(&str, Vec<Value>)>) = Default::default();
        for message in request.messages {
            let (role, blocks) = match message {
                Message::System { text } => {
                    system.push(json!({"type": "text", "text": text}));
                    continue;
                }
                Message::User { text } => ("user", vec![json!({"type": "text", "text": text})]),
                Message::Image { media_type, base64 } => (
                    "user",
                    vec![
                        json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}}),
                    ],
                ),
                Message::Tool { call, text } => {
                    ("user", vec![json!({"type": "tool_result", "tool_use_id": id(call), "content": text})])
                }
                Message::Assistant(reply) => ("assistant", blocks(reply)),
            };
            match turns.last_mut() {
                Some((last, earlier)) if *last == role => earlier.extend(blocks),
                _ => turns.push((role, blocks)),
            }
        }
        // A marker looks back only 20 blocks, so the place that the last request wrote is marked too.
        let ends = turns.iter_mut().filter(|(role, _)| *role == "user").rev().take(2).map(|(_, blocks)| blocks);
        for block in ends.chain([&mut system]).filter_map(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
        let mut body = json!({"model": model, "max_tokens": request.max_output, "stream": true});
        if !request.tools.is_empty() {
            let tools = request.tools.iter();
            body["tools"] = tools
                .map(
                    |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
                )
                .collect();
        }
        if !system.is_empty() {
            body["system"] = system.into();
        }
        body["messages"] = turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
        body
    }

    fn add<'a>(&mut self, event: &'a Value) -> Result<Delta<'a>, Failure> {
        // Counts are cumulative, so a later one replaces an earlier.
        let counts = [&event["message"]["usage"], &event["usage"]].into_iter().filter_map(Value::as_object).flatten();
        self.usage
            .extend(counts.filter(|(_, count)| count.is_u64()).map(|(name, count)| (name.clone(), count.clone())));
        self.has_output_count |= event["usage"]["output_tokens"].is_u64();
        let index = event["index"].as_u64().unwrap_or_default();
        let delta = &event["delta"];
        match (text(&event["type"]), self.blocks.get_mut(&index)) {
            ("content_block_start", _) if event["content_block"].is_object() => {
                self.blocks.insert(index, (event["content_block"].clone(), String::new()));
                return Ok(Delta::Text(text(&event["content_block"]["text"])));
            }
            ("content_block_delta", Some((block, input))) => {
                input.push_str(text(&delta["partial_json"]));
                for field in ["text", "thinking", "signature"].into_iter().filter(|field| delta[field].is_string()) {
                    match &mut block[field] {
                        Value::String(known) => known.push_str(text(&delta[field])),
                        absent => *absent = delta[field].clone(),
                    }
                }
                return Ok(match (delta["thinking"].as_str(), delta["partial_json"].as_str()) {
                    (Some(thinking), _) => Delta::Reasoning(thinking),
                    (None, Some(arguments)) => Delta::Arguments(arguments),
                    (None, None) => Delta::Text(text(&delta["text"])),
                });
            }
            ("content_block_stop", _) => return Ok(Delta::Part),
            ("message_delta", _) => match text(&delta["stop_reason"]) {
                "max_tokens" | "model_context_window_exceeded" => self.ending = Ending::Truncated,
                "refusal" => self.ending = Ending::Refused,
                _ => {}
            },
            ("message_stop", _) => return Ok(Delta::End(self.ending)),
            _ => {}
        }
        Ok(Delta::Nothing)
    }

    fn usage(&self) -> Usage {
        let count = |name| self.usage.get(name).and_then(Value::as_u64).unwrap_or_default();
        let cached_tokens = count("cache_read_input_tokens");
        let cache_write_tokens = count("cache_creation_input_tokens");
        let input_tokens = count("input_tokens").saturating_add(cached_tokens).saturating_add(cache_write_tokens);
        // The count that opens a stream is a placeholder.
        let output_tokens = if self.has_output_count { count("output_tokens") } else { 0 };
        Usage { input_tokens, output_tokens, cached_tokens, cache_write_tokens }
    }

    fn finish(self, is_complete: bool) -> Reply {
        let mut reply = Reply::default();
        let mut blocks = Vec::new();
        for (mut block, input) in self.blocks.into_values() {
            if block["type"] == "tool_use" {
                let arguments = if input.is_empty() { block["input"].to_string() } else { input };
                block["input"] = object(&arguments);
                let id = text(&block["id"]).to_owned();
                let name = text(&block["name"]).to_owned();
                reply.calls.push(ToolCall { id, name, arguments, echo: Map::new() });
            }
            // An empty text block is refused, and so is thinking that was cut off before its signature.
            let needed =
                [("text", "text"), ("thinking", "signature")].into_iter().find(|(kind, _)| block["type"] == *kind);
            if needed.is_none_or(|(_, field)| !text(&block[field]).trim().is_empty()) {
                blocks.push(block);
            }
        }
        if is_complete || !reply.calls.is_empty() {
            reply.echo.insert(ECHO.into(), blocks.into());
        }
        reply
    }
}

fn blocks(reply: &Reply) -> Vec<Value> {
    if let Some(blocks) = reply.echo.get(ECHO).and_then(Value::as_array).filter(|blocks| !blocks.is_empty()) {
        return blocks.clone();
    }
    let words = Some(reply.text.as_str()).filter(|text| !text.trim().is_empty());
    let words =
        words.or(reply.calls.is_empty().then_some("(nothing)")).map(|text| json!({"type": "text", "text": text}));
    let call = |call: &ToolCall| json!({"type": "tool_use", "id": id(&call.id), "name": call.name, "input": object(&call.arguments)});
    words.into_iter().chain(reply.calls.iter().map(call)).collect()
}

/// A run may have begun with another provider, whose ids have other characters.
fn id(call: &str) -> String {
    call.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn object(arguments: &str) -> Value {
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}
