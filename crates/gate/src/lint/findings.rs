//! Reads any linter's output as findings: the lines that name one of the project's files.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use workspace::Tree;
use workspace::commands::folder_of;
use workspace::paths::normalised;

use crate::change::edits::Edits;

/// Fewer files than this say nothing of what a project holds itself to.
const LEAST_FILES: usize = 5;
/// A file that has one finding this often is not held to that rule.
const LEAST_TIMES: usize = 10;

#[derive(Debug)]
pub(super) struct Finding {
    pub path: String,
    /// The rest of the line without its digits, because lines and columns shift.
    gist: String,
    text: String,
}

pub(super) fn read(output: &str, tree: &Tree, workdir: &Path, command: &str) -> Vec<Finding> {
    let folder = folder_of(command);
    let top = format!("{}/", workdir.display());
    let mut findings = Vec::new();
    let mut heading = None;
    for line in output.lines().filter(|line| !line.contains(": note: ")) {
        // A hook of pre-commit's that could not start has found nothing.
        if lacks_program(line) {
            findings.pop_if(|finding: &mut Finding| finding.path.is_empty());
            continue;
        }
        let is_absolute = line.contains(&top);
        let line = line.replace(&top, "");
        let path = path_in(&line, |word| {
            let path = normalised(&format!("{}{word}", if is_absolute { "" } else { &folder }));
            tree.has(&path).then_some(path)
        });
        let finding = |path: &str, word: &str, text: String| {
            let gist = line
                .replace(word, "")
                .replace(|character: char| character.is_ascii_digit() || character.is_whitespace(), "");
            Finding { path: path.to_owned(), gist, text }
        };
        match (path, &heading) {
            (Some((word, path)), _) => {
                heading = (word == line.trim()).then(|| path.clone());
                findings.push(finding(&path, word, line.trim().to_owned()));
            }
            // eslint names the file once, above its findings.
            (None, Some(path))
                if line.starts_with(' ')
                    && line.trim_start().starts_with(|character: char| character.is_ascii_digit()) =>
            {
                findings.push(finding(path, "\0", format!("{path}:{}", line.trim())));
            }
            // pre-commit names the hook that failed.
            (None, _) if line.ends_with("...Failed") => findings.push(finding("", ".", line.clone())),
            (None, _) => {}
        }
    }
    findings
}

/// Whether a shell, Node or pre-commit says there that a program is not installed.
pub(super) fn lacks_program(line: &str) -> bool {
    line.ends_with(": not found")
        || line.ends_with(": command not found")
        || (line.starts_with("Executable `") && line.ends_with("` not found"))
        || (line.contains("ENOENT") && (line.contains("spawn ") || line.contains("[FAILED]")))
}

/// The first part of the line that is a file. A name with spaces is found at the line's start or end.
fn path_in(line: &str, resolve: impl Fn(&str) -> Option<String>) -> Option<(&str, String)> {
    let start = line.trim().split([':', '(']).next();
    let ends = line.match_indices(' ').take(3).map(|(at, _)| line[at..].trim());
    let words = line.split([' ', ':', '(', '\t', '`']).take(6);
    start
        .into_iter()
        .chain(words)
        .chain(ends)
        .filter(|word| word.contains('.'))
        .find_map(|word| Some((word, resolve(word)?)))
}

/// Selects the findings of `found` that most of the base's files of their kind have too, or that their own file had
/// many times. The project does not keep that rule there, which often came with a newer version of the tool.
pub(super) fn widely_ignored<'a>(known: &[Finding], found: &'a [Finding], base: &Tree) -> HashSet<&'a str> {
    let mut files_with: HashMap<&str, HashSet<&str>> = HashMap::new();
    for finding in known.iter().filter(|finding| !finding.gist.is_empty()) {
        files_with.entry(&finding.gist).or_default().insert(&finding.path);
    }
    files_with.retain(|_, paths| {
        let is_of_their_kind = |path: &&String| {
            paths.iter().take(1).any(|other| Path::new(other).extension() == Path::new(path).extension())
        };
        paths.len() >= LEAST_FILES && 4 * paths.len() >= 3 * base.files.iter().filter(is_of_their_kind).count()
    });
    let mut times_in_file: HashMap<(&str, &str), usize> = HashMap::new();
    for finding in known.iter().filter(|finding| !finding.gist.is_empty()) {
        *times_in_file.entry((&finding.path, &finding.gist)).or_default() += 1;
    }
    let is_usual_there = |finding: &Finding| {
        times_in_file.get(&(&finding.path, &finding.gist)).is_some_and(|times| *times >= LEAST_TIMES)
    };
    found
        .iter()
        .filter(|finding| files_with.contains_key(finding.gist.as_str()) || is_usual_there(finding))
        .map(|finding| finding.text.as_str())
        .collect()
}

/// Findings may move among the files that the change adds and deletes.
pub(super) fn added<'a>(known: &[Finding], found: &'a [Finding], edits: &Edits) -> Vec<&'a str> {
    let key = |finding: &Finding| {
        let is_moving =
            edits.0.get(&finding.path).is_some_and(|edit| edit.before.text.is_none() || edit.after.text.is_none());
        (if is_moving { String::new() } else { finding.path.clone() }, finding.gist.clone())
    };
    let mut excuses: HashMap<_, isize> = HashMap::new();
    for finding in known {
        *excuses.entry(key(finding)).or_default() += 1;
    }
    let is_new = |finding: &&Finding| {
        let left = excuses.entry(key(finding)).or_default();
        *left -= 1;
        *left < 0
    };
    found.iter().filter(is_new).map(|finding| finding.text.as_str()).collect()
}
