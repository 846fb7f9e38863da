//! The schemas of OpenAPI 3.0: types, enums, required fields and alternatives. Unlike the standard, it refuses a field
//! that an object's schema does not list, since that is how a misspelling shows.

use serde_json::{Value, json};

/// The document that references point into.
pub struct Schemas<'a>(pub &'a Value);

impl<'a> Schemas<'a> {
    pub fn resolve(&self, value: &'a Value) -> &'a Value {
        match value["$ref"].as_str() {
            Some(reference) => self.resolve(self.0.pointer(&reference[1..]).expect("references lead somewhere")),
            None => value,
        }
    }

    pub fn check(&self, schema: &'a Value, value: &Value, at: &str) -> Vec<String> {
        let schema = self.resolve(schema);
        if value.is_null() && schema["nullable"] == true {
            return Vec::new();
        }
        let has_type = match schema["type"].as_str() {
            Some("object") => value.is_object(),
            Some("array") => value.is_array(),
            Some("string") => value.is_string(),
            Some("integer") => value.is_i64(),
            Some("number") => value.is_number(),
            Some("boolean") => value.is_boolean(),
            _ => true,
        };
        if !has_type || schema["enum"].as_array().is_some_and(|all| !all.contains(value)) {
            return vec![format!("{at} cannot be {value}")];
        }
        let mut faults: Vec<_> = each(&schema["allOf"]).flat_map(|part| self.check(part, value, at)).collect();
        let tried: Vec<_> = alternatives(schema).map(|option| self.check(option, value, at)).collect();
        faults.extend(tried.into_iter().min_by_key(Vec::len).unwrap_or_default());
        faults.extend(each(value).flat_map(|item| self.check(&schema["items"], item, &format!("{at}[]"))));
        let Some(fields) = value.as_object() else { return faults };
        faults.extend(
            required(schema).filter(|&name| !fields.contains_key(name)).map(|name| format!("{at} lacks {name}")),
        );
        let is_closed = schema.get("properties").is_some()
            && schema.get("additionalProperties").is_none_or(|allowed| allowed == false);
        for (name, field) in fields {
            match schema["properties"].get(name) {
                Some(property) => faults.extend(self.check(property, field, &format!("{at}.{name}"))),
                None if is_closed => faults.push(format!("{at}.{name} is not described")),
                None => {}
            }
        }
        faults
    }

    /// Adds the required fields that are missing, each with the least that its schema allows.
    pub fn complete(&self, schema: &'a Value, value: &mut Value) {
        let schema = self.resolve(schema);
        for part in each(&schema["allOf"]).chain(alternatives(schema).take(1)) {
            self.complete(part, value);
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.complete(&schema["items"], item)),
            Value::Object(fields) => {
                for name in required(schema) {
                    fields.entry(name).or_insert_with(|| self.least(&schema["properties"][name]));
                }
                fields.iter_mut().for_each(|(name, field)| self.complete(&schema["properties"][name], field));
            }
            _ => {}
        }
    }

    fn least(&self, schema: &'a Value) -> Value {
        let schema = self.resolve(schema);
        match schema["type"].as_str() {
            _ if schema["nullable"] == true => Value::Null,
            _ if schema["enum"].is_array() => schema["enum"][0].clone(),
            Some("array") => json!([]),
            Some("string") => json!(""),
            Some("integer" | "number") => json!(0),
            Some("boolean") => json!(false),
            _ => alternatives(schema).next().map_or_else(|| json!({}), |first| self.least(first)),
        }
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    each(&schema["oneOf"]).chain(each(&schema["anyOf"]))
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    each(&schema["required"]).filter_map(Value::as_str)
}
