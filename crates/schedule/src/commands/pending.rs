//! What a command does while the run as a whole waits for a person: with a question, a spec, a plan or a change of plan.

use plan::spec::{self, Spec};
use protocol::text::headline;
use protocol::{Actor, Cause, Command, Event, Problem, StopReason, Target};

use crate::answers::{is_consent, is_refusal};
use crate::state::Run;

/// `None` if the command is for the steps.
pub(super) fn events(run: &Run, command: &Command) -> Result<Option<Vec<Event>>, Problem> {
    let reason = run.stop_reason();
    let event = match (command, run.awaits()) {
        (Command::Steer { .. }, _) if reason == Some(StopReason::Answered) => {
            return Err(Problem::refused("that run only answered a question")
                .with_remedy("Start one with `devagent run REQUEST`."));
        }
        (Command::Steer { text } | Command::Answer { text, .. }, _) if reason == Some(StopReason::NoPlan) => {
            answered(Target::Run, text, &Actor::Unnamed)
        }
        (Command::Approve { step: Target::Run, by }, Some(cause)) => approve(run, cause, by)?,
        (Command::Answer { step: Target::Run, text, by }, Some(cause)) => return answer(run, cause, text, by),
        (Command::Steer { text }, Some(cause)) => return answer(run, cause, text, &Actor::Unnamed),
        (Command::Edit { text, by }, Some(Cause::Detail | Cause::Spec)) => edit_spec(run, text, by)?,
        (Command::Edit { text, by }, Some(Cause::Plan)) => edit_plan(run, text, by)?,
        _ => return Ok(None),
    };
    Ok(Some(vec![event]))
}

fn answered(step: Target, text: &str, by: &Actor) -> Event {
    Event::Answered { step, text: text.to_owned(), grant: None, by: by.clone() }
}

fn approve(run: &Run, cause: Cause, by: &Actor) -> Result<Event, Problem> {
    if !matches!(cause, Cause::Route | Cause::Detail) {
        return Ok(Event::Approved { step: Target::Run, by: by.clone(), is_automatic: false });
    }
    let suggestion = run.pending.question().and_then(|question| question.suggestion.as_ref()).ok_or_else(|| {
        Problem::refused("the question has no suggested answer").with_remedy("`devagent answer TEXT` gives yours.")
    })?;
    Ok(answered(Target::Run, suggestion, by))
}

fn answer(run: &Run, cause: Cause, text: &str, by: &Actor) -> Result<Option<Vec<Event>>, Problem> {
    let event = match cause {
        Cause::Detail => answered(Target::Run, text, by),
        // An approval needs a name, which steering does not carry.
        _ if is_consent(text) && *by != Actor::Unnamed => approve(run, cause, by)?,
        Cause::Upload if is_refusal(text) => Event::Pooled { pool: None },
        Cause::Upload => {
            return Err(Problem::usage("the question is whether your uncommitted work may be pushed").with_remedy(
                "`devagent approve` pushes it, and `devagent answer no` has the run go on without workers.",
            ));
        }
        Cause::Spec | Cause::Plan if is_refusal(text) => {
            return Err(Problem::usage("a no does not say what is wrong")
                .with_remedy("Say what should change, or end the run with `devagent cancel`."));
        }
        Cause::Scope if !is_refusal(text) => return Ok(comment_on_proposal(run, text, by)),
        _ => answered(Target::Run, text, by),
    };
    Ok(Some(vec![event]))
}

/// Words that are neither a yes nor a no go to the step that is blocked, or else steer the run.
fn comment_on_proposal(run: &Run, text: &str, by: &Actor) -> Option<Vec<Event>> {
    match run.pending.proposal()?.blocked {
        // Steering reaches a blocked step by the usual way.
        Some(_) if *by == Actor::Unnamed => None,
        Some(number) => Some(vec![answered(Target::from(number), text, by)]),
        None => Some(vec![answered(Target::Run, text, by), Event::Steered { text: text.to_owned() }]),
    }
}

fn unusable(what: &str, why: &str) -> Problem {
    Problem::usage(format!("the edited {what} cannot be used: {}", headline(why, 500)))
        .with_remedy(format!("The {what} stands as it was."))
}

fn edit_spec(run: &Run, text: &str, by: &str) -> Result<Event, Problem> {
    let text = Spec::read(text).map_err(|why| unusable("spec", &why))?.markdown();
    let diff = spec::diff(run.preparation.spec.as_deref().unwrap_or_default(), &text);
    Ok(Event::SpecDrafted { text, diff, by: Some(by.to_owned()) })
}

fn edit_plan(run: &Run, text: &str, by: &str) -> Result<Event, Problem> {
    let read = plan::read(text.as_bytes());
    let mut plan = read.map_err(|error| unusable("plan", &format!("line {}: {}", error.line, error.what)))?;
    if plan.steps.is_empty() {
        return Err(unusable("plan", "it has no steps"));
    }
    if let Some(old) = &run.preparation.plan {
        plan.spec = plan.spec.or(old.spec.clone());
        if plan.requirements.is_empty() {
            plan.requirements.clone_from(&old.requirements);
        }
    }
    if let Some(error) = plan::requirement_error(&plan) {
        return Err(unusable("plan", &error));
    }
    Ok(Event::PlanProposed { plan, by: Some(by.to_owned()) })
}
