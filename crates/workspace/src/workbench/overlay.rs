//! Puts what the layers' installs generated into a worktree, and keeps it true to the tree that is there.

use std::path::{Path, PathBuf};

use protocol::Oid;
use sandbox::{Command, End, Sandbox};

use crate::error::Result;
use crate::fault;
use crate::layers::{Layer, generated};
use crate::project_env::ProjectEnv;

/// The generated files that are in one worktree.
#[derive(Default)]
pub(crate) struct Overlay {
    /// Each path in the tree, with the file in a layer that it is a copy of.
    files: Vec<(String, PathBuf)>,
}

impl Overlay {
    /// Forgets the files, for a worktree that was reset.
    pub fn forget(&mut self) {
        self.files.clear();
    }

    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(|(path, _)| path.clone()).collect()
    }

    /// Takes out those of other layers, and puts in those of these.
    pub fn apply(&mut self, project_env: &ProjectEnv, worktree: &Path, layers: &[Layer]) -> Result<()> {
        let mut wanted = Vec::new();
        for layer in layers {
            let paths = layer.generated.iter().filter(|path| !generated::is_tracked(&project_env.base, path));
            wanted.extend(paths.filter_map(|path| Some((path.clone(), layer.generated_at(path)?))));
        }
        for (path, _) in self.files.iter().filter(|file| !wanted.contains(file)) {
            generated::remove(worktree, path)?;
        }
        self.files.retain(|file| wanted.contains(file));
        for (path, source) in wanted {
            if generated::put(&source, worktree, &path)? {
                self.files.push((path, source));
            }
        }
        Ok(())
    }

    /// Makes again, from the files that are there, what was made from another tree's. `tree` is `None` if not known.
    pub async fn refresh(
        &self,
        project_env: &ProjectEnv,
        sandbox: &Sandbox,
        worktree: &Path,
        tree: Option<&Oid>,
        layers: &[Layer],
    ) -> Result<()> {
        let exports: String = layers.iter().map(|layer| layer.exports.as_str()).collect();
        let command = |script: &str| Command {
            timeout: project_env.limits.timeout(),
            ..Command::new(format!("{exports}{script}"))
        };
        for layer in layers {
            let is_its_own = |id: &Oid| project_env.repo.tree_of(id).is_ok_and(|tree| tree.as_str() == layer.tree);
            if !layer.regenerate.is_empty() && !tree.is_some_and(is_its_own) {
                let output = sandbox.run(&command(&layer.regenerate)).await?;
                // A script that downloads cannot run again. After any other failure, old products could pass for new.
                if output.end != End::Exited(0) && !fault::is_offline(&output.text) {
                    let added = self.files.iter().filter(|(_, source)| source.starts_with(&layer.folder));
                    for (path, _) in added.filter(|(path, _)| !generated::describes_install(path)) {
                        generated::remove(worktree, path)?;
                    }
                }
            }
            if !layer.recopy.is_empty() {
                sandbox.run(&command(&layer.recopy)).await?;
            }
        }
        Ok(())
    }
}
