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
    pub premises: MachineConfig,
    pub terms: GatePolicy,
    slow_work: Arc<Mutex<Vec<String>>>,
}

impl User {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Project::new(files);
        let slow_work = Arc::<Mutex<Vec<String>>>::default();
        let heard = Arc::clone(&slow_work);
        let index = project.scratch().join("index");
        let premises = MachineConfig {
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
        let mut terms = GatePolicy::default();
        terms.options.coverage = Some(false);
        terms.options.no_lint = true;
        Self { project, premises, terms, slow_work }
    }

    pub fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.premises.env = self.premises.env.clone().with(name, value);
    }

    /// On the last commit.
    pub fn site(&self) -> Result<Arc<ProjectEnv>, GateError> {
        let repo = self.repo();
        Ok(ProjectEnv::new(&repo, &repo.resolve("HEAD")?.unwrap(), self.premises.clone())?)
    }

    pub fn folder(&self) -> PathBuf {
        tempfile::tempdir_in(&self.premises.home).unwrap().keep()
    }

    pub fn gate(&self) -> Result<Gate, GateError> {
        Gate::open(&self.site()?, &self.folder(), self.terms.clone())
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
        assert_eq!(judgement.verdict(), verdict, "{:?}: {judgement:#?}", self.premises.sandbox);
        judgement
    }

    /// How often an installer has been run.
    pub fn installs(&self) -> usize {
        self.slow_work.lock().unwrap().iter().filter(|work| work.starts_with("installing")).count()
    }

    pub fn repo(&self) -> Repo {
        Repo::discover(self.project.path(), &self.premises.env).unwrap()
    }
}

pub fn installed(part: &str) -> PathBuf {
    let path = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests").join(part);
    assert!(path.exists(), "{} is missing: scripts/test installs it", path.display());
    path
}
