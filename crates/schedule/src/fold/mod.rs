//! The one fold: how each event changes a run.
//!
//! An event that contradicts the state is a [`Misfit`]. Some events can be overtaken by a person's command, or be sent
//! twice after a crash. Those fit, and the code that ignores them says why they can come late.

mod children;
mod person;
mod preparation;
mod publication;
mod revision;
mod set_up;
mod step;

use protocol::{BilledFor, Event, Finding, Grants, Record, Role, RunSpec, Target, Usage, Usd};

pub use self::revision::revision_diff;
use crate::budget::DEFAULT_CAP;
use crate::misfit::Misfit;
use crate::state::{
    Children, FinalGate, Guidance, Mailbox, Pending, Pooling, Preparation, Publication, Requirements, Run, Spend, Steps,
};

const MAX_FINDINGS: usize = 4;
/// A longer silence is a driver that was killed, or a machine that slept.
const MAX_SILENCE_MILLIS: u64 = 60 * 60 * 1000;

/// Differs between builds that might fold the same events to another state, so a stored state is never stale.
pub const FOLD_ID: u32 = match u32::from_str_radix(env!("FOLD_ID"), 10) {
    Ok(hash) => hash,
    Err(_) => panic!("build.rs gives a number"),
};

impl Run {
    pub fn new(mut spec: RunSpec) -> Self {
        let plan = spec.plan.take();
        let mut grants = Grants::default();
        grants.allow(&spec.options.allow);
        let mut run = Self {
            preparation: Preparation::of(spec.request.as_ref()),
            spec,
            stop: None,
            requirements: Requirements::default(),
            steps: Steps::default(),
            children: Children::default(),
            final_gate: FinalGate::default(),
            pending: Pending::default(),
            guidance: Guidance::default(),
            mailbox: Mailbox::default(),
            spend: Spend::default(),
            publication: Publication::default(),
            pooling: Pooling::default(),
            grants,
            set_up_search: None,
            agent_round: 0,
            speaker: None,
            attachments: Vec::new(),
            findings: Vec::new(),
            applied: None,
            conflicts: Vec::new(),
            notes: Vec::new(),
            models_without_tools: Vec::new(),
        };
        preparation::first_steps(&mut run, plan.as_ref());
        run
    }

    /// Folds in the next record. After an error, only the time has moved on.
    pub fn apply(&mut self, record: &Record) -> Result<(), Misfit> {
        pass_time(self, record);
        // The first record is the one that the run was made from.
        if record.seq == 1 && matches!(record.event, Event::RunStarted(_)) {
            return Ok(());
        }
        fold(self, record.agent.as_deref(), &record.event)
    }

    /// Applies a record that can no longer be refused. A misfit must not make the run unreadable, so it becomes a note.
    pub fn apply_stored(&mut self, record: &Record) {
        if let Err(misfit) = self.apply(record) {
            self.notes.push(format!("event {} of the run's log was left out, because {misfit}", record.seq));
        }
    }

    /// Says whether the events may be stored, in that order. `agent` is what their records would have.
    pub fn check(&self, agent: Option<&str>, events: &[Event]) -> Result<(), Misfit> {
        if events.iter().all(always_fits) { Ok(()) } else { self.with_events(agent, events).map(drop) }
    }

    /// The state that events which are not stored would lead to, if no time passed.
    pub fn with_events(&self, agent: Option<&str>, events: &[Event]) -> Result<Self, Misfit> {
        let mut run = self.clone();
        for event in events {
            fold(&mut run, agent, event)?;
        }
        Ok(run)
    }
}

/// These events are most of a log, so checking them must not copy the state.
fn always_fits(event: &Event) -> bool {
    matches!(
        event,
        Event::Prompted { .. }
            | Event::ModelReplied { .. }
            | Event::Billed { .. }
            | Event::Charged { .. }
            | Event::ToolStarted { .. }
            | Event::ToolFinished { .. }
            | Event::Placed(_)
            | Event::Noted { .. }
    )
}

fn fold(run: &mut Run, agent: Option<&str>, event: &Event) -> Result<(), Misfit> {
    match (agent, event) {
        // The conversation of an agent beside the steps only takes from the budget.
        (Some(_), Event::ModelReplied { usage, cost, .. }) => charge(run, *usage, *cost),
        (Some(_), Event::Prompted { .. } | Event::ToolStarted { .. } | Event::ToolFinished { .. }) => {}
        _ => dispatch(run, event)?,
    }
    if !run.children.is_empty() && !always_fits(event) {
        run.steps.copy_questions(&run.children);
    }
    Ok(())
}

