//! Describes tools' parameters in JSON Schema, and reads the arguments that models write, slips of form included.

use model::ToolSpec;
use protocol::text::{clip, headline};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::markers;

/// The tool whose arguments are a role's result.
pub(crate) const FINISH: &str = "finish";

pub(crate) fn finish_spec(properties: &Value, required: &[&str]) -> ToolSpec {
    ToolSpec {
        name: FINISH.into(),
        description: "End your work.".into(),
        parameters: object_schema(properties, required),
    }
}

pub(crate) fn text_schema(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

pub(crate) fn list_schema(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

pub(crate) fn object_schema(properties: &Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// Reads a call's arguments. An error names the fault, and shows the model the `example`.
pub(crate) fn parse<T: DeserializeOwned>(arguments: &str, example: &str) -> Result<T, String> {
    let wrong = |error: serde_json::Error| {
        markers::bad_arguments(&format!("{}. They must look like {example}", headline(&error.to_string(), 200)))
    };
    match serde_json::from_str(arguments).map_err(wrong)? {
        // Some models encode the arguments twice.
        Value::String(inner) => serde_json::from_str(&inner),
        value => serde_json::from_value(value),
    }
    .map_err(wrong)
}

/// The items of a list. A lone value counts as a list of one.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

/// The texts in a list, without the empty ones.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    let texts = items(value).iter().filter_map(Value::as_str).map(str::trim);
    texts.filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

/// A text of at most so many bytes, which is empty if the value is no text.
pub(crate) fn clipped_text(value: &Value, bytes: usize) -> String {
    clip(value.as_str().unwrap_or_default().trim(), bytes).into_owned()
}
