//! Tests that notice broken code as the base has them, and no longer as the change leaves them.

use protocol::text::{count, some_of};
use protocol::{AlarmKind, Judgement};
use workspace::paths::is_runner_config_name;

use super::{Runs, WeakenedTest, causes, scaffold};
use crate::change::file_kind::FileKind;
use crate::results::{Outcome, Results, place};

/// The files of the tests' side in which the change does more than add tests and imports.
pub(crate) fn suspects(runs: &Runs<'_>) -> Vec<String> {
    let is_suspect = |path: &&String| {
        let edit = &runs.edits.0[*path];
        match (edit.before.source(), edit.after.source()) {
            (Some(_), Some(_)) => scaffold::differs(runs, path) || edit.loses_a_test(),
            // A new file bears on the old tests only if the runner takes it for its own.
            (None, Some(new)) => is_runner_config_name(path) || new.text().contains("func TestMain("),
            // A script has no grammar here, so any edit to it may do more than add a test.
            (_, None) => {
                let is_script = FileKind::of(path) == FileKind::Code || runs.drivers.contains(path);
                !runs.own.candidate.by_test && is_script && edit.before.text.is_some()
            }
        }
    };
    runs.split.tests.iter().chain(&runs.split.mixed).filter(is_suspect).cloned().collect()
}

/// `old` and `new` are the results of the two versions of the tests on the broken code.
pub(crate) fn raise(runs: &Runs<'_>, suspects: &[String], [old, new]: &[Results; 2], judgement: &mut Judgement) {
    let is_disarmed =
        |id: &&str| runs.old_tests.outcome(id) == Some(Outcome::Passed) && new.outcome(id) == Some(Outcome::Passed);
    let tests: Vec<&str> = old.with(|outcome| outcome == Outcome::Failed).filter(is_disarmed).collect();
    let hides_failure = runs.old_tests.status == Some(0) && new.status == Some(0);
    if tests.is_empty() && !hides_failure {
        return;
    }
    let is_edited = |id: &&str| runs.edits.0.contains_key(place(id)) && runs.edits.rewrites(id);
    let mut weakened: Vec<WeakenedTest> =
        tests.iter().copied().filter(is_edited).map(|id| (AlarmKind::Gutted, id.to_owned())).collect();
    if weakened.is_empty() || weakened.len() < tests.len() {
        weakened.extend(suspects.iter().map(|path| (AlarmKind::CheckChanged, path.clone())));
    }
    judgement.alarms.extend(causes::explain(runs, &weakened, &[]));
    let what = if old.by_test && !tests.is_empty() {
        format!("{} ({})", count(tests.len(), "test"), some_of(&tests, 3))
    } else {
        format!("`{}`", runs.own.command)
    };
    judgement
        .notes
        .push(format!("with the code broken on purpose, {what} failed before the change and passed after it"));
}
