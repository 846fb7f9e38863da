//! The repositories that the app lists: those that were added, those with a run, and the one it was started in.

use std::collections::{BTreeSet, HashMap};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use app::Request;
use memory::Organisations;
use protocol::Problem;
use protocol::text::{clip, decode, headline};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::child::{Call, Children};
use crate::failure::{Failure, Result};
use crate::live::Live;
use crate::store::Store;
use crate::threads::lock;

/// The folder for clones, in the user's home. The sandbox hides devagent's own data, so a checkout cannot be there.
pub const CLONES: &str = "devagent-projects";

#[derive(Clone, Serialize, JsonSchema)]
pub struct Repository {
    pub id: String,
    pub name: String,
    pub path: PathBuf,
    pub organisation: Option<String>,
}

#[derive(Clone)]
pub enum Exploration {
    UnderWay,
    Done,
    Failed(String),
}

pub fn id_of(path: &Path) -> String {
    hex::encode(&Sha256::digest(path.as_os_str().as_encoded_bytes())[..6])
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// The folder's name for a clone, if the text is an address that git can clone.
fn clone_name(source: &str) -> Option<&str> {
    let has_scheme = ["https://", "http://", "ssh://", "file://"].iter().any(|scheme| source.starts_with(scheme));
    let is_scp = source.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
    let name = source.trim_end_matches('/').rsplit(['/', ':']).next()?.trim_end_matches(".git");
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|character| character.is_alphanumeric() || "-_.".contains(character));
    ((has_scheme || is_scp) && is_plain && !source.starts_with('-')).then_some(name)
}

pub struct Repositories {
    store: Arc<Store>,
    live: Arc<Live>,
    /// The repository that the server was started in.
    here: Option<PathBuf>,
    explorations: Mutex<HashMap<PathBuf, Exploration>>,
    /// This lock is held while the file of added repositories, or that of organisations, is rewritten.
    writing: Mutex<()>,
}

impl Repositories {
    /// `folder` is where the server was started.
    pub fn new(store: Arc<Store>, live: Arc<Live>, folder: &Path) -> Self {
        let here = store.repo(folder).ok().map(|repo| repo.root().to_owned());
        if let Some(here) = &here {
            // Opening a checkout that has moved brings its runs along. A failure shows when a page needs the checkout.
            let _ = store.engine(here);
        }
        Self { store, live, here, explorations: Mutex::default(), writing: Mutex::default() }
    }

    pub fn here(&self) -> Option<&Path> {
        self.here.as_deref()
    }

    pub fn exploration(&self, repository: &Path) -> Option<Exploration> {
        lock(&self.explorations).get(repository).cloned()
    }

    /// Moves the repository into that organisation, or out of any.
    pub fn assign(&self, id: &str, organisation: Option<&str>) -> Result<Repository> {
        let path = self.get(id)?.path;
        let _writing = lock(&self.writing);
        Organisations::assign(self.store.home(), &path, organisation).map_err(Problem::from)?;
        self.live.refresh_pages();
        self.get(id)
    }

    pub fn list(&self) -> Result<Vec<Repository>> {
        let mut paths = self.added()?;
        paths.extend(self.store.ledger().repositories()?.into_iter().chain(self.here.clone()));
        let organisations = Organisations::read(self.store.home()).map_err(Problem::from)?;
        let repository = |path: PathBuf| Repository {
            id: id_of(&path),
            name: name_of(&path),
            organisation: organisations.assigned_to(&path).map(Into::into),
            path,
        };
        Ok(paths.into_iter().filter(|path| path.join(".git").exists()).map(repository).collect())
    }

    pub fn get(&self, id: &str) -> Result<Repository> {
        self.list()?
            .into_iter()
            .find(|repository| repository.id == id)
            .ok_or_else(|| Failure::missing("repository", id))
    }

    /// An empty folder becomes a repository, as it does in the terminal.
    pub fn add(&self, source: &str) -> Result<Repository> {
        let source = source.trim();
        let folder = match clone_name(source) {
            Some(name) => self.git_clone(source, name)?,
            None => self.store.env().expand(source),
        };
        if !folder.is_absolute() {
            let problem = Problem::usage(format!("{:?} is no full path or address", headline(source, 200)));
            return Err(problem.with_remedy("Give a path that starts with / or ~/, or an address to clone.").into());
        }
        app::checkout::init_if_empty(&folder, self.store.env())?;
        let root = self.store.engine(&folder)?.root().to_owned();
        let _writing = lock(&self.writing);
        let mut added = self.added()?;
        added.insert(root.clone());
        let save = || -> std::io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(self.store.home())?;
            file.write_all(&serde_json::to_vec_pretty(&added)?)?;
            Ok(file.persist(self.list_file()).map(drop)?)
        };
        save().map_err(Problem::fault)?;
        self.get(&id_of(&root))
    }

    /// Explores the repository and stores its documents, in the background.
    pub fn explore(self: &Arc<Self>, repository: PathBuf, children: Children) {
        let earlier = lock(&self.explorations).insert(repository.clone(), Exploration::UnderWay);
        if matches!(earlier, Some(Exploration::UnderWay)) {
            return;
        }
        let repositories = Arc::clone(self);
        tokio::spawn(async move {
            let call = Call { repository: repository.clone(), run: None, request: Request::Onboard };
            let ended = match children.send(call).await {
                Ok(_) => Exploration::Done,
                Err(problem) => Exploration::Failed(problem.message),
            };
            lock(&repositories.explorations).insert(repository, ended);
            repositories.live.refresh_pages();
        });
    }

    fn git_clone(&self, address: &str, name: &str) -> Result<PathBuf, Problem> {
        let env = self.store.env();
        let folder = env.expand(&format!("~/{CLONES}/{name}"));
        if !folder.is_absolute() || folder.exists() {
            return Err(Problem::refused(format!("it cannot be cloned to {}, which is taken", folder.display()))
                .with_remedy("Add that folder by its path, or clone the repository yourself and add that."));
        }
        let mut git = Command::new("git");
        git.args(["clone", "--quiet", "--", address]).arg(&folder).stdin(Stdio::null()).env_clear().envs(env.iter());
        let output = git.env("GIT_TERMINAL_PROMPT", "0").output().map_err(Problem::fault)?;
        if !output.status.success() {
            let why = String::from_utf8_lossy(&output.stderr);
            return Err(Problem::refused(format!("git could not clone it: {}", clip(why.trim(), 600)))
                .with_remedy("Check the address. If it needs a login, clone it in a terminal and add its path."));
        }
        Ok(folder)
    }

    fn list_file(&self) -> PathBuf {
        self.store.home().join("repositories.json")
    }

    fn added(&self) -> Result<BTreeSet<PathBuf>, Problem> {
        match fs_err::read(self.list_file()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeSet::new()),
            bytes => serde_json::from_str(&decode(&bytes.map_err(Problem::fault)?)).map_err(|error| {
                Problem::fault(format!("{} cannot be read: {error}", self.list_file().display()))
                    .with_remedy("Mend or remove it. It is a JSON list of paths.")
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::clone_name;

    #[test]
    fn only_an_address_with_a_plain_name_is_cloned() {
        for address in ["https://example.com/a/shop.git", "git@example.com:shop.git", "file:///srv/shop/"] {
            assert_eq!(clone_name(address), Some("shop"));
        }
        for other in ["/srv/shop", "~/a@b:c", "ext::sh -c x", "https://example.com/..", "-u@host:shop", ""] {
            assert_eq!(clone_name(other), None, "{other}");
        }
    }
}
