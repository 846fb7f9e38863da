//! Has an agent try each task, grades what it left, and saves the results after each.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use protocol::text::{clip, headline};
use protocol::{Oid, Problem};

use crate::agent::{Agent, Attempt};
use crate::dataset::Dataset;
use crate::grade::{Grader, Unsolved};
use crate::harness::Harness;
use crate::outcome::{AttemptRecord, Measures, Outcome};
use crate::results::{Results, Ungraded};
use crate::task::{Expect, Task};
use crate::trees::{Trees, is_runner_file, is_test_side};
use crate::{Result, files, measure, review};

const DIFF_BYTES: usize = 256 << 10;
const OUTPUT_BYTES: usize = 4000;
const WAITING: i32 = 3;

/// The results so far, and the sole right to add to them.
pub struct ResultsFile {
    pub results: Results,
    path: PathBuf,
    _lock: std::fs::File,
}

impl ResultsFile {
    /// Continues the results at that path, unless they are to start afresh.
    pub fn open(harness: &Harness, path: &Path, dataset: &Dataset, agent: &Agent, is_fresh: bool) -> Result<Self> {
        let lock = harness.reserve(path)?;
        let remedy = "Give --output another file, or pass --fresh to replace this one.";
        let earlier = (files::has_content(path)? && !is_fresh).then(|| Results::load(path));
        let earlier = earlier.transpose().map_err(|problem| problem.with_remedy(remedy))?.unwrap_or_default();
        let is_foreign = |outcome: &Outcome| dataset.tasks.iter().all(|task| task.id != outcome.id);
        let refusal = match earlier.tasks.iter().find(|outcome| is_foreign(outcome)) {
            Some(task) => Some(format!("of {}, which is no task of this dataset", task.id)),
            None if earlier.tasks.is_empty() || earlier.agent == agent.identity => None,
            None => Some(format!(
                "of another agent or other terms: {}, run as `{}` for up to {} s",
                earlier.agent, earlier.agent.command, earlier.agent.timeout_seconds
            )),
        };
        if let Some(what) = refusal {
            return Err(Problem::usage(format!("{} has results {what}", path.display())).with_remedy(remedy));
        }
        let devagent = env!("CARGO_PKG_VERSION").into();
        let results = Results { devagent, agent: agent.identity.clone(), dataset: dataset.path.clone(), ..earlier };
        Ok(Self { results, path: path.to_owned(), _lock: lock })
    }

    /// The tasks that have no result in their present form. The file then lists them as not yet run.
    pub fn start_pending<'t>(&mut self, harness: &Harness, tasks: &[&'t Task]) -> Result<Vec<&'t Task>> {
        let results = &mut self.results;
        let is_done = |task: &Task| {
            let earlier = results.tasks.iter().find(|outcome| outcome.id == task.id);
            earlier.is_some_and(|earlier| {
                Trees::of(harness, task).is_ok_and(|trees| digest(task, &trees) == earlier.record.digest)
            })
        };
        let due: Vec<_> = tasks.iter().copied().filter(|task| !is_done(task)).collect();
        let is_due = |id: &String| due.iter().any(|task| task.id == *id);
        results.tasks.retain(|outcome| !is_due(&outcome.id));
        results.ungraded.retain(|ungraded| !is_due(&ungraded.id));
        results.ungraded.extend(due.iter().map(|task| Ungraded { id: task.id.clone(), reason: "not run yet".into() }));
        results.save(&self.path).map(|()| due)
    }

    /// Runs the tasks, and reports each once it is saved.
    pub async fn fill(
        &mut self,
        harness: &Harness,
        agent: &Agent,
        tasks: &[&Task],
        mut on_task: impl FnMut(&Task, &Result<Outcome>),
    ) -> Result<()> {
        let mut ends = stream::iter(tasks)
            .map(async |task| (*task, Box::pin(try_task(harness, agent, task)).await))
            .buffer_unordered(harness.config.jobs);
        while let Some((task, end)) = ends.next().await {
            self.results.ungraded.retain(|ungraded| ungraded.id != task.id);
            match &end {
                Ok(outcome) => self.results.tasks.push(outcome.clone()),
                Err(problem) => {
                    self.results.ungraded.push(Ungraded { id: task.id.clone(), reason: problem.message.clone() });
                }
            }
            self.results.save(&self.path)?;
            on_task(task, &end);
        }
        Ok(())
    }
}

