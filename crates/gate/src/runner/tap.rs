//! Reads the Test Anything Protocol, up to its version 14.

use protocol::text::clip;
use syntax::shell::simple_commands;

use super::Launch;
use crate::results::{Outcome, Results};

const INDENT: usize = 4;
const MAX_DEPTH: usize = 32;
const OUTPUT_BYTES: usize = 4000;
/// A test's number changes when another is put before it, so tests with no name share this one and are counted.
const UNNAMED: &str = "(unnamed)";

/// The tests of one level. Several streams in a row add up to one.
#[derive(Default)]
pub(super) struct Stream {
    points: Vec<Point>,
    planned: Option<usize>,
    has_bailed: bool,
    /// Whether a comment has said that the next point is a subtest.
    awaits_subtest: bool,
}

struct Point {
    name: String,
    outcome: Outcome,
    /// Whether it is a test of its own, and not one of a test's assertions.
    is_subtest: bool,
    inner: Stream,
    diagnostics: String,
}

impl Stream {
    pub fn parse(text: &str) -> Self {
        let mut levels = vec![Self::default()];
        let mut has_bailed = false;
        let mut lines = text.lines().peekable();
        while let Some(line) = lines.next() {
            let content = line.trim_start_matches(' ');
            let indent = line.len() - content.len();
            let depth = indent / INDENT;
            let content = content.trim_end();
            if depth > MAX_DEPTH || indent % INDENT != 0 {
                continue;
            }
            if let Some(mut point) = Point::parse(content) {
                if let Some(opening) = lines.next_if(|next| next.trim() == "---") {
                    let closing = opening.trim_end().replace("---", "...");
                    let block: Vec<&str> = lines.by_ref().take_while(|next| next.trim_end() != closing).collect();
                    point.diagnostics = block.join("\n");
                }
                point.adopt(close_below(&mut levels, depth));
                let level = level_at(&mut levels, depth);
                point.is_subtest |= std::mem::take(&mut level.awaits_subtest);
                level.points.push(point);
            } else if let Some(count) = plan(content) {
                let level = level_at(&mut levels, depth);
                level.planned = Some(level.planned.unwrap_or(0).saturating_add(count));
            } else if content == "}" {
                // A buffered subtest comes after its own result, between braces.
                let inner = close_below(&mut levels, depth);
                if let Some(point) = level_at(&mut levels, depth).points.last_mut() {
                    point.adopt(inner);
                }
            } else if content.starts_with("# Subtest") {
                level_at(&mut levels, depth).awaits_subtest = true;
            } else if let Some(comment) = content.strip_prefix('#') {
                let last = levels.get_mut(depth).and_then(|level| level.points.last_mut());
                if let Some(point) = last.filter(|point| point.outcome.is_red()) {
                    point.diagnostics.extend([comment.trim_start(), "\n"]);
                }
            } else if content.starts_with("Bail out!") {
                has_bailed = true;
            }
        }
        Self { has_bailed, ..levels.swap_remove(0) }
    }

    /// Why tests may be missing.
    pub fn why_incomplete(&self) -> Option<String> {
        let count = self.points.len();
        match self.planned {
            _ if self.has_bailed => Some("it bailed out".into()),
            None => Some("it ended without a TAP plan".into()),
            Some(planned) if planned != count => Some(format!("it planned {planned} tests and reported {count}")),
            Some(_) => None,
        }
    }

    pub fn has_failure(&self) -> bool {
        self.points.iter().any(|point| point.outcome.is_red())
    }

    /// Adds every point as a test of that place.
    pub fn add_to(&self, results: &mut Results, place: &str) {
        for point in &self.points {
            point.add_to(results, place);
        }
    }

    /// Adds the stream as all that one file reported.
    fn add_as_file(&self, results: &mut Results, file: &str) {
        self.add_to(results, file);
        if let Some(why) = self.why_incomplete() {
            let output = format!("{why}\n{}", clip(&results.output, OUTPUT_BYTES));
            results.add(file.to_owned(), Outcome::Broken, output);
        } else if self.points.is_empty() {
            results.add(file.to_owned(), Outcome::Skipped, String::new());
        }
    }
}

