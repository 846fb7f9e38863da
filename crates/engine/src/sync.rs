//! Locks, and work that leaves the async thread.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks the mutex, also after another thread has panicked with it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs slow work on the blocking pool, so that other agents, timers and `cancel` go on meanwhile.
///
/// The work runs to its end even if the caller is dropped, and by then the run may have stopped. So it must own the
/// lease of any folder that it writes to, and must not move a branch or write to the ledger.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime that is shutting down cancels the work, and it drops the caller next.
        Err(_) => std::future::pending().await,
    }
}
