//! Which step is next, and when the run is over.

use protocol::text::{count, headline};
use protocol::{Cause, Defect, Event, Mode, Oid, SetUpProposal, Stop, StopReason, Verdict};
use serde::{Deserialize, Serialize};

use crate::run::{Run, number};
use crate::step::Standing;
use crate::{pooling, preparation, relay, revision, set_up, tree};

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Job(Job),
    /// A decision that takes no work.
    Record(Event),
    /// Nothing, until a child has got further.
    Wait,
    Stop(Stop),
}

/// Plain data that names commits, and is safe to run twice. One that names no step is about the current one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Job {
    /// Choose the shortest way for the request.
    Dispatch,
    /// Find the components that it is about.
    Route,
    /// Answer it, since it is a question.
    Reply,
    Specify {
        may_ask: bool,
    },
    Plan,
    /// Fit the plan to a person's steering, or to what blocks that step.
    Revise {
        blocked: Option<usize>,
    },
    /// Run the checks on the base.
    Survey,
    /// Have a model work out how the tests are run.
    FindSetUp,
    /// Remember what a person has confirmed.
    KeepSetUp(Box<SetUpProposal>),
    Sprint(SprintJob),
    Verify {
        sprint: u32,
        candidate: Oid,
    },
    Review {
        sprint: u32,
        candidate: Oid,
    },
    Replan,
    /// Write down why the step failed, and remember it.
    PostMortem {
        why: String,
    },
    /// Put the step's change on the run's branch.
    Checkpoint {
        step: usize,
    },
    /// Gate all the steps together against the snapshot.
    VerifyRun {
        tip: Oid,
    },
    ProveRun {
        tip: Oid,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SprintJob {
    pub sprint: u32,
    pub attempt: u32,
    /// `None` leaves it to what the model can do.
    pub mode: Option<Mode>,
    pub from: Oid,
    /// Worst first.
    pub defects: Vec<Defect>,
}

/// A run does not stop of its own accord while a child is busy.
pub fn next(run: &Run) -> Next {
    match run.stop.clone().map_or_else(|| next_of_own(run), Next::Stop) {
        Next::Stop(_) if run.stop.is_none() && run.has_busy_children() => Next::Wait,
        next => next,
    }
}

fn next_of_own(run: &Run) -> Next {
    if let Some(next) = preparation::next(run).or_else(|| pooling::next(run)).or_else(|| set_up::next(run)) {
        return next;
    }
    if let Some(&step) = run.chain.get(run.checkpoints())
        && run.objection(&run.steps[step]).is_none()
        && run.steps[step].question().is_none()
    {
        return Next::Job(Job::Checkpoint { step });
    }
    if let Some(next) = revision::after_steering(run) {
        return next;
    }
    if let Some(step) = run.current.filter(|step| run.steps[*step].standing() == Standing::Started)
        && let Some(work) = run.work().filter(|work| work.base == *run.tip())
    {
        return relay::next(run, step, work);
    }
    let ready = run.first_ready();
    let for_child = ready.filter(|step| run.is_tree && !run.steps[*step].follows_up);
    if let Some(next) = revision::for_blocked_child(run).or_else(|| tree::spawning(run, for_child?)) {
        return next;
    }
    if run.has_busy_children() {
        return Next::Wait;
    }
    if let Some(stop) = run.setbacks().next() {
        return Next::Stop(stop.clone());
    }
    if let Some(step) = ready {
        let name = run.steps[step].name.clone();
        let goal = headline(&run.steps[step].goal.text, 200);
        let of = number(run.steps.len() - 1);
        return Next::Record(Event::StepStarted { step: number(step), of, name, goal, base: run.tip().clone() });
    }
    revision::after_block(run).or_else(|| waiting(run).map(Next::Stop)).unwrap_or_else(|| ending(run))
}

fn waiting(run: &Run) -> Option<Stop> {
    let step = &run.steps[run.questions().map(|(step, _)| step).chain(run.unapproved()).next()?];
    let (reason, text) = match step.question() {
        None => (StopReason::NeedsApproval, run.objection(step)?),
        Some(question) => {
            let reason = match question.cause {
                Cause::Permission => StopReason::NeedsPermission,
                Cause::Blocked => StopReason::Blocked,
                Cause::Approval => StopReason::NeedsApproval,
                Cause::AttemptsSpent if !run.is_part_of_plan() => StopReason::AttemptsSpent,
                Cause::Stuck | Cause::AttemptsSpent => StopReason::Stuck,
                Cause::Route
                | Cause::Detail
                | Cause::Spec
                | Cause::Plan
                | Cause::Scope
                | Cause::Upload
                | Cause::SetUp => StopReason::NeedsAnswer,
            };
            (reason, question.text.clone())
        }
    };
    Some(Stop::new(reason, if run.has_plan { format!("step {}: {text}", step.name) } else { text }))
}

/// Weakening a test in one step and breaking the code in the next passes both, so the steps are also gated as one.
fn ending(run: &Run) -> Next {
    let stop = |reason, message| Next::Stop(Stop::new(reason, message));
    // Words that came after the last builder had finished are not lost.
    if run.heard < run.guidance.len() && !run.chain.is_empty() && run.spec.lineage.is_none() {
        return Next::Record(Event::Continued { text: run.guidance[run.heard..].join("\n\n") });
    }
    let is_judged = run.chain.len() < if run.is_tree { 1 } else { 2 }
        || run.chain.last().is_some_and(|step| run.steps[*step].mend.is_some());
    // A node's parent needs its findings, which are gone once a later step has been given up.
    let is_judged = is_judged && (run.spec.lineage.is_none() || run.chain.is_empty() || run.judgement().is_some());
    let tip = run.tip().clone();
    let skipped = run.steps.iter().filter(|step| run.has_plan && step.is_skipped && !step.follows_up).count();
    match (&run.whole, run.objection_to_whole()) {
        (None, _) if !is_judged => Next::Job(Job::VerifyRun { tip }),
        (Some(whole), Some(why)) => {
            let is_rejected = whole.judgement.verdict() == Verdict::Rejected;
            let reason = if is_rejected { StopReason::Rejected } else { StopReason::NeedsApproval };
            stop(reason, format!("each step held, but taken together, {why}"))
        }
        (Some(whole), None) if !whole.is_proven => Next::Job(Job::ProveRun { tip }),
        _ if run.chain.is_empty() && skipped > 0 => stop(StopReason::Cancelled, "every step was skipped".into()),
        _ if run.chain.is_empty() && run.replans > 0 => {
            stop(StopReason::Cancelled, "a replan left no step, so nothing was built".into())
        }
        _ => {
            let steps = || format!("{} held", count(run.chain.len(), "step"));
            let mut message = run.judgement().map_or_else(steps, protocol::Judgement::reason);
            if skipped > 0 {
                message.push_str(&format!("; a person skipped {}", count(skipped, "step")));
            }
            let lacks_checks = run.steps.iter().any(|step| step.is_skipped && !step.checks.is_empty());
            if lacks_checks {
                message.push_str(", and so checks of the plan's were not run");
            }
            stop(StopReason::Achieved, message)
        }
    }
}
