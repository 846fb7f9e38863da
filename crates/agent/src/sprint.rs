//! The agent loop: ask the model, run what it calls, and stop at its result or at a limit.

use std::time::Instant;

use gate::{Gate, Workbench};
use model::{Chat, ModelError, Request, Until};
use protocol::text::clip;
use protocol::{Ending, Event, Message, Problem, Reply, Report, SprintEnd, ToolCall};

use crate::builder::{self, Brief};
use crate::conversation::{self, Conversation, Past};
use crate::host::{Halt, Host};
use crate::role::Role;
use crate::tools::{self, Answer};
use crate::{direct, stuck};

const MAX_OUTPUT: u64 = 16_384;
/// Taken for a model that does not say how much it holds. A smaller one reports its overflow.
const USUAL_CONTEXT: u64 = 200_000;
const MOST_IDLE_TURNS: usize = 3;
const MOST_MALFORMED_CALLS: usize = 4;

/// One builder's turn at a goal. Its workbench holds the files that it starts from.
pub struct Sprint<'a> {
    pub chat: &'a dyn Chat,
    /// The model's context in tokens, and whether it carries on from a prefill.
    pub profile: model::Profile,
    pub host: &'a dyn Host,
    pub bench: &'a mut Workbench,
    pub brief: &'a Brief<'a>,
    pub past: &'a [Past],
}

impl Sprint<'_> {
    /// The model reads, edits and runs things itself.
    pub async fn with_tools(mut self) -> Result<SprintEnd, Halt> {
        let role = &builder::ROLE;
        let mut talk = Conversation::resume(self.host, self.past);
        let context = self.profile.context.unwrap_or(USUAL_CONTEXT);
        if talk.messages.is_empty() {
            let opening = builder::opening(self.brief, self.bench, context)?;
            let words = [Message::System { text: role.prompt.trim().into() }, Message::User { text: opening }];
            talk.say([&words, self.brief.images].concat())?;
        }
        let (tools, began) = (role.specs(), Instant::now());
        loop {
            if let Some(end) = self.act(role, &mut talk).await? {
                return Ok(end);
            }
            let request = Request {
                messages: &talk.messages,
                tools: &tools,
                max_output: MAX_OUTPUT.min(context / 4),
                temperature: None,
                seed: None,
                until: Until::EndOfTurn,
            };
            let turns = stuck::turns(&talk.messages);
            let prompt = conversation::tokens(&request);
            // Some servers would silently drop the start of it, which is the goal.
            if turns == 0 && prompt > context {
                let problem = Problem::fault(format!(
                    "the task takes about {prompt} tokens, and the model is loaded with {context}"
                ));
                return Err(problem
                    .with_remedy(self.profile.how_to_enlarge.unwrap_or("Choose another model with --model."))
                    .into());
            }
            let is_full = turns > 0 && prompt + request.max_output > context;
            let limits = [(is_full, "context"), (began.elapsed() > role.time, "time"), (turns >= role.turns, "turns")];
            if let Some((_, limit)) = limits.iter().find(|(is_reached, _)| *is_reached) {
                return Ok(SprintEnd::Partial { reason: format!("its sprint ran out of {limit}") });
            }
            match conversation::ask(self.chat, self.host, request).await? {
                Ok(reply) => talk.messages.push(Message::Assistant(reply)),
                Err(ModelError::NoTools(reason)) => return Ok(SprintEnd::NoTools { reason }),
                Err(error @ ModelError::Overflow(_)) if turns > 0 => {
                    return Ok(SprintEnd::Partial { reason: error.to_string() });
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Code finds the place, the model rewrites it, and the gate picks among the rewrites.
    pub async fn directly(self, gate: &mut Gate) -> Result<SprintEnd, Halt> {
        direct::build(self, gate).await
    }

    /// Does what the last reply asks, as far as that is not done yet.
    async fn act(&mut self, role: &Role, talk: &mut Conversation<'_>) -> Result<Option<SprintEnd>, Halt> {
        let Some((reply, answered)) = talk.open_reply() else { return Ok(None) };
        for call in reply.calls.iter().skip(answered) {
            if reply.ending != Ending::Complete {
                talk.answer(call, Answer::failed("This call was cut off, so nothing was done."), None)?;
            } else if talk.interrupted.take().is_some_and(|id| id == call.id) {
                talk.answer(
                    call,
                    Answer::failed("This call was interrupted. The files are as they were before it."),
                    None,
                )?;
            } else if call.name == "finish" {
                match (role.result)(&call.arguments) {
                    Ok(end) => return Ok(Some(end)),
                    Err(error) => talk.answer(call, Answer::failed(error), None)?,
                }
            } else {
                self.call(role, call, talk).await?;
            }
        }
        match advise(&reply, &talk.messages) {
            Advice::GoOn => {}
            Advice::Say(text) => talk.say(vec![Message::User { text: text.into() }])?,
            Advice::End(end) => return Ok(Some(end)),
        }
        Ok(None)
    }

    async fn call(&mut self, role: &Role, call: &ToolCall, talk: &mut Conversation<'_>) -> Result<(), Halt> {
        let summary = tools::describe(&call.arguments);
        self.host.record(Event::ToolStarted { call: call.id.clone(), tool: call.name.clone(), summary })?;
        let answer = match role.permit(&call.name) {
            Ok(tool) => tool.run(&call.arguments, self.bench).await?,
            Err(error) => Answer::failed(error),
        };
        let work = self.bench.capture()?.map(|tree| self.host.save(&tree)).transpose()?;
        Ok(talk.answer(call, answer, work)?)
    }
}

enum Advice {
    GoOn,
    Say(&'static str),
    End(SprintEnd),
}

fn advise(reply: &Reply, messages: &[Message]) -> Advice {
    let stuck = |reason: &str| Advice::End(SprintEnd::Stuck { reason: reason.into() });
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
            Advice::End(SprintEnd::NoTools { reason: "its tool calls keep coming out malformed".into() })
        }
        Ending::Complete if idle == 0 => match stuck::repeats(messages) {
            stuck::STOP_AT.. => stuck("the model keeps making the same calls, with the same results"),
            stuck::WARN_AT => {
                Advice::Say("You are repeating calls with the same results. Try another way, or finish as blocked.")
            }
            _ => Advice::GoOn,
        },
        Ending::Complete if idle >= MOST_IDLE_TURNS && !stuck::has_called(messages) => {
            Advice::End(SprintEnd::NoTools { reason: "it answers only in text".into() })
        }
        // Twice in words is as good as `finish`: the gate decides either way.
        Ending::Complete if idle >= 2 && !stuck::is_wasted(reply) && stuck::has_called(messages) => {
            Advice::End(SprintEnd::Claimed(Report { summary: clip(&reply.text, 2000).into(), ..Report::default() }))
        }
        Ending::Complete => Advice::Say("Only tool calls have any effect. Go on with the tools, or call finish."),
    }
}
