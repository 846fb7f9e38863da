//! Searches the text of a folder's files.

use std::path::Path;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::WalkBuilder;

const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    pub path: String,
    pub line: u64,
    pub text: String,
}

/// The first `most` lines that match, in the files at or below `under` that git would not ignore. A pattern that is
/// no regular expression is taken as plain text, and one in lower case matches any case. Links are not followed.
pub fn search(root: &Path, under: &str, pattern: &str, most: usize) -> Vec<Hit> {
    search_among(root, under, pattern, most, |_| true)
}

/// Searches as [`search`] does, in only the files whose paths are wanted.
pub fn search_among(
    root: &Path,
    under: &str,
    pattern: &str,
    most: usize,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Hit> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_smart(true).crlf(true).multi_line(true).line_terminator(Some(b'\n'));
    let Ok(matcher) = builder.build(pattern).or_else(|_| builder.fixed_strings(true).build(pattern)) else {
        return Vec::new();
    };
    let wanted = root.join(under);
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .parents(false)
        .git_global(false)
        .require_git(false)
        .max_filesize(Some(MAX_FILE_BYTES))
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            entry.file_name() != ".git" && (entry.path().starts_with(&wanted) || wanted.starts_with(entry.path()))
        })
        .build();
    let mut searcher = SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build();
    let mut hits = Vec::new();
    for entry in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy();
        if !is_wanted(&path) {
            continue;
        }
        let sink = Lossy(|line, text| {
            hits.push(Hit { path: path.to_string(), line, text: text.trim_end().to_owned() });
            Ok(hits.len() < most)
        });
        // A file that cannot be read has no hits.
        let _ = searcher.search_path(&matcher, entry.path(), sink);
        if hits.len() >= most {
            break;
        }
    }
    hits
}
