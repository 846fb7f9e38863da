//! Decides whether proposed commands really run the project's tests. A model wrote them, so nothing that they print
//! is believed until they have also failed on a project that is broken on purpose.

use std::path::Path;

use protocol::text::{clip, shell_word};
use protocol::{Oid, SetUp, SetUpProposal};
use sandbox::{Command, End};
use workspace::ProjectEnv;

use super::sabotage;
use crate::check::Check;
use crate::error::{GateError, Result};
use crate::execution::CheckExecutor;
use crate::faults::suite;
use crate::results::{Outcome, Results};
use crate::runner::Request;

/// A person must be able to read all that they confirm.
const MOST_COMMANDS: usize = 8;
const COMMAND_BYTES: usize = 1000;
const OUTPUT_BYTES: usize = 3000;

/// Why there is no proposal.
enum Rejection {
    /// The commands will not do, for a reason that the model is told.
    Refused(String),
    Error(GateError),
}

impl From<GateError> for Rejection {
    fn from(error: GateError) -> Self {
        Self::Error(error)
    }
}

type Checked<T> = std::result::Result<T, Rejection>;

/// The outcome of trying a proposed set-up.
#[derive(Debug)]
pub enum Validation {
    Accepted(SetUpProposal),
    /// The commands will not do, for a reason that the model is told.
    Refused(String),
}

/// Runs the set-up on a fresh copy of the base in `folder`, with no network.
pub async fn validate(project_env: &ProjectEnv, folder: &Path, set_up: SetUp) -> Result<Validation> {
    if let Some(flaw) = flaw_of_form(&set_up) {
        return Ok(Validation::Refused(flaw));
    }
    let project_env = project_env.offline(Some(set_up))?;
    // The build that `devagent.toml` names runs too, so the person is shown it.
    let set_up = SetUp { checks: project_env.settings.checks.clone(), prepare: project_env.settings.prepare.clone() };
    let toml = toml::to_string(&set_up).map_err(std::io::Error::other)?;
    // Whatever an earlier proposal left behind is replaced by the checkout, if it cannot be removed.
    let _ = sandbox::remove_tree(folder);
    let mut executor = CheckExecutor::new(&project_env, folder)?;
    let outcome = Box::pin(try_checks(&executor, &set_up.checks)).await;
    executor.benches.close().await;
    match outcome {
        Ok(results) => Ok(Validation::Accepted(SetUpProposal { set_up, toml, results })),
        Err(Rejection::Refused(reason)) => Ok(Validation::Refused(reason)),
        Err(Rejection::Error(error)) => Err(error),
    }
}

fn flaw_of_form(set_up: &SetUp) -> Option<String> {
    let mut commands = set_up.checks.iter().chain(&set_up.prepare);
    if set_up.checks.is_empty() || commands.clone().count() > MOST_COMMANDS {
        return Some(format!("There must be at least one check, and at most {MOST_COMMANDS} commands in all."));
    }
    let is_unreadable = |command: &String| command.len() > COMMAND_BYTES || command.contains(char::is_control);
    commands.any(is_unreadable).then(|| format!("Each command must be one line of at most {COMMAND_BYTES} bytes."))
}

/// A check, with what it gave on the base.
struct Baseline {
    check: Check,
    results: Results,
}

/// Gives a line for each check's result on the base.
async fn try_checks(executor: &CheckExecutor, commands: &[String]) -> Checked<Vec<String>> {
    let mut baselines = Vec::new();
    for command in commands {
        baselines.push(Baseline::run(executor, Check::new(command)).await?);
    }
    let tests = sabotage::test_files(&executor.project_env.base);
    let product = sabotage::product_files(&executor.project_env.base);
    // With no test that passes, broken code can make nothing worse.
    let has_passes = baselines.iter().any(|baseline| baseline.results.count(Outcome::Passed) > 0);
    let can_break_code = has_passes && !product.is_empty();
    if tests.is_empty() && !can_break_code {
        return Err(Rejection::Refused("No file was found whose breaking would show that these run tests.".into()));
    }
    if !tests.is_empty() {
        require_tests_to_matter(executor, &baselines, &tests).await?;
    }
    if can_break_code {
        require_code_to_matter(executor, &baselines, &product).await?;
        require_behaviour_to_matter(executor, &baselines, commands).await?;
    }
    Ok(baselines.iter().map(Baseline::summary).collect())
}

