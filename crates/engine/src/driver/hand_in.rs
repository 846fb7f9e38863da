//! A person's own edits take the place of a builder's sprint, and are judged as that would be. They fix the step that
//! waits, or are one more step of a finished run.

use protocol::text::headline;
use protocol::{Baton, Command, Completion, Event, Mode, Problem, Report, SprintEnd, Synopsis, Target};
use schedule::ManualSprint;

use crate::jobs::synopsis_id;
use crate::machine::{Edits, edits_ref};
use crate::refs;
use crate::store::Journal;

pub(super) fn hand_in(journal: &Journal<'_>, text: &str) -> Result<(), Problem> {
    let engine = journal.engine();
    let repo = &engine.repo;
    let id = journal.id();
    let run = journal.run().clone();
    let Some(edits) = Edits::of(engine, id)? else {
        return Err(Problem::refused("no file was changed in the machine").with_remedy("Change one in its terminal."));
    };
    let summary = headline(text, 200);
    if summary.is_empty() {
        return Err(Problem::usage("the text is empty").with_remedy("Say what you changed."));
    }
    let refusal = |why: &str| Problem::refused(why).with_remedy(format!("Your edits are kept at {}.", edits_ref(id)));
    let waiting = run.waiting_steps().next();
    let command = match waiting.map(Target::Step) {
        Some(step) => {
            Command::Answer { step, text: format!("I changed this by hand: {summary}"), by: engine.person().into() }
        }
        None => Command::Steer { text: summary.clone() },
    };
    let ManualSprint { mut events, job, step_name, work_base, judged_against } = schedule::manual_sprint(&run, command)
        .ok_or_else(|| refusal("edits can be handed in only when the run is done, or a step waits for a change"))?;
    if repo.tree_of(&job.from)? != repo.tree_of(&edits.base)? {
        return Err(refusal("the run's files have changed since the machine was started"));
    }
    let sprint_id = format!("sprint-{}", job.sprint);
    let parent = run.work().map(|work| &work.files);
    let candidate = refs::commit_privately(repo, id, &edits.files, parent.as_slice(), &sprint_id)?;
    let paths = repo.changes(&work_base, &candidate)?.into_iter().map(|change| change.path).collect();
    let baton = Box::new(Baton {
        synopsis_version: Baton::VERSION,
        sprint_id,
        completion_status: Completion::Success,
        state_synopsis: Synopsis::new(&summary, paths, ""),
        project_status_vector_id: synopsis_id(id, &step_name),
        commit_suggestion: summary.clone(),
        ..Baton::default()
    });
    let rationale = format!("Changed by hand, by {}.", engine.person());
    let end = SprintEnd::Claimed(Report { summary, rationale, ..Report::default() });
    let diff = engine.put(repo.diff(&judged_against, &candidate)?.as_bytes())?;
    events.push(Event::SprintStarted { sprint: job.sprint, attempt: job.attempt, mode: Mode::Tools, defect: None });
    events.push(Event::SprintEnded { sprint: job.sprint, end, candidate, diff, baton });
    journal.record_all(events)?;
    Edits::discard(engine, id)
}
