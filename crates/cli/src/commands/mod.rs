//! Carries out a command line. Most commands are a request to the app, and the rest are the modules here.

mod action;
mod chat;
mod context;
mod eval;
mod manual;
mod search;
mod serve;
mod tools;
#[cfg(feature = "temporal")]
mod worker;

use app::{Exit, Request};
use protocol::{Environment, Problem};

use self::action::{Action, Tool};
use self::context::Context;
use crate::args::Args;
use crate::console::{Console, PLAIN, Page};

pub async fn run(args: Args, env: Environment, console: Console) -> Result<Exit, Problem> {
    let Args { command, continue_chat, flags } = args;
    if flags.invocation().workers.server().is_some() {
        app::require_temporal()?;
    }
    let context = || Context::new(flags, env, console);
    let Some(command) = command else { return Box::pin(chat::run(&context()?, continue_chat.as_deref())).await };
    if continue_chat.is_some() {
        return Err(Problem::usage("--continue takes up a chat").with_remedy("Give it without a command."));
    }
    // Reading a plan may wait for standard input, so it comes while Ctrl-C still ends the process.
    match Action::of(command, console.json)? {
        Action::Request(request, format) => {
            if request == Request::Drive {
                // This fails only for a process that leads its group, which one that `--detach` started does not.
                let _ = rustix::process::setsid();
            }
            let cx = context()?;
            cx.terminal.set_format(format);
            cx.open_app(Some(&request))?.handle(request).await
        }
        // The manual is printed where there is no home folder too, as in a package's build.
        Action::Tool(Tool::Manual(manual)) => manual::run(&manual, console),
        Action::Tool(tool) => tools::run(&context()?, tool).await,
        Action::Serve(serve) => serve::run(&context()?, &serve).await,
        #[cfg(feature = "temporal")]
        Action::Worker(worker) => worker::run(&context()?, &worker).await,
        #[cfg(not(feature = "temporal"))]
        Action::Worker(_worker) => app::require_temporal().map(|()| Exit::Done),
        Action::Relay(ports) => {
            let on_ready = || console.text(Page::default().line(PLAIN, engine::RELAY_READY));
            engine::relay(&ports, on_ready).await.map(|()| Exit::Done).map_err(Problem::fault)
        }
    }
}
