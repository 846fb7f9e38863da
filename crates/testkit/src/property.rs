//! The settings that all property tests share.

use proptest::test_runner::{Config, RngSeed};

/// The seed is fixed, so a failure repeats by itself and no file of regressions is written.
pub fn property_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
