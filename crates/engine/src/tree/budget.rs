//! The tree's one budget, which is the root's. The most that a call can cost is held until its reply is stored, so calls
//! side by side cannot overdraw it.

use ledger::Tray;
use protocol::{Event, Price, Problem, Role, Usage, Usd};
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, locked};
use crate::pool::Call;

/// A worker's call goes on when the driver is killed, so what is held for it is stored too.
#[derive(Serialize, Deserialize)]
struct Hold {
    holder: String,
    most: (Usage, Usd),
}

impl Journal<'_> {
    fn allowance(&self, price: Option<Price>, input: u64, wanted: u64) -> Option<u64> {
        // If they cannot be read, nobody knows what is left.
        let mut stranded = self.stored_holds().ok()?;
        stranded.retain(|(_, it)| !self.is_live(it));
        let (run, held) = (self.root().run(), locked(&self.commons.held));
        let (mut usage, mut cost) = (run.usage, run.cost);
        for (more, money) in held.values().chain(stranded.iter().map(|(_, it)| &it.most)) {
            usage += *more;
            cost.0 = cost.0.saturating_add(money.0);
        }
        schedule::allowance_within(&run.spec.options, (usage, cost), price, input, wanted)
    }

    /// What the others hold is mostly given back, so a call waits for that rather than make do with less.
    pub(crate) fn must_wait(&self, price: Option<Price>, input: u64, wanted: u64) -> bool {
        let is_alone = locked(&self.commons.held).is_empty();
        !is_alone && self.is_short(price, input, wanted)
    }

    pub(crate) fn is_short(&self, price: Option<Price>, input: u64, wanted: u64) -> bool {
        self.allowance(price, input, wanted) != Some(wanted)
    }

    pub(crate) fn hold(
        &self,
        agent: &str,
        price: Option<Price>,
        input: u64,
        wanted: u64,
    ) -> Result<Option<u64>, Problem> {
        if let Some(uplink) = &self.engine.uplink {
            return uplink.reserve(price, input, wanted);
        }
        let Some(output) = self.allowance(price, input, wanted) else { return Ok(None) };
        let most = Usage { input_tokens: input, output_tokens: output, ..Usage::default() };
        let dearest = price.map(|it| it.of(most).max(it.of(Usage { cache_write_tokens: input, ..most })));
        locked(&self.commons.held).insert((self.id.clone(), agent.to_owned()), (most, dearest.unwrap_or_default()));
        Ok(Some(output))
    }

    pub(crate) fn let_go(&self, agent: &str) {
        match &self.engine.uplink {
            Some(uplink) => _ = uplink.ask::<()>(Call::Release),
            None => self.forget_hold(agent),
        }
    }

    pub(crate) fn is_holding(&self, holder: &str) -> bool {
        locked(&self.commons.held).contains_key(&(self.id.clone(), holder.to_owned()))
    }

    /// One that is stored too still counts against the budget.
    pub(crate) fn forget_hold(&self, holder: &str) {
        locked(&self.commons.held).remove(&(self.id.clone(), holder.to_owned()));
    }

    pub(crate) fn hold_for_worker(
        &self,
        holder: &str,
        price: Option<Price>,
        input: u64,
        wanted: u64,
    ) -> Result<Option<u64>, Problem> {
        let output = self.hold(holder, price, input, wanted)?;
        let most = locked(&self.commons.held).get(&(self.id.clone(), holder.to_owned())).copied();
        if let Some(most) = most {
            let body = serde_json::to_string(&Hold { holder: holder.into(), most }).map_err(Problem::fault)?;
            self.engine.ledger().post(&self.root().id, Tray::Holds, &body)?;
        }
        Ok(output)
    }

    /// Its call may have gone on while there was no driver, and is then worth waiting for.
    pub(crate) fn take_up_hold(&self, holder: &str) -> Result<(), Problem> {
        let own = self.stored_holds()?.into_iter().filter(|(_, it)| it.holder == holder);
        locked(&self.commons.held).extend(own.map(|(_, it)| ((self.id.clone(), it.holder), it.most)));
        Ok(())
    }

    /// The call is known to be over.
    pub(crate) fn settle_hold(&self, holder: &str) -> Result<(), Problem> {
        self.forget_hold(holder);
        let mut own = self.stored_holds()?.into_iter().filter(|(_, it)| it.holder == holder);
        Ok(own.try_for_each(|(letter, _)| self.engine.ledger().discard(letter))?)
    }

    pub(crate) fn note_stranded(&self) -> Result<(), Problem> {
        let (stored, mut most) = (self.stored_holds()?, (0, Usd(0)));
        for (_, Hold { most: (usage, cost), .. }) in stored.iter().filter(|(_, it)| !self.is_live(it)) {
            most = (most.0 + usage.total(), Usd(most.1.0 + cost.0));
        }
        let (tokens, cost) = most;
        let text = format!(
            "{tokens} tokens and {cost} of the budget are set aside for calls that lost workers may have paid for"
        );
        if tokens == 0 { Ok(()) } else { self.note(text) }
    }

    fn is_live(&self, hold: &Hold) -> bool {
        locked(&self.commons.held).keys().any(|(_, holder)| *holder == hold.holder)
    }

    fn stored_holds(&self) -> Result<Vec<(i64, Hold)>, Problem> {
        let letters = self.engine.ledger().letters(&self.root().id, Tray::Holds)?;
        letters.iter().map(|it| Ok((it.id, serde_json::from_str(&it.body).map_err(Problem::fault)?))).collect()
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
