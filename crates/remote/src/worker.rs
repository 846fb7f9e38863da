//! A worker: its warm clones, and one attempt at a job from its briefing to its outcome.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent::Halt;
use engine::{
    AgentServices, Engine, JobContext, Observer, RunStore, SIGNAL_DELAY, ScratchWorkspace, StepCache, Telemetry,
    TreeResources, locked, private_refs,
};
use protocol::{Environment, Event, ModelChoice, Problem, ProblemKind, SandboxKind};
use repo::Repo;

use crate::job_rules;
use crate::membership::Rendezvous;
use crate::queue::Queue;
use crate::store::RemoteStore;
use crate::transfer::{REMOTE_ADVICE, peer};
use crate::transport::{Connection, Transport};
use crate::wire::{Briefing, Call, Outcome};

/// So many runs keep their worktrees while no job of theirs is here.
const WARM_RUNS: usize = 3;

/// What a worker's own flags, settings and keys give a job.
pub trait WorkerConfig: Send + Sync {
    /// Whether the worker takes jobs whose code is on that remote.
    fn serves(&self, remote: &str) -> bool;

    /// Sets the engine's services and limits for a job whose code is on that remote.
    fn configure(&self, engine: &mut Engine, remote: &str) -> Result<(), Problem>;

    fn agent_services(&self, first: &ModelChoice, checkout: &Path) -> Result<AgentServices<'_>, Problem>;

    /// If a key is kept from that model's server, this says why, and how to change that.
    fn key_advice(&self, model: &ModelChoice) -> Option<String>;

    fn sandbox(&self) -> Option<SandboxKind>;
}

pub struct RemoteWorker {
    name: String,
    home: PathBuf,
    env: Environment,
    observer: Arc<dyn Observer>,
    config: Box<dyn WorkerConfig>,
    /// The clone that was used last comes last.
    clones: Mutex<Vec<Arc<WarmClone>>>,
}

/// What the jobs of one tree share on this worker, as its nodes would in the driver.
struct WarmClone {
    rendezvous: Rendezvous,
    /// The tokens with which this worker has joined, by the driver's key.
    tokens: Mutex<HashMap<String, String>>,
    repo: Repo,
    resources: TreeResources,
    _workspace: ScratchWorkspace,
}

