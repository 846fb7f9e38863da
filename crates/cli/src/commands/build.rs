//! The commands that drive a run: `fix`, `add`, `resume` and `approve`.

use engine::{Chats, Journal, OnConflict, Order, RunView};
use protocol::{Goal, Intent, Options, Problem, Stop, StopReason};

use super::{Session, Signals};
use crate::console::Console;
use crate::exit::Exit;
use crate::models::{Models, without_secrets};
use crate::settings::Settings;
use crate::{images, render};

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
        let (models, images) = (self.models()?, images::read(&self.flags.images)?);
        let first = models.choose(None).await?;
        let stronger = models.stronger(&first).await?;
        let chats = Chats {
            first: models.connect(&first)?,
            stronger: stronger.as_ref().map(|it| models.connect(it)).transpose()?,
        };
        let options = Options { max_cost: models.cap(stronger.iter().chain([&first])), ..self.flags.options() };
        let (model, stronger_model) = (without_secrets(&first), stronger.as_ref().map(without_secrets));
        self.drive(self.engine.start(Order { goal, images, model, stronger_model, options })?, &chats, signals).await
    }

    pub(super) async fn resume(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let spec = journal.run().spec.clone();
        self.refuse_new_terms(&spec.options)?;
        let models = self.models()?;
        let model = models.choose(Some(&spec.model)).await?;
        let chats = Chats {
            first: models.connect(&model)?,
            stronger: spec.stronger_model.map(|it| models.connect(&it)).transpose()?,
        };
        // A run that moves to a paid provider gets its cap.
        let max_cost = self.flags.max_cost.or(models.cap([&model]).filter(|_| spec.options.max_cost.is_none()));
        journal.resume(
            Some(without_secrets(&model)).filter(|model| *model != spec.model),
            self.flags.max_tokens,
            max_cost,
        )?;
        self.accept(&journal, signals).await?;
        self.drive(journal, &chats, signals).await
    }

    pub(super) fn models(&self) -> Result<Models<'_>, Problem> {
        Ok(Models { flags: &self.flags, settings: Settings::load(&self.env)?, env: &self.env, home: &self.home })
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
        Ok(journal.drive(None, signals.next()).await)
    }

    async fn drive(&self, journal: Journal<'_>, chats: &Chats, signals: &mut Signals) -> Result<Exit, Problem> {
        let stop = journal.drive(Some(chats), signals.next()).await;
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
