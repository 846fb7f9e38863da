//! A folder that both sides can write. Commands may plant anything there, so the host treats it with care.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

#[derive(Clone, Debug)]
pub struct Exchange {
    pub host: PathBuf,
    /// The same folder as commands see it.
    pub inside: PathBuf,
}

impl Exchange {
    /// Reads a regular file directly in the folder, never through a link, and refuses one over `max_bytes`.
    pub fn read(&self, name: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        let path = self.host.join(name);
        let failure = |kind, why: &str| io::Error::new(kind, format!("cannot read {}: {why}", path.display()));
        if name.contains('/') {
            return Err(failure(ErrorKind::InvalidInput, "it is not directly in the exchange folder"));
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(&path, flags, Mode::empty()).map_err(|e| failure(e.kind(), &e.to_string()))?;
        let file = File::from(file);
        if !file.metadata()?.is_file() {
            return Err(failure(ErrorKind::InvalidData, "it is not a regular file"));
        }
        let mut bytes = Vec::new();
        if file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > max_bytes {
            return Err(failure(ErrorKind::FileTooLarge, &format!("it is over {max_bytes} bytes")));
        }
        Ok(bytes)
    }

    /// Makes a file directly in the folder. Whatever had that name is removed, and no link is followed.
    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let path = self.host.join(name);
        let _ = fs_err::remove_file(&path);
        File::create_new(path)?.write_all(content)
    }

    /// Removes the links and pipes at the top. A process that is still running can plant more: see [`Self::read`].
    pub(crate) fn remove_special_files(&self) {
        let planted =
            |path: &Path| path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
        for entry in fs_err::read_dir(&self.host).into_iter().flatten().flatten() {
            if planted(&entry.path()) {
                let _ = fs_err::remove_file(entry.path());
            }
        }
    }
}
