//! The settings and strategies that property tests share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The seed is fixed, so a failure repeats by itself and no file of regressions is written.
pub fn property_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// A text of at most `most` of these pieces, in any order. It shrinks to fewer and earlier pieces.
pub fn text_of(pieces: &[&'static str], most: usize) -> impl Strategy<Value = String> + use<> {
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..=most).prop_map(|pieces| pieces.concat())
}
