//! A person's commands. They go straight to the run if nothing drives it, and otherwise wait for its driver.

use std::time::{Duration, Instant};

use ledger::{LedgerError, Tray};
use plan::MAX_GOAL_BYTES;
use protocol::text::headline;
use protocol::{Cause, Command, Event, Problem, RunId};

use crate::journal::Journal;
use crate::pool::Call;
use crate::runs::Engine;

/// How long a driver whose run has stopped is given to let go of it.
const WINDING_DOWN: Duration = Duration::from_secs(3);

/// Which commands are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mail {
    /// Only where an agent is about to hear it, so that no run ends with it unheard.
    Steering,
    AllButSteering,
    /// Those about its children, which cannot wait for the end of its own job.
    Nodes,
    All,
}

impl Mail {
    fn takes(self, command: &Command) -> bool {
        let is_steering = matches!(command, Command::Steer { .. } | Command::Attach { .. } | Command::Message { .. });
        match self {
            Self::Steering => is_steering,
            Self::AllButSteering => !is_steering,
            Self::Nodes => matches!(command, Command::CancelNode { .. }),
            Self::All => true,
        }
    }
}

impl Engine {
    /// The run's journal if this process is now its driver, and `None` if another has the command.
    pub fn send(&self, id: &RunId, command: &Command) -> Result<Option<Journal<'_>>, Problem> {
        if matches!(command, Command::Steer { text } | Command::Answer { text, .. } if text.len() > MAX_GOAL_BYTES) {
            return Err(crate::start::too_long());
        }
        if let Some(journal) = self.take_if_free(id)? {
            journal.obey(command.clone())?;
            return Ok(Some(journal));
        }
        schedule::obey(&self.replay(id)?, command.clone())?;
        let command = crate::masking::masked(self.repo.secrets(), command.clone())?;
        let letter = self.ledger().post(id, Tray::Inbox, &serde_json::to_string(&command).map_err(Problem::fault)?)?;
        // A driver reads its inbox after it has stored its stop, so only one that has stopped can miss the letter.
        let began = Instant::now();
        while self.replay(id)?.stop.is_some() && began.elapsed() < WINDING_DOWN {
            if self.ledger().letters(id, Tray::Inbox)?.iter().all(|it| it.id != letter) {
                break;
            }
            if let Some(journal) = self.take_if_free(id)? {
                journal.read_inbox(Mail::All)?;
                return Ok(Some(journal));
            }
        }
        Ok(None)
    }

    fn take_if_free(&self, id: &RunId) -> Result<Option<Journal<'_>>, Problem> {
        let lock = self.ledger().lock(id);
        match lock {
            Err(LedgerError::Held { .. }) => Ok(None),
            lock => {
                let lock = lock?;
                Ok(Some(Journal::new(self, id.clone(), self.replay_root(id)?, lock, None)))
            }
        }
    }
}

impl Journal<'_> {
    pub fn obey(&self, command: Command) -> Result<(), Problem> {
        let events = schedule::obey(&self.run(), command)?;
        self.record_all(events, None)
    }

    pub(crate) fn read_inbox(&self, mail: Mail) -> Result<(), Problem> {
        if let Some(uplink) = &self.engine.uplink {
            return uplink.call(self, Call::Listen);
        }
        self.inherit()?;
        for (letter, command) in self.commands()? {
            if mail.takes(&command) {
                let is_asking = matches!(self.run().awaits(), Some(Cause::Route | Cause::Detail | Cause::SetUp));
                let events = match command {
                    // It was sent before the question was shown, so it is no answer to that.
                    Command::Steer { text } if is_asking => Ok(vec![Event::Steered { text }]),
                    command => schedule::obey(&self.run(), command),
                };
                let too_late =
                    |problem: Problem| format!("a command came too late: {}", headline(&problem.message, 200));
                self.record_all(events.unwrap_or_else(|it| vec![Event::Noted { text: too_late(it) }]), Some(letter))?;
            }
        }
        Ok(())
    }

    /// Ends when a person has cancelled the run.
    pub(crate) async fn cancellation(&self) {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            if self.is_cancelled() {
                return;
            }
        }
    }

    /// Whether a `cancel` waits in the inbox.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.commands().is_ok_and(|commands| commands.iter().any(|(_, command)| *command == Command::Cancel))
    }

    /// One that a newer devagent sent is left for a driver that can read it.
    fn commands(&self) -> Result<Vec<(i64, Command)>, Problem> {
        let letters = self.engine.ledger().letters(&self.id, Tray::Inbox)?;
        Ok(letters.iter().filter_map(|letter| Some((letter.id, serde_json::from_str(&letter.body).ok()?))).collect())
    }
}
