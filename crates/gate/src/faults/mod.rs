//! Tells a machine that cannot run the tests from code that fails them.

pub(crate) mod diagnosis;
pub(crate) mod excuses;
pub(crate) mod output;
pub(crate) mod packages;
pub(crate) mod skips;
pub(crate) mod suite;
