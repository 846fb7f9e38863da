//! A running sandbox: hands commands to its supervisor and collects what they print.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::blocking::unblock;
use crate::capture::Capture;
use crate::colour::without_colour;
use crate::command::{Command, End, KILLED, Output};
use crate::container::Container;
use crate::error::SandboxError;
use crate::exchange::Exchange;
use crate::hint::Hints;
use crate::ports;
use crate::request::Request;
use crate::services::Services;
use crate::state::State;
use crate::supervisor::{Launch, Supervisor};
use crate::withheld::Withheld;

/// How long output is still read after the shell has exited, while a background process holds the pipe.
const DRAIN: Duration = Duration::from_millis(30);
/// How long the supervisor may take to report a killed command before it is replaced.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping a sandbox does what [`Sandbox::close`] does, but blocks.
pub struct Sandbox {
    /// This field comes first, so that the processes are gone before the state folder is unlocked.
    pub(crate) runner: Runner,
    pub(crate) state: State,
    exchange: Exchange,
    notes: Vec<String>,
    /// A container has no hints, since its paths are the image's.
    hints: Option<Box<Hints>>,
    withheld: Withheld,
    /// The tasks that carry the ports which the user lets through.
    port_forwarders: JoinSet<()>,
}

pub(crate) enum Runner {
    /// The supervisor is `None` after it died.
    Local(Box<Mutex<Option<Supervisor>>>, Arc<Launch>),
    Container(Container),
}

impl From<Supervisor> for Runner {
    fn from(supervisor: Supervisor) -> Self {
        let launch = Arc::clone(&supervisor.launch);
        Self::Local(Box::new(Mutex::new(Some(supervisor))), launch)
    }
}

impl Sandbox {
    pub(crate) fn new(runner: Runner, state: State, exchange: Exchange, mut notes: Vec<String>) -> Self {
        notes.extend(match &runner {
            Runner::Local(_, launch) => launch.limits.cpus.map(|_| "The limit on CPU holds only in a container".into()),
            Runner::Container(container) => container.note(),
        });
        Self {
            runner,
            state,
            exchange,
            notes,
            hints: None,
            withheld: Withheld::default(),
            port_forwarders: JoinSet::new(),
        }
    }

    pub(crate) fn with_hints(self, hints: Hints) -> Self {
        Self { hints: Some(Box::new(hints)), ..self }
    }

    pub(crate) fn with_withheld(self, withheld: Withheld) -> Self {
        Self { withheld, ..self }
    }

    pub(crate) async fn open_ports(&mut self, services: &Services) -> Result<(), SandboxError> {
        if !services.ports.is_empty() {
            self.port_forwarders = ports::forward(&services.ports, &self.state.session("control")?)?;
            ports::check_relay(&self.run(&ports::relay_command(&services.ports)).await?.text)?;
        }
        Ok(())
    }

    /// Runs a command, after those that were asked for earlier. Dropping the future kills its processes.
    pub async fn run(&self, command: &Command) -> Result<Output, SandboxError> {
        let mut output = match &self.runner {
            Runner::Local(supervisor, launch) => run_locally(&mut *supervisor.lock().await, launch, command).await?,
            Runner::Container(container) => container.run(command).await?,
        };
        self.exchange.remove_special_files();
        if command.is_check {
            output.text = without_colour(&output.text);
        }
        if output.end != End::Exited(0) {
            self.withheld.add_to(&mut output.text);
            if let Some(hints) = &self.hints {
                hints.add_to(&mut output.text);
            }
        }
        Ok(output)
    }

    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// Notes for a person, on ignored files that may be stale or were left out, and on limits that do not hold.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Ends every process, and waits until the layout can be used again or removed.
    pub async fn close(self) {
        unblock(move || drop(self)).await;
    }
}

