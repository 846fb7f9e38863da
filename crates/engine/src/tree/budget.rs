//! The tree's one budget, which is the root's. The most that a call can cost is held until its reply is stored, so calls
//! side by side cannot overdraw it.

use protocol::{Event, Price, Role, Usage};

use crate::journal::{Journal, locked};

impl Journal<'_> {
    fn allowance(&self, price: Option<Price>, input: u64, wanted: u64) -> Option<u64> {
        let run = self.root().run();
        let (mut usage, mut cost) = (run.usage, run.cost);
        for (more, money) in locked(&self.commons.held).values() {
            usage += *more;
            cost.0 = cost.0.saturating_add(money.0);
        }
        schedule::allowance_within(&run.spec.options, (usage, cost), price, input, wanted)
    }

    /// What the others hold is mostly given back, so a call waits for that rather than make do with less.
    pub(crate) fn must_wait(&self, price: Option<Price>, input: u64, wanted: u64) -> bool {
        let is_alone = locked(&self.commons.held).is_empty();
        !is_alone && self.allowance(price, input, wanted) != Some(wanted)
    }

    pub(crate) fn hold(&self, agent: &str, price: Option<Price>, input: u64, wanted: u64) -> Option<u64> {
        let output = self.allowance(price, input, wanted)?;
        let most = Usage { input_tokens: input, output_tokens: output, ..Usage::default() };
        let dearest = price.map(|it| it.of(most).max(it.of(Usage { cache_write_tokens: input, ..most })));
        locked(&self.commons.held).insert((self.id.clone(), agent.to_owned()), (most, dearest.unwrap_or_default()));
        Some(output)
    }

    pub(crate) fn let_go(&self, agent: &str) {
        locked(&self.commons.held).remove(&(self.id.clone(), agent.to_owned()));
    }

    /// What each ancestor records of an event that takes from the budget.
    pub(crate) fn charges(&self, event: &Event, agent: Option<&str>) -> Vec<(&Journal<'_>, Event)> {
        let is_of_builder = agent.is_none() && self.run().speaker == Some(Role::Builder);
        let charge = |node: &Journal<'_>| {
            let child = node.run().spec.lineage.as_ref()?.assignment.name.clone();
            match event {
                Event::ModelReplied { usage, cost, .. } => {
                    Some(Event::Charged { child, usage: *usage, cost: *cost, is_of_builder })
                }
                Event::Spawned(assignment) if assignment.call.is_some() => Some(Event::Enlisted { child }),
                _ => None,
            }
        };
        let line = std::iter::successors(Some(self), |node| node.parent);
        line.filter_map(|node| node.parent.zip(charge(node))).collect()
    }
}
