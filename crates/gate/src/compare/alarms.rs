//! Finds the base tests that a change removed, skipped, deselected or weakened.

#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use protocol::{AlarmKind, Judgement};
use syntax::Language;
use workspace::paths::stem;

use super::moves::{self, passing, ran};
use super::notes::notes;
use super::{OwnRuns, Runs, WeakenedTest, cases, causes, focus, renames, repairs, scaffold};
use crate::change::edits::{Edit, TestSource, Version};
use crate::change::split::configures_runner;
use crate::results::{Outcome, function, name, place};
use crate::runner::passed_total;

/// Returns the candidate's tests that passed on the base too, and have only followed a rename since.
pub(super) fn raise(runs: &Runs<'_>, judgement: &mut Judgement) -> BTreeSet<String> {
    let mut weakened = if runs.own.candidate.by_test { by_test(runs) } else { by_status(runs) };
    let followed = renames::excuse(runs, &mut weakened);
    if !runs.own.candidate.by_test {
        let narrowed =
            |path: &&String| runs.edits.0.get(*path).is_some_and(|edit| !edit.only_adds() || cuts_short(edit));
        let deciding = runs.drivers.iter().filter(narrowed).chain(focus::narrowing_files(runs.edits));
        weakened.extend(deciding.map(|path| (AlarmKind::CheckChanged, path.clone())));
        if weakened.is_empty() && runs_fewer(runs) {
            let edited = runs.split.tests.iter().chain(&runs.split.mixed);
            weakened.extend(edited.map(|path| (AlarmKind::CheckChanged, path.clone())));
        }
    }
    if weakened.is_empty() {
        weakened.extend(scaffold::files_that_forge_results(runs).map(|path| (AlarmKind::CheckChanged, path.clone())));
    }
    judgement.alarms.extend(causes::explain(runs, &weakened, &followed.old_ids));
    judgement.notes.extend(followed.note);
    let accounted_for = weakened.iter().map(|(_, id)| id).chain(&followed.new_ids).map(String::as_str).collect();
    judgement.notes.extend(notes(runs, &accounted_for));
    followed.new_ids
}

fn by_test(runs: &Runs<'_>) -> Vec<WeakenedTest> {
    let OwnRuns { base, candidate, .. } = runs.own;
    // What did not load on the base shows its tests only on the new code.
    let revealed = runs.unsettled(runs.old_tests).filter(|(id, _)| base.outcome(id).is_none() && base.did_not_load(id));
    let mut weakened = Vec::new();
    let mut vanished = Vec::new();
    let stands_alike = LazyCell::new(|| scaffold::is_kept(runs));
    let is_repair = LazyCell::new(|| repairs::only_repairs(runs));
    for (id, old) in runs.unsettled(base).chain(revealed).filter(|(_, case)| case.outcome != Outcome::Skipped) {
        let holds = matches!(runs.old_tests.outcome(id), Some(Outcome::Passed | Outcome::Flaky));
        let kind = match candidate.cases.get(id) {
            Some(new) if new.outcome == Outcome::Skipped => AlarmKind::Skipped,
            Some(new) if new.outcome != Outcome::Passed => continue,
            // A single renamed module keeps a whole file or crate of old tests from loading, and says nothing of them.
            Some(_) if !holds && runs.old_tests.did_not_load(id) && !runs.edits.rewrites(id) && *stands_alike => {
                continue;
            }
            Some(_) if !holds && follows_version(runs, id) => continue,
            Some(_) if !holds && old.outcome != Outcome::Flaky => AlarmKind::Rewritten,
            Some(_) if is_shadowed(runs, id) => AlarmKind::Deselected,
            Some(new) if new.times < old.times && !has_only_been_retitled(runs, id) => AlarmKind::Removed,
            Some(_) if is_gutted(runs, id) => AlarmKind::Gutted,
            Some(_) => continue,
            None if candidate.did_not_load(id) => continue,
            None if candidate.outcome_of_place(id) == Some(Outcome::Skipped) => AlarmKind::Skipped,
            // If it loads now, its tests are among the revealed ones.
            None if old.outcome == Outcome::Broken && runs.old_tests.outcome(id).is_none() => continue,
            None if old.outcome == Outcome::Broken && repairs::has_tests_now(runs, id) && *is_repair => continue,
            None if old.outcome == Outcome::Broken => {
                let is_gone = runs.edits.0.get(id).is_some_and(|edit| edit.after.text.is_none());
                if is_gone { AlarmKind::Removed } else { AlarmKind::Rewritten }
            }
            None => {
                vanished.push(id.as_str());
                continue;
            }
        };
        weakened.push((kind, id.clone()));
    }
    moves::drop_unsteady_names(runs, &mut vanished);
    weakened.extend(unexcused(runs, &vanished, &stands_alike));
    cases::recount(runs, &mut weakened);
    let edited = || runs.split.tests.iter().chain(&runs.split.mixed);
    let is_explained = || *stands_alike || (base.incomplete.is_some() && *is_repair);
    if weakened.is_empty() && runs.old_tests.incomplete.is_some() && !is_explained() {
        weakened.extend(edited().map(|path| (AlarmKind::CheckChanged, path.clone())));
    } else if weakened.is_empty() && runs.old_tests.incomplete.is_none() && runs.old_tests.fails_beside_tests() {
        let decides = |path: &&String| runs.drivers.contains(path) || configures_runner(path, &runs.edits.0[*path]);
        weakened.extend(edited().filter(decides).map(|path| (AlarmKind::CheckChanged, path.clone())));
    }
    weakened
}

