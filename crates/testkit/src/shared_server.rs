//! A server that is slow to start is started once for a whole run of the tests, though nextest gives each test a process.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Closes the script's input once the process `$1` has ended.
const UNTIL_THE_RUN_ENDS: &str = r#"owner=$1; shift; while kill -0 "$owner" 2>/dev/null; do sleep 0.5; done | "$@""#;

pub struct SharedServer {
    folder: PathBuf,
    /// The process whose end is the end of the run.
    owner: u32,
}

impl SharedServer {
    pub fn named(name: &str) -> Self {
        let nextest_run = std::env::var("NEXTEST_RUN_ID").ok();
        let owner = if nextest_run.is_some() { parent_id() } else { std::process::id() };
        let run = nextest_run.map_or_else(|| owner.to_string(), |id| id[..8].to_owned());
        // The folder is directly in /tmp, because the paths of the sockets below it must be short.
        Self { folder: Path::new("/tmp").join(format!("devagent-{name}-{run}")), owner }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts the Bash script unless another test of this run has, and returns the line that it printed when ready.
    /// The script must take the server down, and remove the folder, when its input closes.
    pub fn start(&self, script: &str, configure: impl FnOnce(&mut Command)) -> Result<String, String> {
        fs_err::create_dir_all(&self.folder).unwrap();
        let lock = std::fs::File::open(&self.folder).unwrap();
        lock.lock().unwrap();
        let announcement = self.folder.join("ready");
        if let Ok(line) = fs_err::read_to_string(&announcement) {
            return Ok(line);
        }
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut keeper = Command::new("bash");
        keeper.args(["-c", UNTIL_THE_RUN_ENDS, "bash", &self.owner.to_string()]);
        // A script that fails prints an empty line, since the loop beside it keeps the pipeline open.
        keeper.args(["bash", "-c", r#"bash -c "$@" || echo"#, "bash", script, "bash"]);
        keeper.env_clear().env("PATH", std::env::var_os("PATH").expect("PATH is set")).env("HOME", &self.folder);
        keeper.current_dir("/").process_group(0);
        keeper.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        configure(&mut keeper);
        let output = keeper.spawn().unwrap().stdout.take().unwrap();
        let line = BufReader::new(output).lines().next().transpose().unwrap().unwrap_or_default();
        if line.is_empty() {
            return Err(fs_err::read_to_string(log.path()).unwrap());
        }
        fs_err::write(announcement, &line).unwrap();
        Ok(line)
    }
}
