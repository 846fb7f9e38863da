//! Runs checks on trees, and remembers the results so that nothing runs twice without cause.

mod upstream;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use protocol::Oid;
use protocol::text::clip;
use sandbox::{Command, End, Output};
use workspace::{ProjectEnv, Tree, Workbench};

use crate::cache::Cache;
use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};
use crate::runner::{Launch, Request};
use crate::timing::Timing;

/// A check's output may be its report, so more of it is read than is kept.
const READ_BYTES: usize = 16 << 20;
const KEEP_BYTES: usize = 64 << 10;
/// With what the base took, they give a candidate's time limit. A slower candidate is taken to hang.
const GRACE: Duration = Duration::from_secs(30);
const SLOWDOWN: u32 = 5;

pub(crate) struct Trials {
    pub site: Arc<ProjectEnv>,
    pub bench: Workbench,
    /// The base's tree.
    pub base: Oid,
    /// By command: the only files to run, for a quick judgement.
    scopes: HashMap<String, Vec<String>>,
    /// By tree, command and scope. The environment does not change while the gate lives.
    known: HashMap<(Oid, String, Vec<String>), Arc<Results>>,
    /// The commands whose results on the base came from the cache.
    recalled: HashSet<String>,
    /// By command: the longest that a whole run has taken which got somewhere.
    times: HashMap<String, Duration>,
    /// By label: whether a build that was discovered works on the base.
    builds_on_base: BTreeMap<String, bool>,
    runs: u64,
    pub timings: Vec<Timing>,
}

impl Trials {
    pub fn new(site: &Arc<ProjectEnv>, mut bench: Workbench) -> Result<Self> {
        bench.build_on_demand();
        let base = site.repo.tree_of(&site.base.id)?;
        let site = Arc::clone(site);
        let (scopes, known, recalled, times, builds_on_base) = Default::default();
        Ok(Self { site, bench, base, scopes, known, recalled, times, builds_on_base, runs: 0, timings: Vec::new() })
    }

    /// From here on, the check runs only those files, or all if none is named.
    pub fn limit_to(&mut self, check: &Check, files: Vec<String>) {
        self.scopes.insert(check.command.clone(), files);
    }

    /// Gives a check the limit that another has.
    pub fn limit_like(&mut self, check: &Check, other: &Check) {
        let files = self.scopes.get(&other.command).cloned().filter(|_| check.runner.abilities().selects_files);
        self.limit_to(check, files.unwrap_or_default());
    }

    /// The whole check on fresh files. `tree` is no commit, so that equal files are run once.
    pub async fn results(&mut self, tree: &Oid, check: &Check) -> Result<Arc<Results>> {
        if let Some(results) = self.known(tree, check) {
            return Ok(results);
        }
        let mut results = self.run(tree, check, Request::default()).await?;
        if self.is_limited(check) && !self.exceeds_limit(check, &results) {
            results = Box::pin(crate::thresholds::lift(self, tree, check, &results)).await?.unwrap_or(results);
        }
        Ok(self.remember(tree, check, results))
    }

    pub fn known(&self, tree: &Oid, check: &Check) -> Option<Arc<Results>> {
        self.known.get(&self.key(tree, check)).cloned()
    }

    pub fn remember(&mut self, tree: &Oid, check: &Check, results: Results) -> Arc<Results> {
        let results = Arc::new(results);
        if !results.partial {
            self.known.insert(self.key(tree, check), Arc::clone(&results));
        }
        results
    }

    /// Takes the base's results from the cache, unless a test that failed then no longer does.
    pub async fn recall(&mut self, check: &Check) -> Result<()> {
        let base = self.base.clone();
        let is_wanted = self.known(&base, check).is_none() && !self.is_limited(check);
        let Some(results) = is_wanted.then(|| Cache::open(&self.site).get(&base, &check.command)).flatten() else {
            return Ok(());
        };
        let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
        if !red.is_empty() {
            let again = self.run(&base, check, Request { only: &red, ..Request::default() }).await?;
            if red.iter().any(|id| again.outcome(id) != results.outcome(id)) {
                return Ok(());
            }
        }
        self.times.insert(check.command.clone(), results.elapsed);
        self.recalled.insert(check.command.clone());
        self.remember(&base, check, results);
        Ok(())
    }

    /// Drops the base's results if they came from the cache, and says whether they did.
    pub fn forget_recalled(&mut self, check: &Check) -> bool {
        self.recalled.remove(&check.command) && self.known.remove(&self.key(&self.base, check)).is_some()
    }

    /// Keeps the base's results, and the candidate's for when it is a base.
    pub fn store(&self, candidate: &Oid, check: &Check) {
        let is_sound = |it: &Arc<Results>| {
            it.incomplete.is_none() && !it.is_dead() && !it.fails_beside_tests() && !self.is_limited(check)
        };
        let base = self.known(&self.base, check).filter(is_sound).filter(|_| !self.recalled.contains(&check.command));
        let own = self.known(candidate, check).filter(is_sound);
        let cache = Cache::open(&self.site);
        let put =
            |tree, results: Option<Arc<Results>>| results.map(|results| cache.put(tree, &check.command, &results));
        repo::together(|| put(&self.base, base), || put(candidate, own));
    }

