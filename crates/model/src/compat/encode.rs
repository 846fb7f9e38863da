//! Writes a request as Chat Completions, leaving out what this server has refused before.

use std::collections::BTreeSet;

use protocol::{Message, Reply, ToolCall};
use serde_json::{Map, Value, json};

use super::calls::is_whole_object;
use crate::{Provider, Request, ToolSpec};

/// This name is tried first, because servers that know only this one silently ignore the newer.
const OLD_LIMIT: &str = "max_tokens";
const NEW_LIMIT: &str = "max_completion_tokens";

/// OpenRouter passes this field on to the providers that cache only when asked.
const CACHE: &str = "cache_control";

#[derive(Clone)]
pub struct Dialect {
    avoided: BTreeSet<String>,
}

impl Dialect {
    pub fn of(provider: Provider) -> Self {
        Self { avoided: (provider != Provider::OpenRouter).then(|| CACHE.to_owned()).into_iter().collect() }
    }

    pub fn body(&self, model: &str, request: &Request<'_>) -> String {
        let mut body = json!({"model": model, "stream": true});
        if !self.allows(OLD_LIMIT) {
            body[NEW_LIMIT] = request.max_output.into();
        }
        for (field, value) in options(request).filter(|(field, _)| self.allows(field)) {
            body[field] = value;
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        body["messages"] = request.messages.iter().map(|message| self.message(message)).collect();
        body.to_string()
    }

    /// The fields in this request's body that it could be sent without.
    pub fn optional_fields<'a>(&self, request: &Request<'a>) -> impl Iterator<Item = &'a str> {
        let replies = request.messages.iter().filter_map(|message| match message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        let echoes = replies.flat_map(|reply| reply.calls.iter().map(|call| &call.echo).chain([&reply.echo]));
        let fields = echoes.flat_map(Map::keys).map(String::as_str);
        options(request).map(|(field, _)| field).chain(fields).filter(|field| self.allows(field))
    }

    pub fn avoid(&mut self, field: &str) {
        self.avoided.insert(field.to_owned());
    }

    fn allows(&self, field: &str) -> bool {
        !self.avoided.contains(field) && !field.starts_with('_')
    }

    fn message(&self, message: &Message) -> Value {
        match message {
            Message::System { text } => json!({"role": "system", "content": text}),
            Message::User { text } => json!({"role": "user", "content": text}),
            Message::Image { media_type, base64 } => {
                let url = format!("data:{media_type};base64,{base64}");
                json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]})
            }
            Message::Assistant(reply) => self.reply(reply),
            Message::Tool { call, text } => json!({"role": "tool", "tool_call_id": call, "content": text}),
        }
    }

    fn reply(&self, reply: &Reply) -> Value {
        let content = (!reply.text.is_empty() || reply.calls.is_empty()).then_some(&reply.text);
        let mut message = json!({"role": "assistant", "content": content});
        if !reply.calls.is_empty() {
            message["tool_calls"] = reply.calls.iter().map(|call| self.call(call)).collect();
        }
        self.with_echo(message, &reply.echo)
    }

    /// Servers parse the history, and refuse all of it for one malformed call. The call's result says what was wrong.
    fn call(&self, call: &ToolCall) -> Value {
        let name = if call.name.is_empty() { "unnamed" } else { &call.name };
        let arguments = if is_whole_object(&call.arguments) { &call.arguments } else { "{}" };
        let entry = json!({"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}});
        self.with_echo(entry, &call.echo)
    }

    fn with_echo(&self, mut object: Value, echo: &Map<String, Value>) -> Value {
        for (field, value) in echo.iter().filter(|(field, _)| self.allows(field)) {
            object[field] = value.clone();
        }
        object
    }
}

fn options<'a>(request: &Request<'_>) -> impl Iterator<Item = (&'a str, Value)> + use<'a> {
    let options = [
        (OLD_LIMIT, json!(request.max_output)),
        ("stream_options", json!({"include_usage": true})),
        (CACHE, json!({"type": "ephemeral"})),
        ("temperature", json!(request.temperature)),
        ("seed", json!(request.seed)),
    ];
    options.into_iter().filter(|(_, value)| !value.is_null())
}

fn tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
    })
}
