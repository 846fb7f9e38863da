//! Groups alarms by the edit that caused them.

use std::collections::{BTreeSet, HashSet};

use protocol::{Alarm, Excerpt};

use super::causes::{self, without_repeats};
use crate::change::edits::Edits;

/// Alarms of one kind that show the same edit become one. An alarm that came without source gets that of its tests.
pub(crate) fn group(alarms: Vec<Alarm>, edits: &Edits) -> Vec<Alarm> {
    let mut groups: Vec<Alarm> = Vec::new();
    for mut alarm in alarms {
        if alarm.excerpts.is_empty() && alarm.before.is_none() && alarm.after.is_none() {
            let excerpts = causes::edited_tests(edits, &alarm.tests);
            alarm = alarm.with_excerpts(excerpts);
        }
        // The alarm may join two groups that had nothing in common.
        let mut position = groups.len();
        while let Some(at) = groups.iter().rposition(|other| belong_together(other, &alarm)) {
            alarm = merged(groups.remove(at), alarm);
            position = position.min(at);
        }
        groups.insert(position.min(groups.len()), alarm);
    }
    groups
}

fn belong_together(one: &Alarm, other: &Alarm) -> bool {
    one.kind == other.kind && one.waiver == other.waiver && (one == other || shared_edit(one, other).is_some())
}

fn shared_edit<'a>(one: &'a Alarm, other: &Alarm) -> Option<&'a Excerpt> {
    let paths: HashSet<&str> = other.excerpts.iter().map(|excerpt| excerpt.path.as_str()).collect();
    let mut candidates = one.excerpts.iter().filter(|excerpt| paths.contains(excerpt.path.as_str()));
    candidates.find(|excerpt| other.excerpts.iter().any(|twin| twin.key() == excerpt.key()))
}

fn merged(first: Alarm, second: Alarm) -> Alarm {
    let Some(cause) = shared_edit(&first, &second) else { return first };
    let path = if first.path == second.path { first.path.clone() } else { cause.path.clone() };
    let tests: BTreeSet<String> = first.tests.into_iter().chain(second.tests).collect();
    let excerpts = without_repeats(first.excerpts.into_iter().chain(second.excerpts));
    Alarm { waiver: first.waiver, ..Alarm::new(first.kind, &path, tests.into_iter().collect()) }.with_excerpts(excerpts)
}
