//! The errors of a repository, each with its remedy.

use std::io;
use std::path::PathBuf;

use protocol::text::some_of;

pub type Result<T, E = RepoError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum RepoError {
    #[error("git is not installed, or not on PATH")]
    NoGit,
    #[error("{purpose} takes git {least} or later, and this is {found}")]
    OldGit { purpose: &'static str, least: String, found: String },
    #[error("{} is not inside a git checkout", .0.display())]
    NotARepository(PathBuf),
    #[error("{} is a bare repository, which has no files to work on", .0.display())]
    Bare(PathBuf),
    #[error("git does not trust the repository at {}, because another user owns it", .0.display())]
    Untrusted(PathBuf),
    #[error("the repository has no revision `{0}`")]
    UnknownRevision(String),
    #[error("a merge is in progress, with conflicts in {}", some_of(.0, 5))]
    Unmerged(Vec<String>),
    #[error("`{0}` cannot be a path in a repository")]
    BadPath(String),
    #[error("{} is more than {limit} folders deep", .path.display())]
    TooDeep { path: PathBuf, limit: usize },
    #[error("{0} was saved while devagent was replacing it")]
    Saved(String),
    #[error("another program has {0} open for writing")]
    OpenElsewhere(String),
    #[error("another `apply` or `undo` is under way in this checkout")]
    Busy,
    #[error("git {command} failed: {message}")]
    Git { command: String, message: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl RepoError {
    pub fn remedy(&self) -> Option<String> {
        let remedy = match self {
            Self::NoGit => "Install git 2.34 or later, for example with `sudo apt install git`.",
            Self::OldGit { .. } => {
                "Install a newer git. On Ubuntu: `sudo add-apt-repository ppa:git-core/ppa && sudo apt install git`."
            }
            Self::Git { message, .. } if message.contains("promisor remote") => {
                "This partial clone lacks a file that is needed. Try again when its remote can be reached."
            }
            Self::NotARepository(_) => "Change to your project's folder, or run `git init` there.",
            Self::Bare(_) => "Make a checkout with `git clone`, and work there.",
            Self::Untrusted(_) => "If you trust it, run `git status` there and add the exception that git suggests.",
            Self::UnknownRevision(_) => "Check the name with `git log --oneline --all`, or fetch it first.",
            Self::Unmerged(_) => "Resolve the conflicts and `git add` the files, or abort the merge.",
            Self::TooDeep { .. } => "Remove that folder, or list it in .gitignore.",
            Self::Saved(_) => "Your save is kept. Try again when nothing is writing to that file.",
            Self::OpenElsewhere(_) => "Close it there, and try again.",
            Self::Busy => "Wait for it to end, and try again.",
            _ if self.is_full_disk() => "Free some disk space and try again.",
            Self::Io(error) if error.kind() == io::ErrorKind::PermissionDenied => "Check that path's permissions.",
            Self::Io(error) if error.kind() == io::ErrorKind::TimedOut => "Check the connection, and try again.",
            Self::Io(error) if matches!(error.kind(), io::ErrorKind::ResourceBusy | io::ErrorKind::CrossesDevices) => {
                "A file that is a mount of its own cannot be replaced. Unmount it, or mount its folder instead."
            }
            Self::BadPath(_) | Self::Git { .. } | Self::Io(_) => return None,
        };
        Some(remedy.to_owned())
    }

    /// Whether the request was at fault, as opposed to the machine.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::NotARepository(_) | Self::Bare(_) | Self::Untrusted(_) | Self::UnknownRevision(_) | Self::Unmerged(_)
        )
    }

    fn is_full_disk(&self) -> bool {
        match self {
            Self::Io(error) => matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded),
            Self::Git { message, .. } => {
                // Git gives no cause when a checkout runs out of room.
                let signs = ["No space left", "quota exceeded", "Out of diskspace", "unable to write file"];
                signs.iter().any(|sign| message.contains(sign))
            }
            _ => false,
        }
    }
}

impl From<RepoError> for protocol::Problem {
    fn from(error: RepoError) -> Self {
        let problem = if error.is_usage() { Self::usage(&error) } else { Self::fault(&error) };
        Self { remedy: error.remedy(), ..problem }
    }
}
