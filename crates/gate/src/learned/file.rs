//! The file in devagent's data that holds one repository's confirmed set-up, in the form of a `devagent.toml`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use protocol::text::decode;
use protocol::{Oid, Problem, SetUp};
use repo::Repo;
use sha2::{Digest, Sha256};
use workspace::settings::{self, Settings};

pub struct SetUpFile {
    folder: PathBuf,
    name: String,
}

impl SetUpFile {
    /// `home` is the folder of devagent's data, and `root` is the top of the checkout.
    pub fn of(home: &Path, root: &Path) -> Self {
        let hash = Sha256::digest(root.as_os_str().as_encoded_bytes());
        Self { folder: home.join("set-ups"), name: format!("{}.toml", hex::encode(&hash[..8])) }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// `None` if nothing is remembered, or if the `devagent.toml` of `base` names the checks.
    pub fn read_for(&self, repo: &Repo, base: &Oid) -> Result<Option<SetUp>, Problem> {
        let bytes = match fs_err::read(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(Problem::fault)?,
        };
        if let Some(committed) = repo.read(base, settings::FILE)?
            && !Settings::parse(&decode(&committed))?.checks.is_empty()
        {
            return Ok(None);
        }
        let unusable = |why: &str| {
            Problem::usage(format!("{} cannot be used: {why}", self.path().display()))
                .with_remedy("Fix that file, or delete it to have the test commands worked out again.")
        };
        let set_up: SetUp = toml::from_str(&decode(&bytes)).map_err(|error| unusable(error.message()))?;
        if set_up.checks.is_empty() {
            return Err(unusable("it names no checks"));
        }
        Ok(Some(set_up))
    }

    pub fn write(&self, toml: &str) -> Result<(), Problem> {
        let write = || -> io::Result<()> {
            fs_err::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(toml.as_bytes())?;
            file.persist(self.path())?;
            Ok(())
        };
        write().map_err(Problem::fault)
    }

    /// Takes the set-up that was confirmed while the checkout was at another path.
    pub fn take_over(&self, old: &Self) -> io::Result<()> {
        fs_err::rename(old.path(), self.path())
    }
}
