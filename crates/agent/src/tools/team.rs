//! The tools of a lead and its helpers: spawning, and messages.

use std::time::Duration;

use protocol::NodeKind;
use serde::Deserialize;
use workspace::Workbench;

use super::{Tool, parse};
use crate::host::Halt;
use crate::reach::Team;

const USUAL_WAIT: f64 = 600.0;
const LONGEST_WAIT: f64 = 3600.0;

#[derive(Deserialize)]
struct Letter {
    #[serde(alias = "recipient")]
    to: String,
    #[serde(alias = "message", alias = "content")]
    text: String,
}

#[derive(Deserialize)]
struct Wait {
    timeout_secs: Option<f64>,
}

pub(super) async fn run(
    team: &dyn Team,
    tool: Tool,
    arguments: &str,
    turn: usize,
    bench: &mut Workbench,
) -> Result<Result<String, String>, Halt> {
    let kind = if tool == Tool::SpawnSubtree { NodeKind::Subtree } else { NodeKind::Worker };
    let done = match tool {
        Tool::GetMessages => match parse(arguments, r#"{"timeout_secs": 600}"#) {
            Ok(Wait { timeout_secs }) => {
                let seconds = timeout_secs.unwrap_or(USUAL_WAIT).clamp(0.0, LONGEST_WAIT);
                return team.receive(Duration::from_secs_f64(seconds), bench).await;
            }
            Err(error) => Err(error),
        },
        Tool::SendMessage => {
            parse(arguments, r#"{"to": "parent", "text": "..."}"#).map(|it: Letter| team.send(&it.to, &it.text))
        }
        _ => parse(arguments, r#"{"name": "api", "goal": "...", "paths": ["src/api"]}"#)
            .map(|commission| team.spawn(turn, kind, commission)),
    };
    Ok(done.unwrap_or_else(|error| Ok(Err(error)))?)
}
