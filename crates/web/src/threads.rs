//! Helpers for state that several threads share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use protocol::Problem;

/// Locks the mutex, also after a panic elsewhere: all that the server holds can be read again from the ledger.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does work that waits for SQLite or git on a thread of its own.
pub async fn blocking<T: Send + 'static, E: From<Problem> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::fault)?
}
