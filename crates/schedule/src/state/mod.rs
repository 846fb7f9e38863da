//! A run's state. Each part guards its own data, and [`Run`] answers the questions that span several parts.

mod bar;
mod child;
mod children;
mod defects;
mod final_gate;
mod guidance;
mod mailbox;
mod pending;
mod pooling;
mod preparation;
mod publication;
mod requirements;
mod set_up;
mod spend;
mod step;
mod steps;
mod work;

use protocol::{
    Attachment, Cause, Finding, Grants, Judgement, ModelChoice, NodeKind, Oid, Opinion, Pool, Price, Question, Role,
    RunSpec, Stop, StopReason, Target, Verdict,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::bar::Bar;
pub use self::child::{Child, Phase};
pub use self::children::Children;
pub use self::final_gate::{FinalCheck, FinalGate};
pub use self::guidance::Guidance;
pub use self::mailbox::Mailbox;
pub use self::pending::Pending;
pub use self::pooling::Pooling;
pub use self::preparation::{Exchange, Preparation, Stage};
pub use self::publication::{MAX_FIXES, OpenFeedback, Publication};
pub use self::requirements::Requirements;
pub(crate) use self::set_up::SearchStage;
pub use self::set_up::SetUpSearch;
pub use self::spend::Spend;
pub(crate) use self::step::is_same_test;
pub use self::step::{Checkpoint, Spent, Step, StepOrigin, StepStatus, number};
pub use self::steps::Steps;
pub use self::work::{Sprint, SprintOutcome, StepWork};

const ATTEMPTS_BEFORE_STRONGER: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The spec as the run started, with the terms that have been changed since. Its plan has become `steps`.
    pub spec: RunSpec,
    /// Why nothing drives the run. A run whose driver was killed has no stop.
    pub stop: Option<Stop>,
    pub preparation: Preparation,
    pub requirements: Requirements,
    pub steps: Steps,
    pub children: Children,
    pub final_gate: FinalGate,
    pub pending: Pending,
    pub guidance: Guidance,
    pub mailbox: Mailbox,
    pub spend: Spend,
    pub publication: Publication,
    pub pooling: Pooling,
    pub grants: Grants,
    /// The search goes on while nobody knows how the project's tests are run.
    pub set_up_search: Option<SetUpSearch>,
    /// The agents beside the steps have this number in their names. Each answer and each result of theirs raises it,
    /// so that the next agent starts a new conversation.
    pub agent_round: u32,
    /// The role whose conversation is open in the step under way.
    pub speaker: Option<Role>,
    pub attachments: Vec<Attachment>,
    /// The researcher's latest findings.
    pub findings: Vec<Finding>,
    /// The commit whose change is in the user's files.
    pub applied: Option<Oid>,
    /// The files that the last `apply` or `undo` left for the user to resolve.
    pub conflicts: Vec<String>,
    /// Notes are only shown, and decide nothing.
    pub notes: Vec<String>,
    /// The models that turned out to have no tools. They are forgotten after the step, so that one bad patch does not
    /// cost a whole night its reviewer.
    pub(crate) models_without_tools: Vec<ModelChoice>,
}

/// The plan and the branch.
impl Run {
    pub fn has_plan(&self) -> bool {
        self.steps.has_plan()
    }

    /// Whether other work goes on while one of the run's steps waits for a person.
    pub(crate) fn is_part_of_plan(&self) -> bool {
        self.has_plan() || self.spec.lineage.is_some()
    }

    /// The work on the step that was started last.
    pub fn work(&self) -> Option<&StepWork> {
        self.steps[self.steps.current()?].work.as_deref()
    }

    /// The branch's last commit, unless that is the snapshot.
    pub fn checkpoint(&self) -> Option<&Oid> {
        self.steps[*self.steps.on_branch().last()?].tip()
    }

    /// Where the run last left its branch.
    pub fn branch_tip(&self) -> &Oid {
        self.checkpoint().unwrap_or(&self.spec.base.snapshot)
    }

