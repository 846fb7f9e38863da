//! A worker: its warm clones, and one attempt at a job from its briefing to its outcome.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use agent::Halt;
use protocol::{Environment, ModelChoice, Problem, RunId, SandboxKind};
use repo::Repo;

use super::code::peer;
use super::uplink::exchange;
use super::wire::Briefing;
use super::{Call, Duty, Line, Outcome, Uplink};
use crate::drive::{Crew, SIGNAL_DELAY};
use crate::jobs::Worker;
use crate::journal::{Journal, Observer, locked};
use crate::runs::{Engine, private_refs};
use crate::tree::Commons;
use crate::verify::Workspace;

/// So many runs keep their worktrees while no job of theirs is here.
const WARM_RUNS: usize = 3;

/// What a worker's own flags, settings and keys give a job.
pub trait Outfit: Send + Sync {
    fn equip(&self, engine: &mut Engine, remote: &str) -> Result<(), Problem>;

    fn crew(&self, first: &ModelChoice, checkout: &Path) -> Result<Crew<'_>, Problem>;

    fn sandbox(&self) -> Option<SandboxKind>;
}

pub struct Workshop {
    pub name: String,
    home: PathBuf,
    env: Environment,
    observer: Arc<dyn Observer>,
    outfit: Box<dyn Outfit>,
    /// The one that was used last comes last.
    shifts: Mutex<Vec<Arc<Shift>>>,
}

/// What the jobs of one tree share on this worker, as its nodes would in the driver.
struct Shift {
    root: RunId,
    remote: String,
    clone: Repo,
    commons: Arc<Commons>,
    _workspace: Workspace,
}

impl Workshop {
    pub fn new(
        name: String,
        home: PathBuf,
        env: Environment,
        observer: Arc<dyn Observer>,
        outfit: Box<dyn Outfit>,
    ) -> Self {
        Self { name, home, env, observer, outfit, shifts: Mutex::default() }
    }

    /// It takes a thread for itself. An error means that the driver has not been given an outcome.
    pub async fn carry_out(&self, line: Arc<dyn Line>, cancelled: impl Future<Output = ()>) -> Result<(), Problem> {
        let begin = Call::Begin { worker: self.name.clone() };
        let briefing: Briefing = exchange(&*line, (begin, None, Vec::new()), drop)?;
        let uplink = Arc::new(Uplink::new(line, &briefing));
        let work = async {
            let outcome = Box::pin(self.work(&uplink, briefing)).await.unwrap_or_else(Outcome::from);
            if matches!(outcome, Outcome::Failed(_)) {
                // If it is this worker that is being stopped, another is to take the job.
                tokio::time::sleep(SIGNAL_DELAY).await;
            }
            outcome
        };
        tokio::select! {
            biased;
            () = cancelled => Err(Problem::fault("the job was cancelled")),
            outcome = work => match outcome {
                Outcome::Failed(problem) if uplink.is_cut_off.load(Ordering::Relaxed) => Err(problem),
                outcome => uplink.ask(Call::Finish(outcome)),
            },
        }
    }

    async fn work(&self, uplink: &Arc<Uplink>, briefing: Briefing) -> Result<Outcome, Halt> {
        let Briefing { id, mut run, duty, remote, rules, tracing, has_services, .. } = briefing;
        let shift = self.shift(uplink.root(), &remote)?;
        uplink.fetch(&shift.clone, &duty.commits(&run))?;
        let mut engine = self.engine(shift.clone.clone())?;
        self.outfit.equip(&mut engine, &remote)?;
        if has_services && engine.services.is_empty() {
            let problem = Problem::fault("commands have none of the services that they have on the driver's machine");
            return Err(problem
                .with_remedy(format!("Name them in the worker's config.toml, under [services.{remote:?}]."))
                .into());
        }
        engine.uplink = Some(Arc::clone(uplink));
        engine.tracer = tracing.map(|_| Arc::clone(uplink) as _);
        let asked = run.spec.options.sandbox;
        run.spec.options.sandbox = sandbox(asked, self.outfit.sandbox());
        let other = Some(run.spec.options.sandbox).filter(|it| *it != asked);
        let mut crew = self.outfit.crew(&run.spec.model, engine.root())?;
        crew.kit.rules.extend(rules);
        let (journal, span) =
            (Journal::on_worker(&engine, id, run, Arc::clone(&shift.commons)), tracing.map(|(it, _)| it));
        locked(&journal.parents).job = span;
        let mut worker = Worker::new(&journal, &crew);
        let outcome = match duty {
            Duty::Relay(job) => worker.work_on(job).await.map(|it| Outcome::Ended(it.into())),
            Duty::Inspect { name, child } => worker.inspection(&name, &child).await.map(|it| Outcome::Ended(it.into())),
            Duty::Merge(trial) => {
                let (judgement, evidence) = journal.try_merge(&trial, span).await?;
                Ok(Outcome::Gated(Box::new(judgement), evidence))
            }
        };
        if let Some(until) = locked(&uplink.pause).take() {
            return Ok(Outcome::Paused(until, *locked(&journal.heard)));
        }
        let mut outcome = outcome?;
        if let Some((judgement, kind)) = outcome.judgement().zip(other) {
            judgement.notes.push(format!("the worker's sandbox was {}, and not the run's", serde_json::json!(kind)));
        }
        Ok(outcome)
    }

