//! The real language servers, and one that misbehaves, in real sandboxes.

mod desk;
mod faults;
mod real;
