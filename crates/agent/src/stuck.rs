//! Tells from a conversation whether it is going nowhere.

use protocol::{Ending, Message, Reply};

use crate::conversation::result_kinds;
use crate::markers::ResultKind;

/// Calls that come round in a longer cycle than this are not noticed.
const LONGEST_CYCLE: usize = 4;
const WARN_AT_REPEATS: usize = 3;
const STOP_AT_REPEATS: usize = 6;
const MOST_IDLE_TURNS: usize = 3;
const MOST_MALFORMED_CALLS: usize = 4;

pub(crate) enum Advice {
    Continue,
    /// The model is told this, and goes on.
    Nudge(&'static str),
    Stuck(&'static str),
    NoTools(&'static str),
    /// The model has used tools, and now will only talk. Its last words stand in for a result.
    TakeWords,
}

/// `reply` is the last in `messages`, and all its calls are answered.
pub(crate) fn advise(reply: &Reply, messages: &[Message]) -> Advice {
    let idle = idle_turns(messages);
    match reply.ending {
        Ending::Refused => Advice::Stuck("the model refused to answer"),
        Ending::Repeating if idle >= MOST_IDLE_TURNS => {
            Advice::Stuck("the model keeps repeating itself within its replies")
        }
        Ending::Repeating => Advice::Nudge("Your reply kept repeating itself and was cut off. Call a tool now."),
        _ if is_wasted(reply) && idle >= MOST_IDLE_TURNS => Advice::Stuck("the model's replies are empty or cut off"),
        Ending::Truncated => {
            Advice::Nudge("Your reply was cut off at the output limit. Think less, and edit in smaller parts.")
        }
        Ending::Complete if malformed_calls(messages) >= MOST_MALFORMED_CALLS => {
            Advice::NoTools("its tool calls keep coming out malformed")
        }
        Ending::Complete if idle == 0 => match repeats(messages) {
            STOP_AT_REPEATS.. => Advice::Stuck("the model keeps making the same calls, with the same results"),
            WARN_AT_REPEATS => {
                Advice::Nudge("You are repeating calls with the same results. Try another way, or finish as blocked.")
            }
            _ => Advice::Continue,
        },
        Ending::Complete if idle >= MOST_IDLE_TURNS && !has_called(messages) => {
            Advice::NoTools("it answers only in text")
        }
        Ending::Complete if idle >= 2 && !is_wasted(reply) && has_called(messages) => Advice::TakeWords,
        Ending::Complete => Advice::Nudge("Only tool calls have any effect. Go on with the tools, or call finish."),
    }
}

/// How many times in a row the latest calls were made, with the same results.
fn repeats(messages: &[Message]) -> usize {
    let mut steps = Vec::new();
    let mut results = Vec::new();
    for message in messages.iter().rev() {
        match message {
            Message::Tool { text, .. } => results.push(text.as_str()),
            Message::Assistant(reply) => {
                let calls: Vec<_> = reply.calls.iter().map(|call| (&call.name, &call.arguments)).collect();
                steps.push((calls, std::mem::take(&mut results)));
            }
            Message::System { .. } | Message::User { .. } | Message::Image { .. } => {}
        }
        if steps.len() == LONGEST_CYCLE * STOP_AT_REPEATS {
            break;
        }
    }
    let rounds = |cycle: usize| steps.chunks(cycle).take_while(|round| *round == &steps[..cycle]).count();
    (1..=LONGEST_CYCLE.min(steps.len())).map(rounds).max().unwrap_or(0)
}

fn replies(messages: &[Message]) -> impl DoubleEndedIterator<Item = &Reply> {
    messages.iter().filter_map(|message| if let Message::Assistant(reply) = message { Some(reply) } else { None })
}

pub(crate) fn turns(messages: &[Message]) -> usize {
    replies(messages).count()
}

/// Whether a turn was cut off, or said nothing at all.
pub(crate) fn is_wasted(reply: &Reply) -> bool {
    reply.ending != Ending::Complete || (reply.calls.is_empty() && reply.text.trim().is_empty())
}

/// How many turns in a row ran no tool.
fn idle_turns(messages: &[Message]) -> usize {
    replies(messages).rev().take_while(|reply| is_wasted(reply) || reply.calls.is_empty()).count()
}

/// How many calls in a row named no tool, or had arguments that could not be read.
fn malformed_calls(messages: &[Message]) -> usize {
    result_kinds(messages).rev().take_while(|kind| *kind == ResultKind::Malformed).count()
}

fn has_called(messages: &[Message]) -> bool {
    replies(messages).any(|reply| !reply.calls.is_empty())
}

#[cfg(test)]
mod tests {
    use protocol::ToolCall;

    use super::*;

    fn history(steps: &[(&str, &str)]) -> Vec<Message> {
        let step = |(arguments, result): &(&str, &str)| {
            let call = ToolCall { arguments: (*arguments).into(), ..ToolCall::default() };
            let reply = Reply { calls: vec![call], ..Reply::default() };
            [Message::Assistant(reply), Message::Tool { call: String::new(), text: (*result).into() }]
        };
        steps.iter().flat_map(step).collect()
    }

    #[test]
    fn cycles_count_and_changing_results_do_not() {
        assert_eq!(repeats(&history(&[("a", "1"); 4])), 4);
        assert_eq!(repeats(&history(&[("a", "1"), ("b", "2")].repeat(3))), 3);
        assert_eq!(repeats(&history(&[("a", "1"), ("a", "2"), ("a", "3")])), 1);
    }
}
