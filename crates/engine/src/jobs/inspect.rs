//! A parent's review of a child whose steps were each reviewed alone.

use agent::{Brief, Halt};
use gate::Workbench;
use protocol::text::clip;
use protocol::{Event, Opinion, Problem, Review, Role};

use super::Worker;
use super::papers::Papers;
use crate::aside::Casting;
use crate::seat::Seat;

const NO_TOOLS: &str = "a model that cannot call tools cannot review, so the gate alone judges";

impl Worker<'_> {
    pub(crate) async fn inspect(self, name: &str) -> Result<(), Halt> {
        let (journal, engine) = (self.journal, self.journal.engine);
        let _slot = journal.slot().await;
        let (parent, child) = (journal.run().clone(), engine.replay(&journal.id.child(name))?);
        let returns = parent.child(name).map_or(0, |it| it.vetoes + it.clashes);
        let casting = Casting { name: format!("reviewer-{returns}:{name}"), ..journal.casting(Role::Reviewer) };
        let aside = journal.aside(casting)?;
        let seat = Seat::beside(journal, self.crew, &aside).await?;
        let review = if seat.profile.tools == Some(false) {
            Review { opinion: Opinion::NoObjection, summary: NO_TOOLS.into(), defects: Vec::new() }
        } else {
            let (base, tip) = (&child.spec.base.snapshot, child.branch_tip());
            let (lease, site, mut papers) = (journal.lease(), journal.site_at(&parent, base)?, Papers::of(journal)?);
            papers.diff = engine.repo.diff(base, tip).map_err(Problem::from)?;
            let setting =
                Some(format!("Its steps are done. It is to be merged into: {}", clip(&parent.spec.goal.text, 2000)));
            let brief = Brief { setting, ..papers.of_run(&child, site.files()) };
            let mut bench = Workbench::open(&site, &lease.folder.join("builder"))?;
            bench.check_out(tip)?;
            let judgement = child.judgement().cloned().unwrap_or_default();
            let review = seat.sprint(&mut bench, &brief, false).review(returns + 1, &judgement).await;
            bench.close().await;
            review?
        };
        Ok(journal.record(Event::Inspected { child: name.into(), review })?)
    }
}
