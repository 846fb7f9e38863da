//! Decides how many of a judgement's commands may run at once.

use std::sync::atomic::{AtomicUsize, Ordering};

use syntax::Language;
use workspace::ProjectEnv;

use crate::check::Check;
use crate::execution::benches::MOST_AT_ONCE;

/// With more files than this, a second checkout costs more than it is likely to save.
const MOST_FILES: usize = 30_000;

/// How many judgements this process is making.
static JUDGING: AtomicUsize = AtomicUsize::new(0);

/// One judgement's share of the machine's cores, which it holds until this is dropped.
pub(super) struct CoreShare {
    cores: usize,
}

impl CoreShare {
    pub fn take() -> Self {
        let others = JUDGING.fetch_add(1, Ordering::Relaxed);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { cores: cores / (others + 1) }
    }

    /// How many commands may run at once.
    pub fn width(&self, project_env: &ProjectEnv, checks: &[Check]) -> usize {
        let machine = &project_env.machine;
        let shares_a_service =
            machine.grants.has_network() || !machine.services.ports.is_empty() || !machine.services.sockets.is_empty();
        // A check that a person names may need what the one before it builds.
        let has_sequence = checks.iter().filter(|check| !check.discovered).count() > 1;
        // Without overlays each sandbox copies the packages, and starts with a compiler's cache empty.
        let is_interpreted = checks.iter().all(|check| check.runner.abilities().is_interpreted());
        let is_costly = !(project_env.backend.has_overlays() || is_interpreted)
            || project_env.base.files.len() > MOST_FILES
            || (checks.iter().any(|check| check.runner.abilities().supports(Language::Rust))
                && is_cargo_cold(project_env));
        if !project_env.backend.mounts()
            || shares_a_service
            || has_sequence
            || is_costly
            || project_env.limits.caps_resources()
        {
            return 1;
        }
        self.cores.clamp(1, MOST_AT_ONCE)
    }
}

impl Drop for CoreShare {
    fn drop(&mut self) {
        JUDGING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Whether each workbench would have to compile all the dependencies.
fn is_cargo_cold(project_env: &ProjectEnv) -> bool {
    project_env.machine.env.get("CARGO_TARGET_DIR").is_none()
        && !project_env.ignored.iter().any(|path| path.ends_with("target/"))
}
