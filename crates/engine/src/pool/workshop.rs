//! A worker: its warm clones, and one attempt at a job from its briefing to its outcome.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use agent::Halt;
use protocol::{Environment, Event, ModelChoice, Problem, ProblemKind, SandboxKind};
use repo::Repo;

use super::code::{REMOTE_ADVICE, peer};
use super::uplink::Connection;
use super::wire::Briefing;
use super::{Call, Line, Outcome, Queue, RemoteJob, Rendezvous, Uplink};
use crate::drive::{AgentServices, SIGNAL_DELAY};
use crate::jobs::Worker;
use crate::journal::{Journal, Observer, locked};
use crate::runs::{Engine, private_refs};
use crate::tree::TreeShared;
use crate::verify::Workspace;

/// So many runs keep their worktrees while no job of theirs is here.
const WARM_RUNS: usize = 3;

/// What a worker's own flags, settings and keys give a job.
pub trait WorkerConfig: Send + Sync {
    /// Whether the worker takes jobs whose code is on that remote.
    fn serves(&self, remote: &str) -> bool;

    fn equip(&self, engine: &mut Engine, remote: &str) -> Result<(), Problem>;

    fn crew(&self, first: &ModelChoice, checkout: &Path) -> Result<AgentServices<'_>, Problem>;

    /// If a key is kept from that model's server: why, and how to change that.
    fn key_advice(&self, model: &ModelChoice) -> Option<String>;

    fn sandbox(&self) -> Option<SandboxKind>;
}

pub struct RemoteWorker {
    pub name: String,
    home: PathBuf,
    env: Environment,
    observer: Arc<dyn Observer>,
    outfit: Box<dyn WorkerConfig>,
    /// The one that was used last comes last.
    shifts: Mutex<Vec<Arc<WarmClone>>>,
}

/// What the jobs of one tree share on this worker, as its nodes would in the driver.
struct WarmClone {
    rendezvous: Rendezvous,
    /// The tokens with which this worker has joined, by the driver's key.
    tokens: Mutex<HashMap<String, String>>,
    clone: Repo,
    commons: Arc<TreeShared>,
    _workspace: Workspace,
}

impl WarmClone {
    /// Joins the run, unless an earlier job has.
    fn token(&self, driver_key: &str) -> Result<String, Problem> {
        let mut tokens = locked(&self.tokens);
        if let Some(token) = tokens.get(driver_key) {
            return Ok(token.clone());
        }
        let token = self.rendezvous.join(&self.clone, driver_key)?;
        tokens.insert(driver_key.to_owned(), token.clone());
        Ok(token)
    }
}

impl RemoteWorker {
    pub fn new(
        name: String,
        home: PathBuf,
        env: Environment,
        observer: Arc<dyn Observer>,
        outfit: Box<dyn WorkerConfig>,
    ) -> Self {
        Self { name, home, env, observer, outfit, shifts: Mutex::default() }
    }

