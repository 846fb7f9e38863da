//! The sandbox against real bubblewrap, Docker, Podman, git, Python and cargo.

mod backends;
mod cleanup;
mod containers;
mod downloads;
mod environments;
mod fixture;
mod home;
mod ignored;
mod installs;
mod isolation;
mod limits;
mod network;
mod piped;
mod seatbelt;
mod shell;
mod toolchains;
mod visibility;
