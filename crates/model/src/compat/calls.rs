//! Puts tool calls together from their pieces, however a server numbers and names them.

use protocol::ToolCall;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

#[derive(Default)]
pub struct Calls(Vec<Call>);

struct Call {
    index: Option<u64>,
    so_far: ToolCall,
}

/// One entry of `tool_calls`. The fields that it leaves out are empty.
struct Piece<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: String,
}

impl Calls {
    /// Returns how many bytes the calls grew by.
    pub fn add(&mut self, entry: &Value) -> usize {
        let piece = Piece::of(entry);
        let position = self.continued_by(&piece).unwrap_or_else(|| {
            let so_far = ToolCall { id: piece.id.to_owned(), ..ToolCall::default() };
            self.0.push(Call { index: piece.index, so_far });
            self.0.len() - 1
        });
        let call = &mut self.0[position].so_far;
        let mut grown = piece.arguments.len();
        if call.name.is_empty() {
            piece.name.clone_into(&mut call.name);
            grown += piece.name.len();
        }
        call.arguments.push_str(&piece.arguments);
        grown + keep_unknown(&mut call.echo, entry, &["index", "id", "type", "function"])
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn are_whole(&self) -> bool {
        self.0.iter().all(|call| is_whole_object(&call.so_far.arguments))
    }

    /// `turn` makes the ids that must be invented differ from those earlier in the conversation.
    pub fn finish(self, turn: usize) -> Vec<ToolCall> {
        let mut calls: Vec<ToolCall> = Vec::new();
        for Call { so_far: mut call, .. } in self.0 {
            if call.arguments.trim().is_empty() {
                if call.name.is_empty() {
                    continue;
                }
                "{}".clone_into(&mut call.arguments);
            }
            if call.id.is_empty() || calls.iter().any(|earlier| earlier.id == call.id) {
                call.id = format!("call_t{turn}_{}", calls.len());
            }
            calls.push(call);
        }
        calls
    }

    fn continued_by(&self, piece: &Piece<'_>) -> Option<usize> {
        let position = self.0.iter().rposition(|call| {
            let same_index = piece.index.is_none() || call.index.is_none() || piece.index == call.index;
            same_index && (piece.id.is_empty() || piece.id == call.so_far.id)
        })?;
        if !piece.id.is_empty() {
            return Some(position);
        }
        // With no id to go by, only the content can tell that another call has begun.
        let call = &self.0[position].so_far;
        let renamed = !piece.name.is_empty() && !call.name.is_empty() && piece.name != call.name;
        let has_content = !piece.name.is_empty() || !piece.arguments.trim().is_empty();
        let begins_another = renamed || (has_content && !call.name.is_empty() && is_whole_object(&call.arguments));
        (!begins_another).then_some(position)
    }
}

impl<'a> Piece<'a> {
    fn of(entry: &'a Value) -> Self {
        let function = &entry["function"];
        Self {
            index: entry["index"].as_u64(),
            id: entry["id"].as_str().unwrap_or_default(),
            name: function["name"].as_str().unwrap_or_default(),
            arguments: match &function["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                parsed => parsed.to_string(),
            },
        }
    }
}

pub fn is_whole_object(arguments: &str) -> bool {
    let arguments = arguments.trim();
    arguments.starts_with('{') && arguments.ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

/// Gathers a delta's fields other than `known` into `echo`, and returns their size in bytes.
pub fn keep_unknown(echo: &mut Map<String, Value>, delta: &Value, known: &[&str]) -> usize {
    let fields = delta.as_object().into_iter().flatten();
    let unknown = fields.filter(|(field, value)| !known.contains(&field.as_str()) && !value.is_null());
    let sizes = unknown.map(|(field, value)| {
        merge(echo.entry(field).or_insert(Value::Null), value);
        field.len() + value.to_string().len()
    });
    sizes.sum()
}

fn merge(kept: &mut Value, more: &Value) {
    match (kept, more) {
        (Value::Array(kept), Value::Array(more)) => kept.extend_from_slice(more),
        (Value::Object(kept), Value::Object(more)) => {
            for (field, value) in more {
                merge(kept.entry(field).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (kept, more) => kept.clone_from(more),
    }
}
