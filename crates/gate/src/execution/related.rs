//! Finds the test files that have to do with a change.

use std::sync::Arc;

use sandbox::unblock;

use super::CheckExecutor;
use crate::change::Change;
use crate::change::related::{by_mentions, holds_tests};
use crate::error::Result;

/// The test files that the change edits, or that reach an edited file through imports. Mentions count too, since the
/// index cannot see a module that is loaded by its name. `None` if that could be any.
pub(crate) async fn test_files(executor: &CheckExecutor, change: &Change) -> Result<Option<Vec<String>>> {
    let Some(mut reached) = by_mentions(&executor.project_env, change) else { return Ok(None) };
    let bench = executor.benches.on(&change.tree.id).await?;
    let _phase = executor.progress.begin("finding the related tests");
    let paths: Vec<String> = reached.iter().cloned().collect();
    let import_graph = Arc::clone(&executor.project_env.machine.import_graph);
    let folder = bench.path().to_owned();
    reached.extend(unblock(move || import_graph(&folder, &paths)).await);
    Ok(Some(reached.into_iter().filter(|path| holds_tests(path)).collect()))
}
