//! Without a process namespace, a shell outlives us just long enough to end the commands' processes.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::shell::MARK;

/// Waits for the end of its input, then kills the process groups on the last line and whatever carries the mark `$1`.
const SCRIPT: &str = r#"
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for round in 1 2 3; do
    for file in $(grep -l -F -e "$1" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        kill -s KILL -- "-${file%/*}" "${file%/*}"
    done
done
"#;

pub(crate) struct Reaper(Child);

impl Reaper {
    pub(crate) fn start(mark: &str) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "sh", &format!("{MARK}={mark}-")]).env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub(crate) fn set_groups(&mut self, groups: &[i32]) {
        let line = groups.iter().map(i32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        // If a command has killed the shell, all that is lost is the clean-up after devagent's own sudden death.
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(line.as_bytes()));
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
