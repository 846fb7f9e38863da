//! The steps of a run, and what they want from a person.

use engine::{Node, RunView};
use protocol::text::{clip, count, headline, some_of};
use schedule::{Run, Step, StepOrigin, StepStatus};

use super::{alarms, duration};
use crate::console::{PLAIN, Page, YELLOW};

/// A longer plan shows only the steps around the one under way, and those that wait.
const MOST_LISTED: usize = 20;
const MOST_QUESTIONS: usize = 10;

pub fn list(page: &mut Page, view: &RunView) {
    let run = &view.run;
    if !view.tree.is_empty() {
        super::tree::draw(page, &view.tree);
        return estimate(page, view);
    }
    if !run.has_plan() && run.steps.len() <= 1 {
        return;
    }
    let standings = [StepStatus::Done, StepStatus::Provisional, StepStatus::Waiting, StepStatus::Skipped];
    let tally = |standing| match run.steps.iter().filter(|step| step.status() == standing).count() {
        0 if standing != StepStatus::Done => None,
        number => Some(format!("{number} {}", word(standing))),
    };
    let mut lines = vec![format!(
        "{}: {}",
        run.steps.len(),
        standings.into_iter().filter_map(tally).collect::<Vec<_>>().join(", ")
    )];
    let is_shown = |(at, step): &(usize, &Step)| {
        run.steps.len() <= MOST_LISTED
            || at.abs_diff(run.steps.current().unwrap_or(0)) <= 2
            || step.status() == StepStatus::Waiting
    };
    let shown: Vec<&Step> =
        run.steps.iter().enumerate().filter(is_shown).take(MOST_LISTED).map(|(_, step)| step).collect();
    let width = shown.iter().map(|step| step.name.chars().count()).max().unwrap_or_default().min(32);
    for step in shown {
        let state = step.checkpoint.as_ref().map_or(word(step.status()).to_owned(), |checkpoint| {
            format!("{} {}", checkpoint.verdict, checkpoint.commit.short())
        });
        let time = if step.spent.millis == 0 { String::new() } else { duration(step.spent.millis.div_ceil(1000)) };
        let detour = if step.origin == StepOrigin::Detour { "(detour) " } else { "" };
        lines.push(format!("{:<width$}  {state:<18}{time:>7}  {detour}{}", step.name, headline(&step.goal.text, 50)));
    }
    page.row("steps", lines.join("\n"));
    estimate(page, view);
}

pub fn estimate(page: &mut Page, view: &RunView) {
    let Some(estimate) = view.estimate else { return };
    let cost =
        estimate.cost.filter(|cost| cost.0 > 0).map_or(format!("{} tokens", estimate.tokens), |cost| cost.to_string());
    let left = count(estimate.steps_left, "step");
    let past = count(estimate.from_steps, "past step");
    page.row("left", format!("{left}: about {} and {cost}, going by {past}", duration(estimate.seconds)));
}

/// Each requirement with the test that shows it, and whether the plan worked.
pub fn outcome(page: &mut Page, run: &Run) {
    for shown in schedule::progress::requirement_coverage(run) {
        let proof = match (&shown.tests[..], &shown.steps[..]) {
            ([], []) => "no step was to meet it, and no test shows it".to_owned(),
            ([], steps) => format!("no test shows it (step {})", some_of(steps, 4)),
            (tests, _) => format!("shown by {}", some_of(tests, 4)),
        };
        page.row(&format!("R{}", shown.requirement.number), format!("{}\n  {proof}", shown.requirement.text));
    }
    let Some(score) = schedule::progress::score(run).filter(|score| score.held > 0) else { return };
    let mut parts = vec![format!(
        "{} of {} held, {} at the first attempt",
        score.held,
        count(score.steps, "step"),
        score.held_at_once
    )];
    if score.detours > 0 {
        parts.push(count(score.detours, "detour"));
    }
    if score.replans > 0 {
        parts.push(count(score.replans as usize, "replan"));
    }
    if score.files_changed > 0 {
        parts.push(format!("{} of {} foreseen", score.files_foreseen, count(score.files_changed, "changed file")));
    }
    page.row("plan", parts.join("; "));
}

/// Lists the steps' questions. If the run has stopped for the first, the report's title has its text already.
pub fn questions(page: &mut Page, RunView { id, run, .. }: &RunView) {
    let is_in_title = |text: &str| run.stop.as_ref().is_some_and(|stop| stop.message.ends_with(text));
    let asked = run.questions().map(|(step, question)| (step, question.text.clone(), &question.trail[..]));
    let unapproved = run.unapproved().filter_map(|step| Some((step, run.objection(&run.steps[step])?, &[][..])));
    for (step, text, trail) in asked.chain(unapproved).take(MOST_QUESTIONS) {
        if run.has_plan() {
            page.line(PLAIN, "").line(YELLOW, format!("  Step {} waits for you", run.steps[step].name));
        }
        if run.has_plan() || !is_in_title(&text) {
            page.row("because", clip(&text, 10_000));
        }
        page.row("trail", trail.join("\n"));
        let own = run.delegate(step).map(|child| format!("devagent show --run {}", id.child(child.name())));
        page.row("see", own.unwrap_or_default());
    }
}

/// The alarms that `approve` can lift besides those of the report's own judgement: of later steps, and of nodes.
pub fn other_alarms(page: &mut Page, view: &RunView) {
    let run = &view.run;
    let shown = run.focus().filter(|_| run.final_gate.check().is_none());
    let of_steps = run.unapproved().filter(|step| Some(*step) != shown).filter_map(|step| {
        let sprint = run.steps[step].work.as_ref()?.approvable()?;
        Some((&run.steps[step].name, &sprint.judgement.as_ref()?.alarms))
    });
    let of_nodes = view.tree.iter().flat_map(Node::all).map(|node| (&node.name, &node.alarms));
    for (name, alarms) in of_steps.chain(of_nodes).filter(|(_, alarms)| !alarms.is_empty()) {
        page.line(PLAIN, "").line(YELLOW, format!("  Approving step {name} accepts this:"));
        alarms::show(page, alarms);
    }
}

fn word(standing: StepStatus) -> &'static str {
    match standing {
        StepStatus::Pending => "to do",
        StepStatus::Started => "under way",
        StepStatus::Waiting => "waiting",
        StepStatus::Provisional => "provisional",
        StepStatus::Done => "done",
        StepStatus::Skipped => "skipped",
    }
}
