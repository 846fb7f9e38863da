//! A chat's conversations. Each is the runs that its messages started, so it needs no store of its own.

use protocol::text::{clip, headline};
use protocol::{Conversation, Problem, RunId, Status};

use crate::runs::Engine;

const MOST_EXCHANGES: usize = 4;

pub struct Talk {
    pub id: RunId,
    /// Oldest first.
    pub runs: Vec<RunId>,
}

impl Engine {
    /// The one that was last added to comes first.
    pub fn talks(&self) -> Result<Vec<Talk>, Problem> {
        let mut talks: Vec<Talk> = Vec::new();
        for (id, run) in self.ledger().conversations(self.root())?.into_iter().rev() {
            match talks.iter_mut().find(|talk| talk.id == id) {
                Some(talk) => talk.runs.insert(0, run),
                None => talks.push(Talk { id, runs: vec![run] }),
            }
        }
        // A chat can take up a run that no chat started.
        talks.iter_mut().filter(|talk| talk.runs[0] != talk.id).for_each(|talk| talk.runs.insert(0, talk.id.clone()));
        Ok(talks)
    }

    /// What the next run is told of the conversation that these runs make.
    pub fn conversation(&self, runs: &[RunId]) -> Result<Conversation, Problem> {
        let mut conversation = Conversation { id: runs.first().cloned(), ..Conversation::default() };
        for id in &runs[runs.len().saturating_sub(MOST_EXCHANGES)..] {
            let view = self.view(id)?;
            let run = &view.run;
            let stop =
                run.stop.as_ref().map(|stop| format!("{}: {}", view.status.name(), headline(&stop.message, 200)));
            let done = run.baton.as_ref().map(|baton| baton.state_synopsis.achieved.clone());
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
}
