//! Merges commits, with no working files involved.

use protocol::Oid;

use crate::raw_path::{self, lossy};
use crate::{Repo, RepoError, Result, git};

pub struct Combined {
    pub tree: Oid,
    /// The paths that conflict. The tree has conflict markers in those whose conflict markers can show.
    pub conflicts: Vec<String>,
}

impl Repo {
    pub fn combine(&self, ours: &Oid, theirs: &Oid) -> Result<Combined> {
        let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        let output = self.git.attempt(&args, &[])?;
        let mut records = raw_path::split(&output.stdout);
        match (output.status.code(), records.next()) {
            (Some(0 | 1), Some(tree)) => Ok(Combined { tree: git::oid(tree), conflicts: records.map(lossy).collect() }),
            (Some(129), _) => Err(RepoError::Git {
                command: "merge-tree".into(),
                message: "merging steps that ran side by side takes git 2.38 or later".into(),
            }),
            _ => Err(git::failure(&args, &output)),
        }
    }

    /// The paths whose file has a line that opens or closes a conflict.
    pub fn with_markers(&self, tree: &Oid, paths: &[String]) -> Result<Vec<String>> {
        let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
        let files = paths.iter().zip(self.read_many(tree, paths)?);
        let marked = files
            .filter(|(_, file)| file.as_ref().is_some_and(|text| text.split(|byte| *byte == b'\n').any(is_marker)));
        Ok(marked.map(|(path, _)| path.clone()).collect())
    }
}
