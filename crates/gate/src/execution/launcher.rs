//! Starts one run of a check on a workbench, watches it, and reads what it leaves.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use protocol::Oid;
use protocol::text::clip;
use repo::Repo;
use sandbox::{Command, End, Exchange, Output};
use syntax::Language;
use tokio::sync::Notify;
use workspace::{ProjectEnv, Tree, Workbench};

use super::memo::lock;
use super::progress::{Phase, TICK};
use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};
use crate::runner::{Launch, Repeat, Request, TestCount};

/// The name of every mark that a probe leaves in the exchange folder starts with this.
pub(crate) const MARK: &str = "mark-";
/// A check's output may be its report, so more of it is read than is kept.
const READ_BYTES: usize = 16 << 20;
const KEEP_BYTES: usize = 64 << 10;
/// A run in which no test ends for this long may be hanging.
pub(super) const GRACE: Duration = Duration::from_secs(30);

/// A test that has once come out otherwise must agree with itself this many times to count as steady.
const STARTS_IN_DOUBT: usize = 5;

#[derive(Default)]
pub(crate) struct Launcher {
    runs: AtomicU64,
    timings: Mutex<Vec<Timing>>,
    /// Wakes those who wait, whenever a run may be hanging.
    pub stalls: Notify,
}

/// One start of a check's runner.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub check: &'a Check,
    pub tree: &'a Tree,
    pub request: Request<'a>,
    pub phase: &'a Phase<'a>,
    /// An earlier run of the same tests, from which the time and the total are estimated.
    pub earlier: Option<&'a Results>,
    /// Gives the time limit, which may change while the run goes on.
    pub limit: &'a (dyn Fn() -> Duration + Sync),
}

/// When one check ran, for tracing.
#[derive(Debug)]
pub struct Timing {
    pub check: String,
    pub tree: Option<Oid>,
    pub start: SystemTime,
    pub end: SystemTime,
    /// `None` if a limit ended it.
    pub status: Option<i32>,
}

impl Launcher {
    /// Gives the results, and the report of coverage if there is one.
    pub(super) async fn start(&self, bench: &mut Workbench, start: Start<'_>) -> Result<(Results, Option<Vec<u8>>)> {
        let Start { check, tree, request, .. } = start;
        let project_env = Arc::clone(bench.project_env());
        let exchange = bench.exchange().await?;
        let workdir = bench.workdir();
        let number = self.runs.fetch_add(1, Ordering::Relaxed) + 1;
        let launch = Launch { check: &check.command, request, tree, workdir: &workdir, exchange: &exchange, number };
        // The watch keeps the limit.
        let timeout = Duration::MAX;
        let mut command = Command { timeout, keep_bytes: READ_BYTES, is_check: true, ..check.runner.command(&launch) };
        command.script.insert_str(0, &workspace::interpreters::activation(&project_env, &check.command, &workdir));
        if may_write_bytecode(&project_env, bench, check) {
            command.script.insert_str(0, "unset PYTHONDONTWRITEBYTECODE\n");
        }
        let time_is_up = command.time_is_up.clone();
        let watch = async {
            self.watch(&launch, start).await;
            time_is_up.cancel();
            std::future::pending().await
        };
        let output = tokio::select! {
            output = self.run_timed(bench, &check.command, command) => output?,
            never = watch => never,
        };

        let Output { text, end, elapsed } = output;
        let status = exit_status(end);
        let mut results = Results { status, output: text, elapsed, marks: take_marks(&exchange), ..Results::default() };
        check.runner.read(&launch, &mut results);
        mask(&project_env.repo, &mut results);
        if status.is_none() {
            results.incomplete = Some(format!("it was {end} after {} s", elapsed.as_secs()));
        }
        Ok((results, launch.read_report("cov").ok()))
    }

