//! Reads plans and specs as people write them.

mod json;
mod roadmap;
mod specs;
