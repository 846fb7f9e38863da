//! What an agent has said and done, rebuilt from its events, and what it has yet to be shown.

use agent::HistoryEntry;
use protocol::{Attachment, Event, Message, Problem, Role};

use crate::store::{RunStore, Seen};

pub(super) fn rebuild(store: &dyn RunStore, events: Vec<Event>) -> Result<Vec<HistoryEntry>, Problem> {
    let mut past = Vec::new();
    for event in events {
        match event {
            Event::Prompted { messages } => {
                past.extend(store.json::<Vec<Message>>(&messages)?.into_iter().map(HistoryEntry::Message));
            }
            Event::ModelReplied { reply, .. } => {
                past.push(HistoryEntry::Message(Message::Assistant(store.json(&reply)?)));
            }
            Event::ToolStarted { call, .. } => past.push(HistoryEntry::CallStarted(call)),
            Event::ToolFinished { call, output, .. } => {
                let text = String::from_utf8_lossy(&store.blob(&output)?).into_owned();
                past.push(HistoryEntry::Message(Message::Tool { call, text }));
            }
            Event::Steered { text } => past.push(HistoryEntry::Unread(agent::steering(&text, store.run().has_plan()))),
            Event::Attached(attachment) => past.push(HistoryEntry::Unread(attached(store, &attachment)?)),
            _ => {}
        }
    }
    Ok(past)
}

/// What a person has said or attached since `seen`, the inbox included. `seen` is brought up to date.
pub(super) fn take_news(store: &dyn RunStore, seen: &mut Seen, is_steps_own: bool) -> Result<Vec<Message>, Problem> {
    store.read_steering()?;
    let run = store.run();
    let before = std::mem::replace(seen, Seen { messages: run.mailbox.messages_received(), ..Seen::in_prompt(&run) });
    let mut news = Vec::new();
    let words = run.guidance[before.guidance..].join("\n\n");
    if !words.is_empty() {
        news.push(agent::steering(&words, is_steps_own && run.has_plan()));
    }
    let attachments = run.attachments[before.attachments..].to_vec();
    let is_builder = is_steps_own && run.speaker == Some(Role::Builder);
    let has_new_message =
        is_builder && before.messages < run.mailbox.messages_received() && !run.mailbox.unread().is_empty();
    drop(run);
    for attachment in &attachments {
        news.push(attached(store, attachment)?);
    }
    if has_new_message {
        news.push(Message::User { text: "You have a message. get_messages shows it.".into() });
    }
    Ok(news)
}

fn attached(store: &dyn RunStore, attachment: &Attachment) -> Result<Message, Problem> {
    Ok(agent::attached(&attachment.source, store.json(&attachment.content)?))
}
