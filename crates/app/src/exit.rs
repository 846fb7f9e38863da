//! How a request ended.

use protocol::{ProblemKind, Status};

/// The numbers are the program's documented exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
    Faulted = 4,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Done => Self::Done,
            Status::Failed | Status::Cancelled => Self::Failed,
            Status::Waiting | Status::Running => Self::Waiting,
            Status::Faulted => Self::Faulted,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

impl From<ProblemKind> for Exit {
    fn from(kind: ProblemKind) -> Self {
        match kind {
            ProblemKind::Usage => Self::Usage,
            ProblemKind::Fault => Self::Faulted,
            ProblemKind::Refused => Self::Failed,
            ProblemKind::Waiting => Self::Waiting,
        }
    }
}
