//! The one reader of unified diffs that a program wrote. [`crate::edit`] has a forgiving one for those of models.
//!
//! Reading never fails. A diff may have been clipped, or be one file's bare hunks as GitHub sends them, and the search
//! for secrets must see every added line of whatever it is given. The libraries for this refuse such input.

use std::ops::Range;

use crate::ChangeKind;

const GIT_HEADER: &str = "diff --git ";
const NO_FILE: &str = "/dev/null";

/// One file's part of a diff.
#[derive(Debug)]
pub struct FileDiff<'a> {
    /// The new path, or the old one of a deleted file. Hunks that have no file header have an empty path.
    pub path: String,
    pub kind: ChangeKind,
    pub is_binary: bool,
    pub has_new_mode: bool,
    /// The whole part, which is `header` followed by the `text` of each hunk.
    pub text: &'a str,
    pub header: &'a str,
    pub hunks: Vec<Hunk<'a>>,
}

#[derive(Debug)]
pub struct Hunk<'a> {
    /// The numbers of the lines that the hunk covers in the old file, from 1.
    pub old: Range<u32>,
    pub new: Range<u32>,
    /// Everything from the `@@` line to the next hunk or file.
    pub text: &'a str,
    /// The `@@` line, with its line end.
    pub header: &'a str,
    /// The text after the header, as far as the header's counts reach.
    pub body: &'a str,
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    pub kind: LineKind,
    /// The number in the old file for a removed line, and otherwise in the new one.
    pub number: u32,
    /// The line without its sign and its line end.
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

impl<'a> FileDiff<'a> {
    pub fn lines(&self) -> impl Iterator<Item = &Line<'a>> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    pub fn count(&self, kind: LineKind) -> usize {
        self.lines().filter(|line| line.kind == kind).count()
    }
}

/// Reads every file of a diff. Text before the first file, such as a commit message, is skipped.
pub fn parse(diff: &str) -> Vec<FileDiff<'_>> {
    let mut reader = Reader { rest: diff };
    let mut files = Vec::new();
    reader.skip_to_boundary();
    while !reader.rest.is_empty() {
        files.push(reader.file());
    }
    files
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn file(&mut self) -> FileDiff<'a> {
        let start = self.rest;
        if self.rest.starts_with(GIT_HEADER) {
            self.next_line();
            self.skip_to_boundary();
        }
        if self.is_at_file_names() {
            self.next_line();
            self.next_line();
            self.skip_to_boundary();
        }
        let header = self.read_since(start);
        let hunks = std::iter::from_fn(|| self.hunk()).collect();
        let has_line = |prefix| header_field(header, prefix).is_some();
        let kind = if has_line("new file mode ") || has_line("--- /dev/null") {
            ChangeKind::Added
        } else if has_line("deleted file mode ") || has_line("+++ /dev/null") {
            ChangeKind::Deleted
        } else {
            ChangeKind::Modified
        };
        FileDiff {
            path: path_in(header).unwrap_or_default(),
            kind,
            is_binary: has_line("Binary files ") || has_line("GIT binary patch"),
            has_new_mode: has_line("new mode "),
            text: self.read_since(start),
            header,
            hunks,
        }
    }

    fn hunk(&mut self) -> Option<Hunk<'a>> {
        let start = self.rest;
        let (old, new) = hunk_ranges(self.peek_line())?;
        self.next_line();
        let header = self.read_since(start);
        let body_start = self.rest;
        let lines = self.hunk_lines(old.clone(), new.clone());
        let body = self.read_since(body_start);
        self.skip_to_boundary();
        Some(Hunk { old, new, text: self.read_since(start), header, body, lines })
    }

    /// Lines are counted, so that content which looks like a header is not taken for one.
    fn hunk_lines(&mut self, mut old: Range<u32>, mut new: Range<u32>) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        while !(self.rest.is_empty() || old.is_empty() && new.is_empty()) {
            let line = self.peek_line();
            let (kind, number) = match line.bytes().next() {
                Some(b'+') => (LineKind::Added, new.next()),
                Some(b'-') => (LineKind::Removed, old.next()),
                // Editors strip the space from an empty line of context.
                Some(b' ') | None => {
                    old.next();
                    (LineKind::Context, new.next())
                }
                // "\ No newline at end of file" is a line of neither file.
                Some(b'\\') => (LineKind::Context, None),
                Some(_) => break,
            };
            if let Some(number) = number {
                lines.push(Line { kind, number, text: line.get(1..).unwrap_or_default() });
            }
            self.next_line();
        }
        lines
    }

    /// Goes on to the next line that starts a file or a hunk, or to the end.
    fn skip_to_boundary(&mut self) {
        while !(self.rest.is_empty()
            || self.rest.starts_with(GIT_HEADER)
            || self.is_at_file_names()
            || hunk_ranges(self.peek_line()).is_some())
        {
            self.next_line();
        }
    }

    fn is_at_file_names(&self) -> bool {
        self.rest.starts_with("--- ") && self.rest.lines().nth(1).is_some_and(|line| line.starts_with("+++ "))
    }

    fn peek_line(&self) -> &'a str {
        self.rest.lines().next().unwrap_or_default()
    }

    fn next_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
    }

    fn read_since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }
}

/// The old and the new lines that a hunk's header announces.
fn hunk_ranges(header: &str) -> Option<(Range<u32>, Range<u32>)> {
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: u32 = start.parse().ok()?;
        Some(start..start.checked_add(count.parse().ok()?)?)
    };
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some((range(old)?, range(new)?))
}

fn header_field<'a>(header: &'a str, prefix: &str) -> Option<&'a str> {
    header.lines().find_map(|line| line.strip_prefix(prefix))
}

fn path_in(header: &str) -> Option<String> {
    if let Some(path) = header_field(header, "rename to ").or_else(|| header_field(header, "copy to ")) {
        return Some(unquote(path));
    }
    // A tab ends a name, and a time may follow it.
    let name = |prefix| header_field(header, prefix)?.split('\t').next().filter(|&name| name != NO_FILE);
    // A file that was not renamed has the same name in both halves of git's header.
    let name_in_git_header = || header_field(header, GIT_HEADER).and_then(|names| names.get(..names.len() / 2));
    let name = unquote(name("+++ ").or_else(|| name("--- ")).or_else(name_in_git_header)?);
    // The first folder is the prefix `a/` or `b/`.
    Some(name.split_once('/').map_or(name.as_str(), |(_, path)| path).to_owned())
}

/// Git quotes unusual names as C does.
fn unquote(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else { return name.to_owned() };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
