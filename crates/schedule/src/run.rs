//! A run's state, and what can be read from it.

use plan::{FlatStep, Granularity};
use protocol::{
    Attachment, Baton, BlobId, Finding, Grants, Judgement, ModelChoice, Oid, Opinion, Plan, PlanStep, Question,
    Requirement, Revision, Role, RunSpec, Stop, Usage, Usd, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::bar::Bar;
use crate::preparation::{Preparation, Stage};
use crate::step::{Sprint, Standing, Step, Work};
use crate::tree::Child;

const ATTEMPTS_BEFORE_STRONGER: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// As started, but with the model and the budget that the last `resume` set. Its plan has become `steps`.
    pub spec: RunSpec,
    pub has_plan: bool,
    pub preparation: Preparation,
    /// The open question that is about the run as a whole.
    pub query: Option<Question>,
    /// Set while nobody knows how the project's tests are run.
    pub set_up_search: Option<crate::SetUpSearch>,
    /// A change of plan that waits for approval.
    pub proposal: Option<Revision>,
    /// It grows with each answer and each result outside the steps, and so names the conversations that lead to the next.
    pub round: u32,
    pub requirements: Vec<Requirement>,
    pub last_requirement: u32,
    pub attachments: Vec<Attachment>,
    /// The researcher's latest.
    pub findings: Vec<Finding>,
    pub(crate) replans: u32,
    /// How often builders have had the plan looked at since a person last did.
    pub(crate) unasked_revisions: u32,
    /// How much of the guidance the planner has had.
    pub triaged: usize,
    /// The time of the last event.
    pub(crate) clock: u64,
    /// The plan's leaves, each after those that it waits for.
    pub steps: Vec<Step>,
    /// The step that was started last.
    pub current: Option<usize>,
    /// The settled steps, each built on the one before. Those with a checkpoint come first.
    pub chain: Vec<usize>,
    /// That of the step that was settled last.
    pub baton: Option<Baton>,
    pub whole: Option<FinalCheck>,
    /// Why the branch was refused as a whole. It outlasts `whole`, until the branch changes or a person approves.
    pub refusal: Option<(Verdict, String)>,
    /// The last commit that the gate, or a person after it, took as a whole.
    pub(crate) taken_as_whole: Option<Oid>,
    /// Whose conversation is open.
    pub speaker: Option<Role>,
    pub usage: Usage,
    /// What the calls cost whose price is known, and whether there were others.
    pub cost: Usd,
    pub has_unpriced_calls: bool,
    /// The models that counted as free until their server reported a cost.
    pub(crate) paid_models: Vec<String>,
    /// The length at which the budget cut the latest reply off, if it did.
    pub cut_at: Option<u64>,
    pub stake: crate::Stake,
    pub(crate) sprints: u32,
    /// How many candidates the gate has judged.
    pub attempts: u32,
    pub grants: Grants,
    /// What a person has steered it with.
    pub guidance: Vec<String>,
    /// How much of that a builder has had.
    pub(crate) heard: usize,
    /// Why nothing drives it. A run whose driver was killed has none.
    pub stop: Option<Stop>,
    /// The commit whose change is in the user's files.
    pub applied: Option<Oid>,
    /// The files that the last `apply` or `undo` left for the user to resolve.
    pub conflicts: Vec<String>,
    pub publication: crate::Publication,
    pub pooling: crate::pooling::Pooling,
    pub notes: Vec<String>,
    /// The models that turned out to have no tools in this step. One bad patch must not cost a whole night its reviewer.
    pub(crate) toolless: Vec<ModelChoice>,
    /// The time in which it has been driven.
    pub millis: u64,
    /// Whether children do the plan's steps.
    pub is_tree: bool,
    /// All that it has ever had, oldest first.
    pub children: Vec<Child>,
    /// Those of them that are merged, in that order.
    pub(crate) merged: Vec<usize>,
    /// How many agents leads have spawned, here and below.
    pub spawned: u32,
    /// The messages and results that its builder has yet to read, and how many of them the call under way shows.
    pub mail: Vec<String>,
    pub(crate) mail_shown: usize,
    /// How many messages it has ever had.
    pub messages: usize,
}

/// What the gate made of all the steps together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinalCheck {
    pub judgement: Judgement,
    pub evidence: Option<BlobId>,
    pub approved_by: Option<String>,
    pub(crate) is_proven: bool,
}

