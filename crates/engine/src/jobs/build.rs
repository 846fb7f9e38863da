//! A sprint: the builder works on the step, and what it leaves becomes the candidate.

use std::path::Path;
use std::time::Duration;

use agent::roles::builder::{self, Handover};
use agent::{Access, AgentSession, Brief, Halt, Judge, JudgementFuture, Team};
use gate::Gate;
use model::Profile;
use protocol::text::some_of;
use protocol::{Event, Mode, Oid, Problem, Role, SprintEnd};
use schedule::{Run, SprintJob};
use tokio::sync::Mutex;
use workspace::Workbench;

use super::baton;
use super::context::JobContext;
use super::review::NO_TOOLS;
use super::scope::Scope;
use super::step_agent::StepAgent;
use super::step_cache::{StepWorkspaces, WorkspacesGuard};
use super::team::TeamTools;
use crate::sync::blocking;
use crate::task::Task;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_mins(20);

pub(super) async fn build(context: &JobContext<'_>, task: Task<'_>, job: &SprintJob) -> Result<Event, Halt> {
    let step_agent = StepAgent::new(context, Role::Builder);
    let agent = step_agent.connect(job.sprint).await?;
    let mode = job.mode.unwrap_or(if agent.lacks_tools() { Mode::Direct } else { Mode::Tools });
    let mut opener = None;
    if task.work.sprints.last().is_none_or(|sprint| sprint.number != job.sprint) {
        context.store.read_steering()?;
        for warning in warnings(task.run, agent.profile(), mode) {
            context.store.note(warning)?;
        }
        let defect = job.defects.first().cloned().map(Box::new);
        opener = Some(Event::SprintStarted { sprint: job.sprint, attempt: job.attempt, mode, defect });
    }
    let (inputs, past) = step_agent.open_conversation(task, &job.from, opener).await?;
    let mut workspaces = context.workspaces(Scope::Step(task)).await?.with_builder_on(&job.from).await?;
    let StepWorkspaces { project, gate, builder, .. } = &mut *workspaces;
    let brief = Brief { attempt: job.attempt, defects: &job.defects, ..inputs.brief_of_step(task, project.files()) };
    let seconds = task.run.spec.options.sprint_seconds;
    let time = seconds.map_or(DEFAULT_TIME_LIMIT, |seconds| Duration::from_secs(seconds.into()));
    let team = TeamTools::of(context, &step_agent.host, job);
    let mut session =
        AgentSession { history: &past, time_limit: time, ..agent.session(builder, &brief, !job.defects.is_empty()) };
    session.access.team = team.as_ref().map(|team| team as &dyn Team);
    let handover = match mode {
        Mode::Tools => {
            let judge = StepJudge { context, task, gate: Mutex::new(gate) };
            builder::build(AgentSession { access: Access { judge: Some(&judge), ..session.access }, ..session }).await?
        }
        Mode::Direct => builder::build_directly(session, gate).await?,
    };
    // Nothing that the builder left running can change the files after this.
    builder.close().await;
    if let Some(team) = team.filter(|_| matches!(handover.end, SprintEnd::Claimed(_))) {
        team.wait_and_gather(builder).await?;
    }
    let candidate = store_candidate(context, task, job.sprint, workspaces).await?;
    Ok(sprint_ended(context, task, job.sprint, handover, candidate).await?)
}

/// The step's own gate, which remembers what it found for when the same files are handed in.
struct StepJudge<'a> {
    context: &'a JobContext<'a>,
    task: Task<'a>,
    gate: Mutex<&'a mut Gate>,
}

impl Judge for StepJudge<'_> {
    fn judge<'a>(&'a self, bench: &'a mut Workbench) -> JudgementFuture<'a> {
        Box::pin(async move {
            let tree = within_allowed_paths(self.context, self.task, bench.snapshot().await?)?;
            let mut gate = self.gate.lock().await;
            let judgement = Box::pin(gate.preview(&tree)).await;
            gate.rest().await;
            Ok(judgement?)
        })
    }
}

