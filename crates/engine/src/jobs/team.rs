//! A builder's tools in a tree: it can spawn helpers, write to them or to its lead, and wait for them.

use std::time::Duration;

use agent::{Halt, HelperTask, SubAgentFuture, Team, ToolError};
use protocol::text::some_of;
use protocol::{Event, NodeKind, Problem, StopReason};
use repo::{Combined, Repo};
use schedule::{Child, Run, SprintJob};
use workspace::Workbench;

use super::context::JobContext;
use super::host::AgentHost;
use crate::store::{self, RunStore, Wait};
use crate::sync::blocking;

/// Messages beyond this wait for the next call.
const MAX_READ_BYTES: usize = 8000;

pub(super) struct TeamTools<'a> {
    store: &'a dyn RunStore,
    repo: &'a Repo,
    host: &'a AgentHost<'a>,
    sprint: u32,
    may_spawn: bool,
}

impl<'a> TeamTools<'a> {
    /// A builder that works alone has none.
    pub fn of(context: &JobContext<'a>, host: &'a AgentHost<'a>, job: &SprintJob) -> Option<Self> {
        let store = context.store;
        let run = store.run();
        let tools =
            Self { store, repo: &context.engine.repo, host, sprint: job.sprint, may_spawn: run.may_lead(job.step) };
        store::has_team(&run, job.step).then_some(tools)
    }

    /// Waits until no helper is busy, and gives the workbench all that they have merged.
    pub async fn wait_and_gather(&self, bench: &mut Workbench) -> Result<(), Halt> {
        self.store.wait(Wait::HelpersIdle, self.host.seen()).await?;
        fail_with_stopped_helper(&self.store.run())?;
        self.gather(bench).await?;
        Ok(())
    }

    /// Merges the helpers' work into the builder's files, and gives those that now have conflict markers.
    async fn gather(&self, bench: &mut Workbench) -> Result<Vec<String>, Problem> {
        let files = self.store.run().work().map(|work| work.files.clone());
        let Some((files, theirs)) = files.zip(self.store.helpers_commit()?) else { return Ok(Vec::new()) };
        if self.repo.is_ancestor(&theirs, &files)? {
            return Ok(Vec::new());
        }
        let ours = self.store.commit_work(&bench.snapshot().await?, "work")?;
        let repo = self.repo.clone();
        let sides = [ours.clone(), theirs.clone()];
        let Combined { tree, conflicts } = blocking(move || repo.combine(&sides[0], &sides[1])).await?;
        let files = self.store.commit(&tree, &[&ours, &theirs], "work")?;
        self.store.record(None, Event::HelpersMerged { files: files.clone(), conflicts: conflicts.clone() })?;
        bench.switch(&files).await?;
        Ok(conflicts)
    }

    async fn read_messages(&self, timeout: Duration, bench: &mut Workbench) -> Result<String, Halt> {
        self.store.wait(Wait::Message(timeout), self.host.seen()).await?;
        let mut lines = unread(&self.store.run());
        if lines.is_empty() && store::is_stalled(&self.store.run()) {
            fail_with_stopped_helper(&self.store.run())?;
        }
        self.store.record(None, Event::MailRead { count: lines.len() })?;
        self.host.mark_messages_seen();
        if lines.is_empty() {
            lines.push("No message has come.".into());
        }
        let conflicts = self.gather(bench).await?;
        if !conflicts.is_empty() {
            let conflicts = some_of(&conflicts, 20);
            lines.push(format!("Your own edits conflict with theirs. Resolve the markers in {conflicts}."));
        }
        if self.may_spawn {
            lines.push(helpers_at_work(&self.store.run()));
        }
        Ok(lines.join("\n\n"))
    }
}

impl Team for TeamTools<'_> {
    fn may_spawn(&self) -> bool {
        self.may_spawn
    }

    fn spawn(&self, turn: usize, kind: NodeKind, task: HelperTask) -> Result<String, ToolError> {
        self.store.spawn_helper(self.sprint, turn, kind, task)
    }

    fn send(&self, to: &str, text: &str) -> Result<String, ToolError> {
        self.store.send_message(to, text)
    }

    fn receive<'a>(&'a self, timeout: Duration, bench: &'a mut Workbench) -> SubAgentFuture<'a> {
        Box::pin(async move { Ok(self.read_messages(timeout, bench).await?) })
    }
}

/// What stops a helper, and takes a person to fix, stops its lead too.
fn fail_with_stopped_helper(run: &Run) -> Result<(), Halt> {
    let Some(stopped) = run.helpers().find_map(Child::stopped) else { return Ok(()) };
    let stop = &stopped.stop;
    Err(match stopped.question.as_ref().and_then(|question| question.request.clone()) {
        Some(request) => Problem::from(request).into(),
        None if stop.reason == StopReason::BudgetSpent => Halt::BudgetSpent,
        None => Problem { remedy: stop.remedy.clone(), ..Problem::fault(&stop.message) }.into(),
    })
}

fn unread(run: &Run) -> Vec<String> {
    let mut bytes = 0;
    let fits = |message: &&String| {
        bytes += message.len();
        bytes <= MAX_READ_BYTES
    };
    run.mailbox.unread().iter().take_while(fits).cloned().collect()
}

fn helpers_at_work(run: &Run) -> String {
    let describe = |helper: &Child| format!("{} ({} tokens so far)", helper.name(), helper.spent.tokens);
    let busy: Vec<String> = run.helpers().filter(|helper| !helper.is_over()).map(describe).collect();
    if busy.is_empty() { "No helper is at work.".into() } else { format!("Still at work: {}.", some_of(&busy, 32)) }
}
