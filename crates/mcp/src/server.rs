//! A server's tools and calls. The server is started when it is first needed, and again after it has died.

use std::collections::HashSet;
use std::path::Path;

use model::ToolSpec;
use protocol::text::{clip, headline};
use protocol::{Decision, Environment, Problem};
use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use serde_json::{Map, Value};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::timeout;

use crate::connection::Connection;
use crate::settings::Settings;

/// With a role's own tools, two such servers stay within the 128 that providers take.
const MAX_TOOLS: usize = 60;
const DESCRIPTION_BYTES: usize = 1500;
const SCHEMA_BYTES: usize = 16 << 10;
/// A shorter value would be masked all over the output.
const SHORTEST_SECRET: usize = 6;

pub struct Server {
    pub name: String,
    pub settings: Settings,
    env: Environment,
    connection: Mutex<Option<Connection>>,
    /// The tools are listed once, since a sprint's tools must not change.
    tools: OnceCell<Vec<Tool>>,
}

pub struct Tool {
    /// The model sees the tool as `SERVER__TOOL`.
    pub spec: ToolSpec,
    /// Whether the user's settings let the tool be called without asking.
    pub is_allowed: bool,
    name: String,
}

impl Server {
    pub fn new(name: String, settings: Settings, env: Environment) -> Self {
        Self { name, settings, env, connection: Mutex::default(), tools: OnceCell::new() }
    }

    /// The server's tools, except those that the settings deny.
    pub async fn tools(&self, worktree: &Path) -> Result<&[Tool], Problem> {
        let tools = self.tools.get_or_try_init(|| self.list(worktree)).await.map_err(|why| {
            Problem::fault(format!("the MCP server {} cannot be used: {}", self.name, self.shown(&why)))
                .with_remedy(format!("Mend it, or take [mcp.{}] out of your config.toml.", self.name))
        });
        Ok(tools?)
    }

    async fn list(&self, worktree: &Path) -> Result<Vec<Tool>, String> {
        let connection = self.connect(worktree).await?;
        let listed = timeout(self.settings.timeout(), connection.service.list_all_tools()).await;
        let mut listed = match listed.map_err(|_| "it did not list its tools in time")? {
            Ok(listed) => listed,
            Err(error) => return Err(connection.explain(&error).await),
        };
        *self.connection.lock().await = Some(connection);
        listed.retain(|tool| self.settings.rule(&tool.name) != Decision::No);
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        if listed.len() > MAX_TOOLS {
            return Err(format!(
                "it has {} tools, and at most {MAX_TOOLS} are taken; name the rest in `deny`",
                listed.len()
            ));
        }
        let mut names = HashSet::new();
        let tool = |tool: rmcp::model::Tool| {
            let parameters = Value::Object((*tool.input_schema).clone());
            if parameters.to_string().len() > SCHEMA_BYTES {
                return Err(format!("the schema of {} is over 16 KiB; name it in `deny`", headline(&tool.name, 64)));
            }
            let name = format!("{}__{}", self.name, tool.name);
            let name: String = name
                .chars()
                .map(|character| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' })
                .take(64)
                .collect();
            if !names.insert(name.clone()) {
                return Err(format!("two of its tools would be named {name}; name one in `deny`"));
            }
            let description = clip(&tool.description.unwrap_or_default(), DESCRIPTION_BYTES).into_owned();
            let is_allowed = self.settings.rule(&tool.name) == Decision::Yes;
            Ok(Tool { spec: ToolSpec { name, description, parameters }, is_allowed, name: tool.name.into_owned() })
        };
        listed.into_iter().map(tool).collect()
    }

    /// Either result is for the model. A call is never sent twice, since it may have had its effect.
    pub async fn call(&self, tool: &Tool, arguments: Map<String, Value>, worktree: &Path) -> Result<String, String> {
        let failure = |what: &str, why: &str| format!("The MCP server {} {what}: {}", self.name, self.shown(why));
        let mut slot = self.connection.lock().await;
        let connection = match slot.take().filter(|connection| connection.can_serve(worktree)) {
            Some(connection) => connection,
            None => self.connect(worktree).await.map_err(|why| failure("cannot be started again", &why))?,
        };
        let request = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments);
        let result = match timeout(self.settings.timeout(), connection.service.call_tool(request)).await {
            Ok(Ok(result)) => text_of(&serde_json::to_value(result).unwrap_or_default()),
            Ok(Err(ServiceError::McpError(error))) => Err(failure("refused the call", &error.message)),
            Ok(Err(error)) => {
                let why = connection.explain(&error).await;
                return Err(failure("died during the call, and the next call starts it again", &why));
            }
            Err(_) => {
                return Err(failure("was stopped", &format!("no answer in {} s", self.settings.timeout().as_secs())));
            }
        };
        *slot = Some(connection);
        result.map(|text| self.masked(&text)).map_err(|text| self.masked(&text))
    }

    async fn connect(&self, worktree: &Path) -> Result<Connection, String> {
        let opening = Box::pin(Connection::open(&self.settings, &self.env, worktree));
        timeout(self.settings.timeout(), opening).await.map_err(|_| "it did not answer in time")?
    }

    /// The address may hold a key too.
    fn shown(&self, why: &str) -> String {
        let url = self.settings.url.as_deref().and_then(|url| reqwest::Url::parse(url).ok());
        let keys =
            url.iter().flat_map(|url| url.query().into_iter().chain(url.password())).filter(|part| !part.is_empty());
        let why = url.iter().fold(self.masked(why), |why, url| why.replace(url.as_str(), "its address"));
        headline(&keys.fold(why, |why, key| why.replace(key, "[secret]")), 500)
    }

    fn masked(&self, text: &str) -> String {
        let named = self.settings.variables.iter().chain(&self.settings.token_variable);
        let secrets = secrets::Secrets::default();
        for value in named.filter_map(|name| self.env.get(name)).filter(|value| value.len() >= SHORTEST_SECRET) {
            secrets.learn_value(value);
        }
        for (name, value) in &self.settings.env {
            secrets.learn_variable(name, value);
        }
        secrets.without_known(text, secrets::MASK).into_owned()
    }
}

fn text_of(result: &Value) -> Result<String, String> {
    let part = |part: &Value| match part["text"].as_str().or(part["resource"]["text"].as_str()).or(part["uri"].as_str())
    {
        Some(text) => text.to_owned(),
        None => format!("[{} left out]", part["type"].as_str().unwrap_or("content")),
    };
    let mut parts: Vec<String> = result["content"].as_array().into_iter().flatten().map(part).collect();
    if parts.is_empty() {
        parts.push(result.get("structuredContent").map_or("[No result.]".into(), Value::to_string));
    }
    if result["isError"] == true { Err(parts.join("\n")) } else { Ok(parts.join("\n")) }
}