async fn run_locally(
    slot: &mut Option<Supervisor>,
    launch: &Arc<Launch>,
    command: &Command,
) -> Result<Output, SandboxError> {
    // The second round is for a supervisor that died since the last command.
    for _ in 0..2 {
        let supervisor = if let Some(supervisor) = slot.as_mut() {
            supervisor
        } else {
            let launch = Arc::clone(launch);
            slot.insert(unblock(move || Supervisor::start(launch)).await?)
        };
        let attempt = attempt(supervisor, command).await?;
        if !matches!(attempt, Attempt::Ran(_)) {
            let dead = slot.take();
            unblock(move || drop(dead)).await;
        }
        if let Attempt::Ran(output) | Attempt::LostSupervisor(output) = attempt {
            return Ok(output);
        }
    }
    Err(SandboxError::Start("its shell keeps dying".into()))
}

enum Attempt {
    Ran(Output),
    LostSupervisor(Output),
    NotSent,
}

/// A command under way, which is killed unless it is seen to end.
struct Running<'a> {
    supervisor: &'a mut Supervisor,
    request: Option<Request>,
}

impl Running<'_> {
    fn kill(&mut self) {
        if let Some(id) = self.request.take().map(|request| request.id.clone()) {
            self.supervisor.watchdog.kill_command(&id);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn attempt(supervisor: &mut Supervisor, command: &Command) -> Result<Attempt, SandboxError> {
    // A cancelled command that got away would hold up every later one.
    if let Some(id) = supervisor.unreported.clone()
        && !matches!(timeout(REPORT_TIMEOUT, supervisor.status(&id)).await, Ok(Some(_)))
    {
        return Ok(Attempt::NotSent);
    }
    let begun = Instant::now();
    let request = supervisor.prepare(command)?;
    let mut output = pipe::OpenOptions::new().open_receiver(request.output())?;
    // Our own writer keeps the FIFO from reading as ended before the command has opened it.
    let writer = pipe::OpenOptions::new().open_sender(request.output())?;
    supervisor.watchdog.take_breach();
    if !supervisor.send(&request) {
        return Ok(Attempt::NotSent);
    }
    let id = request.id.clone();
    let mut running = Running { supervisor, request: Some(request) };
    let mut capture = Capture::new(command.keep_bytes);

    let in_time = tokio::select! {
        status = timeout(command.timeout, running.supervisor.status(&id)) => status.ok(),
        () = command.time_is_up.cancelled() => None,
        Err(error) = read_to_end(&mut output, &mut capture) => return Err(error.into()),
    };
    let status = if let Some(status) = in_time {
        running.request = None;
        status
    } else {
        running.kill();
        timeout(REPORT_TIMEOUT, running.supervisor.status(&id)).await.ok().flatten()
    };
    let elapsed = begun.elapsed();
    drop(writer);
    drain(output, &mut capture).await;

    let own_end = if in_time.is_some() { status.map_or(KILLED, End::Exited) } else { End::TimedOut };
    let end = running.supervisor.watchdog.take_breach().unwrap_or(own_end);
    let output = Output { text: capture.finish(), end, elapsed };
    Ok(if status.is_some() { Attempt::Ran(output) } else { Attempt::LostSupervisor(output) })
}

async fn read_to_end(output: &mut pipe::Receiver, capture: &mut Capture) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(1 << 16);
    while output.read_buf(&mut chunk).await? > 0 {
        capture.push(&chunk);
        chunk.clear();
    }
    Ok(())
}

/// Takes the last of the output. What background processes print later is thrown away, so they get no SIGPIPE.
async fn drain(mut output: pipe::Receiver, capture: &mut Capture) {
    if timeout(DRAIN, read_to_end(&mut output, capture)).await.is_ok() {
        return;
    }
    // On a busy machine the time can pass before the runtime has looked at the pipe.
    let mut rest = vec![0; 1 << 16];
    match rustix::io::read(&output, &mut rest) {
        // macOS may never announce the end of a FIFO.
        Ok(0) => return,
        Ok(bytes) => capture.push(&rest[..bytes]),
        Err(_) => {}
    }
    tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
}
