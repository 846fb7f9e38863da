//! The runs of one check that a judgement rests on.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::check::Check;
use crate::results::Results;

/// A value for each of the four combinations of old and new tests with old and new code.
#[derive(Clone)]
pub(super) struct FourRuns<T> {
    pub base: T,
    pub candidate: T,
    /// The base's tests on the candidate's code.
    pub old_tests: T,
    /// The candidate's tests on the base's code.
    pub new_tests: T,
}

#[derive(Clone, Copy)]
pub(super) enum Run {
    Base,
    Candidate,
    OldTests,
    NewTests,
}

impl Run {
    pub const ALL: [Self; 4] = [Self::Base, Self::Candidate, Self::OldTests, Self::NewTests];
}

impl<T> Index<Run> for FourRuns<T> {
    type Output = T;

    fn index(&self, run: Run) -> &T {
        match run {
            Run::Base => &self.base,
            Run::Candidate => &self.candidate,
            Run::OldTests => &self.old_tests,
            Run::NewTests => &self.new_tests,
        }
    }
}

impl<T> IndexMut<Run> for FourRuns<T> {
    fn index_mut(&mut self, run: Run) -> &mut T {
        match run {
            Run::Base => &mut self.base,
            Run::Candidate => &mut self.candidate,
            Run::OldTests => &mut self.old_tests,
            Run::NewTests => &mut self.new_tests,
        }
    }
}

/// A check with its results. The mixed runs are made only if no check fails on the candidate.
#[derive(Clone)]
pub(super) struct CheckRuns {
    pub check: Check,
    pub base: Arc<Results>,
    pub candidate: Arc<Results>,
    mixed: Option<MixedResults>,
}

#[derive(Clone)]
struct MixedResults {
    old_tests: Arc<Results>,
    new_tests: Arc<Results>,
}

impl CheckRuns {
    pub fn new(check: Check, base: Arc<Results>, candidate: Arc<Results>) -> Self {
        Self { check, base, candidate, mixed: None }
    }

    /// Replaces the base's and the candidate's results too, since reruns may have shown a test to be flaky.
    pub fn complete(&mut self, FourRuns { base, candidate, old_tests, new_tests }: FourRuns<Arc<Results>>) {
        self.base = base;
        self.candidate = candidate;
        self.mixed = Some(MixedResults { old_tests, new_tests });
    }

    /// Lists the runs that were made, in the order in which a proof stores them.
    pub fn all(&self) -> Vec<&Results> {
        let mut all = vec![&*self.base, &*self.candidate];
        if let Some(mixed) = &self.mixed {
            all.extend([&*mixed.old_tests, &*mixed.new_tests]);
        }
        all
    }
}
