//! A person with a checkout and settings, who has their uncommitted change judged.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gate::{Gate, GateError, GatePolicy, Thoroughness};
use protocol::{Grants, Judgement, SandboxKind, Verdict};
use repo::Repo;
use sandbox::Services;
use testkit::Project;
use workspace::{Limits, MachineConfig, ProjectEnv};

pub struct User {
    pub project: Project,
    pub machine: MachineConfig,
    pub policy: GatePolicy,
    slow_work: Arc<Mutex<Vec<String>>>,
}

impl User {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Project::new(files);
        let slow_work = Arc::<Mutex<Vec<String>>>::default();
        let heard = Arc::clone(&slow_work);
        let index = project.scratch().join("index");
        let machine = MachineConfig {
            sandbox: SandboxKind::Bubblewrap,
            image: None,
            env: project.env(),
            home: project.scratch().to_owned(),
            services: Services::default(),
            limits: Limits::default(),
            grants: Grants::default(),
            set_up: None,
            is_worker: false,
            hook: None,
            import_graph: Arc::new(move |folder, paths| index::tests_reaching(&index, folder, paths)),
            on_slow_work: Arc::new(move |work| heard.lock().unwrap().push(work.to_owned())),
        };
        let mut policy = GatePolicy::default();
        policy.options.coverage = Some(false);
        policy.options.no_lint = true;
        Self { project, machine, policy, slow_work }
    }

    pub fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.machine.env = self.machine.env.clone().with(name, value);
    }

    /// On the last commit.
    pub fn project_env(&self) -> Result<Arc<ProjectEnv>, GateError> {
        let repo = self.repo();
        Ok(ProjectEnv::new(&repo, &repo.resolve("HEAD")?.unwrap(), self.machine.clone())?)
    }

    pub fn folder(&self) -> PathBuf {
        tempfile::tempdir_in(&self.machine.home).unwrap().keep()
    }

    pub fn gate(&self) -> Result<Gate, GateError> {
        Gate::open(&self.project_env()?, &self.folder(), self.policy.clone())
    }

    /// Whatever comes of it, the checkout must be as it was.
    pub async fn judge(&self) -> Result<Judgement, GateError> {
        let before = self.project.fingerprint();
        let mut gate = self.gate()?;
        let judgement = gate.judge(&self.repo().snapshot()?.commit, Thoroughness::Full).await;
        gate.rest().await;
        assert_eq!(self.project.fingerprint(), before);
        judgement
    }

    pub async fn gets(&self, verdict: Verdict) -> Judgement {
        let judgement = self.judge().await.unwrap_or_else(|error| panic!("{error:?}"));
        assert_eq!(judgement.verdict(), verdict, "{:?}: {judgement:#?}", self.machine.sandbox);
        judgement
    }

    /// How often an installer has been run.
    pub fn installs(&self) -> usize {
        self.slow_work.lock().unwrap().iter().filter(|work| work.starts_with("installing")).count()
    }

    pub fn repo(&self) -> Repo {
        Repo::discover(self.project.path(), &self.machine.env).unwrap()
    }
}

pub fn installed(part: &str) -> PathBuf {
    let path = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests").join(part);
    assert!(path.exists(), "{} is missing: scripts/test installs it", path.display());
    path
}
