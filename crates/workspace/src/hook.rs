//! The user's pre-commit hook, as a script that runs in the sandbox with the change staged.

use std::path::Path;

use protocol::text::shell_word;
use repo::Repo;
use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hook {
    pub script: String,
    /// Where it is in the tree, if a change could edit it.
    pub path: Option<String>,
}

impl Hook {
    pub fn find(repo: &Repo) -> Result<Option<Self>> {
        let Some(file) = repo.pre_commit_hook()?.and_then(|file| file.canonicalize().ok()) else { return Ok(None) };
        let path = file.strip_prefix(repo.root()).ok().filter(|path| !path.starts_with(".git"));
        let path = path.map(|path| path.display().to_string());
        let start = match (&path, fs_err::read_to_string(&file)) {
            (Some(path), _) => shell_word(&format!("./{path}")).into_owned(),
            // The sandbox has a `.git` of its own, without the user's hooks.
            (None, Ok(text)) => {
                let files = with_neighbours(&file, text);
                let write_file = |(name, text): &(String, String)| {
                    let path = shell_word(&format!(".git/hooks/{name}")).into_owned();
                    format!("printf %s {} >{path} && chmod +x {path} && ", shell_word(text))
                };
                format!(
                    "mkdir -p .git/hooks && {}.git/hooks/pre-commit",
                    files.iter().map(write_file).collect::<String>()
                )
            }
            (None, Err(_)) => shell_word(&file.display().to_string()).into_owned(),
        };
        Ok(Some(Self { script: format!("git add -A && {start}"), path }))
    }

    /// The hook's own commands. One that is outside the tree is a word of the script that installs it.
    pub fn commands(&self) -> String {
        let words = syntax::shell::split(&self.script).unwrap_or_default();
        words.into_iter().find(|word| word.contains('\n')).unwrap_or_else(|| self.script.clone())
    }
}

/// The names and texts of the hook and of the files beside it that it names, as husky's does `husky.sh`.
fn with_neighbours(hook: &Path, text: String) -> Vec<(String, String)> {
    let entries = hook.parent().and_then(|folder| fs_err::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut others: Vec<_> = entries.filter(|entry| entry.file_name() != "pre-commit").collect();
    let mut files = vec![("pre-commit".to_owned(), text)];
    loop {
        let is_named = |name: &str| files.iter().any(|(_, text)| text.contains(&format!("/{name}")));
        let Some(at) = others.iter().position(|entry| is_named(&entry.file_name().to_string_lossy())) else {
            return files;
        };
        let entry = others.swap_remove(at);
        let name = entry.file_name().to_string_lossy().into_owned();
        files.extend(fs_err::read_to_string(entry.path()).ok().map(|text| (name, text)));
    }
}
