//! Keeps a type checker's cache from one judgement to the next.
//!
//! The user's own caches are never shown to the gate, since it cannot know what they were made from. Its own leaves and
//! enters the sandbox as one archive, through the exchange folder.

use std::path::PathBuf;

use protocol::text::shell_word;
use sandbox::Exchange;
use sha2::{Digest, Sha256};
use workspace::ProjectEnv;

use crate::execution::cache;

/// The variable that names the cache's folder in the sandbox.
pub(super) const VARIABLE: &str = "DEVAGENT_LINT_CACHE";
const ARCHIVE: &str = "lint-cache.tar";
const MAX_BYTES: u64 = 256 << 20;
const MOST_ARCHIVES: usize = 10;

pub(super) struct LintCache {
    folder: PathBuf,
    name: String,
    /// A cache could hold values from the checkout's untracked files with secrets.
    may_be_kept: bool,
}

impl LintCache {
    pub fn open(project_env: &ProjectEnv, command: &str) -> Self {
        let name = hex::encode(Sha256::digest(format!("{:?}", (project_env.repo.root().as_os_str(), command))));
        let folder = cache::folder(&project_env.machine.home).join("linters");
        Self { folder, name, may_be_kept: project_env.private.is_empty() }
    }

    /// Hands in the last cache, and gives the script that runs the command with it. A failure only costs time.
    pub fn around(&self, exchange: &Exchange, command: &str) -> String {
        let _ = fs_err::read(self.folder.join(&self.name)).and_then(|archive| exchange.write(ARCHIVE, &archive));
        let archive = exchange.inside.join(ARCHIVE).display().to_string();
        let archive = shell_word(&archive);
        format!(
            "export {VARIABLE}=${{TMPDIR:-/tmp}}/lint-cache\nrm -rf \"${VARIABLE}\"; mkdir \"${VARIABLE}\"\n\
             tar -xf {archive} -C \"${VARIABLE}\" 2>/dev/null; rm -f {archive}\n({command})\nstatus=$?\n\
             tar -cf {archive} -C \"${VARIABLE}\" . 2>/dev/null || rm -f {archive}\nexit $status"
        )
    }

    /// A failure only costs time later.
    pub fn keep(&self, exchange: &Exchange) {
        if self.may_be_kept
            && let Ok(archive) = exchange.read(ARCHIVE, MAX_BYTES)
        {
            let _ = cache::put_file(&self.folder, &self.name, &archive, MOST_ARCHIVES);
        }
    }
}
