//! What a person's command does while the run as a whole waits for them: with a question, a spec, a plan or a change
//! of plan.

use plan::spec::{self, Spec};
use protocol::text::headline;
use protocol::{Cause, Command, Event, Problem, StopReason};

use crate::run::Run;

type Obeyed = Result<Vec<Event>, Problem>;

/// Whether the words are a plain yes.
pub fn is_consent(text: &str) -> bool {
    let words = ["y", "yes", "ok", "okay", "approve", "approved", "accept", "lgtm", "looks good", "go", "go ahead"];
    words.contains(&bare(text).as_str())
}

pub(crate) fn is_refusal(text: &str) -> bool {
    matches!(bare(text).as_str(), "n" | "no")
}

fn bare(text: &str) -> String {
    text.trim().trim_end_matches(['.', '!']).to_lowercase()
}

/// `None` if the command is for the steps.
pub(crate) fn obey(run: &Run, command: &Command) -> Option<Obeyed> {
    let reason = run.stop.as_ref().map(|stop| stop.reason);
    match (command, run.awaits()) {
        (Command::Steer { .. }, _) if reason == Some(StopReason::Answered) => {
            Some(Err(Problem::refused("that run only answered a question")
                .with_remedy("Start one with `devagent run REQUEST`.")))
        }
        (Command::Steer { text } | Command::Answer { text, .. }, _) if reason == Some(StopReason::NoPlan) => {
            Some(Ok(vec![answered(text, "")]))
        }
        (Command::Approve { step: 0, by }, Some(cause)) => Some(approve(run, cause, by)),
        (Command::Answer { step: 0, text, by }, Some(cause)) => answer(run, cause, text, by),
        (Command::Steer { text }, Some(cause)) => answer(run, cause, text, ""),
        (Command::Edit { text, by }, Some(Cause::Detail | Cause::Spec)) => Some(edit_spec(run, text, by)),
        (Command::Edit { text, by }, Some(Cause::Plan)) => Some(edit_plan(run, text, by)),
        _ => None,
    }
}

fn answered(text: &str, by: &str) -> Event {
    Event::Answered { step: 0, text: text.to_owned(), grant: None, by: by.to_owned() }
}

fn approve(run: &Run, cause: Cause, by: &str) -> Obeyed {
    if !matches!(cause, Cause::Route | Cause::Detail) {
        return Ok(vec![Event::Approved { step: 0, by: by.to_owned(), is_automatic: false }]);
    }
    let suggestion = run.query.as_ref().and_then(|question| question.suggestion.as_ref());
    let none =
        || Problem::refused("the question has no suggested answer").with_remedy("`devagent answer TEXT` gives yours.");
    Ok(vec![answered(suggestion.ok_or_else(none)?, by)])
}

fn answer(run: &Run, cause: Cause, text: &str, by: &str) -> Option<Obeyed> {
    Some(match cause {
        Cause::Detail => Ok(vec![answered(text, by)]),
        // Only `approve` and `answer` know who is speaking.
        _ if is_consent(text) && !by.is_empty() => approve(run, cause, by),
        Cause::Upload if is_refusal(text) => Ok(vec![Event::Pooled { pool: None }]),
        Cause::Upload => Err(Problem::usage("the question is whether your uncommitted work may be pushed")
            .with_remedy("`devagent approve` pushes it, and `devagent answer no` has the run go on without workers.")),
        Cause::Spec | Cause::Plan if is_refusal(text) => Err(Problem::usage("a no does not say what is wrong")
            .with_remedy("Say what should change, or end the run with `devagent cancel`.")),
        Cause::Scope if !is_refusal(text) => match run.proposal.as_ref()?.blocked {
            // Steering has its own way with a blocked step.
            Some(_) if by.is_empty() => return None,
            Some(step) => Ok(vec![Event::Answered { step, text: text.to_owned(), grant: None, by: by.to_owned() }]),
            None => Ok(vec![answered(text, by), Event::Steered { text: text.to_owned() }]),
        },
        _ => Ok(vec![answered(text, by)]),
    })
}

fn unusable(what: &str, why: &str) -> Problem {
    Problem::usage(format!("the edited {what} cannot be used: {}", headline(why, 500)))
        .with_remedy(format!("The {what} stands as it was."))
}

fn edit_spec(run: &Run, text: &str, by: &str) -> Obeyed {
    let text = Spec::read(text).map_err(|why| unusable("spec", &why))?.markdown();
    let diff = spec::diff(run.preparation.spec.as_deref().unwrap_or_default(), &text);
    Ok(vec![Event::SpecDrafted { text, diff, by: Some(by.to_owned()) }])
}

fn edit_plan(run: &Run, text: &str, by: &str) -> Obeyed {
    let read = plan::read(text.as_bytes());
    let mut plan = read.map_err(|flaw| unusable("plan", &format!("line {}: {}", flaw.line, flaw.what)))?;
    if plan.steps.is_empty() {
        return Err(unusable("plan", "it has no steps"));
    }
    if let Some(old) = &run.preparation.plan {
        plan.spec = plan.spec.or(old.spec.clone());
        if plan.requirements.is_empty() {
            plan.requirements.clone_from(&old.requirements);
        }
    }
    if let Some(flaw) = plan::requirement_error(&plan) {
        return Err(unusable("plan", &flaw));
    }
    Ok(vec![Event::PlanProposed { plan, by: Some(by.to_owned()) }])
}
