//! An installed package, as a list of its own files. Nothing outside that list is ever read for a caller.

mod cargo;
mod comments;
mod documentation;
mod find;
mod go;
mod lookup;
mod node;
mod paths;
mod python;

use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::document::{load, walk};
use crate::{Error, text};

const MAX_READ_LINES: usize = 400;
const MAX_OUTPUT_BYTES: usize = 16 << 10;
const MAX_LINE_BYTES: usize = 1000;
const MAX_MATCHES: usize = 50;
const MAX_MATCHES_IN_FILE: usize = 8;
const MAX_SEARCHED_BYTES: usize = 64 << 20;

/// Where packages are looked for.
#[derive(Clone, Debug, Default)]
pub struct SearchPaths {
    pub checkout: PathBuf,
    pub home: Option<PathBuf>,
    /// The folders of `PATH`.
    pub path: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ecosystem {
    Python,
    Node,
    Cargo,
    Go,
}

#[derive(Clone, Debug)]
pub struct Library {
    pub name: String,
    pub version: String,
    pub ecosystem: Ecosystem,
    /// The folder that the paths of `files` are relative to. Python's packages share one.
    pub folder: PathBuf,
    /// Other installed packages of that name, each as [`Library::find`] takes it.
    pub others: Vec<String>,
    files: Vec<String>,
}

impl Ecosystem {
    /// The prefix that narrows a name to this ecosystem, as in `npm:yaml`.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Node => "npm",
            Self::Cargo => "cargo",
            Self::Go => "go",
        }
    }
}

impl fmt::Display for Ecosystem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.prefix())
    }
}

/// The form that [`Library::find`] takes: `npm:yaml@2.4.1`.
impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}@{}", self.ecosystem, self.name, self.version)
    }
}

impl Library {
    /// The installed package of that name. `cargo:serde` names the ecosystem, and `serde@1.0.200` the version.
    pub fn find(name: &str, places: &SearchPaths) -> Result<Self, Error> {
        find::find(name, places)
    }

    /// The paths that [`Library::read`] takes, sorted. There can be thousands.
    pub fn files(&self) -> Vec<String> {
        self.files.clone()
    }

    /// Numbered lines from `from_line`, the first being 1. The last says where to go on if there are more.
    pub fn read(&self, relative_path: &str, from_line: usize) -> Result<String, Error> {
        let path = relative_path.trim().trim_start_matches("./");
        let text = self.text(path)?;
        let first = from_line.max(1);
        let total = text.lines().count();
        if first > total.max(1) {
            return Err(Error::unreadable(path, format!("it ends at line {total}; start at an earlier one")));
        }
        let mut shown = String::new();
        for (line, number) in text.lines().zip(1..).skip(first - 1) {
            if number - first == MAX_READ_LINES || shown.len() + MAX_LINE_BYTES > MAX_OUTPUT_BYTES {
                return Ok(format!("{shown}[{total} lines in all; go on from line {number}]\n"));
            }
            let more = if line.len() > MAX_LINE_BYTES { "…" } else { "" };
            shown += &format!("{number}\t{}{more}\n", text::cut(line, MAX_LINE_BYTES));
        }
        Ok(shown)
    }

    /// As `path:line: text`, the lines that hold the most of the words, in any case. Definitions come first.
    pub fn grep(&self, words: &str) -> String {
        let query = text::line(words, 200).to_lowercase();
        let words: Vec<&str> = query.split_whitespace().collect();
        let mut matches = Vec::new();
        let mut most = 1;
        let mut count = 0;
        let mut searched = 0;
        let mut files = self.by_importance().into_iter();
        while searched < MAX_SEARCHED_BYTES
            && let Some(path) = files.next()
        {
            let Ok(text) = self.text(path) else { continue };
            searched += text.len();
            let mut in_file = 0;
            for ((line, lower), number) in text.lines().zip(text.to_lowercase().lines()).zip(1..) {
                let held = words.iter().filter(|&word| lower.contains(word)).count();
                if held < most || line.len() > MAX_LINE_BYTES {
                    continue;
                }
                if held > most {
                    matches = Vec::new();
                    most = held;
                    count = 0;
                    in_file = 0;
                }
                let defines = defines(lower, &words);
                if defines || in_file < MAX_MATCHES_IN_FILE && matches.len() < MAX_MATCHES {
                    matches.push((defines, format!("{path}:{number}: {}\n", text::cut(line.trim(), 200))));
                }
                in_file += 1;
                count += 1;
            }
        }
        matches.sort_by_key(|&(defines, _)| Reverse(defines));
        matches.truncate(MAX_MATCHES);
        let notes = [
            (count == 0).then(|| format!("[no line of {self} holds {query:?}; try other words]\n")),
            (count > 0 && most < words.len()).then(|| "[no line holds all of the words]\n".into()),
            (count > matches.len()).then(|| format!("[{} more lines; add a word]\n", count - matches.len())),
            (files.len() > 0).then(|| format!("[{} files were not searched]\n", files.len())),
        ];
        matches.into_iter().map(|(_, line)| line).chain(notes.into_iter().flatten()).collect()
    }

    /// The files from the top down, with tests last.
    fn by_importance(&self) -> Vec<&str> {
        let mut files: Vec<&str> = self.files.iter().map(String::as_str).collect();
        files.sort_by_cached_key(|path| (is_test(path), path.matches('/').count()));
        files
    }

    fn text(&self, path: &str) -> Result<String, Error> {
        let binary = || Error::unreadable(path, "it is not text; read the source or the documentation");
        text::decode(&load(&self.locate(path)?)?, None).ok_or_else(binary)
    }

    fn locate(&self, path: &str) -> Result<PathBuf, Error> {
        let file = self.folder.join(path);
        let listed = self.files.binary_search_by(|own| own.as_str().cmp(path)).is_ok();
        // The folder is canonical, so any difference is a link on the way.
        if listed && file.canonicalize().is_ok_and(|real| real == file) {
            return Ok(file);
        }
        let alike = |own: &&String| *own != path && Path::new(own).file_name() == Path::new(path).file_name();
        let near = self.files.iter().filter(alike).take(5).cloned().collect();
        Err(Error::NoSuchFile { library: self.to_string(), path: text::line(path, 200), near })
    }
}

/// The paths from `folder` of the files in or at its `part`.
fn files_in(folder: &Path, part: &str) -> Vec<String> {
    let relative = |file: PathBuf| Some(file.strip_prefix(folder).ok()?.to_str()?.to_owned());
    walk(&folder.join(part)).0.into_iter().filter_map(relative).collect()
}

fn is_test(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| matches!(folder, "tests" | "__tests__" | "testdata" | "benches"))
        || path.starts_with("test/")
        || path.ends_with("_test.go")
}

fn defines(line: &str, words: &[&str]) -> bool {
    const KEYWORDS: &[&str] =
        &["def", "class", "fn", "struct", "enum", "trait", "type", "func", "function", "interface"];
    let names: Vec<&str> = line.split(|char: char| !char.is_alphanumeric() && char != '_').take(8).collect();
    names.windows(2).any(|pair| KEYWORDS.contains(&pair[0]) && words.contains(&pair[1]))
}
