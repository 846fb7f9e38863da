//! The commands that wait for a run's driver. A person sends them, or the run's parent does.

use std::time::Duration;

use ledger::Queue;
use protocol::text::headline;
use protocol::{Cause, Command, Event, Problem};

use super::journal::Journal;

/// How soon a command from another process is noticed.
pub(crate) const POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) struct Inbox<'a> {
    journal: &'a Journal<'a>,
}

/// Which of the waiting commands are carried out. The others stay in the inbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CommandFilter {
    /// Steering is read only where an agent is about to see it, so that no run ends with it unseen.
    Steering,
    AllButSteering,
    /// Commands about children cannot wait for the end of the run's own job.
    AboutChildren,
    All,
}

impl CommandFilter {
    fn admits(self, command: &Command) -> bool {
        let is_steering = matches!(command, Command::Steer { .. } | Command::Attach { .. } | Command::Message { .. });
        match self {
            Self::Steering => is_steering,
            Self::AllButSteering => !is_steering,
            Self::AboutChildren => matches!(command, Command::CancelNode { .. }),
            Self::All => true,
        }
    }
}

impl<'a> Inbox<'a> {
    pub fn of(journal: &'a Journal<'a>) -> Self {
        Self { journal }
    }

    /// Turns the commands into events. One that no longer fits the run becomes a note.
    pub fn read(self, wanted: CommandFilter) -> Result<(), Problem> {
        self.inherit()?;
        for (item, command) in self.waiting()? {
            if wanted.admits(&command) {
                self.journal.record_in_place_of(item, self.events_of(command))?;
            }
        }
        Ok(())
    }

    pub fn has_cancel(self) -> bool {
        self.waiting().is_ok_and(|waiting| waiting.iter().any(|(_, command)| *command == Command::Cancel))
    }

    /// Ends when a person has cancelled the run.
    pub async fn until_cancelled(self) {
        loop {
            tokio::time::sleep(POLL).await;
            if self.has_cancel() {
                return;
            }
        }
    }

    fn events_of(self, command: Command) -> Vec<Event> {
        let run = self.journal.run();
        let is_asking = matches!(run.awaits(), Some(Cause::Route | Cause::Detail | Cause::SetUp));
        match command {
            // The steering was sent before the question was shown, so it is no answer to that.
            Command::Steer { text } if is_asking => vec![Event::Steered { text }],
            command => schedule::command_events(&run, command).unwrap_or_else(|problem| {
                vec![Event::Noted { text: format!("a command came too late: {}", headline(&problem.message, 200)) }]
            }),
        }
    }

    /// Takes over what a person has told the nodes above, their inboxes included.
    fn inherit(self) -> Result<(), Problem> {
        let Some(parent) = self.journal.parent() else { return Ok(()) };
        Inbox::of(parent).read(CommandFilter::Steering)?;
        let events = schedule::tree::inheritance(&self.journal.run(), &parent.run());
        self.journal.record_all(events)
    }

    /// A command that a newer devagent sent is left for a driver that can read it.
    fn waiting(self) -> Result<Vec<(i64, Command)>, Problem> {
        let items = Queue::Inbox.items(&self.journal.engine().ledger(), self.journal.id())?;
        Ok(items.iter().filter_map(|item| Some((item.id, serde_json::from_str(&item.body).ok()?))).collect())
    }
}
