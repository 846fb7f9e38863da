//! Reads a folder of documentation, within bounds.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use walkdir::{DirEntry, WalkDir};

use super::Document;
use crate::text::mebibytes;

const MAX_ENTRIES: usize = 50_000;
const MAX_DOCUMENTS: usize = 1000;
const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_TIME: Duration = Duration::from_mins(2);
const MAX_NOTES: usize = 10;
/// The extensions of files that a page needs in order to be shown, and that a reader does not.
const ASSETS: &[&str] =
    &["css", "map", "svg", "ico", "png", "jpg", "jpeg", "gif", "webp", "woff", "woff2", "ttf", "eot"];

impl Document {
    /// The texts in a folder, by path, and notes on what was left out. A file counts as a folder of one.
    pub fn read_all(path: &Path) -> (Vec<Self>, Vec<String>) {
        let (files, complete) = if path.is_dir() { walk(path) } else { (vec![path.to_owned()], true) };
        let mut documents = Vec::new();
        let mut notes = Vec::new();
        let mut total = 0;
        let mut stopped = (!complete).then(|| format!("{MAX_ENTRIES} files and folders"));
        let start = Instant::now();
        for file in files.iter().filter(|&file| file == path || !is_asset(file)) {
            if documents.len() == MAX_DOCUMENTS || total >= MAX_TOTAL_BYTES || start.elapsed() > MAX_TIME {
                stopped =
                    Some(format!("{} documents (of at most {} in all)", documents.len(), mebibytes(MAX_TOTAL_BYTES)));
                break;
            }
            match Self::read(file) {
                Ok(document) if document.text().is_none() => notes.push(format!("{} is an image", document.source)),
                Ok(document) => {
                    total += document.text().map_or(0, str::len);
                    documents.push(document);
                }
                Err(error) => notes.push(error.to_string()),
            }
        }
        if notes.len() > MAX_NOTES {
            let more = notes.drain(MAX_NOTES..).count();
            notes.push(format!("{more} more files were left out"));
        }
        notes
            .extend(stopped.map(|at| format!("stopped after {at}; give the folders in {} one by one", path.display())));
        if documents.is_empty() && notes.is_empty() {
            notes.push(format!("{} holds no documents; hidden files and links are not read", path.display()));
        }
        (documents, notes)
    }
}

fn is_asset(file: &Path) -> bool {
    super::has_extension(file, ASSETS) || file.to_string_lossy().ends_with(".min.js")
}

/// The regular files below `root` in order, without hidden ones, links and dependencies; and whether that is all.
pub(crate) fn walk(root: &Path) -> (Vec<PathBuf>, bool) {
    let wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "__pycache__")
    };
    let mut entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(wanted).flatten();
    let files = entries.by_ref().take(MAX_ENTRIES).filter(|entry| entry.file_type().is_file());
    (files.map(DirEntry::into_path).collect(), entries.next().is_none())
}
