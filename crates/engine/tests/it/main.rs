//! The engine in one process, on real git and sandboxes. Only the model is scripted.

mod budget;
mod inbox;
mod machine;
mod runs;
mod support;
mod trees;
