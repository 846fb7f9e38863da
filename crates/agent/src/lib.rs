//! The agent loop, its tools and its roles, and direct mode for models that cannot call tools.
//!
//! A caller gathers what an agent works with in an [`AgentSession`], and hands that to one of the functions in
//! [`roles`]. Each role is data for the one loop, which records everything through the caller's [`Host`].

mod access;
mod agent_loop;
mod arguments;
mod blocking;
mod brief;
mod call;
mod conversation;
mod direct;
mod fence;
mod host;
mod locate;
mod markers;
mod masking;
mod messages;
mod role;
pub mod roles;
mod rules;
mod session;
mod skills;
mod stuck;
mod tool_result;
mod tools;

pub use access::{
    Access, HelperTask, Judge, JudgementFuture, ResearchQuestion, Researcher, SubAgentFuture, Team, Upstream,
};
pub use brief::Brief;
pub use call::{CallError, ask};
pub use conversation::HistoryEntry;
pub use fence::Fence;
pub use host::{Activity, Halt, Host};
pub use messages::{attached, steering};
pub use role::{RoleOutcome, Validator};
pub use rules::Rules;
pub use session::AgentSession;
pub use tool_result::ToolError;
pub use tools::{Research, ToolSettings};
