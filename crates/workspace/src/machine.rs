//! What the user's machine and settings contribute to a project's environment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use protocol::{Environment, Grants, SandboxKind, SetUp};
use sandbox::Services;

use crate::hook::Hook;
use crate::limits::Limits;

/// Given a worktree and some of its files, lists the test files that import one of them by any number of steps.
pub type ImportGraph = Arc<dyn Fn(&Path, &[String]) -> Vec<String> + Send + Sync>;

#[derive(Clone)]
pub struct MachineConfig {
    pub sandbox: SandboxKind,
    pub image: Option<String>,
    pub env: Environment,
    /// devagent's own data, which commands must not see.
    pub home: PathBuf,
    pub services: Services,
    /// The limits from `[limits]` in the user's settings.
    pub limits: Limits,
    pub grants: Grants,
    /// The test commands that a person has confirmed for the repository.
    pub set_up: Option<SetUp>,
    /// On a worker, nobody has seen the tests run. So what the machine lacks is a fault, and never a reason to excuse them.
    pub is_worker: bool,
    /// The hook of another checkout, to be used in place of this one's.
    pub hook: Option<Hook>,
    /// The caller supplies the graph, because it comes from the index, which has a database.
    pub import_graph: ImportGraph,
    /// Hears of slow work as it begins.
    pub on_slow_work: Arc<dyn Fn(&str) + Send + Sync>,
}
