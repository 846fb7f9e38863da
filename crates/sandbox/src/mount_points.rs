//! Where commands find the sandbox's own folders.
//!
//! All lie directly in /run, because a mount point cannot be renamed while a folder above it could be.

use std::path::PathBuf;

pub(crate) const CONTROL: &str = "/run/devagent-control";
pub(crate) const EXCHANGE: &str = "/run/devagent-exchange";
pub(crate) const NEW_CACHES: &str = "/run/devagent-caches";
pub(crate) const HOME: &str = "/run/devagent-home";
pub(crate) const RUNTIME: &str = "/run/devagent-runtime";
pub(crate) const RELAY: &str = "/run/devagent-relay";

pub(crate) fn object_path(index: usize) -> PathBuf {
    format!("/run/devagent-objects-{index}").into()
}
