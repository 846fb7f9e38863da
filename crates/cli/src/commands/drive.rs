//! Drives a run in this process, puts its questions to the person at the terminal, and reports how it ended.

use engine::{Crew, Journal, OnConflict, RunView};
use memory::Memory;
use protocol::{Command, Event, Grant, ModelChoice, Problem, Status, Stop, StopReason};

use super::{Session, Signals, tell};
use crate::console::Console;
use crate::exit::Exit;
use crate::models::without_secrets;
use crate::render;

impl Session {
    pub(super) fn memory_of_runs(&self) -> Result<Option<Memory>, Problem> {
        (self.settings.memory.enabled != Some(false)).then(|| self.models().memory()).transpose()
    }

    pub(super) fn crew(&self, first: &ModelChoice) -> Result<Crew<'_>, Problem> {
        let memory = self.memory_of_runs()?;
        Ok(Crew { chats: self.models().chats(first.clone()), kit: self.settings.kit(&self.env, self.home.join("index")), memory })
    }

    /// The model that a run goes on with, and the event that tells it what the flags have changed.
    pub(super) async fn terms(&self, journal: &Journal<'_>) -> Result<(ModelChoice, Event), Problem> {
        let (spec, models) = (journal.run().spec.clone(), self.models());
        self.refuse_new_terms(&spec.options)?;
        let first = models.choose(Some(&spec.model)).await?;
        // A run that moves to a paid provider gets its cap.
        let max_cost = self.flags.max_cost.or(models.cap([&first]).filter(|_| spec.options.max_cost.is_none()));
        let model = Some(without_secrets(&first)).filter(|model| *model != spec.model);
        Ok((
            first,
            Event::Resumed { model, max_tokens: self.flags.max_tokens, max_cost, allow: self.flags.options().allow },
        ))
    }

    /// After a command that has set the run going again.
    pub(super) async fn drive_on(&self, journal: Journal<'_>, signals: &mut Signals) -> Result<Exit, Problem> {
        let (model, resumed) = self.terms(&journal).await?;
        if resumed != (Event::Resumed { model: None, max_tokens: None, max_cost: None, allow: Vec::new() }) {
            journal.resume(resumed)?;
        }
        self.drive(journal, &model, &self.crew(&model)?, signals).await
    }

    pub(super) async fn drive<'a>(
        &'a self,
        mut journal: Journal<'a>,
        model: &ModelChoice,
        crew: &Crew<'_>,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        if self.flags.detach && journal.run().stop.is_none() {
            return self.detach(journal, model).await;
        }
        loop {
            let stop = journal.drive(crew, signals.next()).await;
            let exit = self.conclude(&journal, &stop);
            if stop.status() != Status::Waiting || self.flags.yes || !self.console.can_ask() {
                return Ok(exit);
            }
            // While the question stands, it can be answered from elsewhere too.
            let (id, step) = (journal.id.clone(), tell::waiting_step(&journal.run()));
            drop(journal);
            let command = tokio::select! {
                () = signals.next() => return Ok(Exit::Interrupted),
                command = ask(stop.reason, step, self.engine.person()) => command,
            };
            let Some(command) = command else { return Ok(exit) };
            match self.engine.send(&id, &command)? {
                Some(taken) => journal = taken,
                None => return Ok(self.passed_on(&id)),
            }
        }
    }

    /// Applies the change if that was asked for, and reports.
    fn conclude(&self, journal: &Journal<'_>, stop: &Stop) -> Exit {
        let view = || {
            // The ledger may lack the stop, if it is the ledger that failed.
            let mut view = RunView { id: journal.id.clone(), run: journal.run().clone(), status: stop.status() };
            view.run.stop = Some(stop.clone());
            view
        };
        let mut ended = view();
        let is_wanted = (self.flags.apply || ended.run.spec.options.apply) && stop.reason == StopReason::Achieved;
        let mut exit = Exit::from(ended.status);
        if is_wanted && ended.run.checkpoint().is_some() && !ended.is_applied() {
            exit = journal
                .apply(OnConflict::Refuse)
                .map_or_else(|problem| render::problem(self.console, &problem, false), |_| exit);
            ended = view();
        }
        render::conclusion(self.console, &ended, &self.engine.diff(&ended.run).unwrap_or_default());
        exit
    }
}

/// `None` leaves the run waiting.
async fn ask(reason: StopReason, step: u32, by: String) -> Option<Command> {
    let text = match reason {
        StopReason::NeedsApproval => {
            let answer = Console::ask("Take this change anyway? [y/N]").await.to_lowercase();
            return matches!(answer.as_str(), "y" | "yes").then_some(Command::Approve { step, by });
        }
        StopReason::NeedsPermission => loop {
            let answer =
                Console::ask("Allow it once, for this run, always for this repository, or not? [once/run/always/no]")
                    .await;
            if answer.is_empty() || Grant::read(&answer).is_some() {
                break answer;
            }
        },
        StopReason::Blocked | StopReason::Stuck => {
            Console::ask("What should it do? (Nothing leaves it waiting.)").await
        }
        _ => return None,
    };
    (!text.is_empty()).then_some(Command::Answer { step, text, by })
}
