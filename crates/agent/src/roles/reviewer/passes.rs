//! Cuts a diff that is too large for one reading into parts, so that the reviewer sees every hunk of it.

use std::borrow::Cow;

use protocol::text::clip;

/// A longer line is cut into pieces, so that any piece fits into any part.
const PIECE_BYTES: usize = 1000;
/// The diff of a file of data is clipped to this. It does not depend on the model, which `resume` may change.
const DATA_BYTES: usize = 8000;
const DATA_ENDINGS: &[&str] = &[
    ".lock",
    "-lock.json",
    "-lock.yaml",
    "go.sum",
    ".snap",
    ".ambr",
    ".golden",
    ".csv",
    ".tsv",
    ".jsonl",
    ".svg",
    ".map",
];

/// A line of a diff, with the headings under which it stands.
struct Piece<'a> {
    file: &'a str,
    hunk: &'a str,
    text: &'a str,
}

/// The part of a diff that the reviewer has yet to read.
pub(super) struct Unread<'a> {
    pieces: Vec<Piece<'a>>,
}

/// Each file's part of the diff, with those of lock files, snapshots and tables clipped.
pub(super) fn files(diff: &str) -> Vec<Cow<'_, str>> {
    let mut starts: Vec<usize> = diff.match_indices("\ndiff --git ").map(|(at, _)| at + 1).collect();
    starts.insert(0, 0);
    starts.push(diff.len());
    let parts = starts.windows(2).map(|ends| &diff[ends[0]..ends[1]]);
    let is_data = |part: &str| DATA_ENDINGS.iter().any(|ending| path(part).ends_with(ending));
    parts.map(|part| if is_data(part) { clip(part, DATA_BYTES) } else { part.into() }).collect()
}

/// The path in the first line of one file's diff.
pub(super) fn path(file: &str) -> &str {
    let names = file.lines().next().unwrap_or_default();
    names.rsplit_once(" b/").map_or(names, |(_, path)| path).trim_end_matches('"')
}

impl<'a> Unread<'a> {
    pub fn new(files: &'a [Cow<'_, str>]) -> Self {
        let mut pieces = Vec::new();
        for text in files {
            let (file, hunks) = text.split_at(text.find("\n@@ ").map_or(text.len(), |at| at + 1));
            let mut hunk = "";
            if hunks.is_empty() {
                pieces.push(Piece { file, hunk, text: "" });
            }
            for mut line in hunks.split_inclusive('\n') {
                if line.starts_with("@@ ") {
                    hunk = line;
                    continue;
                }
                while !line.is_empty() {
                    let (text, rest) = line.split_at(line.floor_char_boundary(PIECE_BYTES));
                    pieces.push(Piece { file, hunk, text });
                    line = rest;
                }
            }
        }
        Self { pieces }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The next part, of about `room` bytes. It ends with a hunk, unless that would leave it half empty.
    pub fn take(&mut self, room: usize) -> String {
        let fitting = self.most_pieces(room, |part| part.len() <= room).max(1).min(self.pieces.len());
        let ends_hunk = |count: &usize| {
            let last = &self.pieces[count - 1];
            self.pieces.get(*count).is_none_or(|next| next.file != last.file || next.hunk != last.hunk)
        };
        let count = (fitting / 2 + 1..=fitting).rev().find(ends_hunk).unwrap_or(fitting);
        let part = self.text(count);
        self.pieces.drain(..count);
        part
    }

    /// Passes over what a stored conversation opened with. Its model may have had another room than today's.
    pub fn skip_shown_in(&mut self, opening: &str) {
        let count = self.most_pieces(opening.len(), |part| opening.contains(part.trim_end()));
        self.pieces.drain(..count);
    }

    /// The largest number of pieces whose text is acceptable. None is empty, so that is at most `bytes`.
    fn most_pieces(&self, bytes: usize, is_acceptable: impl Fn(&str) -> bool) -> usize {
        let counts: Vec<usize> = (1..=self.pieces.len().min(bytes)).collect();
        counts.partition_point(|count| is_acceptable(&self.text(*count)))
    }

    /// A part that starts within a file or a hunk repeats their headings.
    fn text(&self, count: usize) -> String {
        let mut text = String::new();
        let mut last: Option<&Piece<'_>> = None;
        for piece in &self.pieces[..count] {
            let starts_file = last.is_none_or(|last| last.file != piece.file);
            if starts_file {
                text += piece.file;
            }
            if starts_file || last.is_some_and(|last| last.hunk != piece.hunk) {
                text += piece.hunk;
            }
            text += piece.text;
            last = Some(piece);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, lines: usize) -> String {
        let added: Vec<String> = (0..lines).map(|number| format!("+{path} line {number};\n")).collect();
        format!("diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{lines} @@\n{}", added.concat())
    }

    fn parts(unread: &mut Unread<'_>, room: usize) -> Vec<String> {
        std::iter::from_fn(|| (!unread.is_empty()).then(|| unread.take(room))).collect()
    }

    #[test]
    fn a_diff_that_fits_is_one_part_as_it_is() {
        let diff = file("a.py", 3) + "diff --git a/b.png b/b.png\nBinary files differ\n" + &file("c.py", 2);
        assert_eq!(parts(&mut Unread::new(&files(&diff)), 4000), [diff.as_str()]);
    }

    #[test]
    fn every_line_of_code_is_in_exactly_one_part_under_its_files_name() {
        let diff = file("a.py", 900) + &file("Cargo.lock", 5000) + &file("b.py", 900);
        let parts = parts(&mut Unread::new(&files(&diff)), 4000);
        assert!((9..20).contains(&parts.len()), "{}", parts.len());
        assert!(parts.iter().all(|part| part.len() <= 4000 && part.starts_with("diff --git ")));
        for line in diff.lines().filter(|line| line.contains(".py line")) {
            assert_eq!(parts.iter().filter(|part| part.contains(line)).count(), 1, "{line}");
        }
    }

    #[test]
    fn a_review_that_is_resumed_with_more_room_goes_on_where_it_was() {
        let diff = file("a.py", 900);
        let files = files(&diff);
        let mut interrupted = Unread::new(&files);
        let opening = format!("## The change\n{}", interrupted.take(4000).trim_end());
        let mut resumed = Unread::new(&files);
        resumed.skip_shown_in(&opening);
        assert_eq!(parts(&mut resumed, 40_000), parts(&mut interrupted, 40_000));
    }
}
