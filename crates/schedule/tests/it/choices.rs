//! The source of chance for the property tests.
//!
//! A game reads all its choices from one list that `proptest` generates. The choice 0 is always the uneventful one, and so
//! is every choice after the end of the list. Shrinking the list therefore leaves only the mishaps that a failure needs.

use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

pub struct Choices(std::vec::IntoIter<u32>);

/// Plays the game `cases` times, with up to `length` choices each. The seed is fixed, so every run plays the same games.
pub fn for_all(cases: u32, length: usize, game: impl Fn(Choices)) {
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_time: 20_000,
        max_shrink_iters: 20_000,
        ..Config::default()
    };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift));
    let result = runner.run(&vec(any::<u32>(), 0..length), |choices| {
        game(Choices(choices.into_iter()));
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

impl Choices {
    pub fn below(&mut self, limit: u64) -> u64 {
        u64::from(self.0.next().unwrap_or(0)) % limit
    }

    pub fn index(&mut self, len: usize) -> usize {
        usize::try_from(self.below(len as u64)).unwrap()
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.index(options.len())].clone()
    }
}
