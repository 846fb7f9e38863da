//! What a person tells a run: `approve`, `answer`, `steer`, `rewind` and `cancel`.

use std::time::Duration;

use engine::Journal;
use protocol::text::{headline, some_of};
use protocol::{Cause, Command, Grant, Opinion, Problem, RunId, Status};
use schedule::{Run, Standing, number};
use serde_json::json;

use super::{Session, Signals};
use crate::console::{Console, PLAIN, Page};
use crate::exit::Exit;

/// The step that a command is for if it names none. 0 is the steps together.
pub(super) fn waiting_step(run: &Run) -> u32 {
    run.focus().filter(|_| run.whole.is_none() && run.awaits().is_none()).map_or(0, number)
}

/// By its whole name, else by its number, else by the last part of its name. A step that has parts stands for the
/// first of them that is `wanted`.
fn find_step(run: &Run, name: &str, wanted: impl Iterator<Item = usize>) -> Result<usize, Problem> {
    let all = 0..run.steps.len();
    let prefix = format!("{name}.");
    let mut parts = wanted.chain(all.clone()).filter(|step| run.steps[*step].name.starts_with(&prefix));
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|step| *step < run.steps.len());
    let mut ending = all.filter(|step| run.steps[*step].name.ends_with(&format!(".{name}")));
    let only = ending.next().filter(|_| ending.next().is_none());
    run.steps.iter().position(|step| step.name == name).or_else(|| parts.next()).or_else(numbered).or(only).ok_or_else(
        || {
            let names: Vec<&str> = run.steps.iter().map(|step| step.name.as_str()).collect();
            Problem::usage(format!("the run has no step called {}", headline(name, 100)))
                .with_remedy(format!("Its steps are {}.", some_of(&names, 12)))
        },
    )
}

fn waiting_steps(run: &Run) -> impl Iterator<Item = usize> {
    run.questions().map(|(step, _)| step).chain(run.unapproved())
}

fn asking_leave(run: &Run) -> Option<usize> {
    run.questions().find(|(_, question)| question.request.is_some()).map(|(step, _)| step)
}

fn unapproved(run: &Run) -> Option<usize> {
    let of_children = run.questions().filter(|(_, question)| question.cause == Cause::Approval);
    run.unapproved().chain(of_children.map(|(step, _)| step)).next()
}

fn sentence(words: &[String]) -> Result<String, Problem> {
    Some(words.join(" ").trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Problem::usage("the text is empty").with_remedy("Say what the run should do."))
}

/// Says what was left out, if Ctrl-C ends the reading.
struct Unread<'a>(&'a [String]);

impl Drop for Unread<'_> {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            Console::note(&format!("your words are kept, but these were not attached: {}", some_of(self.0, 8)));
        }
    }
}

impl Session {
    pub(super) async fn approve(&self, step: Option<&str>, signals: &mut Signals) -> Result<Exit, Problem> {
        let view = self.engine.view(&self.chosen_run()?)?;
        let run = &view.run;
        let step = match step {
            Some(name) => number(find_step(run, name, waiting_steps(run))?),
            None if run.awaits().is_some() => 0,
            None if view.status == Status::Done => {
                return Box::pin(self.drive_on(self.engine.take(&view.id)?, signals)).await;
            }
            None => asking_leave(run).or(unapproved(run)).map_or_else(|| waiting_step(run), number),
        };
        self.tell(&view.id, &Command::Approve { step, by: self.engine.person() }, signals).await
    }

    pub(super) async fn answer(
        &self,
        words: &[String],
        step: Option<&str>,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        let text = sentence(words)?;
        let view = self.engine.view(&self.chosen_run()?)?;
        let step = match step {
            Some(name) => number(find_step(&view.run, name, waiting_steps(&view.run))?),
            // `skip` can only be meant for a step.
            None if text.eq_ignore_ascii_case("skip") => view.run.focus().map_or(0, number),
            None if view.run.awaits().is_some() => 0,
            None => Grant::read(&text).and(asking_leave(&view.run)).map_or_else(|| waiting_step(&view.run), number),
        };
        self.tell(&view.id, &Command::Answer { step, text, by: self.engine.person() }, signals).await
    }

    pub(super) async fn steer(&self, words: &[String], signals: &mut Signals) -> Result<Exit, Problem> {
        self.tell(&self.chosen_run()?, &Command::Steer { text: sentence(words)? }, signals).await
    }

    /// The words are stored before any link in them is fetched, so that Ctrl-C cannot lose them.
    pub(super) async fn tell(&self, id: &RunId, command: &Command, signals: &mut Signals) -> Result<Exit, Problem> {
        self.refuse_new_terms(&self.engine.view(id)?.run.spec.options)?;
        let mut journal = self.engine.send(id, command)?;
        let words =
            if let Command::Steer { text } | Command::Answer { text, .. } = command { text.as_str() } else { "" };
        let Some(attached) = signals.or(self.attachments(words)).await? else { return Ok(Exit::Interrupted) };
        if let Some(command) = attached {
            match &journal {
                Some(journal) => journal.obey(command)?,
                None => journal = self.engine.send(id, &command)?,
            }
        }
        match journal {
            Some(journal) => Box::pin(self.drive_on(journal, signals)).await,
            None => Ok(self.passed_on(id)),
        }
    }

