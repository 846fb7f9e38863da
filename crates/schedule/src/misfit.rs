//! Why an event cannot be part of a run.

use protocol::Problem;

/// The event contradicts the run's state, which is a bug in whatever made it. Steps are given by their numbers, from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("the run has started already")]
    AlreadyStarted,
    #[error("the run has no step {0}")]
    UnknownStep(u32),
    #[error("step {0} has not been started")]
    StepNotStarted(u32),
    #[error("no step is under way")]
    NoCurrentStep,
    #[error("the step under way is not at sprint {0}")]
    WrongSprint(u32),
    #[error("step {0} has no finished change that the gate let through")]
    NoCandidate(u32),
    #[error("step {0} has not asked for permission")]
    NoPermissionAsked(u32),
    #[error("the steps have not been judged together")]
    NoFinalCheck,
    #[error("the run has no child called {0}")]
    UnknownChild(String),
    #[error("the child {0} has not finished")]
    ChildNotFinished(String),
    #[error("nobody is searching for the tests' set-up")]
    NoSetUpSearch,
    #[error("no feedback is open")]
    NoOpenFeedback,
}

impl From<Misfit> for Problem {
    fn from(misfit: Misfit) -> Self {
        Self::fault(format!("an event was not stored, because it does not fit the run: {misfit}"))
    }
}
