//! Finds out what ran of each changed file.
//!
//! Probes show whether a passing test executed a changed statement. For a file in which none did, breaking it on
//! purpose shows whether a check reads it at all. One that nothing reads is either untested, or tested by something
//! that did not run here.

mod corruption;
mod gaps;
mod parse_errors;
mod probes;
mod tracer;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use protocol::{ChangedFile, Coverage, Judgement, Oid, Reach};
use syntax::Language;

pub(crate) use self::gaps::uncommitted_import;
pub(crate) use self::tracer::{Trace, Tracer};
use crate::change::Change;
use crate::change::differences::{ChangedSource, Difference, Differences};
use crate::change::split::{Split, is_for_tests};
use crate::check::Check;
use crate::error::Result;
use crate::evidence::measure::add_lines;
use crate::execution::related;
use crate::execution::{CheckExecutor, OLD_TESTS_ON_NEW_CODE};
use crate::results::{FAST_SUITE, Outcome, Results, place};
use crate::runner::Repeat;

/// A check, with its results on the candidate.
pub(crate) struct CandidateRun<'a> {
    pub check: &'a Check,
    pub own: &'a Results,
}

/// Changed files that only a check could reach which cannot run here.
pub(crate) struct ReachGap {
    pub paths: Vec<String>,
    /// The cause and the remedy.
    pub why: String,
}

/// What is known so far of the changed files.
pub(crate) struct ReachAnalysis<'a> {
    change: &'a Change,
    changes: &'a Differences<'a>,
    runs: &'a [CandidateRun<'a>],
    tracer: &'a Tracer,
    ran: BTreeSet<&'a str>,
    /// The changed statements that passing tests executed.
    points: BTreeSet<(&'a str, usize)>,
    loaded: BTreeSet<&'a str>,
    /// The files that a check reads, but of which the probes cannot say whether a passing test executed them.
    untraced: BTreeSet<&'a str>,
    undecided: BTreeSet<&'a str>,
    /// The runs with probes under each command, but for those whose marks a failing test may have left.
    clean_traces: HashMap<&'a str, Vec<Arc<Results>>>,
}

