//! Why the gate could not judge. A bad change is never one of these: that is a verdict.

use protocol::{Problem, Request};
use repo::RepoError;
use sandbox::SandboxError;

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error(transparent)]
    Repo(#[from] RepoError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("devagent.toml cannot be used: {0}")]
    Settings(String),
    /// The checks cannot run here, whatever the code.
    #[error("{cause}")]
    Environment {
        cause: String,
        remedy: String,
        /// An install that could mend it.
        request: Option<Box<Request>>,
    },
    /// The project has tests, and no command that was found for them works. The cause lists what was tried.
    #[error("{cause}")]
    NoSetUp { cause: String, remedy: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, GateError>;

impl From<GateError> for Problem {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Repo(error) => error.into(),
            GateError::Sandbox(error) => Self { remedy: error.remedy(), ..Self::fault(error) },
            GateError::Settings(_) => Self::usage(error).with_remedy(
                "Mend that file. It is read from the base, so for `verify` commit it there first. It may set checks, prepare, lint, min_coverage, timeout_seconds, memory_mb, \
                 processes and cpus; models and permissions come only from flags, DEVAGENT_* variables and your own config.toml.",
            ),
            GateError::Environment { cause, remedy, request } => Self { request, ..Self::fault(cause).with_remedy(remedy) },
            GateError::NoSetUp { cause, remedy } => Self::fault(cause).with_remedy(remedy),
            GateError::Io(error) => GateError::Sandbox(error.into()).into(),
        }
    }
}
