//! A process that runs beside a test, and is killed when dropped.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(3);

pub struct Daemon {
    child: Child,
    log: NamedTempFile,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let [out, errors] = [(); 2].map(|()| log.as_file().try_clone().unwrap());
        let child = command.stdin(Stdio::null()).stdout(out).stderr(errors).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?} cannot be started: {error}")), log }
    }

    /// All that it has printed.
    pub fn said(&self) -> String {
        String::from_utf8_lossy(&fs_err::read(self.log.path()).unwrap()).into_owned()
    }

    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) {
        let began = Instant::now();
        while !holds(&self.said()) {
            assert!(began.elapsed() < PATIENCE, "waited in vain until {what}:\n{}", self.said());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
