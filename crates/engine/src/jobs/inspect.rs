//! A parent's review of a child whose steps were each reviewed alone.

use agent::{Brief, Halt};
use protocol::text::clip;
use protocol::{Event, Opinion, Problem, Review, Role};
use schedule::Run;
use workspace::Workbench;

use super::Worker;
use super::papers::PromptInputs;
use crate::aside::AgentIdentity;
use crate::pool::RemoteJob;
use crate::seat::AgentContext;

const NO_TOOLS: &str = "a model that cannot call tools cannot review, so the gate alone judges";

impl Worker<'_> {
    pub(crate) async fn inspect(self, name: &str) -> Result<(), Halt> {
        let journal = self.journal;
        let _slot = journal.slot().await;
        let child = Box::new(journal.engine.replay(&journal.id.child(name))?);
        let mut span = journal.trace_lane("review");
        let event = match journal.workers() {
            Some(_) => {
                journal.delegate_event(&RemoteJob::Inspect { name: name.into(), child }, self.crew, span.id()).await
            }
            None => self.inspection(name, &child).await,
        };
        if let Ok(event) = &event {
            span.note(event);
        }
        span.end_with(&event);
        Ok(journal.record(event?)?)
    }

    pub(crate) async fn inspection(&self, name: &str, child: &Run) -> Result<Event, Halt> {
        let journal = self.journal;
        let engine = self.journal.engine;
        let parent = self.journal.run().clone();
        let returns = parent.child(name).map_or(0, |it| it.vetoes + it.clashes);
        let casting = AgentIdentity { name: format!("reviewer-{returns}:{name}"), ..journal.casting(Role::Reviewer) };
        let aside = journal.aside(casting)?;
        let seat = AgentContext::beside(journal, self.crew, &aside).await?;
        let review = if seat.profile.tools == Some(false) {
            Review { opinion: Opinion::NotRun, summary: NO_TOOLS.into(), defects: Vec::new() }
        } else {
            let base = &child.spec.base.snapshot;
            let tip = child.branch_tip();
            let lease = journal.lease();
            let site = journal.site_at(&parent, base)?;
            let mut papers = PromptInputs::of(journal)?;
            papers.diff = engine.repo.diff(base, tip).map_err(Problem::from)?;
            let setting =
                Some(format!("Its steps are done. It is to be merged into: {}", clip(&parent.spec.goal.text, 2000)));
            let brief = Brief { setting, ..papers.of_run(child, site.files()) };
            let mut bench = Workbench::open(&site, &lease.folder.join("builder"))?;
            bench.check_out(tip)?;
            let judgement = child.judgement().cloned().unwrap_or_default();
            let review = seat.sprint(&mut bench, &brief, false).review(returns + 1, &judgement).await;
            bench.close().await;
            review?
        };
        Ok(Event::Inspected { child: name.into(), review })
    }
}
