//! The lock of a run's driver. The system frees it when the process ends, however it ends.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::RunId;

use crate::LedgerError;

#[derive(Debug)]
pub struct DriverLock {
    _file: File,
    path: PathBuf,
}

impl DriverLock {
    pub(crate) fn take(folder: &Path, run: &RunId) -> Result<Self, LedgerError> {
        fs_err::create_dir_all(folder)?;
        let path = folder.join(run.as_str());
        // `is_held` takes the lock for an instant, which must not turn a real driver away.
        for _ in 0..10 {
            let mut file: File = fs_err::OpenOptions::new().create(true).append(true).open(&path)?.into();
            match file.try_lock() {
                Ok(()) if is_at(&file, &path) => {
                    // The number is only for a message, so a full disk must not stop `clean` here.
                    let _ = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
                    return Ok(Self { _file: file, path });
                }
                // The file was pruned after it had been opened.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Err(LedgerError::Held { run: run.clone(), holder: fs_err::read_to_string(path).unwrap_or_default() })
    }

    /// Removes the files of the locks that nobody holds, and returns how many.
    pub(crate) fn prune(folder: &Path) -> Result<usize, LedgerError> {
        let mut count = 0;
        for run in names(folder) {
            let path = folder.join(run.as_str());
            let Ok(file) = File::open(&path) else { continue };
            if file.try_lock().is_ok() && is_at(&file, &path) {
                fs_err::remove_file(path)?;
                count += 1;
            }
        }
        Ok(count)
    }

    pub(crate) fn is_any_held(folder: &Path) -> bool {
        names(folder).any(|run| Self::is_held(folder, &run))
    }

    /// Leaves no file behind. This is only for a name that nobody will lock again.
    pub fn discard(&self) {
        let _ = fs_err::remove_file(&self.path);
    }

    pub(crate) fn is_held(folder: &Path, run: &RunId) -> bool {
        File::open(folder.join(run.as_str()))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn names(folder: &Path) -> impl Iterator<Item = RunId> {
    let entries = fs_err::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| RunId::new(entry.file_name().to_string_lossy()))
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|open| path.metadata().is_ok_and(|named| named.ino() == open.ino()))
}
