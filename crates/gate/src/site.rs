//! What all the workbenches on one base have in common.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use protocol::text::decode;
use protocol::{Environment, Grants, Oid, Options, SandboxKind, SetUp};
use repo::{Repo, Unshared, together};
use sandbox::{Backend, Services, Tools};

use crate::edits::Edits;
use crate::error::Result;
use crate::limits::Limits;
use crate::packages::{self, Layer};
use crate::parts::{Build, Parts};
use crate::python::{self, Python};
use crate::settings::Settings;
use crate::setup::Declared;
use crate::tree::Tree;
use crate::{isolation, node, secrets, sides};

/// What the user's machine and settings give a site.
#[derive(Clone)]
pub struct MachineConfig {
    pub sandbox: SandboxKind,
    pub image: Option<String>,
    pub env: Environment,
    /// devagent's own data, which commands must not see.
    pub home: PathBuf,
    pub services: Services,
    /// From `[limits]` in the user's settings.
    pub limits: Limits,
    pub grants: Grants,
    /// The test commands that a person has confirmed for the repository.
    pub set_up: Option<SetUp>,
    /// On a worker, nobody has seen the tests run. So what the machine lacks is a fault, and never a reason to excuse them.
    pub is_worker: bool,
    /// That of another checkout, in place of this one's.
    pub hook: Option<crate::Hook>,
    /// Hears of slow work as it begins.
    pub on_slow_work: Arc<dyn Fn(&str) + Send + Sync>,
}

pub struct ProjectEnv {
    pub(crate) repo: Repo,
    /// Its id is the base's commit.
    pub(crate) base: Tree,
    pub(crate) settings: Settings,
    /// The build that comes before any command.
    pub(crate) prepare: Vec<String>,
    pub(crate) parts: Parts,
    pub(crate) premises: MachineConfig,
    pub(crate) backend: Backend,
    pub(crate) tools: Tools,
    pub(crate) limits: Limits,
    pub(crate) python: Python,
    /// The user's Python environments for the checkout, the best first.
    pub(crate) environments: Vec<python::Environment>,
    declared: OnceLock<Declared>,
    pub(crate) ignored: Vec<String>,
    /// The checkout's untracked files that hold secrets.
    pub(crate) private: Vec<String>,
    /// The pinned toolchains that this machine lacks, for the user to read.
    pub(crate) pin_notes: Vec<String>,
    /// The base's packages, where the checkout's own will not do.
    layers: Mutex<Vec<Layer>>,
}

impl ProjectEnv {
    /// `base` is a commit.
    pub fn new(repo: &Repo, base: &Oid, mut premises: MachineConfig) -> Result<Arc<Self>> {
        let MachineConfig { sandbox, image, env, .. } = &premises;
        // A change must not choose the image that judges it.
        let read = |path: &str| Ok(repo.read(base, path)?.map(|bytes| decode(&bytes)));
        let ((backend, base), unshared) = together(
            || together(|| isolation::backend(*sandbox, image.as_deref(), env, read), || Tree::open(repo, base)),
            || repo.unshared(),
        );
        let backend = backend?;
        let base = base?;
        let pin_notes = crate::pins::apply(&base, repo.root(), &mut premises)?;
        let tools = backend.tools(&premises.env)?;
        let Unshared { mut ignored, mut private } = unshared?;
        // Such a file would bend the base's run as well as the candidate's, and so go unseen.
        ignored.retain(|path| !sides::is_runners_name(path));
        private.retain(|path| !sides::is_runners_name(path));
        let settings = Settings::of(&base)?.or_confirmed(premises.set_up.as_ref());
        secrets::learn(repo, &base, &premises.services)?;
        let environments = python::environments(repo.root(), &mut ignored, &base, &tools, &premises.env);
        let python = Python::find(repo.root(), &environments, &base, &tools);
        let outside = environments.iter().map(|environment| environment.prefix.clone()).filter(|it| it.is_absolute());
        premises.services.paths.extend(outside);
        let limits = premises.limits.and(settings.limits());
        let repo = repo.clone();
        let prepare = settings.prepare.clone();
        let layers = Mutex::default();
        let mut site = Self {
            repo,
            base,
            settings,
            prepare,
            parts: Parts::default(),
            premises,
            backend,
            tools,
            limits,
            python,
            environments,
            declared: OnceLock::new(),
            ignored,
            private,
            pin_notes,
            layers,
        };
        if site.prepare.is_empty() {
            site.prepare = node::build_for_tests(&site).into_iter().collect();
        }
        site.parts = Parts::of(&site)?;
        if site.parts.builds.iter().any(Build::needs_usual_target) {
            let kept = site.premises.env.iter().filter(|(name, _)| *name != "CARGO_TARGET_DIR");
            site.premises.env = kept.collect();
        }
        site.python.sources.extend(site.parts.python_path().map(str::to_owned));
        site.layers = Mutex::new(packages::stored(&site)?);
        Ok(Arc::new(site))
    }

    pub fn base(&self) -> &Oid {
        &self.base.id
    }

    /// Whether it was made for that base, and for the set-up that the options have now.
    pub fn serves(&self, base: &Oid, options: &Options) -> bool {
        self.base() == base && self.premises.set_up.as_ref() == options.set_up.as_deref()
    }

    /// A site on the same base with that set-up, where no command has the network or installs anything.
    pub fn offline(&self, set_up: Option<SetUp>) -> Result<Arc<Self>> {
        Self::new(&self.repo, self.base(), MachineConfig { grants: Grants::default(), set_up, ..self.premises.clone() })
    }

    /// The base's files, sorted.
    pub fn files(&self) -> &[String] {
        &self.base.files
    }

    /// The files of that tree that hold a secret which the base does not have there.
    pub fn leaks(&self, tree: &Oid) -> Result<Vec<String>> {
        let edits = Edits::between(&self.repo, &self.base, &Tree::open(&self.repo, tree)?)?;
        Ok(secrets::leaks(&self.repo, &self.base, &edits)?.into_iter().map(|leak| leak.path).collect())
    }

    /// The commands that the base says it runs.
    pub(crate) fn declared(&self) -> &Declared {
        self.declared.get_or_init(|| Declared::read(&self.base))
    }

    /// The interpreter of the project in that folder. Its `program` is started from the top of the repository.
    pub(crate) fn python_of(&self, folder: &str) -> Python {
        if folder.is_empty() {
            return self.python.clone();
        }
        self.python.below(self.environments.iter().find(|environment| environment.project == folder))
    }

    pub(crate) fn layers(&self) -> MutexGuard<'_, Vec<Layer>> {
        self.layers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
