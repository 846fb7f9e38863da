//! The host's side of `supervisor.sh`, the shell that stays in the sandbox and starts each command.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdin, ChildStdout, Stdio};
use std::sync::Arc;

use protocol::Environment;
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;

use crate::bubblewrap::{self, Bubblewrap};
use crate::command::Command;
use crate::error::SandboxError;
use crate::layout::Limits;
use crate::mounts::Mounts;
use crate::processes::ProcessTree;
use crate::reaper::Reaper;
use crate::request::{Request, RequestFolder};
use crate::seatbelt::{Profile, Seatbelt};
use crate::shell::MARK;
use crate::watchdog::Watchdog;

const START_TIMEOUT: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };
const MAX_REPLY_BYTES: u64 = 100;

pub(crate) enum Isolation {
    Bubblewrap(Bubblewrap, Mounts),
    Seatbelt(Seatbelt, Profile),
    None,
}

impl Isolation {
    fn diagnose(&self, error_output: &str) -> SandboxError {
        match self {
            Self::Bubblewrap(bwrap, _) => bwrap.diagnose(error_output),
            Self::Seatbelt(..) => Seatbelt::diagnose(error_output),
            Self::None => SandboxError::from_error_output(error_output),
        }
    }
}

/// Everything that is needed to start a supervisor, or to start it again.
pub(crate) struct Launch {
    pub(crate) isolation: Isolation,
    pub(crate) variables: Environment,
    pub(crate) request_folder: RequestFolder,
    pub(crate) limits: Limits,
}

pub(crate) struct Supervisor {
    pub(crate) watchdog: Watchdog,
    pub(crate) launch: Arc<Launch>,
    /// The command that was sent last, until its end is reported.
    pub(crate) unreported: Option<String>,
    requests: ChildStdin,
    replies: BufReader<pipe::Receiver>,
    /// The part of a reply that was read before a wait was cancelled.
    reply: Vec<u8>,
    mark: String,
    last_id: u64,
    has_run_a_check: bool,
}

impl Supervisor {
    /// Blocks until the shell is ready.
    pub(crate) fn start(launch: Arc<Launch>) -> Result<Self, SandboxError> {
        let mark = format!("{:016x}", fastrand::u64(..));
        let mut filter = None;
        let mut confine: fn() -> io::Result<()> = || Ok(());
        let (mut command, threads, reaper) = match &launch.isolation {
            Isolation::Bubblewrap(bwrap, mounts) => {
                let (mut command, pipe) = bwrap.command(mounts)?;
                filter = pipe;
                if bwrap.shares_abstract_sockets() {
                    confine = bubblewrap::close_abstract_sockets;
                }
                command.arg("/bin/sh");
                // This limit counts threads and spares root, so it is only a backstop between the watchdog's checks.
                (command, (u64::from(launch.limits.processes) * 16 + 8192).to_string(), None)
            }
            Isolation::Seatbelt(seatbelt, profile) => {
                (seatbelt.shell(profile), String::new(), Some(Reaper::start(&mark)?))
            }
            Isolation::None => (process::Command::new("/bin/sh"), String::new(), Some(Reaper::start(&mark)?)),
        };
        command
            .args(["-c", include_str!("supervisor.sh"), "sh"])
            .arg(&launch.request_folder.control_inside)
            .arg(threads);
        command.env_clear().envs(launch.variables.iter()).env(MARK, format!("{mark}-0")).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);

        let (watchdog, mut pipes) = Watchdog::start(command, confine, ProcessTree::new(&mark, reaper), launch.limits)?;
        drop(filter);
        if !is_ready(&mut pipes.stdout)? {
            drop(watchdog);
            let mut error_output = Vec::new();
            pipes.stderr.take(4096).read_to_end(&mut error_output)?;
            return Err(launch.isolation.diagnose(&String::from_utf8_lossy(&error_output)));
        }
        watchdog.arm();
        let replies = BufReader::new(pipe::Receiver::from_owned_fd(pipes.stdout.into())?);
        Ok(Self {
            watchdog,
            launch,
            unreported: None,
            requests: pipes.stdin,
            replies,
            reply: Vec::new(),
            mark,
            last_id: 0,
            has_run_a_check: false,
        })
    }

    /// Writes the files of the next request.
    pub(crate) fn prepare(&mut self, command: &Command) -> Result<Request, SandboxError> {
        if command.is_check && !std::mem::replace(&mut self.has_run_a_check, true) {
            #[cfg(target_os = "linux")]
            self.add_network_card();
        }
        self.last_id += 1;
        let request = self.launch.request_folder.write(format!("{}-{}", self.mark, self.last_id), command)?;
        make_fifo(&request.output())?;
        Ok(request)
    }

    /// Where the system does not allow a card, checks run with the loopback alone.
    #[cfg(target_os = "linux")]
    fn add_network_card(&self) {
        let has_own_network = matches!(&self.launch.isolation, Isolation::Bubblewrap(bwrap, _) if !bwrap.has_network);
        if let Some(pid) = self.watchdog.supervisor_pid().filter(|_| has_own_network) {
            let _ = crate::network_card::add(pid);
        }
    }

    /// Returns whether the supervisor was there to take the request.
    pub(crate) fn send(&mut self, request: &Request) -> bool {
        self.unreported = Some(request.id.clone());
        self.requests.write_all(format!("{}\n", request.id).as_bytes()).is_ok()
    }

    /// Waits for the request's exit status, or `None` if the supervisor dies. It is safe to cancel.
    pub(crate) async fn status(&mut self, id: &str) -> Option<i32> {
        loop {
            let mut replies = (&mut self.replies).take(MAX_REPLY_BYTES);
            replies.read_until(b'\n', &mut self.reply).await.ok().filter(|bytes| *bytes > 0)?;
            let reply = String::from_utf8_lossy(&std::mem::take(&mut self.reply)).into_owned();
            let Some((what, number)) = reply.strip_prefix(id).and_then(|rest| rest.strip_prefix(' ')?.split_once(' '))
            else {
                continue;
            };
            match (what, number.trim().parse()) {
                ("exit", Ok(status)) => return self.unreported.take().and(Some(status)),
                ("group", Ok(group)) => self.watchdog.add_group(group),
                _ => {}
            }
        }
    }
}

fn is_ready(replies: &mut ChildStdout) -> io::Result<bool> {
    let wait = || rustix::event::poll(&mut [PollFd::new(replies, PollFlags::IN)], Some(&START_TIMEOUT));
    let mut word = [0; 6];
    Ok(rustix::io::retry_on_intr(wait)? > 0 && replies.read_exact(&mut word).is_ok() && word == *b"ready\n")
}

#[cfg(target_os = "linux")]
pub(crate) fn make_fifo(path: &std::path::Path) -> io::Result<()> {
    use rustix::fs::{CWD, Mode};
    rustix::fs::mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn make_fifo(path: &std::path::Path) -> io::Result<()> {
    let made = process::Command::new("/usr/bin/mkfifo").arg(path).status()?.success();
    if made { Ok(()) } else { Err(io::Error::other(format!("cannot create {}", path.display()))) }
}
