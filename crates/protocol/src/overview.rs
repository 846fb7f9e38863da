//! A judgement's alarms and files, arranged for reading. Every front end shows the same arrangement.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use crate::alarm::MAX_NAMES;
use crate::text::{count, some_of};
use crate::{Alarm, ChangedFile, Excerpt, Reach};

/// Of the files that need no attention, only this many are named.
const MAX_QUIET_FILES: usize = 8;

/// All that a person must see of one alarm. An approval covers every test in it, so none is left out.
pub struct AlarmItem<'a> {
    pub alarm: &'a Alarm,
    pub heading: String,
    /// One line for each file, with the tests that neither the heading nor an excerpt names.
    pub tests: Vec<String>,
    pub excerpts: Vec<Excerpt>,
    /// The titles of the excerpts that an earlier item shows.
    pub shown_above: Vec<String>,
}

impl<'a> AlarmItem<'a> {
    /// The open alarms come first.
    pub fn list(alarms: &'a [Alarm]) -> Vec<Self> {
        let mut alarms: Vec<&Alarm> = alarms.iter().collect();
        alarms.sort_by_key(|alarm| alarm.waiver.is_some());
        let mut seen = HashSet::new();
        let mut items = Vec::new();
        for alarm in alarms {
            let all = alarm.own_excerpts();
            let tests = unnamed_tests(alarm, &all);
            let (excerpts, repeated): (Vec<_>, Vec<_>) =
                all.into_iter().partition(|excerpt| seen.insert((excerpt.title(), excerpt.diff.clone())));
            let heading = if alarm.tests.len() <= MAX_NAMES { alarm.to_string() } else { alarm.statement() };
            let shown_above = repeated.iter().map(Excerpt::title).collect();
            items.push(Self { alarm, heading, tests, excerpts, shown_above });
        }
        items
    }
}

fn unnamed_tests(alarm: &Alarm, excerpts: &[Excerpt]) -> Vec<String> {
    if alarm.tests.len() <= MAX_NAMES {
        return Vec::new();
    }
    let titles: HashSet<String> = excerpts.iter().map(Excerpt::title).collect();
    let mut files: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
    for id in alarm.tests.iter().filter(|id| !titles.contains(*id)) {
        let (file, test) = id.split_once("::").unwrap_or(("", id));
        let function = test.split_once('[').filter(|_| test.ends_with(']')).map_or(test, |(function, _)| function);
        files.entry(file).or_default().entry(function).or_default().push(test);
    }
    let mut lines = Vec::new();
    for (file, functions) in files {
        let names = functions.into_iter().map(|(function, cases)| {
            if cases.len() <= MAX_NAMES {
                cases.join(", ")
            } else {
                format!("{function} ({})", count(cases.len(), "case"))
            }
        });
        let names = names.collect::<Vec<_>>().join(", ").replace('\n', " ");
        lines.push(if file.is_empty() { names } else { format!("{file}: {names}") });
    }
    lines
}

/// The changed files that the checks got equally far into, for the same reason.
#[derive(Debug, PartialEq, Eq)]
pub struct FileGroup<'a> {
    pub reach: Reach,
    pub why: Option<&'a str>,
    pub paths: Vec<&'a str>,
}

impl<'a> FileGroup<'a> {
    /// Worst first.
    pub fn list(files: &'a [ChangedFile]) -> Vec<Self> {
        let mut groups: BTreeMap<(Reach, Option<&str>), Vec<&str>> = BTreeMap::new();
        for file in files {
            let why = file.why.as_deref().filter(|_| needs_attention(file.reach));
            groups.entry((file.reach, why)).or_default().push(&file.path);
        }
        groups.into_iter().map(|((reach, why), paths)| Self { reach, why, paths }).collect()
    }

    /// Every file that needs attention is named.
    pub fn names(&self) -> String {
        some_of(&self.paths, if needs_attention(self.reach) { usize::MAX } else { MAX_QUIET_FILES })
    }
}

fn needs_attention(reach: Reach) -> bool {
    reach < Reach::Run
}

impl fmt::Display for FileGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reach.label(), self.names())?;
        match self.why {
            Some(why) => write!(f, " ({})", why.replace('\n', " ")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AlarmKind;

    fn ids(ids: &[&str]) -> Vec<String> {
        ids.iter().map(|id| (*id).to_owned()).collect()
    }

    fn excerpt(path: &str, affects: &[&str]) -> Excerpt {
        Excerpt { affects: ids(affects), ..Excerpt::of_file(path, Some("old"), Some("new")) }
    }

    #[test]
    fn every_test_is_named_and_a_shared_hunk_is_shown_once() {
        let tests = ids(&["a.py::x[1]", "a.py::x[2]", "a.py::x[3]", "a.py::x[4]", "a.py::y", "b.py::z[1]"]);
        let first = Alarm::new(AlarmKind::Rewritten, "help.py", tests).with_excerpts(vec![excerpt("help.py", &[])]);
        let second = Alarm { kind: AlarmKind::Skipped, tests: ids(&["c.py::w"]), ..first.clone() };
        let alarms = [first, second];
        let items = AlarmItem::list(&alarms);
        assert_eq!(items[0].heading, "6 tests passed only as rewritten, through the edit to help.py");
        assert_eq!(items[0].tests, ["a.py: x (4 cases), y", "b.py: z[1]"]);
        assert_eq!([items[0].excerpts.len(), items[1].excerpts.len()], [1, 0]);
        assert_eq!(items[1].shown_above, ["help.py"]);
    }

    #[test]
    fn a_split_alarm_keeps_only_what_concerns_its_tests() {
        let excerpts = vec![excerpt("one", &["a.py::x"]), excerpt("two", &["a.py::xy"]), excerpt("both", &["a.py"])];
        let whole = Alarm::new(AlarmKind::Rewritten, "a.py", ids(&["a.py::x", "a.py::xy[1]"])).with_excerpts(excerpts);
        let part = Alarm { tests: ids(&["a.py::xy[1]"]), ..whole }.narrowed();
        assert_eq!(part.excerpts.iter().map(Excerpt::title).collect::<Vec<_>>(), ["two", "both"]);
        assert_eq!(part.after.as_deref(), Some("two:\nnew\n\nboth:\nnew"));
    }

    #[test]
    fn an_alarm_that_was_stored_without_excerpts_is_marked_too() {
        let stored = r#"{"kind": "rewritten", "path": "t.py", "tests": ["t.py::t"], "waiver": null,
                         "before": "def t():\n  assert f() == 5", "after": "def t():\n  assert f() == 6"}"#;
        let alarms = [serde_json::from_str(stored).unwrap()];
        let shown = AlarmItem::list(&alarms)[0].excerpts[0].unified();
        assert_eq!(shown, " def t():\n-  assert f() == 5\n+  assert f() == 6\n");
    }

    #[test]
    fn files_are_grouped_worst_first() {
        let file = |path: &str, reach, why: Option<&str>| ChangedFile {
            is_opaque: false,
            is_test: false,
            path: path.into(),
            reach,
            why: why.map(Into::into),
        };
        let files = [
            file("README.md", Reach::NotCode, Some("prose")),
            file("a.rs", Reach::Run, None),
            file("b.toml", Reach::NotCode, None),
            file("c.rs", Reach::Unreached, Some("behind a feature")),
        ];
        let lines: Vec<String> = FileGroup::list(&files).iter().map(ToString::to_string).collect();
        assert_eq!(lines, ["unreached: c.rs (behind a feature)", "run: a.rs", "not code: README.md, b.toml"]);
    }
}
