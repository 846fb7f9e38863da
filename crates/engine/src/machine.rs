//! A person's own sandbox on a run's files. What they change there is kept on a ref, until it is handed to the gate.

use std::path::{Path, PathBuf};

use ledger::DriverLock;
use protocol::{Oid, Problem, RunId};
use sandbox::{Piped, ProcessGuard};
use schedule::{Run, StepStatus};
use workspace::Workbench;

use crate::engine::Engine;
use crate::scratch::{KEEP_MARKER, SCRATCH_PREFIX};

/// The commit that the person started from, and the commit of what they made of it.
#[derive(Clone, PartialEq, Eq)]
pub struct Edits {
    pub base: Oid,
    pub files: Oid,
}

/// A machine is set up as a builder's sandbox is. The builder's own ends with each sprint, so that nothing can change a candidate.
pub struct Machine {
    bench: Workbench,
    id: RunId,
    pub edits: Edits,
    _lock: DriverLock,
}

/// This ref is outside the run's private refs, so `clean` leaves it.
pub(crate) fn edits_ref(id: &RunId) -> String {
    format!("refs/devagent/machines/{id}")
}

/// Under such a name, `clean` removes the folder once nothing holds its lock.
fn workspace_name(id: &RunId) -> RunId {
    RunId::new(format!("{SCRATCH_PREFIX}machine.{id}"))
}

/// The files of the step that is under way or waits, and else those of the branch.
pub fn latest_files(run: &Run) -> &Oid {
    let step = run.focus().map(|at| &run.steps[at]).filter(|step| step.status() != StepStatus::Done);
    step.and_then(|step| step.work.as_ref()).map_or(run.tip(), |work| &work.files)
}

impl Edits {
    /// The edits to the run that are neither handed in nor discarded.
    pub fn of(engine: &Engine, id: &RunId) -> Result<Option<Self>, Problem> {
        let Some(files) = engine.repo.resolve(&edits_ref(id))? else { return Ok(None) };
        Ok(engine.repo.resolve(&format!("{files}^"))?.map(|base| Self { base, files }))
    }

    pub fn discard(engine: &Engine, id: &RunId) -> Result<(), Problem> {
        Ok(engine.repo.delete_refs(&edits_ref(id)).map(drop)?)
    }
}

impl Machine {
    /// The machine has the person's edits if there are any, and else the run's latest files.
    pub fn open(engine: &Engine, id: &RunId) -> Result<Self, Problem> {
        let taken = |_| Problem::refused("the run's machine is open in another server").with_remedy("Stop it there.");
        let lock = engine.ledger().lock(&workspace_name(id)).map_err(taken)?;
        let run = engine.replay(id)?;
        let folder = engine.workspace(&workspace_name(id));
        let latest = latest_files(&run);
        let edits = Edits::of(engine, id)?.unwrap_or_else(|| Edits { base: latest.clone(), files: latest.clone() });
        if folder.join(KEEP_MARKER).exists() {
            set_aside(&folder, &unsaved_folder(engine, id))?;
        }
        let _ = sandbox::remove_tree(&folder);
        let project = engine.project(&run.spec.base.snapshot, &run.spec.options, Some(run.grants.clone()))?;
        let mut bench = Workbench::open(&project, &folder)?;
        bench.capture_everything();
        bench.check_out(&edits.files)?;
        Ok(Self { bench, id: id.clone(), edits, _lock: lock })
    }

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
            Edits::discard(engine, &self.id)?;
            self.edits.files = self.edits.base.clone();
        } else {
            let files = repo.commit(&tree, Some(&self.edits.base), &format!("a person's edits to run {}", self.id))?;
            repo.set_ref(&edits_ref(&self.id), &files)?;
            self.edits.files = files;
        }
        Ok(true)
    }

    /// Ends every process. If the edits cannot be stored, the files stay, and the error says where.
    pub async fn close(&mut self, engine: &Engine) -> Result<(), Problem> {
        self.bench.close().await;
        if let Err(problem) = self.keep(engine) {
            let _ = fs_err::write(engine.workspace(&workspace_name(&self.id)).join(KEEP_MARKER), "");
            let whereabouts = format!(
                "Your files stay in {}, and move to {} when the machine is next opened.",
                self.bench.path().display(),
                unsaved_folder(engine, &self.id).display()
            );
            let remedy = format!("{} {whereabouts}", problem.remedy.as_deref().unwrap_or_default());
            return Err(problem.with_remedy(remedy.trim_start()));
        }
        self.remove_files(engine)
    }

    /// Ends every process of a machine whose edits the run has taken.
    pub async fn end(mut self, engine: &Engine) -> Result<(), Problem> {
        self.bench.close().await;
        self.remove_files(engine)
    }

    fn remove_files(&self, engine: &Engine) -> Result<(), Problem> {
        sandbox::remove_tree(&engine.workspace(&workspace_name(&self.id))).map_err(Problem::fault)
    }
}

/// Where the files of the run's machines go that could not be stored.
fn unsaved_folder(engine: &Engine, id: &RunId) -> PathBuf {
    engine.home.join("unsaved").join(id.as_str())
}

fn set_aside(folder: &Path, unsaved: &Path) -> Result<(), Problem> {
    fs_err::create_dir_all(unsaved).map_err(Problem::fault)?;
    fs_err::rename(folder, unsaved.join(format!("{:08x}", fastrand::u32(..)))).map_err(Problem::fault)
}
