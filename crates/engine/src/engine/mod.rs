//! One checkout, devagent's data folder and this machine's settings. An engine holds no run.

mod nodes;
mod views;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use gate::learned::SetUpFile;
use index::Index;
use ledger::Ledger;
use protocol::{BlobId, Environment, Grants, Oid, Options, Problem, Request, RunId};
use publish::{ForgeConfig, ForgeConnection, ForgeSettings, IssueGoal};
use repo::Repo;
use sandbox::Services;
use serde::Serialize;
use serde::de::DeserializeOwned;
use workspace::{Limits, MachineConfig, ProjectEnv};

pub(crate) use self::views::EVENTS_BETWEEN_STATES;
use crate::grants;
use crate::hook::Hook;
use crate::masking::masked_blob;
use crate::observer::Observer;
use crate::sync::{blocking, locked};
use crate::telemetry::Tracer;

pub struct Engine {
    pub repo: Repo,
    /// The folder of devagent's own data.
    pub home: PathBuf,
    pub env: Environment,
    pub observer: Arc<dyn Observer>,
    pub services: Services,
    pub limits: Limits,
    pub hook: Option<Hook>,
    pub forge: ForgeSettings,
    pub tracer: Option<Arc<dyn Tracer>>,
    ledger: Mutex<Ledger>,
}

impl Engine {
    /// Opens the checkout that `folder` is in.
    pub fn open(folder: &Path, home: &Path, env: Environment, observer: Arc<dyn Observer>) -> Result<Self, Problem> {
        Self::for_repo(discover(folder, home, &env)?, home, env, observer)
    }

    /// Opens the checkout for a command that ends soon, and that must work on a full disk.
    pub fn open_briefly(
        folder: &Path,
        home: &Path,
        env: Environment,
        observer: Arc<dyn Observer>,
    ) -> Result<Self, Problem> {
        let repo = discover(folder, home, &env)?;
        let ledger = Ledger::open_briefly(home).map_err(|error| {
            if error.is_full_disk() {
                return Problem::fault(error)
                    .with_remedy(format!("Free a little space on the disk of {}.", home.display()));
            }
            error.into()
        })?;
        Self::new(repo, ledger, home, env, observer)
    }

    pub fn for_repo(repo: Repo, home: &Path, env: Environment, observer: Arc<dyn Observer>) -> Result<Self, Problem> {
        Self::new(repo, Ledger::open(home)?, home, env, observer)
    }

