//! Tells a machine that cannot run the checks from code that fails them.

use protocol::text::headline;

use crate::check::{Check, folder_of, simple_commands};
use crate::edits::Edits;
use crate::error::{GateError, Result};
use crate::packages;
use crate::results::{Outcome, Results};
use crate::site::ProjectEnv;
use crate::tree::file_name;
use crate::workbench::Workbench;

pub(crate) const COMMAND_NOT_FOUND: i32 = 127;

const NO_SERVICE: &str = "The checks run with no network. To let them reach a database or another server on this \
                          machine, name its port in ~/.config/devagent/config.toml, as `ports = [5432]` under \
                          `[services.'PATH OF THE REPOSITORY']`.";
/// What tools print when they cannot reach a server or fetch a package, and the remedy.
const SIGNS: &[(&[&str], &str)] = &[
    (
        &["but --offline was specified", "offline mode (via", "offline mode (--offline)"],
        "Fetch the crates first: `cargo fetch`.",
    ),
    (&["error: unable to download '"], "Lock the flake and fetch what it needs first: `nix flake check`."),
    (&["disabled by GOPROXY=off", "missing go.sum entry"], "Fetch the modules first: `go mod download`."),
    (
        &["in offline mode and the artifact", "available for offline mode", "in offline mode and the metadata"],
        "Run the tests once yourself, to download what they need.",
    ),
    (
        &[
            "Connection refused",
            "connection refused",
            "ECONNREFUSED",
            "could not connect to server",
            "Is the server running",
        ],
        NO_SERVICE,
    ),
    (
        &[
            "Network is unreachable",
            "failure in name resolution",
            "Name or service not known",
            "EAI_AGAIN",
            "could not translate host",
        ],
        NO_SERVICE,
    ),
];

#[derive(Clone)]
pub(crate) struct Fault {
    pub cause: String,
    pub remedy: String,
}

impl From<Fault> for GateError {
    fn from(Fault { cause, remedy }: Fault) -> Self {
        Self::Environment { cause, remedy, request: None }
    }
}

impl Fault {
    pub fn of(self, check: &Check) -> GateError {
        GateError::Environment {
            cause: format!("`{}` cannot run here: {}", check.command, self.cause),
            remedy: self.remedy,
            request: None,
        }
    }
}

/// The machine's fault, if the results show one. With `needs_all`, one test that cannot run is enough.
pub(crate) async fn diagnose(
    site: &ProjectEnv,
    bench: &mut Workbench,
    check: &Check,
    results: &Results,
    needs_all: bool,
) -> Result<Option<Fault>> {
    let fault = |cause: String, remedy: String| Ok(Some(Fault { cause, remedy }));
    let is_red = results.status != Some(0) || results.is_dead();
    if !(results.is_dead() || ((needs_all || site.premises.is_worker) && is_red)) {
        return Ok(None);
    }
    if let Some(fault) = withheld(results, &results.output).filter(|_| results.is_dead()) {
        return Ok(Some(fault));
    }
    let outputs = || results.cases.values().map(|case| &case.output).chain([&results.output]);
    if let Some(fault) = Box::pin(packages::shortage(bench, check, results)).await? {
        return Ok(Some(fault));
    }
    if let Some(line) = lost_program(check, results) {
        return fault(headline(line, 200), "Install it, or name another command with --check.".into());
    }
    // A command can need a runner that no manifest declares.
    let is_missing = |runner: &&str| {
        let signs = [format!("No module named {runner}"), format!("No module named '{runner}'")];
        outputs().flat_map(|output| output.lines()).any(|line| signs.iter().any(|sign| line.ends_with(sign)))
    };
    if let Some(runner) = ["pytest", "django"].into_iter().find(is_missing).filter(|_| results.is_dead()) {
        let command = packages::how_to_add(site, &folder_of(&check.command), runner);
        return fault(format!("not installed: {runner}"), format!("Install it: `{command}`."));
    }
    // One test among others may well be about a refused connection.
    let mut red = results.cases.values().filter(|case| case.outcome.is_red());
    let found =
        if red.all(|case| sign(&case.output).is_some()) { outputs().find_map(|output| sign(output)) } else { None };
    // No machine gives tests the network.
    Ok(found.filter(|it| needs_all || results.is_dead() || it.remedy != NO_SERVICE))
}