/// Each handler finds what its event is about before it changes anything.
#[expect(clippy::too_many_lines, reason = "one arm for each event, so that a new event cannot be forgotten")]
fn dispatch(run: &mut Run, event: &Event) -> Result<(), Misfit> {
    match event {
        Event::RunStarted(_) => return Err(Misfit::AlreadyStarted),
        // These are stored only to be shown, or to take a conversation up again.
        Event::AgentStarted { .. }
        | Event::CandidateTried { .. }
        | Event::TestTried { .. }
        | Event::MessageSent { .. } => {}
        Event::Noted { text } => run.notes.push(text.clone()),
        Event::PreferenceKept { text } => run.guidance.keep_preference(text),
        Event::Attached(attachment) => run.attachments.push(attachment.clone()),
        Event::Researched(finding) => add_finding(run, finding),
        Event::Placed(placement) => {
            run.pooling.placements.insert(placement.lane.clone(), placement.clone());
        }
        // A second stop replaces the first, as when a run that waits is cancelled.
        Event::Stopped(stop) => {
            run.stop = Some(stop.clone());
            run.pooling.placements.clear();
        }

        Event::Prompted { .. } => run.guidance.mark_in_prompt(),
        Event::ModelReplied { usage, cost, .. } => reply(run, *usage, *cost),
        Event::Billed { reason, usage, cost } => bill(run, *reason, *usage, *cost),
        Event::FoundPaid { model } => {
            run.spend.mark_paid(model);
            run.spec.options.max_cost.get_or_insert(DEFAULT_CAP);
        }

        Event::Dispatched { kind, intent } => preparation::dispatch(run, *kind, *intent),
        Event::Routed { components, is_guess, .. } => preparation::route(run, components, *is_guess),
        Event::Replied { text } => preparation::reply(run, text),
        Event::SpecDrafted { text, by, .. } => preparation::draft_spec(run, text, by.is_some()),
        Event::PartPlanned(part) => run.preparation.parts.push(part.clone()),
        Event::PlanProposed { plan, by } => preparation::propose_plan(run, plan, by.is_some()),
        Event::Revised(revision) => revision::revise(run, revision)?,

        Event::SetUpMissing(missing) => set_up::miss(run, missing),
        Event::SetUpProposed(proposal) => set_up::propose(run, proposal)?,
        Event::SetUpNotFound { reason } => set_up::fail(run, reason)?,
        Event::SetUpKept { set_up } => set_up::keep(run, set_up),
        Event::SetUpWaived => set_up::waive(run),

        Event::StepStarted { step, base, .. } => step::start(run, *step, base)?,
        Event::Surveyed(survey) => run.steps.current_work_mut()?.survey = Some(survey.clone()),
        Event::SprintStarted { sprint, mode, .. } => step::start_sprint(run, *sprint, *mode)?,
        Event::ToolStarted { granted, .. } => step::start_tool(run, granted.as_ref()),
        Event::ToolFinished { work, .. } => step::finish_tool(run, work.as_ref()),
        Event::SprintEnded { sprint, end, candidate, diff, baton } => {
            step::end_sprint(run, *sprint, end, candidate, diff, baton)?;
        }
        Event::Judged { sprint, judgement, evidence, .. } => {
            run.steps.judge(*sprint, judgement, evidence.as_ref())?;
            if judgement.quick && !run.spec.options.quick {
                run.final_gate.set_follows_selection(true);
            }
        }
        Event::ReviewStarted { .. } => step::open_conversation(run, Role::Reviewer)?,
        Event::Reviewed { sprint, review } => {
            run.steps.current_work_mut()?.add_review(*sprint, review)?;
            run.speaker = None;
        }
        Event::ReplanStarted => step::open_conversation(run, Role::Planner)?,
        Event::Replanned(reflection) => {
            run.steps.replan_current(reflection)?;
            run.speaker = None;
        }
        Event::PostMortem { step, .. } => run.steps.work_mut(run.steps.index_of(*step)?)?.has_post_mortem = true,
        Event::Provisional { step, .. } => step::settle(run, run.steps.index_of(*step)?)?,
        Event::Checkpointed { step, commit, .. } => step::checkpoint(run, *step, commit)?,
        Event::RunJudged { judgement, evidence, verdict } => {
            step::judge_run(run, *verdict, judgement, evidence.as_ref());
        }
        Event::RunProven { .. } => run.final_gate.mark_proven()?,

        Event::Asked { step: Target::Run, question, .. } => preparation::ask(run, question),
        Event::Asked { step: Target::Step(step), question, .. } => {
            run.steps.work_mut(*step)?.question = Some(question.clone());
        }
        Event::Answered { step: Target::Run, text, by, .. } => person::answer_run(run, text, by),
        Event::Answered { step: Target::Step(step), text, grant: Some(grant), .. } => {
            person::answer_permission(run, *step, *grant, text)?;
        }
        Event::Answered { step: Target::Step(step), text, .. } => person::answer_step(run, *step, text)?,
        Event::Approved { step: Target::Run, by, is_automatic } => person::approve_run(run, by, *is_automatic)?,
        Event::Approved { step: Target::Step(step), by, .. } => person::approve_step(run, *step, by)?,
        Event::Resumed { model, max_tokens, max_cost, allow } => {
            person::resume(run, model.as_ref(), *max_tokens, *max_cost, allow);
        }
        Event::Adjusted(adjustment) => person::adjust(run, adjustment),
        Event::Pooled { pool } => person::move_to_pool(run, pool.as_ref()),
        Event::Steered { text } => run.guidance.add(text),
        Event::Continued { text } => {
            step::follow_up(run, text);
        }
        Event::Rewound { step, .. } => person::rewind(run, *step)?,
        Event::Applied { conflicts, .. } => person::apply_to_files(run, conflicts),
        Event::Undone { conflicts, .. } => {
            run.applied = None;
            run.conflicts.clone_from(conflicts);
        }

        Event::Spawned(assignment) => children::spawn(run, assignment)?,
        Event::HelperSpawned { .. } => run.children.count_helper(),
        Event::Charged { child, usage, cost, is_of_builder, guidance_read } => {
            children::charge(run, child, *usage, *cost);
            if *is_of_builder {
                children::mark_guidance_read(run, *guidance_read);
            }
        }
        Event::Told { child, .. } => children::tell(run, child)?,
        Event::ChildFinished { child, result } => children::finish(run, child, result)?,
        Event::ChildStopped { child, report } => children::stop(run, child, report)?,
        Event::ChildCancelled { child } => children::cancel(run, child)?,
        Event::ChildReviewed { child, review } => children::review(run, child, review)?,
        Event::Merged { child, commit } => children::merge(run, child, commit)?,
        Event::BatchFailed { children, .. } => children::fail_batch(run, children)?,
        Event::MergeRefused { child, rework } => children::refuse_merge(run, child, rework)?,
        Event::HelpersMerged { files, conflicts } => {
            let work = run.steps.current_work_mut()?;
            work.files = files.clone();
            work.conflicts.extend_from_slice(conflicts);
        }
        Event::Inherited(inheritance) => children::inherit(run, inheritance),
        Event::ReworkReceived(rework) => children::receive_rework(run, rework),
        Event::MessageReceived { from, text } => run.mailbox.add_message(from, text),
        Event::MailRead { count } => run.mailbox.show(*count),

        Event::Replayed(replay) => run.publication.add_replay(replay),
        Event::Published(pull) => run.publication.set_pull(pull),
        Event::FeedbackTaken(feedback) => publication::take_feedback(run, feedback),
        Event::FeedbackDeclined { reason } => publication::decline_feedback(run, reason)?,
        Event::FeedbackAnswered => run.publication.close_feedback(),
        Event::IssueFiled { name, url } => run.publication.add_issue(name, url),
    }
    Ok(())
}