    /// Starts the runner again for the repeats that it did not make within its first start.
    pub(super) async fn complete_repeats(
        &self,
        bench: &mut Workbench,
        start: Start<'_>,
        first: &mut Results,
        is_part: bool,
    ) -> Result<()> {
        let repeat = start.request.repeat;
        let is_decided = |outcome: Outcome| matches!(outcome, Outcome::Passed | Outcome::Failed);
        let agrees = |again: &Results| {
            let mut decided = again.cases.iter().filter(|(_, case)| is_decided(case.outcome));
            decided.all(|(id, case)| first.outcome(id).is_none_or(|outcome| outcome == case.outcome))
        };
        let wanted = match repeat {
            // Repeats within one start share what collection made, such as a temporary folder, and that may be the cause.
            _ if !first.repeats.iter().all(agrees) => {
                first.repeats.clear();
                STARTS_IN_DOUBT
            }
            _ if first.incomplete.is_some() => 0,
            Repeat::TwiceIfFailing if !is_part || first.count(Outcome::Failed) == 0 => 0,
            _ => repeat.most(),
        };
        let request = Request { repeat: Repeat::Never, ..start.request };
        while first.repeats.len() < wanted {
            first.repeats.push(Box::pin(self.start(bench, Start { request, ..start })).await?.0);
        }
        Ok(())
    }

    /// Reports progress until the time is up.
    async fn watch(&self, launch: &Launch<'_>, Start { check, phase, earlier, limit, .. }: Start<'_>) {
        let began = Instant::now();
        let patience = GRACE.min(limit() / 2);
        let mut last_news = began;
        let mut count = TestCount::default();
        let earlier_total = earlier.filter(|earlier| earlier.by_test).map(|earlier| earlier.cases.len());
        while let Some(left) = limit().checked_sub(began.elapsed()) {
            tokio::time::sleep(left.min(TICK / 2)).await;
            let latest = check.runner.count_tests(launch);
            if latest != count {
                count = latest;
                last_news = Instant::now();
            } else if last_news.elapsed() > patience {
                self.stalls.notify_waiters();
            }
            let total = count.total.or(earlier_total.filter(|_| count.done > 0));
            phase.update(TestCount { total, ..count }, earlier.map(|earlier| earlier.elapsed));
        }
    }

    pub async fn run_timed(&self, bench: &mut Workbench, name: &str, command: Command) -> Result<Output> {
        let start = SystemTime::now();
        let output = bench.run(command).await?;
        tracing::debug!(check = ?bench.secrets().masked(name), end = %output.end, elapsed = ?output.elapsed, "ran a check");
        let tree = bench.tree().cloned();
        let status = exit_status(output.end);
        lock(&self.timings).push(Timing { check: name.into(), tree, start, end: SystemTime::now(), status });
        Ok(output)
    }

    pub fn take_timings(&self) -> Vec<Timing> {
        std::mem::take(&mut lock(&self.timings))
    }
}

pub(super) fn exit_status(end: End) -> Option<i32> {
    match end {
        End::Exited(status) => Some(status),
        End::TimedOut | End::OutOfMemory | End::TooManyProcesses => None,
    }
}

/// Bytecode is keyed on whole seconds and size. A switch removes that of the files which it changes, but not that of
/// the copies which a build or an install makes of them.
fn may_write_bytecode(project_env: &ProjectEnv, bench: &Workbench, check: &Check) -> bool {
    check.runner.abilities().supports(Language::Python)
        && project_env.machine.env.get("PYTHONDONTWRITEBYTECODE").is_none()
        && project_env.backend.mounts()
        && project_env.prepare.is_empty()
        && project_env.builds.is_empty()
        && project_env.layers().is_empty()
        && !bench.has_own_layers()
}

/// Taking a mark away readies it for the next run.
fn take_marks(exchange: &Exchange) -> BTreeSet<String> {
    let entries = fs_err::read_dir(&exchange.host).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| name.starts_with(MARK) && fs_err::remove_dir(exchange.host.join(name)).is_ok()).collect()
}

fn mask(repo: &Repo, results: &mut Results) {
    let secrets = repo.secrets();
    for text in results.cases.values_mut().map(|case| &mut case.output).chain([&mut results.output]) {
        *text = sandbox::without_colour(text);
        secrets.hide(text);
        if text.len() > KEEP_BYTES {
            *text = clip(text, KEEP_BYTES).into_owned();
        }
    }
    if results.by_test {
        // A test's id can hold its parameters, and ids are stored and compared across runs.
        let cases = std::mem::take(&mut results.cases).into_iter();
        results.cases = cases.map(|(id, case)| (secrets.masked_name(&id).into_owned(), case)).collect();
    }
    for repeat in &mut results.repeats {
        mask(repo, repeat);
    }
}
