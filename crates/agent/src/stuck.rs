//! Tells from a history that it is going nowhere.

use protocol::{Ending, Message, Reply};

use crate::tools::{UNKNOWN, UNREADABLE};

/// Calls that come round in a longer cycle than this are not noticed.
const LONGEST_CYCLE: usize = 4;
pub(crate) const WARN_AT: usize = 3;
pub(crate) const STOP_AT: usize = 6;

/// How many times running the latest calls were made, with the same results.
pub(crate) fn repeats(messages: &[Message]) -> usize {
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
        if steps.len() == LONGEST_CYCLE * STOP_AT {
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

/// How many turns running ran no tool.
pub(crate) fn idle_turns(messages: &[Message]) -> usize {
    replies(messages).rev().take_while(|reply| is_wasted(reply) || reply.calls.is_empty()).count()
}

/// How many calls running named no tool, or had arguments that could not be read.
pub(crate) fn malformed_calls(messages: &[Message]) -> usize {
    let results =
        messages.iter().rev().filter_map(|it| if let Message::Tool { text, .. } = it { Some(text) } else { None });
    results.take_while(|text| text.starts_with(UNREADABLE) || text.starts_with(UNKNOWN)).count()
}

pub(crate) fn has_called(messages: &[Message]) -> bool {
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
