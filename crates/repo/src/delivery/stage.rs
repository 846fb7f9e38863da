//! The folder in the checkout where a transaction keeps each file's other version, in a numbered slot.
//!
//! A slot and a file swap places in one step, and nothing is overwritten. So whatever the user saved is in one of the
//! two, where it can be checked afterwards. That works only within a mount, so each mount has such a folder.

use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::attributes::Attributes;
use super::disk;
use super::edit::{self, Folders};
use super::writers::has_writer;
use crate::raw_path::{RawPath, as_path, file_name, folders, lossy};
use crate::transaction::{Content, is_absent};
use crate::{RepoError, Result};

/// A program that keeps a file open for longer than this is not just saving it.
const LONGEST_SAVE: Duration = Duration::from_secs(2);
const IGNORE_FILE: &str = ".gitignore";

/// All paths, those of slots included, are relative to the top of the checkout.
pub struct StagingArea {
    root: PathBuf,
    dir: Dir,
    name: String,
    /// The folders that are mounts of their own, each before those inside it.
    mounts: Vec<RawPath>,
}

impl StagingArea {
    /// Creates the folders that are missing. Git ignores them, so that they cannot end up in a commit.
    pub fn open(root: &Path, name: &str, mounts: &[RawPath]) -> io::Result<Self> {
        let mut mounts = mounts.to_vec();
        mounts.retain(|mount| disk::metadata(root, mount).is_some_and(|found| found.is_dir()));
        for folder in stage_folders(root, name, &mounts).filter(|folder| !folder.exists()) {
            std::fs::DirBuilder::new().mode(0o700).create(&folder)?;
            fs_err::write(folder.join(IGNORE_FILE), "*\n")?;
        }
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        Ok(Self { root: root.to_owned(), dir, name: name.to_owned(), mounts })
    }

    /// The ignore file goes last, so that git never sees the others.
    pub fn remove(root: &Path, name: &str, mounts: &[RawPath]) -> io::Result<()> {
        for folder in stage_folders(root, name, mounts).filter(|folder| folder.exists()) {
            let mut entries = fs_err::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()?;
            entries.sort_by_key(|entry| entry.file_name() == IGNORE_FILE);
            for entry in entries {
                fs_err::remove_file(entry.path())?;
            }
            fs_err::remove_dir(folder)?;
        }
        Ok(())
    }

    /// A slot on the same mount as the file at `path`.
    pub fn slot(&self, path: &[u8], name: impl std::fmt::Display) -> RawPath {
        let slot = format!("{}/{name}", self.name).into_bytes();
        match self.mounts.iter().rfind(|mount| folders(path).any(|folder| folder == mount.as_slice())) {
            Some(mount) => [mount.as_slice(), b"/", slot.as_slice()].concat(),
            None => slot,
        }
    }

    pub fn read(&self, path: &[u8]) -> io::Result<Option<Content>> {
        disk::read(&self.root, path)
    }

    /// Gives the slot that content, whole or not at all.
    pub fn fill(
        &self,
        slot: &[u8],
        content: Option<&Content>,
        mode: Option<u32>,
        attributes: Option<&Attributes>,
    ) -> io::Result<()> {
        let Some(content) = content else { return self.clear(slot) };
        let draft = [slot, b".draft"].concat();
        self.clear(&draft)?;
        edit::create(&self.root.join(as_path(&draft)), content, mode, attributes)?;
        self.rename(&draft, slot)
    }

    fn clear(&self, slot: &[u8]) -> io::Result<()> {
        match self.dir.remove_file(as_path(slot)) {
            Err(error) if is_absent(&error) => Ok(()),
            result => result,
        }
    }