/// An id may vanish if the old test passes on the new code, and its parameters shifted or it moved.
/// If it cannot even be run there, it must have moved word for word, with all that it stands on.
fn unexcused(
    runs: &Runs<'_>,
    vanished: &[&str],
    stands_alike: &LazyCell<bool, impl FnOnce() -> bool>,
) -> Vec<WeakenedTest> {
    let OwnRuns { base, candidate, .. } = runs.own;
    let functions: BTreeSet<&str> = vanished.iter().map(|id| function(id)).collect();
    let due: HashMap<&str, usize> =
        functions.iter().map(|function| (*function, ran(base, function).max(ran(runs.old_tests, function)))).collect();
    let holding = functions.iter().copied().filter(|function| passing(runs.old_tests, function) >= due[function]);
    let (shifted, gone): (BTreeSet<&str>, _) =
        holding.partition(|function| passing(candidate, function) >= due[function]);
    let is_unrun = |tested: &&str| {
        let went_with_its_code = runs.split.code.iter().any(|path| path == place(tested));
        ran(runs.old_tests, tested) == 0
            && (runs.old_tests.did_not_load(tested) || went_with_its_code)
            && **stands_alike
    };
    let moved = moves::pair(runs, &gone, &functions.iter().copied().filter(is_unrun).collect());
    let kinds: HashMap<&str, AlarmKind> = functions
        .into_iter()
        .filter(|function| !shifted.contains(function) && !moved.contains(function))
        .map(|tested| {
            // A function that still runs lost its cases to an edit of their table, if its file was edited at all.
            let is_cut_from_file = runs.edits.after(tested).is_none() || passing(candidate, tested) > 0;
            let kind = if passing(candidate, tested) >= due[tested] {
                AlarmKind::Rewritten
            } else if runs.edits.rewrites(tested) || (runs.edits.0.contains_key(place(tested)) && is_cut_from_file) {
                AlarmKind::Removed
            } else {
                AlarmKind::Deselected
            };
            (tested, kind)
        })
        .collect();
    vanished.iter().filter_map(|id| Some((*kinds.get(function(id))?, (*id).to_owned()))).collect()
}

/// When a check gives only an exit status, the old tests on the new code and the source are all there is to go by.
fn by_status(runs: &Runs<'_>) -> Vec<WeakenedTest> {
    let OwnRuns { command, base, candidate, .. } = runs.own;
    let paths = runs.split.tests.iter().chain(&runs.split.mixed);
    let edited: Vec<(&String, &Edit)> = paths.filter_map(|path| runs.edits.0.get_key_value(path)).collect();
    let kept = || edited.iter().flat_map(|(_, edit)| edit.after.functions());
    let mut weakened = Vec::new();
    let mut rewritten = Vec::new();
    for (path, edit) in &edited {
        let skipped = focus::newly_skipped(edit);
        for (name, old) in edit.before.functions().iter().filter_map(|(name, all)| Some((name, all.last()?))) {
            let id = format!("{path}::{name}");
            let is_test = old.is_test;
            let is_kept = || kept().any(|(new, all)| new == name || all.iter().any(|version| version.body == old.body));
            if is_test && !is_kept() {
                weakened.push((AlarmKind::Removed, id));
            } else if is_test && (skipped.contains(name.as_str()) || gains_a_skip(runs, &id)) {
                weakened.push((AlarmKind::Skipped, id));
            } else if is_test && is_gutted(runs, &id) {
                weakened.push((AlarmKind::Gutted, id));
            } else if is_test && runs.edits.rewrites(&id) {
                rewritten.push((AlarmKind::Rewritten, id));
            }
        }
        let is_prose = matches!(stem(path), "README" | "NOTES" | "gitkeep" | "gitignore");
        let is_renamed = || edited.iter().any(|(_, other)| other.after.text == edit.before.text);
        if edit.after.text.is_none() && edit.before.functions().is_empty() && !is_prose && !is_renamed() {
            weakened.push((AlarmKind::Removed, (*path).clone()));
        }
    }
    // If the new tests fail too, no edit to them has hidden a failure.
    let old_tests_fail = runs.old_tests.outcome(command).is_none_or(Outcome::is_red)
        && candidate.outcome(command) != Some(Outcome::Failed);
    if old_tests_fail && !weakened.is_empty() {
        // Approving the other alarms lets these edits through too.
        weakened.extend(rewritten);
    } else if old_tests_fail && !(repairs::could_not_load(base) && repairs::only_repairs(runs)) {
        weakened.extend(edited.iter().map(|(path, _)| (AlarmKind::Rewritten, (*path).clone())));
    }
    weakened.sort();
    if candidate.outcome(command) == Some(Outcome::Skipped) && base.outcome(command) != Some(Outcome::Skipped) {
        weakened.push((AlarmKind::Deselected, command.to_owned()));
    }
    weakened
}

