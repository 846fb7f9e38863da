//! Why a sandbox could not do its job, and what a person can do about it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

const WITHOUT: &str = "Or pass `--sandbox none` to run commands with your own rights.";

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("bubblewrap (`bwrap`) is not on PATH")]
    Missing,
    #[error("this system does not let bubblewrap create its namespaces: {0}")]
    NamespacesRefused(String),
    #[error("the sandbox did not start: {0}")]
    Start(String),
    #[error("another sandbox is still using {}", .0.display())]
    Busy(PathBuf),
    #[error("the command cannot be run: {0}")]
    BadCommand(String),
    #[error("the disk is full: {0}")]
    DiskFull(String),
    #[error(transparent)]
    Io(io::Error),
}

impl SandboxError {
    pub fn remedy(&self) -> Option<String> {
        Some(match self {
            Self::Missing if cfg!(target_os = "linux") => {
                format!("Install it: `sudo apt install bubblewrap` (or `dnf install`, `pacman -S`). {WITHOUT}")
            }
            Self::Missing => "It needs Linux. Pass `--sandbox none` to run commands with your own rights.".into(),
            Self::NamespacesRefused(_) => format!(
                "On Ubuntu 24.04 and later, AppArmor needs a profile that lets bwrap use `userns` (docs/sandbox.md \
                 has one). Elsewhere, check the sysctls user.max_user_namespaces and \
                 kernel.unprivileged_userns_clone. A container must allow user namespaces. {WITHOUT}"
            ),
            Self::Start(_) => format!("Check that `bwrap --unshare-all --ro-bind / / true` works. {WITHOUT}"),
            Self::Busy(_) => "Wait for the other run to end, or stop it.".into(),
            Self::DiskFull(_) => "Free some space (`devagent clean` removes old runs), then try again.".into(),
            Self::BadCommand(_) | Self::Io(_) => return None,
        })
    }

    /// Reads the cause from what a failed start wrote to its standard error.
    pub(crate) fn from_complaint(complaint: &str) -> Self {
        const REFUSALS: [&str; 6] =
            ["new namespace", "user namespace", "uid map", "RTM_NEW", "make / slave", "mount proc"];
        let complaint = complaint.trim().to_owned();
        if REFUSALS.iter().any(|words| complaint.contains(words)) {
            Self::NamespacesRefused(complaint)
        } else if complaint.contains("No space left on device") {
            Self::DiskFull(complaint)
        } else if complaint.is_empty() {
            Self::Start("it gave no reason".into())
        } else {
            Self::Start(complaint)
        }
    }
}

impl From<io::Error> for SandboxError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull(error.to_string()),
            _ => Self::Io(error),
        }
    }
}
