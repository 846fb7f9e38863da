//! Reduces a diff to what is measured and reviewed, without the details that would show which tool wrote it.

use repo::diff::{self, FileDiff, LineKind};

use crate::trees::is_test_side;

pub(crate) struct FilePatch {
    pub path: String,
    /// The numbers of the new lines.
    pub added: Vec<usize>,
    pub removed: usize,
    /// The hunks, each after a bare `@@`.
    pub text: String,
}

impl FilePatch {
    fn of(file: FileDiff<'_>) -> Self {
        let mut text = String::new();
        for hunk in &file.hunks {
            text += "@@\n";
            for line in hunk.body.lines() {
                text += if line.is_empty() { " " } else { line };
                text += "\n";
            }
        }
        let added = file.lines().filter(|line| line.kind == LineKind::Added).map(|line| line.number as usize).collect();
        Self { added, removed: file.count(LineKind::Removed), text, path: file.path }
    }
}

/// The files whose text changes, sorted by path.
pub(crate) fn parse(patch: &str) -> Vec<FilePatch> {
    let files = diff::parse(patch).into_iter().filter(|file| !file.path.is_empty() && !file.hunks.is_empty());
    let mut files: Vec<_> = files.map(FilePatch::of).collect();
    files.sort_by(|one, other| one.path.cmp(&other.path));
    files
}

/// The code, or the tests if there is nothing else. An agent may add tests, where a reference keeps its own hidden.
pub(crate) fn main_files(patch: &str) -> Vec<FilePatch> {
    let (tests, code): (Vec<_>, Vec<_>) = parse(patch).into_iter().partition(|file| is_test_side(&file.path));
    if code.is_empty() { tests } else { code }
}

/// The number of lines that are added and removed.
pub(crate) fn size(patch: &str) -> usize {
    main_files(patch).iter().map(|file| file.added.len() + file.removed).sum()
}

/// The patch as reviewers see it.
pub(crate) fn anonymous(patch: &str) -> String {
    main_files(patch).iter().fold(String::new(), |all, file| format!("{all}=== {}\n{}", file.path, file.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "--- a/q.sql\n+++ b/q.sql\n@@ -4,3 +4,3 @@\n a\n\n--- old\n+++ new\n";

    #[test]
    fn lines_that_look_like_headers_are_lines() {
        let files = parse(&format!("{CODE}--- a/z z.py\t\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n"));
        let found: Vec<_> =
            files.iter().map(|file| (file.path.as_str(), file.added.as_slice(), file.removed)).collect();
        assert_eq!(found, [("q.sql", &[6][..], 1), ("z z.py", &[][..], 1)]);
    }

    #[test]
    fn the_same_change_looks_the_same_whoever_wrote_it_down() {
        let tests = "--- /dev/null\n+++ b/tests/test_q.py\n@@ -0,0 +1 @@\n+pass\n";
        let of_git = format!("diff --git a/q.sql b/q.sql\nindex 1..2 100644\n{}", CODE.replace("\n\n", "\n \n"));
        assert_eq!(anonymous(&(of_git.replace("3 @@", "3 @@ select") + tests)), anonymous(CODE));
        assert_eq!((size(&format!("{CODE}{tests}")), size(tests)), (2, 1));
    }
}
