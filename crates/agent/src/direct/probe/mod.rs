//! Runs a Python function in the sandbox with the arguments that a model chose, and makes test cases of what it does.

use std::time::Duration;

use protocol::text::{headline, shell_word};
use sandbox::Command;
use serde::Deserialize;
use serde_json::json;
use workspace::Workbench;

use crate::host::Halt;
use crate::role::RoleOutcome;

const SCRIPTS: [(&str, &str); 4] = [
    ("calls", include_str!("devagent_calls.py")),
    ("faults", include_str!("devagent_faults.py")),
    ("probe", include_str!("devagent_probe.py")),
    ("subject", include_str!("devagent_subject.py")),
];
const TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Deserialize)]
pub(super) struct Cases {
    /// Each name that the cases use, after its module.
    pub imports: Vec<(String, String)>,
    /// Expressions that are to be true.
    pub claims: Vec<String>,
    /// Calls, each with the exception that it raises.
    pub refusals: Vec<(String, String)>,
    /// How many faults were planted in the function, and those that no case notices.
    pub faults: usize,
    pub missed: Vec<String>,
}

impl Cases {
    pub fn noticed(&self) -> usize {
        self.faults - self.missed.len()
    }
}

/// With a bug `report`, the result is the one case that shows the bug, if there is one.
pub(super) async fn run(
    bench: &mut Workbench,
    path: &str,
    name: &str,
    replies: &[String],
    report: Option<&str>,
) -> Result<RoleOutcome<Cases>, Halt> {
    let question = json!({"path": path, "name": name, "replies": replies, "report": report}).to_string();
    let copies = SCRIPTS.map(|(name, text)| format!("printf %s {} > \"$in/devagent_{name}.py\"", shell_word(text)));
    let script = format!(
        "in=$(mktemp -d) && {} && PYTHONHASHSEED=0 {} -B \"$in/devagent_probe.py\" {}",
        copies.join(" && "),
        bench.python(),
        shell_word(&question)
    );
    let before = bench.snapshot().await?;
    let output = bench.run(Command { timeout: TIMEOUT, keep_bytes: 1 << 20, ..Command::new(script) }).await?;
    // The function may have written files.
    bench.switch(&before).await?;
    let last = output.text.lines().last().unwrap_or_default();
    Ok(match serde_json::from_str::<Result<Cases, String>>(last).ok() {
        Some(Ok(cases)) => RoleOutcome::Done(cases),
        Some(Err(why)) => RoleOutcome::Failed(why),
        None => RoleOutcome::Failed(format!("running it failed: {}", headline(last, 160))),
    })
}
