//! Runs checks on trees, and remembers the results so that nothing runs twice without cause.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use protocol::Oid;
use sandbox::{Command, End};

use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};
use crate::runner::Launch;
use crate::workbench::Workbench;

const KEEP_BYTES: usize = 64 << 10;
/// With what the base took, they give a candidate's time limit. A slower candidate is taken to hang.
const GRACE: Duration = Duration::from_mins(1);
const SLOWDOWN: u32 = 5;

pub(crate) struct Trials {
    pub bench: Workbench,
    /// By tree and command. The environment does not change while the gate lives.
    known: HashMap<(Oid, String), Arc<Results>>,
    limit: Duration,
    /// By command: the limit that follows from its first run, which is on the base.
    limits: HashMap<String, Duration>,
    reports: u64,
}

impl Trials {
    pub fn new(bench: Workbench, limit: Duration) -> Self {
        Self { bench, known: HashMap::new(), limit, limits: HashMap::new(), reports: 0 }
    }

    /// The whole check on fresh files. `tree` is no commit, so that equal files are run once.
    pub async fn results(&mut self, tree: &Oid, check: &Check) -> Result<Arc<Results>> {
        if let Some(results) = self.known.get(&(tree.clone(), check.command.clone())) {
            return Ok(Arc::clone(results));
        }
        let results = self.run(tree, check, &[]).await?;
        // A run in which nothing passed says little of how long one takes that works.
        let is_telling = results.incomplete.is_none() && results.count(Outcome::Passed) > 0;
        let measured = if is_telling { GRACE + results.elapsed * SLOWDOWN } else { self.limit };
        self.limits.entry(check.command.clone()).or_insert(measured);
        Ok(self.remember(tree, check, results))
    }

    pub async fn all(&mut self, [a, b, c, d]: &[Oid; 4], check: &Check) -> Result<[Arc<Results>; 4]> {
        Ok([
            self.results(a, check).await?,
            self.results(b, check).await?,
            self.results(c, check).await?,
            self.results(d, check).await?,
        ])
    }

    pub fn remember(&mut self, tree: &Oid, check: &Check, results: Results) -> Arc<Results> {
        let results = Arc::new(results);
        self.known.insert((tree.clone(), check.command.clone()), Arc::clone(&results));
        results
    }

    /// Runs at least those tests, or all if none is named. What earlier runs on this tree left behind is still there.
    pub async fn run(&mut self, tree: &Oid, check: &Check, only: &[String]) -> Result<Results> {
        if !self.bench.is_on(tree) {
            self.bench.switch(tree).await?;
        }
        let exchange = self.bench.exchange().await?;
        if let Some(build) = self.bench.failed_build() {
            let incomplete = Some(format!("the build before it failed ({})", build.end));
            let status = exit_status(build.end);
            return Ok(Results { by_test: true, incomplete, status, output: build.text.clone(), ..Results::default() });
        }
        self.reports += 1;
        let report = format!("report-{}", self.reports);
        let launch = Launch { check: &check.command, only, exchange: &exchange, report: &report };
        let timeout = self.limits.get(&check.command).copied().unwrap_or(self.limit);
        let output =
            self.bench.run(Command { timeout, keep_bytes: KEEP_BYTES, ..check.runner.command(&launch) }).await?;
        let status = exit_status(output.end);
        let mut results = Results { status, output: output.text, elapsed: output.elapsed, ..Results::default() };
        check.runner.read(&launch, &mut results);
        if status.is_none() {
            results.incomplete = Some(format!("it was {} after {} s", output.end, output.elapsed.as_secs()));
        }
        Ok(results)
    }
}

fn exit_status(end: End) -> Option<i32> {
    match end {
        End::Exited(status) => Some(status),
        End::TimedOut | End::OutOfMemory | End::TooManyProcesses => None,
    }
}
