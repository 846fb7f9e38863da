//! Fetches from and pushes to another repository. The user's remote-tracking branches and `FETCH_HEAD` stay as they are.

use std::collections::HashSet;
use std::process::Output;
use std::time::Duration;

use protocol::Oid;
use protocol::text::clip;

use crate::git::{self, Git};
use crate::raw_path::lossy;
use crate::{Repo, RepoError, Result};

/// This remote exists only in the settings of one command, and has no refspecs.
const REMOTE: &str = "devagent-peer";
const TOKEN: &str = "DEVAGENT_GIT_TOKEN";
const HELPER: &str = r#"!f() { printf 'username=x-access-token\npassword=%s\n' "$DEVAGENT_GIT_TOKEN"; }; f"#;
const NOTES: &str = "refs/notes/devagent";
const NOTE_TRIES: usize = 3;
const FETCH: [&str; 6] =
    ["fetch", "--no-tags", "--no-prune", "--no-write-fetch-head", "--recurse-submodules=no", REMOTE];
/// More refs than this might not fit on a command line.
const REFS_AT_ONCE: usize = 500;

pub struct RemoteRepo<'a> {
    repo: &'a Repo,
    git: Git,
    is_cancelled: Box<dyn Fn() -> bool + 'a>,
}

/// A token, and the only `SCHEME://HOST` that gets it.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    pub origin: &'a str,
    pub token: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pushed {
    Done,
    /// The ref is not where it was expected, and is untouched.
    Moved,
    /// The server refused, for the reason that it gives here.
    Declined(String),
}

impl Repo {
    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(lossy(&self.git.run(&["remote"])?).lines().map(str::to_owned).collect())
    }

    /// The remote's address, with the user's `insteadOf` rules applied.
    pub fn remote_url(&self, name: &str) -> Result<String> {
        Ok(lossy(&self.git.run(&["remote", "get-url", "--", name])?).trim().to_owned())
    }

    /// The full names among these that are not refs of this repository.
    pub fn lacking_refs(&self, names: &[String]) -> Result<Vec<String>> {
        let args: Vec<&str> =
            ["for-each-ref", "--format=%(refname)", "--"].into_iter().chain(names.iter().map(String::as_str)).collect();
        let listing = lossy(&self.git.run(&args)?);
        Ok(names.iter().filter(|name| listing.lines().all(|line| line != *name)).cloned().collect())
    }

    /// Deletes the refs with that prefix, except the named ones. Git may then drop the objects that nothing has needed
    /// for weeks.
    pub fn retain_refs(&self, prefix: &str, kept: &[String]) -> Result<()> {
        let kept: HashSet<&str> = kept.iter().map(String::as_str).collect();
        let listing = lossy(&self.git.run(&["for-each-ref", "--format=%(refname)", "--", prefix])?);
        let gone = listing.lines().filter(|name| !kept.contains(name));
        let commands = gone.fold(String::new(), |all, name| all + "delete " + name + "\n");
        self.git.feed(&["update-ref", "--no-deref", "--stdin"], commands.as_bytes())?;
        self.git.run(&["gc", "--auto", "--quiet"]).map(drop)
    }

    /// The token reaches git in its environment, and the user's credential helpers never get to store it.
    pub fn peer(&self, url: &str, login: Option<Login<'_>>) -> RemoteRepo<'_> {
        let address = format!("remote.{REMOTE}.url");
        let settings = [(&*address, url), ("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")];
        let mut git = self.git.clone().with_settings(settings).with_settings([("maintenance.auto", "false")]);
        if let Some(Login { origin, token }) = login {
            let helper = format!("credential.{origin}.helper");
            git = git.with_settings([("credential.helper", ""), (&*helper, HELPER)]).with_variable(TOKEN, token);
        }
        RemoteRepo { repo: self, git, is_cancelled: Box::new(|| false) }
    }
}

/// Git redraws a meter with carriage returns, and closes it with "done".
fn is_progress(line: &str) -> bool {
    let line = line.trim_start_matches("remote:").trim();
    line.contains('\r')
        || line.ends_with(", done.")
        || line.starts_with("Total ")
        || line.starts_with("Delta compression")
}

impl<'a> RemoteRepo<'a> {
    /// Ends a `fetch` or a `push` that has a time limit as soon as `is_cancelled` returns true.
    pub fn unless_cancelled(self, is_cancelled: impl Fn() -> bool + 'a) -> Self {
        Self { is_cancelled: Box::new(is_cancelled), ..self }
    }

    /// Ends any transfer that has printed nothing for that long.
    pub fn within(self, limit: Duration) -> Self {
        Self { git: self.git.within(limit), ..self }
    }

    /// Has git refuse that protocol, such as `http`, also where a redirect or an `insteadOf` rule leads to it.
    pub fn without_protocol(self, name: &str) -> Self {
        Self { git: self.git.with_settings([(&*format!("protocol.{name}.allow"), "never")]), ..self }
    }

    /// As `within`, for a limit that a slow but healthy `fetch` or `push` could pass.
    pub fn unless_stalled(self, limit: Duration) -> Self {
        // Git reports a download's progress only if it keeps the pack.
        Self { git: self.git.with_settings([("fetch.unpackLimit", "1")]), ..self }.within(limit)
    }

