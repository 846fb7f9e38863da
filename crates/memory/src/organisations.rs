//! Which repositories share their conventions. A repository is in at most one organisation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::by_path;
use crate::error::{Result, at_most};

const FILE: &str = "organisations.json";
const MAX_NAME_BYTES: usize = 80;

/// The name of each repository's organisation, by its path.
#[derive(Default)]
pub struct Organisations(BTreeMap<PathBuf, String>);

impl Organisations {
    pub fn read(home: &Path) -> Result<Self> {
        by_path::read(&home.join(FILE)).map(Self)
    }

    pub fn assigned_to(&self, repository: &Path) -> Option<&str> {
        self.0.get(repository).map(String::as_str)
    }

    /// With no name, or a blank one, the repository leaves. The organisation keeps its entries.
    pub fn assign(home: &Path, repository: &Path, name: Option<&str>) -> Result<()> {
        let Self(mut all) = Self::read(home)?;
        let name = name.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        at_most("bytes in an organisation's name", name.len(), MAX_NAME_BYTES)?;
        let name = all.values().find(|known| known.to_lowercase() == name.to_lowercase()).cloned().unwrap_or(name);
        all.insert(repository.to_owned(), name);
        all.retain(|_, name| !name.is_empty());
        by_path::write(&home.join(FILE), &all)
    }
}
