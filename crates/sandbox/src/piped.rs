//! A process that runs beside a sandbox's commands, with its input and output joined to the host by FIFOs.

use std::io;
use std::path::{Path, PathBuf};

use protocol::text::shell_word;
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};

use crate::command::{Command, End};
use crate::error::SandboxError;
use crate::mount_points::CONTROL;
use crate::sandbox::{Runner, Sandbox};
use crate::supervisor::make_fifo;

const FIFOS: [&str; 4] = ["input", "output", "errors", "leash"];

/// The process blocks while its `output` or `errors` is not read.
pub struct Piped {
    pub input: Sender,
    pub output: Receiver,
    pub errors: Receiver,
}

/// Dropping the guard kills the process, with its group.
pub struct ProcessGuard {
    _held: Sender,
    fifos: Fifos,
}

/// The common stem of the FIFOs' paths. It is in the folder of requests, where commands cannot replace them.
struct Fifos(PathBuf);

impl Sandbox {
    /// Starts the command and leaves it running. It has no time limit, but counts against the sandbox's other limits.
    pub async fn spawn(&self, command: &Command) -> Result<(Piped, ProcessGuard), SandboxError> {
        let control_inside = match &self.runner {
            Runner::Local(_, launch) => &launch.request_folder.control_inside,
            Runner::Container(container) if container.is_in_vm => {
                return Err(SandboxError::unavailable(
                    "the container runs in a virtual machine, which pipes do not reach",
                    "Use another kind of sandbox.",
                ));
            }
            Runner::Container(_) => Path::new(CONTROL),
        };
        let stem = format!("piped-{:016x}", fastrand::u64(..));
        let fifos = Fifos(self.state.session("control")?.join(&stem));
        // The far ends are held until the process has its own, so that no opening blocks and no pipe reads as ended.
        let [input, output, errors, guard] = FIFOS.map(|name| fifos.open(name));
        let input = input?;
        let output = output?;
        let errors = errors?;
        let guard = guard?;
        let script = in_background(&command.script, &control_inside.join(stem));
        let started = self.run(&Command { script, ..command.clone() }).await?;
        if started.end != End::Exited(0) {
            return Err(SandboxError::BadCommand(format!("{}: {}", started.end, started.text.trim())));
        }
        Ok((Piped { input: input.0, output: output.1, errors: errors.1 }, ProcessGuard { _held: guard.0, fifos }))
    }

    /// Whether this sandbox started the guarded process, which may have ended since.
    pub fn holds(&self, guard: &ProcessGuard) -> bool {
        // Each new sandbox empties the folder.
        guard.fifos.0.starts_with(self.state.root()) && guard.fifos.0.with_extension("leash").exists()
    }
}

fn in_background(script: &str, stem: &Path) -> String {
    let [input, output, errors, guard] =
        FIFOS.map(|name| shell_word(&stem.with_extension(name).to_string_lossy()).into_owned());
    // In an image without `setsid`, the command has no group of its own.
    format!(
        r#"exec 5<{input} 6>{output} 7>{errors} 8<{guard} || exit
        eval {} <&5 >&6 2>&7 5<&- 6>&- 7>&- 8<&- &
        exec >/dev/null 2>&1 5<&- 6>&- 7>&-
        process=$!
        {{ read -r _ <&8; kill -s KILL -- "-$$" || kill -s KILL "$process"; }} &"#,
        shell_word(script)
    )
}

impl Fifos {
    fn open(&self, name: &str) -> io::Result<(Sender, Receiver)> {
        let path = self.0.with_extension(name);
        make_fifo(&path)?;
        let receiver = OpenOptions::new().open_receiver(&path)?;
        Ok((OpenOptions::new().open_sender(&path)?, receiver))
    }
}

impl Drop for Fifos {
    fn drop(&mut self) {
        for name in FIFOS {
            let _ = fs_err::remove_file(self.0.with_extension(name));
        }
    }
}