    /// Asks git for its progress, which shows that it is alive, and leaves that progress out of the output.
    fn attempt(&self, args: &[&str]) -> Result<Output> {
        let (command, rest) = args.split_at(1);
        let output = self.git.attempt_unless(&[command, &["--progress"], rest].concat(), &[], &*self.is_cancelled)?;
        let remarks = String::from_utf8_lossy(&output.stderr);
        let remarks: Vec<&str> = remarks.lines().filter(|line| !is_progress(line)).collect();
        let stderr = remarks.join("\n").into_bytes();
        Ok(Output { stderr, ..output })
    }

    /// Copies the remote's ref `name` to the local ref `into`, both named in full. `None` if the remote has no such
    /// ref.
    pub fn fetch(&self, name: &str, into: &str) -> Result<Option<Oid>> {
        let refspec = format!("+{name}:{into}");
        let args = [&FETCH[..], &[&refspec]].concat();
        let output = self.attempt(&args)?;
        match output.status.success() {
            true => self.repo.resolve(into),
            false if lossy(&output.stderr).contains("couldn't find remote ref") => Ok(None),
            false => Err(git::failure(&args, &output)),
        }
    }

    /// Moves the remote's ref `name` to the commit, but only from `expected`. `None` expects that there is no such ref.
    pub fn push(&self, commit: &Oid, name: &str, expected: Option<&Oid>) -> Result<Pushed> {
        let lease = format!("--force-with-lease={name}:{}", expected.map_or("", Oid::as_str));
        let refspec = format!("{commit}:{name}");
        let args = ["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", &lease, REMOTE, &refspec];
        let output = self.attempt(&args)?;
        let report = lossy(&output.stdout);
        let remarks = lossy(&output.stderr);
        match report.lines().find_map(|line| line.strip_prefix("!\t")?.rsplit('\t').next()) {
            _ if output.status.success() => Ok(Pushed::Done),
            Some(why) if why.contains("stale info") => Ok(Pushed::Moved),
            Some(why) => {
                let said = remarks.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim);
                let said: Vec<&str> = said.filter(|line| !matches!(*line, "" | "error:")).chain([why]).collect();
                Ok(Pushed::Declined(clip(&said.join(" "), 1000).into_owned()))
            }
            None => Err(git::failure(&args, &output)),
        }
    }

    /// The full names of the remote's refs that have this prefix.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let listing = lossy(&self.git.run(&["ls-remote", "--refs", REMOTE, &format!("{prefix}*")])?);
        let names = listing.lines().filter_map(|line| line.split('\t').nth(1));
        Ok(names.filter(|name| name.starts_with(prefix)).map(str::to_owned).collect())
    }

    /// Copies the remote's refs of these full names, under the same names.
    pub fn fetch_all(&self, names: &[String]) -> Result<()> {
        self.transfer(&FETCH, names.iter().map(|name| format!("+{name}:{name}")))
    }

    /// Sets each of the remote's refs to its commit, wherever it was. A ref with no commit is deleted.
    pub fn push_all(&self, refs: &[(String, Option<Oid>)]) -> Result<()> {
        let refspec = |(name, commit): &(String, Option<Oid>)| match commit {
            Some(commit) => format!("+{commit}:{name}"),
            None => format!(":{name}"),
        };
        self.transfer(
            &["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", REMOTE],
            refs.iter().map(refspec),
        )
    }

    fn transfer(&self, command: &[&str], refspecs: impl Iterator<Item = String>) -> Result<()> {
        let refspecs: Vec<String> = refspecs.collect();
        refspecs.chunks(REFS_AT_ONCE).try_for_each(|some| {
            let args: Vec<&str> = command.iter().copied().chain(some.iter().map(String::as_str)).collect();
            self.git.run(&args).map(drop)
        })
    }

    /// Adds these notes to the remote's. The other local notes stay here, since some are about uncommitted work.
    pub fn push_notes(&self, notes: &[(Oid, Vec<u8>)]) -> Result<Pushed> {
        let Some((first, _)) = notes.first() else { return Ok(Pushed::Done) };
        // Git edits notes only below `refs/notes`.
        let scratch = format!("{NOTES}-outgoing/{first}");
        let mut pushed = Ok(Pushed::Moved);
        for _ in 0..NOTE_TRIES {
            if matches!(pushed, Ok(Pushed::Moved)) {
                pushed = self.add_notes(notes, &scratch);
                self.repo.delete_refs(&scratch)?;
            }
        }
        pushed
    }

    fn add_notes(&self, notes: &[(Oid, Vec<u8>)], scratch: &str) -> Result<Pushed> {
        let theirs = self.fetch(NOTES, scratch)?;
        let git = self.repo.author();
        let place = format!("--ref={scratch}");
        for (object, note) in notes {
            let blob = git::oid(&git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], note)?);
            git.run(&["notes", &place, "add", "--force", "-C", blob.as_str(), object.as_str()])?;
        }
        let ours = self.repo.resolve(scratch)?.ok_or_else(|| RepoError::UnknownRevision(scratch.to_owned()))?;
        match &theirs {
            Some(theirs) if self.repo.tree_of(theirs)? == self.repo.tree_of(&ours)? => Ok(Pushed::Done),
            _ => self.push(&ours, NOTES, theirs.as_ref()),
        }
    }
}