/// The time since the record before goes to the run, and to the steps and children that are under way.
fn pass_time(run: &mut Run, record: &Record) {
    let millis = run.spend.advance_clock(record.at);
    let is_from_new_driver = matches!(record.event, Event::Resumed { .. } | Event::Adjusted(_) | Event::Pooled { .. });
    if run.stop.is_none() && !is_from_new_driver && millis < MAX_SILENCE_MILLIS {
        run.steps.pass_time(millis, &run.children);
        run.children.pass_time(millis);
        run.spend.pass_time(millis);
    }
}

/// A charge fits even after a stop, because a call that was cut off is billed by the next driver.
fn charge(run: &mut Run, usage: Usage, cost: Option<Usd>) {
    run.spend.add(usage, cost);
    run.steps.charge(usage, cost);
}

fn reply(run: &mut Run, usage: Usage, cost: Option<Usd>) {
    charge(run, usage, cost);
    run.spend.mark_whole_reply();
    if run.speaker == Some(Role::Builder) {
        run.guidance.mark_read_by_builder(run.guidance.in_prompt());
    }
}

fn bill(run: &mut Run, reason: BilledFor, usage: Usage, cost: Usd) {
    charge(run, usage, Some(cost));
    if reason == BilledFor::CutReply {
        run.spend.mark_cut_reply(usage.output_tokens);
    }
}

fn add_finding(run: &mut Run, finding: &Finding) {
    run.findings.retain(|earlier| earlier.question != finding.question);
    run.findings.push(finding.clone());
    run.findings.drain(..run.findings.len().saturating_sub(MAX_FINDINGS));
}

/// Nothing more comes of the step's children, and the step can be started afresh.
fn dismiss_children(run: &mut Run, step: usize) {
    let children = run.steps.detach_children(step);
    run.children.drop_unmerged(&children);
}
