//! Excuses the tests that only follow a rename in the product's code.
//!
//! Their old versions cannot run on the new code. But a test that differs from its old version only by the renames,
//! stands on just what it did, and passes, shows all that the old version would have.

mod matching;
mod names;
mod outline;

use std::collections::{BTreeSet, HashMap, HashSet};

use protocol::AlarmKind;
use protocol::text::{some_of, words};
use syntax::Language;

use self::matching::Matcher;
use self::names::Renames;
use self::outline::{Outline, Test};
use super::{OwnRuns, Runs, WeakenedTest, scaffold};
use crate::change::edits::{Edit, TestSource, Version};
use crate::change::file_kind::FileKind;
use crate::change::split::configures_runner;
use crate::results::{Outcome, Results, name, place};

const MOST_NAMED: usize = 8;

#[derive(Default)]
pub(super) struct Followed {
    /// The candidate's ids of the tests that passed on the base, and only follow a rename.
    pub new_ids: BTreeSet<String>,
    /// The base's ids of all the tests that only follow a rename.
    pub old_ids: Vec<String>,
    pub note: Option<String>,
}

/// Takes the tests that follow a rename out of `weakened`.
pub(super) fn excuse(runs: &Runs<'_>, weakened: &mut Vec<WeakenedTest>) -> Followed {
    if runs.old_tests.status == Some(0) && weakened.is_empty() {
        return Followed::default();
    }
    let renames = renames_in_tests(runs);
    if renames.is_empty() {
        return Followed::default();
    }
    let suite = Suite::of(runs, &renames);
    // Any other change around the tests could weaken any of them, unless an alarm already shows that change.
    let is_shown = |path: &String| weakened.iter().any(|(kind, id)| *kind == AlarmKind::Rewritten && place(id) == path);
    if !suite.altered.iter().all(is_shown) {
        return Followed::default();
    }
    let mut followed = Followed::default();
    weakened.retain(|(kind, id)| {
        let may_follow = matches!(kind, AlarmKind::Rewritten | AlarmKind::Removed | AlarmKind::Deselected);
        let Some(successors) = may_follow.then(|| suite.successors(id)).flatten() else { return true };
        if runs.own.base.outcome(id) == Some(Outcome::Passed) {
            followed.new_ids.extend(successors.into_iter().map(str::to_owned));
        }
        followed.old_ids.push(id.clone());
        false
    });
    let pairs: Vec<String> = renames.iter().map(|(old, rename)| format!("`{old}` to `{}`", rename.new_name)).collect();
    followed.note = Some(format!("tests follow the rename of {}", some_of(&pairs, MOST_NAMED)));
    followed
}

/// The renames whose old name the edited tests had, and whose new name they have.
fn renames_in_tests(runs: &Runs<'_>) -> Renames {
    let mut old_words = HashSet::new();
    let mut new_words = HashSet::new();
    for (path, edit) in &runs.edits.0 {
        for (version, known) in [(&edit.before, &mut old_words), (&edit.after, &mut new_words)] {
            if runs.split.tests.contains(path) {
                known.extend(words(version.text.as_deref().unwrap_or_default()));
            } else if let Some(source) = version.source() {
                known.extend(source.inline_tests().into_iter().flat_map(words));
            }
        }
    }
    let mut renames = names::find(runs, |name| old_words.contains(name));
    renames.retain(|_, rename| new_words.contains(rename.new_name.as_str()));
    renames
}

/// A test function's file, scope and name.
type Key<'a> = (&'a str, &'a [String], &'a str);

/// The ids that a run has for each test function in the edited files.
struct Ids<'a>(HashMap<Key<'a>, Vec<&'a str>>);

impl<'a> Ids<'a> {
    fn of(results: &'a Results, source: impl Fn(&str) -> Option<&'a TestSource>) -> Self {
        let mut ids: HashMap<Key<'a>, Vec<&str>> = HashMap::new();
        for id in results.cases.keys() {
            if let Some(test) = source(id) {
                ids.entry((place(id), &test.scope, &test.name)).or_default().push(id);
            }
        }
        Self(ids)
    }

    fn of_test(&self, file: &Outline, test: &Test) -> Vec<&'a str> {
        let ids: &HashMap<Key<'_>, Vec<&'a str>> = &self.0;
        ids.get(&(file.path.as_str(), test.scope.as_slice(), test.name.as_str())).cloned().unwrap_or_default()
    }
}

/// A file's tests before and after. Either side is empty if the file is new or deleted, and did not just move.
struct FilePair {
    old: Outline,
    new: Outline,
    /// The position of the new test that replaces each old one.
    successors: Vec<Option<usize>>,
    is_frame_kept: bool,
}