/// Puts probes into the changed files of which more could be known than the candidate's own runs show.
pub(crate) async fn tracer(
    executor: &CheckExecutor,
    change: &Change,
    changes: &Differences<'_>,
    runs: &[CandidateRun<'_>],
) -> Result<Tracer> {
    let tests = test_files_that_ran(change, changes, runs);
    let files = changes.sources().filter(|(path, changed)| !tests.contains(path) && takes_probes(path, changed, false));
    let files: Vec<_> = files.collect();
    let failing: Vec<&str> = runs.iter().flat_map(|ran| ran.own.with(|outcome| outcome == Outcome::Failed)).collect();
    Ok(Tracer::new(executor, &change.tree, &files, &failing).await?.named(executor, "with probes in the changed code"))
}

/// Puts probes into the changed code of the tree that has the base's tests. No file of it may be part code and part tests.
pub(crate) async fn tracer_for_old_tests(
    executor: &CheckExecutor,
    tree: &Oid,
    changes: &Differences<'_>,
    split: &Split,
) -> Result<Tracer> {
    let is_code = |path: &str| split.code.iter().any(|code| code == path);
    let files: Vec<_> =
        changes.sources().filter(|(path, changed)| is_code(path) && takes_probes(path, changed, false)).collect();
    let tree = executor.tree(tree).await?;
    Ok(Tracer::new(executor, &tree, &files, &[]).await?.named(executor, OLD_TESTS_ON_NEW_CODE))
}

/// A file of tests has run if one of them passed. That says nothing of the code beside inline tests.
fn test_files_that_ran<'a>(change: &Change, changes: &Differences<'a>, runs: &[CandidateRun<'_>]) -> BTreeSet<&'a str> {
    let passed = runs.iter().flat_map(|ran| ran.own.with(|outcome| outcome == Outcome::Passed));
    let places: BTreeSet<&str> = passed.map(place).collect();
    let is_tests = |path: &str, difference: &Difference<'_>| match difference {
        Difference::Source(changed) if changed.only_tests => true,
        _ => is_for_tests(path, [&change.tree, &change.tree]),
    };
    let tests = changes.iter().filter(|(path, difference)| places.contains(path) && is_tests(path, difference));
    tests.map(|(path, _)| path).collect()
}

/// Whether a probe could show something of the file.
fn takes_probes(path: &str, changed: &ChangedSource<'_>, is_known_to_load: bool) -> bool {
    let has_only_types = path.ends_with(".d.ts") || path.strip_suffix(".pyi").is_some();
    let awaits_loading = changed.language().runs_on_import() && !is_known_to_load;
    !has_only_types && (awaits_loading || !changed.extent.points.is_empty())
}

impl<'a> ReachAnalysis<'a> {
    pub fn new(
        change: &'a Change,
        changes: &'a Differences<'a>,
        runs: &'a [CandidateRun<'a>],
        tracer: &'a Tracer,
    ) -> Self {
        Self {
            change,
            changes,
            runs,
            tracer,
            ran: test_files_that_ran(change, changes, runs),
            points: BTreeSet::new(),
            loaded: BTreeSet::new(),
            untraced: BTreeSet::new(),
            undecided: BTreeSet::new(),
            clean_traces: HashMap::new(),
        }
    }

    /// Runs those tests or files with probes, or all if none is named. `None` if no probe could leave a mark.
    pub async fn trace(
        &mut self,
        executor: &CheckExecutor,
        ran: &CandidateRun<'a>,
        only: &[String],
        repeat: Repeat,
    ) -> Result<Option<Trace<'a>>> {
        if !self.tracer.can_mark(ran.check) {
            return Ok(None);
        }
        let trace = self.tracer.run(executor, ran.check, only, repeat).await?;
        self.take_in(ran, &trace);
        Ok(Some(trace))
    }

    /// Takes in the marks of the base's tests on the new code. These spare a whole run, if the same files have probes.
    pub async fn trace_old_tests(
        &mut self,
        executor: &CheckExecutor,
        ran: &CandidateRun<'a>,
        tracer: &'a Tracer,
    ) -> Result<()> {
        let trace = tracer.run(executor, ran.check, &[], Repeat::Never).await?;
        if tracer.has_files_of(self.tracer) && !trace.is_tainted(ran.own) {
            self.take_in(ran, &trace);
        }
        Ok(())
    }

    /// Whether each test that passes on the candidate has passed in some run with probes.
    fn has_traced_all(&self, ran: &CandidateRun<'_>) -> bool {
        let traces = self.clean_traces.get(ran.check.command.as_str()).map_or(&[][..], Vec::as_slice);
        let is_traced = |id: &str| traces.iter().any(|trace| trace.outcome(id) == Some(Outcome::Passed));
        ran.own.with(|outcome| outcome == Outcome::Passed).all(is_traced)
    }

    fn take_in(&mut self, ran: &CandidateRun<'a>, trace: &Trace<'a>) {
        self.loaded.extend(trace.loaded.iter().chain(&trace.ran));
        if trace.is_tainted(ran.own) {
            self.untraced.extend(&trace.ran);
        } else {
            self.ran.extend(&trace.ran);
            self.points.extend(&trace.points);
            self.clean_traces.entry(&ran.check.command).or_default().push(Arc::clone(&trace.results));
        }
        for (path, changed) in self.changes.sources() {
            if changed.extent.points.is_empty() && changed.extent.has_declarations && trace.loaded.contains(path) {
                self.ran.insert(path);
            }
        }
    }

    /// The files in which a probe could still show more than is known.
    fn awaiting_marks(&self) -> impl Iterator<Item = (&'a str, &'a ChangedSource<'a>)> {
        let sources = self.changes.sources().filter(|(path, _)| !self.ran.contains(path));
        sources.filter(|(path, changed)| takes_probes(path, changed, self.loaded.contains(path)))
    }

    /// Finds how many of the product's changed statements a passing test executes. All the tests are run for that
    /// only if it is affordable, and the runs so far have left a statement unmarked. `None` if there is no telling.
    pub async fn coverage(&mut self, executor: &CheckExecutor, may_run_all: bool) -> Result<Option<Coverage>> {
        let trees = [&executor.project_env.base, &self.change.tree];
        let product = self.changes.sources().filter(|(path, _)| !is_for_tests(path, trees));
        let mut statements = Vec::new();
        for (path, changed) in product {
            let lines = changed.extent.first_lines.iter().enumerate();
            statements.extend(lines.map(|(point, line)| ((path, point), *line)));
        }
        let paths: Vec<&str> = statements.iter().map(|((path, _), _)| *path).collect();
        let is_all_marked = |analysis: &Self| statements.iter().all(|(point, _)| analysis.points.contains(point));
        let mut is_traced = true;
        for ran in likeliest_first(self.runs, &paths) {
            if may_run_all && !is_all_marked(self) && !self.has_traced_all(ran) {
                self.trace(executor, ran, &[], Repeat::Never).await?;
            }
            is_traced &= self.has_traced_all(ran);
        }
        let is_known = (is_traced || is_all_marked(self)) && !paths.iter().any(|path| self.is_untraced(path));
        if statements.is_empty() || !is_known {
            return Ok(None);
        }
        let mut files: BTreeMap<&str, BTreeMap<usize, bool>> = BTreeMap::new();
        for (point, line) in statements {
            *files.entry(point.0).or_default().entry(line).or_default() |= self.points.contains(&point);
        }
        let mut coverage = Coverage::default();
        for (path, lines) in files {
            add_lines(&mut coverage, path, &Vec::from_iter(lines));
        }
        Ok(Some(coverage))
    }

    /// Makes the runs that it takes to place every file.
    pub async fn complete(&mut self, executor: &CheckExecutor) -> Result<()> {
        let awaiting: Vec<&str> = self.awaiting_marks().map(|(path, _)| path).collect();
        let mut is_traced = true;
        for ran in likeliest_first(self.runs, &awaiting) {
            if self.has_traced_all(ran) {
                continue;
            }
            if ran.own.elapsed > FAST_SUITE && ran.check.runner.abilities().selects_files && self.awaits_marks() {
                let related = related::test_files(executor, self.change).await?.unwrap_or_default();
                if !related.is_empty() && ran.own.share(&related) < 0.5 {
                    self.trace(executor, ran, &related, Repeat::Never).await?;
                }
            }
            if self.awaits_marks() {
                is_traced &=
                    self.trace(executor, ran, &[], Repeat::Never).await?.is_some_and(|trace| trace.is_whole(ran.own));
            }
        }
        let is_in_doubt = |(path, difference): &(&str, &Difference<'_>)| match difference {
            _ if self.ran.contains(path) || self.loaded.contains(path) => false,
            // JavaScript may run where its probes do not work, as in a browser.
            Difference::Source(changed) => !is_traced || changed.language() != Language::Python,
            Difference::Opaque => true,
            Difference::Inert | Difference::Data | Difference::Deleted => false,
        };
        let doubtful = self.changes.iter().filter(is_in_doubt).map(|(path, _)| path).collect();
        let corruptions = corruption::find_noticed(executor, self.runs, self.change, doubtful).await?;
        for path in &corruptions.noticed {
            if Language::of(path).is_none_or(Language::runs_on_import) {
                self.untraced.insert(path);
            }
        }
        self.loaded.extend(corruptions.noticed);
        if !is_traced {
            self.untraced.extend(awaiting.into_iter().filter(|path| self.loaded.contains(path)));
        }
        self.undecided = corruptions.undecided;
        Ok(())
    }

    fn awaits_marks(&self) -> bool {
        self.awaiting_marks().next().is_some()
    }

    /// Whether a check reads the file, and probes cannot say what ran of it.
    pub fn is_untraced(&self, path: &str) -> bool {
        !self.ran.contains(path) && (self.untraced.contains(path) || self.undecided.contains(path))
    }

    pub fn is_loaded(&self, path: &str) -> bool {
        self.loaded.contains(path)
    }

    /// Lists the files in the judgement. One that is unreached leaves it unverified, and one that does not parse fails it.
    pub async fn report(&self, executor: &CheckExecutor, gaps: &[ReachGap], judgement: &mut Judgement) -> Result<()> {
        let gaps: BTreeMap<&str, &str> =
            gaps.iter().flat_map(|gap| gap.paths.iter().map(|path| (path.as_str(), gap.why.as_str()))).collect();
        for (path, difference) in self.changes.iter() {
            let is_for_tests = is_for_tests(path, [&executor.project_env.base, &self.change.tree]);
            let (reach, why) = match difference {
                Difference::Inert | Difference::Data => (Reach::NotCode, None),
                Difference::Deleted => (Reach::NotCode, Some("it is deleted".to_owned())),
                Difference::Source(_) | Difference::Opaque => self.place(path, gaps.get(path).copied(), is_for_tests),
            };
            if matches!(reach, Reach::Untested | Reach::Unreached) {
                judgement.failures.extend(parse_errors::of_code(executor, self.change, path).await?);
            } else if matches!(difference, Difference::Data) && !is_for_tests {
                judgement.failures.extend(parse_errors::of_data(path, &self.change.edits.0[path]));
            }
            if let (Reach::Unreached, Some(why)) = (reach, &why) {
                judgement.unverified.get_or_insert_with(|| format!("the change to {path} was not tested: {why}"));
            }
            let is_test = is_for_tests || matches!(difference, Difference::Source(changed) if changed.only_tests);
            let is_opaque = matches!(difference, Difference::Opaque);
            judgement.files.push(ChangedFile { path: path.to_owned(), reach, is_test, is_opaque, why });
        }
        Ok(())
    }

    fn place(&self, path: &str, gap: Option<&str>, is_for_tests: bool) -> (Reach, Option<String>) {
        if self.ran.contains(path) {
            (Reach::Run, None)
        } else if let Some(why) = gap {
            (Reach::Unreached, Some(why.to_owned()))
        } else if self.undecided.contains(path) {
            (Reach::Untested, Some("too many files changed to find out whether a check reads this one".into()))
        } else if self.untraced.contains(path) {
            (Reach::Loaded, Some("a check reads it, but what ran of it could not be traced".into()))
        } else if self.loaded.contains(path) {
            (Reach::Loaded, None)
        } else if is_for_tests || self.runs.is_empty() {
            (Reach::Untested, None)
        } else {
            match gaps::missing_check(&self.change.tree, self.runs, path) {
                Some(why) => (Reach::Unreached, Some(why)),
                None => (Reach::Untested, None),
            }
        }
    }
}

/// Any check may reach any file, as when a Python test starts a C program. Those in the files' languages come first.
fn likeliest_first<'r, 'a>(runs: &'r [CandidateRun<'a>], paths: &[&str]) -> Vec<&'r CandidateRun<'a>> {
    let languages: Vec<Language> = paths.iter().filter_map(|path| Language::of(path)).collect();
    let mut runs: Vec<&CandidateRun<'_>> = runs.iter().filter(|ran| ran.own.count(Outcome::Passed) > 0).collect();
    runs.sort_by_key(|ran| !languages.iter().any(|language| ran.check.runner.abilities().supports(*language)));
    runs
}
