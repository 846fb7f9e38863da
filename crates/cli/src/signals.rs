//! Ctrl-C, `kill` and a closed terminal all interrupt the work in the same tidy way.

use std::cell::Cell;
use std::rc::Rc;
use std::task::Poll;

use app::Interrupt;
use protocol::Problem;
use tokio::signal::unix::{SignalKind, signal};

pub struct Signals {
    pub interrupt: Rc<Interrupt>,
    is_terminated: Rc<Cell<bool>>,
}

impl Signals {
    /// From here on a signal no longer ends the process, so it cannot cut a write to the user's files in half.
    pub fn catch() -> Result<Self, Problem> {
        let catch = |kind| signal(kind).map_err(Problem::fault);
        let mut ctrl_c = catch(SignalKind::interrupt())?;
        let mut terminating = vec![catch(SignalKind::terminate())?];
        if !is_hangup_ignored() {
            terminating.push(catch(SignalKind::hangup())?);
        }
        let is_terminated = Rc::new(Cell::new(false));
        let terminated = Rc::clone(&is_terminated);
        let interrupt = Interrupt::new(move |task| {
            if terminating.iter_mut().any(|signal| signal.poll_recv(task).is_ready()) {
                terminated.set(true);
                return Poll::Ready(());
            }
            ctrl_c.poll_recv(task).map(drop)
        });
        Ok(Self { interrupt: Rc::new(interrupt), is_terminated })
    }

    /// Whether a signal has come that ends a chat too, and not only its work.
    pub fn is_terminated(&self) -> bool {
        self.is_terminated.get()
    }
}

/// Whether the process was started with SIGHUP ignored, as `nohup` does.
#[expect(unsafe_code, reason = "neither std nor tokio can ask how a signal is handled")]
fn is_hangup_ignored() -> bool {
    // SAFETY: All zeroes are a valid `sigaction`, and with no new action the call only writes the old one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
