//! Has the planner fit the plan to a person's steering, or to what blocks a step.

use agent::roles::planner::{self, Revised, steps_to_json};
use agent::{Brief, Halt, RoleOutcome};
use protocol::text::{clip, fenced, headline};
use protocol::{Event, PlanStep, Requirement, Revision, RevisionKind, Role, SprintEnd};
use schedule::{Run, Step};

use super::context::{Constraints, PlanningContext};
use crate::jobs::agent_context::AgentContext;
use crate::jobs::context::JobContext;
use crate::jobs::host::{AgentIdentity, NamedAgent};
use crate::jobs::inputs::{PromptInputs, agreed_spec};

/// A replan has to repeat the steps that stay, so it is only for as many as the planner is shown in full.
const MAX_SHOWN: usize = 40;
const MAX_FINISHED: usize = 10;

/// A planner that cannot call tools, or that gives no usable answer, leaves the plan as it is.
pub(in crate::jobs) async fn revise(
    context: &JobContext<'_>,
    run: &Run,
    blocked: Option<usize>,
) -> Result<Event, Halt> {
    let keep = Revision { blocked: blocked.map(schedule::number), ..Revision::default() };
    if context.services.chats.get(run.model(Role::Planner))?.profile().await.tools == Some(false) {
        return Ok(Event::Revised(keep));
    }
    let repository = PlanningContext::read(context, run).await?;
    let planner = NamedAgent::open(context, AgentIdentity::of_round(run, Role::Planner))?;
    let inputs = PromptInputs::read(context.store)?;
    let agent = AgentContext::of_named(context, &planner).await?;
    let brief =
        Brief { setting: agreed_spec(run), baton: run.steps.baton(), ..inputs.brief_of_run(run, repository.files()) };
    let mut leased = repository.open_bench(context).await?;
    let remaining = run.steps.remaining(blocked);
    let check = |revised| validate(run, &repository, blocked, &remaining, revised);
    let mut own = run.preparation.route.clone();
    own.extend(run.steps.iter().filter_map(|step| step.component.clone()));
    let fence = repository.fence(&own).filter(|fence| !run.preparation.route.is_empty() && !fence.own.is_empty());
    let mut session = agent.session(&mut leased.bench, &brief, true);
    session.access.fence = fence.as_ref();
    let revised = planner::revise(session, &prompt_sections(run, &repository, blocked, &remaining), &check).await;
    leased.bench.close().await;
    let mut revision = match revised? {
        RoleOutcome::Done(Revised { revision, draft }) => {
            Revision { blocked: keep.blocked, steps: draft.steps, ..revision }
        }
        RoleOutcome::Failed(why) => {
            Revision { reason: format!("the planner gave no usable answer: {}", headline(&why, 300)), ..keep }
        }
    };
    revision.diff = schedule::revision_diff(run, &revision);
    Ok(Event::Revised(revision))
}

fn validate(
    run: &Run,
    repository: &PlanningContext,
    blocked: Option<usize>,
    remaining: &[usize],
    revised: Revised,
) -> Result<Revised, String> {
    let Revised { mut revision, draft } = revised;
    let added = Requirement::numbered(&revision.new_requirements, run.requirements.next_number());
    let kept =
        run.requirements.iter().filter(|requirement| !revision.dropped_requirements.contains(&requirement.number));
    let requirements: Vec<Requirement> = kept.cloned().chain(added.iter().cloned()).collect();
    let is_replan = revision.kind == RevisionKind::Replan;
    match revision.kind {
        RevisionKind::Note if blocked.is_none() => revision.kind = RevisionKind::Keep,
        RevisionKind::Detour if draft.steps.is_empty() => return Err("a detour needs steps".into()),
        RevisionKind::Replan if remaining.len() > MAX_SHOWN => {
            return Err(format!("over {MAX_SHOWN} steps remain, which is too many to replace; give a detour, or keep"));
        }
        _ => {}
    }
    plan::spec::requirements_size_error(
        &requirements.iter().map(|requirement| requirement.text.clone()).collect::<Vec<_>>(),
    )
    .map_or(Ok(()), Err)?;
    // What only the replaced steps were to meet must not be lost on the way.
    let is_orphan = |number: &u32| {
        let meeting = || (0..run.steps.len()).filter(|step| run.steps[*step].details.requirements.contains(number));
        is_replan && meeting().next().is_some() && meeting().all(|step| remaining.contains(&step))
    };
    let is_new =
        |number: &u32| !draft.steps.is_empty() && added.iter().any(|requirement| requirement.number == *number);
    let due: Vec<u32> = requirements
        .iter()
        .map(|requirement| requirement.number)
        .filter(|number| is_orphan(number) || is_new(number))
        .collect();
    Ok(Revised {
        draft: repository.validate(draft, &Constraints { own: None, requirements: &requirements, due: &due })?,
        revision,
    })
}

fn prompt_sections(
    run: &Run,
    repository: &PlanningContext,
    blocked: Option<usize>,
    remaining: &[usize],
) -> Vec<String> {
    let finished = run.steps.settled().iter().rev().take(MAX_FINISHED).rev().map(|step| &run.steps[*step]);
    let finished = finished.fold(String::new(), |all, finished_step| {
        format!("{all}\n- {}: {}", finished_step.name, headline(&finished_step.goal.text, 200))
    });
    let steps: Vec<PlanStep> = remaining.iter().take(MAX_SHOWN).map(|step| as_planned(&run.steps[*step])).collect();
    let mut written = steps_to_json(&steps, &|path| repository.exists(path));
    // The steps are shown in their order, so their dependencies would only take room.
    written
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter_map(|item| item.as_object_mut())
        .for_each(|fields| _ = fields.remove("after"));
    let cause = match blocked.map(|step| &run.steps[step]) {
        None => format!("## The person has just said\n{}", clip(&run.guidance.unread_by_planner().join("\n\n"), 8000)),
        Some(step) => {
            let end = step.work.as_ref().and_then(|work| work.sprints.last()?.end());
            let why = if let Some(SprintEnd::Blocked { reason }) = end {
                reason
            } else {
                step.question().map_or("", |question| &question.text)
            };
            format!("## The builder of step {} is blocked\n{}", step.name, fenced("", &clip(why, 4000)))
        }
    };
    vec![
        format!("## Finished: {} of {} steps{finished}", run.steps.settled().len(), run.steps.len()),
        format!("## Remaining: {}\n{}", remaining.len(), fenced("json", &clip(&written.to_string(), 40_000))),
        format!("{cause}\n\nA new requirement would be R{}.", run.requirements.next_number()),
    ]
}

fn as_planned(step: &Step) -> PlanStep {
    let goal = clip(&step.goal.text, 2000).into();
    let planned = step.as_planned();
    PlanStep { goal, component: None, checks: Vec::new(), ..planned }
}
