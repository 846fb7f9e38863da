//! The commands that drive a run: `fix`, `add`, `resume` and `approve`.

use engine::{Journal, OnConflict, Order, RunView};
use model::Chat;
use protocol::{Goal, Intent, Options, Problem, Stop, StopReason};

use super::{Session, Signals};
use crate::console::Console;
use crate::exit::Exit;
use crate::{models, render};

impl Session {
    pub(super) async fn start(&self, intent: Intent, words: &[String], signals: &mut Signals) -> Result<Exit, Problem> {
        let text = words.join(" ").trim().to_owned();
        let goal = match (intent, text.to_lowercase().as_str()) {
            (_, "") => return Err(Problem::usage("the request is empty").with_remedy("Say what to fix or add.")),
            (Intent::Fix, "tests" | "the tests" | "failing tests" | "the failing tests") => {
                Goal { intent: Intent::FixTests, text: "Make the failing tests pass.".into() }
            }
            _ => Goal { intent, text },
        };
        let model = models::choose(&self.flags, None);
        let chat = models::connect(&model, &self.home, &self.env)?;
        let order = Order { goal, model: models::without_secrets(&model), options: self.flags.options() };
        self.drive(self.engine.start(order)?, &*chat, signals).await
    }

    pub(super) async fn resume(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let spec = journal.run().spec.clone();
        self.refuse_new_terms(&spec.options)?;
        let model = models::choose(&self.flags, Some(&spec.model));
        let chat = models::connect(&model, &self.home, &self.env)?;
        let model = Some(models::without_secrets(&model)).filter(|model| *model != spec.model);
        journal.resume(model, self.flags.max_tokens)?;
        self.accept(&journal, signals).await?;
        self.drive(journal, &*chat, signals).await
    }

    pub(super) async fn approve(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let stop = self.lift(&journal, signals).await?;
        Ok(self.conclude(&journal, &stop))
    }

    /// `--accept` after the fact is an approval of any verdict that it covers.
    pub(super) async fn accept(&self, journal: &Journal<'_>, signals: &mut Signals) -> Result<(), Problem> {
        let verdict = journal.run().approvable().and_then(schedule::Sprint::verdict);
        if self.flags.accept().is_some_and(|least| verdict >= Some(least)) {
            self.lift(journal, signals).await?;
        }
        Ok(())
    }

    async fn lift(&self, journal: &Journal<'_>, signals: &mut Signals) -> Result<Stop, Problem> {
        journal.approve()?;
        let chat = models::connect(&journal.run().spec.model, &self.home, &self.env)?;
        Ok(journal.drive(&*chat, signals.next()).await)
    }

    async fn drive(&self, journal: Journal<'_>, chat: &dyn Chat, signals: &mut Signals) -> Result<Exit, Problem> {
        let stop = journal.drive(chat, signals.next()).await;
        let exit = self.conclude(&journal, &stop);
        if stop.reason != StopReason::NeedsApproval || self.flags.yes || !self.console.can_ask() {
            return Ok(exit);
        }
        // While the question stands, the run can be approved from elsewhere too.
        let id = journal.id.clone();
        drop(journal);
        tokio::select! {
            () = signals.next() => return Ok(Exit::Interrupted),
            yes = Console::confirm("Take this change anyway?") => if !yes { return Ok(exit) },
        }
        let journal = self.engine.take(&id)?;
        let stop = self.lift(&journal, signals).await?;
        Ok(self.conclude(&journal, &stop))
    }

    /// Applies the change if that was asked for, and reports.
    fn conclude(&self, journal: &Journal<'_>, stop: &Stop) -> Exit {
        let run = journal.run().clone();
        let is_due = (self.flags.apply || run.spec.options.apply) && run.checkpoint.is_some() && !run.applied;
        let refusal = is_due.then(|| journal.apply(OnConflict::Refuse).err()).flatten();
        // The ledger may lack the stop, if it is the ledger that failed.
        let mut view = RunView { id: journal.id.clone(), run: journal.run().clone(), status: stop.status() };
        view.run.stop = Some(stop.clone());
        let exit = refusal.as_ref().map(|problem| render::problem(self.console, problem, false));
        render::conclusion(self.console, &view, &self.engine.diff(&view.run).unwrap_or_default());
        exit.unwrap_or(view.status.into())
    }

    /// What a run is judged by is fixed before a model runs.
    fn refuse_new_terms(&self, fixed: &Options) -> Result<(), Problem> {
        let differs = |given: &Vec<String>, fixed| !given.is_empty() && given != fixed;
        let given = self.flags.options();
        let changed = [
            ("--quick", given.quick && !fixed.quick),
            ("--mutate", given.mutate && !fixed.mutate),
            ("--no-lint", given.no_lint && !fixed.no_lint),
            ("--no-hooks", given.no_hooks && !fixed.no_hooks),
            ("--min-coverage", given.min_coverage.is_some() && given.min_coverage != fixed.min_coverage),
            ("--check", differs(&self.flags.checks, &fixed.checks)),
            ("--accept-tests", differs(&self.flags.accept_tests, &fixed.accept_tests)),
            ("--sandbox", self.flags.sandbox().is_some_and(|kind| kind != fixed.sandbox)),
        ];
        changed.iter().find(|(_, is_changed)| *is_changed).map_or(Ok(()), |(flag, _)| {
            Err(Problem::usage(format!("{flag} cannot change in the middle of a run"))
                .with_remedy("Resume without it, or start a new run with it."))
        })
    }
}