    /// The commit that the next step starts from, which includes the provisional steps.
    pub fn tip(&self) -> &Oid {
        self.steps.settled_steps().next_back().and_then(Step::tip).unwrap_or(&self.spec.base.snapshot)
    }

    /// The run as far as its branch has it, for a gate of what would be delivered now.
    pub fn without_provisional_steps(&self) -> Self {
        let mut run = self.clone();
        run.steps.drop_provisional();
        run
    }

    /// What a step's change is judged against. A change that came back from the parent is judged as a whole.
    pub fn base_of<'a>(&'a self, step: &Step, work: &'a StepWork) -> &'a Oid {
        if step.rework.is_some() { &self.spec.base.snapshot } else { &work.base }
    }

    /// How many steps are still to be built, counting those of a plan that waits for approval.
    pub fn steps_left(&self) -> usize {
        let proposed = self.preparation.plan.iter().flat_map(|plan| &plan.steps).flat_map(protocol::PlanStep::leaves);
        self.steps.iter().filter(|step| step.is_open()).count() + proposed.count()
    }

    /// Whether a step starts even though no test can be run. After the first step, tests that cannot be run are
    /// the run's own, so a set-up for them would not fit the user's checkout.
    pub fn may_lack_checks(&self) -> bool {
        self.spec.options.waives_set_up || !self.steps.settled().is_empty()
    }

    /// The pool, once its workers may have the snapshot.
    pub fn cleared_pool(&self) -> Option<&Pool> {
        let base = &self.spec.base;
        let is_committed = base.head.as_ref() == Some(&base.snapshot);
        self.pooling.pool.as_ref().filter(|_| is_committed || self.pooling.is_upload_approved())
    }
}

/// Models.
impl Run {
    /// The model that the role's next call goes to.
    pub fn model(&self, role: Role) -> &ModelChoice {
        let keeps_failing = self.work().is_some_and(|work| work.attempts() >= ATTEMPTS_BEFORE_STRONGER);
        let stronger = self.spec.stronger_model.as_ref().filter(|_| keeps_failing && role != Role::Reviewer);
        let role = if role == Role::Writer { Role::Planner } else { role };
        self.spec.models.get(&role).or(stronger).unwrap_or(&self.spec.model)
    }

    pub fn speaking_model(&self) -> &ModelChoice {
        self.model(self.speaker.unwrap_or(Role::Builder))
    }

    pub(crate) fn lacks_tools(&self, role: Role) -> bool {
        self.models_without_tools.contains(self.model(role))
    }

    /// `None` if the price is not known.
    pub fn price_of(&self, model: &ModelChoice) -> Option<Price> {
        model.price.filter(|price| !(price.is_free() && self.spend.has_charged(&model.name)))
    }

    /// The name of one of the run's models whose price is a guess.
    pub fn unpriced_model(&self) -> Option<&str> {
        let mut models =
            [&self.spec.model].into_iter().chain(&self.spec.stronger_model).chain(self.spec.models.values());
        models.find(|model| self.price_of(model).is_none()).map(|model| model.name.as_str())
    }
}

/// Verdicts, and what a person is asked.
impl Run {
    /// Why a person must approve the step's change, if one must.
    pub fn objection(&self, step: &Step) -> Option<String> {
        let work = step.work.as_ref().filter(|work| work.approved_by.is_none())?;
        let sprint = work.approvable()?;
        let judgement = sprint.judgement.as_ref()?;
        let bar = Bar::of(self, step, sprint);
        match &sprint.review {
            Some(review) if review.opinion == Opinion::Veto => {
                let why = review.defects.first().map_or_else(|| review.summary.clone(), ToString::to_string);
                Some(format!("the reviewer objects: {why}"))
            }
            _ if judgement.verdict() < self.lowered_by_accept(bar.required) => Some(match bar.wrong_kind {
                Some(why) if judgement.verdict() == Verdict::Passed => format!("{why}, and no test shows it"),
                _ => judgement.reason(),
            }),
            Some(review) if review.opinion == Opinion::Unreadable => {
                Some(format!("the reviewer gave no verdict: {}", review.summary))
            }
            _ => None,
        }
    }

