//! The `devagent` command: the only code that reads the environment, prints or exits.

mod args;
mod child;
mod commands;
mod console;
mod flags;
mod keyboard;
mod log;
mod render;
mod signals;
mod terminal;
mod traces;

use std::path::PathBuf;
use std::process::ExitCode;

use app::Exit;
use app::result::ShortResult;
use protocol::{Environment, Problem};

use crate::args::Args;
use crate::console::Console;

fn main() -> ExitCode {
    let env: Environment = std::env::vars_os().collect();
    let exit = if child::is_this_process() { handle_request(env) } else { run_command_line(env) };
    ExitCode::from(exit as u8)
}

fn run_command_line(env: Environment) -> Exit {
    let args = Args::read();
    let console = Console::new(args.flags.json);
    Console::set_folder(&args.flags.folder);
    let has_result = args.command.as_ref().is_some_and(args::Command::has_result);
    let logging = log::start(args.flags.verbose, &env);
    logging.and_then(|()| block_on(commands::run(args, env, console))).unwrap_or_else(|problem| {
        render::problem(console, &problem);
        // The JSON of a command that never got as far as a run still ends as a run's does.
        if has_result && let Some(result) = ShortResult::of_problem(problem.kind) {
            console.data(&result);
        }
        problem.kind.into()
    })
}

fn handle_request(env: Environment) -> Exit {
    block_on(child::run(env)).unwrap_or_else(|problem| {
        let exit = problem.kind.into();
        child::fail(problem);
        exit
    })
}

fn block_on(work: impl Future<Output = Result<Exit, Problem>>) -> Result<Exit, Problem> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Problem::fault)?;
    let exit = runtime.block_on(Box::pin(work));
    // A thread may still be waiting for an answer that nobody will type.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    exit
}

/// The path of this program. Where the system does not tell, `PATH` has to find it.
fn program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "devagent".into())
}
