//! Tells whether a check is red because packages are not installed.

use std::collections::HashSet;
use std::sync::Arc;

use protocol::text::words;
use workspace::commands::folder_of;
use workspace::fault::COMMAND_NOT_FOUND;
use workspace::install::{self, PendingInstall, PendingInstalls};
use workspace::projects::{self, Ecosystem, Project};
use workspace::{Fault, FaultKind, ProjectEnv, Workbench};

use crate::change::edits::{Edit, Edits};
use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};

/// What interpreters and shells say of a module or program that is not there.
const NOT_THERE: [&str; 7] = [
    NO_PYTHON_MODULE,
    "No package metadata",
    "Cannot find ",
    "cannot load such file",
    "Could not find",
    ": not found",
    "command not found",
];

const NO_PYTHON_MODULE: &str = "No module named";

/// Whether a lack of packages could be why that run is red. It starts no command.
pub(crate) fn may_lack(project_env: &ProjectEnv, check: &Check, results: &Results) -> bool {
    install::without_layer(project_env).iter().any(|project| may_explain(project, check, results))
}

/// The fault, if a check is red for want of packages that the base declares.
pub(crate) async fn find(bench: &mut Workbench, check: &Check, results: &Results) -> Result<Option<Fault>> {
    let project_env = Arc::clone(bench.project_env());
    let mut needs = PendingInstalls::default();
    for project in install::without_layer(&project_env) {
        // The toolchains with a cache of their own say for themselves what they cannot fetch.
        if !project.ecosystem.has_one_cache() && may_explain(&project, check, results) {
            let need = PendingInstall::of(&project, bench, &project_env.base, None).await?;
            needs.0.extend(need.filter(|need| need.missing.is_certain && explains(need, check, results)));
        }
    }
    if needs.0.is_empty() {
        return Ok(None);
    }
    Ok(Some(Fault {
        kind: FaultKind::Other,
        cause: format!("not installed: {}", needs.what()),
        remedy: needs.remedy(bench),
    }))
}

/// A manifest or list of requirements in which the change writes a name that it did not have.
pub(crate) fn gains_a_name(edits: &Edits) -> Option<&str> {
    let mut manifests =
        edits.0.iter().filter(|(path, _)| projects::concerns_packages(path) || path.contains("requirements"));
    let gains = |edit: &Edit| {
        let known: HashSet<&str> = words(edit.before.text.as_deref().unwrap_or_default()).collect();
        let mut names = words(edit.after.text.as_deref().unwrap_or_default());
        names.any(|word| word.starts_with(char::is_alphabetic) && !known.contains(word))
    };
    manifests.find(|(_, edit)| gains(edit)).map(|(path, _)| path.as_str())
}

/// Whether the missing packages may be why that run of a check is red.
pub(crate) fn explains(need: &PendingInstall, check: &Check, results: &Results) -> bool {
    let PendingInstall { project, missing, .. } = need;
    if !may_explain(project, check, results) {
        return false;
    }
    let is_named = |name: &String| {
        let module = name.replace('-', "_");
        let forms = [format!("'{name}'"), format!("'{name}/"), format!(" {name}: "), format!("named '{module}")];
        forms.iter().any(|form| says(results, form)) || says(results, &format!("named {module}"))
    };
    if says_not_there(results) && missing.names.iter().any(is_named) {
        return true;
    }
    let is_own_check = is_run_by(project, check) && folder_of(&check.command).starts_with(&project.top);
    // A package's name and its module's often differ, and a Makefile hides which interpreter runs.
    let lacks_import = project.ecosystem == Ecosystem::Python && missing.is_certain && says(results, NO_PYTHON_MODULE);
    no_test_started(results) && (lacks_import || (is_own_check && (missing.is_bare || says_not_there(results))))
}

/// Whether any lack of that project's could be why that run is red. Finding the lack itself costs more.
fn may_explain(project: &Project, check: &Check, results: &Results) -> bool {
    let folder = folder_of(&check.command);
    let is_near = folder.starts_with(&project.top) || project.top.starts_with(&folder);
    let is_red = results.status != Some(0) || results.got_nowhere();
    is_near && is_red && (says_not_there(results) || (is_run_by(project, check) && no_test_started(results)))
}

fn is_run_by(project: &Project, check: &Check) -> bool {
    words(&check.command).any(|word| project.ecosystem.programs().contains(&word))
}

fn says(results: &Results, text: &str) -> bool {
    results.output.contains(text) || results.cases.values().any(|case| case.output.contains(text))
}

fn says_not_there(results: &Results) -> bool {
    results.status == Some(COMMAND_NOT_FOUND) || NOT_THERE.iter().any(|text| says(results, text))
}

/// A check that gives only an exit status does not tell, and so may have started none.
fn no_test_started(results: &Results) -> bool {
    let lacks_module = |output: &str| NOT_THERE.iter().any(|text| output.contains(text));
    let mut failed = results.cases.values().filter(|case| case.outcome == Outcome::Failed);
    results.got_nowhere() && (!results.by_test || failed.all(|case| lacks_module(&case.output)))
}