    /// What the words name, and what `--attach` does. That flag goes with the first message only.
    pub(super) async fn attachments(&self, words: &str) -> Result<Option<Command>, Problem> {
        let mut sources = self.unattached.take();
        sources.extend(app::attachments::sources_in(
            words,
            &self.flags.folder,
            self.env.get("HOME").map(std::path::Path::new),
        ));
        if sources.is_empty() {
            return Ok(None);
        }
        let web = self.settings.research(&self.env, self.engine.root())?.web;
        let mut unread = Unread(&sources);
        let (attachments, notes) = app::attachments::store(&self.engine, &web, &sources).await?;
        unread.0 = &[];
        drop(unread);
        for note in &notes {
            Console::note(note);
        }
        Ok((!attachments.is_empty()).then_some(Command::Attach { attachments }))
    }

    fn passed_on(&self, id: &RunId) -> Exit {
        let text =
            format!("Run {id} is under way, and its driver has your message. `devagent status --watch` follows it.");
        let json =
            json!({"type": "result", "status": Status::Running, "verdict": null, "run": id, "branch": id.branch()});
        self.console.result(Page::default().line(PLAIN, Console::advice(&text)), &json);
        Exit::Done
    }

    /// `--accept` after the fact approves each verdict that it covers, though never over the reviewer's head.
    pub(super) fn accept(&self, journal: &Journal<'_>) -> Result<bool, Problem> {
        let (run, Some(least)) = (journal.run().clone(), self.flags.accept()) else { return Ok(false) };
        let is_covered = |step: &usize| {
            let sprint = run.steps[*step].work.as_ref().and_then(|work| work.approvable());
            sprint.is_some_and(|it| {
                it.verdict() >= Some(least) && it.opinion().is_none_or(|it| it == Opinion::NoObjection)
            })
        };
        let whole = run.objection_to_whole().filter(|_| run.verdict() >= Some(least)).map(|_| 0);
        let steps: Vec<u32> = run.unapproved().filter(is_covered).map(number).chain(whole).collect();
        steps.iter().try_for_each(|&step| journal.obey(Command::Approve { step, by: self.engine.person() }))?;
        Ok(!steps.is_empty())
    }

    pub(super) async fn rewind(&self, name: &str) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let run = journal.run().clone();
        let step = match find_step(&run, name, run.chain.iter().rev().copied()) {
            Err(_) if matches!(name, "0" | "start") => None,
            step => Some(step?),
        };
        let kept = journal.rewind(step, self.memory_of_runs()?.as_ref()).await?;
        let view = self.engine.view(&journal.id)?;
        let left = view.run.steps.iter().filter(|step| step.standing() == Standing::Pending).count();
        let text = format!(
            "Run {} is back at {}, with {left} to go. What it gave up is at {kept}.\n`devagent resume` goes on, and `devagent steer TEXT` goes on another way.",
            journal.id,
            step.map_or("its start".into(), |step| format!("step {}", view.run.steps[step].name)),
        );
        self.console.result(
            Page::default().line(PLAIN, Console::advice(&text)),
            &engine::RunSummary::new(&view, engine::SummaryKind::Run),
        );
        Ok(Exit::Done)
    }

    /// The root of its tree, and the names that lead down to it.
    pub(super) fn chosen_node(&self, name: Option<&str>) -> Result<(RunId, Vec<String>), Problem> {
        let id = self.chosen_run()?;
        app::runs::path_to(
            &self.engine,
            &name.map_or_else(|| Ok(id.clone()), |name| app::runs::find_node(&self.engine, &id, name))?,
        )
    }

    fn cancel_node(&self, root: &RunId, path: Vec<String>) -> Result<Exit, Problem> {
        let text =
            format!("Node {} is cancelled, with all below it. What does not depend on it goes on.", path.join("."));
        self.engine.send(root, &Command::CancelNode { path })?;
        self.console.result(
            Page::default().line(PLAIN, text),
            &engine::RunSummary::new(&self.engine.view(root)?, engine::SummaryKind::Run),
        );
        Ok(Exit::Done)
    }

    /// It returns once the run has stopped, so that a script can count on that.
    pub(super) async fn cancel(&self, node: Option<&str>, signals: &mut Signals) -> Result<Exit, Problem> {
        let (id, path) = self.chosen_node(node)?;
        if !path.is_empty() {
            return self.cancel_node(&id, path);
        }
        let mut taken = self.engine.send(&id, &Command::Cancel)?;
        while taken.is_none() {
            if tokio::time::timeout(Duration::from_millis(50), signals.next()).await.is_ok() {
                return Ok(Exit::Interrupted);
            }
            // Its driver may have died before it read the command.
            if !self.engine.is_driven(&id) {
                taken = self.engine.send(&id, &Command::Cancel)?;
            }
        }
        if let Some(journal) = taken {
            let model = journal.run().spec.model.clone();
            // This clears its workspace and tells the user's hook.
            journal.drive(&self.crew(&model)?, signals.next()).await;
        }
        let text = format!("Run {id} is cancelled. Its checkpoints stay on {}.", id.branch());
        self.console.result(
            Page::default().line(PLAIN, text),
            &engine::RunSummary::new(&self.engine.view(&id)?, engine::SummaryKind::Result),
        );
        Ok(Exit::Done)
    }
}
