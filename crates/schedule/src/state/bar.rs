//! The least verdict that achieves a step. A kind lowers it only if the diff fits that kind.

use protocol::{Fit, Intent, StepKind, Verdict, Wording};

use super::Run;
use super::step::Step;
use super::work::Sprint;

pub(crate) struct Bar {
    pub required: Verdict,
    /// Why a step whose kind would need no proof needs one after all.
    pub wrong_kind: Option<String>,
}

impl Bar {
    /// The bar for the candidate of that sprint.
    pub fn of(run: &Run, step: &Step, sprint: &Sprint) -> Self {
        let intent = step.goal.intent;
        let plain = |required| Self { required, wrong_kind: None };
        let Some((judgement, fit)) = sprint.judgement.as_ref().and_then(|found| Some((found, found.fit.as_ref()?)))
        else {
            return plain(if intent == Intent::FollowUp {
                inherited(run).required_verdict()
            } else {
                intent.required_verdict()
            });
        };
        if matches!(intent, Intent::FixTests | Intent::Change) {
            return plain(intent.required_verdict());
        }
        let reported = sprint.report().and_then(|report| report.kind);
        let kinds = possible_kinds(step, reported, fit);
        if kinds.iter().any(|kind| fit.fits(*kind)) {
            return plain(if judgement.needs_no_check() { Verdict::Unverified } else { Verdict::Passed });
        }
        let wrong_kind = kinds.first().and_then(|kind| {
            Some(format!("the change does not fit the kind {}, as {}", kind.name(), fit.misfits.get(kind)?))
        });
        Self { required: Verdict::Proven, wrong_kind }
    }
}

/// A follow-up whose stored judgement says nothing of kinds was held to the bar of the work that it followed.
fn inherited(run: &Run) -> Intent {
    match run.steps.settled_steps().next() {
        Some(first) if first.follows_up => Intent::Change,
        Some(_) if run.has_plan() => run.spec.goal.intent,
        Some(first) => first.goal.intent,
        None => Intent::Change,
    }
}

/// The kinds that need no proof, and that the step may be of. The likeliest is first.
fn possible_kinds(step: &Step, reported: Option<StepKind>, fit: &Fit) -> Vec<StepKind> {
    let intent = step.goal.intent;
    let wording = Wording::of(step.request.as_ref().unwrap_or(&step.goal.text));
    let may_be = |kind: &StepKind| match (kind, intent) {
        // Prose alone does not bump a dependency or fix a workflow.
        (StepKind::Chore, _) => !fit.fits(StepKind::Docs),
        (StepKind::Docs, _) | (_, Intent::FollowUp) | (StepKind::Test, Intent::Feature) => true,
        _ => false,
    };
    let mut kinds = Vec::new();
    if intent.required_verdict() < Verdict::Proven {
        kinds.extend(intent.kind());
    } else {
        kinds.extend(wording.kind().filter(may_be));
    }
    kinds.extend(reported.filter(|kind| intent == Intent::Docs || wording.allows(*kind)).filter(may_be));
    if intent == Intent::FollowUp && !wording.describes_behaviour() {
        kinds.extend(kinds_of_follow_up(&wording, fit));
    }
    kinds
}

/// A follow-up comes with no kind, and is often a few words such as "use a set here".
fn kinds_of_follow_up(wording: &Wording, fit: &Fit) -> Vec<StepKind> {
    let mut kinds = Vec::new();
    if fit.other_files.iter().any(|path| wording.names(path)) {
        kinds.push(StepKind::Chore);
    }
    if wording.allows(StepKind::Test) {
        kinds.push(StepKind::Test);
    }
    // A comment fits a refactoring too, but answers no request about the code.
    let changes_product = !fit.fits(StepKind::Chore);
    if changes_product && !wording.asks_for_more() {
        kinds.push(StepKind::Refactor);
    }
    kinds
}
