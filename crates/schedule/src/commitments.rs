//! Which of a run's obligations and approvals each of its gates is given.
//!
//! A step's gate runs the tests of the checkpoint before it anyway, and so every obligation whose tests are still as they
//! were written. It is given only those that a step since may have weakened. The gate of the whole run is given all.

use std::collections::HashSet;

use protocol::{Approval, Commitments, Obligation, Oid, Waiver};

use crate::state::{Run, Step};

/// Each obligation may cost a run of its tests, so with this limit a long plan's cost stays linear.
const MAX_IN_DOUBT: usize = 8;

/// The commitments for the gate of all the steps together. A provisional step releases nothing until it is approved.
pub fn for_whole(run: &Run) -> Commitments {
    let mut all = Commitments { obligations: inherited_obligations(run).to_vec(), ..Commitments::default() };
    for step in run.steps.settled_steps() {
        let mut own = of_settled(run, step);
        if step.checkpoint.is_none() {
            own.approvals.retain(|approval| approval.waiver.is_some());
            own.released_checks.clear();
        }
        all.extend(&own);
    }
    // A tree from before approvals had content has them only in its last judgement, under its tests' names.
    if let Some(check) = run.final_gate.check().filter(|check| check.judgement.fit.is_none()) {
        let alarms = check.judgement.alarms.iter();
        all.approvals.extend(alarms.map(|alarm| Approval::of(alarm, &run.spec.base.snapshot, run.tip())));
    }
    all
}

/// The commitments for the gate of a step that is under way.
pub fn for_step(run: &Run, step: &Step) -> Commitments {
    // A change that came back is judged against the parent's branch, which has none of its tests.
    let mut all = if step.rework.is_some() { for_whole(run) } else { in_doubt(run) };
    if let Some(work) = &step.work {
        all.extend(&work.helper_commitments);
    }
    all
}

/// The commitments for a gate whose base is the run's tip.
pub(crate) fn in_doubt(run: &Run) -> Commitments {
    let inherited = inherited_obligations(run);
    let mut all = Commitments { obligations: inherited.to_vec(), ..Commitments::default() };
    let mut in_doubt: HashSet<_> = inherited.iter().map(|obligation| obligation.commit.clone()).collect();
    let mut unaltered = Vec::new();
    for step in run.steps.settled_steps() {
        let own = of_settled(run, step);
        if !own.altered_tests.is_empty() {
            in_doubt.extend(unaltered.drain(..));
        }
        unaltered.extend(own.obligations.iter().map(|obligation| obligation.commit.clone()));
        all.extend(&own);
    }
    all.obligations.retain(|obligation| in_doubt.contains(&obligation.commit));

    // The obligations whose own files were altered come last, and the last of all are kept.
    let altered: HashSet<&str> = all.altered_tests.iter().map(String::as_str).collect();
    let is_in_altered_file = |test: &String| test.split("::").next().is_some_and(|file| altered.contains(file));
    all.obligations.sort_by_cached_key(|obligation| obligation.tests.iter().any(is_in_altered_file));
    let surplus = all.obligations.len().saturating_sub(MAX_IN_DOUBT);
    all.obligations.drain(..surplus);
    all
}

/// The commitments that a node hands to its parent.
pub(crate) fn for_parent(run: &Run) -> Commitments {
    let mut all = Commitments::default();
    for step in run.steps.settled_steps() {
        all.extend(&of_settled(run, step));
    }
    all
}

/// What a person's approval of the final check's open alarms commits the run to, and the last step, which keeps that.
pub(crate) fn of_final_approval(run: &Run, by: &str) -> Option<(usize, Commitments)> {
    let judgement = &run.final_gate.check()?.judgement;
    let index = *run.steps.settled().last()?;
    let step = &run.steps[index];
    let commit = &step.checkpoint.as_ref()?.commit;
    let approvals = judgement.open_alarms().map(|alarm| Approval {
        waiver: Some(Waiver { by: by.to_owned(), pattern: None }),
        ..Approval::of(alarm, &run.spec.base.snapshot, commit)
    });
    Some((index, Commitments::of_approvals(&step.name, judgement, commit, approvals.collect())))
}

/// What the step's best candidate commits the run to. `commit` has that candidate's files.
pub(crate) fn of_candidate(run: &Run, step: &Step, commit: &Oid) -> Commitments {
    let Some(work) = &step.work else { return Commitments::default() };
    let mut all = work.helper_commitments.clone();
    if let Some(judgement) = work.approvable().and_then(|sprint| sprint.judgement.as_ref()) {
        all.extend(&Commitments::of_step(&step.name, judgement, run.base_of(step, work), commit));
    }
    all
}

/// A provisional step's commitments are those that it will have once it is approved.
fn of_settled(run: &Run, step: &Step) -> Commitments {
    match &step.checkpoint {
        Some(checkpoint) => checkpoint.commitments.clone(),
        None => step.tip().map(|candidate| of_candidate(run, step, candidate)).unwrap_or_default(),
    }
}

/// The obligations of a node's parent that were in doubt when the node got its base. Rework after a veto brings none.
fn inherited_obligations(run: &Run) -> &[Obligation] {
    let reworks = run.steps.iter().filter_map(|step| step.rework.as_ref());
    let of_rework = reworks.map(|rework| &rework.obligations[..]).rfind(|obligations| !obligations.is_empty());
    of_rework.or(run.spec.lineage.as_ref().map(|lineage| &lineage.obligations[..])).unwrap_or_default()
}
