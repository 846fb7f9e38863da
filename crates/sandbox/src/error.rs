//! Why a sandbox could not do its job, and what a person can do about it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::shell::quote;

pub(crate) const WITHOUT_SANDBOX: &str = "Or pass `--sandbox none` to run commands with your own rights.";

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("bubblewrap (`bwrap`) is not on PATH")]
    Missing,
    #[error("this system does not let bubblewrap create its namespaces: {why}")]
    NamespacesRefused {
        why: String,
        /// The program's real path, by which AppArmor knows it.
        bwrap: PathBuf,
    },
    /// A container engine, an image or Seatbelt is missing, or cannot do what is asked.
    #[error("{problem}")]
    Unavailable { problem: String, remedy: String },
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
                format!("Install it: `sudo apt install bubblewrap` (or `dnf install`, `pacman -S`). {WITHOUT_SANDBOX}")
            }
            Self::Missing => {
                format!("It needs Linux. Pass `--sandbox seatbelt` or `--sandbox docker`. {WITHOUT_SANDBOX}")
            }
            Self::NamespacesRefused { bwrap, .. } => format!(
                "On Ubuntu 24.04 and later, give bwrap an AppArmor profile:\n{}\nElsewhere, check the sysctls \
                 user.max_user_namespaces and kernel.unprivileged_userns_clone. A container must allow user \
                 namespaces. {WITHOUT_SANDBOX}",
                apparmor_commands(bwrap)
            ),
            Self::Unavailable { remedy, .. } => remedy.clone(),
            Self::Start(_) => format!("Check that `bwrap --unshare-all --ro-bind / / true` works. {WITHOUT_SANDBOX}"),
            Self::Busy(_) => "Wait for the other run to end, or stop it.".into(),
            Self::DiskFull(_) => "Free some space (`devagent clean` removes old runs), then try again.".into(),
            Self::BadCommand(_) | Self::Io(_) => return None,
        })
    }

    pub(crate) fn unavailable(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Unavailable { problem: problem.into(), remedy: remedy.into() }
    }

    /// Reads the cause from what a failed start wrote to its standard error.
    pub(crate) fn from_error_output(error_output: &str) -> Self {
        let error_output = error_output.trim().to_owned();
        if error_output.contains("No space left on device") {
            Self::DiskFull(error_output)
        } else if error_output.is_empty() {
            Self::Start("it gave no reason".into())
        } else {
            Self::Start(error_output)
        }
    }
}

/// Each command is one line, so that it can be pasted however it is indented.
fn apparmor_commands(bwrap: &Path) -> String {
    let head = format!("profile bwrap \"{}\" flags=(unconfined) {{", bwrap.display());
    format!(
        "  printf '%s\\n' 'abi <abi/4.0>,' {} '  userns,' '}}' | sudo tee /etc/apparmor.d/bwrap\n  \
         sudo apparmor_parser -r /etc/apparmor.d/bwrap",
        String::from_utf8_lossy(&quote(head.as_bytes()))
    )
}

impl From<io::Error> for SandboxError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull(error.to_string()),
            _ => Self::Io(error),
        }
    }
}
