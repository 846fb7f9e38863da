//! The data that every part shares. No I/O happens here.
//!
//! Whatever is serialised here is stored in ledgers and printed by `--json`, so fields and variants are only ever
//! added, and a new field has a default.

mod chat;
mod defect;
mod environment;
mod event;
mod id;
mod judgement;
mod money;
mod problem;
mod run;
pub mod text;

pub use chat::{Ending, Message, Reply, ToolCall, Usage};
pub use defect::{Defect, ErrorType, Severity};
pub use environment::Environment;
pub use event::{EVENT_VERSION, Event, Mode, Record, Report, SprintEnd, Survey};
pub use id::{BlobId, Oid, RunId};
pub use judgement::{
    Alarm, AlarmKind, CheckSummary, Coverage, Failure, FailureKind, Hunk, Judgement, Mutation, Verdict, Waiver,
    Witness, WitnessKind,
};
pub use money::{Price, Usd};
pub use problem::{Problem, ProblemKind};
pub use run::{Base, Goal, Intent, ModelChoice, Options, RunSpec, SandboxKind, Status, Stop, StopReason};
