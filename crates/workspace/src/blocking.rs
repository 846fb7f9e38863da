//! Keeps work that blocks, such as a checkout, off the async thread.

use std::sync::mpsc;

/// Runs the work on the blocking pool.
///
/// If the future is dropped early, the drop waits for the work to end. Otherwise a checkout could still be writing to
/// a folder that its owner has already removed or given to someone else.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (running, ended) = mpsc::channel();
    let _wait = WaitOnDrop(ended);
    let task = tokio::task::spawn_blocking(move || {
        let _running = running;
        work()
    });
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The pool cancels a task only when the runtime shuts down, which drops this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Nothing is ever sent on this channel. It closes when the work ends.
struct WaitOnDrop(mpsc::Receiver<()>);

impl Drop for WaitOnDrop {
    fn drop(&mut self) {
        let _ = self.0.recv();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, mpsc};
    use std::time::Duration;

    use super::unblock;

    #[tokio::test]
    async fn other_futures_go_on_while_the_work_blocks() {
        let (sender, receiver) = mpsc::channel();
        let work = unblock(move || receiver.recv_timeout(Duration::from_secs(10)));
        let (received, ()) = tokio::join!(biased; work, async { sender.send(7).unwrap() });
        assert_eq!(received, Ok(7));
    }

    #[tokio::test]
    async fn dropping_the_future_waits_for_the_work() {
        let has_ended = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_ended);
        let work = unblock(move || {
            std::thread::sleep(Duration::from_millis(100));
            flag.store(true, Ordering::SeqCst);
        });
        let _ = tokio::time::timeout(Duration::from_millis(1), work).await;
        assert!(has_ended.load(Ordering::SeqCst));
    }
}
