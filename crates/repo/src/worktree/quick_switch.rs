//! Switches a worktree in which no tracked file was touched, with one walk and no work for the files that stay.

use std::collections::HashSet;
use std::time::SystemTime;

use protocol::Oid;

use super::walk::{self, Kind, Stamp};
use super::{State, Worktree, bytecode, folders_of};
use crate::Result;
use crate::objects::{Difference, Entry};
use crate::raw_path::{as_path, folders};

pub(super) struct QuickSwitch<'a>(&'a Worktree);

impl<'a> QuickSwitch<'a> {
    pub fn of(worktree: &'a Worktree) -> Self {
        Self(worktree)
    }

    /// Says whether it switched. If not, the state is as it was, and a whole switch must follow.
    pub fn try_to(&self, state: &mut State, tree: &Oid) -> Result<bool> {
        let Worktree { repo, git, path: root, .. } = self.0;
        if state.was_edited || !repo.sparse()?.is_empty() || state.entries.values().any(Entry::is_gitlink) {
            return Ok(false);
        }
        let differences = repo.differences(&state.base, tree)?;
        let is_plain = |difference: &Difference| difference.old.iter().chain(&difference.new).all(Entry::is_file);
        if !differences.iter().all(is_plain) || !self.remove_extra_files(state, &differences)? {
            return Ok(false);
        }
        if git.run(&["read-tree", "-m", "-u", "--no-recurse-submodules", state.base.as_str(), tree.as_str()]).is_err() {
            return Ok(false);
        }

        let keeps_folders = differences.iter().all(|difference| difference.old.is_some() && difference.new.is_some());
        for Difference { path, new, .. } in differences {
            state.stamp_again(root, &path);
            if let Some(entry) = new {
                state.indexed.insert(path.clone());
                state.entries.insert(path, entry);
            } else {
                state.indexed.remove(&path);
                state.entries.remove(&path);
            }
        }
        if !keeps_folders {
            state.folders = folders_of(&state.entries);
        }
        state.base = tree.clone();
        state.ignored.clear();
        Ok(true)
    }

    /// Says whether every tracked file is there, and untouched since its stamp was taken.
    fn remove_extra_files(&self, state: &State, differences: &[Difference]) -> Result<bool> {
        let root = &self.0.path;
        let changed: HashSet<&[u8]> = differences.iter().map(|difference| &difference.path[..]).collect();
        // A folder of bytecode would keep a package in being whose last file is deleted.
        let deletes = differences.iter().any(|difference| difference.new.is_none());
        let deleted_from: HashSet<&[u8]> = changed.iter().filter(|_| deletes).flat_map(|path| folders(path)).collect();
        let now = SystemTime::now();
        let mut untouched = 0;
        walk::walk(root, |path, kind, metadata| {
            if self.0.has_scratch_git && path == b".git" {
                return Ok(false);
            }
            let belongs = match kind {
                Kind::Folder if state.folders.contains(path) => true,
                Kind::Folder => {
                    let parent = folders(path).max_by_key(|folder| folder.len());
                    bytecode::is_folder(path) && !parent.is_some_and(|parent| deleted_from.contains(parent))
                }
                Kind::File if state.indexed.contains(path) => {
                    let (_, is_touched) = Stamp::take(root, path, metadata, state.stamps.get(path), now);
                    untouched += usize::from(!is_touched);
                    true
                }
                Kind::File => bytecode::source_of(path)
                    .is_some_and(|source| state.indexed.contains(&source) && !changed.contains(&source[..])),
                Kind::ReadOnlyFile | Kind::Special => false,
            };
            if !belongs {
                walk::remove(&root.join(as_path(path)))?;
            }
            Ok(belongs)
        })?;
        Ok(untouched == state.entries.len())
    }
}
