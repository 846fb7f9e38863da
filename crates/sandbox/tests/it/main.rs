//! The sandbox against real bubblewrap, git, Python and cargo.

mod backends;
mod cleanup;
mod fixture;
mod ignored;
mod isolation;
mod limits;
mod shell;
mod toolchains;
