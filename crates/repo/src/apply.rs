//! Brings a change into the user's working files: the only code that writes them.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use protocol::Oid;

use crate::merge::Merged;
use crate::objects::{Difference, Entry};
use crate::raw_path::{self, as_path, folders, shown};
use crate::transaction::{self, Content, Write};
use crate::{Repo, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    Refuse,
    Markers,
}

/// `paths` are the files that were written or deleted, so not those that had the change already.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Applied {
    Clean {
        paths: Vec<String>,
    },
    /// Nothing was changed.
    Refused {
        conflicts: Vec<String>,
    },
    /// A conflict that markers cannot show, such as one in a binary file, leaves the user's file as it was.
    Marked {
        paths: Vec<String>,
        conflicts: Vec<String>,
    },
}

impl Repo {
    /// Merges the change `from`→`to` into the working files, all or nothing. `apply(to, from)` takes it back.
    pub fn apply(&self, from: &Oid, to: &Oid, on_conflict: OnConflict) -> Result<Applied> {
        let (submodules, files): (Vec<_>, Vec<_>) = (self.differences(from, to)?.into_iter())
            .partition(|difference| difference.old.iter().chain(&difference.new).any(Entry::is_gitlink));
        let mut conflicts: Vec<_> = submodules.iter().map(|difference| shown(&difference.path)).collect();
        let bases = self.as_checked_out(from, &files, |file| file.old.is_some())?;
        let targets = self.as_checked_out(to, &files, |file| file.new.is_some())?;
        let mut writes = Vec::new();
        for ((file, base), theirs) in files.iter().zip(bases).zip(targets) {
            let ours = content(self.root(), &file.path)?;
            let content = match self.merge(base.as_ref(), ours.as_ref(), theirs.as_ref())? {
                Merged::Clean(content) => content,
                Merged::Marked(content) => {
                    conflicts.push(shown(&file.path));
                    Some(content)
                }
                Merged::Impossible => {
                    conflicts.push(shown(&file.path));
                    continue;
                }
            };
            if content != ours {
                writes.push(Write { path: as_path(&file.path).to_owned(), content });
            }
        }
        let name = |write: &Write| write.path.to_string_lossy().into_owned();
        let deleted = writes.iter().filter(|write| write.content.is_none());
        let deleted: HashSet<_> = deleted.map(|write| self.root().join(&write.path)).collect();
        let is_blocked = |write: &mut Write| write.content.is_some() && !self.has_room(&write.path, &deleted);
        conflicts.extend(writes.extract_if(.., is_blocked).map(|write| name(&write)));
        conflicts.sort();
        if !conflicts.is_empty() && on_conflict == OnConflict::Refuse {
            return Ok(Applied::Refused { conflicts });
        }
        transaction::commit(&Dir::open_ambient_dir(self.root(), cap_std::ambient_authority())?, &writes)?;
        let paths = writes.iter().map(name).collect();
        Ok(if conflicts.is_empty() { Applied::Clean { paths } } else { Applied::Marked { paths, conflicts } })
    }

    /// Each file as git would write it from that tree, with line endings and other conversions.
    fn as_checked_out(
        &self,
        tree: &Oid,
        files: &[Difference],
        is_present: fn(&Difference) -> bool,
    ) -> Result<Vec<Option<Content>>> {
        let scratch = self.scratch()?;
        let folder = scratch.path().join("files");
        fs_err::create_dir(&folder)?;
        let paths = raw_path::join(files.iter().filter(|file| is_present(file)).map(|file| &file.path));
        if !paths.is_empty() {
            let git = self.git.with_index(&scratch.path().join("index")).with_files_in(&folder).dense();
            git.run(&["read-tree", tree.as_str()])?;
            git.feed(&["checkout-index", "--force", "-z", "--stdin"], &paths)?;
        }
        files.iter().map(|file| content(&folder, &file.path)).collect()
    }

    /// Whether a file can go there without losing anything but the files that are being deleted.
    fn has_room(&self, path: &Path, deleted: &HashSet<PathBuf>) -> bool {
        let mut place = self.root().to_owned();
        let mut parts = path.iter().peekable();
        while let Some(part) = parts.next() {
            place.push(part);
            let Ok(found) = place.symlink_metadata() else { return true };
            if !found.is_dir() {
                let is_the_file = parts.peek().is_none() && (found.is_file() || found.is_symlink());
                return is_the_file || deleted.contains(&place);
            }
        }
        holds_only(&place, deleted)
    }
}

fn holds_only(folder: &Path, deleted: &HashSet<PathBuf>) -> bool {
    let is_going = |entry: fs_err::DirEntry| {
        deleted.contains(&entry.path())
            || entry.file_type().is_ok_and(|kind| kind.is_dir()) && holds_only(&entry.path(), deleted)
    };
    fs_err::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_going)))
}

/// The file or link at a path. As for git, nothing lies beyond a symbolic link.
fn content(root: &Path, path: &[u8]) -> Result<Option<Content>> {
    if folders(path).any(|folder| root.join(as_path(folder)).is_symlink()) {
        return Ok(None);
    }
    let path = root.join(as_path(path));
    Ok(match fs_err::symlink_metadata(&path) {
        Ok(found) if found.is_symlink() => Some(Content::Link(fs_err::read_link(&path)?)),
        Ok(found) if found.is_file() => {
            let executable = transaction::is_executable(found.permissions().mode());
            Some(Content::File { bytes: fs_err::read(&path)?, executable })
        }
        Err(error) if !transaction::is_absent(&error) => return Err(error.into()),
        _ => None,
    })
}
