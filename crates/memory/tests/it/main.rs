//! One suite for every store in the build. Only the embedder is made up.

mod harness;

mod documentation;
mod embedding;
mod entries;
mod format;
mod recall;
