//! A repository and the ledger of its runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gate::Site;
use ledger::Ledger;
use protocol::text::some_of;
use protocol::{Environment, Oid, Problem, RunId, SandboxKind, Status};
use repo::Repo;
use sandbox::Services;
use schedule::Run;

use crate::journal::Observer;

pub struct Engine {
    pub(crate) repo: Repo,
    pub(crate) home: PathBuf,
    pub(crate) env: Environment,
    pub(crate) observer: Arc<dyn Observer>,
    pub services: Services,
    ledger: Mutex<Ledger>,
}

/// A run as anyone can read it, whether or not it is being driven.
pub struct RunView {
    pub id: RunId,
    pub run: Run,
    pub status: Status,
}

impl Engine {
    /// `home` is the folder of devagent's own data.
    pub fn open(folder: &Path, home: &Path, env: Environment, observer: Arc<dyn Observer>) -> Result<Self, Problem> {
        let repo = Repo::discover(folder, &env)?;
        // Inside the checkout, worktrees would end up in the next snapshot.
        let existing = home.ancestors().find_map(|folder| folder.canonicalize().ok());
        if existing.is_some_and(|folder| folder.starts_with(repo.root())) && !repo.ignores(home) {
            let problem =
                Problem::usage(format!("devagent's data folder, {}, is inside the repository", home.display()));
            return Err(problem.with_remedy("Set DEVAGENT_HOME to a folder outside it, or have git ignore that one."));
        }
        let ledger = Mutex::new(Ledger::open(home)?);
        let home = fs_err::canonicalize(home).map_err(Problem::fault)?;
        Ok(Self { repo, home, env, observer, services: Services::default(), ledger })
    }

    /// Makes a repository of a folder that is empty and in none. Says whether it did.
    pub fn found_project(folder: &Path, env: &Environment) -> Result<bool, Problem> {
        let is_empty = fs_err::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        let is_new = is_empty && matches!(Repo::discover(folder, env), Err(repo::RepoError::NotARepository(_)));
        if is_new {
            repo::init(folder, env)?;
        }
        Ok(is_new)
    }

    /// Latest first.
    pub fn runs(&self) -> Result<Vec<RunId>, Problem> {
        Ok(self.ledger().runs(self.repo.root())?)
    }

    /// The run with that name or branch, or with a name that starts or ends so. With none given, the latest.
    pub fn find(&self, name: Option<&str>) -> Result<RunId, Problem> {
        let runs = self.runs()?;
        let Some(name) = name.map(|name| name.trim_start_matches("devagent/")) else {
            let none = || {
                Problem::usage("this repository has no runs")
                    .with_remedy("Start one with `devagent fix` or `devagent add`.")
            };
            return runs.into_iter().next().ok_or_else(none);
        };
        let names = runs.iter().map(RunId::as_str);
        let near: Vec<&str> = names.filter(|id| id.starts_with(name) || id.ends_with(name)).collect();
        let list = "`devagent status --all` lists them.";
        match near[..] {
            _ if near.contains(&name) => Ok(RunId::new(name)),
            [only] => Ok(RunId::new(only)),
            [] => Err(Problem::usage(format!("this repository has no run called {name}")).with_remedy(list)),
            _ => Err(Problem::usage(format!("{name} could be any of {}", some_of(&near, 4))).with_remedy(list)),
        }
    }

    pub fn view(&self, id: &RunId) -> Result<RunView, Problem> {
        let is_driven = self.ledger().is_driven(id);
        let run = self.replay(id)?;
        let unstopped = if is_driven { Status::Running } else { Status::Interrupted };
        Ok(RunView { id: id.clone(), status: run.stop.as_ref().map_or(unstopped, protocol::Stop::status), run })
    }

    /// The change that reports are about, whether or not the gate let it through.
    pub fn diff(&self, run: &Run) -> Result<String, Problem> {
        let Some(outcome) = run.result().and_then(|sprint| sprint.outcome.as_ref()) else { return Ok(String::new()) };
        Ok(String::from_utf8_lossy(&self.ledger().blob(&outcome.diff)?).into_owned())
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    pub(crate) fn site(&self, base: &Oid, sandbox: SandboxKind) -> Result<Arc<Site>, Problem> {
        Ok(Site::new(&self.repo, base, sandbox, &self.env, &self.home, &self.services)?)
    }

    pub(crate) fn replay(&self, id: &RunId) -> Result<Run, Problem> {
        let records = self.ledger().events(id)?;
        Run::replay(records.iter().map(|record| &record.event))
            .ok_or_else(|| Problem::fault(format!("the ledger has lost the start of run {id}")))
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where a run's worktrees and sandboxes are while it is driven.
    pub(crate) fn workspace(&self, id: &RunId) -> PathBuf {
        self.home.join("work").join(id.as_str())
    }

    /// Who is at the keyboard, for the record of what they accept.
    pub(crate) fn person(&self) -> String {
        let named = self.repo.config("user.email").or_else(|| self.repo.config("user.name"));
        named.unwrap_or_else(|| self.env.get("USER").unwrap_or("the user").to_owned())
    }
}

/// Where the refs are that keep a run's unfinished and refused commits.
pub(crate) fn private_refs(id: &RunId) -> String {
    format!("refs/devagent/{id}/")
}
