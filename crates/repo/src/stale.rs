//! The lock files that a killed git leaves on devagent's own refs, which would block them for ever.

use std::time::Duration;

use crate::Repo;

/// Git holds a ref's lock for milliseconds.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

impl Repo {
    /// Frees the notes, and the refs of those full names. A name that ends in `/` stands for all that are in it.
    pub fn free_refs(&self, names: &[&str]) {
        let folder = &self.common_dir;
        let mut locks = Vec::new();
        for name in names.iter().chain(&crate::notes::REFS) {
            match name.ends_with('/') {
                true => locks.extend(
                    fs_err::read_dir(folder.join(name)).into_iter().flatten().flatten().map(|entry| entry.path()),
                ),
                false => locks.push(folder.join(format!("{name}.lock"))),
            }
        }
        for lock in locks.iter().filter(|path| path.extension().is_some_and(|extension| extension == "lock")) {
            let made = || fs_err::metadata(lock).and_then(|metadata| metadata.modified()).ok();
            let Some(first) = made() else { continue };
            std::thread::sleep(LONGEST_HOLD.saturating_sub(first.elapsed().unwrap_or_default()));
            if made() == Some(first) {
                // If the lock stays, git's own message names it.
                let _ = fs_err::remove_file(lock);
            }
        }
    }
}
