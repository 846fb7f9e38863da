//! Describes a change as far as its files tell, without running anything.

pub(crate) mod differences;
pub(crate) mod edits;
pub(crate) mod file_kind;
pub(crate) mod fit;
pub(crate) mod related;
pub(crate) mod split;

use std::sync::Arc;

use protocol::Oid;
use sandbox::unblock;
use workspace::{ProjectEnv, Tree};

use self::edits::Edits;
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thoroughness {
    Full,
    /// Runs the tests alone, with no reruns. That is enough for choosing among candidates.
    TestsOnly,
}

/// A candidate, and how it differs from the base.
pub(crate) struct Change {
    pub tree: Tree,
    pub edits: Edits,
    pub thoroughness: Thoroughness,
}

impl Change {
    /// Reads on the blocking pool how a commit or a tree differs from the base.
    pub async fn read(project_env: &Arc<ProjectEnv>, candidate: &Oid, thoroughness: Thoroughness) -> Result<Self> {
        let project_env = Arc::clone(project_env);
        let candidate = candidate.clone();
        let read = move || {
            let repo = &project_env.repo;
            let tree = Tree::open(repo, &repo.tree_of(&candidate)?)?;
            Ok(Self { edits: Edits::between(repo, &project_env.base, &tree)?, tree, thoroughness })
        };
        unblock(read).await
    }
}
