//! Why the gate could not judge. A bad change is never an error: it gets a verdict.

use protocol::{Problem, Request};
use repo::RepoError;
use sandbox::SandboxError;
use workspace::{Fault, FaultKind, WorkspaceError};

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    /// Git, the sandbox or the settings failed. The workspace's faults become [`GateError::Environment`] instead.
    #[error(transparent)]
    Workspace(WorkspaceError),
    /// The checks cannot run here, whatever the code.
    #[error("{cause}")]
    Environment {
        kind: FaultKind,
        cause: String,
        remedy: String,
        /// The request for an install that could fix the fault.
        request: Option<Box<Request>>,
    },
    /// The project has tests, and no command that was found for them works. The cause lists what was tried.
    #[error("{cause}")]
    NoSetUp { cause: String, remedy: String },
}

pub(crate) type Result<T> = std::result::Result<T, GateError>;

impl GateError {
    /// Makes the error for a check's command that the fault keeps from running.
    pub(crate) fn cannot_run(command: &str, fault: Fault) -> Self {
        Fault { cause: format!("`{command}` cannot run here: {}", fault.cause), ..fault }.into()
    }
}

impl From<Fault> for GateError {
    fn from(Fault { kind, cause, remedy }: Fault) -> Self {
        Self::Environment { kind, cause, remedy, request: None }
    }
}

impl From<WorkspaceError> for GateError {
    fn from(error: WorkspaceError) -> Self {
        match error {
            WorkspaceError::Fault(fault) => fault.into(),
            error => Self::Workspace(error),
        }
    }
}

impl From<RepoError> for GateError {
    fn from(error: RepoError) -> Self {
        Self::Workspace(error.into())
    }
}

impl From<SandboxError> for GateError {
    fn from(error: SandboxError) -> Self {
        Self::Workspace(error.into())
    }
}

impl From<std::io::Error> for GateError {
    fn from(error: std::io::Error) -> Self {
        Self::Workspace(error.into())
    }
}

impl From<GateError> for Problem {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Workspace(error) => error.into(),
            GateError::Environment { cause, remedy, request, .. } => {
                Self { request, ..Self::fault(cause).with_remedy(remedy) }
            }
            GateError::NoSetUp { cause, remedy } => Self::fault(cause).with_remedy(remedy),
        }
    }
}
