//! The folders in which a tree's jobs have their worktrees.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::sync::{blocking, locked};

/// A folder keeps its files between leases, so that the next checkout writes only what differs.
#[derive(Clone)]
pub struct WorktreePool(Arc<Shared>);

struct Shared {
    root: PathBuf,
    state: Mutex<State>,
    lease_ended: Notify,
}

#[derive(Default)]
struct State {
    /// Whether the folder of each number is leased.
    leased: Vec<bool>,
    /// Whether the last lease to end must remove all the folders, because they were in use when they were to go.
    is_removal_due: bool,
}

/// The use of one folder, until this is dropped.
pub struct Lease {
    pool: Arc<Shared>,
    number: usize,
    folder: PathBuf,
}

impl State {
    fn is_idle(&self) -> bool {
        !self.leased.contains(&true)
    }
}

impl WorktreePool {
    pub fn new(root: PathBuf) -> Self {
        Self(Arc::new(Shared { root, state: Mutex::default(), lease_ended: Notify::new() }))
    }

    pub fn lease(&self) -> Lease {
        let mut state = locked(&self.0.state);
        state.is_removal_due = false;
        let number = state.leased.iter().position(|is_leased| !is_leased).unwrap_or(state.leased.len());
        if number == state.leased.len() {
            state.leased.push(false);
        }
        state.leased[number] = true;
        Lease { pool: Arc::clone(&self.0), number, folder: self.0.root.join(format!("room-{number}")) }
    }

    /// Removes all the folders. If the checkout of a dropped job is still writing to one, they go when it ends.
    pub async fn clear(&self) {
        let is_idle = {
            let mut state = locked(&self.0.state);
            state.is_removal_due = !state.is_idle();
            state.is_idle()
        };
        if is_idle {
            let root = self.0.root.clone();
            blocking(move || remove(&root)).await;
        }
    }

    /// Ends when no folder is leased.
    pub async fn until_idle(&self) {
        loop {
            let lease_ended = self.0.lease_ended.notified();
            // The lock is held during a removal that was due, so it is not taken on the async thread.
            let pool = Arc::clone(&self.0);
            if blocking(move || locked(&pool.state).is_idle()).await {
                return;
            }
            lease_ended.await;
        }
    }
}

impl Lease {
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = locked(&self.pool.state);
        state.leased[self.number] = false;
        if state.is_removal_due && state.is_idle() {
            // The lock stays held, so that no new lease begins in a folder that is being removed.
            remove(&self.pool.root);
        }
        self.pool.lease_ended.notify_waiters();
    }
}

fn remove(root: &Path) {
    // `devagent clean` takes whatever this leaves.
    let _ = sandbox::remove_tree(root);
}
