//! Works out which functions of a Python project some edits change.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use syntax::Language;
use workspace::paths::file_name;

use super::Site;
use crate::change::edits::{Edit, Edits, TestSource, Version};
use crate::change::file_kind::FileKind;
use crate::change::related::holds_tests;

#[derive(Default)]
pub(super) struct Impact {
    /// The lines that the changed functions had, by file.
    old_lines: HashMap<String, Vec<RangeInclusive<usize>>>,
    /// The changed functions, each by its file and its name.
    functions: HashSet<(String, String)>,
    /// A new function may override any that has its name.
    new_names: HashSet<String>,
    documents: HashSet<String>,
    /// The tests that are new, edited or gone, and the test files in which more than functions changed.
    pub edited_tests: Vec<String>,
    /// Whether something changed that a test may depend on without executing it, such as a constant or a setting.
    pub is_unbounded: bool,
}

impl Impact {
    pub fn of(edits: &Edits) -> Self {
        let mut impact = Self::default();
        for (path, edit) in &edits.0 {
            if FileKind::of(path) == FileKind::Prose {
                impact.documents.insert(path.clone());
            } else if Language::of(path) == Some(Language::Python) {
                impact.add_source(path, edit);
            } else {
                impact.is_unbounded = true;
            }
        }
        impact
    }

    /// The site must be from a run on the files as they were before the edits.
    pub fn changes(&self, site: &Site) -> bool {
        let mut old_lines = self.old_lines.get(&site.path).into_iter().flatten();
        old_lines.any(|lines| lines.contains(&site.line)) || self.changes_by_name(site)
    }

    /// The site may be from a run on any version of the files.
    pub fn changes_by_name(&self, site: &Site) -> bool {
        self.documents.contains(&site.path)
            || self.new_names.contains(&site.name)
            || self.functions.contains(&(site.path.clone(), site.name.clone()))
    }

    fn add_source(&mut self, path: &str, edit: &Edit) {
        let name = file_name(path);
        let has_tests = |version: &Version| !version.tests().is_empty();
        let is_named_so = holds_tests(path) && (name.starts_with("test") || name.contains("_test"));
        let is_test_file = is_named_so || (holds_tests(path) && (has_tests(&edit.before) || has_tests(&edit.after)));
        let is_new = edit.before.text.is_none();
        let mut changes_more = !keeps_top_level(edit);
        for old in changed_functions(&edit.before, &edit.after) {
            self.old_lines.entry(path.to_owned()).or_default().push(old.lines.clone());
            self.functions.insert((path.to_owned(), old.name.clone()));
            // A decorator or a default value runs when the file is loaded.
            changes_more |= !old.is_test && same_named(&edit.after, old).is_none_or(|new| header(new) != header(old));
        }
        for new in changed_functions(&edit.after, &edit.before) {
            if !new.is_test && same_named(&edit.before, new).is_none() {
                self.new_names.insert(new.name.clone());
                changes_more |=
                    new.name.starts_with("__") || new.name.starts_with("pytest_") || header(new).contains(&"@".into());
            }
        }
        if is_test_file && changes_more {
            self.edited_tests.push(path.to_owned());
        } else {
            let functions =
                changed_functions(&edit.before, &edit.after).chain(changed_functions(&edit.after, &edit.before));
            self.edited_tests
                .extend(functions.filter(|function| function.is_test).map(|test| format!("{path}::{}", test.name)));
        }
        // No old test can use a new module unless some other file changes too, or the runner loads it by itself.
        let is_unused = is_new && !matches!(name, "conftest.py" | "__init__.py");
        self.is_unbounded |= changes_more && !is_test_file && !is_unused;
        // A project may have any names for its test files.
        if changes_more && !is_test_file && has_tests(&edit.after) {
            self.edited_tests.push(path.to_owned());
        }
    }
}

fn changed_functions<'a>(version: &'a Version, other: &'a Version) -> impl Iterator<Item = &'a TestSource> {
    let all = version.functions().values().flatten();
    all.filter(|function| !other.functions().get(&function.name).is_some_and(|others| others.contains(function)))
}

fn same_named<'a>(version: &'a Version, function: &TestSource) -> Option<&'a TestSource> {
    version.functions().get(&function.name)?.iter().find(|other| other.scope == function.scope)
}

fn header(function: &TestSource) -> &[String] {
    &function.tokens[..function.tokens.len().saturating_sub(function.body.len())]
}

/// Whether the code outside the file's functions is as it was, but for further imports.
fn keeps_top_level(edit: &Edit) -> bool {
    let [Some((old_imports, old)), Some((new_imports, new))] = [&edit.before, &edit.after].map(top_level) else {
        return false;
    };
    // A name may be added to an import, so imports are compared word by word.
    old == new && old_imports.is_subset(&new_imports)
}

/// The words of a file's imports, and the other tokens outside its functions.
fn top_level(version: &Version) -> Option<(HashSet<&str>, Vec<&str>)> {
    let source = version.source()?;
    let imports = source.imports();
    let mut skipped: Vec<_> =
        source.functions().into_iter().map(|function| function.whole).chain(imports.clone()).collect();
    skipped.sort_by_key(|range| range.start);
    let mut tokens = Vec::new();
    let mut at = 0;
    let end = source.text().len();
    for range in skipped.into_iter().chain(std::iter::once(end..end)) {
        if range.start > at {
            tokens.extend(source.tokens(at..range.start));
        }
        at = at.max(range.end);
    }
    Some((imports.into_iter().flat_map(|range| source.tokens(range)).collect(), tokens))
}

#[cfg(test)]
mod tests {
    use super::{Edits, Impact, Site};

    const CODE: &str =
        "import os\nLIMIT = 1\n\ndef f(a=1):\n    return a\n\nclass A:\n    def g(self):\n        return 2\n";

    fn impact(path: &str, after: &str) -> Impact {
        let edits: Edits = [(path.to_owned(), Some(CODE.to_owned()), Some(after.to_owned()))].into_iter().collect();
        Impact::of(&edits)
    }

    #[test]
    fn an_edit_to_a_body_affects_only_that_function_and_those_within_it() {
        let impact = impact("a.py", &CODE.replace("return 2", "return 3").replace("import os", "import os, sys"));
        let changes = |line, name: &str| impact.changes(&Site { path: "a.py".into(), line, name: name.into() });
        assert_eq!([changes(4, "f"), changes(8, "g"), changes(9, "<lambda>")], [false, true, true]);
        assert!(!impact.is_unbounded);
    }

    #[test]
    fn whatever_takes_effect_without_a_call_is_unbounded() {
        for (old, new) in [
            ("LIMIT = 1", "LIMIT = 2"),
            ("a=1", "a=2"),
            ("def f", "@cache\ndef f"),
            ("class A", "class A(B)"),
            ("import os", "import sys"),
            ("    def g", "    def __eq__(self, other):\n        return True\n    def g"),
        ] {
            assert!(impact("a.py", &CODE.replace(old, new)).is_unbounded, "{new}");
        }
        assert!(impact("a.json", "{}").is_unbounded);
    }
}
