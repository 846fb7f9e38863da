//! The data that every part shares. No I/O happens here.
//!
//! Whatever is serialised here is stored in ledgers and printed by `--json`, so fields and variants are only ever
//! added, and a new field has a default.

mod actor;
mod alarm;
mod baton;
mod chat;
mod commitments;
mod defect;
mod environment;
mod event;
mod excerpt;
mod fit;
mod id;
mod judgement;
mod money;
mod overview;
mod permission;
mod plan;
mod pool;
mod problem;
mod progress;
mod pull;
mod question;
mod reach;
mod request;
mod revision;
mod rework;
mod run;
mod run_spec;
#[cfg(test)]
mod schemas;
mod set_up;
mod span;
mod target;
pub mod text;
mod tool_summary;
mod tree;
mod waiver;
mod wording;

pub use actor::Actor;
pub use alarm::{Alarm, AlarmKind};
pub use baton::{Baton, Completion, Synopsis};
pub use chat::{Ending, Message, Reply, ToolCall, Usage};
pub use commitments::{Approval, Commitments, Obligation};
pub use defect::{Defect, ErrorType, Opinion, Reflection, Review, Severity};
pub use environment::Environment;
pub use event::{Adjustment, BilledFor, EVENT_VERSION, Event, Mode, Record, Report, SprintEnd, Survey};
pub use excerpt::{Excerpt, NumberedLine, Stretch};
pub use fit::Fit;
pub use id::{BlobId, Oid, RunId};
pub use judgement::{
    CheckSummary, Coverage, Discounted, Failure, FailureKind, Flaw, Hunk, Judgement, Mutation, Verdict, Witness,
    WitnessKind,
};
pub use money::{Demand, Price, Tier, Usd};
pub use overview::{AlarmItem, FileGroup};
pub use permission::{Decision, Grant, Grants, Permission, Request};
pub use plan::{Details, Plan, PlanStep, PlannedTest, Requirement, StepKind};
pub use pool::{Attempt, Placement, Pool};
pub use problem::{Problem, ProblemKind};
pub use progress::{GatePhase, GateProgress};
pub use pull::{Feedback, PullRequest, Replay};
pub use question::{Cause, Command, Question};
pub use reach::{ChangedFile, Reach};
pub use request::{Attachment, Conversation, Finding, FreeRequest, Part, RequestKind};
pub use revision::{Revision, RevisionKind};
pub use rework::Rework;
pub use run::{Base, Goal, Intent, ModelChoice, Options, Role, SandboxKind, Status, Stop, StopReason};
pub use run_spec::RunSpec;
pub use set_up::{MissingSetUp, SetUp, SetUpProposal};
pub use span::Span;
pub use target::Target;
pub use tool_summary::ToolSummary;
pub use tree::{Assignment, ChildResult, ChildStop, Inheritance, Lineage, NodeKind};
pub use waiver::Waiver;
pub use wording::Wording;
