//! The jobs that a model does: building, reviewing and replanning.

use std::path::Path;
use std::sync::PoisonError;
use std::time::Duration;

use agent::{AgentSession, Brief, Halt, Host, Inquiry, Past, Team};
use model::Profile;
use protocol::text::{clip, some_of};
use protocol::{Event, Mode, Oid, Problem, Role, SprintEnd};
use schedule::{Run, SprintJob};
use workspace::Workbench;

use super::papers::PromptInputs;
use super::rooms::{Scope, StepWorkspaces};
use super::{Task, Worker, baton};
use crate::inbox::Mail;
use crate::journal::Journal;
use crate::past::Heard;
use crate::seat::AgentContext;
use crate::tree::TeamTools;

const SPRINT: Duration = Duration::from_mins(20);

impl<'a> Worker<'a> {
    pub(super) async fn build(&mut self, task: Task<'_>, job: SprintJob) -> Result<Event, Halt> {
        let journal = self.journal;
        let run = task.run;
        let seat = self.seat(run, Role::Builder, job.sprint).await?;
        let profile = seat.profile;
        let mode = job.mode.unwrap_or(if profile.tools == Some(false) { Mode::Direct } else { Mode::Tools });
        let opener = task.work.sprints.last().is_none_or(|sprint| sprint.number != job.sprint).then(|| {
            let defect = job.defects.first().cloned().map(Box::new);
            Event::SprintStarted { sprint: job.sprint, attempt: job.attempt, mode, defect }
        });
        if opener.is_some() {
            journal.read_inbox(Mail::Steering)?;
            warnings(run, profile, mode).into_iter().try_for_each(|text| journal.note(text))?;
        }
        let (papers, past) = self.papers(task, &job.from, opener).await?;
        let StepWorkspaces { site, gate, builder, .. } = self.rooms(Scope::Step(task))?;
        enter(builder, &job.from).await?;
        let brief = Brief { attempt: job.attempt, defects: &job.defects, ..papers.of_step(task, site.files()) };
        let time = run.spec.options.sprint_seconds.map_or(SPRINT, |seconds| Duration::from_secs(seconds.into()));
        let mates = TeamTools::of(journal, task.index, job.sprint);
        let mut sprint = AgentSession { past: &past, time, ..seat.sprint(builder, &brief, !job.defects.is_empty()) };
        sprint.reach.team = mates.as_ref().map(|it| it as &dyn Team);
        let handover = match mode {
            Mode::Tools => sprint.build().await?,
            Mode::Direct => sprint.build_directly(gate).await?,
        };
        // Nothing that the builder left running can change the files after this.
        builder.close().await;
        if let Some(mates) = mates.filter(|_| matches!(handover.end, SprintEnd::Claimed(_))) {
            mates.round_up(builder).await?;
        }
        if builder.may_install() {
            // The candidate must hold the lock file that an install writes. The gate reports one that fails.
            builder.install_declared().await?;
            builder.close().await;
        }
        // The candidate is formatted before it is stored, so the tree that is judged is the one that is delivered.
        let formatted = gate.format(&confined(journal, task, builder.snapshot().await?)?).await?;
        formatted.notes.into_iter().try_for_each(|text| journal.note(text))?;
        let candidate = journal.keep(&formatted.tree, &format!("sprint-{}", job.sprint))?;
        builder.take_left_out().iter().try_for_each(|left_out| journal.note(left_out.to_string()))?;
        let repo = &journal.engine.repo;
        let (diff, changes) =
            repo::in_parallel(|| repo.diff(task.base(), &candidate), || repo.changes(task.base(), &candidate));
        let paths: Vec<String> = changes.map_err(Problem::from)?.into_iter().map(|change| change.path).collect();
        let subject = self.style(run)?.subject(&task.step.goal, &handover.report.summary, &paths);
        let baton = Box::new(baton::of(&journal.id, task, job.sprint, &handover, paths, subject));
        let diff = journal.store(diff.map_err(Problem::from)?.as_bytes())?;
        Ok(Event::SprintEnded { sprint: job.sprint, end: handover.end, candidate, diff, baton })
    }

    pub(super) async fn review(&mut self, task: Task<'_>, number: u32, candidate: &Oid) -> Result<Event, Halt> {
        let seat = self.seat(task.run, Role::Reviewer, number).await?;
        let opener = (task.run.speaker != Some(Role::Reviewer)).then_some(Event::ReviewStarted { sprint: number });
        let (papers, past) = self.papers(task, candidate, opener).await?;
        let StepWorkspaces { site, builder: bench, .. } = self.rooms(Scope::Step(task))?;
        enter(bench, candidate).await?;
        let reviewed = task.work.sprints.iter().rfind(|sprint| sprint.number == number);
        let brief = Brief {
            baton: reviewed.and_then(|it| Some(&it.outcome.as_ref()?.baton)),
            ..papers.of_step(task, site.files())
        };
        let judgement = reviewed.and_then(|it| it.judgement.clone()).unwrap_or_default();
        let sprint = AgentSession { past: &past, ..seat.sprint(bench, &brief, false) };
        Ok(Event::Reviewed { sprint: number, review: sprint.review(number, &judgement).await? })
    }

