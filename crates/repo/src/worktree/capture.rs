//! Stores a worktree's files as a tree.

use std::collections::HashSet;
use std::time::SystemTime;

use protocol::Oid;

use super::filter::{CaptureFilter, LeftOut};
use super::walk::{self, Kind, Stamp, Stamps};
use super::{State, Worktree};
use crate::objects::{Entry, is_lfs_pointer};
use crate::raw_path::{self, RawPath, as_path, file_name, folders, lossy};
use crate::{Result, litter};

impl Worktree {
    /// The tree of the files as they are now, less new files that are ignored or litter.
    /// [`Self::take_left_out`] has the changes that must not be stored. Submodules and LFS pointers stay as they were at the last switch.
    pub fn capture(&mut self) -> Result<Oid> {
        match self.capture_if_changed()? {
            Some(tree) => Ok(tree),
            None => self.git.write_tree(),
        }
    }

    /// Like [`Self::capture`], but `None` if the tree is that of the last switch or capture.
    /// Starts no process if no file was touched.
    pub fn capture_if_changed(&mut self) -> Result<Option<Oid>> {
        let mut state = match self.state.take() {
            Some(state) => state,
            None => State::new(&self.repo, &self.git.write_tree()?)?,
        };
        let outcome = self.advance(&mut state);
        self.state = Some(state);
        outcome
    }

    fn advance(&self, state: &mut State) -> Result<Option<Oid>> {
        let (mut stamps, mut touched) = self.stamp(state)?;
        let is_first = state.stamps.is_empty();
        if touched.is_empty() && !is_first {
            state.stamps = stamps;
            return Ok(None);
        }
        state.was_edited = true;
        if !state.ignored.is_empty() && touched.iter().any(|path| file_name(path) == b".gitignore") {
            state.ignored.clear();
            (stamps, touched) = self.stamp(state)?;
        }
        let ignored = self.ignored_among(stamps.keys().filter(|path| !state.entries.contains_key(*path)))?;
        let is_wanted = |path: &[u8]| stamps.contains_key(path) && !ignored.contains(path);
        let is_excluded = |path: &[u8]| is_within(path, |part| self.excluded.contains(part));
        let mut removed: Vec<_> =
            state.indexed.iter().map(Vec::as_slice).filter(|path| !is_wanted(path) && !is_excluded(path)).collect();
        let updated = stamps.keys().filter(|path| touched.contains(*path) || !state.indexed.contains(*path));
        let mut updated: Vec<_> = updated.map(Vec::as_slice).filter(|path| is_wanted(path)).collect();
        let pointers = self.lfs_pointers(state, removed.iter().chain(&updated).copied())?;
        let gitlinks = state.entries.iter().filter(|(_, entry)| entry.is_gitlink()).map(|(path, _)| &path[..]);
        let fixed: HashSet<_> = gitlinks.chain(pointers).collect();
        // A file in place of one of their folders, or a folder in their place, would push them out of the index.
        let above_fixed: HashSet<_> = fixed.iter().flat_map(|path| folders(path)).collect();
        removed.retain(|path| !fixed.contains(path));
        updated.retain(|path| !above_fixed.contains(path) && !is_within(path, |part| fixed.contains(part)));
        updated.sort_unstable();
        state.refused.retain(|path| !touched.contains(path));
        updated.retain(|path| !state.refused.contains(*path));
        let new = stamps.keys().map(Vec::as_slice).filter(|path| is_wanted(path) && !state.entries.contains_key(*path));
        let refusals = CaptureFilter::new(self, state, &stamps, &new.collect::<Vec<_>>())?.refusals(&updated)?;
        for (path, reason) in refusals {
            if touched.contains(&path) {
                state.left_out.push(LeftOut { path: lossy(&path), reason });
            }
            state.refused.insert(path);
        }
        updated.retain(|path| !state.refused.contains(*path));

        let mut changed = None;
        if !removed.is_empty() || !updated.is_empty() {
            let before = state.tree.clone().map_or_else(|| self.repo.tree_of(&state.base), Ok)?;
            let tree = self.git.record(&removed, &updated)?;
            let removed: HashSet<_> = removed.into_iter().map(<[u8]>::to_vec).collect();
            let updated: Vec<_> = updated.into_iter().map(<[u8]>::to_vec).collect();
            state.indexed.retain(|path| !removed.contains(path));
            state.indexed.extend(updated);
            changed = (tree != before).then(|| tree.clone());
            state.tree = Some(tree);
        }
        let ignored = ignored.into_iter().filter(|path| !stamps.contains_key(path) && !state.folders.contains(path));
        state.ignored.extend(ignored);
        stamps.retain(|path, _| !folders(path).any(|folder| state.ignored.contains(folder)));
        state.stamps = stamps;
        Ok(changed)
    }

