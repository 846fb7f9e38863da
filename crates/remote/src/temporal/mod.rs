//! Jobs on Temporal, which queues them, notices a lost worker and tries again.
//!
//! Each job is a workflow with one activity. Its only payload is a ticket, which says where a worker finds the driver's
//! endpoint, and holds no secret.

mod attempt;
mod endpoint;
mod errors;
mod job;
mod queue;
mod server;
mod ticket;
mod tls;
mod transport;
mod worker;
mod workflow_watch;

use std::sync::Arc;

use engine::{AgentServices, Driver};
use protocol::{Pool, Problem, Stop};

pub use self::attempt::WorkerEvent;
use self::queue::TemporalQueue;
pub use self::server::Server;
pub use self::worker::{Capacity, serve};
use crate::transfer::endpoint_file;
use crate::{Members, Rendezvous, WorkerPool};

/// Drives the run until it stops, with the workers of that pool.
pub async fn drive(
    driver: &Driver<'_>,
    pool: &Pool,
    services: &AgentServices<'_>,
    interrupt: impl Future<Output = ()>,
) -> Result<Stop, Problem> {
    let engine = driver.engine();
    let server = Server::new(&pool.temporal, &pool.namespace, &engine.env)?;
    let members = Members::new(engine.repo.clone(), Rendezvous::new(driver.id(), &pool.remote));
    let queue = Arc::new(TemporalQueue::open(server, pool, members, &endpoint_file(engine, driver.id())).await?);
    let workers = WorkerPool::new(driver, queue.clone(), &pool.remote);
    let stop = driver.drive(services, Some(&workers), interrupt).await;
    queue.close().await;
    Ok(stop)
}