    /// Has the slot and the path swap places. Either may be empty. Folders that are missing are made, with the modes in
    /// `known`. Returns `false` if the user has put something in the way.
    pub fn swap(&self, slot: &[u8], path: &[u8], known: &Folders) -> io::Result<bool> {
        let is_occupied = disk::metadata(&self.root, path).is_some_and(|found| !found.is_dir());
        let result = match (self.exists(slot), is_occupied) {
            (true, true) => self.exchange(slot, path),
            (true, false) => self.make_room(path, known).and_then(|()| self.place(slot, path)),
            (false, true) => self.rename(path, slot),
            (false, false) => Ok(()),
        };
        match result {
            Ok(()) => Ok(true),
            Err(error) if is_absent(&error) => Ok(false),
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Waits until no program can add to what is in the slot. `path` is the name that the user knows it by.
    pub fn await_writers(&self, slot: &[u8], path: &[u8]) -> Result<()> {
        let began = Instant::now();
        while has_writer(&self.root.join(as_path(slot))) {
            if began.elapsed() > LONGEST_SAVE {
                return Err(RepoError::OpenElsewhere(lossy(path)));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// Puts the swaps on the disk. Not every file system can sync a folder.
    pub fn sync(&self) {
        for folder in stage_folders(&self.root, &self.name, &self.mounts) {
            let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
        }
    }

    /// Removes the empty folders above a path, up to the first that is in `spared`.
    pub fn prune(&self, path: &[u8], spared: &Folders) {
        let above: Vec<_> = folders(path).collect();
        for folder in above.into_iter().rev().filter(|folder| self.exists(folder)) {
            if spared.mode(folder).is_some() || self.dir.remove_dir(as_path(folder)).is_err() {
                return;
            }
        }
    }

    /// Completes or reverses an [`Self::exchange_in_steps`] that was cut short. `ours` is what the transaction wrote.
    pub fn repair(&self, slot: &[u8], path: &[u8], ours: Option<&Content>) -> io::Result<()> {
        let aside = aside(slot);
        let Some(content) = self.read(&aside)? else { return Ok(()) };
        if !self.exists(path) {
            return self.place(&aside, path);
        }
        if Some(&content) == ours { Ok(()) } else { self.rename(&aside, slot) }
    }

    pub fn holds_folder(&self, slot: &[u8]) -> bool {
        disk::metadata(&self.root, slot).is_some_and(|found| found.is_dir())
    }

    fn exists(&self, path: &[u8]) -> bool {
        disk::metadata(&self.root, path).is_some()
    }

    fn make_room(&self, path: &[u8], known: &Folders) -> io::Result<()> {
        for folder in folders(path) {
            match disk::metadata(&self.root, folder) {
                Some(found) if found.is_dir() => continue,
                Some(_) => return Err(ErrorKind::NotADirectory.into()),
                None => self.dir.create_dir(as_path(folder))?,
            }
            if let Some(mode) = known.mode(folder) {
                fs_err::set_permissions(self.root.join(as_path(folder)), std::fs::Permissions::from_mode(mode))?;
            }
        }
        if self.holds_folder(path) {
            self.remove_empty_tree(as_path(path))?;
        }
        Ok(())
    }

    fn remove_empty_tree(&self, folder: &Path) -> io::Result<()> {
        for entry in self.dir.read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                self.remove_empty_tree(&folder.join(entry.file_name()))?;
            }
        }
        self.dir.remove_dir(folder)
    }

    fn exchange(&self, slot: &[u8], path: &[u8]) -> io::Result<()> {
        if self.rename_with(slot, path, RenameFlags::EXCHANGE)? { Ok(()) } else { self.exchange_in_steps(slot, path) }
    }

    /// Some file systems, such as NFS, cannot exchange. There the file is missing for a moment.
    fn exchange_in_steps(&self, slot: &[u8], path: &[u8]) -> io::Result<()> {
        let aside = aside(slot);
        self.rename(path, &aside)?;
        self.place(slot, path)?;
        self.rename(&aside, slot)
    }

    /// Renames, unless something is at `to`.
    fn place(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        if self.rename_with(from, to, RenameFlags::NOREPLACE)? {
            return Ok(());
        }
        match self.dir.hard_link(as_path(from), &self.dir, as_path(to)) {
            Ok(()) => self.clear(from),
            Err(_) if self.exists(to) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => self.rename(from, to),
        }
    }

    fn rename(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        self.dir.rename(as_path(from), &self.dir, as_path(to))
    }

    /// Returns `false` if the file system does not know the flags.
    fn rename_with(&self, from: &[u8], to: &[u8], flags: RenameFlags) -> io::Result<bool> {
        let parent = |path: &[u8]| self.dir.open_dir(as_path(folders(path).last().unwrap_or(b".")));
        match rustix::fs::renameat_with(parent(from)?, file_name(from), parent(to)?, file_name(to), flags) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }
}

fn stage_folders(root: &Path, name: &str, mounts: &[RawPath]) -> impl Iterator<Item = PathBuf> {
    let in_mounts = mounts.iter().map(move |mount| root.join(as_path(mount)).join(name));
    std::iter::once(root.join(name)).chain(in_mounts)
}

fn aside(slot: &[u8]) -> RawPath {
    [slot, b".aside"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Content {
        Content::File { bytes: text.into(), executable: false }
    }

    #[test]
    fn an_exchange_in_steps_is_repaired_wherever_it_stops() {
        let cases = [(0, "mine", "new"), (1, "mine", "new"), (2, "new", "mine"), (3, "new", "mine")];
        for (steps, in_file, in_slot) in cases {
            let project = testkit::Project::unborn(&[("file", "mine")]);
            let stage = StagingArea::open(project.path(), "stage", &[]).unwrap();
            let slot = stage.slot(b"file", 0);
            stage.fill(&slot, Some(&text("new")), None, None).unwrap();
            if steps == 3 {
                stage.exchange_in_steps(&slot, b"file").unwrap();
            }
            if steps == 1 || steps == 2 {
                stage.rename(b"file", &aside(&slot)).unwrap();
            }
            if steps == 2 {
                stage.place(&slot, b"file").unwrap();
            }
            stage.repair(&slot, b"file", Some(&text("new"))).unwrap();
            assert_eq!([project.read("file"), project.read("stage/0")], [in_file, in_slot], "after {steps} steps");
        }
    }
}
