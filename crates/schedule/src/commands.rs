//! What a person's command does to a run: the events that it leads to, or why it cannot be obeyed.

use protocol::{Command, Event, Grant, Problem, Stop, StopReason, Verdict};

use crate::consultation;
use crate::preparation::Stage;
use crate::run::{Run, number};
use crate::step::{Standing, Step};
use crate::tree::Phase;

pub fn obey(run: &Run, command: Command) -> Result<Vec<Event>, Problem> {
    let reason = run.stop.as_ref().map(|stop| stop.reason);
    if reason == Some(StopReason::Cancelled) {
        let refusal =
            Problem::refused("the run was cancelled").with_remedy("`devagent rewind STEP` takes it up again.");
        return if command == Command::Cancel { Ok(Vec::new()) } else { Err(refusal) };
    }
    if let Some(events) = consultation::obey(run, &command) {
        return events;
    }
    let step = |number: u32| run.steps.get((number as usize).wrapping_sub(1));
    Ok(match command {
        Command::Cancel if run.stop.as_ref().is_some_and(|stop| stop.status().is_final()) => {
            return Err(
                Problem::refused("the run is already over").with_remedy("`devagent clean` frees what it holds.")
            );
        }
        Command::Cancel => vec![Event::Stopped(Stop::cancelled())],
        Command::Approve { step: number, by } => vec![approval(run, number, step(number), by)?],
        Command::Answer { step: number, text, by } => {
            let asked = step(number).filter(|it| it.question().is_some() || it.standing() == Standing::Provisional);
            let asked = asked.ok_or_else(|| {
                Problem::refused("no question is open")
                    .with_remedy("To redirect or continue a run: `devagent steer TEXT`.")
            })?;
            let grant = asked.question().and_then(|question| question.request.as_ref()).map(|_| {
                Grant::read(&text).ok_or_else(|| {
                    Problem::usage("the question is one of permission").with_remedy("Answer once, run, always or no.")
                })
            });
            vec![Event::Answered { step: number, grant: grant.transpose()?, text, by }]
        }
        Command::Steer { text } => steering(run, text),
        Command::Attach { attachments } => attachments.into_iter().map(Event::Attached).collect(),
        Command::CancelNode { path } => vec![cancelling(run, &path)?],
        Command::Resume => vec![resumed()],
        Command::Mend(mend) => vec![Event::Returned(mend)],
        Command::Message { from, text } => vec![Event::MessageReceived { from, text }],
        Command::Edit { .. } => {
            return Err(Problem::refused("neither a spec nor a plan waits for you")
                .with_remedy("To change a run that is under way: `devagent steer TEXT`."));
        }
    })
}

fn resumed() -> Event {
    Event::Resumed { model: None, max_tokens: None, max_cost: None, allow: Vec::new() }
}

/// A node further down is cancelled by its own parent. One whose parent is merged or in the queue has ended.
fn cancelling(run: &Run, path: &[String]) -> Result<Event, Problem> {
    let ended = || Problem::refused("that node has ended").with_remedy("`devagent status` draws the tree.");
    let (name, below) = path.split_first().ok_or_else(ended)?;
    let child = run.child(name).filter(|child| !child.is_over()).ok_or_else(ended)?;
    let name = name.clone();
    match child.phase {
        _ if below.is_empty() => Ok(Event::ChildCancelled { child: name }),
        Phase::Running | Phase::Stopped(_) => {
            Ok(Event::Told { child: name, command: Command::CancelNode { path: below.to_vec() } })
        }
        _ => Err(ended()),
    }
}

fn approval(run: &Run, number: u32, step: Option<&Step>, by: String) -> Result<Event, Problem> {
    if step.and_then(Step::question).is_some_and(|question| question.request.is_some()) {
        return Ok(Event::Answered { step: number, text: "once".into(), grant: Some(Grant::Once), by });
    }
    let refuse = |why, remedy| Err(Problem::refused(why).with_remedy(remedy));
    let is_approvable = match step.and_then(|step| Some((step.standing(), step.work.as_ref()?))) {
        None if let Some(child) = run.delegate((number as usize).wrapping_sub(1)) => child.is_approvable(),
        None => {
            let objected = run.whole.as_ref().filter(|_| number == 0 && run.objection_to_whole().is_some());
            objected.is_some_and(|whole| whole.judgement.verdict() > Verdict::Rejected)
        }
        Some((Standing::Provisional, _)) => true,
        Some((Standing::Waiting | Standing::Started, work)) if work.approvable().is_some() => {
            if work.base != *run.tip() {
                return refuse(
                    "other steps went on, and that change lacks theirs",
                    "`devagent answer TEXT` has it built again.",
                );
            }
            // No later step may be under way on files that lack this change.
            if run.stop.is_none() {
                return refuse(
                    "the run is under way",
                    "Approve it once the run has stopped, or `devagent answer TEXT`.",
                );
            }
            true
        }
        Some(_) => false,
    };
    if !is_approvable {
        let remedy = "A change that is unfinished or that fails its checks cannot be. `devagent show` says why.";
        return refuse("there is no change that could be approved", remedy);
    }
    Ok(Event::Approved { step: number, by, is_automatic: false })
}

fn steering(run: &Run, text: String) -> Vec<Event> {
    use StopReason as R;
    let is_open = |step: &Step| !matches!(step.standing(), Standing::Done | Standing::Skipped);
    let asking = run.questions().filter(|(_, question)| question.request.is_none()).map(|(step, _)| step);
    // To build a provisional step again is to drop those after it, which only `answer` does.
    let unapproved = run.unapproved().filter(|step| run.chain.last() == Some(step));
    match (run.stop.as_ref().map(|stop| stop.reason), asking.chain(unapproved).next()) {
        (Some(R::AlreadyGreen | R::NothingToRun), _) => vec![Event::Continued { text }],
        // The planner may make more of it than one step.
        (None, _) if run.has_plan && run.whole.is_none() => vec![Event::Steered { text }],
        _ if !run.steps.iter().any(is_open) && run.preparation.stage == Stage::Build => vec![Event::Continued { text }],
        (Some(R::AttemptsSpent | R::Blocked | R::Stuck | R::NeedsApproval | R::NeedsAnswer), Some(step)) => {
            let for_later_steps = run.has_plan.then(|| Event::Steered { text: text.clone() });
            let answer = Event::Answered { step: number(step), text, grant: None, by: String::new() };
            for_later_steps.into_iter().chain([answer]).collect()
        }
        (Some(_), _) => vec![Event::Steered { text }, resumed()],
        (None, _) => vec![Event::Steered { text }],
    }
}
