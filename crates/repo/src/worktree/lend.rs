//! A throw-away `.git` for commands in the sandbox. Nothing outside the sandbox ever reads it.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use protocol::Oid;

use super::{Worktree, walk};
use crate::raw_path::shown;
use crate::{Result, git, litter};

impl Worktree {
    /// Gives the tree a fresh `.git` whose HEAD is that commit, so that `git diff`, `log` and `status` work in it.
    /// `objects` are [`crate::Repo::object_dirs`] as the sandbox shows them.
    pub fn add_scratch_git(&mut self, head: &Oid, objects: &[PathBuf]) -> Result<()> {
        self.add_scratch_git_with_staged(head, head, objects)
    }

    /// The same, with that tree in the index, as if it were about to be committed.
    pub fn add_scratch_git_with_staged(&mut self, head: &Oid, staged: &Oid, objects: &[PathBuf]) -> Result<()> {
        // Built where commands cannot reach, so that no link of theirs can redirect a write.
        let draft = self.private.join("lent");
        walk::remove(&draft)?;
        for folder in ["objects/info", "refs/heads", "info"] {
            fs_err::create_dir_all(draft.join(folder))?;
        }
        fs_err::write(draft.join("HEAD"), format!("{head}\n"))?;
        fs_err::write(draft.join("config"), self.lent_config())?;
        fs_err::write(draft.join("info/exclude"), self.lent_ignore_rules())?;
        let alternates: Vec<_> = objects.iter().flat_map(|folder| [folder.as_os_str().as_bytes(), b"\n"]).collect();
        fs_err::write(draft.join("objects/info/alternates"), alternates.concat())?;
        if let Ok(shallow) = fs_err::read(self.repo.common_dir.join("shallow")) {
            fs_err::write(draft.join("shallow"), shallow)?;
        }
        if self.state.as_ref().is_some_and(|state| state.base == *staged && state.tree.is_none()) {
            git::copy_index(&self.private.join("index"), &draft.join("index"))?;
        } else {
            self.repo.fill_index(&self.git.with_index(&draft.join("index")), staged)?;
        }
        walk::remove(&self.path.join(".git"))?;
        fs_err::rename(&draft, self.path.join(".git"))?;
        self.is_lent = true;
        Ok(())
    }

    /// Only what decides how files and objects are read: the user's own settings can hold tokens.
    fn lent_config(&self) -> String {
        let mut config = "[user]\nname = devagent\nemail = devagent@localhost\n[gc]\nauto = 0\n".to_owned();
        let version = u8::from(self.repo.settings.get("extensions.objectFormat").is_some());
        config.push_str(&format!("[core]\nrepositoryFormatVersion = {version}\n"));
        for (section, key) in [("core", "autocrlf"), ("core", "eol"), ("extensions", "objectFormat")] {
            let value = self.repo.settings.get(&format!("{section}.{key}"));
            if let Some(value) = value.filter(|value| value.chars().all(char::is_alphanumeric)) {
                config.push_str(&format!("[{section}]\n{key} = {value}\n"));
            }
        }
        config
    }

    fn lent_ignore_rules(&self) -> String {
        let own = shown(&fs_err::read(self.repo.common_dir.join("info/exclude")).unwrap_or_default());
        let literal = |path: &Vec<u8>| {
            let escape = |character: char| "\\*?[ ".contains(character).then_some('\\').into_iter().chain([character]);
            format!("/{}", shown(path).chars().flat_map(escape).collect::<String>())
        };
        let rules = litter::patterns().map(String::from).chain(self.excluded.iter().map(literal)).chain([own]);
        rules.collect::<Vec<_>>().join("\n")
    }
}