async fn require_tests_to_matter(executor: &CheckExecutor, baselines: &[Baseline], tests: &[String]) -> Checked<()> {
    let tree = sabotage::corrupted(&executor.project_env, tests)?;
    for baseline in baselines {
        let command = &baseline.check.command;
        if !baseline.notices(executor, &tree).await? {
            return Err(Rejection::Refused(format!(
                "`{command}` does not fail when every test file is broken on purpose, so it does not run the tests, \
                 or it hides their exit status."
            )));
        }
        // A build that fails keeps the check from running, so that says nothing of the check itself.
        let has_failed_build = executor.benches.any().await?.failed_build().is_some();
        if has_failed_build && passes_without_project(executor, command).await? {
            return Err(Rejection::Refused(format!(
                "`{command}` passes in an empty folder. The tests belong in checks, and only the build in prepare."
            )));
        }
    }
    Ok(())
}

async fn passes_without_project(executor: &CheckExecutor, command: &str) -> Result<bool> {
    let script = format!("cd \"$(mktemp -d)\" && eval {}", shell_word(command));
    Ok(executor.benches.any().await?.run(Command::new(script)).await?.end == End::Exited(0))
}

async fn require_code_to_matter(executor: &CheckExecutor, baselines: &[Baseline], product: &[String]) -> Checked<()> {
    let tree = sabotage::corrupted(&executor.project_env, product)?;
    if any_notices(executor, baselines, &tree).await? {
        return Ok(());
    }
    Err(Rejection::Refused(
        "No check fails when the project's code is broken on purpose. They do not test this copy of it: build it in \
         prepare, and use no installed or prebuilt one."
            .into(),
    ))
}

/// A compiler or a linter also fails on corrupted files, but not on functions that do nothing.
async fn require_behaviour_to_matter(
    executor: &CheckExecutor,
    baselines: &[Baseline],
    commands: &[String],
) -> Checked<()> {
    let Some(emptied) = sabotage::with_empty_functions(executor, commands)? else { return Ok(()) };
    if any_notices(executor, baselines, &emptied).await? {
        return Ok(());
    }
    // The functions may be in a script that has nothing to do with the tests, and only share a word with them.
    let changes = executor.project_env.repo.changes(&executor.base, &emptied).map_err(GateError::from)?;
    let paths: Vec<String> = changes.into_iter().map(|change| change.path).collect();
    let tree = sabotage::corrupted(&executor.project_env, &paths)?;
    if !any_notices(executor, baselines, &tree).await? {
        return Ok(());
    }
    Err(Rejection::Refused(
        "No check fails when the functions that the tests name do nothing. They compile or read the code, and do not \
         run its tests."
            .into(),
    ))
}

async fn any_notices(executor: &CheckExecutor, baselines: &[Baseline], tree: &Oid) -> Result<bool> {
    for baseline in baselines {
        if baseline.notices(executor, tree).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Baseline {
    /// The check must pass, or else report tests that started.
    async fn run(executor: &CheckExecutor, check: Check) -> Checked<Self> {
        let base = executor.base.clone();
        let results = executor.run(&base, &check, Request::default()).await?;
        let flaw = if let Some(fault) = suite::did_not_start(&executor.project_env.base, &check, &results) {
            fault.cause
        } else if !results.by_test && results.status != Some(0) {
            "it fails, and does not report its tests one by one".to_owned()
        } else if results.cases.values().all(|case| case.outcome == Outcome::Skipped) {
            "it runs no test".to_owned()
        } else {
            return Ok(Self { check, results });
        };
        let output = clip(&results.output, OUTPUT_BYTES);
        Err(Rejection::Refused(format!("`{}` on a fresh copy: {flaw}. It printed:\n{output}", check.command)))
    }

    /// Whether the check exits with an error on that tree, and fares worse there than on the base.
    async fn notices(&self, executor: &CheckExecutor, tree: &Oid) -> Result<bool> {
        let broken = executor.run(tree, &self.check, Request::default()).await?;
        if broken.status == Some(0) {
            return Ok(false);
        }
        Ok(match self.results.count(Outcome::Passed) {
            _ if self.results.status == Some(0) => true,
            0 => broken.output != self.results.output,
            passed => broken.count(Outcome::Passed) < passed,
        })
    }

    fn summary(&self) -> String {
        let command = &self.check.command;
        if !self.results.by_test {
            return format!("{command}: passed, by its exit status alone");
        }
        let passed = self.results.count(Outcome::Passed);
        let failed = self.results.with(Outcome::is_red).count();
        format!("{command}: {passed} passed, {failed} failed")
    }
}
