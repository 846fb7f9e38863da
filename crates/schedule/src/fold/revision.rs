//! Changes to the plan of a run that is under way. Finished steps always stay.

use protocol::text::headline;
use protocol::{Reflection, Revision, RevisionKind};

use super::dismiss_children;
use crate::misfit::Misfit;
use crate::state::Run;

pub(super) fn revise(run: &mut Run, revision: &Revision) -> Result<(), Misfit> {
    match revision.blocked.map(|number| run.steps.index_of(number)).transpose()? {
        Some(step) => run.steps.step_mut(step).was_revised = true,
        None => run.guidance.mark_read_by_planner(),
    }
    run.agent_round += 1;
    run.pending.count_revision(revision);
    if revision.needs_approval() {
        run.pending.set_proposal(Some(revision.clone()));
        return Ok(());
    }
    // An earlier proposal for a blocked step is stale once the plan changes.
    if revision.kind != RevisionKind::Keep {
        run.pending.set_proposal(None);
    }
    enact(run, revision, false);
    Ok(())
}

/// Only a change that a person has approved by hand can let tests be changed.
pub(super) fn enact(run: &mut Run, revision: &Revision, is_by_hand: bool) {
    let blocked = revision.blocked.and_then(|number| run.steps.index_of(number).ok());
    run.requirements.revise(revision);
    if let Some(step) = blocked.filter(|_| revision.kind != RevisionKind::Keep) {
        retry_with_advice(run, step, &revision.reason);
    }
    let remaining = run.steps.remaining(blocked);
    let steps = if is_by_hand { revision.steps.clone() } else { plan::without_accepted_tests(&revision.steps) };
    match revision.kind {
        RevisionKind::Keep | RevisionKind::Note => return,
        RevisionKind::Detour => run.steps.add_detour(plan::leaves(&steps), &remaining),
        RevisionKind::Replan => {
            for step in &remaining {
                dismiss_children(run, *step);
            }
            run.steps.replace(&remaining, plan::leaves(&steps));
        }
    }
    run.speaker = None;
    run.final_gate.clear_check();
    // The new steps are what came of the person's words, which therefore need no step of their own.
    if blocked.is_none() {
        run.guidance.mark_all_read_by_builder();
    }
}

fn retry_with_advice(run: &mut Run, step: usize, reason: &str) {
    if let Some(work) = &mut run.steps.step_mut(step).work {
        work.begin_round();
        work.advise(Reflection { approach: reason.to_owned(), ..Reflection::default() });
    }
    if run.delegate(step).is_some() {
        dismiss_children(run, step);
        run.steps.step_mut(step).advice = Some(format!("A builder was blocked on this. The planner says: {reason}"));
    }
}

/// How the revision would change the requirements and the open steps.
pub fn revision_diff(run: &Run, revision: &Revision) -> String {
    let mut after = run.clone();
    enact(&mut after, revision, true);
    plan::spec::diff(&work_left(run), &work_left(&after))
}

fn work_left(run: &Run) -> String {
    let mut text = String::new();
    for requirement in run.requirements.iter() {
        text += &format!("{requirement}\n");
    }
    for step in run.steps.iter().filter(|step| step.is_open()) {
        let goal = headline(&step.goal.text.replace('\n', " "), 600);
        text += &format!("step {} (must be {}): {goal}\n", step.name, step.goal.intent.required_verdict());
        for tests in &step.details.accept_tests {
            text += &format!("  it may change the tests {tests}\n");
        }
        for check in &step.checks {
            text += &format!("  `{}` must pass\n", headline(check, 300));
        }
    }
    text
}
