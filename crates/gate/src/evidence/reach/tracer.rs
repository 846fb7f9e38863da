//! Runs checks on a copy of the candidate that has probes before its changed statements, and gathers what they mark.
//!
//! No result of these runs is part of a verdict, so a probe cannot sway one.

use std::collections::{BTreeMap, BTreeSet};

use protocol::Oid;
use syntax::Source;
use workspace::Tree;

use super::probes::{self, Marks};
use crate::change::differences::ChangedSource;
use crate::check::Check;
use crate::error::Result;
use crate::evidence::insertions::Insertions;
use crate::evidence::stubs::knock_out;
use crate::execution::CheckExecutor;
use crate::results::{self, Outcome, Results};
use crate::runner::Request;

pub(super) struct Tracer<'a> {
    tree: Oid,
    /// The files that have probes, by their numbers.
    paths: Vec<&'a str>,
}

/// The results and the marks of one run with probes.
pub(crate) struct Trace<'a> {
    pub results: Results,
    /// Only Python and JavaScript mark that a file was loaded.
    pub loaded: BTreeSet<&'a str>,
    pub ran: BTreeSet<&'a str>,
}

impl<'a> Tracer<'a> {
    /// The `failing` tests are knocked out, so that what they would execute is not marked.
    pub async fn new(
        executor: &mut CheckExecutor,
        candidate: &Tree,
        files: &[(&'a str, &ChangedSource<'_>)],
        failing: &[&str],
    ) -> Result<Self> {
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
        let exchange = executor.bench.exchange().await?;
        for (number, (path, changed)) in files.iter().enumerate() {
            let mark = |kind| exchange.inside.join(mark_name(kind, number)).display().to_string();
            let marks = Marks { number, loaded: mark(LOADED), ran: mark(RAN) };
            let file = edited.entry(path).or_insert_with(|| Insertions::new(changed.source));
            probes::add(file, &changed.extent.points, &marks);
        }
        let edited: Vec<_> = edited.into_iter().map(|(path, file)| (path.to_owned(), file.into_bytes())).collect();
        let tree = executor.project_env.repo.with_files(&candidate.id, &edited)?;
        Ok(Self { tree, paths: files.iter().map(|(path, _)| *path).collect() })
    }

    /// Runs only those tests or files, or all if none is named.
    pub async fn run(&self, executor: &mut CheckExecutor, check: &Check, only: &[String]) -> Result<Trace<'a>> {
        let results = executor.run(&self.tree, check, Request { only, ..Request::default() }).await?;
        let exchange = executor.bench.exchange().await?;
        // Taking a mark away readies it for the next run.
        let take = |kind| {
            let paths = self.paths.iter().enumerate();
            let marked =
                paths.filter(|(number, _)| std::fs::remove_dir(exchange.host.join(mark_name(kind, *number))).is_ok());
            marked.map(|(_, path)| *path).collect()
        };
        Ok(Trace { results, loaded: take(LOADED), ran: take(RAN) })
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

const LOADED: &str = "loaded";
const RAN: &str = "ran";

fn mark_name(kind: &str, number: usize) -> String {
    format!("{kind}-{number}")
}
