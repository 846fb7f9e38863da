//! Has the scout work out how the tests are run, and keeps what a person has confirmed.

use agent::{Brief, Halt};
use gate::learned;
use protocol::{Event, Goal, Intent, Problem, Role, SetUp, SetUpProposal};
use schedule::Run;
use workspace::Workbench;

use super::Worker;
use super::papers::PromptInputs;
use crate::masking::refuse_secret_in_checks;
use crate::seat::AgentContext;

const GOAL: &str = "Find the commands that run this project's tests.";

impl Worker<'_> {
    pub(super) async fn find_set_up(&self, run: &Run) -> Result<Event, Halt> {
        let journal = self.journal;
        let search = run.set_up_search.as_ref().ok_or_else(|| Problem::fault("no set-up is missing"))?;
        let aside = journal.aside(journal.casting(Role::Scout))?;
        let seat = AgentContext::beside(journal, self.crew, &aside).await?;
        if seat.profile.tools == Some(false) {
            return Ok(Event::SetUpNotFound { reason: "it cannot call tools".into() });
        }
        let site = journal.site_at(run, run.tip())?.offline(None)?;
        let lease = journal.lease();
        let validate = async |set_up: SetUp| {
            let commands = [set_up.checks.as_slice(), set_up.prepare.as_slice()].concat();
            if let Err(problem) = refuse_secret_in_checks(journal.engine.secrets(), &commands) {
                return Ok(Err(problem.message));
            }
            journal.engine.observer.step("trying the proposed commands on a fresh copy");
            Ok::<_, Problem>(match Box::pin(learned::validate(&site, &lease.folder.join("trial"), set_up)).await? {
                learned::Validation::Accepted(proposal) => Ok(proposal),
                learned::Validation::Refused(reason) => Err(reason),
            })
        };
        // The scout is not told the run's goal, so that it neither starts on it nor picks the tests to suit it.
        let goal = Goal { intent: Intent::Change, text: GOAL.into() };
        let papers = PromptInputs::of(journal)?;
        let brief = Brief { words: papers.words.clone(), ..Brief::alone(&goal, &papers.survey, site.files()) };
        let mut bench = Workbench::open(&site, &lease.folder.join("scout"))?;
        bench.check_out(site.base())?;
        let sprint = seat.sprint(&mut bench, &brief, false);
        let found = sprint.find_set_up(&search.missing.cause, &search.comments, validate).await;
        bench.close().await;
        Ok(match found? {
            Ok(proposal) => Event::SetUpProposed(Box::new(proposal)),
            Err(reason) => Event::SetUpNotFound { reason },
        })
    }

    pub(super) fn keep_set_up(&self, proposal: SetUpProposal) -> Result<Event, Problem> {
        let file = self.journal.engine.set_up_file();
        file.write(&proposal.toml)?;
        self.journal.note(format!(
            "the checks are remembered for this repository, until you delete {}. To share them, commit this as \
             devagent.toml:\n{}",
            file.path().display(),
            proposal.toml.trim_end()
        ))?;
        Ok(Event::SetUpKept { set_up: proposal.set_up })
    }
}
