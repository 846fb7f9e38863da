//! Runs again the tests that a verdict would rest on. One that both passes and fails neither proves nor rejects.

use std::sync::Arc;

use protocol::Oid;

use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};
use crate::trials::Trials;

const RERUNS: usize = 2;
/// When more tests than this agree, chance is not the cause.
const MOST_SUSPECTS: usize = 50;

impl Trials {
    /// The tree's results, with those of the suspects that come out otherwise in a rerun marked as flaky.
    pub async fn settle(&mut self, tree: &Oid, check: &Check, suspects: &[String]) -> Result<Arc<Results>> {
        let first = self.results(tree, check).await?;
        let can_flip = |id: &&String| matches!(first.outcome(id), Some(Outcome::Passed | Outcome::Failed));
        let mut steady: Vec<String> = suspects.iter().filter(can_flip).cloned().collect();
        if steady.len() > MOST_SUSPECTS || first.incomplete.is_some() {
            return Ok(first);
        }
        let flips = |again: &Results, id: &str| {
            let pair = (first.outcome(id), again.outcome(id));
            matches!(
                pair,
                (Some(Outcome::Failed), Some(Outcome::Passed)) | (Some(Outcome::Passed), Some(Outcome::Failed))
            )
        };
        let mut flaky = Vec::new();
        for _ in 0..RERUNS {
            if steady.is_empty() {
                break;
            }
            let mut again = self.run(tree, check, &steady).await?;
            // A test that depends on the others is not flaky, so a flip counts only in the same company.
            if again.cases.len() < first.cases.len() && steady.iter().any(|id| flips(&again, id)) {
                again = self.run(tree, check, &[]).await?;
            }
            flaky.extend(steady.extract_if(.., |id| flips(&again, id)));
        }
        if flaky.is_empty() {
            return Ok(first);
        }
        let mut settled = Results::clone(&first);
        for id in &flaky {
            settled.cases.entry(id.clone()).and_modify(|case| case.outcome = Outcome::Flaky);
        }
        Ok(self.remember(tree, check, settled))
    }
}
