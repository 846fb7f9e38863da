//! The lock of a run's driver. The system frees it when the process ends, however it ends.

use std::fs::{File, TryLockError};
use std::io::Write;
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
        let mut file: File = fs_err::OpenOptions::new().create(true).append(true).open(&path)?.into();
        // `is_held` takes the lock for an instant, which must not turn a real driver away.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => {
                    file.set_len(0)?;
                    write!(file, "{}", std::process::id())?;
                    return Ok(Self { _file: file, path });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Err(LedgerError::Held { run: run.clone(), holder: fs_err::read_to_string(path)? })
    }

    /// Leaves no file behind. Only for a name that nobody will lock again.
    pub fn discard(&self) {
        let _ = fs_err::remove_file(&self.path);
    }

    pub(crate) fn is_held(folder: &Path, run: &RunId) -> bool {
        File::open(folder.join(run.as_str()))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
