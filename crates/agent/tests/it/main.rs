//! The agent loop and its roles in one process, on real worktrees and sandboxes. Only the model is scripted.

mod dispatcher;
mod harness;
mod images;
mod limits;
mod permissions;
mod planner;
mod repairs;
mod resuming;
mod reviewer;
mod stuck;
mod tools;
