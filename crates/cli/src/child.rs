//! The browser app's child process. It reads one request as JSON, and writes each update as a line of JSON.

use std::io::Write;
use std::sync::Arc;

use app::config::Platform;
use app::{App, Envelope, Exit, Frontend, Update};
use protocol::{Environment, Problem};

use crate::signals::Signals;
use crate::traces;

/// The child's only argument. It is no command of the command line, which is not parsed at all.
pub const ARGUMENT: &str = "handle-request";

struct JsonLines;

impl Frontend for JsonLines {
    fn show(&self, update: Update) {
        if let Ok(line) = serde_json::to_string(&update) {
            // The server may be gone, and the run goes on without it.
            let _ = std::io::stdout().lock().write_all((line + "\n").as_bytes());
        }
    }
}

pub fn is_this_process() -> bool {
    std::env::args_os().skip(1).eq([ARGUMENT])
}

pub async fn run(env: Environment) -> Result<Exit, Problem> {
    // In a session of its own, a run outlives both Ctrl-C at the server and the end of the server's terminal.
    let _ = rustix::process::setsid();
    std::panic::set_hook(Box::new(|panic| fail(Problem::fault(format!("devagent ended unexpectedly: {panic}")))));
    let Envelope { invocation, request } = serde_json::from_reader(std::io::stdin().lock()).map_err(Problem::usage)?;
    let signals = Signals::catch()?;
    let tracer = traces::tracer(&env, |note| JsonLines.show(Update::Note(note.to_owned())));
    let platform = Platform::new(env, crate::program(), tracer)?;
    let app = App::open(invocation, platform, Arc::new(JsonLines), signals.interrupt, Some(&request))?;
    app.wait_for_stopped_driver().await?;
    app.handle(request).await
}

pub fn fail(problem: Problem) {
    JsonLines.show(Update::Problem(problem));
}