impl FilePair {
    fn new(old: Outline, new: Outline, renames: &Renames) -> Self {
        let successors = successors_by_position(&old, &new, renames);
        Self { is_frame_kept: is_frame_kept(&old, &new, renames), old, new, successors }
    }

    fn tests_without_successor(&self) -> impl Iterator<Item = &Test> {
        self.old.tests.iter().zip(&self.successors).filter(|(_, successor)| successor.is_none()).map(|(test, _)| test)
    }
}

fn is_frame_kept(old: &Outline, new: &Outline, renames: &Renames) -> bool {
    let matcher = Matcher { renames, file: old };
    let stands_alone = old.path.is_empty() || new.path.is_empty();
    let is_frame_alike = matcher.follows(&old.frame, &new.frame) || (old.is_bare() && new.is_bare());
    is_frame_alike && (stands_alone || matcher.imports_follow(new))
}

fn successors_by_position(old: &Outline, new: &Outline, renames: &Renames) -> Vec<Option<usize>> {
    let matcher = Matcher { renames, file: old };
    let same_named = |file: &Outline, test: &Test| {
        file.tests.iter().filter(|other| other.name == test.name && other.scope == test.scope).count()
    };
    let mut taken = HashSet::new();
    let mut heir_of = |test: &Test| {
        let keeps_name = same_named(new, test) > 0;
        // A second function of the same name would take the first one's place.
        if keeps_name && same_named(new, test) != same_named(old, test) {
            return None;
        }
        let may_be_heir = |successor: &Test| {
            if keeps_name {
                return successor.name == test.name && successor.scope == test.scope;
            }
            // Another class that was there before may have another set-up.
            let is_in_other_scope =
                successor.scope != test.scope && old.tests.iter().any(|other| other.scope == successor.scope);
            successor.scope.len() == test.scope.len() && !is_in_other_scope && same_named(old, successor) == 0
        };
        let mut successors = new.tests.iter().enumerate();
        let (at, _) = successors.find(|(at, successor)| {
            matcher.follows(&test.code, &successor.code) && may_be_heir(successor) && !taken.contains(at)
        })?;
        taken.insert(at);
        Some(at)
    };
    old.tests.iter().map(&mut heir_of).collect()
}

/// The tests' side of a change, read in the light of the renames.
struct Suite<'a> {
    runs: &'a Runs<'a>,
    files: Vec<FilePair>,
    /// The old paths of the files in which more changed than the renames and the tests themselves.
    altered: BTreeSet<String>,
    base_ids: Ids<'a>,
    candidate_ids: Ids<'a>,
}

impl<'a> Suite<'a> {
    fn of(runs: &'a Runs<'a>, renames: &Renames) -> Self {
        let mut suite = Self {
            runs,
            files: pair_files(runs, renames),
            altered: BTreeSet::new(),
            base_ids: Ids::of(runs.own.base, |id| runs.edits.before(id)),
            candidate_ids: Ids::of(runs.own.candidate, |id| runs.edits.after(id)),
        };
        let altered = suite.files.iter().filter(|pair| !suite.is_steady(pair));
        let altered = altered.map(|pair| if pair.old.path.is_empty() { &pair.new.path } else { &pair.old.path });
        suite.altered = altered.chain(altered_data(runs)).cloned().collect();
        suite
    }

    /// A function that is named like a test but never ran as one, such as a fixture, belongs to the frame.
    fn is_steady(&self, pair: &FilePair) -> bool {
        let successors: HashSet<usize> = pair.successors.iter().flatten().copied().collect();
        let mut others = pair.new.tests.iter().enumerate().filter(|(at, _)| !successors.contains(at));
        let runs_as_test =
            |test: &Test| !self.runs.own.candidate.by_test || !self.candidate_ids.of_test(&pair.new, test).is_empty();
        pair.is_frame_kept
            && pair.tests_without_successor().all(|test| !self.base_ids.of_test(&pair.old, test).is_empty())
            && others.all(|(_, test)| runs_as_test(test) && !pair.new.leaks(test))
    }

