//! A person's own sandbox on a run's files. What they change there is kept on a ref, until it is handed to the gate.

use ledger::DriverLock;
use protocol::text::headline;
use protocol::{Baton, Command, Completion, Event, Mode, Oid, Problem, Report, RunId, SprintEnd, Synopsis};
use sandbox::{Piped, ProcessGuard};
use schedule::{ManualSprint, Run, Standing};
use workspace::Workbench;

use crate::journal::Journal;
use crate::remember::synopsis_id;
use crate::runs::Engine;
use crate::verify::WORKSPACE_PREFIX;

/// Commits: what the person started from, and what they made of it.
#[derive(Clone, PartialEq, Eq)]
pub struct Edits {
    pub base: Oid,
    pub files: Oid,
}

/// Furnished as a builder's is. The builder's own ends with each sprint, so that nothing can change a candidate.
pub struct Machine {
    bench: Workbench,
    id: RunId,
    pub edits: Edits,
    _lock: DriverLock,
}

/// `clean` leaves it.
fn kept(id: &RunId) -> String {
    format!("refs/devagent/machines/{id}")
}

/// Under such a name, `clean` removes the folder once nothing holds its lock.
fn name(id: &RunId) -> RunId {
    RunId::new(format!("{WORKSPACE_PREFIX}machine.{id}"))
}

/// Those of the step that is under way or waits, and else of the branch.
pub fn latest_files(run: &Run) -> &Oid {
    let step = run.focus().map(|at| &run.steps[at]).filter(|step| step.standing() != Standing::Done);
    step.and_then(|step| step.work.as_ref()).map_or(run.tip(), |work| &work.files)
}

impl Engine {
    /// Those that are neither handed in nor discarded.
    pub fn edits(&self, id: &RunId) -> Result<Option<Edits>, Problem> {
        let Some(files) = self.repo.resolve(&kept(id))? else { return Ok(None) };
        Ok(self.repo.resolve(&format!("{files}^"))?.map(|base| Edits { base, files }))
    }

    pub fn discard_edits(&self, id: &RunId) -> Result<(), Problem> {
        Ok(self.repo.delete_refs(&kept(id)).map(drop)?)
    }

    /// With the person's edits if there are any, and else with the run's latest files.
    pub fn machine(&self, id: &RunId) -> Result<Machine, Problem> {
        let taken = |_| Problem::refused("the run's machine is open in another server").with_remedy("Stop it there.");
        let lock = self.ledger().lock(&name(id)).map_err(taken)?;
        let run = self.replay(id)?;
        let folder = self.workspace(&name(id));
        let latest = latest_files(&run);
        let edits = self.edits(id)?.unwrap_or_else(|| Edits { base: latest.clone(), files: latest.clone() });
        let _ = sandbox::remove_tree(&folder);
        let site = self.site(&run.spec.base.snapshot, &run.spec.options, Some(run.grants.clone()))?;
        let mut bench = Workbench::open(&site, &folder)?;
        bench.capture_everything();
        bench.check_out(&edits.files)?;
        Ok(Machine { bench, id: id.clone(), edits, _lock: lock })
    }
}

impl Machine {
    pub async fn spawn(&mut self, script: &str) -> Result<(Piped, ProcessGuard), Problem> {
        Ok(self.bench.spawn(sandbox::Command::new(script)).await?)
    }

    pub async fn run(&mut self, script: &str) -> Result<(), Problem> {
        Ok(self.bench.run(sandbox::Command::new(script)).await.map(drop)?)
    }

    /// Stores the files as they are, and says whether they have changed.
    pub fn keep(&mut self, engine: &Engine) -> Result<bool, Problem> {
        let repo = &engine.repo;
        let tree = self.bench.snapshot_blocking()?;
        if tree == repo.tree_of(&self.edits.files)? {
            return Ok(false);
        }
        if tree == repo.tree_of(&self.edits.base)? {
            engine.discard_edits(&self.id)?;
            self.edits.files = self.edits.base.clone();
        } else {
            let files = repo.commit(&tree, Some(&self.edits.base), &format!("a person's edits to run {}", self.id))?;
            repo.set_ref(&kept(&self.id), &files)?;
            self.edits.files = files;
        }
        Ok(true)
    }

    /// Ends every process. If the edits cannot be stored, the files are left where they are.
    pub async fn close(&mut self, engine: &Engine) -> Result<(), Problem> {
        self.bench.close().await;
        self.keep(engine)?;
        self.remove_files(engine)
    }

    /// Ends every process of a machine whose edits the run has taken.
    pub async fn end(mut self, engine: &Engine) -> Result<(), Problem> {
        self.bench.close().await;
        self.remove_files(engine)
    }

    fn remove_files(&self, engine: &Engine) -> Result<(), Problem> {
        sandbox::remove_tree(&engine.workspace(&name(&self.id))).map_err(Problem::fault)
    }
}

impl Journal<'_> {
    /// The person's edits take the place of a builder's sprint, and are judged as that would be. They mend the step
    /// that waits, or are one more step of a finished run.
    pub fn hand_in(&self, text: &str) -> Result<(), Problem> {
        let engine = self.engine;
        let run = self.run().clone();
        let none = || Problem::refused("no file was changed in the machine").with_remedy("Change one in its terminal.");
        let edits = engine.edits(&self.id)?.ok_or_else(none)?;
        let summary = Some(headline(text, 200)).filter(|it| !it.is_empty());
        let summary =
            summary.ok_or_else(|| Problem::usage("the text is empty").with_remedy("Say what you changed."))?;
        let refusal = |why: &str| {
            let remedy = format!("Your edits are kept at {}.", kept(&self.id));
            Problem::refused(why).with_remedy(remedy)
        };
        let waiting = run.questions().map(|(step, _)| step).chain(run.unapproved()).next();
        let command = match waiting.map(schedule::number) {
            Some(step) => {
                Command::Answer { step, text: format!("I changed this by hand: {summary}"), by: engine.person() }
            }
            None => Command::Steer { text: summary.clone() },
        };
        let untimely = || refusal("edits can be handed in only when the run is done, or a step waits for a change");
        let ManualSprint { mut events, job, step_name, work_base, judged_against } =
            schedule::manual_sprint(&run, command).ok_or_else(untimely)?;
        if engine.repo.tree_of(&job.from)? != engine.repo.tree_of(&edits.base)? {
            return Err(refusal("the run's files have changed since the machine was started"));
        }
        let candidate = self.keep(&edits.files, &format!("sprint-{}", job.sprint))?;
        let paths = engine.repo.changes(&work_base, &candidate)?.into_iter().map(|change| change.path).collect();
        let baton = Box::new(Baton {
            synopsis_version: Baton::VERSION,
            sprint_id: format!("sprint-{}", job.sprint),
            completion_status: Completion::Success,
            state_synopsis: Synopsis::new(&summary, paths, ""),
            project_status_vector_id: synopsis_id(&self.id, &step_name),
            commit_suggestion: summary.clone(),
            ..Baton::default()
        });
        let rationale = format!("Changed by hand, by {}.", engine.person());
        let end = SprintEnd::Claimed(Report { summary, rationale, ..Report::default() });
        let patch = engine.repo.diff(&judged_against, &candidate)?;
        let diff = engine.put(patch.as_bytes())?;
        events.push(Event::SprintStarted { sprint: job.sprint, attempt: job.attempt, mode: Mode::Tools, defect: None });
        events.push(Event::SprintEnded { sprint: job.sprint, end, candidate, diff, baton });
        self.record_all(events, None)?;
        engine.discard_edits(&self.id)
    }
}
