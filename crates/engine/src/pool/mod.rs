//! A run's jobs on other machines. A worker runs the same code as the driver would, on a copy of the run's state. All
//! that reaches outside goes up its `uplink` to the job's `desk` in the driver, and commits go through git (`code`).
//! Queues, leases and retries are the business of whoever implements [`Workers`] and [`Line`].

mod code;
mod desk;
mod duty;
mod membership;
mod uplink;
mod wire;
mod workshop;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use protocol::{Event, Pool, Problem};

pub use self::code::is_loopback;
pub use self::duty::Queue;
pub(crate) use self::duty::{Outcome, RemoteJob};
pub use self::membership::{Members, Rendezvous};
pub use self::uplink::Line;
pub(crate) use self::uplink::Uplink;
pub(crate) use self::wire::Call;
pub use self::wire::{Answer, Envelope, Incoming, Posting, VERSION};
pub use self::workshop::{RemoteWorker, WorkerConfig};
use crate::journal::{Journal, locked};
use crate::runs::Engine;

pub trait Workers: Send + Sync {
    /// The public key with which the driver answers its workers.
    fn driver_key(&self) -> &str;

    /// Queues the job of that key, unless it is queued or under way already.
    fn post(&self, key: &str, queue: Queue) -> Posting;
}

/// The workers of one drive of a tree.
pub(crate) struct WorkerPool {
    workers: Arc<dyn Workers>,
    began: Instant,
    /// Once there is one, the other nodes need not each wait to find it.
    fault: OnceLock<Problem>,
    /// The refs that are known to be on the remote, once it has been asked.
    shared: tokio::sync::Mutex<Option<HashSet<String>>>,
}

impl Engine {
    /// Where the driver's endpoint keeps what must outlast a crash.
    pub fn pool_file(&self, root: &protocol::RunId) -> PathBuf {
        self.home.join("pool").join(root.as_str())
    }
}

impl Journal<'_> {
    pub fn move_to(&self, pool: Option<Pool>) -> Result<(), Problem> {
        let is_there = self.run().pooling.pool == pool;
        if is_there { Ok(()) } else { self.record(Event::Pooled { pool }) }
    }

    pub fn members(&self, pool: &Pool) -> Members {
        let rendezvous = Rendezvous { root: self.root().id.clone(), remote: pool.remote.clone() };
        Members::new(self.engine.repo.clone(), rendezvous)
    }

    pub fn employ(&self, workers: Option<Arc<dyn Workers>>) {
        let employ =
            |workers| WorkerPool { workers, began: Instant::now(), fault: OnceLock::new(), shared: None.into() };
        *locked(&self.commons.employment) = workers.map(|it| Arc::new(employ(it)));
    }

    /// With the remote, if jobs go to them.
    pub(crate) fn workers(&self) -> Option<(Arc<WorkerPool>, String)> {
        let workers = locked(&self.commons.employment).clone()?;
        Some((workers, self.root().run().cleared_pool()?.remote.clone()))
    }
}