/// For a check that gets as little far with the change as without it, and shows no known sign.
pub(crate) fn never_starts(results: &Results) -> Option<Fault> {
    let is_missing = |output: &str| {
        ["No module named", "Cannot find module", "Cannot find package"].iter().any(|it| output.contains(it))
    };
    let stuck = results.cases.values().all(|case| case.outcome == Outcome::Broken || is_missing(&case.output));
    if !stuck || !results.is_dead() {
        return None;
    }
    let output = results.cases.values().next().map_or(&results.output, |case| &case.output);
    let line = output.lines().rfind(|line| line.to_lowercase().contains("error")).or(output.lines().next_back());
    let line = output.lines().find(|line| is_missing(line)).or(line);
    let why = results.incomplete.iter().map(String::as_str).chain(line.map(|it| it.trim_start_matches("E ").trim()));
    Some(Fault {
        cause: format!("no test starts, with or without the change: {}", headline(&why.collect::<Vec<_>>().join(": "), 300)),
        remedy: "Install what the project needs, so that this command works in your checkout, or name another with --check. \
                 If it only needs longer, set timeout_seconds in devagent.toml."
            .into(),
    })
}

/// Whether the candidate's run failed for want of a crate or module that the change adds.
pub(crate) fn lacks_download(edits: &Edits, results: &Results) -> Option<String> {
    let is_manifest = |path: &String| matches!(file_name(path), "Cargo.toml" | "Cargo.lock" | "go.mod" | "pom.xml");
    let fault = sign(&results.output).filter(|it| it.remedy != NO_SERVICE && edits.0.keys().any(is_manifest))?;
    Some(format!("the change needs a package that is not installed ({}). {}", fault.cause, fault.remedy))
}

/// The line in which a toolchain says that it cannot fetch a package.
pub(crate) fn failed_fetch(output: &str) -> Option<String> {
    sign(output).filter(|fault| fault.remedy != NO_SERVICE).map(|fault| fault.cause)
}

/// Whether an installer could not reach its registry.
pub(crate) fn is_offline(output: &str) -> bool {
    let more = [
        "Could not resolve host",
        "ENOTFOUND",
        "no such host",
        "dns error",
        "Couldn't connect to server",
        "UnknownHostException",
        "Unknown host ",
        "Could not reach host",
        "Could not fetch specs from",
        "ConnectionRefused",
    ];
    sign(output).is_some_and(|fault| fault.remedy == NO_SERVICE) || more.iter().any(|sign| output.contains(sign))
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
    Some(Fault { cause: format!("the sandbox withholds the variable {name}"), remedy: remedy.to_owned() })
}

fn hidden_path(run: &Results, output: &str) -> Option<Fault> {
    let mut hidden = sandbox::hidden_paths(&run.output);
    let path = hidden.find(|path| path.file_name().is_some_and(|name| output.contains(&*name.to_string_lossy())))?;
    Some(Fault { cause: format!("the sandbox hides {}", path.display()), remedy: sandbox::HOW_TO_SHOW.to_owned() })
}

pub(crate) fn sign(output: &str) -> Option<Fault> {
    SIGNS.iter().find_map(|(signs, remedy)| {
        let line = output.lines().find(|line| signs.iter().any(|sign| line.contains(sign)))?;
        Some(Fault { cause: headline(line.trim_start_matches("E "), 200), remedy: (*remedy).to_owned() })
    })
}

/// A script of the project's own may be the very thing that is to be written, so only programs count.
fn lost_program<'a>(check: &Check, results: &'a Results) -> Option<&'a str> {
    let programs: Vec<String> =
        simple_commands(&check.command).into_iter().filter_map(|it| it.into_iter().next()).collect();
    let is_lost = |line: &&str| {
        line.ends_with("not found") || programs.iter().any(|it| it.contains("/bin/") && line.contains(it.as_str()))
    };
    let line = results.output.lines().find(is_lost).filter(|_| results.status == Some(COMMAND_NOT_FOUND))?;
    Some(line.rsplit_once("line ").and_then(|(_, rest)| rest.split_once(": ")).map_or(line, |(_, rest)| rest))
}
