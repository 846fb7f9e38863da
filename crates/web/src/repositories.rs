//! The repositories that the app lists: those that were added, those with a run, and the one it was started in.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use memory::Organisations;
use protocol::Problem;
use protocol::text::{clip, decode, headline};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::errand::{Errand, Task};
use crate::failure::{Failure, Result};
use crate::state::{App, lock};

/// In the home folder. The sandbox hides devagent's own data, so a checkout cannot be there.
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
    let has_scheme = ["https://", "http://", "ssh://", "file://"].iter().any(|it| source.starts_with(it));
    let is_scp = source.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
    let name = source.trim_end_matches('/').rsplit(['/', ':']).next()?.trim_end_matches(".git");
    let is_plain =
        name.starts_with(char::is_alphanumeric) && name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    ((has_scheme || is_scp) && is_plain && !source.starts_with('-')).then_some(name)
}

impl App {
    pub fn repositories(&self) -> Result<Vec<Repository>> {
        let mut paths = self.added()?;
        paths.extend(self.ledger().repositories()?.into_iter().chain(self.here.clone()));
        let organisations = Organisations::read(&self.config.home).map_err(Problem::from)?;
        let repository = |path: PathBuf| Repository {
            id: id_of(&path),
            name: name_of(&path),
            organisation: organisations.of(&path).map(Into::into),
            path,
        };
        Ok(paths.into_iter().filter(|path| path.join(".git").exists()).map(repository).collect())
    }

    pub fn repository(&self, id: &str) -> Result<Repository> {
        self.repositories()?.into_iter().find(|it| it.id == id).ok_or_else(|| Failure::missing("repository", id))
    }

    /// An empty folder becomes a repository, as it does in the terminal.
    pub fn add_repository(&self, source: &str) -> Result<Repository> {
        let source = source.trim();
        let folder = match clone_name(source) {
            Some(name) => self.fetch(source, name)?,
            None => self.config.env.expand(source),
        };
        if !folder.is_absolute() {
            let problem = Problem::usage(format!("{:?} is no full path or address", headline(source, 200)));
            return Err(problem.with_remedy("Give a path that starts with / or ~/, or an address to clone.").into());
        }
        app::checkout::init_if_empty(&folder, &self.config.env)?;
        let root = self.engine(&folder)?.root().to_owned();
        let _held = lock(&self.shelf);
        let mut added = self.added()?;
        added.insert(root.clone());
        let save = || -> std::io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.config.home)?;
            file.write_all(&serde_json::to_vec_pretty(&added)?)?;
            Ok(file.persist(self.shelf_file()).map(drop)?)
        };
        save().map_err(Problem::fault)?;
        self.repository(&id_of(&root))
    }

    /// In the background.
    pub fn explore(self: &Arc<Self>, repository: PathBuf) {
        if matches!(
            lock(&self.explorations).insert(repository.clone(), Exploration::UnderWay),
            Some(Exploration::UnderWay)
        ) {
            return;
        }
        let app = Arc::clone(self);
        tokio::spawn(async move {
            let ended = app.send(Errand { repository: repository.clone(), run: None, task: Task::Explore }).await;
            let ended = ended.map_or_else(|problem| Exploration::Failed(problem.message), |_| Exploration::Done);
            lock(&app.explorations).insert(repository, ended);
            app.changes.send_replace(());
        });
    }

    fn fetch(&self, address: &str, name: &str) -> Result<PathBuf, Problem> {
        let env = &self.config.env;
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

    fn shelf_file(&self) -> PathBuf {
        self.config.home.join("repositories.json")
    }

    fn added(&self) -> Result<BTreeSet<PathBuf>, Problem> {
        match fs_err::read(self.shelf_file()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeSet::new()),
            bytes => serde_json::from_str(&decode(&bytes.map_err(Problem::fault)?)).map_err(|error| {
                Problem::fault(format!("{} cannot be read: {error}", self.shelf_file().display()))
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
