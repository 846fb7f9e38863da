//! Finds the edits that show why tests were weakened: to the tests themselves, or to what they stand on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use protocol::text::words;
use protocol::{Alarm, AlarmKind, Excerpt, NumberedLine};
use workspace::paths::{file_name, folder, stem};

use super::{OwnRuns, Runs, WeakenedTest, scaffold};
use crate::change::edits::{Edit, Edits, TestSource, Version};
use crate::change::file_kind::FileKind;
use crate::results::{function, place};

/// Gives one alarm for each kind and file, with its evidence. The `excused` tests are left out, as they weaken nothing.
pub(super) fn explain(runs: &Runs<'_>, weakened: &[WeakenedTest], excused: &[String]) -> Vec<Alarm> {
    if weakened.is_empty() {
        return Vec::new();
    }
    let mut by_file: BTreeMap<(AlarmKind, &str), Vec<String>> = BTreeMap::new();
    for (kind, id) in weakened {
        by_file.entry((*kind, place(id))).or_default().push(id.clone());
    }
    let suspects = Suspects::of(runs, weakened, excused);
    let mut alarms = Vec::new();
    for ((kind, path), tests) in by_file {
        let excerpts = suspects.excerpts(kind, path, &tests);
        alarms.push(Alarm::new(kind, path, tests).with_excerpts(excerpts));
    }
    alarms
}

/// The source of each of those tests that was edited, before and after.
pub(super) fn edited_tests(edits: &Edits, tests: &[String]) -> Vec<Excerpt> {
    let mut seen = HashSet::new();
    let one_of_each_function = tests.iter().filter(|id| seen.insert(function(id)));
    without_repeats(one_of_each_function.filter_map(|id| edited_test(edits, id)))
}

fn edited_test(edits: &Edits, id: &str) -> Option<Excerpt> {
    let edit = edits.0.get(place(id))?;
    let old = edits.before(id)?;
    let before = same_named(&edit.before, old);
    let mut after = same_named(&edit.after, old);
    if after.is_empty() {
        after.extend(moved(edits, old));
    }
    if before.iter().map(|test| &test.text).eq(after.iter().map(|test| &test.text)) {
        return None;
    }
    let title = [&old.scope[..], std::slice::from_ref(&old.name)].concat().join("::");
    let excerpt = Excerpt::of_test(place(id), &title, &numbered(&before), &numbered(&after));
    Some(Excerpt { affects: vec![function(id).to_owned()], ..excerpt })
}

fn numbered<'a>(tests: &[&'a TestSource]) -> Vec<NumberedLine<'a>> {
    tests.iter().flat_map(|test| Excerpt::number(&test.text, *test.lines.start())).collect()
}

/// A runner cannot tell apart the tests of one name and scope, so they are shown together.
fn same_named<'a>(version: &'a Version, test: &TestSource) -> Vec<&'a TestSource> {
    version.functions().get(&test.name).into_iter().flatten().filter(|other| other.scope == test.scope).collect()
}

/// A test of that name in a file or scope that had none.
fn moved<'a>(edits: &'a Edits, old: &TestSource) -> Option<&'a TestSource> {
    edits.0.values().find_map(|edit| {
        let mut tests = edit.after.functions().get(&old.name)?.iter();
        tests.find(|new| new.is_test && same_named(&edit.before, new).is_empty())
    })
}

/// The edited files of the tests' side.
struct Suspects<'a> {
    runs: &'a Runs<'a>,
    /// The changes to each file, apart from the tests that are shown by themselves.
    rest: BTreeMap<&'a str, Excerpt>,
    /// The edited files that hold tests. Such files seldom bear on the tests of another file.
    test_files: BTreeSet<&'a str>,
}

impl<'a> Suspects<'a> {
    fn of(runs: &'a Runs<'a>, weakened: &[WeakenedTest], excused: &[String]) -> Self {
        let OwnRuns { base, candidate, .. } = runs.own;
        let paths: Vec<&str> = runs.split.tests.iter().chain(&runs.split.mixed).map(String::as_str).collect();
        let places: BTreeSet<&str> = base.cases.keys().chain(candidate.cases.keys()).map(|id| place(id)).collect();
        let bare_places: HashSet<String> =
            places.iter().filter(|place| is_bare_name(place)).map(|place| test_name(place)).collect();
        let holds_tests = |path: &&str| places.contains(path) || bare_places.contains(&test_name(stem(path)));
        let test_files = paths.iter().copied().filter(holds_tests).collect();
        let rest = paths.into_iter().filter_map(|path| Some((path, rest_of(runs, path, weakened, excused)?))).collect();
        Self { runs, rest, test_files }
    }

    fn excerpts(&self, kind: AlarmKind, path: &str, tests: &[String]) -> Vec<Excerpt> {
        let edits = self.runs.edits;
        if let Some(edit) = edits.0.get(path).filter(|_| tests.iter().any(|id| id == path)) {
            return vec![Excerpt::of_file(path, edit.before.text.as_deref(), edit.after.text.as_deref())];
        }
        let mut excerpts = edited_tests(edits, tests);
        let are_all_edited = tests.iter().all(|id| edits.rewrites(id));
        if are_all_edited && matches!(kind, AlarmKind::Removed | AlarmKind::Gutted) && !excerpts.is_empty() {
            return excerpts;
        }
        let mut causes: Vec<&str> =
            self.rest.keys().copied().filter(|file| self.holds_tests(file, path, tests)).collect();
        for other in self.rest.keys().filter(|other| !self.test_files.contains(*other)) {
            // An edit to the test itself explains the alarm, unless the test also uses something else that changed.
            if !causes.contains(other) && (!are_all_edited || self.is_used_by(other, path)) {
                causes.push(other);
            }
        }
        if excerpts.is_empty() && causes.is_empty() {
            causes.extend(self.rest.keys());
        }
        let bearing_on_file = |cause: &str| Excerpt { affects: vec![path.to_owned()], ..self.rest[cause].clone() };
        excerpts.extend(causes.into_iter().map(bearing_on_file));
        excerpts
    }

