//! Keeps work that blocks, such as a checkout, off the async thread.

use std::sync::mpsc;

/// Runs the work on the blocking pool.
///
/// If the future is dropped early, the drop waits for the work to end, and drops its value. Otherwise a checkout or a
/// sandbox could still be using a folder that its owner has already removed or given to someone else.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    let pending = WaitOnDrop(receiver);
    let task = tokio::task::spawn_blocking(move || drop(sender.send(work())));
    if let Err(Ok(panic)) = task.await.map_err(tokio::task::JoinError::try_into_panic) {
        std::panic::resume_unwind(panic);
    }
    let value = pending.0.recv();
    match value {
        Ok(value) => value,
        // The pool cancels a task only when the runtime shuts down, which drops this future too.
        Err(_) => std::future::pending().await,
    }
}

/// The channel carries the work's value, and closes when the work ends.
struct WaitOnDrop<T>(mpsc::Receiver<T>);

impl<T> Drop for WaitOnDrop<T> {
    fn drop(&mut self) {
        drop(self.0.recv());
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