    pub(super) async fn replan(&mut self, task: Task<'_>) -> Result<Event, Halt> {
        let defects = task.work.defects();
        let last = task.work.sprints.last().map_or(0, |sprint| sprint.number);
        let seat = self.seat(task.run, Role::Planner, last).await?;
        let opener = (task.run.speaker != Some(Role::Planner)).then_some(Event::ReplanStarted);
        let (papers, past) = self.papers(task, &task.work.files, opener).await?;
        let StepWorkspaces { site, builder: bench, .. } = self.rooms(Scope::Step(task))?;
        enter(bench, &task.work.files).await?;
        let mut findings = task.run.findings.clone();
        if let Some(defect) = defects.first().filter(|_| seat.crew.kit.research.web.can_search()) {
            let mut question =
                format!("What is known to cause this, and what mends it?\n{}", clip(&defect.root_cause_analysis, 1000));
            bench.secrets().hide(&mut question);
            findings = vec![seat.inquire(0, &Inquiry { question, library: None }, bench).await?];
        }
        let brief = Brief { defects: &defects, findings: &findings, ..papers.of_step(task, site.files()) };
        let sprint = AgentSession { past: &past, ..seat.sprint(bench, &brief, true) };
        Ok(Event::Replanned(sprint.replan(&task.work.trail()).await?))
    }

    /// For the step's own agent, in or after that sprint.
    async fn seat(&self, run: &Run, role: Role, sprint: u32) -> Result<AgentContext<'a>, Problem> {
        let seat = AgentContext::new(self.journal.engine, self.crew, run.model(role), self.journal).await?;
        Ok(AgentContext { run: Some((self.journal, format!("sprint-{sprint}-{}", role.name()))), ..seat })
    }

    /// Opens a conversation with `opener`, or else takes up the one that is open.
    async fn papers(
        &self,
        task: Task<'_>,
        files: &Oid,
        opener: Option<Event>,
    ) -> Result<(PromptInputs, Vec<Past>), Problem> {
        let journal = self.journal;
        let engine = self.journal.engine;
        let past = match opener {
            Some(opener) => journal.record(opener).map(|()| Vec::new())?,
            None => journal.past()?,
        };
        let has_opened = past.iter().any(|it| matches!(it, Past::Said(_)));
        let mut papers = PromptInputs::of(journal)?;
        *journal.heard.lock().unwrap_or_else(PoisonError::into_inner) = Heard::of(&journal.run());
        let answers: Vec<_> = task.work.answers.iter().filter(|it| !papers.words.contains(it)).cloned().collect();
        papers.words.extend(answers);
        papers.survey = task.work.survey.clone().unwrap_or_default();
        // A follow-up such as "tidy this up" is about the change so far, so its builder is shown all of that.
        let shows_all = task.step.follows_up && journal.run().speaker == Some(Role::Builder);
        let since = if shows_all { &task.run.spec.base.snapshot } else { task.base() };
        papers.diff = if files == since { String::new() } else { engine.repo.diff(since, files)? };
        papers.memories = if has_opened { Vec::new() } else { journal.recall(self.crew, task).await? };
        Ok((papers, past))
    }
}

/// For a worker in place, its base plus the paths that it holds.
fn confined(journal: &Journal<'_>, task: Task<'_>, tree: Oid) -> Result<Oid, Problem> {
    let (repo, Some(held)) = (&journal.engine.repo, task.confines()) else { return Ok(tree) };
    let changed = repo.changes(task.base(), &tree)?.into_iter().map(|change| change.path);
    let (own, others): (Vec<_>, Vec<_>) =
        changed.partition(|path| held.iter().any(|it| Path::new(path).starts_with(it)));
    if others.is_empty() {
        return Ok(tree);
    }
    journal.note(format!(
        "{} changed files that it does not hold, which are left out: {}",
        task.step.name,
        some_of(&others, 5)
    ))?;
    Ok(repo.graft(task.base(), &tree, &own)?)
}

async fn enter(bench: &mut Workbench, files: &Oid) -> Result<(), Problem> {
    Ok(if bench.is_on(files) { Ok(()) } else { bench.switch(files).await }?)
}

/// What a person should know of the model that is about to build.
fn warnings(run: &Run, profile: Profile, mode: Mode) -> Vec<String> {
    let name = &run.model(Role::Builder).name;
    let small = profile.context.zip(profile.advice()).filter(|_| mode == Mode::Tools);
    let is_unreviewed = !run.spec.options.no_review && !run.spec.models.contains_key(&Role::Reviewer);
    let warnings = [
        (*run.model(Role::Builder) != run.spec.model).then(|| format!("the step keeps failing, so {name} takes over")),
        small.map(|(tokens, how)| {
            format!("{name} is loaded with only {tokens} tokens of context, so prompts are cut short. {how}")
        }),
        (mode == Mode::Direct && (run.spec.images.is_some() || !run.attachments.is_empty()))
            .then(|| "direct mode does not show the model your images or attachments".into()),
        (mode == Mode::Direct && is_unreviewed)
            .then(|| "a model that cannot call tools cannot review, so the gate alone judges".into()),
    ];
    warnings.into_iter().flatten().collect()
}
