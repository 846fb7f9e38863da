//! What an agent needs in order to play: its model, its host, and a researcher to ask.

use std::rc::Rc;
use std::time::Duration;

use agent::{AgentSession, Brief, Colleagues, Halt, Host, Inquiry, Past, Reach, SubAgentFuture};
use model::{Chat, Profile};
use protocol::text::clip;
use protocol::{Event, Finding, Goal, Intent, ModelChoice, Problem, Role, Survey};
use workspace::Workbench;

use crate::aside::{AgentIdentity, NamedAgentHost};
use crate::drive::AgentServices;
use crate::journal::Journal;
use crate::runs::Engine;

/// For every role but the builder.
pub(crate) const TIME: Duration = Duration::from_mins(10);
const NO_ENGINE: &str =
    "no search engine is set, so the researcher does without. Set search_url under [research] in your settings";

pub struct AgentContext<'a> {
    pub engine: &'a Engine,
    pub crew: &'a AgentServices<'a>,
    /// With the agent's name, which those that it asks are named after. Outside a run there is none.
    pub run: Option<(&'a Journal<'a>, String)>,
    pub host: &'a dyn Host,
    pub past: &'a [Past],
    pub chat: Rc<dyn Chat>,
    pub profile: Profile,
}

impl<'a> AgentContext<'a> {
    pub async fn new(
        engine: &'a Engine,
        crew: &'a AgentServices<'a>,
        model: &ModelChoice,
        host: &'a dyn Host,
    ) -> Result<Self, Problem> {
        let chat = crew.chats.get(model)?;
        Ok(Self { engine, crew, run: None, host, past: &[], profile: chat.profile().await, chat })
    }

    pub(crate) async fn beside(
        journal: &'a Journal<'a>,
        crew: &'a AgentServices<'a>,
        aside: &'a NamedAgentHost<'a>,
    ) -> Result<Self, Problem> {
        let seat = Self::new(journal.engine, crew, &aside.model, aside).await?;
        Ok(Self { run: Some((journal, aside.name.clone())), past: &aside.past, ..seat })
    }

    /// With `may_research` false, the researcher is offered only where it has the web.
    pub fn sprint<'s>(
        &'s self,
        bench: &'s mut Workbench,
        brief: &'s Brief<'s>,
        may_research: bool,
    ) -> AgentSession<'s> {
        let colleagues = (may_research || self.is_online()).then_some(self as &dyn Colleagues);
        let chat = &*self.chat;
        let reach = Reach { colleagues, ..Reach::default() };
        AgentSession {
            chat,
            profile: self.profile,
            host: self.host,
            bench,
            kit: &self.crew.kit,
            brief,
            past: self.past,
            time: TIME,
            reach,
        }
    }

    fn is_online(&self) -> bool {
        self.crew.kit.research.is_online || self.run.as_ref().is_some_and(|(it, _)| it.run().grants.has_network())
    }

    pub(crate) async fn inquire(&self, turn: usize, inquiry: &Inquiry, bench: &mut Workbench) -> Result<Finding, Halt> {
        let Some((journal, asker)) = &self.run else { return self.look_up(self, inquiry, bench).await };
        let name = format!("{asker}/researcher-{turn}");
        let aside = journal.aside(AgentIdentity {
            name,
            role: Role::Researcher,
            component: None,
            request: Some(&inquiry.question),
        })?;
        if let Some(Event::Researched(finding)) = &aside.result {
            return Ok(finding.clone());
        }
        if !self.crew.kit.research.web.can_search() {
            journal.note(NO_ENGINE.into())?;
        }
        let finding = self.look_up(&AgentContext::beside(journal, self.crew, &aside).await?, inquiry, bench).await?;
        aside.record(Event::Researched(finding.clone()))?;
        Ok(finding)
    }

    /// The researcher gets the question and ingested documents, and nothing of the repository.
    async fn look_up(
        &self,
        seat: &AgentContext<'_>,
        inquiry: &Inquiry,
        bench: &mut Workbench,
    ) -> Result<Finding, Halt> {
        let goal = Goal { intent: Intent::Change, text: clip(&inquiry.question, 2000).into() };
        let survey = Survey::default();
        let mut brief = Brief::alone(&goal, &survey, &[]);
        brief.memories = self.engine.passages(self.crew, &goal.text, self.host).await?;
        let sprint = AgentSession {
            past: if self.run.is_some() { seat.past } else { &[] },
            ..seat.sprint(bench, &brief, false)
        };
        sprint.research(inquiry.library.as_deref(), self.is_online()).await
    }
}

impl Colleagues for AgentContext<'_> {
    fn research<'a>(&'a self, turn: usize, inquiry: Inquiry, bench: &'a mut Workbench) -> SubAgentFuture<'a> {
        Box::pin(async move { Ok(Ok(self.inquire(turn, &inquiry, bench).await?.to_string())) })
    }
}