impl Run {
    pub fn new(mut spec: RunSpec) -> Self {
        let plan = spec.plan.take();
        let mut grants = Grants::default();
        grants.allow(&spec.options.allow);
        let mut run = Self {
            has_plan: false,
            preparation: Preparation::of(spec.wish.as_ref()),
            query: None,
            set_up_search: None,
            proposal: None,
            round: 0,
            requirements: Vec::new(),
            last_requirement: 0,
            attachments: Vec::new(),
            findings: Vec::new(),
            replans: 0,
            unasked_revisions: 0,
            triaged: 0,
            clock: 0,
            current: None,
            steps: Vec::new(),
            spec,
            chain: Vec::new(),
            baton: None,
            whole: None,
            refusal: None,
            taken_as_whole: None,
            speaker: None,
            usage: Usage::default(),
            cost: Usd::default(),
            has_unpriced_calls: false,
            paid_models: Vec::new(),
            cut_at: None,
            stake: crate::Stake::Share,
            sprints: 0,
            attempts: 0,
            grants,
            guidance: Vec::new(),
            heard: 0,
            stop: None,
            applied: None,
            conflicts: Vec::new(),
            publication: crate::Publication::default(),
            pooling: crate::pooling::Pooling::default(),
            notes: Vec::new(),
            toolless: Vec::new(),
            millis: 0,
            is_tree: false,
            children: Vec::new(),
            merged: Vec::new(),
            spawned: 0,
            mail: Vec::new(),
            mail_shown: 0,
            messages: 0,
        };
        match (plan, run.spec.lineage.clone()) {
            (Some(plan), _) => run.adopt(&plan, false),
            (_, Some(lineage)) => run.take_part(&lineage),
            _ if run.spec.wish.is_none() => run.build_alone(),
            _ => {}
        }
        run
    }

    /// The goal becomes the only step.
    pub(crate) fn build_alone(&mut self) {
        let work = Some(Box::new(Work::new(self.spec.base.snapshot.clone())));
        self.steps = vec![Step { work, ..Step::new("1".into(), self.spec.goal.clone()) }];
        self.current = Some(0);
        self.preparation.stage = Stage::Build;
    }

    pub(crate) fn adopt(&mut self, plan: &Plan, is_by_hand: bool) {
        let parts = if is_by_hand { plan.steps.clone() } else { plan::without_accepted_tests(&plan.steps) };
        self.divide(&parts, &FlatStep::root(), &[]);
        self.requirements = Requirement::numbered(&plan.requirements, 1);
        self.last_requirement = self.requirements.last().map_or(0, |it| it.number);
        self.preparation.spec = plan.spec.clone().or(self.preparation.spec.take());
    }

    /// Steps that can only follow each other gain nothing by a tree. On its last level, every child is a leaf.
    pub(crate) fn divide(&mut self, parts: &[PlanStep], whole: &FlatStep, checks: &[String]) {
        let options = &self.spec.options;
        let leaves = plan::flatten(parts, whole, Granularity::Leaves);
        let room = options.deepest().saturating_sub(self.depth());
        self.is_tree = room > 0 && (options.pr_per_step || (options.jobs.is_some() && plan::has_concurrency(&leaves)));
        let mut steps =
            if self.is_tree && room > 1 { plan::flatten(parts, whole, Granularity::Outermost) } else { leaves };
        plan::add_final_checks(&mut steps, 0, checks);
        self.steps = steps.into_iter().map(Step::from).collect();
        self.has_plan = true;
    }

    /// Whether others go on while one of its steps waits for a person.
    pub(crate) fn is_part_of_plan(&self) -> bool {
        self.has_plan || self.spec.lineage.is_some()
    }

    /// The plan's own commands, of the steps that are settled.
    pub fn checks_so_far(&self) -> Vec<String> {
        let mut known = std::collections::HashSet::new();
        let checks = self.chain.iter().flat_map(|step| &self.steps[*step].checks);
        checks.filter(|check| known.insert(*check)).cloned().collect()
    }

    /// The work on the step that was started last.
    pub fn work(&self) -> Option<&Work> {
        self.steps[self.current?].work.as_deref()
    }

    /// The one that the role's next call goes to.
    pub fn model(&self, role: Role) -> &ModelChoice {
        let keeps_failing = self.work().is_some_and(|work| work.attempts() >= ATTEMPTS_BEFORE_STRONGER);
        let stronger = self.spec.stronger_model.as_ref().filter(|_| keeps_failing && role != Role::Reviewer);
        let role = if role == Role::Writer { Role::Planner } else { role };
        self.spec.models.get(&role).or(stronger).unwrap_or(&self.spec.model)
    }

    /// `None` if it is not known.
    pub fn price_of(&self, model: &ModelChoice) -> Option<protocol::Price> {
        model.price.filter(|price| !(price.is_free() && self.paid_models.contains(&model.name)))
    }

    /// The name of one of the run's models whose price is a guess.
    pub fn unpriced_model(&self) -> Option<&str> {
        let mut models =
            [&self.spec.model].into_iter().chain(&self.spec.stronger_model).chain(self.spec.models.values());
        models.find(|model| self.price_of(model).is_none()).map(|model| model.name.as_str())
    }

