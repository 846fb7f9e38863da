//! The default and the current branch, where the checkout left the first, and the removal of branches.

use protocol::Oid;

use crate::raw_path::lossy;
use crate::{Repo, RepoError, Result, git};

impl Repo {
    /// The branch that a remote calls its default, or else the first usual name that exists. A remote's copy comes
    /// first, so that commits which are not yet pushed count as a change.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let format = "--format=%(refname:short) %(symref:short)";
        let listing = lossy(&self.git.run(&["for-each-ref", format, "refs/heads", "refs/remotes"])?);
        let refs: Vec<(&str, &str)> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
        let heads = || refs.iter().map(|(_, target)| *target).filter(|target| !target.is_empty());
        let declared = heads().find(|target| target.starts_with("origin/")).or_else(|| heads().next());
        let configured = self.config("init.defaultBranch");
        let usual = configured.iter().map(String::as_str).chain(["main", "master", "trunk", "develop"]);
        let mut usual = usual.flat_map(|name| [format!("origin/{name}"), name.to_owned()]);
        Ok(declared.map(str::to_owned).or_else(|| usual.find(|name| refs.iter().any(|(known, _)| known == name))))
    }

    /// The last commit that HEAD shares with that revision. With no history in common, the revision itself.
    pub fn fork_point(&self, rev: &str) -> Result<Oid> {
        let unknown = || RepoError::UnknownRevision(rev.to_owned());
        let commit =
            self.resolve(&format!("{}^{{commit}}", self.resolve(rev)?.ok_or_else(unknown)?))?.ok_or_else(unknown)?;
        let shared = self.git.attempt(&["merge-base", commit.as_str(), "HEAD"], &[])?;
        Ok(if shared.status.success() { git::oid(&shared.stdout) } else { commit })
    }

    /// The first lines of the latest commits' messages, latest first.
    pub fn subjects(&self, tip: &Oid, most: usize) -> Result<Vec<String>> {
        let args =
            ["rev-list", "--no-merges", "--no-commit-header", "--format=%s", &format!("-{most}"), tip.as_str(), "--"];
        Ok(lossy(&self.git.run(&args)?).lines().map(str::to_owned).collect())
    }

    /// The checked-out branch, or `None` when HEAD is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git.query(&["symbolic-ref", "--quiet", "HEAD"], &[])?;
        Ok(name.map(|name| lossy(name.trim_ascii()).trim_start_matches("refs/heads/").to_owned()))
    }

    /// The git command, such as `rebase`, that has stopped halfway and waits for the user.
    pub fn unfinished_command(&self) -> Option<&'static str> {
        let signs = [
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
            ("rebase-merge", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("BISECT_LOG", "bisect"),
        ];
        signs.into_iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, command)| command)
    }

    /// Whether this repository or one of its remotes has a branch of that name. Some file systems ignore case.
    pub fn knows_branch(&self, branch: &str) -> Result<bool> {
        let local = format!("refs/heads/{branch}");
        let remote = format!("refs/remotes/*/{branch}");
        let listing = self.git.run(&["for-each-ref", "--ignore-case", "--format=%(refname)", &local, &remote])?;
        // A pattern also matches the refs below it.
        let is_exact = |name: &str| name.eq_ignore_ascii_case(&local) || name.starts_with("refs/remotes/");
        Ok(lossy(&listing).lines().any(is_exact))
    }

    /// Fails if the branch exists.
    pub fn create_branch(&self, branch: &str, tip: &Oid) -> Result<()> {
        self.git.run(&["update-ref", "--no-deref", "--", &format!("refs/heads/{branch}"), tip.as_str(), ""]).map(drop)
    }

    /// Deletes a branch, unless it has moved from `tip` or is checked out. Returns whether it did.
    pub fn delete_branch(&self, branch: &str, tip: &Oid) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        Ok(self.resolve(&name)?.as_ref() == Some(tip) && self.delete_refs(&name)? > 0)
    }
}
