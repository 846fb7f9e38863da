//! `serve`: starts the browser app.

use std::process::{Command, Stdio};

use app::Exit;
use protocol::{Environment, Problem};
use serde_json::json;
use web::{Config, Server};

use super::context::Context;
use crate::args::Serve;
use crate::child;
use crate::console::{Console, DIM, PLAIN, Page};

pub(super) async fn run(cx: &Context, serve: &Serve) -> Result<Exit, Problem> {
    // A mistake in the settings shows now, and not at the first message.
    cx.config()?;
    let config = Config {
        port: serve.port,
        invocation: cx.invocation.clone(),
        platform: cx.platform.clone(),
        child_argument: child::ARGUMENT,
        frontend: cx.frontend(),
    };
    let server = Server::bind(config).await?;
    let signals = cx.signals()?;
    let address = server.address();
    cx.console.result(Page::default().line(PLAIN, &address), &json!({"type": "serving", "url": address}));
    Console::progress(Page::default().line(DIM, "Ctrl-C stops the server. Runs go on without it."));
    if !serve.no_open {
        open_browser(&cx.platform.env, server.ticket()?);
    }
    server.serve_until(signals.interrupt.wait()).await.map(|()| Exit::Done)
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
