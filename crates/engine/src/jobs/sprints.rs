//! The jobs that a model does: building, reviewing and replanning.

use std::time::Duration;

use agent::{Brief, Halt, Host, Past, Sprint};
use gate::Workbench;
use model::Profile;
use protocol::text::{clip, some_of};
use protocol::{Event, Message, Mode, Oid, Problem, Role, Survey};
use schedule::{Run, SprintJob};

use super::rooms::{Rooms, Scope};
use super::{Task, Worker, baton};
use crate::inbox::Mail;

const SPRINT: Duration = Duration::from_mins(20);
const VERIFICATION: Duration = Duration::from_mins(10);

/// What a brief borrows, besides the run.
struct Papers {
    past: Vec<Past>,
    images: Vec<Message>,
    survey: Survey,
    diff: String,
    words: Vec<String>,
    memories: Vec<String>,
}

impl Worker<'_> {
    pub(super) async fn build(&mut self, task: Task<'_>, job: SprintJob) -> Result<Event, Halt> {
        let (journal, crew, run) = (self.journal, self.crew, task.run);
        let chat = crew.chats.get(run.model(Role::Builder))?;
        let profile = chat.profile().await;
        let mode = job.mode.unwrap_or(if profile.tools == Some(false) { Mode::Direct } else { Mode::Tools });
        let opener = task.work.sprints.last().is_none_or(|sprint| sprint.number != job.sprint).then(|| {
            let defect = job.defects.first().cloned().map(Box::new);
            Event::SprintStarted { sprint: job.sprint, attempt: job.attempt, mode, defect }
        });
        if opener.is_some() {
            journal.read_inbox(Mail::Steering)?;
            warnings(run, profile, mode).into_iter().try_for_each(|text| journal.note(text))?;
        }
        let papers = self.papers(task, &job.from, opener).await?;
        let Rooms { site, gate, builder, .. } = self.rooms(Scope::Step(task))?;
        enter(builder, &job.from).await?;
        let brief = Brief { attempt: job.attempt, defects: &job.defects, ..papers.brief(task, site.files()) };
        let time = run.spec.options.sprint_seconds.map_or(SPRINT, |seconds| Duration::from_secs(seconds.into()));
        let sprint = Sprint {
            chat: &*chat,
            profile,
            host: journal,
            bench: builder,
            kit: &crew.kit,
            brief: &brief,
            past: &papers.past,
            time,
        };
        let handover = match mode {
            Mode::Tools => sprint.build().await?,
            Mode::Direct => sprint.build_directly(gate).await?,
        };
        // Nothing that the builder left running can change the files after this.
        builder.close().await;
        if builder.may_install() {
            // The candidate must hold the lock file that an install writes. The gate reports one that fails.
            builder.supply_own().await?;
            builder.close().await;
        }
        let candidate = journal.keep(&builder.peek()?, &format!("sprint-{}", job.sprint))?;
        let repo = &journal.engine.repo;
        let (diff, changes) =
            repo::together(|| repo.diff(task.base(), &candidate), || repo.changes(&task.work.base, &candidate));
        let paths: Vec<String> = changes.map_err(Problem::from)?.into_iter().map(|change| change.path).collect();
        let subject = self.style(run)?.subject(&task.step.goal, &handover.report.summary, &paths);
        let baton = Box::new(baton::of(&journal.id, task, job.sprint, &handover, paths, subject));
        let diff = journal.store(diff.map_err(Problem::from)?.as_bytes())?;
        Ok(Event::SprintEnded { sprint: job.sprint, end: handover.end, candidate, diff, baton })
    }

    pub(super) async fn review(&mut self, task: Task<'_>, number: u32, candidate: &Oid) -> Result<Event, Halt> {
        let (journal, crew) = (self.journal, self.crew);
        let chat = crew.chats.get(task.run.model(Role::Reviewer))?;
        let opener = (task.run.speaker != Some(Role::Reviewer)).then_some(Event::ReviewStarted { sprint: number });
        let mut papers = self.papers(task, candidate, opener).await?;
        if task.step.follows_up {
            // Against the snapshot, what it takes away of the run's own work would not show.
            papers.diff = journal.engine.repo.diff(&task.work.base, candidate).map_err(Problem::from)?;
        }
        let Rooms { site, builder: bench, .. } = self.rooms(Scope::Step(task))?;
        enter(bench, candidate).await?;
        let reviewed = task.work.sprints.iter().rfind(|sprint| sprint.number == number);
        let brief = Brief {
            baton: reviewed.and_then(|it| Some(&it.outcome.as_ref()?.baton)),
            ..papers.brief(task, site.files())
        };
        let (profile, judgement) =
            (chat.profile().await, reviewed.and_then(|it| it.judgement.clone()).unwrap_or_default());
        let sprint = Sprint {
            chat: &*chat,
            profile,
            host: journal,
            bench,
            kit: &crew.kit,
            brief: &brief,
            past: &papers.past,
            time: VERIFICATION,
        };
        Ok(Event::Reviewed { sprint: number, review: sprint.review(number, &judgement).await? })
    }

    pub(super) async fn replan(&mut self, task: Task<'_>) -> Result<Event, Halt> {
        let (journal, crew, defects) = (self.journal, self.crew, task.work.defects());
        let chat = crew.chats.get(task.run.model(Role::Planner))?;
        let opener = (task.run.speaker != Some(Role::Planner)).then_some(Event::ReplanStarted);
        let papers = self.papers(task, &task.work.files, opener).await?;
        let Rooms { site, builder: bench, .. } = self.rooms(Scope::Step(task))?;
        enter(bench, &task.work.files).await?;
        let (brief, profile) = (Brief { defects: &defects, ..papers.brief(task, site.files()) }, chat.profile().await);
        let sprint = Sprint {
            chat: &*chat,
            profile,
            host: journal,
            bench,
            kit: &crew.kit,
            brief: &brief,
            past: &papers.past,
            time: VERIFICATION,
        };
        Ok(Event::Replanned(sprint.replan(&task.work.trail()).await?))
    }

    /// Opens a conversation with `opener`, or else takes up the one that is open.
    async fn papers(&self, task: Task<'_>, files: &Oid, opener: Option<Event>) -> Result<Papers, Problem> {
        let (journal, engine) = (self.journal, self.journal.engine);
        let past = match opener {
            Some(opener) => journal.record(opener).map(|()| Vec::new())?,
            None => journal.past()?,
        };
        let has_opened = past.iter().any(|it| matches!(it, Past::Said(_)));
        let mut words = journal.run().guidance.clone();
        words.extend(task.work.answers.iter().filter(|it| !words.contains(it)).cloned().collect::<Vec<_>>());
        Ok(Papers {
            images: task.run.spec.images.as_ref().map(|blob| engine.json(blob)).transpose()?.unwrap_or_default(),
            survey: task.work.survey.clone().unwrap_or_default(),
            diff: if files == task.base() { String::new() } else { engine.repo.diff(task.base(), files)? },
            memories: if has_opened { Vec::new() } else { journal.recall(self.crew, task).await? },
            words,
            past,
        })
    }
}

