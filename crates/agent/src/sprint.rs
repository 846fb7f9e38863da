//! The agent loop: ask the model, run what it calls, and stop at its result or at a limit.

use std::time::{Duration, Instant, SystemTime};

use model::{Chat, ModelError, Request, Until};
use protocol::text::headline;
use protocol::{Ending, Event, Message, Problem, Reply, ToolCall};
use workspace::Workbench;

use crate::brief::Brief;
use crate::conversation::{Conversation, Past};
use crate::host::{Deed, Halt, Host};
use crate::reach::Reach;
use crate::role::{End, Role};
use crate::stuck;
use crate::tools::{self, Answer, ToolSettings, Toolbox};

const MAX_OUTPUT: u64 = 16_384;
/// A `finish` at the limit takes no more than the first, and is not tried with less than the second.
const LAST_OUTPUT: (u64, u64) = (4000, 200);
/// Taken for a model that does not say how much it holds. A smaller one reports its overflow.
const USUAL_CONTEXT: u64 = 200_000;
const MOST_IDLE_TURNS: usize = 3;
const MOST_MALFORMED_CALLS: usize = 4;
const MOST_REPAIRS: usize = 3;
/// One command can leave thousands of files behind.
const MOST_LEFT_OUT: usize = 10;
const MEND: &str = "That cannot be used yet. Mend this, and call finish again with all of it:\n";
const LIMITS: [&str; 3] = ["context", "time", "turns"];
const INTERRUPTED: &str =
    "This call was interrupted. The files are as they were before it, but what it did elsewhere may stand.";
const OUT_OF: &str = "You are out of ";

/// One role's turn at a step. Its workbench holds the files that it starts from.
pub struct AgentSession<'a> {
    pub chat: &'a dyn Chat,
    /// The model's context in tokens, and whether it carries on from a prefill.
    pub profile: model::Profile,
    pub host: &'a dyn Host,
    pub bench: &'a mut Workbench,
    pub kit: &'a ToolSettings,
    pub brief: &'a Brief<'a>,
    pub past: &'a [Past],
    pub time: Duration,
    pub reach: Reach<'a>,
}

/// Code's look at a result, with the conversation that led to it. An error has the flaws for the model to mend.
pub(crate) type Check<'a, T> = &'a dyn Fn(T, &[Message]) -> Result<T, String>;

