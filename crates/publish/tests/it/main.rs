//! Replays and the prose of pull requests, on real repositories and without a forge.

mod fixture;
mod prose;
mod replays;
