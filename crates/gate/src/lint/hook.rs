//! The user's pre-commit hook, as a check that runs in the sandbox with the change staged.

use protocol::text::{clip, headline, some_of};
use protocol::{AlarmKind, Failure, FailureKind, Judgement, Oid};
use workspace::{Hook, fault};

use super::{Rewrite, Rewriter};
use crate::change::Change;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::lint;
use crate::tampering;
use crate::tampering::rules::{self, OldRules};

pub(crate) const NAME: &str = "the pre-commit hook";

pub(crate) fn rewriter(hook: &Hook) -> Rewriter {
    Rewriter { name: NAME.into(), script: hook.script.clone(), is_hook: true }
}

/// `known` is its run on the candidate, if that has been made.
pub(crate) async fn judge(
    hook: &Hook,
    executor: &CheckExecutor,
    change: &Change,
    known: Option<Rewrite>,
    judgement: &mut Judgement,
) -> Result<()> {
    let base = executor.base.clone();
    let rewriter = rewriter(hook);
    let own_edit = hook.path.as_ref().and_then(|path| change.edits.0.get(path));
    if let Some(edit) = own_edit.filter(|edit| !edit.only_adds()) {
        tampering::raise(judgement, AlarmKind::CheckChanged, edit);
    }
    let mut tree = &change.tree.id;
    let mut run = match known {
        Some(run) => run,
        None => rewriter.run(executor, tree).await?,
    };
    let old_rules = OldRules::of(&executor.project_env, change, rules::ALL, Some(&hook.commands()))?;
    if let Some(old) = &old_rules {
        if !run.has_passed() && fault::is_offline(&run.output.text) {
            judgement.notes.push(format!("{NAME} ran with the base's settings, as the new ones need a download"));
            tree = &old.tree;
            run = rewriter.run(executor, tree).await?;
        } else if run.has_passed()
            && old.may_hide_findings()
            && !rewriter.run(executor, &old.tree).await?.has_passed()
            && rewriter.run(executor, &base).await?.has_passed()
        {
            old.raise_alarms(judgement);
            judgement.notes.push(format!("{NAME}, as the base has it, refuses this change"));
            return Ok(());
        }
    }
    let output = &run.output;
    if run.has_passed() {
        judgement.notes.push(format!("{NAME} passes"));
    } else if let Some(files) = only_old_layout(&rewriter, executor, tree, &run).await? {
        let files = some_of(&files, 5);
        judgement.notes.push(format!("{NAME} passes once it has rewritten {files}, as it does on the base too"));
    } else if let Some(why) = lint::obstacle(output).filter(|_| old_rules.is_none() && own_edit.is_none()) {
        judgement.unverified = Some(format!("{NAME} cannot run here ({why}); --no-hooks leaves it out"));
    } else if rewriter.run(executor, &base).await?.has_passed() {
        judgement.failures.push(Failure::new(FailureKind::CheckFails, "pre-commit", clip(&output.text, 4000)));
    } else {
        // No builder can fix that, so it is for a person to decide.
        judgement.unverified = Some(format!(
            "{NAME} fails with and without the change ({}; --no-hooks leaves it out): {}",
            output.end,
            headline(&output.text, 200)
        ));
    }
    Ok(())
}

/// The files that the hook rewrote, if it failed for that alone and none of them was formatted on the base either.
async fn only_old_layout(
    rewriter: &Rewriter,
    executor: &CheckExecutor,
    tree: &Oid,
    run: &Rewrite,
) -> Result<Option<Vec<String>>> {
    let last = rewriter.finish(executor, tree, run.clone()).await?;
    if !last.has_passed() {
        return Ok(None);
    }
    let files = lint::modified(&executor.project_env.repo, tree, &last.tree)?;
    let unformatted = rewriter.unformatted_on_base(executor, &files).await?;
    Ok((unformatted == files).then_some(files))
}
