//! The diagnostic log, which `-v` or `DEVAGENT_LOG` turns on. It goes to standard error.

use std::io::{self, Write};

use protocol::{Environment, Problem};
use secrets::Secrets;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::console::{Console, DIM, Page};

const VARIABLE: &str = "DEVAGENT_LOG";

/// Masks each line and makes it inert. Code that logs a project's text has masked the project's own secrets already.
struct MaskedWriter(Secrets);

impl Write for MaskedWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        Console::progress(Page::default().line(DIM, self.0.masked(text.trim_end())));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `verbosity` counts the `-v` flags, which go before the variable.
pub fn start(verbosity: u8, env: &Environment) -> Result<(), Problem> {
    let wanted = match (verbosity, env.get(VARIABLE)) {
        (0, None) => return Ok(()),
        (0, Some(filter)) => parse(filter)?,
        (1, _) => Targets::new().with_default(Level::DEBUG),
        _ => Targets::new().with_default(Level::TRACE),
    };
    let secrets = Secrets::default();
    for (name, value) in env.iter() {
        secrets.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    // Libraries log whole requests, so only devagent's own crates are heard.
    let own_code = filter_fn(|metadata| metadata.file().is_some_and(|file| file.starts_with("crates/")));
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(move || MaskedWriter(secrets.clone()));
    tracing_subscriber::registry().with(wanted).with(own_code).with(lines).init();
    tracing::debug!(version = env!("CARGO_PKG_VERSION"), "started");
    Ok(())
}

fn parse(filter: &str) -> Result<Targets, Problem> {
    filter.trim().parse().map_err(|error| {
        Problem::usage(format!("{VARIABLE} cannot be read: {error}"))
            .with_remedy("Give a level, such as `debug`, or levels by crate, such as `model=debug,repo=trace`.")
    })
}
