//! Reads a unified diff into its files, without what tells one author's from another's.

use crate::trees::is_test_side;

#[derive(Default)]
pub(crate) struct FilePatch {
    pub path: String,
    /// The numbers of the new lines.
    pub added: Vec<usize>,
    pub removed: usize,
    /// The hunks, each after a bare `@@`.
    pub text: String,
}

pub(crate) fn parse(patch: &str) -> Vec<FilePatch> {
    let mut files = Vec::<FilePatch>::new();
    let mut old_path = "";
    // What the hunk under way still owes, which tells `--- x` as a removed line from a header.
    let mut old = 0_usize;
    let mut new = 0_usize;
    let mut at = 0;
    for line in patch.lines() {
        if let Some(file) = files.last_mut().filter(|_| old > 0 || new > 0) {
            let is_old = !line.starts_with(['+', '\\']);
            let is_new = !line.starts_with(['-', '\\']);
            if is_new && !is_old {
                file.added.push(at);
            }
            file.removed += usize::from(is_old && !is_new);
            file.text += &format!("{}\n", if line.is_empty() { " " } else { line });
            old = old.saturating_sub(is_old.into());
            new = new.saturating_sub(is_new.into());
            at = at.saturating_add(is_new.into());
        } else if let Some(name) = line.strip_prefix("--- ") {
            old_path = name;
        } else if let Some(name) = line.strip_prefix("+++ ") {
            let name = if name == "/dev/null" { old_path } else { name };
            let name = name.split('\t').next().unwrap_or(name).trim_matches('"');
            files.push(FilePatch { path: name.split_once('/').map_or(name, |it| it.1).into(), ..FilePatch::default() });
        } else if let (Some(file), Some(ranges)) = (files.last_mut(), ranges(line)) {
            [(_, old), (at, new)] = ranges;
            file.text += "@@\n";
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

/// The start and the length of each side of a hunk.
fn ranges(line: &str) -> Option<[(usize, usize); 2]> {
    let range = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        start.parse().ok().zip(length.parse().ok())
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some([range(old)?, range(new)?])
}

/// The code, or the tests if there is nothing else. An agent may add tests, where a reference keeps its own hidden.
pub(crate) fn substance(patch: &str) -> Vec<FilePatch> {
    let (tests, code): (Vec<_>, Vec<_>) = parse(patch).into_iter().partition(|it| is_test_side(&it.path));
    if code.is_empty() { tests } else { code }
}

/// In lines, added and removed.
pub(crate) fn size(patch: &str) -> usize {
    substance(patch).iter().map(|it| it.added.len() + it.removed).sum()
}

/// As reviewers see it.
pub(crate) fn anonymous(patch: &str) -> String {
    substance(patch).iter().fold(String::new(), |all, it| format!("{all}=== {}\n{}", it.path, it.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "--- a/q.sql\n+++ b/q.sql\n@@ -4,3 +4,3 @@\n a\n\n--- old\n+++ new\n";

    #[test]
    fn lines_that_look_like_headers_are_lines() {
        let files = parse(&format!("{CODE}--- a/z z.py\t\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n"));
        let found: Vec<_> = files.iter().map(|it| (it.path.as_str(), it.added.as_slice(), it.removed)).collect();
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
