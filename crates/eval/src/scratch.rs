//! Folders for work in progress, which are removed when they are dropped or by the next command.

use std::fs::File;
use std::path::{Path, PathBuf};

/// A folder that is removed when this value is dropped.
pub(crate) struct Scratch(pub PathBuf);

/// Makes a new folder, whose lock shows that it is in use, and removes the folders that a killed process left.
pub(crate) fn claim(work: &Path) -> std::io::Result<(Scratch, File)> {
    let turn = File::open(work)?;
    turn.lock()?;
    for entry in fs_err::read_dir(work)?.flatten() {
        if File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            drop(Scratch(entry.path()));
        }
    }
    let folder = work.join(format!("{:08x}", fastrand::u32(..)));
    fs_err::create_dir(&folder)?;
    let lock = File::open(&folder)?;
    lock.lock()?;
    Ok((Scratch(folder), lock))
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The next command removes anything that is left.
        let _ = sandbox::remove_tree(&self.0);
    }
}
