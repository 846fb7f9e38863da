//! A route with its description, and the OpenAPI document of them all.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::state::ServerState;

type Schema = fn() -> Value;

pub struct Route {
    pub path: &'static str,
    pub handler: MethodRouter<Arc<ServerState>>,
    method: Method,
    summary: &'static str,
    query: Option<Schema>,
    body: Option<Schema>,
    answer: (&'static str, Schema),
}

fn schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().into()
}

impl Route {
    pub fn new<T: 'static>(
        method: &Method,
        path: &'static str,
        handler: impl Handler<T, Arc<ServerState>>,
        summary: &'static str,
    ) -> Self {
        let handler = on(MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET), handler);
        let answer: (_, Schema) = ("application/json", || json!({"type": "object"}));
        Self { path, handler, method: method.clone(), summary, query: None, body: None, answer }
    }

    pub fn asks<T: JsonSchema>(self) -> Self {
        Self { query: Some(schema::<T>), ..self }
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        Self { body: Some(schema::<T>), ..self }
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        Self { answer: ("application/json", schema::<T>), ..self }
    }

    pub fn gives_raw(self, media_type: &'static str) -> Self {
        Self { answer: (media_type, schema::<String>), ..self }
    }

    fn operation(&self) -> Value {
        let in_path = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path =
            in_path.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let query = self.query.map(|schema| schema()).unwrap_or_default();
        let in_query = query["properties"].as_object().into_iter().flatten();
        let in_query = in_query.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
        let mut operation = json!({
            "summary": self.summary,
            "parameters": in_path.chain(in_query).collect::<Vec<_>>(),
            "responses": {
                "200": {"description": "Done", "content": {self.answer.0: {"schema": self.answer.1()}}},
                "default": {"$ref": "#/components/responses/error"},
            },
        });
        if let Some(schema) = self.body {
            operation["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": schema()}}});
        }
        operation
    }
}

pub fn document(routes: &[Route]) -> Value {
    let mut paths = json!({});
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = route.operation();
    }
    let error = json!({
        "description": "400: the request is wrong. 401: no token. 403: another host or origin. 404: no such thing. \
                        409: refused, and nothing was changed. 413: too large. 500: the machine or the provider failed.",
        "content": {"application/json": {"schema": {
            "type": "object",
            "required": ["type", "message"],
            "properties": {"type": {"const": "error"}, "message": {"type": "string"}, "remedy": {"type": ["string", "null"]}},
        }}},
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "devagent", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"bearer": []}, {"query": []}],
        "paths": paths,
        "components": {
            "responses": {"error": error},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "query": {"type": "apiKey", "in": "query", "name": "token"},
            },
        },
    })
}
