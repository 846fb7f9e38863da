//! A thread that owns the sandbox's first process and keeps the limits on memory and processes.
//!
//! The thread measures them itself, because the kernel's own limits do not fit: cgroups are often out of reach, root
//! ignores `RLIMIT_NPROC`, and `RLIMIT_AS` breaks runtimes that reserve address space.

use std::io;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::command::End;
use crate::layout::Limits;
use crate::processes::{Process, ProcessTree};

const ROUND: Duration = Duration::from_millis(50);

pub(crate) struct Pipes {
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) stderr: ChildStderr,
}

struct Watched {
    processes: ProcessTree,
    armed: bool,
    breach: Option<End>,
}

/// Dropping the watchdog kills every process, and waits until they and their mounts are gone.
pub(crate) struct Watchdog {
    watched: Arc<Mutex<Watched>>,
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    /// The thread starts `command` itself, since `--die-with-parent` fires when the starting *thread* ends.
    /// It calls `confine` first, whose restrictions the command inherits.
    pub(crate) fn start(
        mut command: Command,
        confine: fn() -> io::Result<()>,
        processes: ProcessTree,
        limits: Limits,
    ) -> io::Result<(Self, Pipes)> {
        let watched = Arc::new(Mutex::new(Watched { processes, armed: false, breach: None }));
        let (stop, stopped) = mpsc::channel();
        let (report, started) = mpsc::channel();
        let shared = Arc::clone(&watched);
        let thread = thread::Builder::new().name("sandbox-watchdog".into()).spawn(move || {
            let mut child = match confine().and_then(|()| command.spawn()) {
                Ok(child) => child,
                Err(error) => return drop(report.send(Err(error))),
            };
            lock(&shared).processes.adopt(child.id());
            let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
            let pipes = pipes.map(|((stdin, stdout), stderr)| Pipes { stdin, stdout, stderr });
            let _ = report.send(pipes.ok_or_else(|| io::Error::other("the supervisor has no pipes")));
            while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
                lock(&shared).enforce_limits(limits);
            }
            // bubblewrap is left to exit by itself, which it does only when the namespace is gone.
            if !lock(&shared).processes.kill_all() {
                let _ = child.kill();
            }
            let _ = child.wait();
        })?;
        let this = Self { watched, stop, thread: Some(thread) };
        Ok((this, started.recv().map_err(io::Error::other)??))
    }

    /// From now on, each new process counts against the limits.
    pub(crate) fn arm(&self) {
        let mut watched = lock(&self.watched);
        watched.processes.note_helpers();
        watched.armed = true;
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn supervisor_pid(&self) -> Option<i32> {
        lock(&self.watched).processes.supervisor_pid()
    }

    pub(crate) fn add_group(&self, group: i32) {
        lock(&self.watched).processes.add_group(group);
    }

    pub(crate) fn kill_command(&self, id: &str) {
        lock(&self.watched).processes.kill_command(id);
    }

    /// The limit that was passed since the last call.
    pub(crate) fn take_breach(&self) -> Option<End> {
        lock(&self.watched).breach.take()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Watched {
    fn enforce_limits(&mut self, limits: Limits) {
        if !self.armed {
            return;
        }
        let command_processes = self.processes.command_processes();
        let over = |weigh: fn(&Process) -> u64| command_processes.iter().map(weigh).sum::<u64>() > limits.memory_bytes;
        if command_processes.len() > limits.processes as usize {
            self.breach = Some(End::TooManyProcesses);
        } else if over(|process| process.resident_bytes) && over(Process::own_bytes) {
            self.breach = Some(End::OutOfMemory);
        } else {
            return;
        }
        self.processes.kill_command_processes();
    }
}

fn lock(watched: &Mutex<Watched>) -> MutexGuard<'_, Watched> {
    watched.lock().unwrap_or_else(PoisonError::into_inner)
}
