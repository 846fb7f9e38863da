//! A repository's parts and what depends on what, read from its manifests. It runs no tool and does no I/O.
//!
//! Each of the `readers` says what one kind of manifest holds, `assemble` makes components of that, and `declared`
//! adds those of `devagent.toml`.

mod assemble;
mod component;
mod declared;
mod files;
mod graph;
mod languages;
mod mermaid;
mod paths;
mod readers;

pub use component::{Component, Extension, Flake, Source};
pub use declared::Declared;
pub use graph::Graph;
pub use mermaid::mermaid_label;
pub use readers::{is_manifest, is_read};
