//! Drives a run in this process, puts its questions to the person at the terminal, and reports how it ended.

use std::collections::BTreeMap;

use app::deliver::OnConflict;
use engine::{AgentServices, Journal};
use memory::Memory;
use protocol::{Adjustment, Cause, Command, Event, Grant, ModelChoice, Problem, Status, Stop, StopReason};

use super::{Eval, Session, Signals, Work, pool, tell};
use crate::console::{Console, Page, YELLOW};
use crate::exit::Exit;
use crate::models::{Models, without_secrets};
use crate::render;
use crate::settings::Settings;

impl Session {
    pub(super) fn memory_of_runs(&self) -> Result<Option<Memory>, Problem> {
        (self.settings.memory.enabled != Some(false)).then(|| self.models().memory()).transpose()
    }

    pub(super) fn crew(&self, first: &ModelChoice) -> Result<AgentServices<'_>, Problem> {
        let memory = self.memory_of_runs()?;
        Ok(AgentServices {
            chats: self.models().chats(first.clone()),
            kit: self.settings.kit(&self.env, &self.home, self.engine.root())?,
            memory,
        })
    }

    /// The model that a run goes on with, and the events that tell it what the flags have changed.
    pub(super) async fn terms(&self, journal: &Journal<'_>) -> Result<(ModelChoice, Vec<Event>), Problem> {
        let spec = journal.run().spec.clone();
        let flags = self.flags.yielding_to(&spec.options);
        let models = Models { flags: &flags, ..self.models() };
        let given = flags.options();
        self.refuse_new_terms(&spec.options)?;
        let first = models.choose(Some(&spec)).await?;
        // What a flag chose at the start stands, whatever the settings say.
        let mut settings = Settings::default();
        settings.prices.clone_from(&self.settings.prices);
        let by_flag = Models { settings: &settings, ..models };
        let mut by_role = BTreeMap::new();
        for (role, stored) in &spec.models {
            by_role.insert(*role, models.repriced(&first, stored).await?);
        }
        by_role.extend(by_flag.by_role(&first).await?);
        let stronger_model = match (by_flag.stronger(&first).await?, &spec.stronger_model) {
            (None, Some(stored)) => Some(models.repriced(&first, stored).await?),
            (chosen, _) => chosen,
        };
        let mut adjustment = Adjustment {
            models: by_role,
            stronger_model: stronger_model.filter(|it| Some(it) != spec.stronger_model.as_ref()),
            sprint_seconds: given.sprint_seconds.filter(|it| Some(*it) != spec.options.sprint_seconds),
            accept: given.accept.filter(|it| Some(*it) != spec.options.accept),
            no_review: given.no_review && !spec.options.no_review,
            yes: given.yes && !spec.options.yes,
            jobs: given.jobs.filter(|it| Some(*it) != spec.options.jobs),
            max_agents: given.max_agents.filter(|it| Some(*it) != spec.options.max_agents),
            chosen_by_flag: flags.typed.iter().filter(|term| !spec.options.is_chosen_by_flag(term)).cloned().collect(),
        };
        adjustment.models.retain(|role, model| spec.models.get(role) != Some(model));
        // A run that moves to a paid provider gets its cap.
        let cap = models.cap([&first].into_iter().chain(&adjustment.stronger_model).chain(adjustment.models.values()));
        let max_cost = given.max_cost.or(cap.filter(|_| spec.options.max_cost.is_none()));
        let model = Some(without_secrets(&first)).filter(|model| *model != spec.model);
        let adjusted = (adjustment != Adjustment::default()).then(|| Event::Adjusted(Box::new(adjustment)));
        let resumed = Event::Resumed { model, max_tokens: given.max_tokens, max_cost, allow: given.allow };
        Ok((first, adjusted.into_iter().chain([resumed]).collect()))
    }

    /// After a command that has set the run going again.
    pub(super) async fn drive_on(&self, journal: Journal<'_>, signals: &mut Signals) -> Result<Exit, Problem> {
        let (model, events) = Box::pin(self.terms(&journal)).await?;
        if events != [Event::Resumed { model: None, max_tokens: None, max_cost: None, allow: Vec::new() }] {
            journal.resume(events)?;
        }
        // A chat's flags stay, and must not undo a person's no.
        if self.flags.temporal.is_some() && !journal.run().pooling.is_declined {
            let (earlier, options) = pool::terms_of(&journal);
            let Some(pool) = signals.or(Box::pin(self.pool(earlier, &options))).await? else {
                return Ok(Exit::Interrupted);
            };
            journal.move_to(pool)?;
        }
        self.drive(journal, &model, &self.crew(&model)?, signals).await
    }

    pub(super) fn drive<'a>(
        &'a self,
        journal: Journal<'a>,
        model: &'a ModelChoice,
        crew: &'a AgentServices<'_>,
        signals: &'a mut Signals,
    ) -> Work<'a> {
        Box::pin(self.drive_and_ask(journal, model, crew, signals))
    }

    async fn drive_and_ask<'a>(
        &'a self,
        mut journal: Journal<'a>,
        model: &ModelChoice,
        crew: &AgentServices<'_>,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        if self.flags.detach && journal.run().stop.is_none() {
            return self.detach(journal, model).await;
        }
        loop {
            let stop = self.drive_pooled(&journal, crew, signals).await?;
            let of_forge = self.tell_forge(&journal, &stop, signals).await;
            let is_at_rest = !matches!(of_forge.unwrap_or(stop.status().into()), Exit::Interrupted | Exit::Faulted);
            if is_at_rest && journal.read_late_mail()? {
                continue;
            }
            let exit = of_forge.unwrap_or(Box::pin(self.conclude(&journal, &stop)).await);
            if self.settings.ask_rating && matches!(exit, Exit::Done | Exit::Failed) && self.console.can_ask() {
                let id = journal.id.clone();
                drop(journal);
                if let Err(problem) = signals.or(Eval::of(self).ask_rating(&id)).await {
                    Console::note(&format!("the rating is not kept: {}", problem.message));
                }
                return Ok(exit);
            }
            if exit == Exit::Interrupted
                || stop.status() != Status::Waiting
                || self.flags.yes
                || !self.console.can_ask()
            {
                return Ok(exit);
            }
            // While the question stands, it can be answered from elsewhere too.
            let id = journal.id.clone();
            let step = tell::waiting_step(&journal.run());
            let shown = self.engine.last_seq(&id)?;
            let awaited = journal.run().awaits();
            drop(journal);
            let command = tokio::select! {
                () = signals.next() => return Ok(Exit::Interrupted),
                command = ask(stop.reason, awaited, step, self.engine.person()) => command,
            };
            let Some(command) = command else { return Ok(exit) };
            journal = self.engine.take(&id)?;
            // An answer is only to what was shown.
            if self.engine.last_seq(&id)? == shown {
                let words = if let Command::Answer { text, .. } = &command { text.clone() } else { String::new() };
                let is_edit = awaited.is_some() && super::edit::is_wanted(&words);
                if let Err(problem) = if is_edit { self.edit_in(&journal) } else { journal.obey(command) } {
                    render::problem(self.console, &problem, false);
                }
                let Some(attached) = signals.or(self.attachments(&words)).await? else { return Ok(Exit::Interrupted) };
                attached.into_iter().try_for_each(|command| journal.obey(command))?;
            } else {
                Console::progress(
                    Page::default().line(YELLOW, "The run has moved on meanwhile, so that answer was not taken."),
                );
            }
        }
    }

    /// Applies the change if that was asked for, and reports.
    async fn conclude(&self, journal: &Journal<'_>, stop: &Stop) -> Exit {
        let view = || {
            // The ledger may lack the stop, if it is the ledger that failed.
            let mut view = journal.view(stop.status());
            view.run.stop = Some(stop.clone());
            view
        };
        let mut ended = view();
        let is_wanted = (self.flags.apply || ended.run.spec.options.apply) && stop.reason == StopReason::Achieved;
        let mut exit = Exit::from(ended.status);
        if is_wanted && ended.run.checkpoint().is_some() && !ended.is_applied() {
            match app::deliver::apply(&self.engine, journal, OnConflict::Refuse, &[]).await {
                Ok(delivery) => super::deliver::announce(&delivery),
                Err(problem) => exit = render::problem(self.console, &problem, false),
            }
            ended = view();
        }
        if let Err(problem) = save_plan(&ended.run, journal.has_new_plan()) {
            exit = render::problem(self.console, &problem, false);
        }
        render::conclusion(self.console, &ended, &app::runs::diff(&self.engine, &ended.run).unwrap_or_default());
        exit
    }
}

