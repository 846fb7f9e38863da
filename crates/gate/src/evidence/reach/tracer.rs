//! Runs checks on a copy of the candidate that has probes before its changed statements, and gathers what they mark.
//!
//! A pass with probes may count as a rerun of a proving test, or as the old tests' run on the new code. A failure with
//! probes never counts, and the candidate's own run has none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::Oid;
use syntax::Source;
use workspace::Tree;

use super::probes::{self, Marks};
use crate::change::differences::ChangedSource;
use crate::check::Check;
use crate::error::Result;
use crate::evidence::insertions::Insertions;
use crate::evidence::stubs::knock_out;
use crate::execution::{CheckExecutor, MARK};
use crate::results::{self, Outcome, Results};
use crate::runner::Repeat;

pub(crate) struct Tracer {
    candidate: Oid,
    probed: Oid,
    /// The files that have probes, by their numbers, each with how many it has.
    files: Vec<(String, usize)>,
}

/// The results and the marks of one run with probes.
pub(crate) struct Trace<'a> {
    pub results: Arc<Results>,
    /// Only Python and JavaScript mark that a file was loaded.
    pub loaded: BTreeSet<&'a str>,
    pub ran: BTreeSet<&'a str>,
    /// The statements that ran, each by its file and its place among that file's points.
    pub points: BTreeSet<(&'a str, usize)>,
}

impl Tracer {
    /// The `failing` tests are knocked out, so that what they would execute is not marked.
    pub(super) async fn new(
        executor: &CheckExecutor,
        candidate: &Tree,
        files: &[(&str, &ChangedSource<'_>)],
        failing: &[&str],
    ) -> Result<Self> {
        if files.is_empty() {
            return Ok(Self::without_probes(&candidate.id));
        }
        let places: BTreeSet<&str> = failing.iter().map(|id| results::place(id)).collect();
        let places: Vec<String> = places.into_iter().map(str::to_owned).collect();
        let texts = places.iter().zip(candidate.texts(&places)?);
        let tests: Vec<(&str, Source)> =
            texts.filter_map(|(path, text)| Some((path.as_str(), Source::parse(path, text?)?))).collect();

        let mut edited: BTreeMap<&str, Insertions<'_>> = BTreeMap::new();
        for (path, source) in &tests {
            let names: BTreeSet<&str> =
                failing.iter().filter(|id| results::place(id) == *path).map(|id| results::name(id)).collect();
            let file = edited.entry(path).or_insert_with(|| Insertions::new(source));
            for body in source.bodies().iter().filter(|body| names.contains(body.name.as_str())) {
                knock_out(file, body);
            }
        }
        let exchange = match executor.project_env.backend.exchange_path() {
            Some(path) => path,
            None => executor.benches.on(&candidate.id).await?.exchange().await?.inside,
        };
        let in_exchange = |name: String| exchange.join(name).display().to_string();
        for (number, (path, changed)) in files.iter().enumerate() {
            let ran = (0..changed.extent.points.len()).map(|point| in_exchange(ran_mark(number, point))).collect();
            let marks = Marks { number, loaded: in_exchange(loaded_mark(number)), ran };
            let file = edited.entry(path).or_insert_with(|| Insertions::new(changed.source));
            probes::add(file, &changed.extent.points, &marks);
        }
        let edited: Vec<_> = edited.into_iter().map(|(path, file)| (path.to_owned(), file.into_bytes())).collect();
        let probed = executor.project_env.repo.with_files(&candidate.id, &edited)?;
        let files = files.iter().map(|(path, changed)| ((*path).to_owned(), changed.extent.points.len())).collect();
        Ok(Self { candidate: candidate.id.clone(), probed, files })
    }

    /// Gives the words by which progress names its runs.
    pub fn named(self, executor: &CheckExecutor, name: &'static str) -> Self {
        executor.name_tree(&self.probed, name);
        self
    }

    pub fn without_probes(candidate: &Oid) -> Self {
        Self { candidate: candidate.clone(), probed: candidate.clone(), files: Vec::new() }
    }

    pub fn has_files_of(&self, other: &Self) -> bool {
        other.files.iter().all(|file| self.files.contains(file))
    }

    /// Whether a probe could leave a mark under that check.
    pub fn can_mark(&self, check: &Check) -> bool {
        !self.files.is_empty() && !check.runner.abilities().has_own_sandbox
    }

    /// Runs only those tests or files, or all if none is named. Where no probe could leave a mark, none is there.
    pub async fn run(
        &self,
        executor: &CheckExecutor,
        check: &Check,
        only: &[String],
        repeat: Repeat,
    ) -> Result<Trace<'_>> {
        let tree = if self.can_mark(check) { &self.probed } else { &self.candidate };
        // Runners select whole functions, so asking for any of a function's cases is the same run.
        let functions: BTreeSet<&str> = only.iter().map(|id| results::function(id)).collect();
        let functions: Vec<String> = functions.into_iter().map(str::to_owned).collect();
        let results = executor.part(tree, check, &functions, repeat).await?;
        let mut loaded = BTreeSet::new();
        let mut points = BTreeSet::new();
        for (number, (path, count)) in self.files.iter().enumerate() {
            if results.marks.contains(&loaded_mark(number)) {
                loaded.insert(path.as_str());
            }
            let marked = (0..*count).filter(|point| results.marks.contains(&ran_mark(number, *point)));
            points.extend(marked.map(|point| (path.as_str(), point)));
        }
        let ran = points.iter().map(|(path, _)| *path).collect();
        Ok(Trace { results, loaded, ran, points })
    }
}

impl Trace<'_> {
    /// Whether every test that passes without the probes passed here too, so that what is not marked did not run.
    pub fn is_whole(&self, own: &Results) -> bool {
        own.with(|outcome| outcome == Outcome::Passed).all(|id| self.results.outcome(id) == Some(Outcome::Passed))
    }

    /// Whether a test that fails without the probes may have left the marks.
    pub fn is_tainted(&self, own: &Results) -> bool {
        let mut failed =
            self.results.cases.iter().filter(|(_, case)| case.outcome == Outcome::Failed && !case.in_setup);
        failed.any(|(id, _)| own.outcome(id) == Some(Outcome::Failed))
    }
}

fn loaded_mark(file: usize) -> String {
    format!("{MARK}{file}")
}

fn ran_mark(file: usize, point: usize) -> String {
    format!("{MARK}{file}-{point}")
}
