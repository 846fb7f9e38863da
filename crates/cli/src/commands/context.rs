//! What this process was started with.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use app::config::{Config, Invocation, Platform};
use app::{App, Frontend, Request};
use protocol::{Environment, Problem};

use crate::console::Console;
use crate::flags::Flags;
use crate::signals::Signals;
use crate::terminal::Terminal;
use crate::traces;

pub(super) struct Context {
    pub flags: Flags,
    /// The flags, as the app takes them.
    pub invocation: Invocation,
    pub platform: Platform,
    pub console: Console,
    pub terminal: Arc<Terminal>,
    signals: OnceCell<Signals>,
}

impl Context {
    pub fn new(flags: Flags, env: Environment, console: Console) -> Result<Self, Problem> {
        let tracer = traces::tracer(&env, Console::note);
        let platform = Platform::new(env, crate::program(), tracer)?;
        let terminal = Arc::new(Terminal::new(console, platform.clone()));
        Ok(Self { invocation: flags.invocation(), flags, platform, console, terminal, signals: OnceCell::new() })
    }

    /// Signals are caught from the first call on. Until then, they end the process.
    pub fn signals(&self) -> Result<&Signals, Problem> {
        if let Some(signals) = self.signals.get() {
            return Ok(signals);
        }
        let signals = Signals::catch()?;
        Ok(self.signals.get_or_init(|| signals))
    }

    pub fn frontend(&self) -> Arc<dyn Frontend> {
        self.terminal.clone()
    }

    /// Reads the user's settings.
    pub fn config(&self) -> Result<Config, Problem> {
        Config::load(self.invocation.clone(), self.platform.clone())
    }

    /// Opens the app for that request, or without one for a chat.
    pub fn open_app(&self, request: Option<&Request>) -> Result<App, Problem> {
        let interrupt = Rc::clone(&self.signals()?.interrupt);
        App::open(self.invocation.clone(), self.platform.clone(), self.frontend(), interrupt, request)
    }
}
