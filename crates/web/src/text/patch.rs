//! Reads git's unified diff into files and numbered lines.

#[derive(Debug, Default)]
pub struct File<'a> {
    pub path: String,
    /// Such as `new`, `deleted` or `binary`.
    pub remark: Option<&'static str>,
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub kind: Kind,
    /// In the old file for a removed line, and otherwise in the new.
    pub number: usize,
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Hunk,
    Same,
    Added,
    Removed,
}

impl File<'_> {
    pub fn count(&self, kind: Kind) -> usize {
        self.lines.iter().filter(|line| line.kind == kind).count()
    }
}

/// Renames are off, so the header names the same path twice, as `a/PATH b/PATH`.
fn path_in(header: &str) -> String {
    let first = header.get(..header.len() / 2).unwrap_or(header).trim_matches('"');
    first.strip_prefix("a/").unwrap_or(first).to_owned()
}

pub fn read(patch: &str) -> Vec<File<'_>> {
    let mut files = Vec::<File<'_>>::new();
    let mut old = 0;
    let mut new = 0;
    for line in patch.lines() {
        if let Some(header) = line.strip_prefix("diff --git ") {
            files.push(File { path: path_in(header), ..File::default() });
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let next = |number: &mut usize| std::mem::replace(number, number.saturating_add(1));
        let (kind, number, text) = match line.split_at_checked(1) {
            Some(("@", _)) => {
                let start = |sign| line.split_once(sign)?.1.split([',', ' ']).next()?.parse().ok();
                old = start('-').unwrap_or(0);
                new = start('+').unwrap_or(0);
                (Kind::Hunk, new, line)
            }
            _ if file.lines.is_empty() => {
                let remarks =
                    [("new file", "new"), ("deleted", "deleted"), ("Binary", "binary"), ("new mode", "mode changed")];
                file.remark = remarks.iter().find(|(sign, _)| line.starts_with(sign)).map(|it| it.1).or(file.remark);
                continue;
            }
            Some(("+", text)) => (Kind::Added, next(&mut new), text),
            Some(("-", text)) => (Kind::Removed, next(&mut old), text),
            Some((" ", text)) => {
                next(&mut old);
                (Kind::Same, next(&mut new), text)
            }
            _ => continue,
        };
        file.lines.push(Line { kind, number, text });
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "diff --git a/my é.py b/my é.py\nindex 1..2\n--- a/my é.py\n+++ b/my é.py\n@@ -7,2 +9,2 @@ def f\n same\n\
                         --- dashes\n+++ pluses\n\\ No newline at end of file\ndiff --git a/a.png b/a.png\nBinary files differ\n";

    #[test]
    fn lines_are_numbered_and_none_is_taken_for_a_header() {
        let files = read(PATCH);
        let lines: Vec<_> = files[0].lines[1..].iter().map(|it| (it.kind, it.number, it.text)).collect();
        assert_eq!(lines, [(Kind::Same, 9, "same"), (Kind::Removed, 8, "-- dashes"), (Kind::Added, 10, "++ pluses")]);
        assert_eq!((&*files[0].path, files[1].remark), ("my é.py", Some("binary")));
    }

    #[test]
    fn a_damaged_patch_is_read_as_far_as_it_goes() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let damaged: String = PATCH.chars().filter(|_| random.u8(..20) > 0).collect();
            assert_eq!(read(&damaged).len(), damaged.lines().filter(|it| it.starts_with("diff --git ")).count());
        }
    }
}
