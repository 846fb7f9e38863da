//! A worktree with its sandbox. The gate and the builder each have their own, set up alike.

mod cargo;
mod overlay;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use protocol::Oid;
use repo::{LeftOut, Worktree};
use sandbox::{Command, End, Exchange, Layout, Output, Piped, ProcessGuard, Sandbox, unblock};
use secrets::Secrets;

use self::overlay::Overlay;
use crate::builds::Build;
use crate::error::Result;
use crate::layers::{self, Layer};
use crate::project_env::ProjectEnv;

/// With these settings off, pnpm neither fetches another version of itself nor installs again, for which it would wait
/// on the network.
const PNPM_SETTINGS: &[&str] = &[
    "npm_config_manage_package_manager_versions",
    "npm_config_package_manager_strict",
    "pnpm_config_verify_deps_before_run",
];

pub struct Workbench {
    /// The first command after a switch starts the sandbox. The field comes first, so that it is dropped before its
    /// files.
    sandbox: Option<Sandbox>,
    pub(crate) project_env: Arc<ProjectEnv>,
    pub(crate) folder: PathBuf,
    /// The blocking pool shares the worktree, for as long as one step takes.
    worktree: Arc<Mutex<Worktree>>,
    pub(crate) layout: Layout,
    /// The tree that was last switched to, until its files are known to have changed.
    tree: Option<Oid>,
    /// The packages for every tree but the base, if they are not the base's.
    layers: Option<Vec<Layer>>,
    /// Whether an installer runs here, which must not take a layer for its own work.
    is_without_layers: bool,
    overlay: Overlay,

    /// The keys of the manifests that packages were last installed for.
    pub(crate) installed_for: Vec<String>,
    has_fresh_git: bool,
    failed_build: Option<Output>,
    /// Whether the components' builds wait for a check that needs them.
    builds_on_demand: bool,
    /// The builds that ran in this sandbox, each with its output if it failed.
    built: HashMap<String, Option<Output>>,
    notes: Option<Vec<String>>,
}

impl Workbench {
    pub fn open(project_env: &Arc<ProjectEnv>, folder: &Path) -> Result<Self> {
        let mut worktree = Worktree::open(&project_env.repo, folder)?;
        worktree.exclude(&project_env.ignored);
        worktree.share_private_files(&project_env.private);
        let layout = Layout {
            checkout: project_env.repo.root().to_owned(),
            worktree: worktree.path().to_owned(),
            state: folder.join("sandbox"),
            ignored: project_env.ignored.iter().map(|path| path.trim_end_matches('/').into()).collect(),
            objects: project_env.repo.object_dirs(),
            hidden: vec![project_env.machine.home.clone(), project_env.repo.config_file()],
            services: project_env.machine.services.clone(),
            limits: project_env.limits.of_sandbox(),
            network: project_env.machine.grants.has_network(),
            substitutes: Vec::new(),
            downloads: Vec::new(),
        };
        let project_env = Arc::clone(project_env);
        Ok(Self {
            sandbox: None,
            project_env,
            worktree: Arc::new(Mutex::new(worktree)),
            layout,
            folder: folder.to_owned(),
            tree: None,
            layers: None,
            is_without_layers: false,
            overlay: Overlay::default(),

            installed_for: Vec::new(),
            has_fresh_git: false,
            failed_build: None,
            builds_on_demand: false,
            built: HashMap::new(),
            notes: None,
        })
    }

    /// Where the files are, outside the sandbox.
    pub fn path(&self) -> &Path {
        &self.layout.worktree
    }

    /// Where commands see the files.
    pub fn workdir(&self) -> PathBuf {
        self.project_env.backend.workdir(&self.layout)
    }

    /// Makes the files exactly that tree, and ends whatever was running on the last one.
    pub async fn switch(&mut self, tree: &Oid) -> Result<()> {
        self.close().await;
        self.forget_tree(tree);
        let wanted = tree.clone();
        self.with_worktree(move |worktree| worktree.switch(&wanted)).await?;
        self.tree = Some(tree.clone());
        Ok(())
    }

