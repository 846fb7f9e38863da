//! Commands in a Docker or Podman container. A thread owns the container, and takes the commands in turn.

mod arguments;
mod engine;
mod session;

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};

use protocol::Environment;
use tokio::sync::{Mutex, oneshot};

pub(crate) use self::engine::Engine;
use self::session::{REPLY_TIMEOUT, Session, TICK};
use crate::command::{Command, Output};
use crate::error::SandboxError;
use crate::layout::Limits;
use crate::mounts::Mounts;
use crate::request::RequestFolder;

/// Everything that is needed to start a container, or to start it again.
pub(crate) struct Launch {
    pub(crate) engine: Engine,
    pub(crate) mounts: Mounts,
    pub(crate) variables: Environment,
    pub(crate) request_folder: RequestFolder,
    pub(crate) limits: Limits,
    pub(crate) has_network: bool,
}

/// Dropping a `Container` removes the container, and waits until it is gone.
pub(crate) struct Container {
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
    thread: Option<JoinHandle<()>>,
    is_limited: bool,
    /// Whether the container runs in a virtual machine.
    pub(crate) is_in_vm: bool,
}

struct Job {
    command: Command,
    /// The caller closes the receiver to cancel the command.
    result: oneshot::Sender<Result<Output, SandboxError>>,
    _unfinished: mpsc::Sender<()>,
}

/// A job under way. Dropping it kills the command, and waits until that can no longer change the worktree.
struct RunningJob {
    result: oneshot::Receiver<Result<Output, SandboxError>>,
    finished: mpsc::Receiver<()>,
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.result.close();
        let _ = self.finished.recv_timeout(REPLY_TIMEOUT);
    }
}

impl Container {
    /// Blocks until the container is ready.
    pub(crate) fn start(launch: Launch) -> Result<Self, SandboxError> {
        let session = Session::start(&launch)?;
        let is_limited = session.is_limited;
        let is_in_vm = launch.engine.is_in_vm;
        let (jobs, queue) = mpsc::channel();
        let thread = thread::Builder::new().name("sandbox-container".into());
        let thread = thread.spawn(move || serve(&launch, Some(session), &queue))?;
        Ok(Self { jobs: Mutex::new(Some(jobs)), thread: Some(thread), is_limited, is_in_vm })
    }

    pub(crate) async fn run(&self, command: &Command) -> Result<Output, SandboxError> {
        let jobs = self.jobs.lock().await;
        let (sender, result) = oneshot::channel();
        let (unfinished, finished) = mpsc::channel();
        let mut running = RunningJob { result, finished };
        // A job that cannot be sent is dropped, which makes the wait below fail.
        let job = Job { command: command.clone(), result: sender, _unfinished: unfinished };
        match jobs.as_ref() {
            Some(jobs) => drop(jobs.send(job)),
            None => drop(job),
        }
        (&mut running.result).await.map_err(std::io::Error::other)?
    }

    pub(crate) fn note(&self) -> Option<String> {
        let note = "The container engine sets no limit on memory or CPU here. Without root, that takes cgroup v2";
        (!self.is_limited).then(|| note.into())
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.jobs.get_mut().take();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(launch: &Launch, mut session: Option<Session>, queue: &mpsc::Receiver<Job>) {
    loop {
        let job = queue.recv_timeout(TICK);
        session.take_if(|session| !session.tick());
        match job {
            Ok(job) => {
                let ready = session.take().map_or_else(|| Session::start(launch), Ok);
                let is_cancelled = || job.result.is_closed();
                let result = ready
                    .and_then(|ready| session.insert(ready).run(&launch.request_folder, &job.command, &is_cancelled));
                session.take_if(|session| !session.tick());
                let _ = job.result.send(result);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Starts and ends a container with nothing mounted.
pub(crate) fn probe(engine: &Engine) -> Result<(), SandboxError> {
    let root = PathBuf::from("/");
    let launch = Launch {
        engine: engine.clone(),
        mounts: Mounts::default(),
        variables: Environment::default(),
        request_folder: RequestFolder {
            control: root.clone(),
            control_inside: root.clone(),
            workdir: root,
            for_checks: Vec::new(),
        },
        limits: Limits::default(),
        has_network: false,
    };
    Session::start(&launch).map(drop)
}