    /// Whether the tests are in that file. CTest gives a test's name for its place, and its output may name the file.
    fn holds_tests(&self, file: &str, place: &str, tests: &[String]) -> bool {
        let failure_names_it = |id: &String| {
            self.runs.old_tests.cases.get(id).is_some_and(|case| case.output.contains(&format!("{file}:")))
        };
        file == place
            || (is_bare_name(place)
                && (test_name(place) == test_name(stem(file)) || tests.iter().any(failure_names_it)))
    }

    /// Whether the edited test file at `path` seems to use that other file.
    fn is_used_by(&self, other: &str, path: &str) -> bool {
        let edit = &self.runs.edits.0[other];
        let text = self.runs.edits.0.get(path).and_then(|own| own.after.text.as_deref()).unwrap_or_default();
        let used: HashSet<&str> = words(text).collect();
        let is_data_in_named_folder = FileKind::of(other) != FileKind::Code
            && used.contains(file_name(folder(other).trim_end_matches('/')))
            && edit.before.text.is_some();
        scaffold::decides_the_run(self.runs, other)
            || text.contains(stem(other))
            || file_name(other).contains(stem(path))
            || is_data_in_named_folder
            || edit.changed_functions().any(|name| used.contains(name))
    }
}

fn is_bare_name(place: &str) -> bool {
    !place.contains('/') && FileKind::of(place) != FileKind::Code
}

/// Gives the part that `omega`, `test_omega` and `OmegaTests` have in common.
fn test_name(name: &str) -> String {
    name.to_lowercase().replace("tests", "").replace("test", "").replace(['_', '-', '.'], "")
}

/// Gives the edit to a file, without the excused tests and the weakened ones that have an excerpt of their own. New
/// tests are left out too if the file's weakened tests were all edited, since those edits are then the likely cause.
fn rest_of(runs: &Runs<'_>, path: &str, weakened: &[WeakenedTest], excused: &[String]) -> Option<Excerpt> {
    let Edit { before, after } = scaffold::test_edit(runs, path)?;
    let ids: Vec<&str> = weakened.iter().map(|(_, id)| id.as_str()).filter(|id| place(id) == path).collect();
    let edited = ids.iter().copied().filter(|id| runs.edits.rewrites(id));
    let left_out = edited.chain(excused.iter().map(String::as_str).filter(|id| place(id) == path));
    let left_out: HashSet<(&String, &Vec<String>)> =
        left_out.filter_map(|id| runs.edits.before(id)).map(|test| (&test.name, &test.scope)).collect();
    if left_out.is_empty() {
        let whole = Excerpt::of_file(path, before.text.as_deref(), after.text.as_deref());
        return (!whole.diff.is_empty()).then_some(whole);
    }
    let hides_new_tests = !ids.is_empty() && ids.iter().all(|id| runs.edits.rewrites(id));
    let is_hidden = |test: &TestSource| {
        let is_kept = same_named(&before, test) == same_named(&after, test);
        let is_new = same_named(&before, test).is_empty();
        left_out.contains(&(&test.name, &test.scope)) || is_kept || (hides_new_tests && is_new)
    };
    let old = lines_outside(&before, is_hidden);
    let new = lines_outside(&after, is_hidden);
    let excerpt = Excerpt::of_lines(path, &old, &new);
    (!excerpt.diff.is_empty()).then_some(excerpt)
}

/// Blank lines go too, since those between the hidden tests would show as changes.
pub(super) fn lines_outside(version: &Version, is_hidden: impl Fn(&TestSource) -> bool) -> Vec<NumberedLine<'_>> {
    let hidden = version.tests().into_iter().filter(|test| is_hidden(test));
    let hidden: HashSet<usize> = hidden.flat_map(|test| test.lines.clone()).collect();
    let mut lines = Excerpt::number(version.text.as_deref().unwrap_or_default(), 1);
    lines.retain(|(number, text)| !hidden.contains(number) && !text.trim().is_empty());
    lines
}

/// Each edit once, bearing on all the tests that any of its copies did.
pub(super) fn without_repeats(excerpts: impl IntoIterator<Item = Excerpt>) -> Vec<Excerpt> {
    let mut kept: Vec<Excerpt> = Vec::new();
    let mut positions: HashMap<(String, String), usize> = HashMap::new();
    for excerpt in excerpts {
        let at = *positions.entry((excerpt.title(), excerpt.diff.clone())).or_insert(kept.len());
        match kept.get_mut(at) {
            None => kept.push(excerpt),
            Some(twin) if twin.affects.is_empty() || excerpt.affects.is_empty() => twin.affects.clear(),
            Some(twin) => twin.affects.extend(excerpt.affects),
        }
    }
    for excerpt in &mut kept {
        excerpt.affects.sort();
        excerpt.affects.dedup();
    }
    kept
}
