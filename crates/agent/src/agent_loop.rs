//! The one agent loop: ask the model, run what it calls, and stop at its result or at a limit.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use model::{Chat, ModelError, Profile, Request, ToolSpec, Until};
use protocol::text::headline;
use protocol::{Ending, Message, Problem, Reply, ToolCall};

use crate::arguments::FINISH;
use crate::call::{CallError, ask};
use crate::conversation::{Conversation, result_kinds};
use crate::host::{Halt, Host};
use crate::markers::{self, Limit, ResultKind};
use crate::role::{End, Role, Turns};
use crate::stuck::{self, Advice};
use crate::tool_result::{ToolError, ToolOutput};
use crate::tools::Toolbox;

const MAX_OUTPUT: u64 = 16_384;
const MAX_OUTPUT_AT_LIMIT: u64 = 4000;
/// With less room than this for its reply, the model is not asked to finish.
const MIN_OUTPUT_AT_LIMIT: u64 = 200;
/// A context of this size is assumed for a model that does not say how much it holds. A smaller model reports its overflow.
const USUAL_CONTEXT: u64 = 200_000;
const MOST_REPAIRS: usize = 3;
const CUT_OFF: &str = "This call was cut off, so nothing was done.";
const INTERRUPTED: &str =
    "This call was interrupted. The files are as they were before it, but what it did elsewhere may stand.";

pub(crate) fn context_of(profile: Profile) -> u64 {
    profile.context.unwrap_or(USUAL_CONTEXT)
}

pub(crate) struct AgentLoop<'a, T> {
    role: &'a Role<T>,
    chat: &'a dyn Chat,
    profile: Profile,
    host: &'a dyn Host,
    conversation: Conversation<'a>,
    /// The tools that the model is offered, with `finish` last.
    specs: Vec<ToolSpec>,
    /// An agent without a workbench has no toolbox, and can only finish.
    toolbox: Option<Toolbox<'a>>,
    began: Instant,
    time_limit: Duration,
}

impl<'a, T> AgentLoop<'a, T> {
    /// The conversation must have been opened.
    pub fn new(
        role: &'a Role<T>,
        chat: &'a dyn Chat,
        profile: Profile,
        host: &'a dyn Host,
        conversation: Conversation<'a>,
    ) -> Self {
        let specs = vec![(role.finish)()];
        let began = Instant::now();
        Self { role, chat, profile, host, conversation, specs, toolbox: None, began, time_limit: Duration::MAX }
    }

    pub fn with_tools(self, toolbox: Toolbox<'a>, time_limit: Duration) -> Self {
        Self { specs: [toolbox.specs(), &self.specs].concat(), toolbox: Some(toolbox), time_limit, ..self }
    }

