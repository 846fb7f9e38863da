//! A queue that gives each job a thread of one worker, and a transport that is a channel.

use std::future::pending;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use engine::{AgentServices, Engine};
use protocol::{Attempt, ModelChoice, Problem, SandboxKind};
use remote::{
    Answer, Envelope, Incoming, JobQueue, PostedJob, Queue, RemoteWorker, Rendezvous, Transport, WorkerConfig,
};
use serde_json::Value;
use testkit::Project;
use tokio::sync::{mpsc, oneshot};

use crate::support::{Recorder, services};

pub const WORKER: &str = "the-worker";
const DRIVER_KEY: &str = "the-drivers-key";
const ATTEMPTS: u32 = 2;
const STACK_BYTES: usize = 8 << 20;

/// How the network treats calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Sound,
    /// Every call but a job's last reaches the driver twice.
    LosesFirstAnswers,
    /// The call that records the model's first reply ends its attempt, and arrives only after the next has begun.
    DelaysFirstReply,
}

pub struct InMemoryQueue(Arc<Network>);

struct Network {
    worker: RemoteWorker,
    rendezvous: Rendezvous,
    behaviour: Behaviour,
    delayed: Mutex<Option<Value>>,
    refused_late_calls: AtomicUsize,
}

struct InMemoryTransport {
    network: Arc<Network>,
    driver: mpsc::Sender<Incoming>,
    attempt: Attempt,
    is_broken: AtomicBool,
}

struct Config {
    model_url: String,
    home: PathBuf,
}

impl InMemoryQueue {
    pub fn new(project: &Project, rendezvous: Rendezvous, model_url: String, behaviour: Behaviour) -> Self {
        let home = project.home().join("worker");
        let config = Box::new(Config { model_url, home: home.clone() });
        let worker = RemoteWorker::new(WORKER.into(), home, project.env(), Arc::new(Recorder::default()), config);
        Self(Arc::new(Network {
            worker,
            rendezvous,
            behaviour,
            delayed: Mutex::default(),
            refused_late_calls: 0.into(),
        }))
    }

    pub fn refused_late_calls(&self) -> usize {
        self.0.refused_late_calls.load(Ordering::Relaxed)
    }
}

impl JobQueue for InMemoryQueue {
    fn driver_key(&self) -> &str {
        DRIVER_KEY
    }

    fn post(&self, _: &str, _: Queue) -> PostedJob {
        let (driver, incoming) = mpsc::channel(4);
        let network = Arc::clone(&self.0);
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            for number in 1..=ATTEMPTS {
                let transport = Arc::new(InMemoryTransport {
                    network: Arc::clone(&network),
                    driver: driver.clone(),
                    attempt: Attempt { queued: 0, number },
                    is_broken: false.into(),
                });
                match runtime.block_on(network.worker.attempt(transport, pending())) {
                    Ok(()) => return,
                    Err(problem) if number == ATTEMPTS => _ = driver.blocking_send(Incoming::Failed(problem)),
                    Err(_) => {}
                }
            }
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap();
        PostedJob { incoming, done: oneshot::channel().0 }
    }
}

impl InMemoryTransport {
    /// The envelope travels as JSON, as it does on a real network. `None` means that the driver has refused it.
    fn deliver(&self, envelope: &Value) -> Option<Answer> {
        let (reply, answer) = oneshot::channel();
        let call = Incoming::Call(serde_json::from_value(envelope.clone()).unwrap(), reply);
        // The job's thread is inside its runtime, where a channel's blocking calls may not be made.
        let exchange = || self.driver.blocking_send(call).ok().and_then(|()| answer.blocking_recv().ok());
        std::thread::scope(|scope| scope.spawn(exchange).join().unwrap())
    }
}

impl Transport for InMemoryTransport {
    fn attempt(&self) -> Attempt {
        self.attempt
    }

    fn driver_key(&self) -> &str {
        DRIVER_KEY
    }

    fn rendezvous(&self) -> Result<Rendezvous, Problem> {
        Ok(self.network.rendezvous.clone())
    }

    fn send(&self, _: &str, envelope: Envelope) -> Result<Answer, Problem> {
        let network = &self.network;
        let mut envelope = serde_json::to_value(envelope).unwrap();
        let is_reply = envelope["call"]["Record"]["event"]["type"] == "model_replied";
        if network.behaviour == Behaviour::DelaysFirstReply && is_reply && self.attempt.number == 1 {
            network.delayed.lock().unwrap().get_or_insert(envelope.clone());
            self.is_broken.store(true, Ordering::Relaxed);
        }
        if self.is_broken.load(Ordering::Relaxed) {
            return Err(Problem::fault("the network is down"));
        }
        if network.behaviour == Behaviour::LosesFirstAnswers && envelope["call"].get("Finish").is_none() {
            self.deliver(&envelope);
            envelope["is_repeat"] = true.into();
        }
        let answer = self.deliver(&envelope);
        let late = network.delayed.lock().unwrap().take();
        if late.is_some_and(|late| self.deliver(&late).is_none()) {
            network.refused_late_calls.fetch_add(1, Ordering::Relaxed);
        }
        answer.ok_or_else(|| Problem::fault("the driver no longer waits for this attempt"))
    }
}

impl WorkerConfig for Config {
    fn serves(&self, _: &str) -> bool {
        true
    }

    fn configure(&self, _: &mut Engine, _: &str) -> Result<(), Problem> {
        Ok(())
    }

    fn agent_services(&self, _: &ModelChoice, checkout: &Path) -> Result<AgentServices<'_>, Problem> {
        Ok(services(self.model_url.clone(), checkout, &self.home))
    }

    fn key_advice(&self, _: &ModelChoice) -> Option<String> {
        None
    }

    fn sandbox(&self) -> Option<SandboxKind> {
        None
    }
}
