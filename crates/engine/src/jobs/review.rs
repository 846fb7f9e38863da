//! A second model's look at a change: the review of a step or of a child, and a new approach for a step that is stuck.

use agent::roles::{planner, reviewer};
use agent::{AgentSession, Brief, Halt, ResearchQuestion};
use protocol::text::clip;
use protocol::{Event, Oid, Opinion, Review, Role};
use schedule::Run;

use super::agent_context::AgentContext;
use super::context::JobContext;
use super::host::{AgentIdentity, NamedAgent};
use super::inputs::PromptInputs;
use super::scope::Scope;
use super::step_agent::StepAgent;
use super::step_cache::StepWorkspaces;
use crate::task::Task;

pub(super) const NO_TOOLS: &str = "a model that cannot call tools cannot review, so the gate alone judges";

pub(super) async fn review(
    context: &JobContext<'_>,
    task: Task<'_>,
    sprint: u32,
    candidate: &Oid,
) -> Result<Event, Halt> {
    let step_agent = StepAgent::new(context, Role::Reviewer);
    let agent = step_agent.connect(sprint).await?;
    let opener = (task.run.speaker != Some(Role::Reviewer)).then_some(Event::ReviewStarted { sprint });
    let (inputs, past) = step_agent.open_conversation(task, candidate, opener).await?;
    let mut workspaces = context.workspaces(Scope::Step(task)).await?.with_builder_on(candidate).await?;
    let StepWorkspaces { project, builder: bench, .. } = &mut *workspaces;
    let reviewed = task.work.sprints.iter().rfind(|reviewed| reviewed.number == sprint);
    let baton = reviewed.and_then(|reviewed| Some(&reviewed.outcome.as_ref()?.baton));
    let brief = Brief { baton, ..inputs.brief_of_step(task, project.files()) };
    let judgement = reviewed.and_then(|reviewed| reviewed.judgement.clone()).unwrap_or_default();
    let session = AgentSession { history: &past, ..agent.session(bench, &brief, false) };
    Ok(Event::Reviewed { sprint, review: Box::pin(reviewer::review(session, sprint, &judgement)).await? })
}

/// A parent's review of a child whose steps were each reviewed alone.
pub(super) async fn review_child(context: &JobContext<'_>, parent: &Run, name: &str) -> Result<Event, Halt> {
    let child = context.store.child(name)?;
    let returns = parent.child(name).map_or(0, |child| child.vetoes + child.failed_merges);
    let identity = AgentIdentity {
        name: format!("reviewer-{returns}:{name}"),
        role: Role::Reviewer,
        component: None,
        request: None,
    };
    let reviewer = NamedAgent::open(context, identity)?;
    let agent = AgentContext::of_named(context, &reviewer).await?;
    if agent.lacks_tools() {
        let review = Review { opinion: Opinion::NotRun, summary: NO_TOOLS.into(), defects: Vec::new() };
        return Ok(Event::ChildReviewed { child: name.into(), review });
    }
    let mut inputs = PromptInputs::read(context.store)?;
    reviewer.host.mark_prompt_seen();
    let base = &child.spec.base.snapshot;
    let project = context.project(parent, base).await?;
    inputs.diff = context.diff(base, child.branch_tip()).await?;
    let setting = format!("Its steps are done. It is to be merged into: {}", clip(&parent.spec.goal.text, 2000));
    let brief = Brief { setting: Some(setting), ..inputs.brief_of_run(&child, project.files()) };
    let mut leased = context.open_bench(&project, "builder", child.branch_tip()).await?;
    let judgement = child.judgement().cloned().unwrap_or_default();
    let review = reviewer::review(agent.session(&mut leased.bench, &brief, false), returns + 1, &judgement).await;
    leased.bench.close().await;
    Ok(Event::ChildReviewed { child: name.into(), review: review? })
}

pub(super) async fn replan(context: &JobContext<'_>, task: Task<'_>) -> Result<Event, Halt> {
    let step_agent = StepAgent::new(context, Role::Planner);
    let agent = step_agent.connect(task.work.sprints.last().map_or(0, |sprint| sprint.number)).await?;
    let opener = (task.run.speaker != Some(Role::Planner)).then_some(Event::ReplanStarted);
    let (inputs, past) = step_agent.open_conversation(task, &task.work.files, opener).await?;
    let mut workspaces = context.workspaces(Scope::Step(task)).await?.with_builder_on(&task.work.files).await?;
    let StepWorkspaces { project, builder: bench, .. } = &mut *workspaces;
    let defects = task.work.defects();
    let mut findings = task.run.findings.clone();
    if let Some(defect) = defects.first().filter(|_| context.services.kit.research.web.can_search()) {
        let mut question =
            format!("What is known to cause this, and what fixes it?\n{}", clip(&defect.root_cause_analysis, 1000));
        bench.secrets().hide(&mut question);
        findings = vec![Box::pin(agent.inquire(0, &ResearchQuestion { question, library: None }, bench)).await?];
    }
    let brief = Brief { defects: &defects, findings: &findings, ..inputs.brief_of_step(task, project.files()) };
    let session = AgentSession { history: &past, ..agent.session(bench, &brief, true) };
    Ok(Event::Replanned(Box::pin(planner::reflect(session, &task.work.trail())).await?))
}