impl Point {
    fn parse(line: &str) -> Option<Self> {
        let has_failed = line.starts_with("not ");
        let rest = line.strip_prefix("not ").unwrap_or(line).strip_prefix("ok")?;
        if !rest.is_empty() && !rest.starts_with(' ') {
            return None;
        }
        let rest = rest.trim_start();
        let after_number = rest.trim_start_matches(|character: char| character.is_ascii_digit());
        let rest = if after_number.is_empty() || after_number.starts_with(' ') { after_number } else { rest };
        let (name, directive) = split_directive(rest.strip_suffix(" {").unwrap_or(rest));
        let name = name.trim();
        let name = name.strip_prefix("- ").unwrap_or(name).replace("\\#", "#");
        let outcome = if directive.starts_with("todo") || (directive.starts_with("skip") && !has_failed) {
            Outcome::Skipped
        } else if has_failed {
            Outcome::Failed
        } else {
            Outcome::Passed
        };
        let name = if matches!(name.as_str(), "" | "-") { UNNAMED.to_owned() } else { name };
        Some(Self { name, outcome, is_subtest: false, inner: Stream::default(), diagnostics: String::new() })
    }

    fn adopt(&mut self, inner: Option<Stream>) {
        if let Some(inner) = inner {
            self.is_subtest = true;
            self.inner = inner;
        }
    }

    /// Adds the point and its subtests. Its assertions are part of it.
    fn add_to(&self, results: &mut Results, scope: &str) {
        let id = if scope.is_empty() { self.name.clone() } else { format!("{scope}::{}", self.name) };
        for point in self.inner.points.iter().filter(|point| point.is_subtest || point.outcome == Outcome::Skipped) {
            point.add_to(results, &id);
        }
        let output =
            if self.outcome.is_red() { clip(&self.failure(), OUTPUT_BYTES).into_owned() } else { String::new() };
        results.add(id, self.outcome, output);
    }

    fn failure(&self) -> String {
        let failed = self.inner.points.iter().filter(|point| point.outcome.is_red());
        let mut text: String = failed.map(Self::failure).collect();
        text.extend(["not ok: ", &self.name, "\n", &self.diagnostics, "\n"]);
        text
    }
}

/// The description, and in lower case what a `#` after it says of the result or the time.
fn split_directive(text: &str) -> (&str, String) {
    let marks = text.match_indices('#').filter(|(at, _)| !text[..*at].ends_with('\\'));
    let mut splits = marks.map(|(at, _)| (&text[..at], text[at + 1..].trim_start().to_lowercase()));
    let found = splits.find(|(_, rest)| ["skip", "todo", "time", "in "].iter().any(|word| rest.starts_with(word)));
    found.unwrap_or((text, String::new()))
}

fn plan(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?.split('#').next()?.trim().parse().ok()
}

fn level_at(levels: &mut Vec<Stream>, depth: usize) -> &mut Stream {
    if levels.len() <= depth {
        levels.resize_with(depth + 1, Stream::default);
    }
    &mut levels[depth]
}

/// Ends the levels below that depth, and gives the first of them.
fn close_below(levels: &mut Vec<Stream>, depth: usize) -> Option<Stream> {
    levels.truncate(depth + 2);
    if levels.len() == depth + 2 { levels.pop() } else { None }
}

/// Reads what Perl's harness kept of one file. A test's own message is only in the command's output.
pub(super) fn read_file(results: &mut Results, file: &str, text: &str) -> Result<(), String> {
    let mut stream = Stream::parse(text);
    for point in stream.points.iter_mut().filter(|point| point.outcome.is_red()) {
        let message = results.output.find(&format!("Failed test '{}'", point.name)).map(|at| &results.output[at..]);
        point.diagnostics.extend(message.unwrap_or_default().split_inclusive('\n').take(8));
    }
    stream.add_as_file(results, file);
    if stream.has_bailed { Err("it bailed out".into()) } else { Ok(()) }
}

