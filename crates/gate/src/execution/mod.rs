//! Runs checks on trees, and remembers the results so that nothing runs twice without cause.
//!
//! Runs may be asked for side by side. Each takes one of the [`Benches`] for as long as it lasts.

pub(crate) mod benches;
mod builds;
pub(crate) mod cache;
pub(crate) mod crash;
pub(crate) mod flaky;
mod launcher;
pub(crate) mod memo;
mod progress;
pub(crate) mod related;
pub(crate) mod thresholds;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use protocol::Oid;
use protocol::text::headline;
use sandbox::Output;
use workspace::{ProjectEnv, Tree};

use self::benches::{Bench, Benches};
use self::builds::Builds;
use self::cache::Cache;
pub(crate) use self::launcher::MARK;
pub use self::launcher::Timing;
use self::launcher::{GRACE, Launcher, Start, exit_status};
use self::memo::{Memo, lock};
use self::progress::Progress;
use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results, place};
use crate::runner::{Repeat, Request};

/// A candidate gets [`GRACE`], plus this many times what the base took. A slower candidate is taken to hang.
const SLOWDOWN: u32 = 5;

/// The words by which progress names that run, with or without probes.
pub(crate) const OLD_TESTS_ON_NEW_CODE: &str = "with the old tests on the new code";

/// A tree, a command, and the only tests or files that it runs.
type RunKey = (Oid, String, Vec<String>);

pub(crate) struct CheckExecutor {
    pub project_env: Arc<ProjectEnv>,
    /// The base's tree.
    pub base: Oid,
    pub benches: Benches,
    pub builds: Builds,
    pub launcher: Launcher,
    pub progress: Progress,
    /// Whether results on the base may come from the cache.
    pub uses_cache: bool,
    /// Whether those may be results that were carried over from earlier trees.
    pub uses_carried: bool,
    /// What each linter printed, by tree and command.
    pub linter_runs: Memo<(Oid, String), LinterRun>,
    /// The whole runs so far. The environment does not change while the gate lives.
    whole: Memo<RunKey, Arc<Results>>,
    parts: Memo<(RunKey, Repeat), Arc<Results>>,
    /// The commands for which the cache has been asked.
    looked_up: Memo<String, ()>,
    trees: Memo<Oid, Arc<Tree>>,
    facts: Mutex<Facts>,
}

#[derive(Clone)]
pub(crate) struct LinterRun {
    pub output: Output,
    /// Where the linter saw the files.
    pub workdir: PathBuf,
}

#[derive(Default)]
struct Facts {
    /// The only files that each command runs in a quick judgement.
    scopes: HashMap<String, Vec<String>>,
    /// The commands whose results on the base came from the cache.
    cached: HashSet<String>,
    /// The longest time that each command has taken in a whole run that got somewhere.
    times: HashMap<String, Duration>,
    /// The trees and commands whose whole runs record what each test executes.
    recorded: HashSet<(Oid, String)>,
    /// The words by which progress names a run on each tree.
    tree_names: HashMap<Oid, &'static str>,
}

impl CheckExecutor {
    pub fn new(project_env: &Arc<ProjectEnv>, folder: &Path) -> Result<Self> {
        let base = project_env.repo.tree_of(&project_env.base.id)?;
        let progress = Progress::default();
        let tree_names = HashMap::from([(base.clone(), "on the base")]);
        Ok(Self {
            project_env: Arc::clone(project_env),
            benches: Benches::open(project_env, folder, progress.clone())?,
            builds: Builds::new(&base),
            base,
            launcher: Launcher::default(),
            progress,
            uses_cache: false,
            uses_carried: false,
            linter_runs: Memo::default(),
            whole: Memo::default(),
            parts: Memo::default(),
            looked_up: Memo::default(),
            trees: Memo::default(),
            facts: Mutex::new(Facts { tree_names, ..Facts::default() }),
        })
    }

    /// Gives the words that follow a command when progress names its run on that tree, unless it has some.
    pub fn name_tree(&self, tree: &Oid, name: &'static str) {
        lock(&self.facts).tree_names.entry(tree.clone()).or_insert(name);
    }

