//! How a front end stops the work under way.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Context, Poll};

use protocol::Problem;
use tokio::sync::Notify;

use crate::exit::Exit;

/// Why work ended before its result.
#[derive(Debug)]
pub enum Abort {
    Interrupted,
    Problem(Problem),
}

impl Abort {
    /// An interruption is no error, so it becomes an exit.
    pub fn into_exit(self) -> Result<Exit, Problem> {
        match self {
            Self::Interrupted => Ok(Exit::Interrupted),
            Self::Problem(problem) => Err(problem),
        }
    }
}

impl<E: Into<Problem>> From<E> for Abort {
    fn from(error: E) -> Self {
        Self::Problem(error.into())
    }
}

type Source = dyn FnMut(&mut Context<'_>) -> Poll<()>;

/// A source of interruptions, such as Ctrl-C. Each interruption is taken by one waiter, and is kept until there is one.
pub struct Interrupt {
    source: RefCell<Box<Source>>,
    raised: Notify,
}

impl Interrupt {
    /// The waiting task polls `source` itself, so an interruption is never seen later than the failure that it caused.
    pub fn new(source: impl FnMut(&mut Context<'_>) -> Poll<()> + 'static) -> Self {
        Self { source: RefCell::new(Box::new(source)), raised: Notify::new() }
    }

    pub fn raise(&self) {
        self.raised.notify_one();
    }

    pub async fn wait(&self) {
        tokio::select! {
            () = self.raised.notified() => {}
            () = poll_fn(|task| self.source.borrow_mut()(task)) => {}
        }
    }

    /// Does the work unless an interruption comes first.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Abort> {
        let result = tokio::select! {
            biased;
            () = self.wait() => return Err(Abort::Interrupted),
            result = work => result,
        };
        // Ctrl-C also reaches git, whose death may be seen sooner than the signal.
        if result.is_err() && tokio::time::timeout(engine::SIGNAL_DELAY, self.wait()).await.is_ok() {
            return Err(Abort::Interrupted);
        }
        Ok(result?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_interruption_waits_for_the_next_work_and_ends_only_that() {
        let interrupt = Interrupt::new(|_| Poll::Pending);
        interrupt.raise();
        assert!(matches!(interrupt.guard(async { Ok(1) }).await, Err(Abort::Interrupted)));
        assert!(matches!(interrupt.guard(async { Ok(2) }).await, Ok(2)));
    }

    #[tokio::test]
    async fn a_failure_that_comes_with_an_interruption_counts_as_that() {
        let interrupt = Interrupt::new(|_| Poll::Pending);
        let killed = async {
            interrupt.raise();
            Err::<(), _>(Problem::fault("git was killed"))
        };
        assert!(matches!(interrupt.guard(killed).await, Err(Abort::Interrupted)));
    }
}
