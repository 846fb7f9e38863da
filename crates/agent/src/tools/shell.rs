//! `shell`, and `hypothesis`, which runs its command in the same way.

use std::time::Duration;

use protocol::text::clip;
use sandbox::{Command, End, SandboxError};
use serde::Deserialize;
use workspace::Workbench;
use workspace::WorkspaceError;
use workspace::install::InstallOutcome;

use super::Answer;

const LONGEST: Duration = Duration::from_mins(15);

#[derive(Deserialize)]
pub(crate) struct Shell {
    #[serde(alias = "cmd")]
    pub(super) command: String,
    timeout: Option<f64>,
    network: Option<bool>,
}

impl Shell {
    pub(super) fn wants_network(&self) -> bool {
        self.network == Some(true)
    }

    pub(super) async fn run(self, bench: &mut Workbench) -> Result<Result<Answer, String>, WorkspaceError> {
        let supplies = if bench.may_install() { bench.install_declared().await? } else { Vec::new() };
        let mut command = Command::new(&self.command);
        if let Some(timeout) = self.timeout.filter(|seconds| *seconds > 0.0) {
            command.timeout = Duration::from_secs_f64(timeout.min(LONGEST.as_secs_f64()));
        }
        let output =
            if self.wants_network() { bench.run_with_network(command).await } else { bench.run(command).await };
        let output = match output {
            Err(WorkspaceError::Sandbox(error @ SandboxError::BadCommand(_))) => return Ok(Err(error.to_string())),
            other => other?,
        };
        let supplied: String = supplies.iter().map(told).collect();
        let text =
            format!("{supplied}{}\n[{}]", output.text.trim_end(), output.end).trim_start_matches('\n').to_owned();
        Ok(Ok(Answer { ok: output.end == End::Exited(0), summary: output.end.to_string(), text }))
    }
}

fn told(supply: &InstallOutcome) -> String {
    match supply {
        InstallOutcome::Installed { command } => format!("[Packages were installed: {command}]\n"),
        InstallOutcome::Failed { command, output } => format!("[`{command}` failed:\n{}]\n", clip(output, 3000)),
        InstallOutcome::Lacking { what, .. } => {
            format!("[Not installed: {what}. A person is asked when you finish.]\n")
        }
    }
}
