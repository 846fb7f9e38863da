//! Has the scout work out how the tests are run, and keeps what a person has confirmed.

use agent::roles::scout;
use agent::{Brief, Halt, RoleOutcome, ToolError};
use gate::learned;
use protocol::{Event, Goal, Intent, Problem, Role, SetUp, SetUpProposal, Survey};
use schedule::Run;

use super::agent_context::AgentContext;
use super::context::JobContext;
use super::host::{AgentIdentity, NamedAgent};
use crate::masking::refuse_secret_in_checks;

const GOAL: &str = "Find the commands that run this project's tests.";

pub(super) async fn find(context: &JobContext<'_>, run: &Run) -> Result<Event, Halt> {
    let search = run.set_up_search.as_ref().ok_or_else(|| Problem::fault("no set-up is missing"))?;
    let scout = NamedAgent::open(context, AgentIdentity::of_round(run, Role::Scout))?;
    let words = context.store.run().guidance.to_vec();
    let agent = AgentContext::of_named(context, &scout).await?;
    if agent.lacks_tools() {
        return Ok(Event::SetUpNotFound { reason: "it cannot call tools".into() });
    }
    let project = context.project(run, run.tip()).await?.offline(None)?;
    let mut leased = context.open_bench(&project, "scout", project.base()).await?;
    let trial_folder = leased.lease.folder().join("trial");
    let validate = async |set_up: SetUp| {
        let commands = [set_up.checks.as_slice(), set_up.prepare.as_slice()].concat();
        if let Err(problem) = refuse_secret_in_checks(context.engine.secrets(), &commands) {
            return Err(ToolError::Failed(problem.message));
        }
        context.engine.observer.step("trying the proposed commands on a fresh copy");
        match Box::pin(learned::validate(&project, &trial_folder, set_up)).await.map_err(Problem::from)? {
            learned::Validation::Accepted(proposal) => Ok(proposal),
            learned::Validation::Refused(reason) => Err(ToolError::Failed(reason)),
        }
    };
    // The scout is not told the run's goal, so that it neither starts on it nor picks the tests to suit it.
    let goal = Goal { intent: Intent::Change, text: GOAL.into() };
    let survey = Survey::default();
    let brief = Brief { words, ..Brief::alone(&goal, &survey, project.files()) };
    let session = agent.session(&mut leased.bench, &brief, false);
    let found = scout::find_set_up(session, &search.missing.cause, &search.comments, validate).await;
    leased.bench.close().await;
    Ok(match found? {
        RoleOutcome::Done(proposal) => Event::SetUpProposed(Box::new(proposal)),
        RoleOutcome::Failed(reason) => Event::SetUpNotFound { reason },
    })
}

pub(super) fn keep(context: &JobContext<'_>, proposal: &SetUpProposal) -> Result<Event, Problem> {
    let file = context.engine.set_up_file();
    file.write(&proposal.toml)?;
    context.store.note(format!(
        "the checks are remembered for this repository, until you delete {}. To share them, commit this as \
         devagent.toml:\n{}",
        file.path().display(),
        proposal.toml.trim_end()
    ))?;
    Ok(Event::SetUpKept { set_up: proposal.set_up.clone() })
}
