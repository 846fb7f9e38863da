//! `serve`: starts the browser app.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use protocol::{Environment, Problem};
use serde_json::json;
use web::{Config, Server};

use super::{Signals, errand, home};
use crate::console::{Console, DIM, PLAIN, Page};
use crate::exit::Exit;
use crate::flags::Flags;
use crate::render::Progress;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Serve {
    /// On 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 7433, value_name = "N")]
    port: u16,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Internal: carries out one request of the server's, which standard input has
    #[arg(long, hide = true)]
    errand: bool,
}

impl Serve {
    pub(super) async fn run(&self, flags: Flags, env: Environment, console: Console) -> Result<Exit, Problem> {
        if self.errand {
            return Box::pin(errand::run(flags, env)).await;
        }
        // A mistake in them shows now, and not at the first message.
        Settings::load(&env)?;
        // With the server's own arguments, each errand has the flags that the server was given.
        let mut arguments: Vec<_> = std::env::args_os().skip(1).chain(["--errand".into()]).collect();
        if !flags.json {
            arguments.push("--json".into());
        }
        // The page shows which changed lines no test runs.
        if flags.options().coverage.is_none() {
            arguments.push("--coverage".into());
        }
        let runner = (std::env::current_exe().map_err(Problem::fault)?, arguments);
        let home = home(&env)?;
        let own_env = env.clone();
        let own_home = home.clone();
        let observer = Arc::new(Progress::new(console));
        let open = Box::new(move |folder: &Path| {
            let settings = Settings::load(&own_env)?;
            let mut engine = app::checkout::open(folder, &own_home, own_env.clone(), observer.clone())?;
            engine.services = settings.services(engine.root(), &own_env)?;
            engine.limits = settings.limits;
            Ok(engine)
        });
        let config = Config { port: self.port, home, folder: flags.folder, env: env.clone(), runner, open };
        let server = Server::bind(config).await?;
        let mut signals = Signals::catch()?;
        let address = server.address();
        console.result(Page::default().line(PLAIN, &address), &json!({"type": "serving", "url": address}));
        Console::progress(Page::default().line(DIM, "Ctrl-C stops the server. Runs go on without it."));
        if !self.no_open {
            open_browser(&env, server.ticket()?);
        }
        server.serve_until(signals.next()).await.map(|()| Exit::Done)
    }
}

fn open_browser(env: &Environment, address: String) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = Command::new(env.get("BROWSER").unwrap_or(usual));
    command.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || {
        if !command.status().is_ok_and(|status| status.success()) {
            Console::note("no browser could be opened, so open that address yourself");
        }
    });
}
