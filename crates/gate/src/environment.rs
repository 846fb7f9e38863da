//! Tells a machine that cannot run the checks from code that fails them.

use protocol::text::{headline, some_of};

use crate::check::{Check, simple_commands};
use crate::error::{GateError, Result};
use crate::python;
use crate::results::{Outcome, Results};
use crate::workbench::{Site, Workbench};

const COMMAND_NOT_FOUND: i32 = 127;

/// Fails if the base's results are the machine's doing. With `needs_all`, one test that cannot run is enough.
pub(crate) async fn diagnose(
    site: &Site,
    bench: &mut Workbench,
    check: &Check,
    results: &Results,
    needs_all: bool,
) -> Result<()> {
    let fault = |cause: String, remedy: String| {
        Err(GateError::Environment { cause: format!("`{}` cannot run here: {cause}", check.command), remedy })
    };
    if results.status == Some(0) || (results.count(Outcome::Passed) > 0 && !needs_all) {
        return Ok(());
    }
    // A script of the project's own may be the very thing that is to be written.
    let programs: Vec<String> =
        simple_commands(&check.command).into_iter().filter_map(|it| it.into_iter().next()).collect();
    let is_lost = |line: &&str| {
        line.ends_with("not found") || programs.iter().any(|it| it.contains("/bin/") && line.contains(it.as_str()))
    };
    if let Some(line) = results.output.lines().find(is_lost).filter(|_| results.status == Some(COMMAND_NOT_FOUND)) {
        let line = line.rsplit_once("line ").and_then(|(_, rest)| rest.split_once(": ")).map_or(line, |(_, rest)| rest);
        return fault(headline(line, 200), "Install it, or name another command with --check.".into());
    }
    let mut outputs = results.cases.values().map(|case| &case.output).chain([&results.output]);
    if outputs.any(|output| output.contains("No module named")) {
        let mut wanted = python::requirements(&site.base)?;
        wanted.extend(results.output.contains("No module named pytest").then(|| "pytest".to_owned()));
        let missing = site.python.missing(bench, &wanted).await?;
        // A package's name and its module's often differ, but then nothing runs at all.
        let is_named = |package: &String| {
            let words = format!("No module named '{}", package.replace('-', "_"));
            results.cases.values().any(|case| case.output.contains(&words))
        };
        if !missing.is_empty() && (results.count(Outcome::Passed) == 0 || missing.iter().any(is_named)) {
            return fault(format!("not installed: {}", some_of(&missing, 8)), site.python.how_to_install(&missing));
        }
    }
    Ok(())
}
