//! How the events of a tree change a node.

use protocol::text::{clip, headline, some_of};
use protocol::{
    Assignment, Cause, ChildStop, Command, Defect, ErrorType, Event, Grant, Oid, Opinion, Request, Review, Rework,
    Severity, StopReason,
};

use super::{Child, Delegation, Phase};
use crate::run::Run;
use crate::step::{Checkpoint, Spent};
use crate::tracking::is_named;

/// After so many returns, a person is asked.
const MOST_CLASHES: u32 = 5;
const MOST_VETOES: u32 = 2;

impl Run {
    /// `None` if it is no event of a tree, or is about a child that the run does not have.
    pub(crate) fn apply_to_tree(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Spawned(assignment) => self.spawn(assignment)?,
            Event::Inherited(inheritance) => self.inherit(inheritance),
            Event::Returned(mend) => self.take_back(mend),
            Event::Told { child, .. } => self.enter(self.place(child)?, Phase::Running),
            Event::Enlisted { .. } => self.spawned += 1,
            Event::Charged { child, usage, cost, is_of_builder } => {
                self.spend(*usage, *cost);
                self.change_spent(self.place(child)?, |spent| spent.add(*usage, *cost));
                if *is_of_builder && self.is_tree {
                    self.heard = self.guidance.len();
                }
            }
            Event::ChildFinished { child, harvest } => {
                let at = self.place(child)?;
                let before = self.children[at].harvest.replace(harvest.clone()).map_or(0, |it| it.attempts);
                self.attempts += harvest.attempts.saturating_sub(before);
                self.enter(at, if harvest.needs_inspection { Phase::Finished } else { Phase::Queued });
            }
            Event::ChildStopped { child, standstill } => self.halt(self.place(child)?, standstill),
            Event::ChildCancelled { child } => {
                self.give_up_on(self.place(child)?, Phase::Cancelled, "a person cancelled it");
            }
            Event::Inspected { child, review } => self.inspect(self.place(child)?, review)?,
            Event::Merged { child, commit } => self.merge(self.place(child)?, commit)?,
            Event::BatchFailed { children, .. } => {
                for child in self.children.iter_mut().filter(|it| children.contains(&it.assignment.name)) {
                    child.batch_limit = Some(children.len().div_ceil(2));
                }
            }
            Event::Clashed { child, mend } => self.clash(self.place(child)?, mend),
            Event::Gathered { files, conflicts } => {
                let work = self.steps[self.current?].work.as_mut()?;
                work.files = files.clone();
                work.conflicts.extend_from_slice(conflicts);
            }
            Event::MessageReceived { from, text } => {
                self.mail.push(format!("From {from}:\n{text}"));
                self.messages += 1;
            }
            Event::MailRead { count } => self.mail_shown = (*count).min(self.mail.len()),
            _ => return None,
        }
        Some(())
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.children.iter().rposition(|child| child.name() == name)
    }

    fn spawn(&mut self, assignment: &Assignment) -> Option<()> {
        let index = self.index(assignment.step)?;
        let at = self.children.len();
        if assignment.call.is_some() {
            self.steps[index].work.as_mut()?.helpers.push(at);
            self.spawned += 1;
        } else {
            self.steps[index].delegation = Some(Delegation { child: at, question: None });
            self.whole = None;
        }
        self.children.push(Child {
            assignment: assignment.clone(),
            step: self.steps[index].name.clone(),
            phase: Phase::Running,
            harvest: None,
            spent: Spent::default(),
            base: assignment.base.clone(),
            clashes: 0,
            vetoes: 0,
            batch_limit: None,
            since: self.merged.len(),
        });
        Some(())
    }

    /// The only way in which a phase changes, so that a step's question is always its child's.
    fn enter(&mut self, at: usize, phase: Phase) {
        self.children[at].phase = phase;
        let question = self.children[at].question();
        if let Some(delegation) =
            self.steps.iter_mut().filter_map(|it| it.delegation.as_mut()).find(|it| it.child == at)
        {
            delegation.question = question;
        }
    }

    fn change_spent(&mut self, at: usize, change: impl Fn(&mut Spent)) {
        change(&mut self.children[at].spent);
        if let Some(step) = self.steps.iter_mut().find(|it| it.delegation.as_ref().is_some_and(|it| it.child == at)) {
            change(&mut step.spent);
        }
    }

    pub(crate) fn pass_time_in_children(&mut self, millis: u64) {
        if self.children.is_empty() {
            return;
        }
        self.children.iter_mut().filter(|child| child.is_busy()).for_each(|child| child.spent.millis += millis);
        let is_busy = |it: &Delegation| self.children[it.child].is_busy();
        let steps = self.steps.iter_mut().filter(|step| step.delegation.as_ref().is_some_and(is_busy));
        steps.for_each(|step| step.spent.millis += millis);
    }

    /// A helper's failure is for its lead to deal with. Only what no agent can give goes to a person.
    fn halt(&mut self, at: usize, standstill: &ChildStop) {
        let is_failure = standstill.question.as_ref().is_some_and(|question| question.request.is_none());
        if is_failure && self.children[at].is_helper() {
            self.give_up_on(at, Phase::Dropped, &standstill.stop.message);
        } else if standstill.stop.reason == StopReason::Cancelled {
            self.skip(at);
        } else {
            self.enter(at, Phase::Stopped(Box::new(standstill.clone())));
            if let Some(missing) = &standstill.missing_set_up {
                self.miss_set_up(missing);
            }
        }
    }

    fn give_up_on(&mut self, at: usize, phase: Phase, why: &str) {
        let child = &self.children[at];
        if child.is_helper() {
            self.mail.push(format!("{} failed, and nothing of it is merged: {}", child.name(), clip(why, 2000)));
        }
        self.enter(at, if child.is_helper() { Phase::Dropped } else { phase });
    }

    fn skip(&mut self, at: usize) {
        if let Some(step) = self.step_of(self.children[at].name()) {
            self.dismiss(step);
            self.steps[step].is_skipped = true;
        }
    }

    /// Nothing more comes of the step's children, and it can be started afresh.
    pub(crate) fn dismiss(&mut self, step: usize) {
        let step = &mut self.steps[step];
        let helpers = step.work.iter().flat_map(|work| work.helpers.clone());
        for at in helpers.chain(step.delegation.take().map(|it| it.child)) {
            if self.children[at].phase != Phase::Merged {
                self.children[at].phase = Phase::Dropped;
            }
        }
    }

    fn inspect(&mut self, at: usize, review: &Review) -> Option<()> {
        let child = &mut self.children[at];
        let harvest = child.harvest.as_mut()?;
        let (minor, grave): (Vec<_>, Vec<_>) =
            review.defects.iter().partition(|it| it.defect_severity == Severity::Minor);
        if matches!(review.opinion, Opinion::NoObjection | Opinion::NotRun) {
            harvest.open_issues.extend(minor.into_iter().map(ToString::to_string));
            harvest.needs_inspection = false;
            self.enter(at, Phase::Queued);
            return Some(());
        }
        let mut defect = grave.first().copied().cloned().unwrap_or_else(|| Defect {
            defect_id: "I1".into(),
            defect_severity: Severity::Major,
            defect_location: String::new(),
            error_type: ErrorType::Unfinished,
            root_cause_analysis: format!("it gave no verdict: {}", review.summary),
            remediation_steps: Vec::new(),
            repro_script: String::new(),
        });
        defect.root_cause_analysis.extend(grave.iter().skip(1).map(|it| format!("\n{it}")));
        let mend = Box::new(Rework {
            defect,
            base: child.base.clone(),
            files: harvest.commit.clone(),
            conflicts: Vec::new(),
            checks: Vec::new(),
            obligations: Vec::new(),
        });
        child.vetoes += 1;
        let may_return = review.opinion == Opinion::Veto && child.vetoes <= MOST_VETOES;
        self.send_back(at, mend, may_return);
        Some(())
    }

    fn clash(&mut self, at: usize, mend: &Rework) {
        if self.children.iter().enumerate().any(|(other, child)| other != at && child.is_mending()) {
            return self.enter(at, Phase::Deferred);
        }
        let child = &mut self.children[at];
        child.clashes += 1;
        child.batch_limit = None;
        child.base = mend.base.clone();
        child.since = self.merged.len();
        self.send_back(at, Box::new(mend.clone()), self.children[at].clashes <= MOST_CLASHES);
    }

    fn send_back(&mut self, at: usize, mend: Box<Rework>, may_return: bool) {
        if may_return {
            self.enter(at, Phase::Due(Command::Mend(mend)));
        } else {
            let why = mend.defect.to_string();
            self.give_up_on(at, Phase::Refused(mend), &why);
        }
    }

    fn merge(&mut self, at: usize, commit: &Oid) -> Option<()> {
        let index = self.step_of(self.children[at].name())?;
        self.enter(at, Phase::Merged);
        self.merged.push(at);
        let child = &mut self.children[at];
        let step = &mut self.steps[index];
        let name = &child.assignment.name;
        let harvest = child.harvest.as_mut()?;
        let witnesses = std::mem::take(&mut harvest.witnesses);
        let synopsis = &harvest.baton.state_synopsis;
        let commitments = std::mem::take(&mut harvest.commitments);
        if let Some(work) = &mut step.work {
            work.folded = Some(commit.clone());
            work.of_helpers.extend(&commitments);
            let said = headline(&synopsis.achieved, 600);
            let files = some_of(&synopsis.key_files, 10);
            self.mail.push(format!("{name} is done and merged ({}), in {files}. It said: {said}", harvest.verdict));
            return Some(());
        }
        let is_planned = |id: &String| step.details.tests.iter().any(|test| is_named(id, &test.name));
        step.checkpoint = Some(Checkpoint {
            commit: commit.clone(),
            verdict: harvest.verdict,
            attempts: harvest.attempts,
            approved_by: harvest.approved_by.clone(),
            commitments,
            open_issues: harvest.open_issues.clone(),
            witnesses: witnesses.into_iter().filter(is_planned).take(100).collect(),
            changed: if step.paths.is_empty() { Vec::new() } else { synopsis.key_files.clone() },
        });
        step.checks = std::mem::take(&mut harvest.checks);
        self.baton = Some(harvest.baton.clone());
        self.chain.push(index);
        self.refusal = None;
        Some(())
    }

    /// A person's answer to the question of the child that does that step.
    pub(crate) fn answer_child(&mut self, step: usize, text: &str, is_skip: bool) -> Option<()> {
        let at = self.steps[step].delegation.as_ref()?.child;
        let text = text.to_owned();
        let command = match self.children[at].phase.clone() {
            Phase::Stopped(it) if it.step > 0 && !self.steps[step].parts.is_empty() => {
                Command::Answer { step: it.step, text, by: "a person".into() }
            }
            _ if is_skip => {
                self.skip(at);
                return Some(());
            }
            Phase::Stopped(it) if it.step > 0 || it.question.as_ref().is_some_and(|it| it.cause == Cause::Scope) => {
                Command::Answer { step: it.step, text, by: "a person".into() }
            }
            Phase::Stopped(_) => Command::Steer { text },
            Phase::Refused(mut mend) => {
                mend.defect.remediation_steps.push(format!("A person says: {text}"));
                Command::Mend(mend)
            }
            _ => {
                self.dismiss(step);
                self.steps[step].advice = Some(format!("A person adds: {text}"));
                return Some(());
            }
        };
        self.enter(at, Phase::Due(command));
        Some(())
    }

    pub(crate) fn approve_child(&mut self, step: usize, by: &str) -> Option<()> {
        let at = self.steps[step].delegation.as_ref()?.child;
        let child = &mut self.children[at];
        let phase = match child.standstill() {
            Some(standstill) => Phase::Due(Command::Approve { step: standstill.step, by: by.into() }),
            None => {
                let harvest = child.harvest.as_mut()?;
                harvest.approved_by = Some(by.into());
                harvest.needs_inspection = false;
                Phase::Queued
            }
        };
        self.enter(at, phase);
        Some(())
    }

    /// The answer goes to the step's own child. Leave for the whole run also serves all others that wait for it.
    pub(crate) fn pass_on_grant(&mut self, step: usize, request: &Request, grant: Grant, text: &str) {
        let mut is_given = false;
        for at in 0..self.children.len() {
            let child = &self.children[at];
            let Some((waiting, asked)) =
                child.standstill().and_then(|it| Some((it.step, it.question.as_ref()?.request.as_ref()?)))
            else {
                continue;
            };
            let is_own = !is_given && asked == request && self.step_of(child.name()) == Some(step);
            let is_covered = (asked.permission, &asked.subject) == (request.permission, &request.subject);
            if is_own || (is_covered && matches!(grant, Grant::Run | Grant::Always)) {
                is_given |= is_own;
                self.enter(at, Phase::Due(Command::Answer { step: waiting, text: text.into(), by: "a person".into() }));
            }
        }
    }

    /// As with a run's own steps, those that wait for a person are tried again only if the run had stopped for that.
    pub(crate) fn resume_children(&mut self, was_asking: bool, has_new_grants: bool) {
        for at in 0..self.children.len() {
            let is_due = self.children[at].standstill().is_some_and(|it| {
                it.question.as_ref().is_none_or(|question| was_asking || (has_new_grants && question.request.is_some()))
            });
            if is_due {
                self.enter(at, Phase::Due(Command::Resume));
            }
        }
    }
}
