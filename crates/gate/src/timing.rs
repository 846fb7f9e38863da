//! When each check ran, for tracing.

use std::time::SystemTime;

use protocol::Oid;
use sandbox::{Command, Output};

use crate::error::Result;
use crate::trials::exit_status;
use crate::workbench::Workbench;

#[derive(Debug)]
pub struct Timing {
    pub check: String,
    pub tree: Option<Oid>,
    pub start: SystemTime,
    pub end: SystemTime,
    /// `None` if a limit ended it.
    pub status: Option<i32>,
}

impl Workbench {
    /// With the user's own terminal and colour variables, on which tests can depend.
    pub(crate) async fn run_check(&mut self, check: &str, command: Command) -> Result<Output> {
        self.run_timed(check, Command { is_check: true, ..command }).await
    }

    pub(crate) async fn run_timed(&mut self, check: &str, command: Command) -> Result<Output> {
        let start = SystemTime::now();
        let output = self.run(command).await?;
        let tree = self.tree.clone();
        let status = exit_status(output.end);
        self.timings.push(Timing { check: check.into(), tree, start, end: SystemTime::now(), status });
        Ok(output)
    }
}
