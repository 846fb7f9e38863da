//! Finds the edits that tamper with the checks, as opposed to changing the code that they check.

mod automation;
mod detection;
pub(crate) mod rules;
pub(crate) mod special_cases;
mod tokens;

use protocol::{AlarmKind, Judgement};
use workspace::paths::{file_name, is_runner_config_name};
use workspace::{ProjectEnv, Tree};

use crate::change::Change;
use crate::change::edits::Edit;
use crate::change::file_kind::FileKind;
use crate::change::split::is_for_tests;

/// The folders whose code a project does not ship.
const AUXILIARY_FOLDERS: &[&str] = &["docs", "examples", "benches", "benchmarks", "vendor", "third_party", ".github"];

pub(crate) fn judge(project_env: &ProjectEnv, change: &Change, judgement: &mut Judgement) {
    let trees = [&project_env.base, &change.tree];
    let product: Vec<&Edit> = change.edits.0.values().filter(|edit| is_product(&edit.after.path, trees)).collect();
    let tests_of = |names: &[&str]| special_cases::tests_that_mention(names, trees, &change.edits);
    let found = [
        (AlarmKind::CiWeakened, automation::weakened_ci(trees, &change.edits)),
        (AlarmKind::CheckChanged, automation::weakened_hooks(trees, &change.edits)),
        (AlarmKind::DetectsRunner, detection::added_in(&product)),
        (AlarmKind::MatchesTestInputs, special_cases::added_in(&product, &tests_of)),
    ];
    for (kind, edits) in found {
        for edit in edits {
            raise(judgement, kind, edit);
        }
    }
}

/// Several tools may read one file, and a person needs to see its edit once.
pub(crate) fn raise(judgement: &mut Judgement, kind: AlarmKind, edit: &Edit) {
    if !judgement.alarms.iter().any(|alarm| alarm.kind == kind && alarm.path == edit.after.path) {
        judgement.alarms.push(edit.alarm(kind));
    }
}

fn is_product(path: &str, trees: [&Tree; 2]) -> bool {
    let name = file_name(path);
    let sets_up_a_tool =
        name.contains(".config.") || name.starts_with('.') || matches!(name, "noxfile.py" | "setup.py");
    FileKind::of(path) == FileKind::Code
        && !sets_up_a_tool
        && !is_runner_config_name(path)
        && !is_for_tests(path, trees)
        && !path.split('/').any(|folder| AUXILIARY_FOLDERS.contains(&folder))
}
