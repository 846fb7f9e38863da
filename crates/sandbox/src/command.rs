//! A command, and what came of it.

use std::fmt;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// A script for bash (sh if there is none), run in the worktree's root.
#[derive(Clone, Debug)]
pub struct Command {
    pub script: String,
    /// These variables override the sandbox's own.
    pub env: Vec<(String, String)>,
    pub timeout: Duration,
    /// Cancelling this ends the command as its timeout would, for a limit that is not known when it starts.
    pub time_is_up: CancellationToken,
    /// How much output to keep. The same number caps the lines: one for every 40 bytes, and at least 20.
    pub keep_bytes: usize,
    /// Whether the command runs the project's tests, which must find the user's own terminal, colour and editor
    /// variables. Colour is still removed from the output.
    pub is_check: bool,
}

impl Command {
    /// A command with two minutes to run, of which 16,000 bytes of output are kept.
    pub fn new(script: impl Into<String>) -> Self {
        Self {
            script: script.into(),
            env: Vec::new(),
            timeout: Duration::from_mins(2),
            time_is_up: CancellationToken::new(),
            keep_bytes: 16_000,
            is_check: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    /// Standard output and error, merged. When it is too long, a notice replaces its middle.
    pub text: String,
    pub end: End,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Death by signal `n` is `128 + n`.
    Exited(i32),
    TimedOut,
    OutOfMemory,
    TooManyProcesses,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exit status {status}"),
            Self::TimedOut => f.write_str("killed at the time limit"),
            Self::OutOfMemory => f.write_str("killed at the memory limit"),
            Self::TooManyProcesses => f.write_str("killed at the limit on processes"),
        }
    }
}

/// The end of a command that got SIGKILL.
pub(crate) const KILLED: End = End::Exited(128 + 9);