    fn new(
        repo: Repo,
        ledger: Ledger,
        home: &Path,
        env: Environment,
        observer: Arc<dyn Observer>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            repo,
            home: fs_err::canonicalize(home).map_err(Problem::fault)?,
            env,
            observer,
            services: Services::default(),
            limits: Limits::default(),
            hook: None,
            forge: ForgeSettings::default(),
            tracer: None,
            ledger: Mutex::new(ledger),
        })
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    /// The secrets of the environment and of the checkout.
    pub fn secrets(&self) -> &secrets::Secrets {
        self.repo.secrets()
    }

    /// Who is at the keyboard, for the record of what they accept.
    pub fn person(&self) -> String {
        let named = self.repo.config("user.email").or_else(|| self.repo.config("user.name"));
        named.unwrap_or_else(|| self.env.get("USER").unwrap_or("the user").to_owned())
    }

    /// The scope of what is remembered about this checkout.
    pub fn memory_scope(&self) -> memory::Scope {
        memory::scope_of(&self.home, self.root())
    }

    /// Where a run's worktrees and sandboxes are while it is driven.
    pub fn workspace(&self, id: &RunId) -> PathBuf {
        self.home.join("work").join(id.as_str())
    }

    /// Brings the checkout's index up to date.
    pub(crate) async fn index(&self) -> Result<Index, Problem> {
        let folder = index_folder(&self.home);
        let root = self.root().to_owned();
        let env = self.env.clone();
        blocking(move || Index::open(&folder, &root, &env, &|_, _| ())).await
    }

    pub fn set_up_file(&self) -> SetUpFile {
        SetUpFile::of(&self.home, self.root())
    }

    /// Adds the set-up that a person has confirmed for the repository, unless `base` names its own checks.
    pub fn with_set_up(&self, base: &Oid, options: Options) -> Result<Options, Problem> {
        let file = self.set_up_file();
        let set_up = file.read_for(&self.repo, base)?.map(Box::new);
        if set_up.is_some() && options.checks.is_empty() {
            self.observer.step(&format!("checks: as you confirmed, until you delete {}", file.path().display()));
        }
        Ok(Options { set_up, ..options })
    }

    /// Reads the project at `base`. `grants` are a run's; without them, the options say what is allowed.
    pub fn project(&self, base: &Oid, options: &Options, grants: Option<Grants>) -> Result<Arc<ProjectEnv>, Problem> {
        let grants = grants.unwrap_or_else(|| {
            let mut grants = Grants::default();
            grants.allow(&options.allow);
            grants
        });
        let config = self.machine_config(options, grants::with_lasting(grants, self.lasting_grants()?));
        Ok(ProjectEnv::new(&self.repo, base, config)?)
    }

    /// What this machine gives sandboxes. `grants` must include the lasting ones.
    pub fn machine_config(&self, options: &Options, grants: Grants) -> MachineConfig {
        let observer = Arc::clone(&self.observer);
        let index = index_folder(&self.home);
        MachineConfig {
            sandbox: options.sandbox,
            image: options.sandbox_image.clone(),
            env: self.env.clone(),
            home: self.home.clone(),
            services: self.services.clone(),
            limits: self.limits,
            grants,
            set_up: options.set_up.as_deref().cloned(),
            is_worker: false,
            hook: None,
            import_graph: Arc::new(move |folder, paths| index::tests_reaching(&index, folder, paths)),
            on_slow_work: Arc::new(move |what| observer.step(what)),
        }
    }

    pub(crate) fn lasting_grants(&self) -> Result<Vec<Request>, Problem> {
        grants::lasting(&self.home, self.root())
    }

    pub(crate) fn forge_config(&self) -> ForgeConfig<'_> {
        ForgeConfig { repo: &self.repo, env: &self.env, settings: &self.forge }
    }

    /// Connects to the forge of that remote, or of the usual one.
    pub async fn connect_forge(&self, remote: Option<&str>) -> Result<ForgeConnection, Problem> {
        ForgeConnection::open(self.forge_config(), remote).await
    }

    pub async fn read_issue(&self, name: &str) -> Result<IssueGoal, Problem> {
        publish::read_issue(self.forge_config(), name, |comments| self.put_json(comments)).await
    }

    /// The lock is not re-entrant, so the guard must be gone before the engine is called again.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        locked(&self.ledger)
    }

    /// Stores a blob, with its secrets masked.
    pub(crate) fn put(&self, bytes: &[u8]) -> Result<BlobId, Problem> {
        let bytes = masked_blob(self.secrets(), bytes)?;
        Ok(self.ledger().put(&bytes)?)
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<BlobId, Problem> {
        self.put(&serde_json::to_vec(value).map_err(Problem::fault)?)
    }

    pub(crate) fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem> {
        Ok(self.ledger().blob(id)?)
    }

    pub fn text(&self, blob: &BlobId) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.blob(blob)?).into_owned())
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, blob: &BlobId) -> Result<T, Problem> {
        serde_json::from_slice(&self.blob(blob)?).map_err(Problem::fault)
    }
}

fn discover(folder: &Path, home: &Path, env: &Environment) -> Result<Repo, Problem> {
    let repo = Repo::discover(folder, env)?;
    // Inside the checkout, worktrees would end up in the next snapshot.
    let existing = home.ancestors().find_map(|folder| folder.canonicalize().ok());
    if existing.is_some_and(|folder| folder.starts_with(repo.root())) && !repo.ignores(home) {
        let problem = Problem::usage(format!("devagent's data folder, {}, is inside the repository", home.display()));
        return Err(problem.with_remedy("Set DEVAGENT_HOME to a folder outside it, or have git ignore that one."));
    }
    Ok(repo)
}

pub fn index_folder(home: &Path) -> PathBuf {
    home.join("index")
}
