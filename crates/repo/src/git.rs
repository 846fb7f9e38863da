//! Runs the `git` program, so that it runs nothing else and heeds no repository but the one named.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use protocol::{Environment, Oid};

use crate::{RepoError, Result, raw_path};

/// Of git's variables, only these say who the user is and where their settings are. The rest could redirect a command.
const KEPT_VARIABLES: [&str; 8] = [
    "GIT_CONFIG_",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_EXEC_PATH",
    "GIT_CEILING_DIRECTORIES",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM",
    "GIT_SSH",
    "GIT_SSL_",
];

/// How to start git: which program, where, and with what environment and settings.
#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    folder: PathBuf,
    env: Environment,
    limit: Option<Duration>,
}

impl Git {
    pub fn new(folder: &Path, env: &Environment) -> Result<Self> {
        let program = env.find_program("git").ok_or(RepoError::NoGit)?;
        let is_kept =
            |name: &str| !name.starts_with("GIT_") || KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept));
        let mut env: Environment = env.iter().filter(|(name, _)| is_kept(&name.to_string_lossy())).collect();
        if let Some(path) = env.get("PATH") {
            // A relative entry would find programs among the files being worked on.
            let absolute = path.split(':').filter(|folder| folder.starts_with('/')).collect::<Vec<_>>().join(":");
            env = env.with("PATH", absolute);
        }
        let env = env
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_LFS_SKIP_DOWNLOAD_ERRORS", "1");
        Ok(Self { program, folder: folder.to_owned(), env, limit: None })
    }

    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env = self.env.with(name, value);
        self
    }

    /// Overrides settings. They go in the form that `git -c` hands to its children, which has the last word, and
    /// in which a key may hold any character.
    pub fn with_settings<'a>(self, settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let mut all: Vec<_> = self.env.get("GIT_CONFIG_PARAMETERS").map(String::from).into_iter().collect();
        all.extend(settings.into_iter().map(|(key, value)| format!("{}={}", quoted(key), quoted(value))));
        self.with_variable("GIT_CONFIG_PARAMETERS", all.join(" "))
    }

    /// A command that writes nothing for that long is killed. It can be given no input.
    pub(crate) fn within(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub fn with_index(&self, index: &Path) -> Self {
        self.clone().with_variable("GIT_INDEX_FILE", index)
    }

    pub fn with_files_in(mut self, folder: &Path) -> Self {
        folder.clone_into(&mut self.folder);
        self.with_variable("GIT_WORK_TREE", folder)
    }

    /// Ignores the user's sparse checkout, for an index that must hold a whole tree.
    pub fn dense(self) -> Self {
        self.with_settings([("core.sparseCheckout", "false"), ("index.sparse", "false")])
    }

    pub fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.attempt(args, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(args, &output)) }
    }

    /// Runs a command whose exit status 1 means "none".
    pub fn query(&self, args: &[&str], input: &[u8]) -> Result<Option<Vec<u8>>> {
        let output = self.attempt(args, input)?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => Err(failure(args, &output)),
        }
    }

    /// Brings index entries up to date with the files, and returns the index's tree.
    pub fn record(&self, removed: &[&[u8]], updated: &[&[u8]]) -> Result<Oid> {
        if !removed.is_empty() {
            self.feed(&["update-index", "--force-remove", "-z", "--stdin"], &raw_path::join(removed))?;
        }
        if !updated.is_empty() {
            self.feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &raw_path::join(updated))?;
        }
        self.write_tree()
    }

    /// A partial clone would otherwise fetch every file, only to see that it exists.
    pub fn write_tree(&self) -> Result<Oid> {
        Ok(oid(&self.run(&["write-tree", "--missing-ok"])?))
    }

    pub fn attempt(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        self.attempt_unless(args, input, &|| false)
    }

    /// A command that has a limit is also ended once `is_cancelled` says so.
    pub(crate) fn attempt_unless(
        &self,
        args: &[impl AsRef<OsStr>],
        input: &[u8],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Output> {
        // The other arguments can hold a remote's address or a commit's message.
        let subcommand = args
            .iter()
            .filter_map(|word| word.as_ref().to_str())
            .find(|word| !word.contains('=') && !word.starts_with('-'));
        tracing::trace!(subcommand, folder = %self.folder.display(), "running git");
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(&self.folder).env_clear().envs(self.env.iter());
        command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
        if let Some(limit) = self.limit {
            return Ok(crate::deadline::output(&mut command, limit, is_cancelled)?);
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
            std::io::Error::new(error.kind(), format!("cannot start git in {}: {error}", self.folder.display()))
        })?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(input));
            }
            Ok(child.wait_with_output()?)
        })
    }
}

pub fn oid(output: &[u8]) -> Oid {
    Oid::new(String::from_utf8_lossy(output).trim())
}

pub fn failure(args: &[&str], output: &Output) -> RepoError {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = match stderr.trim() {
        "" => output.status.to_string(),
        text => protocol::text::clip(text, 2000).into_owned(),
    };
    RepoError::Git { command: args.first().copied().unwrap_or_default().to_owned(), message }
}

/// Copies an index with its time stamp, from which git tells which entries are too recent to trust.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let mut source = fs_err::File::open(from)?;
    let mut copy = fs_err::File::create(to)?;
    std::io::copy(&mut source, &mut copy)?;
    Ok(copy.file().set_modified(source.metadata()?.modified()?)?)
}