    /// Why a person must approve the steps taken together, if one must.
    pub fn objection_to_whole(&self) -> Option<String> {
        let check = self.final_gate.check().filter(|check| check.approved_by.is_none())?;
        (check.judgement.verdict() < self.required_of_whole()).then(|| check.judgement.reason())
    }

    /// The steps together need a verdict no better than the worst that was taken of one of them.
    pub fn required_of_whole(&self) -> Verdict {
        self.lowered_by_accept(self.steps.verdicts().fold(Verdict::Passed, Ord::min))
    }

    /// No flag lowers the bar to `needs_review`.
    fn lowered_by_accept(&self, required: Verdict) -> Verdict {
        self.spec.options.accept.map_or(required, |accept| required.min(accept)).max(Verdict::Unverified)
    }

    /// Whether all the steps will be gated together after this one, before any of them is delivered. That is not so for
    /// the first, which may be the only one on the branch.
    pub fn is_inner_step(&self, step: &Step) -> bool {
        let is_flat_plan = self.has_plan() && !self.steps.is_tree() && self.spec.lineage.is_none();
        is_flat_plan && !step.follows_up && !self.steps.settled().is_empty()
    }

    /// Whether the branch has several steps that no gate has yet taken together.
    pub fn has_ungated_branch(&self) -> bool {
        self.steps.on_branch().len() > 1 && self.final_gate.accepted_commit() != self.checkpoint()
    }

    /// The provisional steps that wait for a person's approval.
    pub fn unapproved(&self) -> impl Iterator<Item = usize> {
        self.steps.provisional().iter().copied().filter(|step| self.objection(&self.steps[*step]).is_some())
    }

    pub fn questions(&self) -> impl Iterator<Item = (usize, &Question)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.question()?)))
    }

    /// The steps that wait for a person: first those with a question, then those that need approval.
    pub fn waiting_steps(&self) -> impl Iterator<Item = usize> {
        self.questions().map(|(step, _)| step).chain(self.unapproved())
    }

    /// What the run as a whole wants from a person.
    pub fn awaits(&self) -> Option<Cause> {
        let is_planned = self.stop_reason() == Some(StopReason::Planned);
        self.pending.question().map(|question| question.cause).or(is_planned.then_some(Cause::Plan))
    }

    /// The step that reports are about: one that waits for a person, or else the latest.
    pub fn focus(&self) -> Option<usize> {
        self.waiting_steps().next().or(self.steps.current())
    }

    /// What an answer or an approval is for, if it names no step.
    pub fn default_target(&self) -> Target {
        let is_about_run = self.final_gate.check().is_some() || self.awaits().is_some();
        self.focus().filter(|_| !is_about_run).map_or(Target::Run, Target::Step)
    }

    /// The sprint that reports are about.
    pub fn result(&self) -> Option<&Sprint> {
        self.steps[self.focus()?].work.as_ref()?.result()
    }

    pub fn judgement(&self) -> Option<&Judgement> {
        self.final_gate.check().map(|check| &check.judgement).or_else(|| self.result()?.judgement.as_ref())
    }

    pub fn verdict(&self) -> Option<Verdict> {
        match self.judgement() {
            Some(judgement) => Some(judgement.verdict()),
            None if self.steps.current().is_some() => None,
            None => Some(self.steps.settled_steps().next_back()?.checkpoint.as_ref()?.verdict),
        }
    }

    /// The reviewer's minor defects.
    pub fn open_issues(&self) -> Vec<String> {
        let mut all = Vec::new();
        for step in &self.steps {
            let unsettled = || Some(step.work.as_ref()?.approvable()?.open_issues());
            let settled = step.checkpoint.as_ref().map(|checkpoint| checkpoint.open_issues.clone());
            for issue in settled.or_else(unsettled).unwrap_or_default() {
                all.push(if self.steps.len() > 1 { format!("step {}: {issue}", step.name) } else { issue });
            }
        }
        all
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        self.stop.as_ref().map(|stop| stop.reason)
    }

    pub fn is_achieved(&self) -> bool {
        self.stop_reason() == Some(StopReason::Achieved)
    }
}

