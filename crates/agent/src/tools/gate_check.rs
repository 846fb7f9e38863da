//! `check`: a builder has its files judged by the gate that will judge its change.

use protocol::{Judgement, Verdict};
use workspace::Workbench;

use crate::access::Judge;
use crate::tool_result::{ToolError, ToolOutput};

pub(super) async fn check(judge: Option<&dyn Judge>, bench: &mut Workbench) -> Result<ToolOutput, ToolError> {
    let judge = judge.ok_or_else(|| ToolError::failed("There is no gate to ask."))?;
    // A fault of the machine stops the run when the change is handed in, and need not stop the builder now.
    let judgement = judge.judge(bench).await.map_err(|problem| ToolError::failed(problem.message))?;
    let verdict = judgement.verdict();
    Ok(ToolOutput::new(verdict >= Verdict::Passed, verdict.to_string(), describe(&judgement)))
}

fn describe(judgement: &Judgement) -> String {
    let mut lines = vec![format!("{}: {}", judgement.verdict(), judgement.reason())];
    lines.extend(judgement.failures.iter().map(|failure| format!("{failure}\n{}", failure.output)));
    lines.extend(judgement.open_alarms().skip(1).map(ToString::to_string));
    lines.extend(judgement.discounted.iter().map(ToString::to_string));
    if judgement.verdict() == Verdict::Passed && !judgement.only_unread_prose {
        lines.push("A fix or a feature also needs a test that fails without your change.".into());
    }
    lines.join("\n")
}