    /// The stamps of all files that could be captured, and the paths that were written or deleted since the last ones.
    pub(super) fn stamp(&self, state: &State) -> Result<(Stamps, HashSet<RawPath>)> {
        let now = SystemTime::now();
        let mut stamps = Stamps::with_capacity(state.stamps.len());
        let mut touched = HashSet::new();
        walk::walk(&self.path, |path, kind, metadata| {
            let name = file_name(path);
            let entry = state.entries.get(path);
            if name.eq_ignore_ascii_case(b".git")
                || self.excluded.contains(path)
                || entry.is_some_and(Entry::is_gitlink)
            {
                return Ok(false);
            }
            match kind {
                Kind::Folder => {
                    return Ok(state.folders.contains(path)
                        || !(state.ignored.contains(path) || litter::is_folder(&self.path, path)));
                }
                // Git would wait for ever on a pipe of such a name.
                Kind::Special if name.starts_with(b".git") => walk::remove(&self.path.join(as_path(path)))?,
                Kind::File | Kind::ReadOnlyFile if entry.is_some() || !litter::is_file(path) => {
                    if kind == Kind::ReadOnlyFile {
                        walk::grant(&self.path.join(as_path(path)), metadata, 0o400)?;
                    }
                    let (stamp, is_touched) = Stamp::take(&self.path, path, metadata, state.stamps.get(path), now);
                    if is_touched {
                        touched.insert(path.to_vec());
                    }
                    stamps.insert(path.to_vec(), stamp);
                }
                _ => {}
            }
            Ok(false)
        })?;
        touched.extend(state.stamps.keys().filter(|path| !stamps.contains_key(*path)).cloned());
        Ok((stamps, touched))
    }

    /// Which of these files, and of the folders above them, git's rules ignore.
    fn ignored_among<'a>(&self, files: impl Iterator<Item = &'a RawPath>) -> Result<HashSet<RawPath>> {
        let paths: HashSet<_> = files.flat_map(|path| folders(path).chain([&path[..]])).collect();
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // The `./` keeps a leading `:` from being read as pathspec magic.
        let input = raw_path::join(paths.into_iter().map(|path| [b"./", path].concat()));
        let output = self.git.query(&["check-ignore", "--no-index", "-z", "--stdin"], &input)?.unwrap_or_default();
        Ok(raw_path::split(&output).filter_map(|path| path.strip_prefix(b"./")).map(<[u8]>::to_vec).collect())
    }

    /// Which of these paths held LFS pointers at the last switch.
    fn lfs_pointers<'a>(&self, state: &State, paths: impl Iterator<Item = &'a [u8]>) -> Result<HashSet<&'a [u8]>> {
        let known: Vec<_> = paths.filter_map(|path| Some((path, &state.entries.get(path)?.oid))).collect();
        if known.is_empty() || !state.entries.keys().any(|path| file_name(path) == b".gitattributes") {
            return Ok(HashSet::new());
        }
        let objects = self.repo.objects(known.iter().map(|(_, oid)| oid.to_string()))?;
        let found = known.into_iter().zip(objects);
        Ok(found.filter_map(|((path, _), object)| is_lfs_pointer(&object?.content).then_some(path)).collect())
    }
}

/// Whether the test holds for the path, or for a folder above it.
fn is_within(path: &[u8], test: impl FnMut(&[u8]) -> bool) -> bool {
    folders(path).chain([path]).any(test)
}