    /// What earlier runs on this tree left behind is still there.
    pub async fn run(&mut self, tree: &Oid, check: &Check, request: Request<'_>) -> Result<Results> {
        Ok(self.run_for_coverage(tree, check, request).await?.0)
    }

    /// The same, with the report of coverage if there is one.
    pub async fn run_for_coverage(
        &mut self,
        tree: &Oid,
        check: &Check,
        request: Request<'_>,
    ) -> Result<(Results, Option<Vec<u8>>)> {
        if !self.bench.is_on(tree) {
            self.bench.switch(tree).await?;
        }
        if let Some(build) = Box::pin(self.build_for(tree, check)).await? {
            let incomplete = Some(format!("the build before it failed ({})", build.end));
            let output = build.text.clone();
            return Ok((
                Results { by_test: true, incomplete, status: exit_status(build.end), output, ..Results::default() },
                None,
            ));
        }
        let exchange = self.bench.exchange().await?;
        self.runs += 1;
        let partial = !request.only.is_empty();
        let scope = self.key(tree, check).2;
        let secrets = self.site.repo.secrets().clone();
        let only: Vec<String> = request.only.iter().map(|id| secrets.unmasked_name(id)).collect();
        let request = Request { only: if partial { &only } else { &scope }, ..request };
        let other = (*tree != self.base).then(|| Tree::open(&self.site.repo, tree)).transpose()?;
        let site = Arc::clone(&self.site);
        let files = other.as_ref().unwrap_or(&site.base);
        let workdir = self.bench.workdir();
        let launch = Launch {
            check: &check.command,
            request,
            tree: files,
            workdir: &workdir,
            exchange: &exchange,
            number: self.runs,
        };
        let timeout = self.limit(check, request.coverage);
        let mut command = Command { timeout, keep_bytes: READ_BYTES, ..check.runner.command(&launch) };
        command.script.insert_str(0, &workspace::interpreters::activation(&self.site, &check.command, &workdir));
        let output = self.run_check(&check.command, command).await?;
        let status = exit_status(output.end);
        let elapsed = output.elapsed;
        let mut results = Results { status, output: output.text, elapsed, partial, ..Results::default() };
        check.runner.read(&launch, &mut results);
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
        if status.is_none() {
            results.incomplete = Some(format!("it was {} after {} s", output.end, elapsed.as_secs()));
        } else if !partial && results.incomplete.is_none() && !results.is_dead() {
            self.times.entry(check.command.clone()).and_modify(|it| *it = elapsed.max(*it)).or_insert(elapsed);
        }
        Ok((results, launch.read_report("cov").ok()))
    }

    /// A run that is measured, or that must first compile what the cached one had compiled, may take the longest.
    fn limit(&self, check: &Check, is_measured: bool) -> Duration {
        let longest = self.site.limits.timeout();
        let Some(time) = self.times.get(&check.command) else { return longest };
        let is_cold = self.recalled.contains(&check.command) && !check.runner.abilities().is_interpreted();
        let least = if is_measured || is_cold { longest } else { Duration::ZERO };
        (GRACE.min(longest) + *time * SLOWDOWN).max(least)
    }

    /// The files that the check is limited to.
    pub fn scope(&self, check: &Check) -> Vec<String> {
        self.scopes.get(&check.command).cloned().unwrap_or_default()
    }

    pub fn is_limited(&self, check: &Check) -> bool {
        self.scopes.get(&check.command).is_some_and(|files| !files.is_empty())
    }

    /// Whether tests ran that are in none of the files that the check was limited to.
    pub fn exceeds_limit(&self, check: &Check, results: &Results) -> bool {
        let files = &self.key(&self.base, check).2;
        results.cases.keys().any(|id| !files.iter().any(|file| file == crate::results::place(id)))
    }

    fn key(&self, tree: &Oid, check: &Check) -> (Oid, String, Vec<String>) {
        (tree.clone(), check.command.clone(), self.scope(check))
    }

    /// With the user's own terminal and colour variables, on which tests can depend.
    pub async fn run_check(&mut self, check: &str, command: Command) -> Result<Output> {
        self.run_timed(check, Command { is_check: true, ..command }).await
    }

    pub async fn run_timed(&mut self, check: &str, command: Command) -> Result<Output> {
        let start = SystemTime::now();
        let output = self.bench.run(command).await?;
        let tree = self.bench.tree().cloned();
        let status = exit_status(output.end);
        self.timings.push(Timing { check: check.into(), tree, start, end: SystemTime::now(), status });
        Ok(output)
    }
}

pub(crate) fn exit_status(end: End) -> Option<i32> {
    match end {
        End::Exited(status) => Some(status),
        End::TimedOut | End::OutOfMemory | End::TooManyProcesses => None,
    }
}
