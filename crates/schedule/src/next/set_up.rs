//! A run whose tests no guess can start: a model searches for the set-up, and a person confirms it.
//!
//! Only the root of a tree searches, so that the search is paid for and confirmed once. A child stops instead, and
//! inherits the outcome with the run's options.

use protocol::text::words;
use protocol::{
    Cause, Event, Goal, Intent, MissingSetUp, Question, SetUpProposal, StepKind, Stop, StopReason, Wording,
};

use super::get_approval;
use crate::job::{Job, OwnJob};
use crate::state::{Run, SearchStage};

/// A request with one of these words may be for the very set-up that is missing.
const TESTING_WORDS: &[&str] =
    &["test", "tests", "testing", "pytest", "unittest", "jest", "vitest", "mocha", "rspec", "phpunit", "junit"];

/// `None` unless the set-up is missing.
pub(super) fn next(run: &Run) -> Option<Job> {
    let search = run.set_up_search.as_ref()?;
    let MissingSetUp { cause, remedy } = &search.missing;
    let fault = |message: String| Job::Stop(Stop { reason: StopReason::Fault, message, remedy: Some(remedy.clone()) });
    if run.spec.lineage.is_some() {
        return Some(fault(cause.clone()));
    }
    Some(match &search.stage {
        SearchStage::Searching if run.may_lack_checks() => Job::record(Event::SetUpWaived),
        SearchStage::Searching => Job::Own(OwnJob::FindSetUp),
        // `--yes` does not answer, because a model would then choose the checks that judge its own change.
        SearchStage::Proposed(proposal) => get_approval(run, question(proposal), None),
        SearchStage::Confirmed(proposal) => Job::Own(OwnJob::KeepSetUp(Box::new(proposal.clone()))),
        SearchStage::Failed { .. } if can_do_without(run) => Job::record(Event::SetUpWaived),
        SearchStage::Failed { reason } => fault(format!("{cause}\n{reason}")),
    })
}

/// The commands are indented, which keeps them literal where the question is shown as Markdown.
fn question(proposal: &SetUpProposal) -> Question {
    let indented = |text: &str| text.trim_end().replace('\n', "\n    ");
    let text = format!(
        "Shall these commands judge changes to this repository from now on? A model worked them out.\n\n    {}\n\n\
         In the sandbox they gave this, and they failed once the project was broken on purpose:\n\n    {}",
        indented(&proposal.toml),
        indented(&proposal.results.join("\n")),
    );
    Question::new(Cause::SetUp, text)
}

/// Whether the run is to get the tests working, or changes nothing that a test would check.
fn can_do_without(run: &Run) -> bool {
    let mut goals = run.steps.iter().map(|step| &step.goal);
    goals.clone().any(asks_for_tests) || goals.all(changes_no_code)
}

fn asks_for_tests(goal: &Goal) -> bool {
    match goal.intent {
        Intent::Test => true,
        // With no test that runs, there is no failure to fix.
        Intent::FixTests => false,
        _ => {
            let names_tests = words(&goal.text.to_lowercase()).any(|word| TESTING_WORDS.contains(&word));
            names_tests && !Wording::of(&goal.text).describes_behaviour()
        }
    }
}

fn changes_no_code(goal: &Goal) -> bool {
    let kinds = [goal.intent.kind(), Wording::of(&goal.text).kind()];
    kinds.iter().any(|kind| matches!(kind, Some(StepKind::Docs | StepKind::Chore)))
}
