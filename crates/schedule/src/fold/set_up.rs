//! The events of the search for a way to run the tests.

use protocol::{Cause, MissingSetUp, SetUp, SetUpProposal};

use crate::answers::is_refusal;
use crate::misfit::Misfit;
use crate::state::{Run, SearchStage, SetUpSearch};

/// Several children can report this, and one can do so after its parent has settled the matter. That one is only resumed.
pub(super) fn miss(run: &mut Run, missing: &MissingSetUp) {
    let options = &run.spec.options;
    if options.set_up.is_some() || options.waives_set_up {
        end_search(run);
    } else if run.set_up_search.is_none() {
        let search = SetUpSearch { missing: missing.clone(), comments: Vec::new(), stage: SearchStage::Searching };
        run.set_up_search = Some(search);
        run.agent_round += 1;
    }
}

pub(super) fn propose(run: &mut Run, proposal: &SetUpProposal) -> Result<(), Misfit> {
    run.set_up_search.as_mut().ok_or(Misfit::NoSetUpSearch)?.stage = SearchStage::Proposed(proposal.clone());
    Ok(())
}

pub(super) fn fail(run: &mut Run, reason: &str) -> Result<(), Misfit> {
    let reason = format!("A model found no way either: {reason}");
    run.set_up_search.as_mut().ok_or(Misfit::NoSetUpSearch)?.stage = SearchStage::Failed { reason };
    Ok(())
}

pub(super) fn keep(run: &mut Run, set_up: &SetUp) {
    run.spec.options.set_up = Some(Box::new(set_up.clone()));
    end_search(run);
}

pub(super) fn waive(run: &mut Run) {
    run.spec.options.waives_set_up = true;
    end_search(run);
}

/// The proposal that a person is being asked about.
pub(super) fn open_proposal(run: &Run) -> Option<SetUpProposal> {
    match &run.set_up_search.as_ref()?.stage {
        SearchStage::Proposed(proposal) if run.pending.asks(Cause::SetUp) => Some(proposal.clone()),
        _ => None,
    }
}

pub(super) fn confirm(run: &mut Run, proposal: SetUpProposal) {
    if let Some(search) = &mut run.set_up_search {
        search.stage = SearchStage::Confirmed(proposal);
    }
}

/// A no ends the search, and any other answer has the proposal changed.
pub(super) fn answer(run: &mut Run, proposal: &SetUpProposal, text: &str) {
    let Some(search) = &mut run.set_up_search else { return };
    if is_refusal(text) {
        search.stage = SearchStage::Failed { reason: "You declined the commands that a model proposed.".into() };
    } else {
        search.comments.push(format!("Proposed:\n{}The person answered: {text}", proposal.toml));
        search.stage = SearchStage::Searching;
        run.agent_round += 1;
    }
}

/// After a run has stopped for want of a set-up, the machine may have changed, so the survey is made again.
pub(super) fn forget_failed_search(run: &mut Run) {
    let is_child = run.spec.lineage.is_some();
    run.set_up_search.take_if(|search| is_child || matches!(search.stage, SearchStage::Failed { .. }));
}

fn end_search(run: &mut Run) {
    run.set_up_search = None;
    run.children.resume(false, false);
}