    /// Makes the check run only those files and tests from now on, or all if none is named.
    pub fn limit_to(&self, check: &Check, files: Vec<String>) {
        lock(&self.facts).scopes.insert(check.command.clone(), files);
    }

    /// Gives a check the limit that another has.
    pub fn limit_like(&self, check: &Check, other: &Check) {
        let files = if check.runner.abilities().selects_files { self.scope(other) } else { Vec::new() };
        self.limit_to(check, files);
    }

    /// The files that the check is limited to.
    pub fn scope(&self, check: &Check) -> Vec<String> {
        lock(&self.facts).scopes.get(&check.command).cloned().unwrap_or_default()
    }

    pub fn is_limited(&self, check: &Check) -> bool {
        !self.scope(check).is_empty()
    }

    /// Whether tests ran that are in none of the files that the check was limited to.
    pub fn exceeds_limit(&self, check: &Check, results: &Results) -> bool {
        let scope = self.scope(check);
        let files: HashSet<&str> = scope.iter().map(|wanted| place(wanted)).collect();
        results.cases.keys().any(|id| !files.contains(place(id)))
    }

    /// Has the check's own run on that tree record what each test executes.
    pub fn record(&self, tree: &Oid, check: &Check) {
        lock(&self.facts).recorded.insert((tree.clone(), check.command.clone()));
    }

    /// Lets a part of earlier results stand for the base's, as results from the cache do.
    pub fn recall_base(&self, check: &Check, results: Results) {
        lock(&self.facts).cached.insert(check.command.clone());
        self.remember(&self.base, check, results);
    }

    /// Runs the whole check, unless that has been done. `tree` is no commit, so that equal files are run once.
    pub async fn results(&self, tree: &Oid, check: &Check) -> Result<Arc<Results>> {
        self.repeated_results(tree, check, Repeat::Never).await
    }

    /// Gives [`Self::results`], with repeats if the run has yet to be made.
    pub async fn repeated_results(&self, tree: &Oid, check: &Check, repeat: Repeat) -> Result<Arc<Results>> {
        let run = async {
            if self.lacks_all_of_scope(tree, check).await? {
                return Ok(Arc::new(Results { by_test: true, status: Some(0), ..Results::default() }));
            }
            let mut results = self.run(tree, check, Request { repeat, ..Request::default() }).await?;
            if self.is_limited(check) && !self.exceeds_limit(check, &results) {
                results = thresholds::lift(self, tree, check, &results).await?.unwrap_or(results);
            }
            Ok(Arc::new(results))
        };
        self.whole.get_or(self.key(tree, check), Box::pin(run)).await
    }

    /// A runner that is given no files would run them all.
    async fn lacks_all_of_scope(&self, tree: &Oid, check: &Check) -> Result<bool> {
        let scope = self.scope(check);
        if scope.is_empty() {
            return Ok(false);
        }
        let files = self.tree(tree).await?;
        Ok(!scope.iter().any(|wanted| files.has(place(wanted))))
    }

    pub async fn base_results(&self, check: &Check) -> Result<Arc<Results>> {
        self.results(&self.base, check).await
    }

    /// Runs those tests or files, unless that has been done.
    pub async fn part(&self, tree: &Oid, check: &Check, only: &[String], repeat: Repeat) -> Result<Arc<Results>> {
        let run = async { Ok(Arc::new(self.run(tree, check, Request { repeat, ..Request::only(only) }).await?)) };
        let tests = if only.is_empty() { self.scope(check) } else { only.to_vec() };
        self.parts.get_or(((tree.clone(), check.command.clone(), tests), repeat), Box::pin(run)).await
    }

    pub fn known(&self, tree: &Oid, check: &Check) -> Option<Arc<Results>> {
        self.whole.get(&self.key(tree, check))
    }

    /// Gives the results of the whole check on the base, whatever the check is limited to.
    pub fn whole_on_base(&self, check: &Check) -> Option<Arc<Results>> {
        self.whole.get(&(self.base.clone(), check.command.clone(), Vec::new()))
    }

    pub fn known_on_base(&self, check: &Check) -> Option<Arc<Results>> {
        self.known(&self.base, check)
    }

