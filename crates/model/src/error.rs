//! Why a call brought no reply, as the caller sees it.

use protocol::Problem;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("the model cannot call tools: {0}")]
    NoTools(String),
    #[error("the conversation no longer fits the model's context: {0}")]
    Overflow(String),
    /// The server refuses the request's pictures, and may answer without them.
    #[error("{cause}")]
    NoImages { cause: String, remedy: String },
    /// Retries are spent, or would not help.
    #[error("{cause}")]
    Failed { cause: String, remedy: String },
}

impl From<ModelError> for Problem {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Failed { cause, remedy } | ModelError::NoImages { cause, remedy } => {
                Self::fault(cause).with_remedy(remedy)
            }
            ModelError::NoTools(_) | ModelError::Overflow(_) => {
                Self::fault(error).with_remedy("Choose another model with --model, or load it with a larger context.")
            }
        }
    }
}
