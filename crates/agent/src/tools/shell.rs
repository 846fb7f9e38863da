//! `shell`.

use std::time::Duration;

use gate::{GateError, Workbench};
use sandbox::{Command, End, SandboxError};
use serde::Deserialize;

use super::{Answer, parse};

const LONGEST: Duration = Duration::from_mins(15);

#[derive(Deserialize)]
struct Shell {
    #[serde(alias = "cmd")]
    command: String,
    timeout: Option<f64>,
}

pub(super) async fn run(arguments: &str, bench: &mut Workbench) -> Result<Result<Answer, String>, GateError> {
    let Shell { command, timeout } = match parse(arguments, r#"{"command": "ls src"}"#) {
        Ok(shell) => shell,
        Err(error) => return Ok(Err(error)),
    };
    let mut command = Command::new(command);
    if let Some(timeout) = timeout.filter(|seconds| *seconds > 0.0) {
        command.timeout = Duration::from_secs_f64(timeout.min(LONGEST.as_secs_f64()));
    }
    let output = match bench.run(command).await {
        Err(GateError::Sandbox(error @ SandboxError::BadCommand(_))) => return Ok(Err(error.to_string())),
        other => other?,
    };
    let text = format!("{}\n[{}]", output.text.trim_end(), output.end).trim_start_matches('\n').to_owned();
    Ok(Ok(Answer { ok: output.end == End::Exited(0), summary: output.end.to_string(), text }))
}
