//! What all the workbenches on one base have in common.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use components::Graph;
use protocol::text::decode;
use protocol::{Grants, Oid, Options, SetUp};
use repo::{Leak, Repo, Unshared, in_parallel};
use sandbox::{Backend, Services, Tools};
use secrets::is_secret_file;

use crate::builds::{Build, BuildSearch};
use crate::error::Result;
use crate::layers::{Layer, LayerStore};
use crate::limits::Limits;
use crate::machine::MachineConfig;
use crate::paths::is_runner_config_name;
use crate::python::{self, Python};
use crate::settings::Settings;
use crate::tree::Tree;
use crate::{graph, isolation, node, pins};

pub struct ProjectEnv {
    pub repo: Repo,
    /// This tree's id is the base's commit.
    pub base: Tree,
    pub settings: Settings,
    /// The build that comes before any command.
    pub prepare: Vec<String>,
    /// The graph of the components. It is empty for a plain project.
    pub graph: Graph,
    /// What the components must have built, upstream first.
    pub builds: Vec<Build>,
    pub machine: MachineConfig,
    pub backend: Backend,
    pub tools: Tools,
    pub limits: Limits,
    pub python: Python,
    /// The user's Python environments for the checkout, the best first.
    pub environments: Vec<python::Environment>,

    pub ignored: Vec<String>,
    /// The checkout's untracked files that hold secrets.
    pub private: Vec<String>,
    /// The pinned toolchains that this machine lacks, for the user to read.
    pub pin_notes: Vec<String>,
    /// The base's packages, where the checkout's own will not do.
    layers: Mutex<Vec<Layer>>,
    pub(crate) layer_store: LayerStore,
}

impl ProjectEnv {
    /// `base` is a commit.
    pub fn new(repo: &Repo, base: &Oid, mut machine: MachineConfig) -> Result<Arc<Self>> {
        let MachineConfig { sandbox, image, env, .. } = &machine;
        // A change must not choose the image that judges it.
        let read = |path: &str| Ok(repo.read(base, path)?.map(|bytes| decode(&bytes)));
        let ((backend, base), unshared) = in_parallel(
            || in_parallel(|| isolation::backend(*sandbox, image.as_deref(), env, read), || Tree::open(repo, base)),
            || repo.unshared(),
        );
        let backend = backend?;
        let base = base?;
        let pin_notes = pins::apply(&base, repo.root(), &mut machine)?;
        let tools = backend.tools(&machine.env)?;
        let Unshared { mut ignored, mut private } = unshared?;
        // An untracked file of runner settings would skew the base's run as well as the candidate's, and so go unseen.
        ignored.retain(|path| !is_runner_config_name(path));
        private.retain(|path| !is_runner_config_name(path));
        let settings = Settings::of(&base)?.or_confirmed(machine.set_up.as_ref());
        learn_secrets(repo, &base, &machine.services)?;
        let environments = python::environments(repo.root(), &mut ignored, &base, &tools, &machine.env);
        let mut python = Python::find(repo.root(), &environments, &base, &tools);
        let outside =
            environments.iter().map(|environment| environment.prefix.clone()).filter(|prefix| prefix.is_absolute());
        machine.services.paths.extend(outside);
        let limits = machine.limits.and(settings.limits());
        let mut prepare = settings.prepare.clone();
        if prepare.is_empty() {
            prepare.extend(node::build_for_tests(&tools, repo.root(), &base));
        }
        let graph = graph::read_unless_plain(&base, &settings)?;
        let builds = BuildSearch {
            base: &base,
            graph: &graph,
            tools: &tools,
            checkout: repo.root(),
            python: &python.program,
            has_top_build: !prepare.is_empty(),
        }
        .all();
        if builds.iter().any(|build| build.needs_usual_target) {
            machine.env = machine.env.iter().filter(|(name, _)| *name != "CARGO_TARGET_DIR").collect();
        }
        // Extension modules are imported from their source folders once they are built.
        let extensions = graph.components.iter().flat_map(|component| &component.extensions);
        python.sources.extend(extensions.map(|extension| extension.sources.clone()));
        let layer_store = LayerStore::new(&machine.home, repo.root(), &backend, &tools);
        let layers = Mutex::new(layer_store.all_for(&base)?);
        Ok(Arc::new(Self {
            repo: repo.clone(),
            base,
            settings,
            prepare,
            graph,
            builds,
            machine,
            backend,
            tools,
            limits,
            python,
            environments,
            ignored,
            private,
            pin_notes,
            layers,
            layer_store,
        }))
    }

    pub fn base(&self) -> &Oid {
        &self.base.id
    }

    /// Whether it was made for that base, and for the set-up that the options have now.
    pub fn serves(&self, base: &Oid, options: &Options) -> bool {
        self.base() == base && self.machine.set_up.as_ref() == options.set_up.as_deref()
    }

    /// Makes an environment on the same base with that set-up, where no command has the network or installs anything.
    pub fn offline(&self, set_up: Option<SetUp>) -> Result<Arc<Self>> {
        Self::new(&self.repo, self.base(), MachineConfig { grants: Grants::default(), set_up, ..self.machine.clone() })
    }

    /// The base's files, sorted.
    pub fn files(&self) -> &[String] {
        &self.base.files
    }

    /// The files of that tree that hold a secret which the base does not have there.
    pub fn leaks(&self, tree: &Oid) -> Result<Vec<String>> {
        let paths: Vec<String> = self.repo.changes(self.base(), tree)?.into_iter().map(|change| change.path).collect();
        let texts = Tree::open(&self.repo, tree)?.texts(&paths)?;
        let files = paths.iter().map(String::as_str).zip(texts.iter().map(Option::as_deref));
        Ok(self.leaks_in(files)?.into_iter().map(|leak| leak.path).collect())
    }

    /// Finds where those files, each with its text, hold a known secret that the base does not have there.
    pub fn leaks_in<'a>(&self, files: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> Result<Vec<Leak>> {
        let mut leaks = Vec::new();
        for (path, text) in files {
            leaks.extend(self.repo.leak_in(path, text.unwrap_or_default(), Some(self.base()))?);
        }
        Ok(leaks)
    }

    /// Names the program that runs the scripts of the JavaScript package in that folder.
    pub fn node_manager(&self, tree: &Tree, package: &str) -> &'static str {
        node::manager(&self.tools, self.repo.root(), tree, package)
    }

    /// The interpreter of the project in that folder. Its `program` is started from the top of the repository.
    pub fn python_of(&self, folder: &str) -> Python {
        if folder.is_empty() {
            return self.python.clone();
        }
        self.python.below(self.environments.iter().find(|environment| environment.project == folder))
    }

    pub fn layers(&self) -> MutexGuard<'_, Vec<Layer>> {
        self.layers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const MOST_SECRET_FILES: usize = 100;

/// Learns the values in the base's own files for secrets, and in the files that the user lets through to commands.
fn learn_secrets(repo: &Repo, base: &Tree, services: &Services) -> Result<()> {
    let secrets = repo.secrets();
    let paths: Vec<String> =
        base.files.iter().filter(|path| is_secret_file(path)).take(MOST_SECRET_FILES).cloned().collect();
    for (path, text) in paths.iter().zip(base.texts(&paths)?) {
        secrets.learn_file(path, &text.unwrap_or_default());
    }
    for file in &services.files {
        let text = fs_err::read_to_string(repo.root().join(file)).unwrap_or_default();
        secrets.learn_secret_file(&file.to_string_lossy(), &text);
    }
    Ok(())
}
