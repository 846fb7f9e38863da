//! Which step a person's command is for. Commands count steps from 1.

use protocol::text::{headline, some_of};
use protocol::{Cause, Grant, Opinion, Problem, Verdict};
use schedule::{Run, number};

/// In a command, this number stands for the run as a whole.
const WHOLE_RUN: u32 = 0;

/// The step that the run's report is about, which is the one that a prompt under the report asks about.
pub(crate) fn in_report(run: &Run) -> u32 {
    run.focus().filter(|_| run.whole.is_none() && run.awaits().is_none()).map_or(WHOLE_RUN, number)
}

pub(crate) fn for_approval(run: &Run, name: Option<&str>) -> Result<u32, Problem> {
    Ok(match name {
        Some(name) => number(find(run, name, waiting(run))?),
        None if run.awaits().is_some() => WHOLE_RUN,
        None => asking_permission(run).or(unapproved(run)).map_or_else(|| in_report(run), number),
    })
}

pub(crate) fn for_answer(run: &Run, name: Option<&str>, text: &str) -> Result<u32, Problem> {
    Ok(match name {
        Some(name) => number(find(run, name, waiting(run))?),
        // `skip` can only be meant for a step.
        None if text.eq_ignore_ascii_case("skip") => run.focus().map_or(WHOLE_RUN, number),
        None if run.awaits().is_some() => WHOLE_RUN,
        None => Grant::read(text).and(asking_permission(run)).map_or_else(|| in_report(run), number),
    })
}

/// The index of the step to go back to, or `None` for the run's start.
pub(crate) fn for_rewind(run: &Run, name: &str) -> Result<Option<usize>, Problem> {
    match find(run, name, run.chain.iter().rev().copied()) {
        Err(_) if matches!(name, "0" | "start") => Ok(None),
        step => step.map(Some),
    }
}

/// What `--accept` approves after the fact: each verdict that it covers, though never over the reviewer's objection.
pub(crate) fn covered_by(run: &Run, least: Verdict) -> Vec<u32> {
    let is_covered = |step: &usize| {
        let sprint = run.steps[*step].work.as_ref().and_then(|work| work.approvable());
        sprint.is_some_and(|sprint| {
            sprint.verdict() >= Some(least) && sprint.opinion().is_none_or(|opinion| opinion == Opinion::NoObjection)
        })
    };
    let mut steps: Vec<u32> = run.unapproved().filter(is_covered).map(number).collect();
    if run.objection_to_whole().is_some() && run.verdict() >= Some(least) {
        steps.push(WHOLE_RUN);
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

fn waiting(run: &Run) -> impl Iterator<Item = usize> {
    run.questions().map(|(step, _)| step).chain(run.unapproved())
}

fn asking_permission(run: &Run) -> Option<usize> {
    run.questions().find(|(_, question)| question.request.is_some()).map(|(step, _)| step)
}

fn unapproved(run: &Run) -> Option<usize> {
    let of_children = run.questions().filter(|(_, question)| question.cause == Cause::Approval);
    run.unapproved().chain(of_children.map(|(step, _)| step)).next()
}
