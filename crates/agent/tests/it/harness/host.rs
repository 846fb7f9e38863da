//! A host that keeps everything in memory.

use std::sync::{Mutex, MutexGuard};

use agent::{HistoryEntry, Host};
use model::Notice;
use protocol::{BlobId, Decision, Demand, Event, Message, Oid, Price, Problem, Request, Usd};
use secrets::Secrets;

#[derive(Default)]
pub struct RecordingHost {
    secrets: Secrets,
    state: Mutex<HostState>,
}

#[derive(Default)]
pub struct HostState {
    pub events: Vec<Event>,
    /// The permissions that the agent has needed.
    pub requests: Vec<Request>,
    /// The answer to each of them. With none, a person has to be asked.
    pub decision: Option<Decision>,
    /// How many more calls the budget pays for. With no number, it has no end.
    pub calls_left: Option<u32>,
    /// What a person has said that the agent has not taken yet.
    pub inbox: Vec<Message>,
    blobs: Vec<Vec<u8>>,
}

impl RecordingHost {
    pub fn state(&self) -> MutexGuard<'_, HostState> {
        self.state.lock().unwrap()
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |event: &Event| if let Event::Noted { text } = event { Some(text.clone()) } else { None };
        self.state().events.iter().filter_map(note).collect()
    }

    /// The conversation as a driver would read it back from the ledger.
    pub fn history(&self) -> Vec<HistoryEntry> {
        let state = self.state();
        let blob = |id: &BlobId| &state.blobs[id.as_str().parse::<usize>().unwrap()];
        let mut history = Vec::new();
        for event in &state.events {
            match event {
                Event::Prompted { messages } => {
                    let messages: Vec<Message> = serde_json::from_slice(blob(messages)).unwrap();
                    history.extend(messages.into_iter().map(HistoryEntry::Message));
                }
                Event::ModelReplied { reply, .. } => {
                    history
                        .push(HistoryEntry::Message(Message::Assistant(serde_json::from_slice(blob(reply)).unwrap())));
                }
                Event::ToolStarted { call, .. } => history.push(HistoryEntry::CallStarted(call.clone())),
                Event::ToolFinished { call, output, .. } => {
                    let text = String::from_utf8(blob(output).clone()).unwrap();
                    history.push(HistoryEntry::Message(Message::Tool { call: call.clone(), text }));
                }
                _ => {}
            }
        }
        history
    }
}

impl Host for RecordingHost {
    fn record(&self, event: Event) -> Result<(), Problem> {
        self.state().events.push(event);
        Ok(())
    }

    fn store(&self, payload: &[u8]) -> Result<BlobId, Problem> {
        let blobs = &mut self.state().blobs;
        blobs.push(payload.to_vec());
        Ok(BlobId::new((blobs.len() - 1).to_string()))
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn save(&self, tree: &Oid) -> Result<Oid, Problem> {
        Ok(tree.clone())
    }

    fn reserve(&self, demand: Demand) -> Result<Option<u64>, Problem> {
        match &mut self.state().calls_left {
            Some(0) => return Ok(None),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(Some(demand.output))
    }

    fn price(&self) -> Option<Price> {
        Some(Price::default())
    }

    fn mark_paid(&self) -> Result<(), Problem> {
        Err(Problem::fault("the scripted model reports no cost"))
    }

    fn prepay_embeddings(&self, _: Usd) -> bool {
        false
    }

    fn decide(&self, request: &Request) -> Decision {
        let mut state = self.state();
        state.requests.push(request.clone());
        state.decision.unwrap_or(Decision::Ask)
    }

    fn take_messages(&self) -> Result<Vec<Message>, Problem> {
        Ok(std::mem::take(&mut self.state().inbox))
    }

    fn notice(&self, _: Notice) {}
}
