//! The place in a run at which a person's own edits can be handed in.

use protocol::{Command, Event, Oid};

use super::{own_job, relay};
use crate::commands::command_events;
use crate::job::{Job, OwnJob, SprintJob};
use crate::state::Run;

/// The sprint that a person's own edits stand in for.
pub struct ManualSprint {
    /// The events that lead up to the sprint.
    pub events: Vec<Event>,
    pub job: SprintJob,
    pub step_name: String,
    /// The commit that the step started from.
    pub work_base: Oid,
    /// The commit that the step's change is judged against.
    pub judged_against: Oid,
}

/// The sprint that would follow a command to a stopped run, or `None` if something else would. The step's survey is left
/// for later.
pub fn manual_sprint(run: &Run, command: Command) -> Option<ManualSprint> {
    run.stop.as_ref()?;
    let mut events = command_events(run, command).ok()?;
    let mut run = run.with_events(None, &events).ok().filter(|run| run.stop.is_none())?;
    let job = loop {
        match own_job(&run)? {
            Job::Record(event) if matches!(*event, Event::StepStarted { .. }) => {
                run = run.with_events(None, std::slice::from_ref(&event)).ok()?;
                events.push(*event);
            }
            Job::Own(OwnJob::Survey { step, .. }) => break relay::next_without_survey(&run, step, run.work()?)?,
            job => break job,
        }
    };
    let Job::Own(OwnJob::Sprint(job)) = job else { return None };
    let step = &run.steps[job.step];
    let work = step.work.as_ref()?;
    Some(ManualSprint {
        events,
        job,
        step_name: step.name.clone(),
        work_base: work.base.clone(),
        judged_against: run.base_of(step, work).clone(),
    })
}
