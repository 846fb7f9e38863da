//! `shell`, and `hypothesis`, which runs its command in the same way.

use std::time::Duration;

use protocol::text::clip;
use sandbox::{Command, End, SandboxError};
use serde::Deserialize;
use workspace::install::InstallOutcome;
use workspace::{Workbench, WorkspaceError};

use crate::arguments::parse;
use crate::tool_result::{ToolError, ToolOutput};

const LONGEST: Duration = Duration::from_mins(15);

#[derive(Deserialize)]
pub(super) struct Shell {
    #[serde(alias = "cmd")]
    command: String,
    timeout: Option<f64>,
    network: Option<bool>,
}

impl Shell {
    pub fn parse(arguments: &str) -> Result<Self, String> {
        parse(arguments, r#"{"command": "ls src"}"#)
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn wants_network(&self) -> bool {
        self.network == Some(true)
    }

    pub async fn run(self, bench: &mut Workbench) -> Result<ToolOutput, ToolError> {
        let installs = if bench.may_install() { bench.install_declared().await? } else { Vec::new() };
        let mut command = Command::new(&self.command);
        if let Some(timeout) = self.timeout.filter(|seconds| *seconds > 0.0) {
            command.timeout = Duration::from_secs_f64(timeout.min(LONGEST.as_secs_f64()));
        }
        let output =
            if self.wants_network() { bench.run_with_network(command).await } else { bench.run(command).await };
        let output = match output {
            Err(WorkspaceError::Sandbox(error @ SandboxError::BadCommand(_))) => return Err(ToolError::failed(error)),
            other => other?,
        };
        let notices: String = installs.iter().map(install_notice).collect();
        let text = format!("{notices}{}\n[{}]", output.text.trim_end(), output.end);
        Ok(ToolOutput::new(output.end == End::Exited(0), output.end.to_string(), text.trim_start_matches('\n')))
    }
}

fn install_notice(install: &InstallOutcome) -> String {
    match install {
        InstallOutcome::Installed { command } => format!("[Packages were installed: {command}]\n"),
        InstallOutcome::Failed { command, output } => format!("[`{command}` failed:\n{}]\n", clip(output, 3000)),
        InstallOutcome::Lacking { what, .. } => {
            format!("[Not installed: {what}. A person is asked when you finish.]\n")
        }
    }
}
