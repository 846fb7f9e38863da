//! Decides whether a tree solves a task. Only tests that the agent could not touch have a say.

use std::collections::BTreeSet;

use protocol::text::some_of;
use protocol::{Oid, Problem};

use crate::Result;
use crate::harness::Harness;
use crate::suite::{self, Suite};
use crate::task::Task;
use crate::trees::{Trees, is_test_side};

pub(crate) struct Grader<'a> {
    pub harness: &'a Harness,
    pub task: &'a Task,
    pub trees: Trees,
    /// The project's own tests, as given.
    pub given: Suite,
    pub reference: Option<Oid>,
    /// The result of all the tests on the reference. With no reference, or with planted bugs, it is `given`.
    pub standard: Suite,
}

/// Why a tree does not solve its task.
pub(crate) struct Unsolved {
    pub reason: String,
    /// The tests' output.
    pub output: String,
}

impl<'a> Grader<'a> {
    pub async fn new(harness: &'a Harness, task: &'a Task) -> Result<Self> {
        let trees = Trees::of(harness, task)?;
        let reference = task.reference.as_ref().map(|patch| trees.patched("reference", patch)).transpose()?;
        let given = suite::run(harness, task, &trees, &trees.given, &[]).await?;
        let mut grader = Self { harness, task, trees, standard: given.clone(), given, reference };
        if let Some(reference) = grader.reference.as_ref().filter(|_| task.planted_bugs.is_empty()) {
            grader.standard = grader.with_hidden_tests(reference).await?;
        }
        Ok(grader)
    }

    /// Checks that the reference passes. If it does not, as where a server is not installed, wrong answers would pass
    /// too.
    pub fn check_standard(&self) -> Result<()> {
        let failing: Vec<_> = self.unexcused(&self.standard).collect();
        if self.reference.is_none() || (failing.is_empty() && !self.standard.passed.is_empty()) {
            return Ok(());
        }
        let names = if failing.is_empty() { "no test passes".into() } else { some_of(&failing, 3) };
        Err(Problem::fault(format!("it fails with its reference: {names}")).with_remedy(&self.standard.output))
    }

    pub async fn run(&self, tree: &Oid) -> Result<Suite> {
        suite::run(self.harness, self.task, &self.trees, tree, &[]).await
    }

    pub async fn with_hidden_tests(&self, tree: &Oid) -> Result<Suite> {
        let hidden = self.task.hidden_tests.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes()));
        self.run(&self.trees.repo.with_files(&self.trees.code_of(tree)?, &hidden.collect::<Vec<_>>())?).await
    }

    pub async fn why_unsolved(&self, tree: &Oid) -> Result<Option<Unsolved>> {
        self.why_unsolved_by(tree, &self.with_hidden_tests(tree).await?).await
    }

    /// `suite` is the run of the hidden tests on that tree.
    pub async fn why_unsolved_by(&self, tree: &Oid, suite: &Suite) -> Result<Option<Unsolved>> {
        let is_bare = |path: &&String| {
            let is_module = path.rsplit('/').next().is_some_and(|name| name.starts_with("test_"));
            is_module && !suite.passed.iter().any(|test| test.starts_with(*path))
        };
        // With no reference to say which tests there are, a hidden file must not be skipped whole.
        let is_open = self.reference.is_none() && self.task.check.is_none();
        let bare = self.task.hidden_tests.keys().filter(|_| is_open).filter(is_bare);
        match self.unmet(suite, bare) {
            None if !self.task.planted_bugs.is_empty() => self.missed_bug(tree).await,
            why_unsolved => Ok(why_unsolved),
        }
    }

    /// The tree's tests must pass on the given code, and fail on each of its broken versions.
    async fn missed_bug(&self, tree: &Oid) -> Result<Option<Unsolved>> {
        let with_tests = |code: &Oid| self.trees.graft(code, tree, is_test_side);
        if let Some(why_unsolved) = self.unmet(&self.run(&with_tests(&self.trees.given)?).await?, [].iter()) {
            return Ok(Some(why_unsolved));
        }
        for (at, bug) in self.task.planted_bugs.iter().enumerate() {
            let suite = self.run(&with_tests(&self.trees.patched("planted_bugs", bug)?)?).await?;
            if self.unexcused(&suite).next().is_none() {
                let reason = format!("the tests miss planted bug {} of {}", at + 1, self.task.planted_bugs.len());
                return Ok(Some(Unsolved { reason, output: String::new() }));
            }
        }
        Ok(None)
    }

    /// A test that is skipped or gone is as unmet as one that fails.
    fn unmet<'s>(&'s self, suite: &'s Suite, more: impl Iterator<Item = &'s String>) -> Option<Unsolved> {
        let missing = self.standard.passed.difference(&suite.passed).filter(|test| !self.task.excused.contains(test));
        let names = Vec::from_iter(self.unexcused(suite).chain(missing).chain(more).collect::<BTreeSet<_>>());
        let reason = format!("tests do not pass: {}", some_of(&names, 3));
        (!names.is_empty()).then(|| Unsolved { reason, output: suite.output.clone() })
    }

    pub fn unexcused<'s>(&'s self, suite: &'s Suite) -> impl Iterator<Item = &'s String> {
        suite.failed.iter().filter(|test| !self.task.excused.contains(test))
    }
}
