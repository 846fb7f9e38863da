//! The real language servers, and one that misbehaves, in real sandboxes.

mod faults;
mod fixture;
mod real;