async fn store_candidate(
    context: &JobContext<'_>,
    task: Task<'_>,
    sprint: u32,
    mut workspaces: WorkspacesGuard,
) -> Result<Oid, Problem> {
    if workspaces.builder.may_install() {
        // The candidate must hold the lock file that an install writes. The gate reports an install that fails.
        workspaces.builder.install_declared().await?;
        workspaces.builder.close().await;
    }
    let (mut workspaces, tree) = workspaces.snapshot_builder().await?;
    // The candidate is formatted before it is stored, so the tree that is judged is the one that is delivered.
    let formatted = workspaces.gate.format(&within_allowed_paths(context, task, tree)?).await?;
    for note in formatted.notes {
        context.store.note(note)?;
    }
    let candidate = context.store.commit_work(&formatted.tree, &format!("sprint-{sprint}"))?;
    for left_out in workspaces.builder.take_left_out() {
        context.store.note(left_out.to_string())?;
    }
    Ok(candidate)
}

async fn sprint_ended(
    context: &JobContext<'_>,
    task: Task<'_>,
    sprint: u32,
    handover: Handover,
    candidate: Oid,
) -> Result<Event, Problem> {
    let repo = context.engine.repo.clone();
    let base = task.base().clone();
    let tip = candidate.clone();
    let (diff, changes) =
        blocking(move || repo::in_parallel(|| repo.diff(&base, &tip), || repo.changes(&base, &tip))).await;
    let paths: Vec<String> = changes?.into_iter().map(|change| change.path).collect();
    let style = context.step_cache.style(&context.engine.repo, task.run)?;
    let subject = style.subject(&task.step.goal, &handover.report.summary, &paths);
    let baton = Box::new(baton::of(context.store.id(), task, sprint, &handover, paths, subject));
    let diff = context.store.put(diff?.as_bytes())?;
    Ok(Event::SprintEnded { sprint, end: handover.end, candidate, diff, baton })
}

/// For a helper that works in place, this is its base with only its changes to its own paths.
fn within_allowed_paths(context: &JobContext<'_>, task: Task<'_>, tree: Oid) -> Result<Oid, Problem> {
    let Some(allowed) = task.allowed_paths() else { return Ok(tree) };
    let repo = &context.engine.repo;
    let changed = repo.changes(task.base(), &tree)?.into_iter().map(|change| change.path);
    let is_allowed = |path: &String| allowed.iter().any(|prefix| Path::new(path).starts_with(prefix));
    let (own, others): (Vec<_>, Vec<_>) = changed.partition(is_allowed);
    if others.is_empty() {
        return Ok(tree);
    }
    let others = some_of(&others, 5);
    context
        .store
        .note(format!("{} changed files that it does not hold, which are left out: {others}", task.step.name))?;
    Ok(repo.graft(task.base(), &tree, &own)?)
}

/// What a person should know of the model that is about to build.
fn warnings(run: &Run, profile: Profile, mode: Mode) -> Vec<String> {
    let model = run.model(Role::Builder);
    let name = &model.name;
    let mut warnings = Vec::new();
    if *model != run.spec.model {
        warnings.push(format!("the step keeps failing, so {name} takes over"));
    }
    if let Some((tokens, advice)) = profile.context.zip(profile.advice()).filter(|_| mode == Mode::Tools) {
        warnings
            .push(format!("{name} is loaded with only {tokens} tokens of context, so prompts are cut short. {advice}"));
    }
    if mode == Mode::Direct && (run.spec.images.is_some() || !run.attachments.is_empty()) {
        warnings.push("direct mode does not show the model your images or attachments".into());
    }
    if mode == Mode::Direct && !run.spec.options.no_review && !run.spec.models.contains_key(&Role::Reviewer) {
        warnings.push(NO_TOOLS.into());
    }
    warnings
}