/// Reads node-tap's output, in which each file is a subtest.
pub(super) fn read_files(launch: &Launch<'_>, results: &mut Results, folder: &str, text: &str) -> Result<(), String> {
    // Up to version 16, tap starts itself again under nyc, and that process prints past the hook.
    let text = if text.is_empty() { &sandbox::without_colour(&results.output) } else { text };
    let stream = Stream::parse(text);
    for point in &stream.points {
        let file = launch.place(&std::path::Path::new(folder).join(&point.name).to_string_lossy());
        point.inner.add_to(results, &file);
        if point.outcome.is_red() && (!point.inner.has_failure() || point.inner.why_incomplete().is_some()) {
            let output = format!("{}\n{}", point.diagnostics, clip(&results.output, OUTPUT_BYTES));
            results.add(file, Outcome::Broken, output);
        } else if point.inner.points.is_empty() {
            results.add(file, point.outcome, String::new());
        }
    }
    stream.why_incomplete().map_or(Ok(()), Err)
}

/// Takes the command's output as its report, if that is TAP. Says whether it is.
pub(super) fn read_output(launch: &Launch<'_>, results: &mut Results) -> bool {
    let stream = Stream::parse(&sandbox::without_colour(&results.output));
    let why_incomplete = stream.why_incomplete();
    // A command that succeeds with a fragment of TAP has only printed it.
    let is_fragment = why_incomplete.is_some() && (results.status == Some(0) || stream.planned.is_none());
    if stream.points.is_empty() || is_fragment {
        return false;
    }
    let declared = launch.tree.grep(&["*.bats"], "^[[:space:]]*@test .*");
    let script = only_file_of(launch).unwrap_or_default();
    for point in &stream.points {
        let is_declaration =
            |line: &str| ['"', '\''].iter().any(|quote| line.contains(&format!("{quote}{}{quote}", point.name)));
        // Tests of one name in several files cannot be told apart, so the first file stands for them all.
        let file = declared.iter().find(|(_, line)| is_declaration(line)).map(|(file, _)| file);
        point.add_to(results, file.unwrap_or(&script));
    }
    results.incomplete = why_incomplete;
    true
}

/// Finds the one file of the tree that the check names.
fn only_file_of(launch: &Launch<'_>) -> Option<String> {
    let words = simple_commands(launch.check).concat();
    let paths = words.iter().map(|word| workspace::paths::normalised(&format!("{}{word}", launch.folder())));
    let mut files = paths.filter(|path| launch.tree.has(path));
    files.next().filter(|_| files.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(text: &str) -> Vec<String> {
        let mut results = Results::default();
        Stream::parse(text).add_to(&mut results, "f");
        results.cases.iter().map(|(id, case)| format!("{id} {:?} {}", case.outcome, case.times)).collect()
    }

    #[test]
    fn points_become_tests_under_steady_names() {
        let cases: &[(&str, &[&str])] = &[
            ("ok 1 - a # time=3ms\nnot ok 2 b\nokay\n", &["f::a Passed 1", "f::b Failed 1"]),
            ("ok 1\nnot ok 2\nok\n", &["f::(unnamed) Failed 3"]),
            ("ok 1 a # SKIP why\nnot ok 2 b # TODO\n", &["f::a Skipped 0", "f::b Skipped 0"]),
            ("ok 1 - issue #3 \\# skip\n", &["f::issue #3 # skip Passed 1"]),
            ("not ok 1 - a\n  ---\n  out: |\n    ok 7 - quoted\n  ...\nok 2 b\n", &["f::a Failed 1", "f::b Passed 1"]),
            ("# Subtest: a\n    not ok 1 - equal\n    1..1\nnot ok 1 - a\n", &["f::a Failed 1"]),
            ("    # Subtest: b\n    ok 1 - b\nok 1 - a\n", &["f::a Passed 1", "f::a::b Passed 1"]),
            (
                "ok 1 - a {\n    ok 1 - b # skip\n}\nok 2 - c\n",
                &["f::a Passed 1", "f::a::b Skipped 0", "f::c Passed 1"],
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(outcomes(text), *expected, "{text}");
        }
    }

    #[test]
    fn a_stream_is_whole_only_if_it_keeps_its_plans() {
        for whole in ["1..1\nok\n", "ok\n1..1\n1..2\nok\nnot ok\n", "1..0 # SKIP\n"] {
            assert_eq!(Stream::parse(whole).why_incomplete(), None, "{whole}");
        }
        for partial in ["ok\n", "1..2\nok\n", "1..1\nok\nok\n", "1..1\nok\nBail out! no database\n", ""] {
            assert!(Stream::parse(partial).why_incomplete().is_some(), "{partial}");
        }
    }
}