async fn enter(bench: &mut Workbench, files: &Oid) -> Result<(), Problem> {
    Ok(if bench.is_on(files) { Ok(()) } else { bench.switch(files).await }?)
}

impl Papers {
    fn brief<'a>(&'a self, task: Task<'a>, files: &'a [String]) -> Brief<'a> {
        Brief {
            goal: &task.step.goal,
            setting: setting(task),
            words: self.words.clone(),
            images: &self.images,
            backtrace: task.run.spec.backtrace.as_deref(),
            attempt: 1,
            survey: &self.survey,
            files,
            diff: &self.diff,
            baton: task.work.baton().or(task.run.baton.as_ref()),
            defects: &[],
            reflection: task.work.reflection.as_ref().map(|(_, reflection)| reflection),
            memories: self.memories.clone(),
        }
    }
}

fn setting(Task { run, index, step, .. }: Task<'_>) -> Option<String> {
    let whole = clip(&run.spec.goal.text, 2000);
    if step.follows_up {
        let before = run.chain.iter().map(|step| &run.steps[*step]).filter(|step| step.follows_up);
        let goals = before.fold(whole.into_owned(), |all, step| format!("{all}\n{}", step.goal.text));
        return Some(format!(
            "This adds to a change that is already made, and that must still meet its own goal:\n{goals}"
        ));
    }
    let mut text =
        format!("This is step {} of {}. Do only this step. The whole is for: {whole}", index + 1, run.steps.len());
    text.extend(step.within.iter().map(|goal| format!("\nIt is part of: {goal}")));
    text.extend((!step.paths.is_empty()).then(|| format!("\nIts paths: {}", some_of(&step.paths, 20))));
    run.has_plan.then_some(text)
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
        (mode == Mode::Direct && run.spec.images.is_some())
            .then(|| "direct mode does not show the model your images".into()),
        (mode == Mode::Direct && is_unreviewed)
            .then(|| "a model that cannot call tools cannot review, so the gate alone judges".into()),
    ];
    warnings.into_iter().flatten().collect()
}
