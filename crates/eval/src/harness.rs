//! The things that all tasks of one command share: the sandbox, the limits, the packages and the hidden paths.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::{Environment, Problem, SandboxKind};
use repo::Git;
use sandbox::{Backend, Kind, SandboxError};

use crate::access::Access;
use crate::scratch::{Scratch, claim};
use crate::{Result, files};

/// The user's choices for one command.
pub struct HarnessConfig {
    pub env: Environment,
    /// The folder of devagent's own data.
    pub home: PathBuf,
    pub sandbox: SandboxKind,
    /// A Python environment to use in place of the dataset's requirements.
    pub venv: Option<PathBuf>,
    pub jobs: usize,
    /// The time limit for one run of a task's tests.
    pub test_timeout: Duration,
    /// The most that one sandbox may add to the disk.
    pub disk_bytes: u64,
    /// Receives notes on slow work, and on whatever else a person should know.
    pub on_note: Box<dyn Fn(&str)>,
}

pub struct Harness {
    pub(crate) config: HarnessConfig,
    pub(crate) backend: Backend,
    pub(crate) hidden: BTreeSet<PathBuf>,
    scratch: Scratch,
    _lock: File,
}

impl Harness {
    pub fn open(mut config: HarnessConfig) -> Result<Self> {
        let kind = match config.sandbox {
            SandboxKind::Bubblewrap => Kind::Bubblewrap,
            SandboxKind::None => Kind::None,
            _ => {
                return Err(Problem::usage("eval runs only under bubblewrap").with_remedy(
                    "Pass `--sandbox bubblewrap`, or in a container or machine of its own `--sandbox none`.",
                ));
            }
        };
        let backend = Backend::detect(kind, None, &config.env).map_err(unavailable)?.unprivileged();
        backend.probe().map_err(unavailable)?;
        if kind == Kind::None {
            (config.on_note)("with no sandbox, commands can read the hidden tests and the references");
        }
        if let Some(venv) = &mut config.venv {
            *venv = venv.canonicalize().ok().filter(|folder| folder.join("bin/python").exists()).ok_or_else(|| {
                Problem::usage(format!("{} is not a Python environment", venv.display()))
                    .with_remedy("Give --venv a folder that `python3 -m venv` made, or leave it out.")
            })?;
        }
        fs_err::create_dir_all(config.home.join("eval/work")).map_err(Problem::fault)?;
        config.home = fs_err::canonicalize(&config.home).map_err(Problem::fault)?;
        let (scratch, lock) = claim(&config.home.join("eval/work")).map_err(Problem::fault)?;
        Ok(Self { hidden: [config.home.clone()].into(), config, backend, scratch, _lock: lock })
    }

    /// Hides a path, its repository's history, and its counterparts in that repository's other worktrees.
    pub fn hide(&mut self, path: &Path) {
        let Ok(path) = path.canonicalize() else { return };
        let folder = if path.is_dir() { &path } else { files::folder_of(&path) };
        let ask = |args: &[&str]| {
            let answer = Git::new(folder, &self.config.env).and_then(|git| git.run(args)).ok()?;
            Some(String::from_utf8_lossy(&answer).trim_end().to_owned())
        };
        let history = ask(&["rev-parse", "--git-common-dir"]).map(|path| folder.join(path));
        let within = ask(&["rev-parse", "--show-toplevel"]).and_then(|root| path.strip_prefix(root).ok());
        let worktrees = ask(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        let roots = worktrees.lines().filter_map(|line| line.strip_prefix("worktree "));
        let copies = roots.filter_map(|root| Some(Path::new(root).join(within?)));
        self.hidden.extend(copies.chain(history).chain([path.clone()]).filter_map(|path| path.canonicalize().ok()));
    }

    /// Tasks then run one after another.
    pub fn run_serially(&mut self) {
        self.config.jobs = 1;
    }

    /// Hides that file alone.
    pub fn hide_file(&mut self, path: &Path) {
        self.hidden.extend(path.canonicalize().ok());
    }

    /// Whether showing this real path would reveal something hidden.
    pub(crate) fn hides(&self, real: &Path) -> bool {
        self.hidden.iter().any(|hidden| hidden.starts_with(real) || real.starts_with(hidden))
    }

    pub(crate) fn refuse_to_show(&self, access: &Access) -> Result<()> {
        access.shared.iter().find(|path| self.hides(path)).map_or(Ok(()), |path| {
            let why = "it holds, or lies in, the tasks, their history or devagent's data";
            Err(Problem::usage(format!("the agent cannot be given {}: {why}", path.display()))
                .with_remedy("Move what the agent needs to a folder of its own."))
        })
    }

    /// The sole right to write that file, which is replaced whole and so cannot hold the lock itself.
    pub(crate) fn reserve(&self, output: &Path) -> Result<File> {
        let folder = files::folder_of(output).canonicalize().or_else(|_| std::path::absolute(files::folder_of(output)));
        let name = folder.map_err(Problem::fault)?.join(output.file_name().unwrap_or_default());
        let locks = self.config.home.join("eval/locks");
        fs_err::create_dir_all(&locks).map_err(Problem::fault)?;
        let lock = File::create(locks.join(files::digest(&name.to_string_lossy()))).map_err(Problem::fault)?;
        lock.try_lock().map(|()| lock).map_err(|_| {
            Problem::usage(format!("another command is writing {}", output.display()))
                .with_remedy("Wait for it to end, or give --output another file.")
        })
    }

    pub(crate) fn scratch(&self) -> Result<Scratch> {
        let folder = self.scratch.0.join(format!("{:012x}", fastrand::u64(..1 << 48)));
        fs_err::create_dir(&folder).map_err(Problem::fault)?;
        Ok(Scratch(folder))
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is for `map_err`")]
pub(crate) fn unavailable(error: SandboxError) -> Problem {
    Problem { remedy: error.remedy(), ..Problem::fault(&error) }
}
