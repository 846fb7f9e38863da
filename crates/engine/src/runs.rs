//! A repository and the ledger of its runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use gate::learned::SetUpFile;
use ledger::Ledger;
use protocol::{BlobId, Environment, Grants, Oid, Options, Problem, RunId};
use repo::Repo;
use sandbox::Services;
use serde::Serialize;
use serde::de::DeserializeOwned;
use workspace::{Limits, MachineConfig, ProjectEnv};

use crate::journal::Observer;
use crate::notify::Hook;
use crate::pool::{Call, Uplink};
use crate::tracing::Tracer;

pub struct Engine {
    pub repo: Repo,
    pub home: PathBuf,
    pub env: Environment,
    pub observer: Arc<dyn Observer>,
    pub services: Services,
    pub limits: Limits,
    pub hook: Option<Hook>,
    pub forge: publish::ForgeSettings,
    pub tracer: Option<Arc<dyn Tracer>>,
    /// On a worker, it takes the place of the ledger.
    pub(crate) uplink: Option<Arc<Uplink>>,
    ledger: Mutex<Ledger>,
}

impl Engine {
    /// `home` is the folder of devagent's own data.
    pub fn open(folder: &Path, home: &Path, env: Environment, observer: Arc<dyn Observer>) -> Result<Self, Problem> {
        let repo = discover(folder, home, &env)?;
        Self::on(repo, home, env, observer)
    }

    /// For a command that ends soon, and that must work on a full disk.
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
        Self::with_ledger(repo, ledger, home, env, observer)
    }

    pub(crate) fn on(repo: Repo, home: &Path, env: Environment, observer: Arc<dyn Observer>) -> Result<Self, Problem> {
        Self::with_ledger(repo, Ledger::open(home)?, home, env, observer)
    }

    fn with_ledger(
        repo: Repo,
        ledger: Ledger,
        home: &Path,
        env: Environment,
        observer: Arc<dyn Observer>,
    ) -> Result<Self, Problem> {
        let ledger = Mutex::new(ledger);
        let home = fs_err::canonicalize(home).map_err(Problem::fault)?;
        Ok(Self {
            repo,
            home,
            env,
            observer,
            services: Services::default(),
            limits: Limits::default(),
            hook: None,
            forge: publish::ForgeSettings::default(),
            tracer: None,
            uplink: None,
            ledger,
        })
    }

    /// Latest first.
    pub fn runs(&self) -> Result<Vec<RunId>, Problem> {
        Ok(self.ledger().runs(self.repo.root())?)
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    /// Of the environment and of the checkout.
    pub fn secrets(&self) -> &secrets::Secrets {
        self.repo.secrets()
    }

    /// Of the checkout.
    pub(crate) fn index(&self) -> Result<index::Index, Problem> {
        index::Index::open(&index_folder(&self.home), self.root(), &self.env, &|_, _| ())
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

    /// `grants` are a run's. Without them, the options say what is allowed.
    pub fn site(&self, base: &Oid, options: &Options, grants: Option<Grants>) -> Result<Arc<ProjectEnv>, Problem> {
        let grants = grants.unwrap_or_else(|| {
            let mut grants = Grants::default();
            grants.allow(&options.allow);
            grants
        });
        let observer = Arc::clone(&self.observer);
        let index = index_folder(&self.home);
        let premises = MachineConfig {
            sandbox: options.sandbox,
            image: options.sandbox_image.clone(),
            env: self.env.clone(),
            home: self.home.clone(),
            services: self.services.clone(),
            limits: self.limits,
            grants: self.grants(grants)?,
            set_up: options.set_up.as_deref().cloned(),
            is_worker: self.uplink.is_some(),
            hook: self.uplink.as_ref().and_then(|it| it.hook.clone()),
            import_graph: Arc::new(move |folder, paths| index::tests_reaching(&index, folder, paths)),
            on_slow_work: Arc::new(move |what| observer.step(what)),
        };
        Ok(ProjectEnv::new(&self.repo, base, premises)?)
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> Result<BlobId, Problem> {
        let bytes = &*crate::masking::masked_blob(self.repo.secrets(), bytes)?;
        match &self.uplink {
            Some(uplink) => uplink.ask(Call::Put { base64: BASE64_STANDARD.encode(bytes) }),
            None => Ok(self.ledger().put(bytes)?),
        }
    }

    pub(crate) fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem> {
        match &self.uplink {
            Some(uplink) => {
                BASE64_STANDARD.decode(uplink.ask::<String>(Call::Blob(id.clone()))?).map_err(Problem::fault)
            }
            None => Ok(self.ledger().blob(id)?),
        }
    }

    pub fn text(&self, blob: &BlobId) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.blob(blob)?).into_owned())
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, blob: &BlobId) -> Result<T, Problem> {
        serde_json::from_slice(&self.blob(blob)?).map_err(Problem::fault)
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<BlobId, Problem> {
        self.put(&serde_json::to_vec(value).map_err(Problem::fault)?)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where a run's worktrees and sandboxes are while it is driven.
    pub fn workspace(&self, id: &RunId) -> PathBuf {
        self.home.join("work").join(id.as_str())
    }

    /// Who is at the keyboard, for the record of what they accept.
    pub fn person(&self) -> String {
        if let Some(uplink) = &self.uplink {
            return uplink.person.clone();
        }
        let named = self.repo.config("user.email").or_else(|| self.repo.config("user.name"));
        named.unwrap_or_else(|| self.env.get("USER").unwrap_or("the user").to_owned())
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

/// Where the refs are that keep a run's unfinished and refused commits.
pub fn private_refs(id: &RunId) -> String {
    format!("refs/devagent/{id}/")
}

pub fn index_folder(home: &Path) -> PathBuf {
    home.join("index")
}
