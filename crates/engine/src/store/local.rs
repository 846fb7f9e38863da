//! The store of a run whose driver is this process.

use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use agent::{HelperTask, ToolError};
use futures_util::future::LocalBoxFuture;
use memory::Memory;
use model::Notice;
use protocol::{BlobId, Demand, Event, ModelChoice, NodeKind, Oid, Price, Problem, Request, RunId, Usd};
use schedule::Run;
use workspace::MachineConfig;

use super::budget::{Budget, Caller, Claim};
use super::helpers::{self, Wait};
use super::inbox::{CommandFilter, Inbox, POLL};
use super::journal::Journal;
use super::{RunStore, Seen, memories};
use crate::slots::{NodeSlot, Slots};
use crate::{grants, refs};

/// Each node of a tree has one, with a journal of its own. They share the budget and the slots.
pub struct LocalStore<'a> {
    journal: Arc<Journal<'a>>,
    budget: Arc<Budget<'a>>,
    slot: NodeSlot,
    memory: Option<&'a Memory>,
}

impl<'a> LocalStore<'a> {
    pub(crate) fn of_root(journal: Arc<Journal<'a>>, memory: Option<&'a Memory>) -> Self {
        let slots = Slots::new(journal.run().spec.options.parallel_limit());
        Self { budget: Arc::new(Budget::new(Arc::clone(&journal))), journal, slot: NodeSlot::new(slots), memory }
    }

    /// The store of the child with that name. A child that has no log yet is started.
    pub(crate) fn open_child(&self, name: &str) -> Result<Self, Problem> {
        let engine = self.journal.engine();
        let id = self.id().child(name);
        let parent = Some(Arc::clone(&self.journal));
        refs::remove_stale_locks(&engine.repo, &id);
        let journal = if engine.last_seq(&id)? > 0 {
            Journal::open(engine, id.clone(), engine.replay(&id)?, parent)
        } else {
            let spec = schedule::tree::child_spec(&self.run(), self.id(), name);
            let spec = spec.ok_or_else(|| Problem::fault(format!("run {} has no step for {name}", self.id())))?;
            engine.repo.set_ref(&refs::tip_ref(&id, &spec), &spec.base.snapshot)?;
            Journal::create(engine, id, spec, parent)?
        };
        let slot = NodeSlot::new(self.slot.slots().clone());
        Ok(Self { journal: Arc::new(journal), budget: Arc::clone(&self.budget), slot, memory: self.memory })
    }

    pub fn journal(&self) -> &Journal<'a> {
        &self.journal
    }

    pub fn budget(&self) -> &Budget<'a> {
        &self.budget
    }

    pub(crate) fn inbox(&self) -> Inbox<'_> {
        Inbox::of(&self.journal)
    }

    pub(crate) fn slot(&self) -> &NodeSlot {
        &self.slot
    }

    /// The reservations are the whole tree's, in which an agent's name alone is not unique.
    fn holder(&self, agent: Option<&str>) -> String {
        format!("{} {}", self.id(), agent.unwrap_or_default())
    }
}

impl RunStore for LocalStore<'_> {
    fn id(&self) -> &RunId {
        self.journal.id()
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        self.journal.run()
    }

    fn child(&self, name: &str) -> Result<Run, Problem> {
        self.journal.engine().replay(&self.id().child(name))
    }

    fn record(&self, agent: Option<&str>, event: Event) -> Result<(), Problem> {
        match agent {
            Some(agent) => self.journal.record_by(agent, event),
            None => self.journal.record(event),
        }
    }

    fn note(&self, text: String) -> Result<(), Problem> {
        self.journal.note(text)
    }

    fn notice(&self, notice: Notice) {
        self.journal.engine().observer.notice(notice);
    }

    fn conversation(&self, agent: Option<&str>) -> Result<Vec<Event>, Problem> {
        self.journal.conversation(agent)
    }

    fn read_steering(&self) -> Result<(), Problem> {
        self.inbox().read(CommandFilter::Steering)
    }

    fn put(&self, bytes: &[u8]) -> Result<BlobId, Problem> {
        self.journal.engine().put(bytes)
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem> {
        self.journal.engine().blob(id)
    }

    fn commit(&self, tree: &Oid, parents: &[&Oid], name: &str) -> Result<Oid, Problem> {
        refs::commit_privately(&self.journal.engine().repo, self.id(), tree, parents, name)
    }

    /// The root knows what any node has found out about the model.
    fn price_of(&self, model: &ModelChoice) -> Option<Price> {
        self.journal.root().run().price_of(model)
    }

    fn reserve(&self, agent: Option<&str>, price: Option<Price>, demand: Demand) -> Result<Option<u64>, Problem> {
        let claim = Claim::new(&self.run(), price, demand);
        self.budget.reserve(&self.holder(agent), Caller::Driver, claim)
    }

    fn is_crowded(&self, price: Option<Price>, demand: Demand) -> bool {
        let claim = Claim::new(&self.run(), price, demand);
        // If the ledger cannot be read, the reservation that follows reports why.
        self.budget.is_crowded(claim).unwrap_or(false)
    }

    fn release(&self, agent: Option<&str>) {
        // A reservation that cannot be removed is billed by the next driver, which errs on the safe side.
        let _ = self.budget.release(&self.holder(agent));
    }

    fn affords(&self, cost: Usd) -> bool {
        self.budget.affords(cost).unwrap_or(false)
    }

    fn lasting_grants(&self) -> Result<Vec<Request>, Problem> {
        self.journal.engine().lasting_grants()
    }

    fn machine_config(&self, run: &Run) -> Result<MachineConfig, Problem> {
        let grants = grants::with_lasting(run.grants.clone(), self.lasting_grants()?);
        Ok(self.journal.engine().machine_config(&run.spec.options, grants))
    }

    fn person(&self) -> String {
        self.journal.engine().person()
    }

    fn memories_for_step(&self) -> LocalBoxFuture<'_, Result<Vec<String>, Problem>> {
        Box::pin(memories::for_step(self.journal.engine(), self, self.memory))
    }

    fn passages<'s>(&'s self, text: &'s str) -> LocalBoxFuture<'s, Result<Vec<String>, Problem>> {
        Box::pin(async move {
            let prepay = |cost| <dyn RunStore>::prepay_embeddings(self, cost);
            Ok(memories::passages(self.journal.engine(), self.memory, text, &prepay).await)
        })
    }

    fn spawn_helper(&self, sprint: u32, turn: usize, kind: NodeKind, task: HelperTask) -> Result<String, ToolError> {
        helpers::spawn(&self.journal, format!("{sprint}:{turn}"), kind, task)
    }

    fn send_message(&self, to: &str, text: &str) -> Result<String, ToolError> {
        helpers::send(&self.journal, to, text)
    }

    fn wait(&self, wait: Wait, seen: Seen) -> LocalBoxFuture<'_, Result<(), Problem>> {
        Box::pin(async move {
            let began = Instant::now();
            loop {
                self.read_steering()?;
                let is_over = wait.is_over(&self.run(), seen, began.elapsed());
                if is_over {
                    self.slot.acquire().await;
                    return Ok(());
                }
                self.slot.release();
                let _ = tokio::time::timeout(POLL, self.journal.changed()).await;
            }
        })
    }

    fn helpers_commit(&self) -> Result<Option<Oid>, Problem> {
        Ok(self.run().work().and_then(|work| work.merged_helpers.clone()))
    }
}
