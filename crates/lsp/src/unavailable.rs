//! Why there is no answer.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("there is no language server for {0}, only for Python, Rust, JavaScript and TypeScript")]
    NoServer(String),
    #[error("{server} is not installed where commands run. Install it: `{install}`")]
    NotInstalled { server: &'static str, install: &'static str },
    /// The file, the line or the name is not there.
    #[error("{0}")]
    BadQuestion(String),
    #[error("the language server cannot be started: {0}")]
    Sandbox(String),
    /// The server is kept, and may answer later.
    #[error("{server} did not answer in time, and is still {work}")]
    Busy { server: &'static str, work: &'static str },
    /// The server is kept, and may answer other questions.
    #[error("{server} could not answer: {why}")]
    Refused { server: &'static str, why: String },
    /// The server was stopped.
    #[error("{server} {fault}")]
    Failed { server: &'static str, fault: Fault },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("did not answer in time")]
    Timeout,
    /// The text is the last that the server printed.
    #[error("died{}{}", if .0.is_empty() { "" } else { ": " }, .0)]
    Died(String),
    #[error("would not start: {0}")]
    InitializeFailed(String),
    #[error("sent too much")]
    TooMuchOutput,
    #[error("sent something that is not the language server protocol")]
    BadMessage,
}

impl Unavailable {
    /// The part that a server wrote.
    pub(crate) fn server_text(&mut self) -> Option<&mut String> {
        match self {
            Self::Refused { why, .. } | Self::Failed { fault: Fault::Died(why) | Fault::InitializeFailed(why), .. } => {
                Some(why)
            }
            _ => None,
        }
    }
}

impl From<workspace::WorkspaceError> for Unavailable {
    fn from(error: workspace::WorkspaceError) -> Self {
        Self::Sandbox(error.to_string())
    }
}
