//! A command as the files that a supervisor runs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::Command;
use crate::error::SandboxError;
use crate::shell::{MARK, is_name, quote};
use crate::variables::Overrides;

/// Linux takes at most 128 KiB in one argument or variable.
const MAX_ARGUMENT_BYTES: usize = 100_000;

/// The folder in which requests are left for the supervisor, and the folder in which they run.
#[derive(Clone)]
pub(crate) struct RequestFolder {
    /// The folder of requests. Under isolation, commands cannot change it.
    pub(crate) control: PathBuf,
    pub(crate) control_inside: PathBuf,
    pub(crate) workdir: PathBuf,
    pub(crate) for_checks: Overrides,
}

impl RequestFolder {
    /// Writes `ID.sh`, which expects the shell to start as its arguments.
    pub(crate) fn write(&self, id: String, command: &Command) -> Result<Request, SandboxError> {
        check(command)?;
        fs_err::create_dir_all(&self.control)?;
        let request = Request { stem: self.control.join(&id), id };
        let word = |path: &Path| quote(path.as_os_str().as_bytes());

        let mut text = [b"cd ", &word(&self.workdir)[..], b" || exit\n"].concat();
        for (name, value) in self.for_checks.iter().filter(|_| command.is_check) {
            text.extend(match value {
                Some(value) => [b"export ", name.as_bytes(), b"=", &quote(value.as_bytes()), b"\n"].concat(),
                None => format!("unset {name}\n").into_bytes(),
            });
        }
        let variables = command.env.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in variables.chain([(MARK, &request.id)]) {
            text.extend([b"export ", name.as_bytes(), b"=", &quote(value.as_bytes()), b"\n"].concat());
        }
        if command.script.len() <= MAX_ARGUMENT_BYTES {
            text.extend([b"exec \"$@\" -c -- ", &quote(command.script.as_bytes())[..]].concat());
        } else {
            fs_err::write(request.stem.with_extension("long"), &command.script)?;
            let inside = self.control_inside.join(&request.id).with_extension("long");
            text.extend([b"exec \"$@\" ", &word(&inside)[..]].concat());
        }
        fs_err::write(request.stem.with_extension("sh"), text)?;
        Ok(request)
    }
}

/// The files of one command. Once they are gone, a command that has not started yet never will.
pub(crate) struct Request {
    pub(crate) id: String,
    stem: PathBuf,
}

impl Request {
    pub(crate) fn output(&self) -> PathBuf {
        self.stem.with_extension("out")
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        for extension in ["sh", "long", "out"] {
            let _ = fs_err::remove_file(self.stem.with_extension(extension));
        }
    }
}

fn check(command: &Command) -> Result<(), SandboxError> {
    if let Some((name, _)) = command.env.iter().find(|(name, _)| !is_name(name)) {
        return Err(SandboxError::BadCommand(format!("{name:?} is not a name that a shell variable can have")));
    }
    if command.script.contains('\0') || command.env.iter().any(|(_, value)| value.contains('\0')) {
        return Err(SandboxError::BadCommand("it contains a NUL character, which a shell cannot take".into()));
    }
    if let Some((name, _)) = command.env.iter().find(|(name, value)| name.len() + value.len() > MAX_ARGUMENT_BYTES) {
        return Err(SandboxError::BadCommand(format!("the variable {name} is over {MAX_ARGUMENT_BYTES} bytes")));
    }
    Ok(())
}
