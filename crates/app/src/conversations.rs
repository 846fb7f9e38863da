//! A chat's conversations. A conversation is the runs that its messages started, so it needs no store of its own.

use engine::Engine;
use protocol::text::{clip, headline};
use protocol::{Conversation, Problem, RunId, Status};

const MOST_EXCHANGES: usize = 4;

pub struct ConversationRuns {
    /// A conversation goes by the name of its first run.
    pub id: RunId,
    /// The oldest run comes first.
    pub runs: Vec<RunId>,
}

/// The repository's conversations. The one that was last added to comes first.
pub fn list(engine: &Engine) -> Result<Vec<ConversationRuns>, Problem> {
    let mut conversations: Vec<ConversationRuns> = Vec::new();
    for (id, run) in engine.ledger().conversations(engine.root())?.into_iter().rev() {
        match conversations.iter_mut().find(|known| known.id == id) {
            Some(known) => known.runs.insert(0, run),
            None => conversations.push(ConversationRuns { id, runs: vec![run] }),
        }
    }
    for conversation in &mut conversations {
        // A chat can continue a run that no chat started.
        if conversation.runs[0] != conversation.id {
            conversation.runs.insert(0, conversation.id.clone());
        }
    }
    Ok(conversations)
}

/// Sums up the conversation of these runs, for the run that its next message starts.
pub fn summarise(engine: &Engine, runs: &[RunId]) -> Result<Conversation, Problem> {
    let mut conversation = Conversation { id: runs.first().cloned(), ..Conversation::default() };
    for id in &runs[runs.len().saturating_sub(MOST_EXCHANGES)..] {
        let view = engine.view(id)?;
        let run = &view.run;
        let stop = run.stop.as_ref().map(|stop| format!("{}: {}", view.status.name(), headline(&stop.message, 200)));
        let done = run.steps.baton().map(|baton| baton.state_synopsis.achieved.clone());
        let outcome = run.preparation.reply.clone().or(done).or(stop).unwrap_or_default();
        conversation.earlier +=
            &format!("They said: {}\nOutcome: {}\n", clip(&run.spec.goal.text, 500), clip(&outcome, 900));
        if !run.preparation.is_chat_only() {
            let can_go_on = !run.steps.is_empty() && view.status != Status::Cancelled;
            conversation.last_change = can_go_on.then(|| id.clone());
        }
    }
    Ok(conversation)
}
