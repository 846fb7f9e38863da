//! All that an agent with tools works with, for one conversation.

use std::time::Duration;

use model::{Chat, Profile};
use protocol::{Message, Problem};
use workspace::Workbench;

use crate::access::Access;
use crate::agent_loop::{AgentLoop, context_of};
use crate::brief::Brief;
use crate::conversation::{Conversation, HistoryEntry};
use crate::host::{Halt, Host};
use crate::role::{End, Role};
use crate::tool_result::ToolError;
use crate::tools::{ToolContext, ToolSettings, Toolbox};

/// The inputs of one role's work. The functions in [`crate::roles`] consume a session.
pub struct AgentSession<'a> {
    pub chat: &'a dyn Chat,
    pub profile: Profile,
    pub host: &'a dyn Host,
    /// The workbench holds the files that the agent starts from.
    pub bench: &'a mut Workbench,
    pub settings: &'a ToolSettings,
    pub brief: &'a Brief<'a>,
    /// The history is empty unless an interrupted conversation is resumed.
    pub history: &'a [HistoryEntry],
    pub time_limit: Duration,
    pub access: Access<'a>,
}

impl AgentSession<'_> {
    /// The size of the model's context, in tokens.
    pub(crate) fn context(&self) -> u64 {
        context_of(self.profile)
    }

    /// Runs the role's conversation to its end. `opening` writes its first message, and is not called on a resume.
    pub(crate) async fn run<T>(
        &mut self,
        role: &Role<T>,
        opening: impl AsyncFnOnce(&Self) -> Result<String, Problem>,
    ) -> Result<End<T>, Halt> {
        self.run_validated(role, opening, async |result, _| Ok(result)).await
    }

    /// Like `run`, but code checks each result, given the messages that led to it. A failure goes back to the model.
    pub(crate) async fn run_validated<T, Valid>(
        &mut self,
        role: &Role<T>,
        opening: impl AsyncFnOnce(&Self) -> Result<String, Problem>,
        validate: impl AsyncFn(T, &[Message]) -> Result<Valid, ToolError>,
    ) -> Result<End<Valid>, Halt> {
        let mut conversation = Conversation::resume(self.host, self.history);
        let opening = if conversation.messages().is_empty() { Some(opening(self).await?) } else { None };
        let Self { chat, profile, host, settings, brief, access, time_limit, .. } = *self;
        let context = ToolContext { host, settings, brief, access, context_tokens: self.context() };
        let toolbox = Box::pin(Toolbox::open(role.tools, context, self.bench)).await?;
        if let Some(opening) = opening {
            conversation.open(role.prompt, opening, brief.images)?;
        }
        let agent = AgentLoop::new(role, chat, profile, host, conversation).with_tools(toolbox, time_limit);
        Box::pin(agent.run(validate)).await
    }
}
