//! Checks each `path:line` in a model's prose. That shows that the place exists, not that it says what is claimed.

use std::sync::LazyLock;

use index::Index;
use regex::{Captures, Regex};
use serde::Serialize;

static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"((?:\w+://)?[\w./@+~-]+)(?::|#L)([0-9]+)(?:[-–]L?([0-9]+))?").expect("the pattern is valid")
});

#[derive(Debug, Default, Serialize)]
pub struct Checked {
    /// The prose without the citations that do not exist.
    pub text: String,
    pub citations: Vec<Citation>,
    pub removed: Vec<Citation>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Citation {
    pub path: String,
    pub line: usize,
}

pub fn check_citations(index: &Index, prose: &str) -> Checked {
    let mut checked = Checked::default();
    let text = CITATION.replace_all(prose, |found: &Captures<'_>| {
        let written = &found[1];
        let at = found.get(1).map_or(0, |group| group.end());
        let number = |group: usize| found.get(group).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX));
        let line = number(2).unwrap_or_default();
        let file = file_of(index, written, &prose[..at]);
        match file {
            Some(file) if [number(2), number(3)].into_iter().flatten().all(|line| (1..=file.lines).contains(&line)) => {
                checked.citations.push(Citation { path: file.path.clone(), line });
                // A name that only one file has is written out, so that it can be opened.
                let is_whole = prose[..at].ends_with(&file.path) && written.len() <= file.path.len();
                if is_whole { found[0].to_owned() } else { format!("{}{}", file.path, &found[0][written.len()..]) }
            }
            None if !is_like_a_path(written) => found[0].to_owned(),
            _ => {
                checked.removed.push(Citation { path: written.to_owned(), line });
                "[no such place]".to_owned()
            }
        }
    });
    Checked { text: text.into_owned(), ..checked }
}

/// `before` ends with the path, and shows the start of one that has spaces or brackets.
fn file_of<'a>(index: &'a Index, written: &str, before: &str) -> Option<&'a index::File> {
    let inside = std::path::Path::new(written).strip_prefix(index.root()).ok().and_then(|relative| relative.to_str());
    let odd = || index.files().iter().find(|file| file.path.len() > written.len() && before.ends_with(&file.path));
    let mut ending =
        index.files().iter().filter(|file| file.path.strip_suffix(written).is_some_and(|rest| rest.ends_with('/')));
    index.file(inside.unwrap_or(written)).or_else(odd).or_else(|| ending.next().filter(|_| ending.next().is_none()))
}

/// A time, a ratio, an address and a port are not paths.
fn is_like_a_path(written: &str) -> bool {
    const DOMAINS: [&str; 7] = ["com", "org", "net", "io", "dev", "local", "internal"];
    let extension = written
        .rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| extension.starts_with(char::is_alphabetic));
    !written.contains("://")
        && (written.contains('/') || extension.is_some_and(|extension| !DOMAINS.contains(&extension)))
}
