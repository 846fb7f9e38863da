//! Undoes each changed hunk in turn, and lists those that no test misses.

use protocol::text::clip;
use protocol::{Hunk, Judgement, Mutation, Oid};

use super::ChangedCode;
use crate::change::Change;
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::results::{FAST_SUITE, Outcome};
use crate::runner::Request;

const MOST_HUNKS: usize = 50;

pub(crate) async fn mutate(
    executor: &CheckExecutor,
    checks: &[Check],
    change: &Change,
    code: &[ChangedCode],
    related: &[String],
    judgement: &mut Judgement,
) -> Result<()> {
    let hunks: Vec<_> = code.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk))).collect();
    if hunks.len() > MOST_HUNKS {
        judgement.notes.push(format!("only the first {MOST_HUNKS} of {} hunks were undone", hunks.len()));
    }
    let mut mutation = Mutation { hunks: hunks.len().min(MOST_HUNKS), unnoticed: Vec::new() };
    for (file, hunk @ [old, new]) in hunks.into_iter().take(MOST_HUNKS) {
        let tree = executor
            .project_env
            .repo
            .with_files(&change.tree.id, &[(file.path.clone(), file.without(hunk).into_bytes())])?;
        if !is_missed(executor, checks, [&change.tree.id, &tree], related).await? {
            let signed = |sign, lines: &[String]| lines.iter().fold(String::new(), |all, line| all + sign + line);
            let diff = signed("-", &file.old[old.clone()]) + &signed("+", &file.new[new.clone()]);
            mutation.unnoticed.push(Hunk {
                path: file.path.clone(),
                line: new.start + 1,
                diff: clip(&diff, 1000).into(),
            });
        }
    }
    judgement.mutation = Some(mutation);
    Ok(())
}

async fn is_missed(
    executor: &CheckExecutor,
    checks: &[Check],
    [whole, undone]: [&Oid; 2],
    related: &[String],
) -> Result<bool> {
    for check in checks {
        let expected = executor.results(whole, check).await?;
        let stop_at_failure = expected.status == Some(0) && expected.count(Outcome::Flaky) == 0;
        let is_worth_it = expected.elapsed > FAST_SUITE && !related.is_empty() && expected.share(related) < 0.5;
        let first = (is_worth_it && check.runner.abilities().selects_files).then_some(related);
        for only in first.into_iter().chain([&[][..]]) {
            let results = executor.run(undone, check, Request { only, stop_at_failure, ..Request::default() }).await?;
            let is_lost =
                |id: &str| results.outcome(id).map_or(only.is_empty() || results.did_not_load(id), Outcome::is_red);
            if expected.with(|outcome| outcome == Outcome::Passed).any(is_lost) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
