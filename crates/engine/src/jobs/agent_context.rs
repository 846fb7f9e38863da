//! What an agent needs in order to work: its model, its host, and a researcher to ask.

use std::rc::Rc;
use std::time::Duration;

use agent::roles::researcher::research;
use agent::{Access, AgentSession, Brief, Halt, HistoryEntry, Host, ResearchQuestion, Researcher, SubAgentFuture};
use model::{Chat, Profile};
use protocol::text::clip;
use protocol::{Event, Finding, Goal, Intent, ModelChoice, Problem, Role, Survey};
use workspace::Workbench;

use super::context::JobContext;
use super::host::{AgentHost, AgentIdentity, NamedAgent};
use crate::engine::Engine;
use crate::services::AgentServices;
use crate::store::memories;

/// The time that every role but the builder has.
const TIME_LIMIT: Duration = Duration::from_mins(10);
const NO_SEARCH_ENGINE: &str =
    "no search engine is set, so the researcher does without. Set search_url under [research] in your settings";

pub struct AgentContext<'a> {
    engine: &'a Engine,
    services: &'a AgentServices<'a>,
    /// The agent's job, and the name after which its researchers are called. Outside a run there is neither.
    job: Option<(&'a JobContext<'a>, String)>,
    host: &'a dyn Host,
    past: &'a [HistoryEntry],
    chat: Rc<dyn Chat>,
    profile: Profile,
}

impl<'a> AgentContext<'a> {
    /// The context of an agent that is part of no run.
    pub async fn new(
        engine: &'a Engine,
        services: &'a AgentServices<'a>,
        model: &ModelChoice,
        host: &'a dyn Host,
    ) -> Result<Self, Problem> {
        let chat = services.chats.get(model)?;
        Ok(Self { engine, services, job: None, host, past: &[], profile: chat.profile().await, chat })
    }

    pub(super) async fn in_job(
        context: &'a JobContext<'a>,
        host: &'a AgentHost<'a>,
        name: String,
    ) -> Result<Self, Problem> {
        let agent = Self::new(context.engine, context.services, host.model(), host).await?;
        Ok(Self { job: Some((context, name)), ..agent })
    }

    pub(super) async fn of_named(context: &'a JobContext<'a>, named: &'a NamedAgent<'a>) -> Result<Self, Problem> {
        Ok(Self { past: &named.past, ..Self::in_job(context, &named.host, named.name.clone()).await? })
    }

    pub(super) fn profile(&self) -> Profile {
        self.profile
    }

    pub(super) fn lacks_tools(&self) -> bool {
        self.profile.tools == Some(false)
    }

    /// With `may_research` false, the researcher is offered only where it has the web.
    pub fn session<'s>(
        &'s self,
        bench: &'s mut Workbench,
        brief: &'s Brief<'s>,
        may_research: bool,
    ) -> AgentSession<'s> {
        let researcher = (may_research || self.is_online()).then_some(self as &dyn Researcher);
        AgentSession {
            chat: &*self.chat,
            profile: self.profile,
            host: self.host,
            bench,
            settings: &self.services.kit,
            brief,
            history: self.past,
            time_limit: TIME_LIMIT,
            access: Access { researcher, ..Access::default() },
        }
    }

    /// Has a researcher answer. Within a run, the same turn takes up the same researcher's conversation.
    pub(super) async fn inquire(
        &self,
        turn: usize,
        asked: &ResearchQuestion,
        bench: &mut Workbench,
    ) -> Result<Finding, Halt> {
        let Some((context, asker)) = &self.job else { return self.work_as_researcher(asked, bench).await };
        let name = format!("{asker}/researcher-{turn}");
        let identity = AgentIdentity { name, role: Role::Researcher, component: None, request: Some(&asked.question) };
        let researcher = NamedAgent::open(context, identity)?;
        if let Some(Event::Researched(finding)) = &researcher.result {
            return Ok(finding.clone());
        }
        if !self.services.kit.research.web.can_search() {
            context.store.note(NO_SEARCH_ENGINE.into())?;
        }
        let finding = AgentContext::of_named(context, &researcher).await?.work_as_researcher(asked, bench).await?;
        researcher.host.record(Event::Researched(finding.clone()))?;
        Ok(finding)
    }

    /// The researcher gets the question and ingested documents, and nothing of the repository.
    async fn work_as_researcher(&self, asked: &ResearchQuestion, bench: &mut Workbench) -> Result<Finding, Halt> {
        let goal = Goal { intent: Intent::Change, text: clip(&asked.question, 2000).into() };
        let survey = Survey::default();
        let mut brief = Brief::alone(&goal, &survey, &[]);
        brief.memories = match &self.job {
            Some((context, _)) => context.store.passages(&goal.text).await?,
            None => {
                let host = self.host;
                let prepay = |cost| host.prepay_embeddings(cost);
                memories::passages(self.engine, self.services.memory.as_ref(), &goal.text, &prepay).await
            }
        };
        research(self.session(bench, &brief, false), asked.library.as_deref(), self.is_online()).await
    }

    fn is_online(&self) -> bool {
        let has_network = self.job.as_ref().is_some_and(|(context, _)| context.store.run().grants.has_network());
        self.services.kit.research.is_online || has_network
    }
}

impl Researcher for AgentContext<'_> {
    fn research<'a>(&'a self, turn: usize, asked: ResearchQuestion, bench: &'a mut Workbench) -> SubAgentFuture<'a> {
        Box::pin(async move { Ok(self.inquire(turn, &asked, bench).await?.to_string()) })
    }
}
