//! Runs the tests on altered copies of the code, to find out whether a green run means anything.
//!
//! `reach` finds what ran of each changed file, and `witness` whether a proving test depends on behaviour.
//! `sensitivity` finds whether edited tests can still fail, and `measure` has coverage and mutation. They alter the
//! code with `insertions` and `stubs`.

mod insertions;
pub(crate) mod measure;
pub(crate) mod reach;
pub(crate) mod sensitivity;
mod stubs;
pub(crate) mod witness;
