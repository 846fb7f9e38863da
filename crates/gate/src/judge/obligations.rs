//! What a merge must keep: the tests that proved its parts. The base never had them green, so nothing else would miss them.

use protocol::{Alarm, AlarmKind, Failure, FailureKind, Judgement};

use super::{Change, Gate};
use crate::compare;
use crate::error::Result;
use crate::results::{Outcome, place};

impl Gate {
    pub(super) async fn judge_obligations(&mut self, _change: &Change, judgement: &mut Judgement) -> Result<()> {
        let mut missing: Vec<&String> = self.terms.options.must_pass.iter().collect();
        for (check, runs) in &self.runs {
            let own = &runs[1];
            let is_red = |id: &&&String| {
                own.outcome(id).map_or(***id == check.command && own.status != Some(0), Outcome::is_red)
            };
            let tests: Vec<String> = missing.iter().filter(is_red).map(|id| (*id).clone()).collect();
            let has_run = |id: &str| id == check.command || own.outcome(id).is_some_and(|it| it != Outcome::Skipped);
            missing.retain(|id| !has_run(id));
            if !tests.is_empty() {
                let output = compare::excerpt(own, &tests);
                judgement
                    .failures
                    .push(Failure { tests, ..Failure::new(FailureKind::ProofLost, &check.command, output) });
            }
        }
        if let Some(first) = missing.first() {
            let tests = missing.iter().map(|id| (*id).clone()).collect();
            judgement.alarms.push(Alarm::new(AlarmKind::Removed, place(first), tests));
        }
        Ok(())
    }
}
