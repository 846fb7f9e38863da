//! The conversation of a step's own builder, reviewer or planner.

use agent::HistoryEntry;
use protocol::{Event, Oid, Problem, Role};

use super::agent_context::AgentContext;
use super::context::JobContext;
use super::history;
use super::host::AgentHost;
use super::inputs::PromptInputs;
use crate::task::Task;

pub(super) struct StepAgent<'a> {
    context: &'a JobContext<'a>,
    role: Role,
    pub host: AgentHost<'a>,
}

impl<'a> StepAgent<'a> {
    pub fn new(context: &'a JobContext<'a>, role: Role) -> Self {
        Self { context, role, host: AgentHost::of_step(context.engine, context.store, context.telemetry.clone(), role) }
    }

    /// Connects to the model, for work in or after that sprint.
    pub async fn connect(&self, sprint: u32) -> Result<AgentContext<'_>, Problem> {
        AgentContext::in_job(self.context, &self.host, format!("sprint-{sprint}-{}", self.role.name())).await
    }

    /// Opens a conversation about `files` with the event `opener`, or else takes up the one that is open.
    pub async fn open_conversation(
        &self,
        task: Task<'_>,
        files: &Oid,
        opener: Option<Event>,
    ) -> Result<(PromptInputs, Vec<HistoryEntry>), Problem> {
        let store = self.context.store;
        let past = match opener {
            Some(opener) => store.record(None, opener).map(|()| Vec::new())?,
            None => history::rebuild(store, store.conversation(None)?)?,
        };
        let mut inputs = PromptInputs::read(store)?;
        self.host.mark_prompt_seen();
        let answers: Vec<_> =
            task.work.answers.iter().filter(|answer| !inputs.words.contains(answer)).cloned().collect();
        inputs.words.extend(answers);
        inputs.survey = task.work.survey.clone().unwrap_or_default();
        // A follow-up such as "tidy this up" is about the change so far, so its builder is shown all of that.
        let shows_all = task.step.follows_up && self.role == Role::Builder;
        let since = if shows_all { &task.run.spec.base.snapshot } else { task.base() };
        if files != since {
            inputs.diff = self.context.diff(since, files).await?;
        }
        let has_prompt = past.iter().any(|entry| matches!(entry, HistoryEntry::Message(_)));
        if !has_prompt {
            inputs.memories = store.memories_for_step().await?;
        }
        Ok((inputs, past))
    }
}