    /// The candidate's ids that stand for that base test, if it only follows the renames and they all pass.
    fn successors<'id>(&self, id: &'id str) -> Option<Vec<&'id str>>
    where
        'a: 'id,
    {
        let OwnRuns { command, base, candidate, .. } = self.runs.own;
        if self.altered.contains(place(id)) {
            return None;
        }
        if !candidate.by_test {
            let is_in_edited_file = self.runs.edits.0.contains_key(place(id));
            return (is_in_edited_file && candidate.outcome(command) == Some(Outcome::Passed)).then(Vec::new);
        }
        let (old_ids, new_ids) = match self.runs.edits.before(id) {
            Some(source) => self.ids_of_edited(place(id), source)?,
            None if self.may_be_edited(id) => return None,
            None => (vec![id], vec![id]),
        };
        let times = |results: &Results, id: &str| results.cases.get(id).map_or(0, |case| case.times);
        let ran: usize = old_ids.iter().map(|id| times(base, id)).sum();
        let passing = new_ids.iter().filter(|id| candidate.outcome(id) == Some(Outcome::Passed));
        let passed: usize = passing.map(|id| times(candidate, id)).sum();
        // A test that passes on the old code uses no new name, but something that was there before.
        let passes_on_old_code = |id: &&str| {
            self.runs.new_tests.cases.get(*id).is_some_and(|case| case.outcome == Outcome::Passed && !case.inferred)
        };
        (passed >= ran.max(1) && !new_ids.iter().all(passes_on_old_code)).then_some(new_ids)
    }

    fn ids_of_edited(&self, path: &str, source: &TestSource) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
        let pair = self.files.iter().find(|pair| pair.old.path == path)?;
        let tests = pair.old.tests.iter().zip(&pair.successors);
        let mut old_ids = BTreeSet::new();
        let mut new_ids = BTreeSet::new();
        for (test, successor) in tests.filter(|(test, _)| test.name == source.name && test.scope == source.scope) {
            old_ids.extend(self.base_ids.of_test(&pair.old, test));
            new_ids.extend(self.candidate_ids.of_test(&pair.new, &pair.new.tests[(*successor)?]));
        }
        Some((old_ids.into_iter().collect(), new_ids.into_iter().collect()))
    }

    /// Whether a test whose source was not found could be one that changed: it may be inherited or generated.
    fn may_be_edited(&self, id: &str) -> bool {
        self.files
            .iter()
            .any(|pair| pair.tests_without_successor().any(|test| pair.old.path == place(id) || test.name == name(id)))
    }
}

/// A deleted file is paired with the new one that has the most of its tests.
fn pair_files(runs: &Runs<'_>, renames: &Renames) -> Vec<FilePair> {
    let mut pairs = Vec::new();
    let mut deleted = Vec::new();
    let mut added = Vec::new();
    for (path, edit) in runs.edits.0.iter().filter(|(path, _)| Language::of(path).is_some()) {
        let is_all_tests = runs.split.tests.contains(path) || configures_runner(path, edit);
        let outline = |version: &Version| version.text.as_ref().map(|_| Outline::of(version, is_all_tests));
        match (outline(&edit.before), outline(&edit.after)) {
            (Some(old), Some(new)) => pairs.push(FilePair::new(old, new, renames)),
            (old, new) => {
                deleted.extend(old);
                added.extend(new);
            }
        }
    }
    for old in deleted {
        let kept = |new: &Outline| successors_by_position(&old, new, renames).iter().flatten().count();
        let fitting = added.iter().enumerate().filter(|(_, new)| is_frame_kept(&old, new, renames));
        let best = fitting.map(|(at, new)| (kept(new), at)).max().filter(|(kept, _)| *kept > 0 || old.tests.is_empty());
        let is_empty = old.tests.is_empty() && old.frame.is_empty();
        let new = best.filter(|_| !is_empty).map(|(_, at)| added.swap_remove(at)).unwrap_or_default();
        pairs.push(FilePair::new(old, new, renames));
    }
    pairs.extend(added.into_iter().map(|new| FilePair::new(Outline::default(), new, renames)));
    pairs
}

/// The files of the tests' side that cannot be parsed, unless they only moved or are new data.
fn altered_data<'a>(runs: &'a Runs<'_>) -> impl Iterator<Item = &'a String> {
    let is_unparsed = |version: &Version| version.text.is_some() && version.source().is_none();
    let has_moved = |edit: &Edit| {
        let mut added = runs.edits.0.values().filter(|other| other.before.text.is_none());
        edit.after.text.is_none() && added.any(|other| other.after.text == edit.before.text)
    };
    runs.split.tests.iter().chain(&runs.split.mixed).filter(move |path| {
        let edit = &runs.edits.0[*path];
        let configures = scaffold::decides_the_run(runs, path);
        let is_new_data = edit.before.text.is_none() && FileKind::of(path) != FileKind::Code;
        (is_unparsed(&edit.before) || is_unparsed(&edit.after)) && (configures || !(is_new_data || has_moved(edit)))
    })
}
