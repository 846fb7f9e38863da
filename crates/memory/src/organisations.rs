//! Which repositories share their conventions. A repository is in at most one organisation.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use protocol::text::decode;

use crate::error::{MemoryError, Result, at_most};

const FILE: &str = "organisations.json";
const MAX_NAME_BYTES: usize = 80;

/// The name of each repository's organisation, by its path.
#[derive(Default)]
pub struct Organisations(BTreeMap<PathBuf, String>);

impl Organisations {
    pub fn read(home: &Path) -> Result<Self> {
        let path = home.join(FILE);
        match fs_err::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            bytes => serde_json::from_str(&decode(&bytes?))
                .map(Self)
                .map_err(|error| MemoryError::Invalid(format!("{} cannot be read: {error}", path.display()))),
        }
    }

    pub fn of(&self, repository: &Path) -> Option<&str> {
        self.0.get(repository).map(String::as_str)
    }

    /// With no name, or a blank one, the repository leaves. What the organisation remembers stays with that.
    pub fn assign(home: &Path, repository: &Path, name: Option<&str>) -> Result<()> {
        let Self(mut all) = Self::read(home)?;
        let name = name.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        at_most("bytes in an organisation's name", name.len(), MAX_NAME_BYTES)?;
        let name = all.values().find(|known| known.to_lowercase() == name.to_lowercase()).cloned().unwrap_or(name);
        all.insert(repository.to_owned(), name);
        all.retain(|_, name| !name.is_empty());
        let draft = home.join(format!("{FILE}.{}", std::process::id()));
        fs_err::write(&draft, serde_json::to_vec_pretty(&all)?)?;
        Ok(fs_err::rename(draft, home.join(FILE))?)
    }
}
