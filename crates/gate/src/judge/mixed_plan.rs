//! Works out the trees of the mixed runs, and which tests can differ in them from a run that has been made.

use std::collections::BTreeSet;

use protocol::Oid;
use workspace::Tree;
use workspace::paths::folder;

use crate::change::differences::Differences;
use crate::change::edits::Edits;
use crate::change::split::{Split, SplitHints, expected_outputs};
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::check::steps::Steps;
use crate::error::Result;
use crate::evidence::reach::{self, Tracer};
use crate::execution::{CheckExecutor, OLD_TESTS_ON_NEW_CODE};
use crate::results::{Outcome, Results, function};
use crate::runner::Isolation;

/// What the base's and the candidate's own runs show of a check, or are expected to.
pub(super) struct SuiteFacts<'a> {
    /// Where the runner found tests. `None` if it gives only an exit status.
    pub places: Option<&'a BTreeSet<&'a str>>,
    pub passes_on_base: bool,
}

/// How a change is split for one check.
pub(super) struct MixedPlan {
    pub drivers: Vec<String>,
    pub split: Split,
    /// Whether every changed file of the tests' side is one that holds tests.
    pub only_test_files: bool,
}

impl MixedPlan {
    pub fn of(base: &Tree, check: &Check, change: &Change, facts: &SuiteFacts<'_>) -> Result<Self> {
        let drivers = Steps::of(check, base, &change.edits).drivers;
        let mut deciding = drivers.clone();
        if facts.places.is_none() {
            // A new script that a green check comes to run is a test. One that a red check lacked may be the product.
            if facts.passes_on_base {
                let new_drivers = Steps::of(check, &change.tree, &change.edits).drivers;
                deciding.extend(new_drivers.into_iter().filter(|path| !base.has(path)));
            }
            deciding.extend(expected_outputs(&check.command, &deciding, &change.edits, base)?);
        }
        let hints = SplitHints { drivers: &deciding, places: facts.places };
        let split = Split::of(&change.edits, [base, &change.tree], &hints);
        let holds_tests = |path: &String| facts.places.is_some_and(|places| places.contains(path.as_str()));
        let only_test_files = split.mixed.is_empty() && split.tests.iter().all(holds_tests);
        Ok(Self { drivers, split, only_test_files })
    }

    /// The tree with the base's tests and the candidate's code, and the tree with the reverse.
    pub fn trees(&self, executor: &CheckExecutor, change: &Change) -> Result<[Oid; 2]> {
        if !self.split.touches_tests() {
            return Ok([change.tree.id.clone(), executor.base.clone()]);
        }
        let trees = self.split.mix_trees(&executor.project_env.repo, &change.edits, &executor.base, &change.tree.id)?;
        executor.name_tree(&trees[0], OLD_TESTS_ON_NEW_CODE);
        executor.name_tree(&trees[1], "with the new tests on the old code");
        Ok(trees)
    }

    /// Gives probes for a whole run of the old tests, if that run can also show what the tests execute.
    pub async fn tracer_for_old_tests(
        &self,
        executor: &CheckExecutor,
        check: &Check,
        (change, changes): (&Change, &Differences<'_>),
        tree: &Oid,
    ) -> Result<Option<Tracer>> {
        if change.thoroughness != Thoroughness::Full || !self.only_test_files || *tree == change.tree.id {
            return Ok(None);
        }
        let tracer = reach::tracer_for_old_tests(executor, tree, changes, &self.split).await?;
        Ok(tracer.can_mark(check).then_some(tracer))
    }

    /// The only files whose old tests must run on the new code. It is empty if all must, since a new test could hide
    /// the failure of any old one that shares its process.
    pub fn old_part(&self, isolation: Isolation, trees: [&Tree; 2]) -> Vec<String> {
        match isolation {
            _ if !self.only_test_files => Vec::new(),
            Isolation::None => Vec::new(),
            Isolation::File => self.split.tests.clone(),
            Isolation::Folder => {
                let folders: BTreeSet<&str> = self.split.tests.iter().map(|path| folder(path)).collect();
                let all = trees.iter().flat_map(|tree| &tree.files).filter(|path| path.ends_with("_test.go"));
                let (near, far): (BTreeSet<_>, BTreeSet<_>) = all.partition(|path| folders.contains(folder(path)));
                if far.is_empty() { Vec::new() } else { near.into_iter().cloned().collect() }
            }
        }
    }
}

/// The candidate's tests that are new or edited, or that it fixes.
pub(super) fn new_tests_that_matter(base: &Results, candidate: &Results, edits: &Edits) -> Vec<String> {
    let differs = |id: &&str| base.outcome(id) != Some(Outcome::Passed) || edits.rewrites(id);
    let functions: BTreeSet<&str> =
        candidate.with(|outcome| outcome == Outcome::Passed).filter(differs).map(function).collect();
    functions.into_iter().map(str::to_owned).collect()
}
