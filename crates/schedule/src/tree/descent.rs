//! What goes down to a child, and what comes back up from it.

use plan::FlatStep;
use protocol::text::headline;
use protocol::{
    Base, Cause, ChildResult, ChildStop, Command, Event, Goal, Inheritance, Intent, Lineage, PlanStep, Question,
    Rework, RunId, RunSpec, Stop, StopReason, Verdict,
};

use crate::commands::obey;
use crate::run::{Run, number};
use crate::step::Step;

const MOST_WITNESSES: usize = 500;

impl Run {
    /// How that child's run starts. `id` is this run's own.
    pub fn child_spec(&self, id: &RunId, name: &str) -> Option<RunSpec> {
        let child = self.child(name)?;
        let step = &self.steps[self.step_of(name)?];
        let assignment = child.assignment.clone();
        let lineage = self.spec.lineage.as_deref();
        let mut within = lineage.map(|it| it.within.clone()).unwrap_or_default();
        within.push(headline(&self.spec.goal.text.replace('\n', " "), 2000));
        within.extend(step.within.iter().cloned());
        let planned = if child.is_helper() {
            within.push(headline(&step.goal.text.replace('\n', " "), 600));
            within.dedup();
            PlanStep { name: name.into(), paths: assignment.paths.clone(), ..PlanStep::default() }
        } else {
            step.as_planned()
        };
        let goal = match &step.advice {
            Some(advice) if !child.is_helper() => {
                Goal { text: format!("{}\n\n{advice}", step.goal.text), ..step.goal.clone() }
            }
            _ => assignment.goal.clone(),
        };
        Some(RunSpec {
            goal,
            base: Base { snapshot: assignment.base.clone(), ..self.spec.base.clone() },
            lineage: Some(Box::new(Lineage {
                root: lineage.map_or(id, |it| &it.root).clone(),
                parent: id.clone(),
                depth: self.depth() + 1,
                assignment,
                within,
                step: planned,
                requirements: self.requirements.clone(),
                spec: self.preparation.spec.clone(),
                baton: self.baton.clone(),
                obligations: self.commitments_in_doubt().obligations,
            })),
            plan: None,
            wish: None,
            conversation: None,
            ..self.spec.clone()
        })
    }

    pub(crate) fn take_part(&mut self, lineage: &Lineage) {
        self.requirements.clone_from(&lineage.requirements);
        self.last_requirement = self.requirements.last().map_or(0, |it| it.number);
        self.preparation.spec.clone_from(&lineage.spec);
        self.baton.clone_from(&lineage.baton);
        let PlanStep { paths, checks, component, details, steps, .. } = lineage.step.clone();
        let whole = FlatStep { paths, component, details, ..FlatStep::new(String::new(), self.spec.goal.clone()) };
        if steps.is_empty() {
            self.build_alone();
            let work = self.steps[0].work.take();
            self.steps[0] = Step { name: lineage.assignment.name.clone(), checks, work, ..whole.into() };
        } else {
            self.divide(&steps, &whole, &checks);
        }
    }

    /// The events that bring it up to date with what a person has told its parent.
    pub fn inheritance(&self, parent: &Self) -> Vec<Event> {
        let terms = |run: &Self, grants| {
            let RunSpec { model, stronger_model, models, options, .. } = &run.spec;
            let model = model.clone();
            let stronger_model = stronger_model.clone();
            Inheritance { model, stronger_model, models: models.clone(), options: options.clone(), grants }
        };
        let mut grants = self.grants.clone();
        grants.inherit(&parent.grants);
        let changed = Some(terms(parent, grants)).filter(|due| *due != terms(self, self.grants.clone()));
        let words = parent.guidance.iter().skip(self.guidance.len()).map(|text| Event::Steered { text: text.clone() });
        let attachments = parent.attachments.iter().skip(self.attachments.len()).cloned().map(Event::Attached);
        changed.map(|it| Event::Inherited(Box::new(it))).into_iter().chain(words).chain(attachments).collect()
    }

