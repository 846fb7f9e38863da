//! What can go wrong, and the remedy for each.

use std::fmt::Display;
use std::io;

use model::ModelError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is damaged or incomplete: {0}")]
    Damaged(String),
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{cause}")]
    Unavailable { cause: String, remedy: &'static str },
    #[error("its chat template failed: {0}")]
    Template(#[from] minijinja::Error),
    #[error("the prompt needs more than the {0} tokens that it holds")]
    Overflow(usize),
    #[error("the work was stopped")]
    Stopped,
}

impl Error {
    /// Keeps the first line alone, because candle appends a backtrace.
    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string().lines().next().unwrap_or_default().to_owned())
    }

    pub(crate) fn unavailable(cause: impl Into<String>, remedy: &'static str) -> Self {
        Self::Unavailable { cause: cause.into(), remedy }
    }

    /// `files` is where a fresh start would repair damage.
    pub(crate) fn report(self, name: &str, files: impl Display) -> ModelError {
        let remedy = match &self {
            Self::Overflow(_) => return ModelError::Overflow(self.to_string()),
            Self::Io(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                "Free some disk space, then try again; a download carries on where it stopped.".to_owned()
            }
            Self::Io(_) => "Check that the path exists and that you have permission to use it.".to_owned(),
            Self::Damaged(_) => format!("Remove {files} and get the model afresh."),
            Self::Unsupported(_) | Self::Template(_) => {
                "Choose a Llama, Qwen2 or Qwen3 chat model, or serve this one with llama.cpp or Ollama.".to_owned()
            }
            Self::Unavailable { remedy, .. } => (*remedy).to_owned(),
            Self::Stopped => "Try again.".to_owned(),
        };
        ModelError::Failed { cause: format!("cannot run the model {name}: {self}"), remedy }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::damaged(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_names_the_file_and_the_remedy() {
        let error = Error::from(fs_err::write("/dev/full", "weights").unwrap_err());
        let ModelError::Failed { cause, remedy } = error.report("a/b", "here") else { panic!("not a failure") };
        assert!(cause.contains("/dev/full") && remedy.contains("disk space"), "{cause} {remedy}");
    }
}
