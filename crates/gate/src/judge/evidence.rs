//! A green run is also green if it never saw the change, so a verdict needs evidence that it did.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{Judgement, Verdict, Witness};
use workspace::Tree;

use super::{Change, Gate};
use crate::check::Check;
use crate::error::Result;
use crate::excuses::{self, Unstarted};
use crate::file_kind::FileKind;
use crate::reach::{Changes, Difference, Gap, Inquiry, Ran, uncommitted_import};
use crate::results::{Outcome, Results, place};
use crate::trials::Trials;
use crate::witness::{Claim, Sieve};
use crate::{related, skips};

/// What the judgement of a change has still to weigh once its runs are made.
pub(super) struct Pending {
    /// One for each check, in order.
    pub claims: Vec<Claim>,
    pub gaps: Vec<Gap>,
}

impl Gate {
    /// Settles the witnesses, what ran of each file, and which failures are excused.
    pub(super) async fn weigh_evidence(
        &mut self,
        change: &Change,
        changes: &Changes<'_>,
        Pending { claims, mut gaps }: Pending,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let own_runs: Vec<(Check, Arc<Results>)> =
            self.runs.iter().map(|(check, runs)| (check.clone(), Arc::clone(&runs[1]))).collect();
        let runs: Vec<Ran<'_>> = own_runs.iter().map(|(check, own)| Ran { check, own }).collect();
        let trials = &mut self.trials;
        (self.on_step)("finding out what the tests run of the change");

        let mut inquiry = Inquiry::new(change, changes, &runs);
        let mut sieves = Vec::new();
        for (ran, claim) in runs.iter().zip(&claims) {
            let mut sieve = Sieve::new(ran.check, change, changes, claim);
            if !claim.witnesses.is_empty() {
                sieve.try_wrong_code(trials).await?;
            }
            let tests = sieve.tests();
            let trace = if tests.is_empty() { None } else { inquiry.trace(trials, ran, &tests).await? };
            sieves.push((sieve, trace));
        }
        inquiry.complete(trials).await?;
        for (mut sieve, trace) in sieves {
            if let Some(trace) = trace {
                sieve.require_execution(&trace, &inquiry);
            }
            let (witnesses, discounted) = sieve.finish();
            judgement.witnesses.extend(witnesses);
            judgement.discounted.extend(discounted);
        }
        order(&mut judgement.witnesses);

        let unstarted =
            runs.iter().flat_map(|ran| excuses::unstarted(&change.tree, ran.check, ran.own, &judgement.excused));
        let skipped = runs.iter().flat_map(|ran| skips::only_in_sandbox(&self.site, &change.tree, ran.own));
        let mut unstarted: Vec<Unstarted> = unstarted.chain(skipped).collect();
        // The first line of the report names one cause, which should be the commonest.
        unstarted.sort_by_key(|group| std::cmp::Reverse(group.tests.len()));
        gaps.extend(judge_unstarted(trials, change, changes, &unstarted, judgement).await?);
        if let Some(ran) = runs.iter().find(|ran| ran.own.outcome(&ran.check.command) == Some(Outcome::Failed)) {
            let why = format!("`{}` fails with and without the change", ran.check.command);
            gaps.push(Gap { paths: code_paths(changes), why });
        }
        inquiry.report(trials, &gaps, judgement).await?;
        // A script that a check runs is a test, whatever its name.
        for (_, claim) in runs.iter().zip(&claims).filter(|(ran, _)| !ran.own.by_test) {
            for file in &mut judgement.files {
                file.is_test |= claim.sides.tests.contains(&file.path);
            }
        }
        if let Some(path) = uncommitted_import(&self.site.base, &change.edits, &self.site.ignored) {
            let why = format!("the change imports {path}, which git ignores. Commit it with `git add --force`.");
            judgement.unverified.get_or_insert(why);
        }
        // Such a file is there on the base too, so a test that it breaks would be excused.
        let held_back = self.site.private.iter().find(|path| FileKind::of(path) == FileKind::Code);
        if let Some(path) = held_back.filter(|_| self.terms.goal.is_none() && !judgement.excused.is_empty()) {
            judgement.unverified.get_or_insert(format!(
                "tests fail with and without the change, and {path} is there in both, as it is untracked and holds a \
                 secret. Take the secret out, or `git add` the file."
            ));
        }
        if !self.site.backend.mounts() && judgement.verdict() == Verdict::Passed && judgement.reaches_no_code() {
            judgement.unverified = Some(
                "the checks read none of the changed files, so without a sandbox they may be running another copy of \
                 the code"
                    .into(),
            );
        }
        Ok(())
    }
}

/// Each test once, as two checks may run it, and the strongest first.
fn order(witnesses: &mut Vec<Witness>) {
    witnesses.sort_by_key(|witness| witness.kind);
    let mut seen = BTreeSet::new();
    witnesses.retain(|witness| seen.insert(witness.test.clone()));
}

/// Tests that could not start leave the change unverified, unless it is beyond their reach.
async fn judge_unstarted(
    trials: &mut Trials,
    change: &Change,
    changes: &Changes<'_>,
    unstarted: &[Unstarted],
    judgement: &mut Judgement,
) -> Result<Option<Gap>> {
    let tests: BTreeSet<&String> = unstarted.iter().flat_map(|group| &group.tests).collect();
    judgement.excused.retain(|id| !tests.contains(id));
    judgement.unstarted = tests.into_iter().cloned().collect();
    if unstarted.is_empty() {
        return Ok(None);
    }
    let related = match changes.is_inert() {
        true => Some(Vec::new()),
        false => related::test_files(&mut trials.bench, change).await?,
    };
    let mut gap = None;
    for group in unstarted {
        let may_reach = |id: &&String| !changes.is_inert() && is_among(&change.tree, id, related.as_deref());
        let reaching: Vec<&String> = group.tests.iter().filter(may_reach).collect();
        if reaching.is_empty() || gap.is_some() {
            judgement.notes.push(group.explain(&Vec::from_iter(&group.tests)));
            continue;
        }
        let why = group.explain(&reaching);
        judgement.unverified.get_or_insert_with(|| format!("the change could break tests that do not run here: {why}"));
        gap = Some(Gap { paths: code_paths(changes), why });
    }
    Ok(gap)
}

fn code_paths(changes: &Changes<'_>) -> Vec<String> {
    let code = changes.iter().filter(|(_, it)| matches!(it, Difference::Source(_) | Difference::Opaque));
    code.map(|(path, _)| path.to_owned()).collect()
}

/// Whether the test is in one of those files. `None` stands for all, and so does a test whose file is not known.
fn is_among(tree: &Tree, id: &str, files: Option<&[String]>) -> bool {
    let Some(files) = files else { return true };
    let place = place(id);
    let package = if place == "." { String::new() } else { format!("{place}/") };
    if tree.has(place) {
        files.iter().any(|file| file == place) || syntax::Language::of(place) == Some(syntax::Language::Rust)
    } else {
        tree.under(&package).next().is_none() || files.iter().any(|file| file.starts_with(&package))
    }
}