/// Where `plan --out` said. A file that is there may have been edited, so only a new plan replaces it.
fn save_plan(run: &schedule::Run, is_new: bool) -> Result<(), Problem> {
    let out = run.spec.wish.as_ref().and_then(|wish| wish.out.as_ref()).filter(|_| run.awaits() == Some(Cause::Plan));
    let out = out.filter(|path| is_new || !path.exists());
    let Some((path, plan)) = out.zip(run.preparation.plan.as_ref()) else { return Ok(()) };
    std::fs::write(path, serde_json::to_string_pretty(plan).map_err(Problem::fault)? + "\n").map_err(|error| {
        Problem::fault(format!("the plan could not be saved as {}: {error}", path.display()))
            .with_remedy("The run has it: `devagent resume` tries again, and `devagent approve` carries it out.")
    })
}

/// `None` leaves the run waiting.
async fn ask(reason: StopReason, awaited: Option<Cause>, step: u32, by: String) -> Option<Command> {
    let text = match reason {
        StopReason::NeedsAnswer => {
            let typed = Console::ask(">").await;
            if typed.as_deref() == Some("") && matches!(awaited, Some(Cause::Route | Cause::Detail)) {
                return Some(Command::Approve { step, by });
            }
            typed?
        }
        StopReason::NeedsApproval => {
            let answer = Console::ask("Take this change anyway? [y/N]").await?.to_lowercase();
            return matches!(answer.as_str(), "y" | "yes").then_some(Command::Approve { step, by });
        }
        StopReason::NeedsPermission => loop {
            let answer =
                Console::ask("Allow it once, for this run, always for this repository, or not? [once/run/always/no]")
                    .await?;
            if answer.is_empty() || Grant::read(&answer).is_some() {
                break answer;
            }
        },
        StopReason::Blocked | StopReason::Stuck => {
            Console::ask("What should it do? (Nothing leaves it waiting.)").await?
        }
        _ => return None,
    };
    (!text.is_empty()).then_some(Command::Answer { step, text, by })
}
