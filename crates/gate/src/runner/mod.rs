//! One small adapter for each test runner.

mod plain;
mod pytest;

use sandbox::{Command, Exchange};

use crate::results::Results;
use crate::tree::Tree;
use crate::workbench::Site;

/// In the order in which they are asked. The last takes any command.
const RUNNERS: &[&dyn Runner] = &[&pytest::Pytest, &plain::Plain];

pub(crate) trait Runner: Sync {
    /// The commands that run this kind of test in the tree.
    fn discover(&self, site: &Site, tree: &Tree) -> Vec<String>;

    fn recognises(&self, command: &str) -> bool;

    /// The check's command, made to report each test.
    fn command(&self, launch: &Launch<'_>) -> Command;

    /// Fills in the tests. `results` already holds the output and the exit status.
    fn read(&self, launch: &Launch<'_>, results: &mut Results);
}

/// One run of a check.
pub(crate) struct Launch<'a> {
    pub check: &'a str,
    /// The tests or places that matter; all, if it is empty. A runner may run more.
    pub only: &'a [String],
    pub exchange: &'a Exchange,
    /// A name in the exchange folder that no earlier run has used.
    pub report: &'a str,
}

impl Launch<'_> {
    /// Where commands see the report.
    pub fn report_path(&self) -> String {
        self.exchange.inside.join(self.report).display().to_string()
    }

    pub fn has_report(&self) -> bool {
        self.exchange.host.join(self.report).exists()
    }

    pub fn read_report(&self) -> Result<Vec<u8>, String> {
        self.exchange.read(self.report, crate::junit::MAX_BYTES).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => "it ended without writing its report".into(),
            std::io::ErrorKind::FileTooLarge => format!("its report is over {} MiB", crate::junit::MAX_BYTES >> 20),
            kind => format!("its report cannot be read: {kind}"),
        })
    }
}

pub(crate) fn of(command: &str) -> &'static dyn Runner {
    RUNNERS.iter().copied().find(|runner| runner.recognises(command)).unwrap_or(&plain::Plain)
}

pub(crate) fn discover(site: &Site, tree: &Tree) -> Vec<String> {
    RUNNERS.iter().flat_map(|runner| runner.discover(site, tree)).collect()
}
