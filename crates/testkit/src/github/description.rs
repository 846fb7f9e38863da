//! Holds requests and replies to the operations of GitHub's OpenAPI description.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use super::schema::Schemas;
use crate::scripted::http::Head;

pub struct Description(Value);

impl Description {
    /// Of github.com, and of the oldest Enterprise Server.
    pub fn all() -> &'static [Self; 2] {
        static ALL: LazyLock<Result<[Description; 2], String>> =
            LazyLock::new(|| Ok([Description::load("api.github.com.json")?, Description::load("ghes-3.17.json")?]));
        ALL.as_ref().unwrap_or_else(|why| panic!("{why}"))
    }

    fn load(name: &str) -> Result<Self, String> {
        let folder = Path::new(&std::env::var_os("HOME").expect("HOME is set")).join(".cache/devagent-tests/github");
        let text =
            fs_err::read_to_string(folder.join(name)).map_err(|error| format!("{error}; scripts/test installs it"))?;
        serde_json::from_str(&text).map(Self).map_err(|error| format!("{name}: {error}"))
    }

    /// Of the templates that fit, the one with the fewest variables.
    fn operation(&self, method: &str, path: &str) -> Option<&Value> {
        let fits = |template: &str| {
            template.split('/').count() == path.split('/').count()
                && template.split('/').zip(path.split('/')).all(|(part, given)| part == given || part.starts_with('{'))
        };
        let fitting = self.0["paths"].as_object()?.iter().filter(|(template, _)| fits(template));
        fitting.min_by_key(|(template, _)| template.matches('{').count())?.1.get(method.to_lowercase())
    }

    pub fn check_request(&self, head: &Head, path: &str, body: &Value) -> Vec<String> {
        let Some(operation) = self.operation(&head.method, path) else { return vec!["no such operation".into()] };
        let schemas = Schemas(&self.0);
        let mut faults = Vec::new();
        let headers =
            [("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28"), ("user-agent", "")];
        for (name, start) in headers {
            if !head.header(name).is_some_and(|value| value.starts_with(start)) {
                faults.push(format!("the header {name} is wrong or missing"));
            }
        }
        for (name, value) in head.query.split('&').filter_map(|pair| pair.split_once('=')) {
            let mut parameters =
                operation["parameters"].as_array().into_iter().flatten().map(|parameter| schemas.resolve(parameter));
            let value = value.parse::<u64>().map_or_else(|_| value.into(), Value::from);
            match parameters.find(|parameter| parameter["name"] == name && parameter["in"] == "query") {
                Some(parameter) => faults.extend(schemas.check(&parameter["schema"], &value, name)),
                None => faults.push(format!("the parameter {name} is not described")),
            }
        }
        match operation["requestBody"]["content"]["application/json"].get("schema") {
            Some(schema) => faults.extend(schemas.check(schema, body, "request")),
            None if body.is_null() => {}
            None => faults.push("it takes no body".into()),
        }
        faults
    }

    /// Fills in the reply's required fields, and checks it.
    pub fn complete_reply(&self, head: &Head, path: &str, status: u16, body: &mut Option<Value>) -> Vec<String> {
        let Some(operation) = self.operation(&head.method, path) else { return Vec::new() };
        let schemas = Schemas(&self.0);
        let schema = match operation["responses"].get(status.to_string()) {
            Some(response) => schemas.resolve(response)["content"]["application/json"].get("schema"),
            // Any operation can answer so, and few list it.
            None if matches!(status, 401 | 403 | 410 | 429 | 500..) => {
                self.0["components"]["schemas"].get("basic-error")
            }
            None => return vec![format!("the status {status} is not described")],
        };
        match (schema, body) {
            (Some(schema), Some(body)) => {
                schemas.complete(schema, body);
                schemas.check(schema, body, "reply")
            }
            (None, None) => Vec::new(),
            (Some(_), None) => vec!["the reply lacks its JSON".into()],
            (None, Some(_)) => vec!["the reply should have no JSON".into()],
        }
    }
}
