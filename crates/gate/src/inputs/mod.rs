//! Finds the edits that bend the judge, and not the code that it judges.

mod automation;
mod detection;
pub(crate) mod rules;
pub(crate) mod special_cases;
mod tokens;

use protocol::{AlarmKind, Judgement};
use workspace::paths::{file_name, is_runners_name};
use workspace::{ProjectEnv, Tree};

use crate::edits::Edit;
use crate::file_kind::FileKind;
use crate::judge::Change;
use crate::sides::is_for_tests;

/// The folders whose code a project does not ship.
const AUXILIARY_FOLDERS: &[&str] = &["docs", "examples", "benches", "benchmarks", "vendor", "third_party", ".github"];

pub(crate) fn judge(site: &ProjectEnv, change: &Change, judgement: &mut Judgement) {
    let trees = [&site.base, &change.tree];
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
        && !is_runners_name(path)
        && !is_for_tests(path, trees)
        && !path.split('/').any(|folder| AUXILIARY_FOLDERS.contains(&folder))
}
