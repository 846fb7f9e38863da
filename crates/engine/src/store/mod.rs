//! Where a job reads its run and stores what it does: in the driver's ledger, or through the driver on a worker.

mod budget;
mod helpers;
mod inbox;
mod journal;
mod local;
pub(crate) mod memories;
mod news;

use std::sync::MutexGuard;

use agent::{HelperTask, ToolError};
use futures_util::future::LocalBoxFuture;
use model::Notice;
use protocol::{BlobId, Demand, Event, ModelChoice, NodeKind, Oid, Price, Problem, Request, RunId, Usd};
use schedule::Run;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use workspace::MachineConfig;

pub use self::budget::{Budget, Caller, Claim};
pub(crate) use self::helpers::is_stalled;
pub use self::helpers::{MESSAGE_SENT, Wait, has_team};
pub(crate) use self::inbox::{CommandFilter, Inbox, POLL};
pub use self::journal::Journal;
pub use self::local::LocalStore;

/// All that a job can reach of its run. [`LocalStore`] is the driver's, and the crate `remote` has a worker's.
///
/// `agent` is the name of an agent that works beside the steps. The step's own builder, reviewer or planner has none.
pub trait RunStore: Send + Sync {
    fn id(&self) -> &RunId;

    /// The lock is not re-entrant, so the guard must be gone before the store is called again.
    fn run(&self) -> MutexGuard<'_, Run>;

    /// The state of the run's child with that name.
    fn child(&self, name: &str) -> Result<Run, Problem>;

    /// Stores an event, and only then folds it into the state.
    fn record(&self, agent: Option<&str>, event: Event) -> Result<(), Problem>;

    /// Records a note for the person, unless the tree has it already.
    fn note(&self, text: String) -> Result<(), Problem>;

    /// Shows the person something that is not stored.
    fn notice(&self, notice: Notice);

    /// The events of the agent's conversation.
    fn conversation(&self, agent: Option<&str>) -> Result<Vec<Event>, Problem>;

    /// Turns the steering that waits in the inbox into events.
    fn read_steering(&self) -> Result<(), Problem>;

    fn put(&self, bytes: &[u8]) -> Result<BlobId, Problem>;

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem>;

    /// Commits the tree, and keeps the commit in the driver's repository on the run's ref with that name.
    fn commit(&self, tree: &Oid, parents: &[&Oid], name: &str) -> Result<Oid, Problem>;

    /// `None` means that the price is not known.
    fn price_of(&self, model: &ModelChoice) -> Option<Price>;

    /// Reserves budget for a call, and says how many output tokens it may use. `None` means that the budget is spent.
    fn reserve(&self, agent: Option<&str>, price: Option<Price>, demand: Demand) -> Result<Option<u64>, Problem>;

    /// Whether other calls have reserved so much that this one had better wait before it reserves.
    fn is_crowded(&self, price: Option<Price>, demand: Demand) -> bool;

    fn release(&self, agent: Option<&str>);

    fn affords(&self, cost: Usd) -> bool;

    /// The permissions that a person gave for good in this repository.
    fn lasting_grants(&self) -> Result<Vec<Request>, Problem>;

    /// What this machine gives the run's sandboxes.
    fn machine_config(&self, run: &Run) -> Result<MachineConfig, Problem>;

    /// Who is at the driver's keyboard.
    fn person(&self) -> String;

    /// The few memories that bear on the step under way.
    fn memories_for_step(&self) -> LocalBoxFuture<'_, Result<Vec<String>, Problem>>;

    /// The passages of ingested documentation that bear on the text.
    fn passages<'s>(&'s self, text: &'s str) -> LocalBoxFuture<'s, Result<Vec<String>, Problem>>;

    /// Gives the builder a helper. The same sprint and turn give the same one, since a crash repeats the call.
    fn spawn_helper(&self, sprint: u32, turn: usize, kind: NodeKind, task: HelperTask) -> Result<String, ToolError>;

    /// Sends the builder's message to one of its helpers, to its lead or to another helper of its lead.
    fn send_message(&self, to: &str, text: &str) -> Result<String, ToolError>;

    /// Waits for other agents, who may have the job's slot meanwhile.
    fn wait(&self, wait: Wait, seen: Seen) -> LocalBoxFuture<'_, Result<(), Problem>>;

    /// The commit with all that the builder's helpers have merged, once this machine has it.
    fn helpers_commit(&self) -> Result<Option<Oid>, Problem>;
}

impl dyn RunStore + '_ {
    pub(crate) fn json<T: DeserializeOwned>(&self, blob: &BlobId) -> Result<T, Problem> {
        serde_json::from_slice(&self.blob(blob)?).map_err(Problem::fault)
    }

    pub(crate) fn put_json(&self, value: &impl Serialize) -> Result<BlobId, Problem> {
        self.put(&serde_json::to_vec(value).map_err(Problem::fault)?)
    }

    /// Commits the tree on top of the step's work so far.
    pub(crate) fn commit_work(&self, tree: &Oid, name: &str) -> Result<Oid, Problem> {
        let parent = self.run().work().map(|work| work.files.clone());
        self.commit(tree, parent.as_ref().as_slice(), name)
    }

    /// Pays for embeddings before they are asked for, and says whether the budget could.
    pub(crate) fn prepay_embeddings(&self, cost: Usd) -> bool {
        let billed = Event::Billed { reason: protocol::BilledFor::Embeddings, usage: protocol::Usage::default(), cost };
        self.affords(cost) && self.record(None, billed).is_ok()
    }
}

/// How much of a run's guidance, attachments and messages an agent has been shown.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Seen {
    pub(crate) guidance: usize,
    pub(crate) attachments: usize,
    pub(crate) messages: usize,
}

impl Seen {
    /// What a prompt that is made now shows. No prompt has the messages from other agents.
    pub(crate) fn in_prompt(run: &Run) -> Self {
        Self { guidance: run.guidance.len(), attachments: run.attachments.len(), messages: 0 }
    }
}