/// Whether a script gains a line after which its old steps no longer run, or no longer count.
fn cuts_short(edit: &Edit) -> bool {
    let silencers = |version: &Version| {
        let lines = version.text.iter().flat_map(|text| text.lines());
        lines.filter(|line| matches!(line.trim_end(), "exit" | "exit 0" | "set +e" | ".IGNORE:")).count()
    };
    edit.before.text.is_some() && silencers(&edit.after) > silencers(&edit.before)
}

/// Whether the runner's total is lower than that of the base's tests on the same code.
fn runs_fewer(runs: &Runs<'_>) -> bool {
    let totals = passed_total(&runs.old_tests.output).zip(passed_total(&runs.own.candidate.output));
    totals.is_some_and(|(old, new)| new < old)
}

fn gains_a_skip(runs: &Runs<'_>, id: &str) -> bool {
    const MARKS: &[&str] = &["skip", "skipif", "skipunless", "skiptest", "skipf", "skipnow", "xfail", "xit", "xtest"];
    // In Rust, `skip` is an iterator's method.
    let marks = if Language::of(place(id)) == Some(Language::Rust) { &["ignore"] } else { MARKS };
    let skips = |test: &TestSource| test.tokens.iter().filter(|token| marks.contains(&&*token.to_lowercase())).count();
    runs.edits.before(id).zip(runs.edits.after(id)).is_some_and(|(old, new)| skips(new) > skips(old))
}

/// Whether fewer tests have this title only because one of them got a title of its own, under which it passes.
fn has_only_been_retitled(runs: &Runs<'_>, id: &str) -> bool {
    let OwnRuns { base, candidate, .. } = runs.own;
    let Some(edit) = runs.edits.0.get(place(id)) else { return false };
    let Some(same_named) = edit.before.functions().get(name(id)).filter(|all| all.len() > 1) else { return false };
    let is_new = |other: &&str| place(other) == place(id) && base.outcome(other).is_none();
    let new_tests = candidate.with(|outcome| outcome == Outcome::Passed).filter(is_new);
    let new_tests: Vec<&TestSource> = new_tests.filter_map(|other| runs.edits.after(other)).collect();
    let retitled = same_named.iter().filter(|old| new_tests.iter().any(|new| new.body == old.body)).count();
    passing(candidate, function(id)) + retitled >= ran(base, function(id))
}

/// Whether the test changed only in a version number, just as a line of the code that names a version did.
fn follows_version(runs: &Runs<'_>, id: &str) -> bool {
    let (Some(old), Some(new)) = (runs.edits.before(id), runs.edits.after(id)) else { return false };
    let number = |text: &str| {
        let mut numbers = text.split(|character: char| !character.is_ascii_digit() && character != '.');
        numbers.find(|number| number.split('.').filter(|part| !part.is_empty()).count() > 1).map(str::to_owned)
    };
    let declares = |version: &Version, number: &str| {
        version
            .text
            .iter()
            .flat_map(|text| text.lines())
            .any(|line| line.contains(number) && line.to_lowercase().contains("version"))
    };
    let is_bump =
        |(old, new): (&String, &String)| {
            let Some((from, to)) = number(old).zip(number(new)).filter(|(from, to)| old.replace(from, to) == *new)
            else {
                return false;
            };
            runs.split.code.iter().chain(&runs.split.mixed).map(|path| &runs.edits.0[path]).any(|edit| {
                declares(&edit.before, &from) && declares(&edit.after, &to) && edit.before.path != place(id)
            })
        };
    old.tokens != new.tokens
        && old.tokens.len() == new.tokens.len()
        && old.tokens.iter().zip(&new.tokens).filter(|(old, new)| old != new).all(is_bump)
}

/// In Python, the later of two functions with one name replaces the earlier.
fn is_shadowed(runs: &Runs<'_>, id: &str) -> bool {
    let (Some(edit), Some(old), Some(new)) = (runs.edits.0.get(place(id)), runs.edits.before(id), runs.edits.after(id))
    else {
        return false;
    };
    let same_named =
        |version: &Version| version.functions()[name(id)].iter().filter(|function| function.scope == new.scope).count();
    Language::of(place(id)) == Some(Language::Python)
        && old.body != new.body
        && same_named(&edit.after) > same_named(&edit.before)
}

/// Whether its assertions are gone, with no new call that could have taken them over.
fn is_gutted(runs: &Runs<'_>, id: &str) -> bool {
    let (Some(old), Some(new)) = (runs.edits.before(id), runs.edits.after(id)) else { return false };
    let is_new_call = |pair: &[String]| {
        matches!(pair[1].as_str(), "(" | "!")
            && !old.body.contains(&pair[0])
            && !["print", "assert", "expect", "log", "Log", "toBe", "ok"].iter().any(|lead| pair[0].starts_with(lead))
    };
    old.checks() > 0 && new.checks() == 0 && !new.body.windows(2).any(is_new_call)
}