    /// Switches as [`Self::switch`] does, for a workbench on which nothing runs. This blocks the thread.
    pub fn check_out(&mut self, tree: &Oid) -> Result<()> {
        self.forget_tree(tree);
        self.worktree().switch(tree)?;
        self.tree = Some(tree.clone());
        Ok(())
    }

    /// Spares the next sandbox's start this step.
    pub fn add_scratch_git(&mut self) -> Result<()> {
        self.worktree()
            .add_scratch_git(&self.project_env.base.id, &self.project_env.backend.object_paths(&self.layout))?;
        self.has_fresh_git = true;
        Ok(())
    }

    pub fn is_on(&self, tree: &Oid) -> bool {
        self.tree.as_ref() == Some(tree)
    }

    /// Records that the files may differ from every tree, so that nobody does without a switch.
    pub fn forget_files(&mut self) {
        self.tree = None;
    }

    /// Whether a sandbox is open, so that a command starts at once.
    pub fn is_running(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Whether packages were installed here for a change, which no other workbench has.
    pub fn has_own_layers(&self) -> bool {
        self.layers.is_some()
    }

    /// The tree of the files, if they changed since the last switch or capture.
    pub async fn capture(&mut self) -> Result<Option<Oid>> {
        // The tree counts as unknown meanwhile, in case the future is dropped.
        let known = self.tree.take();
        let changed = self.with_worktree(Worktree::capture_if_changed).await?;
        if changed.is_none() {
            self.tree = known;
        }
        Ok(changed)
    }

    /// Stores the files as they are, and gives their tree.
    pub async fn snapshot(&mut self) -> Result<Oid> {
        self.tree = None;
        Ok(self.with_worktree(Worktree::capture).await?)
    }

    /// Does what [`Self::snapshot`] does, for a caller that may block.
    pub fn snapshot_blocking(&mut self) -> Result<Oid> {
        self.tree = None;
        Ok(self.worktree().capture()?)
    }

    /// The changes that the last captures left out. The files then differ from every tree.
    pub fn take_left_out(&mut self) -> Vec<LeftOut> {
        let left_out = self.worktree().take_left_out();
        self.tree.take_if(|_| !left_out.is_empty());
        left_out
    }

    /// Puts back what the masks in a text stand for. `source` is the file that it is meant for.
    pub fn restore_masks(&self, text: &str, source: &str) -> std::result::Result<String, secrets::StrayMask> {
        self.project_env.repo.restore_masks(text, source, &self.project_env.base.id)
    }

    /// Makes captures leave nothing out. A person's own edits must not be lost whatever they hold or weigh.
    pub fn capture_everything(&mut self) {
        self.worktree().capture_everything();
    }

    /// Secrets are masked in the output, unless it is a check's: the names of tests must be read from that first.
    pub async fn run(&mut self, command: Command) -> Result<Output> {
        let command = self.with_packages(command);
        let mut output = self.sandbox().await?.run(&command).await?;
        self.log(&command, &output);
        if !command.is_check {
            self.secrets().hide(&mut output.text);
        }
        Ok(output)
    }

    /// Starts a process that runs beside later commands. No secret is masked in what it prints.
    pub async fn spawn(&mut self, command: Command) -> Result<(Piped, ProcessGuard)> {
        let command = self.with_packages(command);
        Ok(self.sandbox().await?.spawn(&command).await?)
    }

    /// Whether that process was started in the sandbox that is open now.
    pub fn holds(&self, leash: &ProcessGuard) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.holds(leash))
    }

    /// The network is there from a sandbox's start to its end, so this ends whatever else was running.
    pub async fn run_with_network(&mut self, command: Command) -> Result<Output> {
        if self.layout.network {
            return self.run(command).await;
        }
        self.close().await;
        // Only the command has permission, and not the project's build.
        let layout = Layout { network: true, ..self.add_packages()? };
        Box::pin(self.run_alone(layout, command)).await
    }

    /// Runs the command in a sandbox of its own, without the project's build.
    pub(crate) async fn run_alone(&mut self, layout: Layout, command: Command) -> Result<Output> {
        let project_env = Arc::clone(&self.project_env);
        self.worktree().add_scratch_git(&project_env.base.id, &project_env.backend.object_paths(&layout))?;
        let sandbox = project_env.backend.start(&layout, &project_env.machine.env).await?;
        let command = self.with_packages(command);
        let mut output = sandbox.run(&command).await?;
        self.log(&command, &output);
        sandbox.close().await;
        self.secrets().hide(&mut output.text);
        Ok(output)
    }

    /// The gate logs its checks itself, since their scripts are mostly its own wrapping.
    fn log(&self, command: &Command, output: &Output) {
        if command.is_check {
            return;
        }
        tracing::debug!(
            command = ?protocol::text::headline(&self.secrets().masked(&command.script), 400),
            end = %output.end,
            elapsed = ?output.elapsed,
            "ran in the sandbox"
        );
    }

    /// The packages that commands see in place of the checkout's.
    pub(crate) fn layers(&self) -> Vec<Layer> {
        if self.is_without_layers {
            return Vec::new();
        }
        let base = &self.project_env.base.id;
        let is_base =
            |tree: &Oid| tree == base || self.project_env.repo.tree_of(base).is_ok_and(|base_tree| base_tree == *tree);
        let own = self.layers.as_ref().filter(|_| !self.tree.as_ref().is_some_and(is_base));
        own.cloned().unwrap_or_else(|| self.project_env.layers().clone())
    }

    pub(crate) fn without_layers(&mut self) {
        self.is_without_layers = true;
    }

    pub(crate) async fn use_layers(&mut self, layers: Option<Vec<Layer>>) {
        let before = self.layers();
        self.layers = layers;
        if self.layers() != before {
            self.close().await;
        }
    }

    /// The command that starts the project's Python.
    pub fn python(&self) -> &str {
        &self.project_env.python.program
    }

    pub fn secrets(&self) -> &Secrets {
        self.project_env.repo.secrets()
    }

    pub async fn exchange(&mut self) -> Result<Exchange> {
        Ok(self.sandbox().await?.exchange().clone())
    }

    /// What the project's build printed, if it failed on this tree.
    pub fn failed_build(&self) -> Option<&Output> {
        self.failed_build.as_ref()
    }

    /// Gives what a person should know of the sandbox, such as generated files that may be stale.
    pub fn notes(&self) -> &[String] {
        self.notes.as_deref().unwrap_or_default()
    }

    pub async fn close(&mut self) {
        if let Some(sandbox) = self.sandbox.take() {
            sandbox.close().await;
        }
    }

    fn forget_tree(&mut self, next: &Oid) {
        self.has_fresh_git &= self.is_on(next);
        self.tree = None;
        self.overlay.forget();
    }

    fn worktree(&self) -> MutexGuard<'_, Worktree> {
        lock(&self.worktree)
    }

    /// Does the work on the blocking pool.
    fn with_worktree<T, F>(&self, work: F) -> impl Future<Output = T> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Worktree) -> T + Send + 'static,
    {
        let worktree = Arc::clone(&self.worktree);
        unblock(move || work(&mut lock(&worktree)))
    }

    fn variables(&self) -> Vec<(String, String)> {
        let packages = self.layers().into_iter().find_map(|layer| layer.python_path);
        let mut variables =
            self.project_env.python.variables(&self.workdir(), &self.project_env.tools, packages.as_deref());
        variables.extend(PNPM_SETTINGS.iter().map(|name| ((*name).to_owned(), "false".to_owned())));
        variables
    }

    /// The command, with what leads it to the project's packages.
    fn with_packages(&self, mut command: Command) -> Command {
        command.env.splice(0..0, self.variables());
        for layer in self.layers() {
            command.script.insert_str(0, &layer.exports);
        }
        command
    }

    /// Puts in what the layers' installs generated, and gives the layout that shows their packages.
    fn add_packages(&mut self) -> Result<Layout> {
        let layers = self.layers();
        self.layout.substitutes = layers::substitutes(&layers);
        self.overlay.apply(&self.project_env, &self.layout.worktree, &layers)?;
        let mut added = self.overlay.paths();
        let mut layout = self.layout.clone();
        layout.ignored.retain(|path| !added.iter().any(|generated| path.starts_with(generated)));
        // None of it is part of a change, whether or not the project has git ignore it.
        let places =
            layout.substitutes.iter().filter_map(|substitute| substitute.place.strip_prefix(&layout.checkout).ok());
        added.extend(places.map(|place| place.display().to_string()));
        self.worktree().exclude(&added);
        Ok(layout)
    }

    async fn sandbox(&mut self) -> Result<&Sandbox> {
        let sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => Box::pin(self.start()).await?,
        };
        Ok(self.sandbox.insert(sandbox))
    }

    async fn start(&mut self) -> Result<Sandbox> {
        let project_env = Arc::clone(&self.project_env);
        if !std::mem::take(&mut self.has_fresh_git) {
            // A check may ask git whether it changed a file, and must not take the change itself for that.
            let staged = self.tree.as_ref().filter(|_| self.builds_on_demand).unwrap_or(&project_env.base.id);
            let staged = staged.clone();
            let base = project_env.base.id.clone();
            let objects = project_env.backend.object_paths(&self.layout);
            self.with_worktree(move |worktree| worktree.add_scratch_git_with_staged(&base, &staged, &objects)).await?;
        }
        let layout = self.add_packages()?;
        let sandbox = project_env.backend.start(&layout, &project_env.machine.env).await?;
        self.overlay.refresh(&project_env, &sandbox, self.path(), self.tree.as_ref(), &self.layers()).await?;
        // A later start on the same files finds its own copies in the way.
        if project_env.prepare.is_empty()
            && project_env.builds.iter().all(|build| build.discovered)
            && self.notes.is_none()
        {
            self.notes = Some(sandbox.notes().to_vec());
        }
        cargo::outdate_builds(&sandbox, &project_env.base).await?;
        self.failed_build = None;
        self.built.clear();
        let declared = project_env.builds.iter().filter(|build| !build.discovered && !self.builds_on_demand);
        for script in project_env.prepare.iter().chain(declared.map(|build| &build.script)) {
            let build = self.with_packages(Command { timeout: project_env.limits.timeout(), ..Command::new(script) });
            let mut output = sandbox.run(&build).await?;
            project_env.repo.secrets().hide(&mut output.text);
            if output.end != End::Exited(0) {
                self.failed_build = Some(Output { text: format!("$ {script}\n{}", output.text), ..output });
                break;
            }
        }
        Ok(sandbox)
    }

    /// Runs it once in each sandbox, and gives what it printed if it failed.
    pub async fn build(&mut self, build: &Build) -> Result<Option<Output>> {
        // Starting a sandbox forgets what was built in the last.
        self.exchange().await?;
        if let Some(failure) = self.built.get(&build.script) {
            return Ok(failure.clone());
        }
        let output =
            self.run(Command { timeout: self.project_env.limits.timeout(), ..Command::new(&build.script) }).await?;
        let text = format!("$ {}\n{}", build.label, output.text);
        let failure = (output.end != End::Exited(0)).then_some(Output { text, ..output });
        self.built.insert(build.script.clone(), failure.clone());
        Ok(failure)
    }

    /// Gives the tree that was last switched to, unless its files are known to have changed since.
    pub fn tree(&self) -> Option<&Oid> {
        self.tree.as_ref()
    }

    pub fn project_env(&self) -> &Arc<ProjectEnv> {
        &self.project_env
    }

    /// Makes a component's build run only when [`Self::build`] is called for it.
    pub fn build_on_demand(&mut self) {
        self.builds_on_demand = true;
    }
}

fn lock(worktree: &Mutex<Worktree>) -> MutexGuard<'_, Worktree> {
    worktree.lock().unwrap_or_else(PoisonError::into_inner)
}