    pub fn remember(&self, tree: &Oid, check: &Check, results: Results) -> Arc<Results> {
        let results = Arc::new(results);
        if !results.partial {
            self.whole.insert(self.key(tree, check), Arc::clone(&results));
        }
        results
    }

    /// Lets results of which a part is only inferred stand for the base's, until [`Self::forget_assumed_bases`].
    pub fn set_assumed_base_results(&self, check: &Check, results: Results) {
        self.whole.insert(self.key(&self.base, check), Arc::new(Results { partial: true, ..results }));
    }

    /// Says whether there were any.
    pub fn forget_assumed_bases(&self, checks: &[Check]) -> bool {
        let is_assumed = |check: &&Check| self.known_on_base(check).is_some_and(|base| base.partial);
        let assumed: Vec<&Check> = checks.iter().filter(is_assumed).collect();
        for check in &assumed {
            self.forget_base(check);
        }
        !assumed.is_empty()
    }

    fn forget_base(&self, check: &Check) {
        self.whole.remove(&self.key(&self.base, check));
    }

    /// Takes the base's results from the cache, unless a test that failed then no longer does.
    pub async fn load_cached(&self, check: &Check) -> Result<()> {
        if !self.uses_cache || self.known_on_base(check).is_some() || self.is_limited(check) {
            return Ok(());
        }
        let load = async {
            let cache = Cache::open(&self.project_env);
            let carried = || cache.get_carried(&self.base, &check.command).filter(|_| self.uses_carried);
            let Some(results) = cache.get(&self.base, &check.command).or_else(carried) else { return Ok(()) };
            let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
            if !red.is_empty() {
                let again = self.run(&self.base, check, Request::only(&red)).await?;
                if red.iter().any(|id| again.outcome(id) != results.outcome(id)) {
                    return Ok(());
                }
            }
            self.record_time(check, results.elapsed);
            self.recall_base(check, results);
            Ok(())
        };
        self.looked_up.get_or(check.command.clone(), Box::pin(load)).await
    }

    /// Drops the base's results if they came from the cache, and says whether they did.
    pub fn forget_cached(&self, check: &Check) -> bool {
        let was_cached = lock(&self.facts).cached.remove(&check.command);
        if was_cached {
            self.forget_base(check);
        }
        was_cached
    }

    /// Keeps the base's results, and the candidate's for when it is a base.
    pub fn store(&self, candidate: &Oid, check: &Check) {
        let is_sound = |results: &Arc<Results>| {
            results.incomplete.is_none()
                && !results.partial
                && !results.got_nowhere()
                && !results.fails_beside_tests()
                && !self.is_limited(check)
        };
        let is_own_work =
            |results: &Arc<Results>| !self.is_cached(check) && results.cases.values().all(|case| !case.inferred);
        let base = self.known_on_base(check).filter(is_sound).filter(is_own_work);
        let own = self.known(candidate, check).filter(is_sound);
        let cache = Cache::open(&self.project_env);
        let put =
            |tree, results: Option<Arc<Results>>| results.map(|results| cache.put(tree, &check.command, &results));
        repo::in_parallel(|| put(&self.base, base), || put(candidate, own));
    }

    /// What earlier runs on this tree left behind may still be there.
    pub async fn run(&self, tree: &Oid, check: &Check, request: Request<'_>) -> Result<Results> {
        let mut bench = self.benches.for_check(tree, check).await?;
        Ok(self.run_on(&mut bench, tree, check, request).await?.0)
    }

    /// Runs on a workbench that has the tree's files. Gives the results, and the report of coverage if there is one.
    pub async fn run_on(
        &self,
        bench: &mut Bench<'_>,
        tree: &Oid,
        check: &Check,
        request: Request<'_>,
    ) -> Result<(Results, Option<Vec<u8>>)> {
        bench.record_use_by(check);
        bench.begin_work();
        let ran = Box::pin(self.build_and_start(bench, tree, check, request)).await?;
        bench.end_work();
        Ok(ran)
    }

