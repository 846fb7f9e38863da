//! Which of a run's obligations and approvals each of its gates is given.
//!
//! A step's gate runs the tests of the checkpoint before it anyway, and so every obligation whose tests are still as they
//! were written. It is given only those that a step since may have weakened. The gate of the whole run is given all.

use std::collections::HashSet;

use protocol::{Approval, Commitments, Obligation, Oid, Waiver};

use crate::run::Run;
use crate::step::Step;

/// Each may cost a run of its tests, so with this limit a long plan's cost stays linear.
const MOST_IN_DOUBT: usize = 8;

impl Run {
    /// For the gate of all the steps together. A provisional step releases nothing until it is approved.
    pub fn commitments_of_whole(&self) -> Commitments {
        let mut all = Commitments { obligations: self.inherited_obligations().to_vec(), ..Commitments::default() };
        for step in self.settled_steps() {
            let mut own = self.commitments_of(step);
            if step.checkpoint.is_none() {
                own.approvals.retain(|approval| approval.waiver.is_some());
                own.released_checks.clear();
            }
            all.extend(&own);
        }
        // A tree from before approvals had content has them only in its last judgement, under its tests' names.
        if let Some(whole) = self.whole.as_ref().filter(|whole| whole.judgement.fit.is_none()) {
            let alarms = whole.judgement.alarms.iter();
            all.approvals.extend(alarms.map(|alarm| Approval::of(alarm, &self.spec.base.snapshot, self.tip())));
        }
        all
    }

    /// For the gate of a step that is under way.
    pub fn commitments_of_step(&self, step: &Step) -> Commitments {
        // A change that came back is judged against the parent's branch, which has none of its tests.
        let mut all = if step.mend.is_some() { self.commitments_of_whole() } else { self.commitments_in_doubt() };
        if let Some(work) = &step.work {
            all.extend(&work.of_helpers);
        }
        all
    }

    /// For a gate whose base is the run's tip.
    pub(crate) fn commitments_in_doubt(&self) -> Commitments {
        let inherited = self.inherited_obligations();
        let mut all = Commitments { obligations: inherited.to_vec(), ..Commitments::default() };
        let mut in_doubt: HashSet<_> = inherited.iter().map(|obligation| obligation.commit.clone()).collect();
        let mut unaltered = Vec::new();
        for step in self.settled_steps() {
            let own = self.commitments_of(step);
            if !own.altered_tests.is_empty() {
                in_doubt.extend(unaltered.drain(..));
            }
            unaltered.extend(own.obligations.iter().map(|obligation| obligation.commit.clone()));
            all.extend(&own);
        }
        all.obligations.retain(|obligation| in_doubt.contains(&obligation.commit));

        // Those whose own files were altered come last, and the newest of all are kept.
        let altered: HashSet<&str> = all.altered_tests.iter().map(String::as_str).collect();
        let is_in_altered_file = |test: &String| test.split("::").next().is_some_and(|file| altered.contains(file));
        all.obligations.sort_by_cached_key(|obligation| obligation.tests.iter().any(is_in_altered_file));
        let surplus = all.obligations.len().saturating_sub(MOST_IN_DOUBT);
        all.obligations.drain(..surplus);
        all
    }

    /// What a node hands to its parent.
    pub(crate) fn own_commitments(&self) -> Commitments {
        let mut all = Commitments::default();
        for step in self.settled_steps() {
            all.extend(&self.commitments_of(step));
        }
        all
    }

    /// Keeps a person's approval of the whole run's open alarms with its last step, so that a rewind drops both.
    pub(crate) fn keep_approval_of_whole(&mut self, by: &str) -> Option<()> {
        let judgement = &self.whole.as_ref()?.judgement;
        let step = &mut self.steps[*self.chain.last()?];
        let checkpoint = step.checkpoint.as_mut()?;
        let approvals = judgement.open_alarms().map(|alarm| Approval {
            waiver: Some(Waiver { by: by.to_owned(), pattern: None }),
            ..Approval::of(alarm, &self.spec.base.snapshot, &checkpoint.commit)
        });
        let more = Commitments::of_approvals(&step.name, judgement, &checkpoint.commit, approvals.collect());
        checkpoint.commitments.extend(&more);
        Some(())
    }

    fn settled_steps(&self) -> impl Iterator<Item = &Step> {
        self.chain.iter().map(|step| &self.steps[*step])
    }

    /// Those of a node's parent that were in doubt when the node got its base. A veto sends it back with none.
    fn inherited_obligations(&self) -> &[Obligation] {
        let mends = self.steps.iter().filter_map(|step| step.mend.as_ref());
        let of_mend = mends.map(|mend| &mend.obligations[..]).rfind(|obligations| !obligations.is_empty());
        of_mend.or(self.spec.lineage.as_ref().map(|lineage| &lineage.obligations[..])).unwrap_or_default()
    }

    /// A provisional step's are those that it will have once it is approved.
    fn commitments_of(&self, step: &Step) -> Commitments {
        match &step.checkpoint {
            Some(checkpoint) => checkpoint.commitments.clone(),
            None => step.tip().and_then(|candidate| self.commitments_at(step, candidate)).unwrap_or_default(),
        }
    }

    /// What the step's best candidate commits the run to. `commit` has that candidate's files.
    pub(crate) fn commitments_at(&self, step: &Step, commit: &Oid) -> Option<Commitments> {
        let work = step.work.as_ref()?;
        let judgement = work.approvable()?.judgement.as_ref()?;
        let mut all = work.of_helpers.clone();
        all.extend(&Commitments::of_step(&step.name, judgement, self.base_of(step, work), commit));
        Some(all)
    }
}
