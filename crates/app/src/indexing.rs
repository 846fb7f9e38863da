//! Opens a folder's index, with progress for the front end.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use index::Index;
use protocol::Problem;

use crate::config::Platform;
use crate::frontend::Frontend;
use crate::update::Update;

pub struct OpenedIndex {
    pub index: Index,
    /// Whether any file had to be read. If none had, the person has seen the index's notes before.
    pub has_changed: bool,
}

pub fn open(platform: &Platform, root: &Path, frontend: &dyn Frontend) -> Result<OpenedIndex, Problem> {
    let has_read = AtomicBool::new(false);
    let index = Index::open(&engine::index_folder(&platform.home), root, &platform.env, &|done, total| {
        has_read.store(true, Ordering::Relaxed);
        frontend.show(Update::Indexing { done, total });
    })?;
    Ok(OpenedIndex { index, has_changed: has_read.into_inner() })
}
