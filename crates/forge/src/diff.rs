//! Reads a unified diff, as far as placing comments and finding added lines need.

use std::ops::Range;

/// The file before a change, or after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

#[derive(Debug)]
pub(crate) struct Hunk<'a> {
    /// The new path, or the old one of a file that was deleted.
    pub path: String,
    old: Range<u32>,
    new: Range<u32>,
    /// With their numbers in the new file.
    pub added: Vec<(u32, &'a str)>,
}

impl Hunk<'_> {
    pub fn shows(&self, side: Side, line: u32) -> bool {
        match side {
            Side::Old => self.old.contains(&line),
            Side::New => self.new.contains(&line),
        }
    }
}

/// `path` is for hunks that have no file header, as GitHub gives them. Lines are counted, so that content that looks
/// like a header is not taken for one.
pub(crate) fn hunks<'a>(diff: &'a str, path: &str) -> Vec<Hunk<'a>> {
    let mut path = path.to_owned();
    let mut hunks = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("--- ").or(line.strip_prefix("+++ ")).filter(|&it| it != "/dev/null") {
            path = file_name(name);
        }
        let Some((mut old, mut new)) = ranges(line) else { continue };
        let mut hunk = Hunk { path: path.clone(), old: old.clone(), new: new.clone(), added: Vec::new() };
        let is_content = |line: &&str| line.is_empty() || line.starts_with([' ', '+', '-', '\\']);
        while !(old.is_empty() && new.is_empty())
            && let Some(line) = lines.next_if(is_content)
        {
            match line.bytes().next() {
                Some(b'+') => hunk.added.extend(new.next().map(|number| (number, &line[1..]))),
                Some(b'-') => _ = old.next(),
                Some(b'\\') => {}
                _ => _ = (old.next(), new.next()),
            }
        }
        hunks.push(hunk);
    }
    hunks
}

fn ranges(header: &str) -> Option<(Range<u32>, Range<u32>)> {
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: u32 = start.parse().ok()?;
        Some(start..start.checked_add(count.parse().ok()?)?)
    };
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some((range(old)?, range(new)?))
}

fn file_name(written: &str) -> String {
    let written = written.split('\t').next().unwrap_or(written);
    let name =
        written.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map_or_else(|| written.to_owned(), unquote);
    name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(&name).to_owned()
}

/// Git quotes unusual names as C does.
fn unquote(quoted: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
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
