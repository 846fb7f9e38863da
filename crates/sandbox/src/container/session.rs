//! The host's side of `supervisor.sh`: one container, and the engine's client that is attached to it.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use protocol::Environment;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{Engine, Launch, arguments};
use crate::capture::Capture;
use crate::command::{Command, End, KILLED, Output};
use crate::error::SandboxError;
use crate::request::RequestFolder;
use crate::shell::{is_name, quote};
use crate::variables::PROXIES;

/// How often the limits are checked.
pub(super) const TICK: Duration = Duration::from_millis(100);
/// How long the container may take to obey before it is replaced.
pub(super) const REPLY_TIMEOUT: Duration = Duration::from_secs(20);
const START_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_REPLY_BYTES: usize = 1 << 16;

pub(super) struct Session {
    pub(super) is_limited: bool,
    engine: Engine,
    client: Child,
    mark: String,
    last_id: u64,
    /// Output that may be the beginning of a reply.
    unread: Vec<u8>,
    last_tick: Instant,
    is_lost: bool,
}

impl Session {
    pub(super) fn start(launch: &Launch) -> Result<Self, SandboxError> {
        let mark = format!("{:016x}", fastrand::u64(..));
        let mut client = arguments::run(launch, &mark)?;
        // The client gets a process group of its own, so that it survives Ctrl-C and can remove the container.
        client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut this = Self {
            is_limited: false,
            engine: launch.engine.clone(),
            client: client.spawn()?,
            mark: mark.clone(),
            last_id: 0,
            unread: Vec::new(),
            last_tick: Instant::now(),
            is_lost: false,
        };
        this.send(&exports(&launch.variables));
        let begun = Instant::now();
        let Some(ready) = this.reply(&mark, "ready", &|| begun.elapsed() > START_TIMEOUT, &mut Capture::new(0)) else {
            return Err(launch.engine.diagnose(&this.error_output()));
        };
        this.is_limited = !ready.is_empty();
        // A frozen container must not freeze us.
        this.client
            .stdin
            .iter()
            .try_for_each(|stdin| rustix::io::ioctl_fionbio(stdin, true))
            .map_err(std::io::Error::from)?;
        Ok(this)
    }

    pub(super) fn run(
        &mut self,
        request_folder: &RequestFolder,
        command: &Command,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Output, SandboxError> {
        let begun = Instant::now();
        self.last_id += 1;
        let request = request_folder.write(format!("{}-{}", self.mark, self.last_id), command)?;
        let mut capture = Capture::new(command.keep_bytes);
        self.send(format!("run {}", request.id).as_bytes());
        let is_over = || begun.elapsed() > command.timeout || command.time_is_up.is_cancelled() || is_cancelled();
        let own_end = match self.reply(&request.id, "exit", &is_over, &mut capture) {
            Some(status) => status.parse().map_or(KILLED, End::Exited),
            None if self.is_lost => KILLED,
            None => {
                self.order("stop", &request.id, "exit", &mut capture);
                End::TimedOut
            }
        };
        let elapsed = begun.elapsed();
        if self.is_lost {
            capture.push(&std::mem::take(&mut self.unread));
        }
        let end = match self.order("end", &request.id, "end", &mut Capture::new(0)).as_deref() {
            Some("memory") => End::OutOfMemory,
            Some("processes") => End::TooManyProcesses,
            _ => own_end,
        };
        Ok(Output { text: capture.finish(), end, elapsed })
    }

    /// Asks the supervisor to check the limits, if that is due. Returns whether the container is still there.
    pub(super) fn tick(&mut self) -> bool {
        if self.last_tick.elapsed() >= TICK {
            self.last_tick = Instant::now();
            self.send(b"tick");
        }
        !self.is_lost && matches!(self.client.try_wait(), Ok(None))
    }

    fn send(&mut self, line: &[u8]) {
        self.is_lost |=
            self.client.stdin.as_mut().is_none_or(|input| input.write_all(&[line, b"\n"].concat()).is_err());
    }

    fn order(&mut self, order: &str, id: &str, word: &str, capture: &mut Capture) -> Option<String> {
        self.send(order.as_bytes());
        let begun = Instant::now();
        let reply = self.reply(id, word, &|| begun.elapsed() > REPLY_TIMEOUT, capture);
        self.is_lost |= reply.is_none();
        reply
    }

    /// Reads up to a reply and returns the rest of its line. What comes before it is output.
    fn reply(&mut self, id: &str, word: &str, is_over: &dyn Fn() -> bool, capture: &mut Capture) -> Option<String> {
        let opening = format!("\x1e{id} {word} ").into_bytes();
        loop {
            let found = memchr::memmem::find(&self.unread, &opening);
            let output = found.unwrap_or(self.unread.len().saturating_sub(opening.len()));
            capture.push(self.unread.drain(..output).as_slice());
            if let Some(length) = found.and_then(|_| memchr::memchr(b'\n', &self.unread)) {
                let line: Vec<_> = self.unread.drain(..=length).collect();
                return Some(String::from_utf8_lossy(&line[opening.len()..length]).into_owned());
            }
            self.is_lost |= self.unread.len() > MAX_REPLY_BYTES;
            if self.is_lost || is_over() {
                return None;
            }
            self.is_lost = !self.read();
            self.tick();
        }
    }

    /// Reads output for one tick at most. Returns whether more can come.
    fn read(&mut self) -> bool {
        let Some(output) = self.client.stdout.as_mut() else { return false };
        let wait = Timespec::try_from(TICK).unwrap_or_default();
        if !matches!(rustix::event::poll(&mut [PollFd::new(output, PollFlags::IN)], Some(&wait)), Ok(1..)) {
            return true;
        }
        let mut chunk = [0; 1 << 14];
        match output.read(&mut chunk) {
            Ok(bytes) => {
                self.unread.extend_from_slice(&chunk[..bytes]);
                bytes > 0
            }
            Err(error) => error.kind() == ErrorKind::Interrupted,
        }
    }

    /// Closes the container's input, and waits for the client. Returns whether all went well.
    fn close_input(&mut self) -> bool {
        self.client.stdin = None;
        let begun = Instant::now();
        loop {
            match self.client.try_wait() {
                Ok(Some(status)) => return status.success(),
                Ok(None) if begun.elapsed() < REPLY_TIMEOUT => {}
                _ => return false,
            }
            self.unread.clear();
            if !self.read() {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }

    fn error_output(&mut self) -> String {
        self.close_input();
        let mut error_output = std::mem::take(&mut self.unread);
        // One of the engine's helpers may still hold the pipe.
        if let Some(pipe) = self.client.stderr.take().filter(|pipe| rustix::io::ioctl_fionbio(pipe, true).is_ok()) {
            let _ = pipe.take(4096).read_to_end(&mut error_output);
        }
        String::from_utf8_lossy(&error_output).into_owned()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.close_input() {
            let _ = self.client.kill();
            let _ = self.client.wait();
            self.engine.remove(&arguments::name(&self.mark));
        }
    }
}

/// One line of shell that sets the variables.
fn exports(variables: &Environment) -> Vec<u8> {
    let mut line = format!("unset {PROXIES} {}", PROXIES.to_lowercase()).into_bytes();
    for (name, value) in variables.iter().filter(|(name, _)| name.to_str().is_some_and(is_name)) {
        let lines: Vec<_> = value.as_bytes().split(|byte| *byte == b'\n').map(quote).collect();
        line.extend([b"; export ", name.as_bytes(), b"=", &lines.join(&b"\"$newline\""[..])].concat());
    }
    line
}
