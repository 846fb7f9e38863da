//! What a builder's team tools record: a new helper or a message. Also what a builder can wait for.

use std::time::Duration;

use agent::{HelperTask, ToolError};
use protocol::text::{headline, some_of};
use protocol::{Command, Event, Goal, Intent, NodeKind};
use schedule::{Child, Phase, Run};
use serde::{Deserialize, Serialize};

use super::Seen;
use super::journal::Journal;

const MAX_MESSAGE_BYTES: usize = 4000;
/// A helper calls its lead so.
const PARENT: &str = "parent";
/// What the model is told of a message that has been delivered.
pub const MESSAGE_SENT: &str = "Sent.";

/// What a builder waits for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Wait {
    /// No helper is busy any more.
    HelpersIdle,
    /// A message or a person's words have come, or that time is up.
    Message(Duration),
}

impl Wait {
    pub fn is_over(self, run: &Run, seen: Seen, waited: Duration) -> bool {
        let has_busy_helpers = run.helpers().any(Child::is_busy);
        match self {
            Self::HelpersIdle => !has_busy_helpers,
            Self::Message(timeout) => {
                let has_news = !run.mailbox.unread().is_empty() || seen.guidance < run.guidance.len();
                let has_no_sender = !has_busy_helpers && helper_name(run).is_none();
                has_news || is_stalled(run) || has_no_sender || waited >= timeout
            }
        }
    }
}

/// Whether the step's builder may have helpers, or is one.
pub fn has_team(run: &Run, step: usize) -> bool {
    run.may_lead(step) || helper_name(run).is_some()
}

/// Whether a helper has stopped, and no other is busy.
pub(crate) fn is_stalled(run: &Run) -> bool {
    !run.helpers().any(Child::is_busy) && run.helpers().any(|helper| helper.stopped().is_some())
}

/// The run's name among its lead's helpers, if a lead spawned it.
fn helper_name(run: &Run) -> Option<&str> {
    let assignment = &run.spec.lineage.as_ref()?.assignment;
    assignment.call.is_some().then_some(&assignment.name)
}

/// `call` names the tool call. After a crash it is made again, and finds the helper that it spawned before.
pub(super) fn spawn(
    journal: &Journal<'_>,
    call: String,
    kind: NodeKind,
    task: HelperTask,
) -> Result<String, ToolError> {
    let earlier = {
        let run = journal.run();
        let mut assignments = run.helpers().map(|helper| &helper.assignment);
        assignments.find(|assignment| assignment.call.as_ref() == Some(&call)).cloned()
    };
    let assignment = match earlier {
        Some(assignment) => assignment,
        None => {
            let HelperTask { name, goal, paths, kind: step_kind } = task;
            let goal = Goal { intent: step_kind.map_or(Intent::Change, Intent::from), text: goal.trim().into() };
            let spawned = journal.root().run().children.helpers_spawned();
            let request = schedule::tree::HelperRequest { name: &name, call, kind, goal, paths: &paths };
            let assignment = schedule::tree::assign_helper(&journal.run(), request, spawned);
            let assignment = match assignment {
                Ok(assignment) => assignment,
                Err(refusal) => return Err(ToolError::Failed(refusal)),
            };
            journal.record(Event::Spawned(Box::new(assignment.clone())))?;
            assignment
        }
    };
    let place = if assignment.has_branch {
        format!("on the branch {}", journal.id().child(&assignment.name).branch())
    } else {
        format!("in place, on {}; leave those alone", some_of(&assignment.paths, 8))
    };
    Ok(format!("{} has started, {place}. get_messages waits for its result.", assignment.name))
}

pub(super) fn send(journal: &Journal<'_>, to: &str, text: &str) -> Result<String, ToolError> {
    if text.len() > MAX_MESSAGE_BYTES {
        return Err(ToolError::Failed(format!("A message has at most {MAX_MESSAGE_BYTES} bytes.")));
    }
    let leads_recipient =
        |node: &Journal<'_>| node.run().helpers().any(|helper| helper.name() == to && helper.phase == Phase::Running);
    let told = |from: &str| Event::Told {
        child: to.into(),
        command: Command::Message { from: from.into(), text: text.into() },
    };
    let own_name = helper_name(&journal.run()).map(str::to_owned);
    let (node, event) = match journal.parent().zip(own_name) {
        _ if leads_recipient(journal) => (journal, told(PARENT)),
        Some((lead, name)) if to == PARENT => (lead, Event::MessageReceived { from: name, text: text.into() }),
        Some((lead, name)) if leads_recipient(lead) => (lead, told(&name)),
        _ => return Err(ToolError::Failed(format!("Nobody called {:?} is at work.", headline(to, 60)))),
    };
    journal.record(Event::MessageSent { to: to.into(), text: text.into() })?;
    node.record(event)?;
    Ok(MESSAGE_SENT.into())
}
