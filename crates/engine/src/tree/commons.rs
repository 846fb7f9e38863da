//! What all the nodes of a tree share: the slots for work, the pool of worktrees, and what is known of a base.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use protocol::{Grants, Oid, Problem, RunId, Usage, Usd};
use publish::Mirror;
use schedule::Run;
use tokio::sync::{Notify, OnceCell};
use workspace::ProjectEnv;

use crate::journal::{Journal, locked};
use crate::pool::WorkerPool;

/// How soon a command from another process is noticed.
const POLL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct TreeShared {
    pub bell: Notify,
    slots_taken: AtomicUsize,
    /// Whether each folder of the pool is in use.
    pool: Mutex<Vec<bool>>,
    /// The most that each call under way can cost, by its run and its agent.
    pub held: Mutex<HashMap<(RunId, String), (Usage, Usd)>>,
    /// Why the budget last refused a call.
    pub shortfall: Mutex<Option<schedule::Shortfall>>,
    /// The latest one. Children that start together have the same.
    site: Mutex<Option<(Arc<ProjectEnv>, Grants)>>,
    /// The first child runs the checks on its base, while the others wait to use its results.
    pub first_survey: tokio::sync::Mutex<()>,
    pub is_surveyed: AtomicBool,
    pub mirror: OnceCell<Mirror>,
    pub employment: Mutex<Option<Arc<WorkerPool>>>,
    /// Where the pool's folders are, if not in the root's workspace.
    workspace: Option<PathBuf>,
}

impl TreeShared {
    pub fn latest_site(&self) -> Option<Arc<ProjectEnv>> {
        locked(&self.site).as_ref().map(|(site, _)| Arc::clone(site))
    }

    pub fn within(workspace: PathBuf) -> Self {
        Self { workspace: Some(workspace), ..Self::default() }
    }
}

/// One of `--jobs`.
pub(crate) struct Slot(Arc<TreeShared>);

/// A folder of the pool. It keeps its files, so that the next checkout writes only what differs.
pub(crate) struct Lease {
    commons: Arc<TreeShared>,
    number: usize,
    pub folder: PathBuf,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.slots_taken.fetch_sub(1, Ordering::Relaxed);
        self.0.bell.notify_waiters();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        locked(&self.commons.pool)[self.number] = false;
    }
}

impl Journal<'_> {
    pub(crate) fn root(&self) -> &Journal<'_> {
        self.parent.map_or(self, Journal::root)
    }

    /// Ends when something may have changed.
    pub(crate) async fn change(&self) {
        let _ = tokio::time::timeout(POLL, self.commons.bell.notified()).await;
    }

    pub(crate) async fn slot(&self) -> Slot {
        let width = self.root().run().spec.options.width();
        while self.commons.slots_taken.load(Ordering::Relaxed) >= width {
            self.commons.bell.notified().await;
        }
        self.commons.slots_taken.fetch_add(1, Ordering::Relaxed);
        Slot(Arc::clone(&self.commons))
    }

    /// The node keeps its slot from one job to the next, until it has to wait. Says whether it had one.
    pub(crate) async fn acquire_slot(&self) -> bool {
        let had_one = locked(&self.slot).is_some();
        if !had_one {
            let slot = self.slot().await;
            *locked(&self.slot) = Some(slot);
        }
        had_one
    }

    pub(crate) fn release_slot(&self) {
        locked(&self.slot).take();
    }

    pub(crate) fn lease(&self) -> Lease {
        let mut pool = locked(&self.commons.pool);
        let number = pool.iter().position(|is_taken| !is_taken).unwrap_or(pool.len());
        if number == pool.len() {
            pool.push(false);
        }
        pool[number] = true;
        let workspace = self.commons.workspace.clone().unwrap_or_else(|| self.engine.workspace(&self.root().id));
        let folder = workspace.join(format!("room-{number}"));
        Lease { commons: Arc::clone(&self.commons), number, folder }
    }

    pub(crate) fn site_at(&self, run: &Run, base: &Oid) -> Result<Arc<ProjectEnv>, Problem> {
        let first = locked(&self.site).take().map(|site| (site, run.grants.clone()));
        let mut latest = locked(&self.commons.site);
        let known = first
            .or(latest.clone())
            .filter(|(site, grants)| site.serves(base, &run.spec.options) && *grants == run.grants);
        let site = match known {
            Some((site, _)) => site,
            None => self.engine.site(base, &run.spec.options, Some(run.grants.clone()))?,
        };
        let is_shared = self.parent.is_some() || !run.children.is_empty() || self.engine.uplink.is_some();
        *latest = is_shared.then(|| (Arc::clone(&site), run.grants.clone()));
        Ok(site)
    }
}
