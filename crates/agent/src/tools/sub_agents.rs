//! The tools that reach other agents: the researcher, upstream planners, and a lead's helpers.

use std::time::Duration;

use protocol::{NodeKind, Problem};
use serde::Deserialize;
use workspace::Workbench;

use crate::access::Access;
use crate::arguments::parse;
use crate::tool_result::{ToolError, ToolOutput};

const USUAL_WAIT_SECONDS: f64 = 600.0;
const LONGEST_WAIT_SECONDS: f64 = 3600.0;

/// These tools are offered only with the access that they need, so its absence is a fault of devagent's.
fn required<T>(access: Option<T>) -> Result<T, Problem> {
    access.ok_or_else(|| Problem::fault("a tool was offered without the agent that it reaches"))
}

pub(super) async fn research(
    access: Access<'_>,
    arguments: &str,
    turn: usize,
    bench: &mut Workbench,
) -> Result<ToolOutput, ToolError> {
    let question = parse(arguments, r#"{"question": "..."}"#)?;
    required(access.researcher)?.research(turn, question, bench).await.map(ToolOutput::done)
}

pub(super) async fn ask_upstream(access: Access<'_>, arguments: &str, turn: usize) -> Result<ToolOutput, ToolError> {
    #[derive(Deserialize)]
    struct Asked {
        component: String,
        request: String,
    }
    let Asked { component, request } = parse(arguments, r#"{"component": "...", "request": "..."}"#)?;
    required(access.upstream)?.ask(turn, component, request).await.map(ToolOutput::done)
}

pub(super) fn spawn(access: Access<'_>, kind: NodeKind, arguments: &str, turn: usize) -> Result<ToolOutput, ToolError> {
    let task = parse(arguments, r#"{"name": "api", "goal": "...", "paths": ["src/api"]}"#)?;
    required(access.team)?.spawn(turn, kind, task).map(ToolOutput::done)
}

pub(super) fn send_message(access: Access<'_>, arguments: &str) -> Result<ToolOutput, ToolError> {
    #[derive(Deserialize)]
    struct Outgoing {
        #[serde(alias = "recipient")]
        to: String,
        #[serde(alias = "message", alias = "content")]
        text: String,
    }
    let Outgoing { to, text } = parse(arguments, r#"{"to": "parent", "text": "..."}"#)?;
    required(access.team)?.send(&to, &text).map(ToolOutput::done)
}

pub(super) async fn get_messages(
    access: Access<'_>,
    arguments: &str,
    bench: &mut Workbench,
) -> Result<ToolOutput, ToolError> {
    #[derive(Deserialize)]
    struct Wait {
        timeout_secs: Option<f64>,
    }
    let Wait { timeout_secs } = parse(arguments, r#"{"timeout_secs": 600}"#)?;
    let seconds = timeout_secs.unwrap_or(USUAL_WAIT_SECONDS).clamp(0.0, LONGEST_WAIT_SECONDS);
    required(access.team)?.receive(Duration::from_secs_f64(seconds), bench).await.map(ToolOutput::done)
}
