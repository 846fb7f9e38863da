//! Describes one run of a check: what is asked of it, and how its reports come out of the sandbox.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use protocol::text::{clip, shell_word};
use sandbox::Exchange;
use workspace::Tree;
use workspace::commands::folder_of;
use workspace::paths::normalised;

use crate::results::{self, Results};

const MAX_REPORT_BYTES: u64 = 128 << 20;
/// A report is read each second while it grows, up to this size.
const MAX_WATCHED_BYTES: u64 = 16 << 20;
pub(super) const PROGRESS: &str = "progress";
/// With more names, a command line grows too long, and whole files are run.
const MOST_NAMES: usize = 400;

/// The options of one run. A runner follows them as far as it can.
#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is an option of its own")]
pub(crate) struct Request<'a> {
    /// The tests or files that matter; all, if it is empty.
    pub only: &'a [String],
    pub stop_at_failure: bool,
    /// Leave an LCOV file or a Go profile as the report `cov`.
    pub coverage: bool,
    pub repeat: Repeat,
    /// Collect every test, and report those that are not in `only` as inferred, without running them.
    pub lists_rest: bool,
    /// Record what each test executes.
    pub records: bool,
    /// Many tests will fail, and nobody will read why.
    pub expects_failures: bool,
    /// A time limit in place of the usual one.
    pub patience: Option<Duration>,
}

/// How often the tests run again straight afterwards, to show whether they are flaky.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Repeat {
    #[default]
    Never,
    Once,
    TwiceIfFailing,
}

impl Repeat {
    pub fn most(self) -> usize {
        match self {
            Self::Never => 0,
            Self::Once => 1,
            Self::TwiceIfFailing => 2,
        }
    }
}

impl<'a> Request<'a> {
    pub fn only(only: &'a [String]) -> Self {
        Self { only, ..Self::default() }
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TestCount {
    pub done: usize,
    pub total: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub check: &'a str,
    pub request: Request<'a>,
    pub tree: &'a Tree,
    /// Where commands see the tree.
    pub workdir: &'a Path,
    pub exchange: &'a Exchange,
    /// Sets this run's reports apart from those of earlier ones.
    pub number: u64,
}

impl Launch<'_> {
    /// Where commands see the report of that kind.
    pub fn path(&self, kind: &str) -> String {
        self.exchange.inside.join(self.name(kind)).display().to_string()
    }

    /// Gives the report's path as a word for the shell.
    pub fn word(&self, kind: &str) -> String {
        shell_word(&self.path(kind)).into_owned()
    }

    /// A line of script that writes a file there.
    pub fn write_file(&self, kind: &str, text: &str) -> String {
        format!("printf %s {} >{}\n", shell_word(text), self.word(kind))
    }

    pub fn has_report(&self, kind: &str) -> bool {
        self.exchange.host.join(self.name(kind)).exists()
    }

    pub fn read_report(&self, kind: &str) -> Result<Vec<u8>, String> {
        self.exchange.read(&self.name(kind), MAX_REPORT_BYTES).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => "it ended without writing its report".into(),
            std::io::ErrorKind::FileTooLarge => format!("its report is over {} MiB", MAX_REPORT_BYTES >> 20),
            kind => format!("its report cannot be read: {kind}"),
        })
    }

    /// Wraps the script of a runner whose output is its report, so that all it prints is kept for [`Self::read_log`].
    pub fn logged(&self, script: &str) -> String {
        format!("exec >{} 2>&1\n{script}", self.word("log"))
    }

    pub fn read_log(&self, results: &mut Results) -> String {
        results.by_test = true;
        let log = self.read_report("log").map_err(|why| results.incomplete = Some(why)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log).into_owned();
        results.output += &clip(&log, 16_000);
        log
    }

    /// The lines of the log so far that fit, for a runner whose output is its report.
    pub fn count_in_log(&self, is_finished_test: fn(&str) -> bool) -> TestCount {
        let log = self.exchange.read(&self.name("log"), MAX_WATCHED_BYTES).unwrap_or_default();
        let done = String::from_utf8_lossy(&log).lines().filter(|line| is_finished_test(line)).count();
        TestCount { done, total: None }
    }

    /// Reads the report to which hooks add a line as a run goes on: an empty one for each test that ends, and a
    /// number for tests that are found.
    pub fn count_in_progress_report(&self) -> TestCount {
        let report = self.exchange.read(&self.name(PROGRESS), MAX_WATCHED_BYTES).unwrap_or_default();
        let report = String::from_utf8_lossy(&report);
        let total = report.lines().filter_map(|line| line.parse::<usize>().ok()).reduce(usize::saturating_add);
        TestCount { done: report.lines().filter(|line| line.is_empty()).count(), total }
    }

    /// The files that were asked for and that this tree has.
    pub fn files(&self) -> BTreeSet<&str> {
        self.selection().iter().map(|id| results::place(id)).filter(|path| self.tree.has(path)).collect()
    }

    /// A runner that cannot list tests must run them all when it is asked for a list.
    pub fn selection(&self) -> &[String] {
        if self.request.lists_rest { &[] } else { self.request.only }
    }

    /// The test functions that were asked for, unless whole files were, or too many.
    pub fn functions(&self) -> Option<BTreeSet<&str>> {
        let functions: BTreeSet<&str> = self.selection().iter().map(|id| results::function(id)).collect();
        let is_usable = (1..=MOST_NAMES).contains(&functions.len()) && functions.iter().all(|id| id.contains("::"));
        is_usable.then_some(functions)
    }

    /// The folder that the check changes to: empty, or ending in `/`.
    pub fn folder(&self) -> String {
        folder_of(self.check)
    }

    /// A path that a tool printed, from the top of the tree.
    pub fn place(&self, path: &str) -> String {
        if let Ok(inside) = Path::new(path).strip_prefix(self.workdir) {
            return normalised(&inside.to_string_lossy());
        }
        let folder = self.folder();
        let below =
            Some(normalised(&format!("{folder}{path}"))).filter(|file| !folder.is_empty() && self.tree.has(file));
        below.or_else(|| self.tree.find(&normalised(path)).map(str::to_owned)).unwrap_or_else(|| path.to_owned())
    }

    fn name(&self, kind: &str) -> String {
        format!("run-{}.{kind}", self.number)
    }

    /// Gives a path of the tree, as commands see it.
    pub fn absolute(&self, path: &str) -> String {
        self.workdir.join(path).display().to_string()
    }
}