/// The run's place in a tree.
impl Run {
    pub fn depth(&self) -> u32 {
        self.spec.lineage.as_ref().map_or(0, |lineage| lineage.depth)
    }

    pub fn child(&self, name: &str) -> Option<&Child> {
        Some(&self.children[self.children.index_of(name)?])
    }

    /// The children that the lead of the step under way has spawned.
    pub fn helpers(&self) -> impl Iterator<Item = &Child> {
        self.work().into_iter().flat_map(|work| &work.helpers).map(|child| &self.children[*child])
    }

    /// The step that the child does or helps with, while there is one.
    pub fn step_of(&self, name: &str) -> Option<usize> {
        self.steps.of_child(self.children.index_of(name)?)
    }

    /// The child that does the step.
    pub fn delegate(&self, step: usize) -> Option<&Child> {
        Some(&self.children[self.steps.child_of(step)?])
    }

    /// Whether the step's builder may divide it. A step whose files are known fits a sprint, and a lone fix is divided
    /// only if a person has asked for a tree.
    pub fn may_lead(&self, step: usize) -> bool {
        let options = &self.spec.options;
        let step = &self.steps[step];
        let wants_tree = options.jobs.or(options.max_depth).is_some() || options.pr_per_step;
        let is_divisible = match &self.spec.lineage {
            Some(lineage) if !self.has_plan() => lineage.assignment.kind == NodeKind::Subtree,
            _ => step.paths.is_empty() && (self.has_plan() || wants_tree),
        };
        is_divisible && step.rework.is_none() && self.depth() < options.depth_limit()
    }
}

/// The pull request.
impl Run {
    /// Whether the run has stopped with a change that can go into a pull request, if only as a draft.
    pub fn is_publishable(&self) -> bool {
        matches!(self.stop_reason(), Some(StopReason::Achieved | StopReason::NeedsApproval))
    }

    /// Whether the run has feedback to deal with, or a finished change that its pull request lacks.
    pub fn has_unpublished_work(&self) -> bool {
        self.publication.open_feedback().is_some()
            || (self.is_achieved() && !self.publication.has_pushed(self.branch_tip()))
    }

    /// The step that the open feedback has led to.
    pub fn feedback_step(&self) -> Option<usize> {
        let name = &self.publication.open_feedback()?.step;
        self.steps.iter().rposition(|step| step.name == *name)
    }

    /// The reason, if the builder of the feedback's step has found that nothing should be changed.
    pub fn reason_to_decline(&self) -> Option<&str> {
        let question = self.steps[self.feedback_step()?].question()?;
        (question.cause == Cause::Blocked).then_some(&question.text)
    }

    /// The open feedback, once its step is over one way or the other.
    pub fn feedback_to_answer(&self) -> Option<&OpenFeedback> {
        let is_over = match self.feedback_step() {
            Some(step) => self.steps[step].is_over(),
            // The planner has put other steps in its place.
            None => self.is_achieved(),
        };
        self.publication.open_feedback().filter(|_| is_over)
    }

    /// Why the pull request is a draft, given the verdict on the real base. That verdict need be no better than the
    /// worst that the run has let through.
    pub fn reason_for_draft(&self, verdict: Verdict) -> Option<String> {
        if !self.is_achieved() {
            return Some(
                self.stop.as_ref().map_or_else(|| "the run is unfinished".into(), |stop| stop.message.clone()),
            );
        }
        let taken = self.steps.verdicts().chain(self.verdict());
        let required = taken.fold(self.spec.goal.intent.required_verdict(), Ord::min).max(Verdict::Unverified);
        (verdict < required).then(|| format!("on the real base the verdict is {verdict}, where {required} is due"))
    }

    /// The steps that gave up and wait for a person, and have no issue yet.
    pub fn escalations(&self) -> impl Iterator<Item = (usize, &Question)> {
        self.questions().filter(|(step, question)| {
            matches!(question.cause, Cause::Blocked | Cause::Stuck | Cause::AttemptsSpent)
                && !self.publication.issues().contains_key(&self.steps[*step].name)
        })
    }
}
