//! Tells from its lines whether an edit to the tests could assert anything. When in doubt, it could.

use protocol::text::words;
use workspace::paths::file_name;

use crate::change::edits::Edit;
use crate::change::file_kind::FileKind;

const ASSERTING_PARTS: &[&str] =
    &["assert", "expect", "check", "verify", "should", "equal", "fail", "throw", "raise", "panic", "abort", "cmp"];
const ASSERTING_WORDS: &[&str] = &["if", "unless", "case", "test", "diff", "grep", "exit", "die", "eq", "ok", "is"];
const OPERATORS: &[&str] = &["==", "!=", "||", " | ", "[ ", " < ", " <= ", " >= "];
/// A line that starts with one of these calls no helper of the tests by that.
const PLAIN_STARTS: &[&str] = &[
    "int", "void", "char", "static", "extern", "return", "const", "let", "var", "def", "include", "import", "from",
    "printf", "puts", "print", "echo", "console",
];

pub(super) fn may_assert(edit: &Edit) -> bool {
    let path = &edit.after.path;
    let old_text = edit.before.text.as_deref().unwrap_or_default();
    let is_script = edit.after.text.as_deref().is_some_and(|text| text.starts_with("#!"));
    // An expected output is an assertion in itself.
    let is_data = FileKind::of(path) == FileKind::Other && !is_script && file_name(path) != "Makefile";
    is_data || edit.added_lines().into_iter().any(|line| line_may_assert(line.trim(), old_text))
}

fn line_may_assert(line: &str, old_text: &str) -> bool {
    if ["#", "//", "/*"].iter().any(|mark| line.starts_with(mark)) {
        return false;
    }
    let lower = line.to_lowercase();
    let first = words(line).next().unwrap_or_default();
    let may_call_helper = !PLAIN_STARTS.contains(&first) && words(old_text).any(|word| word == first);
    let is_row_of_table = line.ends_with(',');
    let returns_a_result = line.split_once("return ").is_some_and(|(_, value)| !value.starts_with("0;"));
    may_call_helper
        || is_row_of_table
        || returns_a_result
        || ASSERTING_PARTS.iter().any(|part| lower.contains(part))
        || words(&lower).any(|word| ASSERTING_WORDS.contains(&word))
        || OPERATORS.iter().any(|operator| line.contains(operator))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_that_only_names_something_asserts_nothing() {
        let may_assert = |line| super::line_may_assert(line, "int main(void) { same(one(), 1); return 0; }");
        for line in ["two(2);", "(void)LIMIT;", "int n = two(2);", "two 2 >/dev/null", "return 0;", "// check it"] {
            assert!(!may_assert(line), "{line}");
        }
        for line in ["same(two(2), 4);", "assert(two(2));", "{TWO, 4},", "[ $(two 2) = 4 ]", "return two(0);"] {
            assert!(may_assert(line), "{line}");
        }
    }
}
