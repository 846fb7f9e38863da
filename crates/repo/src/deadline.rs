//! A command that is ended if it stalls.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Runs a command, and ends it with all that it started once it has written nothing for `limit`, or is cancelled. The
/// output goes to files, since a shared `ssh` connection that outlives the command would hold a pipe open.
pub(crate) fn output(command: &mut Command, limit: Duration, is_cancelled: &dyn Fn() -> bool) -> io::Result<Output> {
    let out = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    let began = Instant::now();
    let mut child = command.stdout(out.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let mut written = 0;
    let mut progressed = began;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Output { status, stdout: read(out)?, stderr: read(errors)? });
        }
        let size = out.metadata()?.len() + errors.metadata()?.len();
        if size != written {
            written = size;
            progressed = Instant::now();
        } else if progressed.elapsed() > limit {
            end(&mut child)?;
            return Err(io::Error::new(
                io::ErrorKind::TimedOut,
                format!("git made no progress for {} s", limit.as_secs()),
            ));
        }
        if is_cancelled() {
            end(&mut child)?;
            return Err(io::Error::new(io::ErrorKind::Interrupted, "git was ended, because the run is cancelled"));
        }
        std::thread::sleep((began.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

fn end(child: &mut Child) -> io::Result<()> {
    let descendants = descendants(Pid::from_child(child));
    child.kill()?;
    for descendant in descendants {
        // With this signal, an `ssh` that is asking for a passphrase restores the terminal.
        let _ = kill_process(descendant, Signal::TERM);
    }
    child.wait().map(drop)
}

/// Finds a process's descendants. A process group would be simpler, but from one `ssh` could neither ask at the
/// terminal nor hear Ctrl-C.
fn descendants(parent: Pid) -> Vec<Pid> {
    let number = parent.as_raw_nonzero().to_string();
    let listing = fs_err::read(format!("/proc/{number}/task/{number}/children"))
        .or_else(|_| Command::new("pgrep").args(["-P", &number]).output().map(|output| output.stdout))
        .unwrap_or_default();
    let mut all = Vec::new();
    for word in String::from_utf8_lossy(&listing).split_whitespace() {
        if let Some(child) = word.parse().ok().and_then(Pid::from_raw) {
            all.push(child);
            all.extend(descendants(child));
        }
    }
    all
}

fn read(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_hangs_is_ended_and_one_that_does_not_is_heard() {
        let run = |script, limit| output(Command::new("sh").args(["-c", script]), limit, &|| false);
        assert_eq!(run("exec sleep 600", Duration::from_millis(10)).unwrap_err().kind(), io::ErrorKind::TimedOut);
        let Output { status, stdout, stderr } = run("echo a; echo b >&2; exit 3", Duration::from_mins(1)).unwrap();
        assert_eq!((status.code(), &stdout[..], &stderr[..]), (Some(3), &b"a\n"[..], &b"b\n"[..]));
    }

    #[test]
    fn what_a_stalled_command_has_started_ends_with_it() {
        let (mut reader, writer) = io::pipe().unwrap();
        let mut command = Command::new("sh");
        // Every process inherits the pipe, so it ends only when the last of them has.
        command.args(["-c", "exec 3>&0; sh -c 'sleep 20; echo survived >&3'; true"]).stdin(writer);
        assert_eq!(
            output(&mut command, Duration::from_secs(1), &|| false).unwrap_err().kind(),
            io::ErrorKind::TimedOut
        );
        drop(command);
        let mut heard = String::new();
        reader.read_to_string(&mut heard).unwrap();
        assert_eq!(heard, "");
    }
}
