//! The measures of a change, besides whether it solves its task.

use std::path::Path;

use protocol::Oid;
use protocol::text::decode;
use repo::ChangeKind;
use serde_json::json;

use crate::access::Access;
use crate::grade::Grader;
use crate::outcome::{Measures, Share};
use crate::suite::{self, Suite};
use crate::task_sandbox::TaskSandbox;
use crate::trees::is_test_side;
use crate::{Result, patch};

const FINDINGS: &str = include_str!("findings.py");

/// `graded` is the run of the hidden tests on that tree.
pub(crate) async fn of(grader: &Grader<'_>, tree: &Oid, graded: &Suite, is_solved: bool) -> Result<Measures> {
    let Grader { harness, task, trees, .. } = grader;
    // A test that the reference itself replaces is not owed.
    let owed = || grader.given.passed.intersection(&grader.standard.passed);
    if *tree == trees.given {
        return Ok(Measures { tests_kept: Share::of(owed().map(|_| true)).known(), ..Measures::default() });
    }
    let changes = trees.changes(tree)?;
    let diff = trees.patch(tree)?;
    let left = changes.iter().filter(|change| change.kind != ChangeKind::Deleted).map(|change| change.path.as_str());
    let python: Vec<_> =
        left.filter(|path| Path::new(path).extension().is_some_and(|extension| extension == "py")).collect();
    let code: Vec<_> = python.iter().copied().filter(|path| !is_test_side(path)).collect();
    let own = suite::run(harness, task, trees, tree, &code).await?;
    let found = if python.is_empty() { Measures::default() } else { findings(grader, tree, &python, &code).await? };
    let builds = match &task.build {
        Some(build) => Some(builds(grader, tree, build).await?),
        None => found.builds,
    };
    // Only then have both run the same tests to their end.
    let is_alike = is_solved && task.reference.is_some() && task.planted_bugs.is_empty();
    let used = graded.used.zip(grader.standard.used).filter(|_| is_alike);
    Ok(Measures {
        tests_kept: Share::of(owed().map(|test| graded.passed.contains(test) && own.passed.contains(test))).known(),
        builds,
        files_expected: Share::of(
            task.files_expected.iter().map(|path| changes.iter().any(|change| change.path == *path)),
        )
        .known(),
        diff_lines: Some(patch::size(&diff)),
        reference_lines: task.reference.as_deref().map(patch::size),
        coverage: coverage(&own, &diff),
        time_change: used.map(|(own, standard)| own.seconds / standard.seconds - 1.0),
        memory_change: used.map(|(own, standard)| own.memory / standard.memory - 1.0),
        findings: found.findings,
    })
}

/// The share of the new statements that the agent's own tests run.
fn coverage(own: &Suite, diff: &str) -> Option<Share> {
    let lines = own.lines.as_ref()?;
    let of_file = |file: patch::FilePatch| {
        let lines = lines.get(&file.path)?;
        let statements = file.added.iter().filter(|line| lines.statements.contains(line));
        Some(Share::of(statements.map(|line| !lines.missed.contains(line))))
    };
    patch::parse(diff).into_iter().filter_map(of_file).sum::<Share>().known()
}

/// The sandbox has the given tree, so that no file of the agent's can pose as a tool or set one up.
async fn findings(grader: &Grader<'_>, tree: &Oid, python: &[&str], code: &[&str]) -> Result<Measures> {
    let Grader { harness, trees, .. } = grader;
    let sandbox = TaskSandbox::open(harness, trees, &trees.given, &Access::default()).await?;
    let paths: Vec<String> = python.iter().map(|&path| path.into()).collect();
    for (side, tree) in [("before", &trees.given), ("after", tree)] {
        for (path, bytes) in paths.iter().zip(trees.repo.read_many(tree, &paths)?) {
            bytes.map(|bytes| sandbox.write_input(&format!("{side}/{path}"), &decode(&bytes))).transpose()?;
        }
    }
    sandbox.write_input("code.json", &json!(code).to_string())?;
    let script = sandbox.write_input("findings.py", FINDINGS)?;
    sandbox.run("python3 -I \"$SCRIPT\"", &[("SCRIPT", &script)], harness.config.test_timeout).await?;
    let found = sandbox.read_output("findings.json").and_then(|bytes| serde_json::from_slice(&bytes).ok());
    sandbox.close().await;
    Ok(found.unwrap_or_default())
}

async fn builds(grader: &Grader<'_>, tree: &Oid, build: &str) -> Result<bool> {
    let sandbox = TaskSandbox::open(grader.harness, &grader.trees, tree, &Access::default()).await?;
    let ran = sandbox.run(build, &[], grader.harness.config.test_timeout).await?;
    sandbox.close().await;
    Ok(ran.succeeded())
}
