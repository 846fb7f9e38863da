//! The driver's link to Temporal, for as long as it drives one run.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use engine::{Members, Posting, Queue, VERSION, Workers};
use protocol::{Pool, Problem};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;

use crate::endpoint::Endpoint;
use crate::job::{Ticket, queue_name};
use crate::server::Server;
use crate::watch::{Link, Watch};

/// For cancelling jobs. One that is not cancelled in time ends when it finds the driver gone.
const WINDING_DOWN: Duration = Duration::from_secs(2);

pub struct Dispatcher {
    link: Arc<Link>,
    endpoint: Arc<Endpoint>,
    closing: Arc<Notify>,
    tasks: Mutex<JoinSet<()>>,
}

impl Dispatcher {
    /// `file` keeps what a restarted driver needs in order to find its jobs again.
    pub async fn open(server: Server, pool: &Pool, members: Members, file: &Path) -> Result<Self, Problem> {
        let client = server.connect("devagent").await?;
        let (endpoint, listener) = Endpoint::bind(pool, &server, members, file).await?;
        let closing = Arc::new(Notify::new());
        let mut tasks = JoinSet::new();
        let closed = Arc::clone(&closing);
        tasks.spawn(Arc::clone(&endpoint).serve(listener, async move { closed.notified().await }));
        Ok(Self { link: Arc::new(Link::new(server, client)), endpoint, closing, tasks: tasks.into() })
    }

    /// Lets the last answers and cancellations go out.
    pub async fn close(&self) {
        self.closing.notify_one();
        let mut tasks = std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
        let _ = tokio::time::timeout(WINDING_DOWN, async { while tasks.join_next().await.is_some() {} }).await;
        tasks.shutdown().await;
    }
}

impl Workers for Dispatcher {
    fn driver_key(&self) -> &str {
        &self.endpoint.public_key
    }

    fn post(&self, key: &str, queue: Queue) -> Posting {
        let (desk, incoming) = mpsc::channel(4);
        let (done, ended) = oneshot::channel();
        self.endpoint.open_desk(key, desk.clone());
        let ticket = Ticket {
            version: VERSION.clone(),
            endpoint: self.endpoint.url.clone(),
            job: key.into(),
            driver_key: self.endpoint.public_key.clone(),
        };
        let watch = Watch { link: Arc::clone(&self.link), ticket, queue: queue_name(queue), desk };
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(watch.until(ended, self.endpoint.has_moved));
        Posting { incoming, done }
    }
}
