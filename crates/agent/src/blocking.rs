//! Agents share one thread, so work that grows with the project runs on the blocking pool.

use protocol::Problem;

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::fault)
}
