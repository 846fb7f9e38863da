//! The steps of a run, and what they want from a person.

use protocol::text::{clip, headline};
use schedule::{Run, Standing, Step};

use crate::console::{PLAIN, Page, YELLOW};

/// A longer plan shows only the steps around the one under way, and those that wait.
const MOST_LISTED: usize = 20;
const MOST_QUESTIONS: usize = 10;

pub fn list(page: &mut Page, run: &Run) {
    if !run.has_plan && run.steps.len() == 1 {
        return;
    }
    let standings = [Standing::Done, Standing::Provisional, Standing::Waiting, Standing::Skipped];
    let tally = |standing| match run.steps.iter().filter(|step| step.standing() == standing).count() {
        0 if standing != Standing::Done => None,
        number => Some(format!("{number} {}", word(standing))),
    };
    let mut lines = vec![format!(
        "{}: {}",
        run.steps.len(),
        standings.into_iter().filter_map(tally).collect::<Vec<_>>().join(", ")
    )];
    let is_shown = |(at, step): &(usize, &Step)| {
        run.steps.len() <= MOST_LISTED
            || at.abs_diff(run.current.unwrap_or(0)) <= 2
            || step.standing() == Standing::Waiting
    };
    for (_, step) in run.steps.iter().enumerate().filter(is_shown).take(MOST_LISTED) {
        let state = step
            .checkpoint
            .as_ref()
            .map_or(word(step.standing()).to_owned(), |it| format!("{} {}", it.verdict, it.commit.short()));
        lines.push(format!("{:<8} {state:<18} {}", step.name, headline(&step.goal.text, 70)));
    }
    page.row("steps", lines.join("\n"));
}

/// The title has the text of the first one, if the run has stopped for it.
pub fn questions(page: &mut Page, run: &Run) {
    let is_in_title = |text: &str| run.stop.as_ref().is_some_and(|stop| stop.message.ends_with(text));
    let asked = run.questions().map(|(step, question)| (step, question.text.clone(), &question.trail[..]));
    let unapproved = run.unapproved().filter_map(|step| Some((step, run.objection(&run.steps[step])?, &[][..])));
    for (step, text, trail) in asked.chain(unapproved).take(MOST_QUESTIONS) {
        if run.has_plan {
            page.line(PLAIN, "").line(YELLOW, format!("  Step {} waits for you", run.steps[step].name));
        }
        if run.has_plan || !is_in_title(&text) {
            page.row("because", clip(&text, 10_000));
        }
        page.row("trail", trail.join("\n"));
    }
}

fn word(standing: Standing) -> &'static str {
    match standing {
        Standing::Pending => "to do",
        Standing::Started => "under way",
        Standing::Waiting => "waiting",
        Standing::Provisional => "provisional",
        Standing::Done => "done",
        Standing::Skipped => "skipped",
    }
}
