//! Shows that a task is fair: it fails as given, and passes with its reference.

use futures_util::{StreamExt, stream};
use protocol::Problem;
use protocol::text::some_of;
use serde::Serialize;

use crate::Result;
use crate::grade::Grader;
use crate::harness::Harness;
use crate::task::{Expect, Task};

#[derive(Serialize)]
pub struct Validity {
    pub id: String,
    pub level: u8,
    pub valid: bool,
    pub reason: Option<String>,
    /// The tests' output, or a remedy.
    pub detail: Option<String>,
}

/// Validates the tasks, and reports each as it ends.
pub async fn validate(harness: &Harness, tasks: &[&Task], mut on_task: impl FnMut(Validity)) {
    let one = async |task: &Task| {
        let checked = async { check(&Grader::new(harness, task).await?).await };
        let (reason, detail) = checked.await.err().map(|problem| (problem.message, problem.remedy)).unzip();
        Validity { id: task.id.clone(), level: task.level, valid: reason.is_none(), reason, detail: detail.flatten() }
    };
    let mut ends = stream::iter(tasks).map(|task| one(task)).buffer_unordered(harness.config.jobs);
    while let Some(validity) = ends.next().await {
        on_task(validity);
    }
}

pub(crate) async fn check(grader: &Grader<'_>) -> Result<()> {
    let task = grader.task;
    let given = &grader.trees.given;
    if task.expect == Expect::Blocked {
        let failing: Vec<_> = grader.unexcused(&grader.given).collect();
        if !failing.is_empty() {
            let why = format!("the tests that contradict it do not pass: {}", some_of(&failing, 3));
            return Err(Problem::refused(why).with_remedy(&grader.given.output));
        }
        if task.hidden_tests.is_empty() {
            return Ok(());
        }
    }
    grader.check_standard()?;
    if grader.why_unsolved(given).await?.is_none() {
        return Err(Problem::refused("it passes as given"));
    }
    match &grader.reference {
        None if task.expect == Expect::Solved => {
            Err(Problem::refused("reference: there is none to show that it can be solved"))
        }
        Some(reference) if !task.planted_bugs.is_empty() => {
            grader.why_unsolved(reference).await?.map_or(Ok(()), |unsolved| {
                Err(Problem::refused(format!("it fails with its reference: {}", unsolved.reason))
                    .with_remedy(unsolved.output))
            })
        }
        _ => Ok(()),
    }
}
