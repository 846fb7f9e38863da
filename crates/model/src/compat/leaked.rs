//! Recovers the tool calls that a server failed to parse and left in the text.

use protocol::{Reply, ToolCall};
use serde_json::{Map, Value};

use crate::ToolSpec;

const OPENERS: [&str; 4] = ["<tool_call>", "[TOOL_REQUEST]", "<function=", "to=functions."];
const CLOSERS: [&str; 3] = ["</tool_call>", "[END_TOOL_REQUEST]", "<|call|>"];

/// Takes only whole calls to known tools, outside code fences and after any thinking.
pub fn recover(reply: &mut Reply, tools: &[ToolSpec], turn: usize) {
    let thought = match reply.text.find("</think>") {
        Some(at) => at + "</think>".len(),
        None if reply.text.contains("<think>") => return,
        None => 0,
    };
    let mut kept = reply.text[..thought].to_owned();
    let mut rest = &reply.text[thought..];
    let mut calls = Vec::new();
    let mut in_fence = false;
    while let Some(at) = rest.find(['<', '[', 't', '`']) {
        kept += &rest[..at];
        rest = &rest[at..];
        let opener = OPENERS.into_iter().find(|opener| !in_fence && rest.starts_with(opener));
        if let Some((name, arguments, after)) = opener.and_then(|opener| call(opener, &rest[opener.len()..], tools)) {
            calls.push(ToolCall {
                id: format!("leaked_{turn}_{}", calls.len()),
                name,
                arguments: arguments.to_string(),
                echo: Map::new(),
            });
            rest = CLOSERS.iter().find_map(|closer| after.trim_start().strip_prefix(closer)).unwrap_or(after);
            kept.truncate(kept.trim_end().trim_end_matches("<|channel|>commentary").len());
        } else {
            let length = if rest.starts_with("```") { 3 } else { 1 };
            in_fence ^= length == 3;
            kept += &rest[..length];
            rest = &rest[length..];
        }
    }
    if !calls.is_empty() {
        (kept + rest).trim().clone_into(&mut reply.text);
        reply.calls = calls;
    }
}

/// The tool's name, its arguments, and the text after them.
fn call<'a>(opener: &str, text: &'a str, tools: &[ToolSpec]) -> Option<(String, Value, &'a str)> {
    let tool = |name: &str| tools.iter().find(|tool| tool.name == name);
    let (name, arguments, rest) = match (opener, text.trim_start().strip_prefix("<function=")) {
        ("<function=", _) | ("<tool_call>", Some(_)) => {
            let (name, rest) = text.trim_start().trim_start_matches("<function=").split_once('>')?;
            let (arguments, rest) = parameters(rest, tool(name)?)?;
            (name.to_owned(), arguments, rest)
        }
        ("to=functions.", _) => {
            let (head, rest) = text.split_once("<|message|>")?;
            let (arguments, rest) = json(rest)?;
            (head.split([' ', '<']).next()?.to_owned(), arguments, rest)
        }
        _ => {
            let (call, rest) = json(text)?;
            let arguments = call.get("arguments").or(call.get("parameters"))?;
            let inner = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
            (call["name"].as_str()?.to_owned(), inner.unwrap_or_else(|| arguments.clone()), rest)
        }
    };
    (tool(&name).is_some() && arguments.is_object()).then_some((name, arguments, rest))
}

fn json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    Some((value, &text[values.byte_offset()..]))
}

/// Qwen3-Coder's form. Its values are bare text, so the tool's schema says which are JSON.
fn parameters<'a>(mut text: &'a str, tool: &ToolSpec) -> Option<(Value, &'a str)> {
    let mut arguments = Map::new();
    while let Some(rest) = text.trim_start().strip_prefix("<parameter=") {
        let (name, rest) = rest.split_once('>')?;
        let (value, rest) = rest.split_once("</parameter>")?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let parsed =
            serde_json::from_str(value).ok().filter(|_| tool.parameters["properties"][name]["type"] != "string");
        arguments.insert(name.to_owned(), parsed.unwrap_or_else(|| value.into()));
        text = rest;
    }
    Some((arguments.into(), text.trim_start().strip_prefix("</function>")?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FORMS: [&str; 5] = [
        r#"<tool_call>{"name": "ls", "arguments": {"dir": "7", "depth": 2}}</tool_call>"#,
        r#"[TOOL_REQUEST]{"name": "ls", "arguments": "{\"dir\": \"7\", \"depth\": 2}"}[END_TOOL_REQUEST]"#,
        "<tool_call>\n<function=ls>\n<parameter=dir>\n7\n</parameter>\n<parameter=depth>\n2\n</parameter>\n</function>\n</tool_call>",
        "<function=ls><parameter=dir>7</parameter><parameter=depth>2</parameter></function></tool_call>",
        r#"<|channel|>commentary to=functions.ls<|constrain|>json<|message|>{"dir": "7", "depth": 2}"#,
    ];
    const ARGUMENTS: &str = r#"{"dir":"7","depth":2}"#;

    fn recovered(text: &str) -> Reply {
        let tool = ToolSpec {
            name: "ls".into(),
            description: String::new(),
            parameters: json!({"properties": {"dir": {"type": "string"}}}),
        };
        let mut reply = Reply { text: text.to_owned(), ..Reply::default() };
        recover(&mut reply, &[tool], 0);
        reply
    }

    #[test]
    fn each_form_is_recovered_unless_it_is_quoted_thought_or_unknown() {
        for form in FORMS {
            let reply = recovered(&format!("Looking.\n{form}"));
            assert_eq!(
                (reply.text.as_str(), reply.calls.len(), reply.calls[0].arguments.as_str()),
                ("Looking.", 1, ARGUMENTS)
            );
            for text in [
                format!("```\n{form}\n```"),
                format!("<think>{form}"),
                format!("{form}</think>"),
                form.replace("ls", "rm"),
            ] {
                assert_eq!(recovered(&text), Reply { text, ..Reply::default() });
            }
        }
    }

    #[test]
    fn a_call_that_is_cut_off_anywhere_is_whole_or_absent() {
        for form in FORMS {
            assert!(
                (0..form.len()).flat_map(|end| recovered(&form[..end]).calls).all(|call| call.arguments == ARGUMENTS)
            );
        }
    }
}
