//! A run whose jobs go to workers: who has which job, and a person's permission to send uncommitted work.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{Placement, Pool};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pooling {
    /// Only a root has a pool.
    pub pool: Option<Pool>,
    /// Every remote that has been named, for `clean`.
    pub remotes: BTreeSet<String>,
    /// The latest placement in each lane, since the run last stopped.
    pub placements: BTreeMap<String, Placement>,
    /// Whether a person has kept the run here, rather than have uncommitted work pushed.
    pub is_declined: bool,
    /// The remote that a person lets the snapshot go to.
    approved_remote: Option<String>,
}

impl Pooling {
    pub(super) fn is_upload_approved(&self) -> bool {
        self.pool.as_ref().is_some_and(|pool| self.approved_remote.as_ref() == Some(&pool.remote))
    }

    /// Leaving the pool while the upload is being asked about is how a person says no.
    pub(crate) fn move_to(&mut self, pool: Option<&Pool>, was_asking: bool) {
        self.pool = pool.cloned();
        self.remotes.extend(pool.map(|pool| pool.remote.clone()));
        self.is_declined = was_asking && pool.is_none();
    }

    pub(crate) fn approve_upload(&mut self) {
        self.approved_remote = self.pool.as_ref().map(|pool| pool.remote.clone());
    }
}
