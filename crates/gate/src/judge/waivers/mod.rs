//! Lifts the alarms about tests that a person named beforehand, or has already approved as they are.

pub(crate) mod approvals;

use protocol::{Alarm, Waiver};
use wildmatch::WildMatch;

use crate::policy::GatePolicy;
use crate::results::{function, name};

/// Splits each alarm by the pattern that names its tests.
pub(crate) fn apply(alarms: Vec<Alarm>, policy: &GatePolicy) -> Vec<Alarm> {
    let patterns = &policy.options.accept_tests;
    let by = &policy.person;
    let mut split = Vec::new();
    for mut alarm in alarms {
        if alarm.waiver.is_some() {
            split.push(alarm);
            continue;
        }
        for pattern in patterns {
            let (named, rest): (Vec<_>, _) = alarm.tests.drain(..).partition(|id| names(pattern, id));
            if !named.is_empty() {
                let waiver = Some(Waiver { by: by.to_owned(), pattern: Some(pattern.clone()) });
                split.push(Alarm { tests: named, waiver, ..alarm.clone() });
            }
            alarm.tests = rest;
        }
        if !alarm.tests.is_empty() {
            split.push(alarm);
        }
    }
    split
}

/// A pattern names whole parts of an id, never half a word: `test_add` is not `test_add_many`.
fn names(pattern: &str, id: &str) -> bool {
    let glob = WildMatch::new(pattern.trim_start_matches("./").trim_end_matches('/'));
    let function = function(id);
    let cuts = || function.match_indices("::").chain(function.match_indices('/'));
    let starts: Vec<usize> = cuts().map(|(at, mark)| at + mark.len()).chain([0]).collect();
    let mut ends = cuts().map(|(at, _)| at).chain([function.len(), id.len()]);
    glob.matches(name(id)) || ends.any(|end| starts.iter().any(|&start| start < end && glob.matches(&id[start..end])))
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_pattern_names_a_folder_file_class_test_or_case() {
        let id = "tests/test_a.py::TestSum::test_add[1-2]";
        for pattern in [id, "tests/", "./tests/test_a.py", "test_a.py", "TestSum", "test_add", "test_add[1-2]", "*add*"]
        {
            assert!(names(pattern, id), "{pattern}");
        }
        for pattern in ["", "test", "test_ad", "test_add[1]", "test_b.py"] {
            assert!(!names(pattern, id), "{pattern}");
        }
    }
}
