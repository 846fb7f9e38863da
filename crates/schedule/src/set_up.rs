//! A run whose tests no guess can start: a model searches for the set-up, and a person confirms it.
//!
//! Only the root of a tree searches, so that the search is paid for and confirmed once. A child stops instead, and
//! inherits the outcome with the run's options.

use protocol::text::words;
use protocol::{
    Cause, Event, Goal, Intent, MissingSetUp, Question, SetUpProposal, StepKind, Stop, StopReason, Wording,
};
use serde::{Deserialize, Serialize};

use crate::consultation::is_refusal;
use crate::job::{Job, OwnJob};
use crate::preparation::approval;
use crate::run::Run;

/// A request with one of these words may be for the very set-up that is missing.
const TESTING_WORDS: &[&str] =
    &["test", "tests", "testing", "pytest", "unittest", "jest", "vitest", "mocha", "rspec", "phpunit", "junit"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetUpSearch {
    pub missing: MissingSetUp,
    /// Each proposal that a person sent back, with their words.
    pub comments: Vec<String>,
    stage: Stage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Stage {
    Searching,
    Proposed(SetUpProposal),
    Confirmed(SetUpProposal),
    Failed { reason: String },
}

/// `None` unless the set-up is missing.
pub(crate) fn next(run: &Run) -> Option<Job> {
    let search = run.set_up_search.as_ref()?;
    let MissingSetUp { cause, remedy } = &search.missing;
    let fault = |message: String| Job::Stop(Stop { reason: StopReason::Fault, message, remedy: Some(remedy.clone()) });
    if run.spec.lineage.is_some() {
        return Some(fault(cause.clone()));
    }
    Some(match &search.stage {
        Stage::Searching if run.may_lack_checks() => Job::record(Event::SetUpWaived),
        Stage::Searching => Job::Own(OwnJob::FindSetUp),
        // `--yes` does not answer, because a model would then choose the checks that judge its own change.
        Stage::Proposed(proposal) => approval(run, question(proposal), None),
        Stage::Confirmed(proposal) => Job::Own(OwnJob::KeepSetUp(Box::new(proposal.clone()))),
        Stage::Failed { .. } if can_do_without(run) => Job::record(Event::SetUpWaived),
        Stage::Failed { reason } => fault(format!("{cause}\n{reason}")),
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

impl Run {
    /// Whether a step starts even though no test can be run. After the first step, tests that cannot be run are
    /// the run's own, so a set-up for them would not fit the user's checkout.
    pub fn may_lack_checks(&self) -> bool {
        self.spec.options.waives_set_up || !self.chain.is_empty()
    }

    /// `None` if the event is not about the set-up.
    pub(crate) fn apply_to_set_up(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::SetUpMissing(missing) => self.miss_set_up(missing),
            Event::SetUpProposed(proposal) => {
                self.set_up_search.as_mut()?.stage = Stage::Proposed((**proposal).clone());
            }
            Event::SetUpNotFound { reason } => {
                let reason = format!("A model found no way either: {reason}");
                self.set_up_search.as_mut()?.stage = Stage::Failed { reason };
            }
            Event::Approved { step: 0, .. } => {
                let proposal = self.close_question_on_set_up()?;
                self.set_up_search.as_mut()?.stage = Stage::Confirmed(proposal);
            }
            Event::Answered { step: 0, text, .. } => {
                let proposal = self.close_question_on_set_up()?;
                let search = self.set_up_search.as_mut()?;
                if is_refusal(text) {
                    search.stage = Stage::Failed { reason: "You declined the commands that a model proposed.".into() };
                } else {
                    search.comments.push(format!("Proposed:\n{}The person answered: {text}", proposal.toml));
                    search.stage = Stage::Searching;
                    self.round += 1;
                }
            }
            Event::SetUpKept { set_up } => {
                self.spec.options.set_up = Some(Box::new(set_up.clone()));
                self.end_search();
            }
            Event::SetUpWaived => {
                self.spec.options.waives_set_up = true;
                self.end_search();
            }
            _ => return None,
        }
        Some(())
    }

    /// A child can report this after its parent has settled the matter, and is then only resumed.
    pub(crate) fn miss_set_up(&mut self, missing: &MissingSetUp) {
        let options = &self.spec.options;
        if options.set_up.is_some() || options.waives_set_up {
            self.end_search();
        } else if self.set_up_search.is_none() {
            let search = SetUpSearch { missing: missing.clone(), comments: Vec::new(), stage: Stage::Searching };
            self.set_up_search = Some(search);
            self.round += 1;
        }
    }

    /// After a run has stopped for want of a set-up, the machine may have changed, so the survey is made again.
    pub(crate) fn forget_failed_search(&mut self) {
        let is_child = self.spec.lineage.is_some();
        self.set_up_search.take_if(|search| is_child || matches!(search.stage, Stage::Failed { .. }));
    }

    fn close_question_on_set_up(&mut self) -> Option<SetUpProposal> {
        let Stage::Proposed(proposal) = &self.set_up_search.as_ref()?.stage else { return None };
        self.query.take_if(|question| question.cause == Cause::SetUp)?;
        self.stop = None;
        Some(proposal.clone())
    }

    fn end_search(&mut self) {
        self.set_up_search = None;
        self.resume_children(false, false);
    }
}
