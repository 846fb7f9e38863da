//! Why a project's environment could not be read, or a command could not be started in it.

use protocol::Problem;
use repo::RepoError;
use sandbox::SandboxError;

use crate::fault::Fault;

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error(transparent)]
    Repo(#[from] RepoError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("devagent.toml cannot be used: {0}")]
    Settings(String),
    #[error("{}", .0.cause)]
    Fault(Fault),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, WorkspaceError>;

impl From<Fault> for WorkspaceError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<WorkspaceError> for Problem {
    fn from(error: WorkspaceError) -> Self {
        match error {
            WorkspaceError::Repo(error) => error.into(),
            WorkspaceError::Sandbox(error) => Self { remedy: error.remedy(), ..Self::fault(error) },
            WorkspaceError::Settings(_) => Self::usage(error).with_remedy(
                "Fix that file. It is read from the base, so for `verify` commit it there first. It may set checks, prepare, lint, min_coverage, timeout_seconds, memory_mb, \
                 processes and cpus; models and permissions come only from flags, DEVAGENT_* variables and your own config.toml.",
            ),
            WorkspaceError::Fault(fault) => Self::fault(fault.cause).with_remedy(fault.remedy),
            WorkspaceError::Io(error) => WorkspaceError::Sandbox(error.into()).into(),
        }
    }
}
