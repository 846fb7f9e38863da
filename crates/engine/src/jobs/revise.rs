//! Has the planner fit the plan to a person's steering, or to what blocks a step.

use agent::{Brief, Halt, Revised};
use protocol::text::{clip, fenced, headline};
use protocol::{Event, PlanStep, Requirement, Revision, RevisionKind, Role, SprintEnd};
use schedule::{Run, Step};

use super::Worker;
use super::ground::{PlanningContext, Terms};
use super::papers::{PromptInputs, agreed};
use crate::seat::AgentContext;

/// A replan has to repeat the steps that stay, so it is only for as many as the planner is shown in full.
const MOST_SHOWN: usize = 40;
const MOST_FINISHED: usize = 10;

impl Worker<'_> {
    /// A planner with nothing to say holds nothing up.
    pub(super) async fn revise(&self, run: &Run, blocked: Option<usize>) -> Result<Event, Halt> {
        let journal = self.journal;
        let keep = Revision { blocked: blocked.map(schedule::number), ..Revision::default() };
        if self.crew.chats.get(run.model(Role::Planner))?.profile().await.tools == Some(false) {
            return Ok(Event::Revised(keep));
        }
        let aside = journal.aside(journal.casting(Role::Planner))?;
        let ground = PlanningContext::of(journal, run)?;
        let seat = AgentContext::beside(journal, self.crew, &aside).await?;
        let papers = PromptInputs::of(journal)?;
        let brief =
            Brief { setting: agreed(run), baton: run.baton.as_ref(), ..papers.of_run(run, ground.site.files()) };
        let bench = &mut ground.bench()?;
        let remaining = run.remaining(blocked);
        let check = |revised| vet(run, &ground, blocked, &remaining, revised);
        let mut own = run.preparation.route.clone();
        own.extend(run.steps.iter().filter_map(|step| step.component.clone()));
        let fence = ground.fence(&own).filter(|it| !run.preparation.route.is_empty() && !it.own.is_empty());
        let mut sprint = seat.sprint(bench, &brief, true);
        sprint.reach.fence = fence.as_ref();
        let revised = sprint.revise(&state(run, &ground, blocked, &remaining), &check).await;
        bench.close().await;
        let mut revision = match revised? {
            Ok(Revised { revision, draft }) => Revision { blocked: keep.blocked, steps: draft.steps, ..revision },
            Err(why) => {
                Revision { reason: format!("the planner gave no usable answer: {}", headline(&why, 300)), ..keep }
            }
        };
        revision.diff = run.diff_after(&revision);
        Ok(Event::Revised(revision))
    }
}

fn vet(
    run: &Run,
    ground: &PlanningContext,
    blocked: Option<usize>,
    remaining: &[usize],
    revised: Revised,
) -> Result<Revised, String> {
    let Revised { mut revision, draft } = revised;
    let added = Requirement::numbered(&revision.new_requirements, run.last_requirement + 1);
    let kept = run.requirements.iter().filter(|it| !revision.dropped_requirements.contains(&it.number));
    let requirements: Vec<Requirement> = kept.cloned().chain(added.iter().cloned()).collect();
    let is_replan = revision.kind == RevisionKind::Replan;
    match revision.kind {
        RevisionKind::Note if blocked.is_none() => revision.kind = RevisionKind::Keep,
        RevisionKind::Detour if draft.steps.is_empty() => return Err("a detour needs steps".into()),
        RevisionKind::Replan if remaining.len() > MOST_SHOWN => {
            return Err(format!(
                "over {MOST_SHOWN} steps remain, which is too many to replace; give a detour, or keep"
            ));
        }
        _ => {}
    }
    plan::spec::requirements_size_error(&requirements.iter().map(|it| it.text.clone()).collect::<Vec<_>>())
        .map_or(Ok(()), Err)?;
    // What only the replaced steps were to meet must not be lost on the way.
    let is_orphan = |number: &u32| {
        let meeting = || (0..run.steps.len()).filter(|step| run.steps[*step].details.requirements.contains(number));
        is_replan && meeting().next().is_some() && meeting().all(|step| remaining.contains(&step))
    };
    let is_new = |number: &u32| !draft.steps.is_empty() && added.iter().any(|it| it.number == *number);
    let due: Vec<u32> = requirements.iter().map(|it| it.number).filter(|it| is_orphan(it) || is_new(it)).collect();
    Ok(Revised { draft: ground.vet(draft, &Terms { own: None, requirements: &requirements, due: &due })?, revision })
}

fn state(run: &Run, ground: &PlanningContext, blocked: Option<usize>, remaining: &[usize]) -> Vec<String> {
    let finished = run.chain.iter().rev().take(MOST_FINISHED).rev().map(|step| &run.steps[*step]);
    let finished =
        finished.fold(String::new(), |all, it| format!("{all}\n- {}: {}", it.name, headline(&it.goal.text, 200)));
    let steps: Vec<PlanStep> = remaining.iter().take(MOST_SHOWN).map(|step| as_planned(&run.steps[*step])).collect();
    let mut written = agent::written(&steps, &|path| ground.exists(path));
    // They are in their order.
    written
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter_map(|it| it.as_object_mut())
        .for_each(|it| _ = it.remove("after"));
    let cause = match blocked.map(|step| &run.steps[step]) {
        None => format!("## The person has just said\n{}", clip(&run.guidance[run.triaged..].join("\n\n"), 8000)),
        Some(step) => {
            let end = step.work.as_ref().and_then(|work| work.sprints.last()?.end());
            let why = if let Some(SprintEnd::Blocked { reason }) = end {
                reason
            } else {
                step.question().map_or("", |it| &it.text)
            };
            format!("## The builder of step {} is blocked\n{}", step.name, fenced("", &clip(why, 4000)))
        }
    };
    vec![
        format!("## Finished: {} of {} steps{finished}", run.chain.len(), run.steps.len()),
        format!("## Remaining: {}\n{}", remaining.len(), fenced("json", &clip(&written.to_string(), 40_000))),
        format!("{cause}\n\nA new requirement would be R{}.", run.last_requirement + 1),
    ]
}

fn as_planned(step: &Step) -> PlanStep {
    let goal = clip(&step.goal.text, 2000).into();
    let planned = step.as_planned();
    PlanStep { goal, component: None, checks: Vec::new(), ..planned }
}