impl AgentSession<'_> {
    pub(crate) fn context(&self) -> u64 {
        self.profile.context.unwrap_or(USUAL_CONTEXT)
    }

    pub(crate) async fn play<T>(
        &mut self,
        role: &Role<T>,
        opening: impl FnOnce(&Self) -> Result<String, Problem>,
    ) -> Result<End<T>, Halt> {
        self.play_checked(role, opening, &|result, _| Ok(result)).await
    }

    pub(crate) async fn play_checked<T>(
        &mut self,
        role: &Role<T>,
        opening: impl FnOnce(&Self) -> Result<String, Problem>,
        check: Check<'_, T>,
    ) -> Result<End<T>, Halt> {
        self.play_validated(role, opening, &async |result: T, messages: &[Message]| Ok(check(result, messages))).await
    }

    /// The same, for a check that has to run something.
    pub(crate) async fn play_validated<T>(
        &mut self,
        role: &Role<T>,
        opening: impl FnOnce(&Self) -> Result<String, Problem>,
        check: &impl AsyncFn(T, &[Message]) -> Result<Result<T, String>, Problem>,
    ) -> Result<End<T>, Halt> {
        let mut talk = Conversation::resume(self.host, self.past);
        let context = self.context();
        let mut toolbox = Toolbox::new(role, self.kit, self.brief, self.reach, self.bench, context).await?;
        if talk.messages.is_empty() {
            let text = opening(self)?;
            let words = [Message::System { text: role.prompt.trim().into() }, Message::User { text }];
            talk.say([&words, self.brief.images].concat())?;
        }
        let began = Instant::now();
        loop {
            if let Some(end) = self.act(role, check, &mut toolbox, &mut talk).await? {
                return Ok(end);
            }
            let mut limit = announced_limit(&talk.messages);
            if role.name != protocol::Role::Researcher && limit.is_none() {
                talk.listen()?;
            }
            let turns = stuck::turns(&talk.messages);
            let mut max_output = MAX_OUTPUT.min(context / 4);
            let prompt = self.chat.input_tokens(&request(&talk, &toolbox, max_output));
            // Some servers would silently drop the start of it, which is the goal.
            if turns == 0 && prompt > context {
                let why = format!("the task takes about {prompt} tokens, and the model is loaded with {context}");
                let remedy = self.profile.how_to_enlarge.unwrap_or("Choose another model with --model.");
                return Err(Problem::fault(why).with_remedy(remedy).into());
            }
            let reached = [
                prompt + max_output > context,
                began.elapsed() > self.time + toolbox.waited + toolbox.browser.waited,
                turns >= role.turns,
            ];
            if let Some(at) = reached.iter().position(|it| *it).filter(|_| turns > 0 && limit.is_none()) {
                limit = Some(LIMITS[at]);
                talk.say(vec![Message::User { text: format!("{OUT_OF}{}. {}", LIMITS[at], role.at_limit) }])?;
            }
            if let Some(limit) = limit {
                max_output = context.saturating_sub(prompt + 100).min(LAST_OUTPUT.0);
                if max_output < LAST_OUTPUT.1 {
                    return Ok(End::Limit(limit, None));
                }
            }
            match crate::ask(self.chat, self.host, request(&talk, &toolbox, max_output)).await? {
                Ok(reply) => talk.messages.push(Message::Assistant(reply)),
                Err(ModelError::NoTools(reason)) => return Ok(End::NoTools(reason)),
                Err(ModelError::Overflow(_)) if turns > 0 => return Ok(End::Limit(LIMITS[0], None)),
                Err(error) if talk.drop_images(&error)? => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Does what the last reply asks, as far as that is not done yet.
    async fn act<T>(
        &mut self,
        role: &Role<T>,
        check: &impl AsyncFn(T, &[Message]) -> Result<Result<T, String>, Problem>,
        toolbox: &mut Toolbox<'_>,
        talk: &mut Conversation<'_>,
    ) -> Result<Option<End<T>>, Halt> {
        let Some((reply, answered)) = talk.open_reply() else { return Ok(None) };
        if let Some(limit) = announced_limit(&talk.messages) {
            let finish = reply.calls.iter().find(|call| call.name == "finish" && reply.ending == Ending::Complete);
            let result = match finish.and_then(|call| (role.result)(&call.arguments).ok()) {
                Some(result) => check(result, &talk.messages).await?.ok(),
                None => None,
            };
            return Ok(Some(End::Limit(limit, result)));
        }
        for call in reply.calls.iter().skip(answered) {
            toolbox.browser.wait_for_person().await;
            if reply.ending != Ending::Complete {
                talk.answer(call, Answer::failed("This call was cut off, so nothing was done."), None)?;
            } else if talk.interrupted.take().is_some_and(|id| id == call.id) && !toolbox.is_repeatable(&call.name) {
                talk.answer(call, Answer::failed(INTERRUPTED), None)?;
            } else if call.name == "finish" {
                let is_repair = |it: &&Message| matches!(it, Message::Tool { text, .. } if text.starts_with(MEND));
                let may_mend = talk.messages.iter().filter(is_repair).count() < MOST_REPAIRS;
                let checked = match (role.result)(&call.arguments) {
                    Ok(result) => Ok(check(result, &talk.messages).await?),
                    Err(error) => Err(error),
                };
                match checked {
                    Ok(Ok(result)) => return Ok(Some(End::Finished(result))),
                    Ok(Err(flaws)) if may_mend => {
                        let summary = format!("to be mended: {}", headline(flaws.trim_start_matches("- "), 160));
                        talk.answer(call, Answer { ok: false, summary, text: MEND.to_owned() + &flaws }, None)?;
                    }
                    Ok(Err(flaws)) => return Ok(Some(End::Stuck(format!("after {MOST_REPAIRS} repairs:\n{flaws}")))),
                    Err(error) => talk.answer(call, Answer::failed(error), None)?,
                }
            } else {
                self.call(toolbox, call, talk).await?;
            }
        }
        if role.answers_in_words && reply.calls.is_empty() && !stuck::is_wasted(&reply) {
            return Ok(Some(End::Words(reply.text)));
        }
        if !toolbox.browser.pictures.is_empty() {
            talk.say(std::mem::take(&mut toolbox.browser.pictures))?;
        }
        match advise(&reply, &talk.messages) {
            Advice::GoOn => {}
            Advice::Say(text) => talk.say(vec![Message::User { text: text.into() }])?,
            Advice::End(end) => return Ok(Some(end)),
        }
        Ok(None)
    }

    async fn call(
        &mut self,
        toolbox: &mut Toolbox<'_>,
        call: &ToolCall,
        talk: &mut Conversation<'_>,
    ) -> Result<(), Halt> {
        // A question halts the sprint here, so that the call is made once it is answered.
        let permitted = toolbox.permit(call, self.host)?;
        let summary = tools::describe(&self.bench.secrets().masked(&call.arguments));
        let granted = permitted.as_ref().ok().and_then(|(_, request)| request.clone());
        self.host.record(Event::ToolStarted { call: call.id.clone(), tool: call.name.clone(), summary, granted })?;
        let began = SystemTime::now();
        let mut answer = match permitted {
            Ok((action, _)) => toolbox.run(action, &call.arguments, talk.messages.len(), self.bench, self.host).await?,
            Err(error) => Answer::failed(error),
        };
        self.host.trace(began, Deed::Tool { call, ok: answer.ok, output: &answer.text });
        let work = self.bench.capture().await?.map(|tree| self.host.save(&tree)).transpose()?;
        for left_out in self.bench.take_left_out().iter().take(MOST_LEFT_OUT) {
            answer.text += &format!("\n[Note: {left_out}]");
            self.host.record(Event::Noted { text: left_out.to_string() })?;
        }
        Ok(talk.answer(call, answer, work)?)
    }
}

fn request<'a>(talk: &'a Conversation<'_>, toolbox: &'a Toolbox<'_>, max_output: u64) -> Request<'a> {
    let messages = &talk.messages;
    let tools = &toolbox.specs;
    Request { messages, tools, max_output, temperature: None, seed: None, until: Until::EndOfTurn }
}

/// The limit that the model has been told of. It is read from the history, so that it outlasts an interruption.
fn announced_limit(messages: &[Message]) -> Option<&'static str> {
    let text =
        messages.iter().skip(2).rev().find_map(|it| if let Message::User { text } = it { Some(text) } else { None });
    let rest = text?.strip_prefix(OUT_OF)?;
    LIMITS.into_iter().find(|limit| rest.starts_with(limit))
}

enum Advice<T> {
    GoOn,
    Say(&'static str),
    End(End<T>),
}

fn advise<T>(reply: &Reply, messages: &[Message]) -> Advice<T> {
    let stuck = |reason: &str| Advice::End(End::Stuck(reason.into()));
    let idle = stuck::idle_turns(messages);
    match reply.ending {
        Ending::Refused => stuck("the model refused to answer"),
        Ending::Repeating if idle >= MOST_IDLE_TURNS => stuck("the model keeps repeating itself within its replies"),
        Ending::Repeating => Advice::Say("Your reply kept repeating itself and was cut off. Call a tool now."),
        _ if stuck::is_wasted(reply) && idle >= MOST_IDLE_TURNS => stuck("the model's replies are empty or cut off"),
        Ending::Truncated => {
            Advice::Say("Your reply was cut off at the output limit. Think less, and edit in smaller parts.")
        }
        Ending::Complete if stuck::malformed_calls(messages) >= MOST_MALFORMED_CALLS => {
            Advice::End(End::NoTools("its tool calls keep coming out malformed".into()))
        }
        Ending::Complete if idle == 0 => match stuck::repeats(messages) {
            stuck::STOP_AT.. => stuck("the model keeps making the same calls, with the same results"),
            stuck::WARN_AT => {
                Advice::Say("You are repeating calls with the same results. Try another way, or finish as blocked.")
            }
            _ => Advice::GoOn,
        },
        Ending::Complete if idle >= MOST_IDLE_TURNS && !stuck::has_called(messages) => {
            Advice::End(End::NoTools("it answers only in text".into()))
        }
        Ending::Complete if idle >= 2 && !stuck::is_wasted(reply) && stuck::has_called(messages) => {
            Advice::End(End::Words(reply.text.clone()))
        }
        Ending::Complete => Advice::Say("Only tool calls have any effect. Go on with the tools, or call finish."),
    }
}
