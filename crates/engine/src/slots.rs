//! The limit that `--jobs` sets on how much of a tree works at once.

use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::locked;

/// All the slots of a tree. Those who wait for one are served in order.
#[derive(Clone)]
pub(crate) struct Slots(Arc<Semaphore>);

/// The use of one slot, until this is dropped.
pub(crate) struct Slot {
    _permit: Option<OwnedSemaphorePermit>,
}

/// The slot that a node keeps from one of its own jobs to the next, until it has to wait for other nodes.
pub(crate) struct NodeSlot {
    slots: Slots,
    held: Mutex<Option<Slot>>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn acquire(&self) -> Slot {
        // Acquiring fails only once the semaphore is closed, and nothing closes it.
        Slot { _permit: Arc::clone(&self.0).acquire_owned().await.ok() }
    }
}

impl NodeSlot {
    pub fn new(slots: Slots) -> Self {
        Self { slots, held: Mutex::default() }
    }

    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    pub fn is_held(&self) -> bool {
        locked(&self.held).is_some()
    }

    pub async fn acquire(&self) {
        if !self.is_held() {
            let slot = self.slots.acquire().await;
            *locked(&self.held) = Some(slot);
        }
    }

    pub fn release(&self) {
        locked(&self.held).take();
    }
}
