//! Which step a person's command is for.

use protocol::text::{headline, some_of};
use protocol::{Cause, Grant, Opinion, Problem, Target, Verdict};
use schedule::Run;

pub(crate) fn for_approval(run: &Run, name: Option<&str>) -> Result<Target, Problem> {
    Ok(match name {
        Some(name) => Target::Step(find(run, name, run.waiting_steps())?),
        None if run.awaits().is_some() => Target::Run,
        None => asking_permission(run).or(unapproved(run)).map_or_else(|| run.default_target(), Target::Step),
    })
}

pub(crate) fn for_answer(run: &Run, name: Option<&str>, text: &str) -> Result<Target, Problem> {
    Ok(match name {
        Some(name) => Target::Step(find(run, name, run.waiting_steps())?),
        // `skip` can only be meant for a step.
        None if text.eq_ignore_ascii_case("skip") => run.focus().map_or(Target::Run, Target::Step),
        None if run.awaits().is_some() => Target::Run,
        None => Grant::read(text).and(asking_permission(run)).map_or_else(|| run.default_target(), Target::Step),
    })
}

/// The index of the step to go back to, or `None` for the run's start.
pub(crate) fn for_rewind(run: &Run, name: &str) -> Result<Option<usize>, Problem> {
    match find(run, name, run.steps.settled().iter().rev().copied()) {
        Err(_) if matches!(name, "0" | "start") => Ok(None),
        step => step.map(Some),
    }
}

/// What `--accept` approves after the fact: each verdict that it covers, though never over the reviewer's objection.
pub(crate) fn covered_by(run: &Run, least: Verdict) -> Vec<Target> {
    let is_covered = |step: &usize| {
        let sprint = run.steps[*step].work.as_ref().and_then(|work| work.approvable());
        sprint.is_some_and(|sprint| {
            sprint.verdict() >= Some(least) && sprint.opinion().is_none_or(|opinion| opinion == Opinion::NoObjection)
        })
    };
    let mut steps: Vec<Target> = run.unapproved().filter(is_covered).map(Target::Step).collect();
    if run.objection_to_whole().is_some() && run.verdict() >= Some(least) {
        steps.push(Target::Run);
    }
    steps
}

/// Finds a step by its whole name, else by its number, else by the last part of its name. The name of a step that has
/// parts stands for the first of those that is among `preferred`.
fn find(run: &Run, name: &str, preferred: impl Iterator<Item = usize>) -> Result<usize, Problem> {
    let all = 0..run.steps.len();
    let prefix = format!("{name}.");
    let suffix = format!(".{name}");
    let exact = run.steps.iter().position(|step| step.name == name);
    let part = preferred.chain(all.clone()).find(|step| run.steps[*step].name.starts_with(&prefix));
    let numbered =
        name.parse::<usize>().ok().and_then(|number| number.checked_sub(1)).filter(|step| all.contains(step));
    let mut endings = all.filter(|step| run.steps[*step].name.ends_with(&suffix));
    let only_ending = endings.next().filter(|_| endings.next().is_none());
    exact.or(part).or(numbered).or(only_ending).ok_or_else(|| {
        let names: Vec<&str> = run.steps.iter().map(|step| step.name.as_str()).collect();
        Problem::usage(format!("the run has no step called {}", headline(name, 100)))
            .with_remedy(format!("Its steps are {}.", some_of(&names, 12)))
    })
}

fn asking_permission(run: &Run) -> Option<usize> {
    run.questions().find(|(_, question)| question.request.is_some()).map(|(step, _)| step)
}

fn unapproved(run: &Run) -> Option<usize> {
    let of_children = run.questions().filter(|(_, question)| question.cause == Cause::Approval);
    run.unapproved().chain(of_children.map(|(step, _)| step)).next()
}