    /// Each round begins with the last reply, so a resumed conversation needs no path of its own.
    pub async fn run<Valid>(
        mut self,
        validate: impl AsyncFn(T, &[Message]) -> Result<Valid, ToolError>,
    ) -> Result<End<Valid>, Halt> {
        loop {
            if let Some(end) = self.handle_reply(&validate).await? {
                return Ok(end);
            }
            let max_output = match self.prepare_turn()? {
                ControlFlow::Continue(max_output) => max_output,
                ControlFlow::Break(limit) => return Ok(End::Limit(limit, None)),
            };
            match ask(self.chat, self.host, self.request(max_output)).await {
                Ok(reply) => self.conversation.add_reply(reply),
                Err(CallError::Model(ModelError::NoTools(reason))) => return Ok(End::NoTools(reason)),
                Err(CallError::Model(ModelError::Overflow(_))) if stuck::turns(self.conversation.messages()) > 0 => {
                    return Ok(End::Limit(Limit::Context, None));
                }
                Err(CallError::Model(ModelError::NoImages { .. })) if self.conversation.has_images() => {
                    self.conversation.drop_images()?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn request(&self, max_output: u64) -> Request<'_> {
        let messages = self.conversation.messages();
        Request { messages, tools: &self.specs, max_output, temperature: None, seed: None, until: Until::EndOfTurn }
    }

    /// Tells the model what is new, and returns how many tokens its next reply may have. Breaks if there is no room for one.
    fn prepare_turn(&mut self) -> Result<ControlFlow<Limit, u64>, Problem> {
        if self.role.hears_person && self.conversation.limit().is_none() {
            self.conversation.deliver_unread()?;
        }
        let (most_turns, at_limit) = match self.role.turns {
            Turns::One { max_output } => return Ok(ControlFlow::Continue(max_output)),
            Turns::UpTo { most, at_limit } => (most, at_limit),
        };
        let context = context_of(self.profile);
        let max_output = MAX_OUTPUT.min(context / 4);
        let prompt = self.chat.input_tokens(&self.request(max_output));
        let turns = stuck::turns(self.conversation.messages());
        // Some servers would silently drop the start of a prompt that is too long, and that is where the goal is.
        if turns == 0 && prompt > context {
            let why = format!("the task takes about {prompt} tokens, and the model is loaded with {context}");
            let remedy = self.profile.how_to_enlarge.unwrap_or("Choose another model with --model.");
            return Err(Problem::fault(why).with_remedy(remedy));
        }
        let reached = if prompt + max_output > context {
            Some(Limit::Context)
        } else if self.working_time() > self.time_limit {
            Some(Limit::Time)
        } else {
            (turns >= most_turns).then_some(Limit::Turns)
        };
        if let Some(limit) = reached
            && turns > 0
            && self.conversation.limit().is_none()
        {
            self.conversation.announce(limit, at_limit)?;
        }
        let Some(limit) = self.conversation.limit() else { return Ok(ControlFlow::Continue(max_output)) };
        let room = context.saturating_sub(prompt + 100).min(MAX_OUTPUT_AT_LIMIT);
        Ok(if room < MIN_OUTPUT_AT_LIMIT { ControlFlow::Break(limit) } else { ControlFlow::Continue(room) })
    }

    /// Time spent waiting for a person or for helpers does not count.
    fn working_time(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.toolbox.as_ref().map_or(Duration::ZERO, Toolbox::waited))
    }

    /// Does what the last reply asks, as far as that is not done yet.
    async fn handle_reply<Valid>(
        &mut self,
        validate: &impl AsyncFn(T, &[Message]) -> Result<Valid, ToolError>,
    ) -> Result<Option<End<Valid>>, Halt> {
        let Some((reply, answered)) = self.conversation.open_reply() else { return Ok(None) };
        let parse = |call: &ToolCall| (self.role.parse_result)(&call.arguments).ok();
        if let Turns::One { .. } = self.role.turns {
            let result = self.last_chance(reply.calls.iter().find_map(parse), validate).await?;
            return Ok(Some(result.map_or(End::Words(reply.text), End::Finished)));
        }
        if let Some(limit) = self.conversation.limit() {
            let finish = reply.calls.iter().find(|call| call.name == FINISH && reply.ending == Ending::Complete);
            return Ok(Some(End::Limit(limit, self.last_chance(finish.and_then(parse), validate).await?)));
        }
        for call in reply.calls.iter().skip(answered) {
            if let Some(end) = self.handle_call(call, reply.ending, validate).await? {
                return Ok(Some(end));
            }
        }
        self.end_turn(reply)
    }

    /// Checks a result for which there is no turn left to repair it.
    async fn last_chance<Valid>(
        &self,
        result: Option<T>,
        validate: &impl AsyncFn(T, &[Message]) -> Result<Valid, ToolError>,
    ) -> Result<Option<Valid>, Halt> {
        let Some(result) = result else { return Ok(None) };
        match validate(result, self.conversation.messages()).await {
            Ok(valid) => Ok(Some(valid)),
            Err(ToolError::Failed(_)) => Ok(None),
            Err(ToolError::Halt(halt)) => Err(halt),
        }
    }

    async fn handle_call<Valid>(
        &mut self,
        call: &ToolCall,
        ending: Ending,
        validate: &impl AsyncFn(T, &[Message]) -> Result<Valid, ToolError>,
    ) -> Result<Option<End<Valid>>, Halt> {
        if let Some(toolbox) = &mut self.toolbox {
            toolbox.wait_for_person().await;
        }
        let is_repeatable = self.toolbox.as_ref().is_some_and(|toolbox| toolbox.is_repeatable(&call.name));
        let (output, work) = if ending != Ending::Complete {
            (ToolOutput::failed(CUT_OFF), None)
        } else if self.conversation.take_interrupted(call) && !is_repeatable {
            (ToolOutput::failed(INTERRUPTED), None)
        } else if call.name == FINISH {
            match self.finish(call, validate).await? {
                ControlFlow::Break(end) => return Ok(Some(end)),
                ControlFlow::Continue(refusal) => (refusal, None),
            }
        } else if let Some(toolbox) = &mut self.toolbox {
            toolbox.call(call, self.conversation.messages().len()).await?
        } else {
            (ToolOutput::failed(markers::unknown_tool(&[FINISH])), None)
        };
        self.conversation.answer(call, output, work)?;
        Ok(None)
    }

    /// Ends the conversation with the result, or continues with what is wrong with it.
    async fn finish<Valid>(
        &self,
        call: &ToolCall,
        validate: &impl AsyncFn(T, &[Message]) -> Result<Valid, ToolError>,
    ) -> Result<ControlFlow<End<Valid>, ToolOutput>, Halt> {
        let result = match (self.role.parse_result)(&call.arguments) {
            Ok(result) => result,
            Err(why) => return Ok(ControlFlow::Continue(ToolOutput::failed(why))),
        };
        let flaws = match validate(result, self.conversation.messages()).await {
            Ok(valid) => return Ok(ControlFlow::Break(End::Finished(valid))),
            Err(ToolError::Failed(flaws)) => flaws,
            Err(ToolError::Halt(halt)) => return Err(halt),
        };
        let repairs = result_kinds(self.conversation.messages()).filter(|kind| *kind == ResultKind::Repair).count();
        if repairs >= MOST_REPAIRS {
            return Ok(ControlFlow::Break(End::Stuck(format!("after {MOST_REPAIRS} repairs:\n{flaws}"))));
        }
        let summary = format!("to be fixed: {}", headline(flaws.trim_start_matches("- "), 160));
        Ok(ControlFlow::Continue(ToolOutput::new(false, summary, markers::repair_request(&flaws))))
    }

    /// Once all the calls of a reply are answered, decides whether the conversation is getting anywhere.
    fn end_turn<Valid>(&mut self, reply: Reply) -> Result<Option<End<Valid>>, Halt> {
        if self.role.answers_in_words && reply.calls.is_empty() && !stuck::is_wasted(&reply) {
            return Ok(Some(End::Words(reply.text)));
        }
        if let Some(toolbox) = &mut self.toolbox {
            self.conversation.say(toolbox.take_screenshots())?;
        }
        Ok(match stuck::advise(&reply, self.conversation.messages()) {
            Advice::Continue => None,
            Advice::Nudge(text) => {
                self.conversation.say(vec![Message::User { text: text.into() }])?;
                None
            }
            Advice::Stuck(why) => Some(End::Stuck(why.into())),
            Advice::NoTools(why) => Some(End::NoTools(why.into())),
            Advice::TakeWords => Some(End::Words(reply.text)),
        })
    }
}