    /// It takes a thread for itself. An error means that the driver has not been given an outcome. It is for the queue's
    /// history, which others can read, so it tells nothing of the job's code or prompts.
    pub async fn carry_out(&self, line: Arc<dyn Line>, cancelled: impl Future<Output = ()>) -> Result<(), Problem> {
        let rendezvous = line.rendezvous()?;
        rendezvous.check()?;
        if !self.outfit.serves(&rendezvous.remote) {
            return Err(Problem::fault("the run's remote is not the one that this worker serves")
                .with_remedy("Give the worker the run's URL as --remote, or use a namespace for each repository."));
        }
        let shift = self.shift(&rendezvous)?;
        let connection = Connection { token: shift.token(line.driver_key())?, line };
        let begin = Call::Begin { worker: self.name.clone() };
        let briefing: Briefing = connection.exchange(begin, None, Vec::new(), drop).inspect_err(|_| {
            // The token's ref may have been deleted from the remote, so the next attempt joins anew.
            locked(&shift.tokens).remove(connection.line.driver_key());
        })?;
        let uplink = Arc::new(Uplink::new(connection, &rendezvous, &briefing));
        let work = async {
            let outcome = Box::pin(self.work(&uplink, &shift, briefing)).await.unwrap_or_else(Outcome::from);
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
                Outcome::Failed(problem) if uplink.is_cut_off.load(Ordering::Relaxed) => self.hand_back(&uplink, &problem),
                outcome => uplink.ask(Call::Finish(outcome)),
            },
        }
    }

    /// A remote that refuses a push may quote the files, so its words go to the driver alone.
    fn hand_back(&self, uplink: &Uplink, problem: &Problem) -> Result<(), Problem> {
        let note = Event::Noted { text: format!("on worker {}, {}", self.name, problem.message) };
        uplink.ask::<()>(Call::Record { events: vec![note], agent: None })?;
        Err(Problem::fault("the remote cannot be used, as the run's notes explain").with_remedy(REMOTE_ADVICE))
    }

    async fn work(&self, uplink: &Arc<Uplink>, shift: &WarmClone, briefing: Briefing) -> Result<Outcome, Halt> {
        let Briefing { id, mut run, duty, rules, tracing, has_services, .. } = briefing;
        let remote = &shift.rendezvous.remote;
        uplink.fetch(&shift.clone, &duty.commits(&run))?;
        let mut engine = self.engine(shift.clone.clone())?;
        self.outfit.equip(&mut engine, remote)?;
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
        let key_advice = self.outfit.key_advice(&run.spec.model).filter(|_| duty.queue() == Queue::Build);
        let journal = Journal::on_worker(&engine, id, run, Arc::clone(&shift.commons));
        let span = tracing.map(|(it, _)| it);
        locked(&journal.parents).job = span;
        let mut worker = Worker::new(&journal, &crew);
        let outcome = match duty {
            RemoteJob::Relay(job) => worker.work_on(job).await.map(|it| Outcome::Ended(it.into())),
            RemoteJob::Inspect { name, child } => {
                worker.inspection(&name, &child).await.map(|it| Outcome::Ended(it.into()))
            }
            RemoteJob::Merge(trial) => {
                let (judgement, evidence) = journal.try_merge(&trial, span).await?;
                Ok(Outcome::Gated(Box::new(judgement), evidence))
            }
        };
        if let Some(until) = locked(&uplink.pause).take() {
            return Ok(Outcome::Paused(until, *locked(&journal.heard)));
        }
        let mut outcome = outcome.map_err(|halt| with_advice(halt, key_advice))?;
        if let Some((judgement, kind)) = outcome.judgement().zip(other) {
            judgement.notes.push(format!("the worker's sandbox was {}, and not the run's", serde_json::json!(kind)));
        }
        Ok(outcome)
    }

    fn engine(&self, clone: Repo) -> Result<Engine, Problem> {
        Engine::on(clone, &self.home, self.env.clone(), Arc::clone(&self.observer))
    }

    fn shift(&self, rendezvous: &Rendezvous) -> Result<Arc<WarmClone>, Problem> {
        let mut shifts = locked(&self.shifts);
        let shift = match shifts.iter().position(|shift| shift.rendezvous == *rendezvous) {
            Some(at) => shifts.remove(at),
            None => {
                let is_idle = shifts.iter().all(|it| Arc::strong_count(it) == 1);
                Arc::new(self.begin_shift(rendezvous, is_idle)?)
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
    fn begin_shift(&self, rendezvous: &Rendezvous, is_idle: bool) -> Result<WarmClone, Problem> {
        let Rendezvous { root, remote } = rendezvous;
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
        let commons = Arc::new(TreeShared::within(workspace.0.clone()));
        Ok(WarmClone {
            rendezvous: rendezvous.clone(),
            tokens: Mutex::default(),
            clone,
            commons,
            _workspace: workspace,
        })
    }
}

/// The advice is added to a fault, which may be that of a server that wanted a key.
fn with_advice(halt: Halt, advice: Option<String>) -> Halt {
    match (halt, advice) {
        (Halt::Problem(problem), Some(advice)) if problem.kind == ProblemKind::Fault => {
            let remedy = match &problem.remedy {
                Some(remedy) => format!("{}. {advice}", remedy.trim_end_matches('.')),
                None => advice,
            };
            problem.with_remedy(remedy).into()
        }
        (halt, _) => halt,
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
