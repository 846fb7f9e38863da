//! Runs checks on trees, and remembers the results so that nothing runs twice without cause.

mod builds;
pub(crate) mod cache;
pub(crate) mod crash;
pub(crate) mod flaky;
pub(crate) mod thresholds;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use protocol::Oid;
use protocol::text::clip;
use sandbox::{Command, End, Output};
use workspace::{ProjectEnv, Tree, Workbench};

use self::cache::Cache;
use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};
use crate::runner::{Launch, Request};

/// A check's output may be its report, so more of it is read than is kept.
const READ_BYTES: usize = 16 << 20;
const KEEP_BYTES: usize = 64 << 10;
/// A candidate gets this long, plus [`SLOWDOWN`] times what the base took. A slower candidate is taken to hang.
const GRACE: Duration = Duration::from_secs(30);
const SLOWDOWN: u32 = 5;

pub(crate) struct CheckExecutor {
    pub project_env: Arc<ProjectEnv>,
    pub bench: Workbench,
    /// The base's tree.
    pub base: Oid,
    /// The only files that each command runs in a quick judgement.
    scopes: HashMap<String, Vec<String>>,
    /// The results so far, by tree, command and scope. The environment does not change while the gate lives.
    known: HashMap<(Oid, String, Vec<String>), Arc<Results>>,
    /// The commands whose results on the base came from the cache.
    cached: HashSet<String>,
    /// The longest time that each command has taken in a whole run that got somewhere.
    times: HashMap<String, Duration>,
    /// Whether each discovered build works on the base, by its label.
    builds_on_base: BTreeMap<String, bool>,
    runs: u64,
    /// Whether results on the base may come from the cache.
    pub uses_cache: bool,
    pub on_step: Box<dyn Fn(&str) + Send + Sync>,
    pub timings: Vec<Timing>,
}

impl CheckExecutor {
    pub fn new(project_env: &Arc<ProjectEnv>, mut bench: Workbench) -> Result<Self> {
        bench.build_on_demand();
        let base = project_env.repo.tree_of(&project_env.base.id)?;
        let project_env = Arc::clone(project_env);
        let (scopes, known, cached, times, builds_on_base) = Default::default();
        Ok(Self {
            project_env,
            bench,
            base,
            scopes,
            known,
            cached,
            times,
            builds_on_base,
            runs: 0,
            uses_cache: false,
            on_step: Box::new(|_| ()),
            timings: Vec::new(),
        })
    }

    /// Makes the check run only those files from now on, or all if none is named.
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
            results =
                Box::pin(crate::execution::thresholds::lift(self, tree, check, &results)).await?.unwrap_or(results);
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
    pub async fn load_cached(&mut self, check: &Check) -> Result<()> {
        let base = self.base.clone();
        let is_wanted = self.uses_cache && self.known(&base, check).is_none() && !self.is_limited(check);
        let Some(results) = is_wanted.then(|| Cache::open(&self.project_env).get(&base, &check.command)).flatten()
        else {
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
        self.cached.insert(check.command.clone());
        self.remember(&base, check, results);
        Ok(())
    }

    /// Drops the base's results if they came from the cache, and says whether they did.
    pub fn forget_cached(&mut self, check: &Check) -> bool {
        self.cached.remove(&check.command) && self.known.remove(&self.key(&self.base, check)).is_some()
    }

    /// Keeps the base's results, and the candidate's for when it is a base.
    pub fn store(&self, candidate: &Oid, check: &Check) {
        let is_sound = |results: &Arc<Results>| {
            results.incomplete.is_none()
                && !results.got_nowhere()
                && !results.fails_beside_tests()
                && !self.is_limited(check)
        };
        let base = self.known(&self.base, check).filter(is_sound).filter(|_| !self.cached.contains(&check.command));
        let own = self.known(candidate, check).filter(is_sound);
        let cache = Cache::open(&self.project_env);
        let put =
            |tree, results: Option<Arc<Results>>| results.map(|results| cache.put(tree, &check.command, &results));
        repo::in_parallel(|| put(&self.base, base), || put(candidate, own));
    }

    /// What earlier runs on this tree left behind is still there.
    pub async fn run(&mut self, tree: &Oid, check: &Check, request: Request<'_>) -> Result<Results> {
        Ok(self.run_for_coverage(tree, check, request).await?.0)
    }

    /// Runs as [`Self::run`] does, and also gives the report of coverage if there is one.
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
        let secrets = self.project_env.repo.secrets().clone();
        let only: Vec<String> = request.only.iter().map(|id| secrets.unmasked_name(id)).collect();
        let request = Request { only: if partial { &only } else { &scope }, ..request };
        let other = if *tree == self.base { None } else { Some(Tree::read(&self.project_env.repo, tree).await?) };
        let project_env = Arc::clone(&self.project_env);
        let files = other.as_ref().unwrap_or(&project_env.base);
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
        command.script.insert_str(0, &workspace::interpreters::activation(&self.project_env, &check.command, &workdir));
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
        } else if !partial && results.incomplete.is_none() && !results.got_nowhere() {
            self.times
                .entry(check.command.clone())
                .and_modify(|longest| *longest = elapsed.max(*longest))
                .or_insert(elapsed);
        }
        Ok((results, launch.read_report("cov").ok()))
    }

    /// A run that is measured, or that must first compile what the cached one had compiled, may take the longest.
    fn limit(&self, check: &Check, is_measured: bool) -> Duration {
        let longest = self.project_env.limits.timeout();
        let Some(time) = self.times.get(&check.command) else { return longest };
        let is_cold = self.cached.contains(&check.command) && !check.runner.abilities().is_interpreted();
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

    /// Runs a command with the user's own terminal and colour variables, on which tests can depend.
    pub async fn run_check(&mut self, check: &str, command: Command) -> Result<Output> {
        self.run_timed(check, Command { is_check: true, ..command }).await
    }

    pub async fn run_timed(&mut self, check: &str, command: Command) -> Result<Output> {
        let start = SystemTime::now();
        let output = self.bench.run(command).await?;
        let tree = self.bench.tree().cloned();
        let status = exit_status(output.end);
        let secrets = self.project_env.repo.secrets();
        tracing::debug!(check = ?secrets.masked(check), end = %output.end, elapsed = ?output.elapsed, "ran a check");
        self.timings.push(Timing { check: check.into(), tree, start, end: SystemTime::now(), status });
        Ok(output)
    }

    /// Tells the listener of a step that is about to begin.
    pub fn progress(&self, step: &str) {
        (self.on_step)(step);
    }

    /// Gives the whole check's results on the base.
    pub async fn base_results(&mut self, check: &Check) -> Result<Arc<Results>> {
        self.results(&self.base.clone(), check).await
    }

    /// Gives the check's results on the base, if it has run there.
    pub fn known_on_base(&self, check: &Check) -> Option<Arc<Results>> {
        self.known(&self.base, check)
    }
}

pub(crate) fn exit_status(end: End) -> Option<i32> {
    match end {
        End::Exited(status) => Some(status),
        End::TimedOut | End::OutOfMemory | End::TooManyProcesses => None,
    }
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
