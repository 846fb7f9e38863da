//! What a command does to a run: the events that it leads to, or why it is refused.

mod pending;

use protocol::{Actor, Command, Event, Grant, Problem, Stop, StopReason, Target, Verdict};

use crate::state::{Phase, Run, Stage, Step, StepStatus};

pub fn command_events(run: &Run, command: Command) -> Result<Vec<Event>, Problem> {
    if run.stop_reason() == Some(StopReason::Cancelled) {
        let refusal =
            Problem::refused("the run was cancelled").with_remedy("`devagent rewind STEP` takes it up again.");
        return if command == Command::Cancel { Ok(Vec::new()) } else { Err(refusal) };
    }
    if let Some(events) = pending::events(run, &command)? {
        return Ok(events);
    }
    Ok(match command {
        Command::Cancel if run.stop.as_ref().is_some_and(|stop| stop.status().is_final()) => {
            return Err(
                Problem::refused("the run is already over").with_remedy("`devagent clean` frees what it holds.")
            );
        }
        Command::Cancel => vec![Event::Stopped(Stop::cancelled())],
        Command::Approve { step, by } => vec![approve(run, step, by)?],
        Command::Answer { step, text, by } => vec![answer(run, step, text, by)?],
        Command::Steer { text } => steer(run, text),
        Command::Attach { attachments } => attachments.into_iter().map(Event::Attached).collect(),
        Command::CancelNode { path } => vec![cancel_node(run, &path)?],
        Command::Resume => vec![resumed()],
        Command::Rework(rework) => vec![Event::ReworkReceived(rework)],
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

fn find_step(run: &Run, target: Target) -> Option<&Step> {
    run.steps.get(target.step()?)
}

fn asks_permission(step: &Step) -> bool {
    step.question().is_some_and(|question| question.request.is_some())
}

fn answer(run: &Run, target: Target, text: String, by: Actor) -> Result<Event, Problem> {
    let is_waiting = |step: &&Step| step.question().is_some() || step.status() == StepStatus::Provisional;
    let step = find_step(run, target).filter(is_waiting).ok_or_else(|| {
        Problem::refused("no question is open").with_remedy("To redirect or continue a run: `devagent steer TEXT`.")
    })?;
    let no_grant =
        || Problem::usage("the question is one of permission").with_remedy("Answer once, run, always or no.");
    let grant = if asks_permission(step) { Some(Grant::read(&text).ok_or_else(no_grant)?) } else { None };
    Ok(Event::Answered { step: target, grant, text, by })
}

/// A node further down is cancelled by its own parent. A node whose parent is merged or in the queue has ended.
fn cancel_node(run: &Run, path: &[String]) -> Result<Event, Problem> {
    let ended = || Problem::refused("that node has ended").with_remedy("`devagent status` draws the tree.");
    let (name, below) = path.split_first().ok_or_else(ended)?;
    let child = run.child(name).filter(|child| !child.is_over()).ok_or_else(ended)?;
    match child.phase {
        _ if below.is_empty() => Ok(Event::ChildCancelled { child: name.clone() }),
        Phase::Running | Phase::Stopped(_) => {
            Ok(Event::Told { child: name.clone(), command: Command::CancelNode { path: below.to_vec() } })
        }
        _ => Err(ended()),
    }
}

fn approve(run: &Run, target: Target, by: Actor) -> Result<Event, Problem> {
    if find_step(run, target).is_some_and(asks_permission) {
        return Ok(Event::Answered { step: target, text: "once".into(), grant: Some(Grant::Once), by });
    }
    let is_approvable = match target {
        Target::Run => {
            let is_unrejected =
                run.final_gate.check().is_some_and(|check| check.judgement.verdict() > Verdict::Rejected);
            is_unrejected && run.objection_to_whole().is_some()
        }
        Target::Step(step) => is_step_approvable(run, step)?,
    };
    if !is_approvable {
        return Err(Problem::refused("there is no change that could be approved")
            .with_remedy("A change that is unfinished or that fails its checks cannot be. `devagent show` says why."));
    }
    Ok(Event::Approved { step: target, by, is_automatic: false })
}

/// An error says why a change that could be approved cannot be now.
fn is_step_approvable(run: &Run, index: usize) -> Result<bool, Problem> {
    let Ok(work) = run.steps.work(index) else {
        return Ok(run.delegate(index).is_some_and(crate::state::Child::is_approvable));
    };
    match run.steps[index].status() {
        StepStatus::Provisional => Ok(true),
        StepStatus::Waiting | StepStatus::Started if work.approvable().is_some() => {
            if work.base != *run.tip() {
                return Err(Problem::refused("other steps went on, and that change lacks theirs")
                    .with_remedy("`devagent answer TEXT` has it built again."));
            }
            // No later step may be under way on files that lack this change.
            if run.stop.is_none() {
                return Err(Problem::refused("the run is under way")
                    .with_remedy("Approve it once the run has stopped, or `devagent answer TEXT`."));
            }
            Ok(true)
        }
        _ => Ok(false),
    }
}

fn steer(run: &Run, text: String) -> Vec<Event> {
    use StopReason as R;
    let asking = run.questions().filter(|(_, question)| question.request.is_none()).map(|(step, _)| step);
    // To build a provisional step again is to drop those after it, which only `answer` does.
    let unapproved = run.unapproved().filter(|step| run.steps.settled().last() == Some(step));
    let is_all_built = run.preparation.stage == Stage::Build && run.steps.iter().all(Step::is_over);
    match (run.stop_reason(), asking.chain(unapproved).next()) {
        (Some(R::AlreadyGreen | R::NothingToRun), _) => vec![Event::Continued { text }],
        // The planner may make more of the words than one step.
        (None, _) if run.has_plan() && run.final_gate.check().is_none() => vec![Event::Steered { text }],
        _ if is_all_built => vec![Event::Continued { text }],
        (Some(R::AttemptsSpent | R::Blocked | R::Stuck | R::NeedsApproval | R::NeedsAnswer), Some(step)) => {
            let for_later_steps = run.has_plan().then(|| Event::Steered { text: text.clone() });
            let answer = Event::Answered { step: Target::Step(step), text, grant: None, by: Actor::Unnamed };
            for_later_steps.into_iter().chain([answer]).collect()
        }
        (Some(_), _) => vec![Event::Steered { text }, resumed()],
        (None, _) => vec![Event::Steered { text }],
    }
}
