//! Lets memory follow a checkout that is moved. Entries stay filed under the path at which the first of them were
//! made, so no store has to rewrite any.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::Result;
use crate::{Organisations, Scope, by_path};

const FILE: &str = "memory-moves.json";

/// The path under which a checkout's entries are filed, by the checkout's own, wherever the two differ.
#[derive(Default)]
pub(crate) struct Moves(BTreeMap<PathBuf, PathBuf>);

impl Moves {
    pub fn read(home: &Path) -> Result<Self> {
        by_path::read(&home.join(FILE)).map(Self)
    }

    pub fn filed_under<'a>(&'a self, repository: &'a Path) -> &'a Path {
        self.0.get(repository).map_or(repository, PathBuf::as_path)
    }
}

/// The scope for new entries about the checkout at that path. If the moves cannot be read, every recall says so.
pub fn scope_of(home: &Path, repository: &Path) -> Scope {
    let moves = Moves::read(home).unwrap_or_default();
    Scope::Repository(moves.filed_under(repository).to_owned())
}

/// Gives the checkout at `to` the entries and the organisation that it had at `from`. Whatever comes to be at `from`
/// starts with none.
pub fn follow_move(home: &Path, from: &Path, to: &Path) -> Result<()> {
    let mut moves = Moves::read(home)?;
    let filed = moves.filed_under(from).to_owned();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    moves.0.insert(to.to_owned(), filed);
    moves.0.insert(from.to_owned(), from.join(format!("(since {})", now.as_nanos())));
    by_path::write(&home.join(FILE), &moves.0)?;
    if let Some(name) = Organisations::read(home)?.assigned_to(from) {
        Organisations::assign(home, to, Some(name))?;
        Organisations::assign(home, from, None)?;
    }
    Ok(())
}