    pub(super) fn inherit(&mut self, inheritance: &Inheritance) {
        let Inheritance { model, stronger_model, models, options, grants } = inheritance.clone();
        let spec = &mut self.spec;
        spec.model = model;
        spec.stronger_model = stronger_model;
        spec.models = models;
        spec.options = options;
        self.grants = grants;
    }

    /// One more step, which is judged against the parent's branch as that is now.
    pub(super) fn take_back(&mut self, mend: &Rework) {
        let is_proven = self.verdict() == Some(Verdict::Proven);
        let goal =
            Goal { intent: if is_proven { self.spec.goal.intent } else { Intent::Change }, ..self.spec.goal.clone() };
        let name = format!("mend-{}", self.steps.iter().filter(|step| step.mend.is_some()).count() + 1);
        self.steps.push(Step {
            follows_up: true,
            mend: Some(Box::new(mend.clone())),
            checks: mend.checks.clone(),
            ..Step::new(name, goal)
        });
        self.spec.base.snapshot = mend.base.clone();
        self.stop = None;
        self.whole = None;
    }

    /// What its parent records, once it has stopped so.
    pub fn report(&self, stop: &Stop) -> Option<Event> {
        let child = self.spec.lineage.as_ref()?.assignment.name.clone();
        Some(match self.harvest().filter(|_| stop.reason == StopReason::Achieved) {
            Some(harvest) => Event::ChildFinished { child, harvest: Box::new(harvest) },
            None => Event::ChildStopped { child, standstill: Box::new(self.standstill(stop)) },
        })
    }

    fn witnesses(&self) -> Vec<String> {
        let witnesses = self.judgement().into_iter().flat_map(|judgement| &judgement.witnesses);
        witnesses.take(MOST_WITNESSES).map(|it| it.test.clone()).collect()
    }

    fn harvest(&self) -> Option<ChildResult> {
        let checkpoints = || self.steps.iter().filter_map(|step| step.checkpoint.as_ref());
        let commitments = self.own_commitments();
        let of_whole = self.whole.as_ref().and_then(|whole| whole.approved_by.clone());
        Some(ChildResult {
            commit: self.checkpoint()?.clone(),
            verdict: self.verdict()?,
            attempts: self.attempts,
            witnesses: self.witnesses(),
            checks: self.checks_so_far(),
            waived: commitments.approvals.iter().flat_map(|approval| approval.tests.clone()).collect(),
            approved_by: of_whole.or_else(|| checkpoints().find_map(|it| it.approved_by.clone())),
            open_issues: checkpoints().flat_map(|it| it.open_issues.clone()).collect(),
            baton: self.baton.clone().unwrap_or_default(),
            needs_inspection: (self.has_plan || self.spec.options.pr_per_step) && !self.spec.options.no_review,
            commitments,
        })
    }

    fn standstill(&self, stop: &Stop) -> ChildStop {
        let step = self.focus().filter(|_| self.whole.is_none() && self.awaits().is_none());
        let asked = self.query.as_ref().or_else(|| self.steps[step?].question());
        let question = match (stop.reason, asked) {
            (StopReason::Fault | StopReason::Interrupted | StopReason::BudgetSpent, _) => None,
            (_, Some(question)) => Some(Question { text: stop.message.clone(), ..question.clone() }),
            (StopReason::NeedsApproval, _) => Some(Question::new(Cause::Approval, &stop.message)),
            _ => Some(Question::new(Cause::Stuck, &stop.message)),
        };
        let step = step.map_or(0, number);
        let is_approvable = obey(self, Command::Approve { step, by: String::new() }).is_ok();
        let search = self.set_up_search.as_ref().filter(|_| stop.reason == StopReason::Fault);
        let missing_set_up = search.map(|search| search.missing.clone());
        ChildStop { stop: stop.clone(), question, step, is_approvable, missing_set_up }
    }
}
