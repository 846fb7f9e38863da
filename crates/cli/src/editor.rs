//! Lets a person edit a text in their own editor.

use std::path::{Path, PathBuf};
use std::process::Command;

use protocol::text::decode;
use protocol::{Environment, Problem};

const MAX_BYTES: usize = 16 << 20;

/// A file that outlasts a crash or a refusal, so that no edit is lost.
pub struct Draft(PathBuf);

impl Draft {
    /// One of that name that is still there is taken up again.
    pub fn open(home: &Path, name: &str, text: &str) -> Result<Self, Problem> {
        let path = home.join("drafts").join(name);
        if !path.exists() {
            std::fs::create_dir_all(home.join("drafts"))
                .and_then(|()| std::fs::write(&path, text))
                .map_err(Problem::fault)?;
        }
        Ok(Self(path))
    }

    pub fn edit(&self, env: &Environment) -> Result<String, Problem> {
        let editor = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env.get(name)).find(|it| !it.trim().is_empty());
        let editor = editor.unwrap_or("vi");
        // As git does: the setting may have arguments, and the path is never part of the script.
        let status = Command::new("/bin/sh").args(["-c", &format!("{editor} \"$@\""), editor]).arg(&self.0).status();
        let status = status.map_err(Problem::fault)?;
        if !status.success() {
            let problem = Problem::usage(format!("{editor} ended with {status}, so nothing was changed"));
            return Err(problem.with_remedy("Set EDITOR to an editor that waits until you close the file."));
        }
        Ok(decode(&crate::files::read(&self.0, MAX_BYTES).map_err(Problem::usage)?))
    }

    pub fn discard(self) {
        let _ = std::fs::remove_file(self.0);
    }
}
