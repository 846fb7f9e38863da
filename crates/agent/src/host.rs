//! The one way in which an agent reaches outside its workbench.

use std::path::Path;
use std::time::SystemTime;

use gate::GateError;
use model::{Completion, ModelError, Notice};
use protocol::{BlobId, Decision, Demand, Event, Message, Oid, Price, Problem, Request, RunId, ToolCall, Usd};
use secrets::Secrets;
use workspace::WorkspaceError;

pub trait Host: Send + Sync {
    /// Stores an event, and only then shows it.
    fn record(&self, event: Event) -> Result<(), Problem>;

    fn store(&self, payload: &[u8]) -> Result<BlobId, Problem>;

    /// The secrets that are masked in every request.
    fn secrets(&self) -> &Secrets;

    /// Commits the agent's files, so that a crash does not lose them.
    fn save(&self, tree: &Oid) -> Result<Oid, Problem>;

    /// How many of the demanded output tokens a try may use. `None` when the budget is spent.
    fn reserve(&self, demand: Demand) -> Result<Option<u64>, Problem>;

    /// Whether other agents' calls hold so much of the budget that this one had better wait for them.
    fn is_crowded(&self, _demand: Demand) -> bool {
        false
    }

    /// Ends the reservation of a call that is over, however it ended.
    fn release(&self) {}

    /// The price of the agent's model. `None` if it is not known.
    fn price(&self) -> Option<Price>;

    /// The agent's model counted as free, but its server has reported a cost. The cap must hold from now on.
    fn mark_paid(&self) -> Result<(), Problem>;

    /// Pays for embeddings before they are asked for. False if the budget cannot.
    fn prepay_embeddings(&self, cost: Usd) -> bool;

    fn decide(&self, request: &Request) -> Decision;

    /// Returns what a person has said or attached since the last call, worded for the model.
    fn take_messages(&self) -> Result<Vec<Message>, Problem>;

    fn notice(&self, notice: Notice);

    /// Makes a span of an activity that has just ended.
    fn trace(&self, _began: SystemTime, _activity: Activity<'_>) {}

    /// Where a person finds the agent's browser: devagent's data folder, and the run.
    fn address(&self) -> Option<(&Path, &RunId)> {
        None
    }
}

/// A call to a model or to a tool, as a trace shows it.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    Chat { request: &'a model::Request<'a>, result: &'a Result<Completion, ModelError> },
    Tool { call: &'a ToolCall, ok: bool, output: &'a str },
}

/// Why an agent cannot go on for now. Its conversation can be resumed where it stopped.
#[derive(Debug)]
pub enum Halt {
    BudgetSpent,
    Problem(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<GateError> for Halt {
    fn from(error: GateError) -> Self {
        Self::Problem(error.into())
    }
}

impl From<WorkspaceError> for Halt {
    fn from(error: WorkspaceError) -> Self {
        Self::Problem(error.into())
    }
}
