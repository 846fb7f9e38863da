//! Tells a test of behaviour from one that reads the source. Each version of the code is given the other's lines as
//! comments, so that both have the same text. A test of behaviour can still tell them apart.

use std::collections::HashSet;

use similar::{ChangeTag, TextDiff};
use syntax::{Language, Source};
use workspace::paths::file_name;

use super::scripts;
use crate::change::edits::{Edit, Edits, TestSource};

/// The words that a test needs to get at a program's text.
const READERS: &[&str] = &[
    "open(",
    "Open(",
    "read_text",
    "read_bytes",
    "getsource",
    "linecache",
    "__file__",
    "__doc__",
    "readFile",
    "ReadFile",
    "readString",
    "readAll",
    "read_to_string",
    "include_str",
    "include_bytes",
    "go:embed",
    "?raw",
    "String(",
    "`${",
    "grep ",
    "File.read",
    "file_get_contents",
];

/// Whether a line that the tests gain could read one of those files.
pub(super) fn may_read(edits: &Edits, tests: &[&str], files: &[&str]) -> bool {
    let reads = |line: &str| {
        READERS.iter().any(|sign| line.contains(sign))
            || (files.iter().any(|path| line.contains(file_name(path)))
                && !line.contains("require(")
                && !line.contains("from "))
    };
    tests.iter().filter_map(|path| edits.0.get(*path)).flat_map(Edit::added_lines).any(reads)
}

/// Python's compiled form has no comments, so a test that reads it is known by the names that it uses.
pub(super) fn reads_bytecode(test: &TestSource) -> bool {
    let uses_dis = test.body.windows(2).any(|pair| pair[0] == "dis" && pair[1] == ".");
    uses_dis || test.body.iter().any(|token| matches!(token.as_str(), "co_code" | "co_consts" | "co_names"))
}

/// `kept`, with the lines that only `other` has as comments: where they would stand, or else at the end.
pub(super) fn with_lines_of(path: &str, kept: &str, other: &str) -> String {
    let comment = |line: &str| {
        let code = line.trim_start_matches([' ', '\t']);
        let indent = &line[..line.len() - code.len()];
        let code = code.trim_end().trim_end_matches('\\');
        match Language::of(path) {
            Some(Language::Python) => format!("{indent}# {code}\n"),
            // C89 has no line comments.
            Some(Language::C) => format!("{indent}/* {} */\n", without_comment_marks(code)),
            _ => format!("{indent}// {code}\n"),
        }
    };
    let mut in_place = String::new();
    let mut at_end = format!("{kept}\n");
    for line in TextDiff::from_lines(other, kept).iter_all_changes() {
        if line.tag() == ChangeTag::Delete {
            in_place += &comment(line.value());
            at_end += &comment(line.value());
        } else {
            in_place += &line.to_string();
        }
    }
    let sources = Source::parse(path, kept).zip(Source::parse(path, in_place.as_str()));
    if sources.is_some_and(|(kept, commented)| kept.code() == commented.code()) { in_place } else { at_end }
}

/// `kept`, with the lines that only `other` has in one block that does nothing. They stand there letter for letter, so
/// even a search for a whole line finds them. A language with no known form of such a block gets none.
pub(super) fn with_block_of(path: &str, kept: &str, other: &str) -> String {
    let known: HashSet<&str> = kept.lines().collect();
    let lines: Vec<&str> = other.lines().filter(|line| !known.contains(line)).collect();
    let lines = lines.join("\n");
    let commented = || format!("{kept}\n/*\n{}\n*/\n", without_comment_marks(&lines));
    match scripts::extension(path, other) {
        "py" => format!("{kept}\nr'''\n{}\n'''\n", lines.replace("'''", "")),
        "rb" => format!("{kept}\n=begin\n{lines}\n=end\n"),
        "pl" | "pm" => format!("{kept}\n=pod\n\n{lines}\n\n=cut\n"),
        "lua" => format!("{kept}\n--[====[\n{lines}\n]====]\n"),
        "sh" => {
            // The block is a command, and the last command of a script gives its exit status.
            let first_line =
                kept.split_inclusive('\n').next().filter(|line| line.starts_with("#!")).unwrap_or_default();
            format!("{first_line}: <<'OTHER_VERSION'\n{lines}\nOTHER_VERSION\n{}", &kept[first_line.len()..])
        }
        "php" if !kept.trim_end().ends_with("?>") => commented(),
        "kt" | "cs" | "swift" | "scala" | "groovy" | "dart" => commented(),
        _ if Language::of(path).is_some() => commented(),
        _ => kept.to_owned(),
    }
}

fn without_comment_marks(text: &str) -> String {
    text.replace("*/", "* /").replace("/*", "/ *")
}

#[cfg(test)]
mod tests {
    use super::with_lines_of;

    #[test]
    fn the_other_versions_lines_become_comments_and_never_part_of_a_string() {
        let old = "def add(a, b):\n    return a - b\n";
        let commented = with_lines_of("a.py", old, &old.replace('-', "+"));
        assert_eq!(commented, "def add(a, b):\n    # return a + b\n    return a - b\n");
        let old = "HELP = '''\none\n'''\n";
        assert_eq!(with_lines_of("a.py", old, &old.replace("one", "two")), format!("{old}\n# two\n"));
    }
}
