//! The `bwrap` program: what this version of it can do, and its command line.

use std::io::{self, PipeReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use protocol::Environment;

use crate::error::SandboxError;
use crate::mounts::{Mount, Mounts};
use crate::syscalls;

const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL \
                         --die-with-parent --new-session --dev /dev --proc /proc";

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(crate) struct Bubblewrap {
    program: PathBuf,
    pub(crate) has_overlays: bool,
    disables_userns: bool,
    pub(crate) has_network: bool,
    pub(crate) avoids_root: bool,
}

impl Bubblewrap {
    pub(crate) fn find(env: &Environment) -> Result<Self, SandboxError> {
        let program = env.find_program("bwrap").ok_or(SandboxError::Missing)?;
        let answer = ask(Command::new(&program).arg("--version"))?;
        let mut numbers = answer.split([' ', '.', '\n']).filter_map(|part| part.parse::<u32>().ok());
        let version = numbers.next().zip(numbers.next()).ok_or_else(|| {
            SandboxError::Start(format!("{} gave {:?} as its version", program.display(), answer.trim()))
        })?;
        Ok(Self {
            program,
            has_overlays: version >= (0, 11),
            disables_userns: version >= (0, 8),
            has_network: false,
            avoids_root: false,
        })
    }

    pub(crate) fn with_network(&self, has_network: bool) -> Self {
        Self { has_network, ..self.clone() }
    }

    /// Tries an empty sandbox. A setuid bubblewrap, or one in a container, works only without `--disable-userns`.
    pub(crate) fn probe(&self) -> Result<Self, SandboxError> {
        let mut everything = Mounts::default();
        everything.add("/", Mount::Reveal);
        let attempt = |this: Self| {
            let (mut command, _filter) = this.command(&everything)?;
            ask(command.args(["/bin/sh", "-c", ":"])).map(|_| this)
        };
        attempt(self.clone()).or_else(|_| attempt(Self { disables_userns: false, ..self.clone() }))
    }

    pub(crate) fn diagnose(&self, error_output: &str) -> SandboxError {
        diagnose(&self.program, error_output)
    }

    /// The command line, up to the program to run, and a pipe that must stay open until it has started.
    pub(crate) fn command(&self, mounts: &Mounts) -> io::Result<(Command, Option<PipeReader>)> {
        let mut command = Command::new(&self.program);
        command.args(ISOLATION.split(' '));
        if !self.has_network {
            command.arg("--unshare-net");
        }
        if self.avoids_root && rustix::process::geteuid().is_root() {
            command.args(["--uid", "65534", "--gid", "65534"]);
        }
        if self.disables_userns {
            command.arg("--disable-userns");
        }
        let filter = syscalls::filter().map(|program| inherited_pipe(&program)).transpose()?;
        if let Some(filter) = &filter {
            command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
        }
        mounts.apply(&mut command);
        command.args(["--remount-ro", "/"]);
        // As process 1 the supervisor cannot be killed from inside, and its end takes every other process along.
        command.args(["--as-pid-1", "--chdir", "/", "--"]);
        Ok((command, filter))
    }

    /// Whether [`close_abstract_sockets`] is needed and possible. Calling it would take a setuid bubblewrap's rights
    /// away.
    pub(crate) fn shares_abstract_sockets(&self) -> bool {
        self.has_network && self.program.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o4000 == 0)
    }
}

/// Keeps this thread and its children from the abstract sockets of other processes, such as X11's. Those have no path
/// to hide, and come with the machine's network. Before Linux 6.12 this does nothing.
#[cfg(target_os = "linux")]
pub(crate) fn close_abstract_sockets() -> io::Result<()> {
    use landlock::{Ruleset, RulesetAttr, RulesetCreated, Scope};
    let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create);
    ruleset.and_then(RulesetCreated::restrict_self).map(drop).map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn close_abstract_sockets() -> io::Result<()> {
    Ok(())
}

/// A pipe that holds these few bytes, and that a child process inherits.
fn inherited_pipe(bytes: &[u8]) -> io::Result<PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(bytes)?;
    rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::empty())?;
    Ok(reader)
}

fn ask(command: &mut Command) -> Result<String, SandboxError> {
    let output = command.env_clear().stdin(Stdio::null()).output();
    let output =
        output.map_err(|error| SandboxError::Start(format!("{}: {error}", command.get_program().display())))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(diagnose(command.get_program().as_ref(), &String::from_utf8_lossy(&output.stderr)))
    }
}

fn diagnose(program: &Path, error_output: &str) -> SandboxError {
    const REFUSALS: [&str; 6] = ["new namespace", "user namespace", "uid map", "RTM_NEW", "make / slave", "mount proc"];
    if !REFUSALS.iter().any(|words| error_output.contains(words)) {
        return SandboxError::from_error_output(error_output);
    }
    let bwrap = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    SandboxError::NamespacesRefused { why: error_output.trim().to_owned(), bwrap }
}