impl WarmClone {
    /// Joins the run, unless an earlier job has.
    fn token(&self, driver_key: &str) -> Result<String, Problem> {
        let mut tokens = locked(&self.tokens);
        if let Some(token) = tokens.get(driver_key) {
            return Ok(token.clone());
        }
        let token = self.rendezvous.join(&self.repo, driver_key)?;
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
        config: Box<dyn WorkerConfig>,
    ) -> Self {
        Self { name, home, env, observer, config, clones: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes one attempt at a job, and needs a thread to itself for that.
    ///
    /// An error means that the driver has not been given an outcome. The error goes into the queue's history, which
    /// others can read, so it tells nothing of the job's code or prompts.
    pub async fn attempt(
        &self,
        transport: Arc<dyn Transport>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<(), Problem> {
        let rendezvous = transport.rendezvous()?;
        rendezvous.check()?;
        if !self.config.serves(&rendezvous.remote) {
            return Err(Problem::fault("the run's remote is not the one that this worker serves")
                .with_remedy("Give the worker the run's URL as --remote, or use a namespace for each repository."));
        }
        let clone = self.warm_clone(&rendezvous)?;
        let connection = Connection { token: clone.token(transport.driver_key())?, transport };
        let begin = Call::Begin { worker: self.name.clone() };
        let briefing: Briefing = connection.exchange(begin, None, Vec::new(), |_| Ok(())).inspect_err(|_| {
            // The token's ref may have been deleted from the remote, so the next attempt joins anew.
            locked(&clone.tokens).remove(connection.transport.driver_key());
        })?;
        let engine = match self.engine_for_job(&clone, &briefing) {
            Ok(engine) => engine,
            Err(problem) => {
                return connection.exchange(Call::Finish(Outcome::Failed(problem)), None, Vec::new(), |_| Ok(()));
            }
        };
        let store = RemoteStore::new(&connection, &engine, &clone.resources, &clone.rendezvous, &briefing);
        let work = async {
            let outcome = Box::pin(self.run_job(&engine, &store, &clone, briefing)).await.unwrap_or_else(Outcome::from);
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
                Outcome::Failed(problem) if store.has_remote_failed() => self.give_back(&store, &problem),
                outcome => store.ask(Call::Finish(outcome)),
            },
        }
    }

    /// Leaves the job to another worker. A remote that refuses a push may quote files, so only the driver is told why.
    fn give_back(&self, store: &RemoteStore<'_>, problem: &Problem) -> Result<(), Problem> {
        let note = Event::Noted { text: format!("on worker {}, {}", self.name, problem.message) };
        store.ask::<()>(Call::Record { agent: None, event: Box::new(note) })?;
        Err(Problem::fault("the remote cannot be used, as the run's notes explain").with_remedy(REMOTE_ADVICE))
    }

    fn engine_for_job(&self, clone: &WarmClone, briefing: &Briefing) -> Result<Engine, Problem> {
        let remote = &clone.rendezvous.remote;
        let mut engine = self.engine(clone.repo.clone())?;
        self.config.configure(&mut engine, remote)?;
        if briefing.has_services && engine.services.is_empty() {
            return Err(Problem::fault("commands have none of the services that they have on the driver's machine")
                .with_remedy(format!("Name them in the worker's config.toml, under [services.{remote:?}].")));
        }
        Ok(engine)
    }

    async fn run_job(
        &self,
        engine: &Engine,
        store: &RemoteStore<'_>,
        clone: &WarmClone,
        Briefing { id, run, job, rules, span, .. }: Briefing,
    ) -> Result<Outcome, Halt> {
        store.fetch(&job_rules::commits(&job, store)?)?;
        let sandbox = choose_sandbox(run.spec.options.sandbox, self.config.sandbox());
        store.run().spec.options.sandbox = sandbox;
        let mut services = self.config.agent_services(&run.spec.model, engine.root())?;
        services.kit.rules.extend(rules);
        let tracer = span.map(|_| store.tracer());
        let context = JobContext {
            engine,
            store,
            services: &services,
            resources: &clone.resources,
            step_cache: &StepCache::default(),
            telemetry: Telemetry::of_run(tracer, &engine.repo, &clone.rendezvous.root, &id, span),
        };
        let result = engine::run_job_alone(&context, &job).await;
        if let Some(pause) = store.take_pause() {
            return Ok(pause);
        }
        let calls_model = job_rules::queue(&job) == Some(Queue::Build);
        let key_advice = self.config.key_advice(&run.spec.model).filter(|_| calls_model);
        let mut outcome = Outcome::Ended(Box::new(result.map_err(|halt| with_advice(halt, key_advice))?));
        if let Some(judgement) = outcome.judgement().filter(|_| sandbox != run.spec.options.sandbox) {
            judgement.notes.push(format!("the worker's sandbox was {}, and not the run's", serde_json::json!(sandbox)));
        }
        Ok(outcome)
    }

    fn engine(&self, repo: Repo) -> Result<Engine, Problem> {
        Engine::for_repo(repo, &self.home, self.env.clone(), Arc::clone(&self.observer))
    }

    /// The run's clone. The clones that have been idle longest are dropped to make room for it.
    fn warm_clone(&self, rendezvous: &Rendezvous) -> Result<Arc<WarmClone>, Problem> {
        let is_idle = |clone: &Arc<WarmClone>| Arc::strong_count(clone) == 1;
        let mut clones = locked(&self.clones);
        let wanted = match clones.iter().position(|clone| clone.rendezvous == *rendezvous) {
            Some(index) => clones.remove(index),
            None => Arc::new(self.new_clone(rendezvous, clones.iter().all(is_idle))?),
        };
        while clones.len() >= WARM_RUNS {
            let Some(oldest_idle) = clones.iter().position(is_idle) else { break };
            clones.remove(oldest_idle);
        }
        clones.push(Arc::clone(&wanted));
        Ok(wanted)
    }

    /// The clone has no files of its own: it is the path at which the sandbox shows a worktree.
    fn new_clone(&self, rendezvous: &Rendezvous, is_worker_idle: bool) -> Result<WarmClone, Problem> {
        let Rendezvous { root, remote } = rendezvous;
        let mut hasher = DefaultHasher::new();
        remote.hash(&mut hasher);
        let folder = self.home.join("clones").join(format!("{:016x}", hasher.finish()));
        // Opening the ledger makes the data folder, which nobody else may read.
        ledger::Ledger::open(&self.home)?;
        fs_err::create_dir_all(&folder).map_err(Problem::fault)?;
        repo::init(&folder, &self.env)?;
        let repo = Repo::discover(&folder, &self.env)?;
        let engine = self.engine(repo.clone())?;
        engine::sweep_scratch_workspaces(&engine)?;
        repo.free_refs(&[&private_refs(root)]);
        if is_worker_idle {
            // This only frees space. A remote that is out of reach shows at the next fetch.
            let kept = peer(&repo, remote).list("refs/devagent/");
            let _ = kept.and_then(|kept| repo.retain_refs("refs/devagent/", &kept));
        }
        let workspace = ScratchWorkspace::new(&engine)?;
        let resources = TreeResources::on_worker(workspace.path().to_owned());
        Ok(WarmClone {
            rendezvous: rendezvous.clone(),
            tokens: Mutex::default(),
            repo,
            resources,
            _workspace: workspace,
        })
    }
}

/// Adds the advice to a fault, which may be that of a server that wanted a key.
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

/// A run in a container keeps its image. Otherwise the worker chooses, since the driver may be of another system, and
/// must not be able to make a worker do without a sandbox.
fn choose_sandbox(of_run: SandboxKind, own: Option<SandboxKind>) -> SandboxKind {
    let is_container = |kind: &SandboxKind| matches!(kind, SandboxKind::Docker | SandboxKind::Podman);
    if is_container(&of_run) { own.filter(is_container).unwrap_or(of_run) } else { own.unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use protocol::SandboxKind::{Docker, None as Bare, Podman};

    use super::*;

    #[test]
    fn a_run_keeps_its_image_and_cannot_take_a_workers_sandbox_away() {
        assert_eq!([choose_sandbox(Bare, None), choose_sandbox(Bare, Some(Bare))], [SandboxKind::default(), Bare]);
        assert_eq!([choose_sandbox(Docker, Some(Bare)), choose_sandbox(Docker, Some(Podman))], [Docker, Podman]);
    }
}