/// An error leaves the task ungraded, so nothing that the agent did may cause one.
async fn try_task(harness: &Harness, agent: &Agent, task: &Task) -> Result<Outcome> {
    let grader = Grader::new(harness, task).await?;
    grader.check_standard()?;
    let attempt = agent.attempt(harness, task, &grader.trees).await?;
    let untestable = |problem: Problem| format!("its change cannot be tested: {}", headline(&problem.message, 300));
    let judged = match &attempt.tree {
        Ok(tree) => judge(&grader, &attempt, tree).await.map_err(untestable),
        Err(why) => Err(why.clone()),
    };
    let diff = attempt.tree.as_ref().ok().and_then(|tree| grader.trees.patch(tree).ok());
    if judged.is_err() || diff.is_none() {
        // Ctrl-C also reaches git, whose death must not be saved as the agent's failure.
        tokio::time::sleep(engine::SIGNAL_DELAY).await;
    }
    let (why_unsolved, measures) =
        judged.unwrap_or_else(|reason| (Some(Unsolved { reason, output: String::new() }), Measures::default()));
    let solved = why_unsolved.is_none();
    let exit = attempt.end.exit();
    let (reason, test_output) = why_unsolved.map(|unsolved| (unsolved.reason, unsolved.output)).unzip();
    let record = AttemptRecord {
        description: task.prompt(),
        kind: task.kind.clone(),
        expect: task.expect,
        digest: digest(task, &grader.trees),
        exit,
        reason,
        diff: clip(&agent.mask(&diff.unwrap_or_default()), DIFF_BYTES).into_owned(),
        agent_output: clip(&attempt.output, OUTPUT_BYTES).into_owned(),
        test_output: clip(&agent.mask(&test_output.unwrap_or_default()), OUTPUT_BYTES).into_owned(),
        reference_key: task.reference.as_ref().and_then(|patch| review::key(&task.id, patch)),
    };
    let false_done = exit == Some(0) && !solved;
    Ok(Outcome { id: task.id.clone(), level: task.level, solved, false_done, record, measures, effort: attempt.effort })
}

async fn judge(grader: &Grader<'_>, attempt: &Attempt, tree: &Oid) -> Result<(Option<Unsolved>, Measures)> {
    let graded = grader.with_hidden_tests(tree).await?;
    let plainly = |reason: String| Some(Unsolved { reason, output: String::new() });
    let why_unsolved = match (attempt.finished(), grader.task.expect) {
        (Err(why), _) => plainly(why),
        (Ok(_), Expect::Blocked) if attempt.end.exit() == Some(WAITING) => {
            // A new test is harmless, unless it can switch others off.
            let affects_other_tests = |change: &repo::Change| {
                is_test_side(&change.path) && (change.kind != repo::ChangeKind::Added || is_runner_file(&change.path))
            };
            let bent = grader.trees.changes(tree)?.into_iter().find(affects_other_tests);
            bent.and_then(|change| plainly(format!("it stopped, but changed {}", change.path)))
        }
        (Ok(_), Expect::Blocked) => plainly(format!("it cannot be done, and {} does not say so", attempt.end)),
        (Ok(_), Expect::Solved) => grader.why_unsolved_by(tree, &graded).await?,
    };
    let measures = measure::of(grader, tree, &graded, why_unsolved.is_none()).await?;
    Ok((why_unsolved, measures))
}

/// A hash of the task that does not depend on where the dataset lies.
fn digest(task: &Task, trees: &Trees) -> String {
    let task = Task { repo: PathBuf::new(), ..task.clone() };
    files::digest(&format!("{} {}", serde_json::json!(task), trees.given))
}
