//! Opens the user's checkout, with the ledger of its runs.

use std::path::Path;
use std::sync::Arc;

use engine::{Engine, Observer};
use protocol::{Environment, Problem};
use repo::{Repo, RepoError};

use crate::relocation::follow_move;

/// Opens the repository that `folder` is in. `home` is the folder of devagent's own data.
pub fn open(folder: &Path, home: &Path, env: Environment, observer: Arc<dyn Observer>) -> Result<Engine, Problem> {
    let engine = Engine::open(folder, home, env, observer)?;
    follow_move(&engine)?;
    Ok(engine)
}

/// Opens the repository for a command that ends soon, and that must work on a full disk.
pub fn open_briefly(
    folder: &Path,
    home: &Path,
    env: Environment,
    observer: Arc<dyn Observer>,
) -> Result<Engine, Problem> {
    let engine = Engine::open_briefly(folder, home, env, observer)?;
    follow_move(&engine)?;
    Ok(engine)
}

/// Makes a repository of a folder that is empty and in no repository, and says whether it did.
pub fn init_if_empty(folder: &Path, env: &Environment) -> Result<bool, Problem> {
    let is_empty = fs_err::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    let is_new = is_empty && matches!(Repo::discover(folder, env), Err(RepoError::NotARepository(_)));
    if is_new {
        repo::init(folder, env)?;
    }
    Ok(is_new)
}
