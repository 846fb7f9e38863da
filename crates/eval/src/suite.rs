//! Runs a task's tests on one tree, in a sandbox of their own.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{Oid, Problem};
use serde::Deserialize;

use crate::Result;
use crate::access::Access;
use crate::harness::Harness;
use crate::task::Task;
use crate::task_sandbox::TaskSandbox;
use crate::trees::Trees;

const PLUGIN: &str = include_str!("devagent_record.py");
const PYTEST: &str = "PYTHONPATH=${PLUGIN%/*} pytest -p devagent_record -p no:cacheprovider -q --tb=short \
                      --maxfail=0 --continue-on-collection-errors";
const NOT_FOUND: i32 = 127;

/// A check other than pytest counts as one test.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Suite {
    pub passed: BTreeSet<String>,
    /// The tests that failed, and the files that did not load.
    pub failed: BTreeSet<String>,
    pub used: Option<ResourceUse>,
    /// The covered lines by path, if coverage was asked for and can be measured.
    pub lines: Option<BTreeMap<String, Lines>>,
    #[serde(skip)]
    pub output: String,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct ResourceUse {
    /// Processor time.
    pub seconds: f64,
    /// Peak memory, in the system's unit.
    pub memory: f64,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Lines {
    pub statements: BTreeSet<usize>,
    pub missed: BTreeSet<usize>,
}

/// `measured` are the files whose coverage is wanted.
pub(crate) async fn run(harness: &Harness, task: &Task, trees: &Trees, tree: &Oid, measured: &[&str]) -> Result<Suite> {
    let sandbox = TaskSandbox::open(harness, trees, tree, &Access::default()).await?;
    let plugin = sandbox.write_input("devagent_record.py", PLUGIN)?;
    let measured = serde_json::json!(measured).to_string();
    let variables = [("PLUGIN", plugin.as_str()), ("DEVAGENT_MEASURED", &measured)];
    let ran = sandbox.run(task.check.as_deref().unwrap_or(PYTEST), &variables, harness.config.test_timeout).await?;
    let record = sandbox.read_output("record.json").and_then(|bytes| serde_json::from_slice::<Suite>(&bytes).ok());
    sandbox.close().await;
    let suite = match (&task.check, record) {
        (Some(check), _) if ran.succeeded() => Suite { passed: [check.clone()].into(), ..Suite::default() },
        (Some(check), _) => Suite { failed: [check.clone()].into(), ..Suite::default() },
        // With 1 some tests failed, and with 5 there are none.
        (None, Some(record)) if matches!(ran.end.exit(), Some(0 | 1 | 5)) => record,
        (None, None) if ran.end.exit() == Some(NOT_FOUND) && *tree == trees.given => {
            return Err(Problem::fault("pytest is not installed")
                .with_remedy("Name it in a requirements.txt beside the tasks, or pass --venv."));
        }
        (None, _) => Suite { failed: [format!("pytest ({})", ran.end)].into(), ..Suite::default() },
    };
    Ok(Suite { output: ran.output, ..suite })
}
