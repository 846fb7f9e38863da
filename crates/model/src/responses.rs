//! OpenAI's Responses format. Nothing is stored with the provider, so each request carries all of the history.

use std::hash::{DefaultHasher, Hash, Hasher};

use protocol::{Ending, Message, Reply, ToolCall, Usage};
use serde_json::{Map, Value, json};

use crate::Request;
use crate::failure::Failure;
use crate::typed::{Delta, Format, text};

/// A reply's items as they came, with its encrypted reasoning.
const ECHO: &str = "_responses";
const LEAST_OUTPUT: u64 = 16;

#[derive(Default)]
pub(crate) struct PartialReply {
    items: Vec<Value>,
    usage: Value,
}

impl Format for PartialReply {
    /// Reasoning models refuse a temperature, so none is sent.
    fn body(model: &str, request: &Request<'_>) -> Value {
        let input: Vec<Value> = request.messages.iter().flat_map(items).collect();
        // The same key sends a sprint's requests to the same cache.
        let mut key = DefaultHasher::new();
        input.iter().take(2).for_each(|item| item.to_string().hash(&mut key));
        let mut body = json!({
            "model": model,
            "stream": true,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": format!("devagent-{:016x}", key.finish()),
            "max_output_tokens": request.max_output.max(LEAST_OUTPUT),
        });
        if !request.tools.is_empty() {
            let tool = |tool: &crate::ToolSpec| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false});
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        body["input"] = input.into();
        body
    }

    fn add<'a>(&mut self, event: &'a Value) -> Result<Delta<'a>, Failure> {
        let response = &event["response"];
        if response["usage"].is_object() {
            self.usage = response["usage"].clone();
        }
        let parts = || self.items.iter().filter_map(|item| item["content"].as_array()).flatten();
        Ok(match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => Delta::Text(text(&event["delta"])),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                Delta::Reasoning(text(&event["delta"]))
            }
            "response.output_item.done" => {
                self.items.push(event["item"].clone());
                Delta::Part
            }
            "response.function_call_arguments.delta" => Delta::Arguments(text(&event["delta"])),
            "response.completed" if parts().any(|part| part["type"] == "refusal") => Delta::End(Ending::Refused),
            "response.completed" if response["status"] != "incomplete" => Delta::End(Ending::Complete),
            "response.completed" | "response.incomplete" => match text(&response["incomplete_details"]["reason"]) {
                "content_filter" => Delta::End(Ending::Refused),
                _ => Delta::End(Ending::Truncated),
            },
            "response.failed" => return Err(Failure::reported(None, &json!({"error": response["error"]}).to_string())),
            _ => Delta::Nothing,
        })
    }

    fn usage(&self) -> Usage {
        let count = |pointer| self.usage.pointer(pointer).and_then(Value::as_u64).unwrap_or_default();
        Usage {
            input_tokens: count("/input_tokens"),
            output_tokens: count("/output_tokens"),
            cached_tokens: count("/input_tokens_details/cached_tokens"),
            cache_write_tokens: count("/input_tokens_details/cache_write_tokens"),
        }
    }

    fn finish(mut self, is_complete: bool) -> Reply {
        let call = |item: &Value| {
            let [id, name, arguments] = ["call_id", "name", "arguments"].map(|field| text(&item[field]).to_owned());
            ToolCall { id, name, arguments, echo: Map::new() }
        };
        let calls = self.items.iter().filter(|item| item["type"] == "function_call").map(call).collect();
        let mut reply = Reply { calls, ..Reply::default() };
        // Reasoning is refused without its content, or without the item that followed it.
        self.items.retain(|item| item["type"] != "reasoning" || !text(&item["encrypted_content"]).is_empty());
        while self.items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        if is_complete {
            reply.echo.insert(ECHO.into(), self.items.into());
        }
        reply
    }
}

fn items(message: &Message) -> Vec<Value> {
    let said = |role: &str, content: Value| json!({"type": "message", "role": role, "content": content});
    match message {
        Message::System { text } => vec![said("system", json!(text))],
        Message::User { text } => vec![said("user", json!(text))],
        Message::Image { media_type, base64 } => {
            let url = format!("data:{media_type};base64,{base64}");
            vec![said("user", json!([{"type": "input_image", "image_url": url, "detail": "auto"}]))]
        }
        Message::Tool { call, text } => vec![json!({"type": "function_call_output", "call_id": call, "output": text})],
        Message::Assistant(reply) => reply.echo.get(ECHO).and_then(Value::as_array).cloned().unwrap_or_else(|| {
            let call = |call: &ToolCall| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments});
            let words = (!reply.text.is_empty()).then(|| said("assistant", json!(reply.text)));
            words.into_iter().chain(reply.calls.iter().map(call)).collect()
        }),
    }
}