    pub fn speaking_model(&self) -> &ModelChoice {
        self.model(self.speaker.unwrap_or(Role::Builder))
    }

    /// How many steps of the chain are on the branch.
    pub fn checkpoints(&self) -> usize {
        self.chain.partition_point(|step| self.steps[*step].checkpoint.is_some())
    }

    /// The branch's last commit, unless that is the snapshot.
    pub fn checkpoint(&self) -> Option<&Oid> {
        self.steps[self.chain[self.checkpoints().checked_sub(1)?]].tip()
    }

    /// Where the run last left its branch.
    pub fn branch_tip(&self) -> &Oid {
        self.checkpoint().unwrap_or(&self.spec.base.snapshot)
    }

    /// The commit that the next step starts from.
    pub fn tip(&self) -> &Oid {
        self.chain.last().and_then(|step| self.steps[*step].tip()).unwrap_or(&self.spec.base.snapshot)
    }

    /// Why a person must approve the step's change, if one must. No flag lowers the bar to `needs_review`.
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
            _ if judgement.verdict() < self.lowered(bar.due) => Some(match bar.misfit {
                Some(misfit) if judgement.verdict() == Verdict::Passed => format!("{misfit}, and no test shows it"),
                _ => judgement.reason(),
            }),
            Some(review) if review.opinion == Opinion::Unreadable => {
                Some(format!("the reviewer gave no verdict: {}", review.summary))
            }
            _ => None,
        }
    }

    /// The same for the steps together.
    pub fn objection_to_whole(&self) -> Option<String> {
        let whole = self.whole.as_ref().filter(|whole| whole.approved_by.is_none())?;
        (whole.judgement.verdict() < self.due_of_whole()).then(|| whole.judgement.reason())
    }

    /// The steps together need be no better than the worst that was taken.
    pub fn due_of_whole(&self) -> Verdict {
        let taken = self.steps.iter().filter_map(|step| Some(step.checkpoint.as_ref()?.verdict));
        self.lowered(taken.fold(Verdict::Passed, Ord::min))
    }

    /// Whether the branch has several steps that no gate has yet taken together.
    pub fn has_ungated_branch(&self) -> bool {
        self.checkpoints() > 1 && self.taken_as_whole.as_ref() != self.checkpoint()
    }

    /// What the step's change is judged against. A change that came back from the parent is judged as a whole.
    pub fn base_of<'a>(&'a self, step: &Step, work: &'a Work) -> &'a Oid {
        if step.mend.is_some() { &self.spec.base.snapshot } else { &work.base }
    }

    fn lowered(&self, due: Verdict) -> Verdict {
        self.spec.options.accept.map_or(due, |accept| due.min(accept)).max(Verdict::Unverified)
    }

    /// The provisional steps that wait for a person's approval.
    pub fn unapproved(&self) -> impl Iterator<Item = usize> {
        self.chain[self.checkpoints()..].iter().copied().filter(|step| self.objection(&self.steps[*step]).is_some())
    }

    pub fn questions(&self) -> impl Iterator<Item = (usize, &Question)> {
        self.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.question()?)))
    }

    /// The step that reports are about: one that waits for a person, or else the latest.
    pub fn focus(&self) -> Option<usize> {
        self.questions().map(|(step, _)| step).chain(self.unapproved()).chain(self.current).next()
    }

    /// The sprint that reports are about.
    pub fn result(&self) -> Option<&Sprint> {
        self.steps[self.focus()?].work.as_ref()?.result()
    }

    pub fn judgement(&self) -> Option<&Judgement> {
        self.whole.as_ref().map(|whole| &whole.judgement).or_else(|| self.result()?.judgement.as_ref())
    }

    pub fn verdict(&self) -> Option<Verdict> {
        let last = || Some(self.steps[*self.chain.last()?].checkpoint.as_ref()?.verdict);
        self.judgement().map(Judgement::verdict).or_else(|| self.current.is_none().then(last)?)
    }

    /// The first step that is open, and that waits for nothing which is.
    pub(crate) fn first_ready(&self) -> Option<usize> {
        // How many of the steps before each hold others up. A skipped one does while it would itself be held up.
        let mut open_before = Vec::with_capacity(self.steps.len() + 1);
        open_before.push(0);
        self.steps.iter().enumerate().position(|(at, step)| {
            let is_free = || step.waits.iter().all(|range| open_before[range.start] == open_before[range.end]);
            let is_open = match step.standing() {
                Standing::Done | Standing::Provisional => false,
                Standing::Skipped => !is_free(),
                Standing::Pending | Standing::Started if step.delegation.is_none() && is_free() => return true,
                _ => true,
            };
            open_before.push(open_before[at] + usize::from(is_open));
            false
        })
    }
}

/// Events count steps from 1.
pub fn number(step: usize) -> u32 {
    u32::try_from(step + 1).unwrap_or(u32::MAX)
}