    fn engine(&self, clone: Repo) -> Result<Engine, Problem> {
        Engine::on(clone, &self.home, self.env.clone(), Arc::clone(&self.observer))
    }

    fn shift(&self, root: &RunId, remote: &str) -> Result<Arc<Shift>, Problem> {
        let mut shifts = locked(&self.shifts);
        let shift = match shifts.iter().position(|it| it.root == *root && it.remote == remote) {
            Some(at) => shifts.remove(at),
            None => {
                let is_idle = shifts.iter().all(|it| Arc::strong_count(it) == 1);
                Arc::new(self.begin_shift(root, remote, is_idle)?)
            }
        };
        let mut spare = shifts.len().saturating_sub(WARM_RUNS - 1);
        shifts.retain(|it| {
            let goes = spare > 0 && Arc::strong_count(it) == 1;
            spare -= usize::from(goes);
            !goes
        });
        shifts.push(Arc::clone(&shift));
        Ok(shift)
    }

    /// The clone has no files of its own: it is the path at which the sandbox shows a worktree.
    fn begin_shift(&self, root: &RunId, remote: &str, is_idle: bool) -> Result<Shift, Problem> {
        let mut hasher = DefaultHasher::new();
        remote.hash(&mut hasher);
        let folder = self.home.join("clones").join(format!("{:016x}", hasher.finish()));
        // That makes the data folder, which nobody else may read.
        ledger::Ledger::open(&self.home)?;
        fs_err::create_dir_all(&folder).map_err(Problem::fault)?;
        repo::init(&folder, &self.env)?;
        let clone = Repo::discover(&folder, &self.env)?;
        let engine = self.engine(clone.clone())?;
        engine.sweep()?;
        clone.free_refs(&[&private_refs(root)]);
        if is_idle {
            // It only frees space. A remote that is out of reach shows at the next fetch.
            let _ =
                peer(&clone, remote).list("refs/devagent/").and_then(|kept| clone.retain_refs("refs/devagent/", &kept));
        }
        let workspace = engine.scratch_workspace()?;
        let commons = Arc::new(Commons::within(workspace.0.clone()));
        Ok(Shift { root: root.clone(), remote: remote.into(), clone, commons, _workspace: workspace })
    }
}

/// A run's image holds. Otherwise the worker chooses: the driver may be of another system, and cannot have it do without.
fn sandbox(of_run: SandboxKind, own: Option<SandboxKind>) -> SandboxKind {
    let is_container = |kind| matches!(kind, SandboxKind::Docker | SandboxKind::Podman);
    if is_container(of_run) { own.filter(|it| is_container(*it)).unwrap_or(of_run) } else { own.unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use protocol::SandboxKind::{Docker, None as Bare, Podman};

    use super::*;

    #[test]
    fn a_run_keeps_its_image_and_cannot_take_a_workers_sandbox_away() {
        assert_eq!([sandbox(Bare, None), sandbox(Bare, Some(Bare))], [SandboxKind::default(), Bare]);
        assert_eq!([sandbox(Docker, Some(Bare)), sandbox(Docker, Some(Podman))], [Docker, Podman]);
    }
}
