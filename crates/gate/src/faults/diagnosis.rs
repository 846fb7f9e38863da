//! Finds the machine's fault in the results of one run of a check.

use protocol::text::headline;
use syntax::shell::simple_commands;
use workspace::commands::folder_of;
use workspace::fault::{self, COMMAND_NOT_FOUND};
use workspace::paths::file_name;
use workspace::{Fault, FaultKind};

use crate::change::edits::Edits;
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::results::{Outcome, Results};

/// The machine's fault, if the results show one. With `needs_all`, one test that cannot run is enough.
pub(crate) async fn diagnose(
    executor: &CheckExecutor,
    check: &Check,
    results: &Results,
    needs_all: bool,
) -> Result<Option<Fault>> {
    let project_env = &executor.project_env;
    let is_red = results.status != Some(0) || results.got_nowhere();
    if !(results.got_nowhere() || ((needs_all || project_env.machine.is_worker) && is_red)) {
        return Ok(None);
    }
    if let Some(fault) = withheld(results, &results.output).filter(|_| results.got_nowhere()) {
        return Ok(Some(fault));
    }
    let outputs = || results.cases.values().map(|case| &case.output).chain([&results.output]);
    let mut bench = executor.benches.any().await?;
    if bench.tree().is_none() {
        bench.switch(&executor.base).await?;
    }
    if let Some(fault) = Box::pin(crate::faults::packages::find(&mut bench, check, results)).await? {
        return Ok(Some(fault));
    }
    if let Some(line) = lost_program(check, results) {
        return Ok(Some(Fault::new(headline(line, 200), "Install it, or name another command with --check.")));
    }
    // A command can need a runner that no manifest declares.
    let is_missing = |runner: &&str| {
        let signs = [format!("No module named {runner}"), format!("No module named '{runner}'")];
        outputs().flat_map(|output| output.lines()).any(|line| signs.iter().any(|sign| line.ends_with(sign)))
    };
    if let Some(runner) = ["pytest", "django"].into_iter().find(is_missing).filter(|_| results.got_nowhere()) {
        let command = workspace::install::how_to_add(project_env, &folder_of(&check.command), runner);
        return Ok(Some(Fault::new(format!("not installed: {runner}"), format!("Install it: `{command}`."))));
    }
    // A single test among others may well be about a refused connection.
    let mut red = results.cases.values().filter(|case| case.outcome.is_red());
    let found = if red.all(|case| fault::in_output(&case.output).is_some()) {
        outputs().find_map(|output| fault::in_output(output))
    } else {
        None
    };
    // No machine gives tests the network.
    Ok(found.filter(|found| needs_all || results.got_nowhere() || found.kind != FaultKind::Unreachable))
}

/// Describes the fault of a check that gets as little far with the change as without it, and shows no known sign.
pub(crate) fn never_starts(results: &Results) -> Option<Fault> {
    let is_missing = |output: &str| {
        ["No module named", "Cannot find module", "Cannot find package"].iter().any(|phrase| output.contains(phrase))
    };
    let stuck = results.cases.values().all(|case| case.outcome == Outcome::Broken || is_missing(&case.output));
    if !stuck || !results.got_nowhere() {
        return None;
    }
    let output = results.cases.values().next().map_or(&results.output, |case| &case.output);
    let line = output.lines().rfind(|line| line.to_lowercase().contains("error")).or(output.lines().next_back());
    let line = output.lines().find(|line| is_missing(line)).or(line);
    let why =
        results.incomplete.iter().map(String::as_str).chain(line.map(|line| line.trim_start_matches("E ").trim()));
    Some(Fault { kind: FaultKind::Other, cause: format!("no test starts, with or without the change: {}", headline(&why.collect::<Vec<_>>().join(": "), 300)),
        remedy: "Install what the project needs, so that this command works in your checkout, or name another with --check. \
                 If it only needs longer, set timeout_seconds in devagent.toml."
            .into(),
    })
}

/// Whether the candidate's run failed for want of a crate or module that the change adds.
pub(crate) fn lacks_download(edits: &Edits, results: &Results) -> Option<String> {
    let is_manifest = |path: &String| matches!(file_name(path), "Cargo.toml" | "Cargo.lock" | "go.mod" | "pom.xml");
    let fault = fault::missing_download(&results.output).filter(|_| edits.0.keys().any(is_manifest))?;
    Some(format!("the change needs a package that is not installed ({}). {}", fault.cause, fault.remedy))
}

/// The fault, if the run of a check missed something that the sandbox keeps from it, and this `output` from that run
/// names it.
pub(crate) fn withheld(run: &Results, output: &str) -> Option<Fault> {
    withheld_variable(run, output).or_else(|| hidden_path(run, output))
}

fn withheld_variable(run: &Results, output: &str) -> Option<Fault> {
    // Some libraries give a setting's name in lower case.
    let is_named = |name: &str| output.contains(name) || output.contains(&name.to_lowercase());
    let (name, remedy) = sandbox::withheld_variables(&run.output).find(|(name, _)| is_named(name))?;
    Some(Fault {
        kind: FaultKind::Withheld,
        cause: format!("the sandbox withholds the variable {name}"),
        remedy: remedy.to_owned(),
    })
}

fn hidden_path(run: &Results, output: &str) -> Option<Fault> {
    let mut hidden = sandbox::hidden_paths(&run.output);
    let path = hidden.find(|path| path.file_name().is_some_and(|name| output.contains(&*name.to_string_lossy())))?;
    Some(Fault {
        kind: FaultKind::Withheld,
        cause: format!("the sandbox hides {}", path.display()),
        remedy: sandbox::HOW_TO_SHOW.to_owned(),
    })
}

/// A script of the project's own may be the very thing that is to be written, so only programs count.
fn lost_program<'a>(check: &Check, results: &'a Results) -> Option<&'a str> {
    let programs: Vec<String> =
        simple_commands(&check.command).into_iter().filter_map(|words| words.into_iter().next()).collect();
    let is_lost = |line: &&str| {
        line.ends_with("not found")
            || programs.iter().any(|program| program.contains("/bin/") && line.contains(program.as_str()))
    };
    let line = results.output.lines().find(is_lost).filter(|_| results.status == Some(COMMAND_NOT_FOUND))?;
    Some(line.rsplit_once("line ").and_then(|(_, rest)| rest.split_once(": ")).map_or(line, |(_, rest)| rest))
}
