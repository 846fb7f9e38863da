//! One tree in one sandbox, with a limit on what it may add to the disk.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use protocol::text::shell_word;
use protocol::{Oid, Problem};
use sandbox::{Command, Layout, Limits, Sandbox, Services};

use crate::Result;
use crate::access::Access;
use crate::harness::{Harness, unavailable};
use crate::scratch::Scratch;
use crate::trees::{Checkout, Trees};

const DISK_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// With less free than this, a sandbox that has written more than this is stopped, whatever its limit.
const RESERVE: u64 = 256 << 20;
const REPEATABLE: [(&str, &str); 2] = [("PYTHONHASHSEED", "0"), ("TZ", "UTC")];

pub(crate) struct TaskSandbox {
    sandbox: Sandbox,
    pub worktree: PathBuf,
    /// The lines of shell that each command starts with.
    preamble: String,
    limit: u64,
    used_at_first: u64,
    folder: Scratch,
}

pub(crate) struct CommandResult {
    pub end: End,
    pub output: String,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Own(sandbox::End),
    FilledDisk,
}

impl TaskSandbox {
    pub async fn open(harness: &Harness, trees: &Trees, tree: &Oid, access: &Access) -> Result<Self> {
        let folder = harness.scratch()?;
        let worktree = folder.0.join("project");
        trees.check_out(tree, &worktree)?;
        Self::around(harness, folder, worktree, trees.checkout.as_ref(), access).await
    }

    pub async fn around(
        harness: &Harness,
        folder: Scratch,
        worktree: PathBuf,
        checkout: Option<&Checkout>,
        access: &Access,
    ) -> Result<Self> {
        let config = &harness.config;
        let place = checkout.map_or(&worktree, |checkout| &checkout.root);
        let layout = Layout {
            checkout: place.clone(),
            worktree: worktree.clone(),
            state: folder.0.join("state"),
            ignored: checkout.map(|checkout| checkout.ignored.clone()).unwrap_or_default(),
            objects: Vec::new(),
            // The tree itself covers the checkout.
            hidden: harness.hidden.iter().filter(|hidden| *hidden != place).cloned().collect(),
            limits: Limits::default(),
            services: Services {
                ports: access.ports.clone(),
                sockets: Vec::new(),
                paths: access
                    .shared
                    .iter()
                    .chain(&config.venv)
                    .filter(|path| !path.starts_with(place))
                    .cloned()
                    .collect(),
                files: Vec::new(),
                variables: access.variables.iter().map(|(name, _)| name.clone()).collect(),
                relay: access.relay.clone(),
            },
            network: access.network,
            substitutes: Vec::new(),
            downloads: Vec::new(),
        };
        let env = access.variables.iter().fold(config.env.clone(), |env, (name, value)| env.with(name, value));
        let env = REPEATABLE.into_iter().fold(env, |env, (name, value)| env.with(name, value));
        let sandbox = harness.backend.start(&layout, &env).await.map_err(unavailable)?;
        let own = [".venv", "venv"]
            .into_iter()
            .find(|name| checkout.is_some() && place.join(name).join("pyvenv.cfg").exists());
        let venv = config.venv.clone().or(own.map(|name| harness.backend.workdir(&layout).join(name)));
        let activate = venv.map(|venv| {
            format!("export VIRTUAL_ENV={}; PATH=$VIRTUAL_ENV/bin:$PATH\n", shell_word(&venv.to_string_lossy()))
        });
        // A single call could otherwise take the whole disk between two checks of its size.
        let preamble = format!("ulimit -f {}\n{}", config.disk_bytes / 512, activate.unwrap_or_default());
        Ok(Self { sandbox, worktree, preamble, limit: config.disk_bytes, used_at_first: size(&folder.0), folder })
    }

    pub async fn run(&self, script: &str, variables: &[(&str, &str)], timeout: Duration) -> Result<CommandResult> {
        let env = variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        let command = Command { env, timeout, ..Command::new(format!("{}{script}", self.preamble)) };
        let begun = Instant::now();
        let watch_disk = async {
            loop {
                let looking = Instant::now();
                if self.is_over_disk_limit().await {
                    return;
                }
                tokio::time::sleep(DISK_CHECK_INTERVAL.max(looking.elapsed() * 4)).await;
            }
        };
        let output = tokio::select! {
            output = self.sandbox.run(&command) => Some(output.map_err(unavailable)?),
            () = watch_disk => None,
        };
        Ok(match output {
            Some(output) if !self.is_over_disk_limit().await => {
                CommandResult { end: End::Own(output.end), output: output.text, elapsed: output.elapsed }
            }
            _ => CommandResult { end: End::FilledDisk, output: String::new(), elapsed: begun.elapsed() },
        })
    }

    async fn is_over_disk_limit(&self) -> bool {
        let folder = self.folder.0.clone();
        let used = tokio::task::spawn_blocking(move || size(&folder)).await.unwrap_or_default();
        let added = used.saturating_sub(self.used_at_first);
        let is_scarce =
            || rustix::fs::statvfs(&self.folder.0).is_ok_and(|disk| disk.f_bavail * disk.f_frsize < RESERVE);
        added >= self.limit || (added > RESERVE && is_scarce())
    }

    /// Where commands see a file that both sides can write.
    pub fn inside(&self, name: &str) -> String {
        self.sandbox.exchange().inside.join(name).display().to_string()
    }

    /// Writes a file for commands to read, and returns the path at which they see it. It must be called before the
    /// first command, which could plant a link.
    pub fn write_input(&self, name: &str, text: &str) -> Result<String> {
        let path = self.sandbox.exchange().host.join(name);
        fs_err::create_dir_all(crate::files::folder_of(&path))
            .and_then(|()| fs_err::write(path, text))
            .map_err(Problem::fault)?;
        Ok(self.inside(name))
    }

    pub fn read_output(&self, name: &str) -> Option<Vec<u8>> {
        self.sandbox.exchange().read(name, 64 << 20).ok()
    }

    /// Ends every process. The files last as long as what is returned.
    pub async fn close(self) -> Scratch {
        self.sandbox.close().await;
        self.folder
    }
}

/// Each entry counts as a block at least, since a disk can also run out of those.
fn size(folder: &Path) -> u64 {
    let mut bytes = 0;
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += (metadata.blocks() * 512).max(4096);
            if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    bytes
}

impl CommandResult {
    pub fn succeeded(&self) -> bool {
        self.end.exit() == Some(0)
    }
}

impl End {
    /// The exit status, or `None` if the process was killed at a limit.
    pub fn exit(self) -> Option<i32> {
        if let Self::Own(sandbox::End::Exited(status)) = self { Some(status) } else { None }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(end) => end.fmt(f),
            Self::FilledDisk => f.write_str("killed at the limit on disk space"),
        }
    }
}