    async fn build_and_start(
        &self,
        bench: &mut Bench<'_>,
        tree: &Oid,
        check: &Check,
        request: Request<'_>,
    ) -> Result<(Results, Option<Vec<u8>>)> {
        if let Some(build) = Box::pin(self.build(bench, tree, check)).await? {
            let incomplete = Some(format!("the build before it failed ({})", build.end));
            let status = exit_status(build.end);
            return Ok((Results { by_test: true, incomplete, status, output: build.text, ..Results::default() }, None));
        }
        let partial = !request.only.is_empty() || request.lists_rest;
        let secrets = self.project_env.repo.secrets();
        let only: Vec<String> = request.only.iter().map(|id| secrets.unmasked_name(id)).collect();
        let only = if partial { only } else { self.scope(check) };
        let tests = if partial { "a part of " } else { "" };
        let phase = self.progress.begin(format!("{tests}`{}` {}", headline(&check.command, 60), self.name_of(tree)));
        let files = if *tree == self.base { None } else { Some(self.tree(tree).await?) };
        let earlier = self.known_on_base(check).filter(|_| !partial);
        let records = !partial && lock(&self.facts).recorded.contains(&(tree.clone(), check.command.clone()));
        let start = Start {
            check,
            tree: files.as_deref().unwrap_or(&self.project_env.base),
            request: Request { only: &only, records, ..request },
            phase: &phase,
            earlier: earlier.as_deref(),
            limit: &|| self.time_limit(tree, check, request),
        };
        let (mut results, coverage) = Box::pin(self.launcher.start(bench, start)).await?;
        results.partial = partial;
        if !partial && results.status.is_some() && results.incomplete.is_none() && !results.got_nowhere() {
            self.record_time(check, results.elapsed);
        }

        self.launcher.complete_repeats(bench, start, &mut results, partial).await?;
        Ok((results, coverage))
    }

    async fn build(&self, bench: &mut Bench<'_>, tree: &Oid, check: &Check) -> Result<Option<Output>> {
        let has_builds = !self.project_env.prepare.is_empty() || !self.project_env.builds.is_empty();
        let work = if has_builds { "the build" } else { "starting the sandbox" };
        let _phase = self.progress.begin(format!("{work} {}", self.name_of(tree)));
        self.builds.run(bench, tree, check).await
    }

    /// Lists a tree's files, unless that has been done since [`Self::forget_trees`].
    pub async fn tree(&self, id: &Oid) -> Result<Arc<Tree>> {
        self.trees.get_or(id.clone(), async { Ok(Arc::new(Tree::read(&self.project_env.repo, id).await?)) }).await
    }

    /// The lists of a large repository take much memory.
    pub fn forget_trees(&mut self) {
        self.trees = Memo::default();
    }

    pub fn name_of(&self, tree: &Oid) -> &'static str {
        lock(&self.facts).tree_names.get(tree).copied().unwrap_or("on code that is broken on purpose")
    }

    /// A run that is measured, or that must first compile what the cached one had compiled, may take the longest.
    fn time_limit(&self, tree: &Oid, check: &Check, request: Request<'_>) -> Duration {
        if let Some(patience) = request.patience {
            return patience;
        }
        let longest = self.project_env.limits.timeout();
        if self.known_on_base(check).is_none() {
            // A change may take longer than its base, which is running beside it or has yet to run.
            return if self.benches.is_wide() && *tree != self.base { longest * 2 } else { longest };
        }
        let Some(time) = lock(&self.facts).times.get(&check.command).copied() else { return longest };
        let is_cold = self.is_cached(check) && !check.runner.abilities().is_interpreted();
        let least = if request.coverage || is_cold { longest } else { Duration::ZERO };
        (GRACE.min(longest) + time * SLOWDOWN).max(least)
    }

    fn record_time(&self, check: &Check, elapsed: Duration) {
        let mut facts = lock(&self.facts);
        let longest = facts.times.entry(check.command.clone()).or_default();
        *longest = elapsed.max(*longest);
    }

    fn is_cached(&self, check: &Check) -> bool {
        lock(&self.facts).cached.contains(&check.command)
    }

    fn key(&self, tree: &Oid, check: &Check) -> RunKey {
        (tree.clone(), check.command.clone(), self.scope(check))
    }
}
