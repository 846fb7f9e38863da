//! Gives pytest the plug-in that reports progress, lists tests and repeats them within one start.
//!
//! pytest finds it as it finds an installed package. A command that sets its own `PYTHONPATH` therefore runs without it,
//! where naming it with `-p` would be an error. The gate then takes longer, and comes to the same verdict.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::launch::PROGRESS;
use super::{Launch, Repeat};
use crate::results::{function, name, place};

/// The reason for which a test is reported as skipped when it was only listed.
pub(super) const LISTED: &str = "listed by devagent";

pub(super) const EXECUTION: &str = "execution.json";
/// So few run sooner without xdist's workers.
const FEW_FUNCTIONS: usize = 50;

/// Repeats within one start cannot vary the order of sets, so the old and the new code get the same order. A test that
/// depends on it then cannot fail on one and pass on the other by chance.
static SEED: LazyLock<u32> = LazyLock::new(|| getrandom::u32().unwrap_or_default());

/// The lines of script that go before pytest's command.
pub(super) fn installation(launch: &Launch<'_>) -> String {
    let request = launch.request;
    let names = request.only.iter().map(|id| format!("{}{}", name(id), &id[function(id).len()..]));
    let orders = serde_json::json!({
        "progress": launch.path(PROGRESS),
        "is_brief": request.lists_rest || launch.functions().is_some_and(|functions| functions.len() <= FEW_FUNCTIONS),
        "functions_of": functions_by_file(launch),
        "execution": request.records.then(|| launch.path(EXECUTION)),
        "top": launch.workdir.to_string_lossy(),
        "run_only": request.lists_rest.then(|| names.collect::<Vec<_>>()),
        "listed": LISTED,
        "repeat_reports": repeat_reports(launch).iter().map(|report| launch.path(report)).collect::<Vec<_>>(),
        "repeats_if_passing": request.repeat == Repeat::Once,
        "seed": *SEED,
    });
    let folder = launch.word("plugin");
    let mut script = [
        format!("mkdir -p {folder}/devagent-0.dist-info\n"),
        launch
            .write_file("plugin/devagent-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: devagent\nVersion: 0\n"),
        launch.write_file("plugin/devagent-0.dist-info/entry_points.txt", "[pytest11]\ndevagent = devagent_pytest\n"),
        launch.write_file("plugin/devagent_pytest.py", include_str!("devagent_pytest.py")),
        launch.write_file("plugin/devagent_recorder.py", include_str!("devagent_recorder.py")),
        launch.write_file("plugin/orders.json", &orders.to_string()),
        format!("export PYTHONPATH=${{PYTHONPATH:+$PYTHONPATH:}}{folder}\n"),
    ]
    .concat();
    if request.repeat != Repeat::Never {
        script += &format!("export PYTHONHASHSEED=${{PYTHONHASHSEED:-{}}}\n", *SEED);
    }
    script
}

pub(super) fn repeat_reports(launch: &Launch<'_>) -> Vec<String> {
    (0..launch.request.repeat.most()).map(|number| format!("repeat-{number}.xml")).collect()
}

/// The names of the wanted functions in each file that is not wanted as a whole.
fn functions_by_file<'a>(launch: &'a Launch<'_>) -> BTreeMap<String, Vec<&'a str>> {
    let only = launch.selection();
    let (files, tests): (Vec<&String>, Vec<&String>) = only.iter().partition(|id| place(id) == *id);
    let mut by_file: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for test in tests {
        by_file.entry(launch.absolute(place(test))).or_default().push(name(test));
    }
    for file in files {
        by_file.remove(&launch.absolute(file));
    }
    by_file
}
