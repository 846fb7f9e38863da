//! Plans a goal: a planner for each component that it was routed to, and for each one upstream that those ask. Code joins
//! their plans, and the root planner is called only to fix the result or to act on a person's comment.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use agent::roles::planner::{self, PlanDraft, steps_to_json};
use agent::{Access, Brief, Halt, Host, RoleOutcome, SubAgentFuture, ToolError, Upstream};
use futures_util::{StreamExt, stream};
use protocol::text::{clip, fenced, headline, some_of};
use protocol::{Cause, Event, Part, Plan, PlanStep, Problem, Requirement, Role};
use schedule::Run;
use tokio::sync::Mutex;

use super::context::{Constraints, PlanningContext};
use super::{no_plan, prompts};
use crate::jobs::agent_context::AgentContext;
use crate::jobs::context::JobContext;
use crate::jobs::host::{AgentIdentity, NamedAgent};
use crate::jobs::inputs::{PromptInputs, agreed_spec};
use crate::jobs::remember;

const MAX_PLANNERS: usize = 16;
const MAX_AT_ONCE: usize = 4;
/// How many times a request may be passed on upstream.
const MAX_DEPTH: usize = 3;
/// The ledger keeps the root planner's part under this name.
const ROOT: &str = "";

/// What all the planners of one job share.
struct Planning<'a> {
    context: &'a JobContext<'a>,
    run: &'a Run,
    repository: PlanningContext,
    requirements: Vec<Requirement>,
    memories: RefCell<Option<Vec<String>>>,
    started: Cell<usize>,
    /// One planner at a time has a component, so that the second knows what the first has planned.
    turns: HashMap<String, Mutex<()>>,
}

struct Planner<'a> {
    planning: &'a Planning<'a>,
    name: String,
    /// The components that it plans for. Only the root planner has several.
    own: Vec<String>,
    component: &'a str,
    request: Option<UpstreamRequest<'a>>,
    depth: usize,
}

/// What the planner of another component has asked for.
struct UpstreamRequest<'a> {
    asker: &'a str,
    text: String,
}

enum PlanError {
    /// The model gave no plan that can be used, for that reason.
    Unusable(String),
    Halt(Halt),
}

impl From<Halt> for PlanError {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<Problem> for PlanError {
    fn from(problem: Problem) -> Self {
        Self::Halt(problem.into())
    }
}

pub(in crate::jobs) async fn plan(context: &JobContext<'_>, run: &Run) -> Result<Event, Halt> {
    let repository = PlanningContext::read(context, run).await?;
    let spec = run.preparation.read_spec().unwrap_or_default();
    remember::answers(context, run).await?;
    let names: Vec<String> = repository.graph().components.iter().map(|component| component.name.clone()).collect();
    let requirements = run.preparation.plan.as_ref().map_or(&spec.requirements, |plan| &plan.requirements);
    let planning = Planning {
        context,
        run,
        repository,
        requirements: Requirement::numbered(requirements, 1),
        memories: RefCell::default(),
        started: Cell::new(0),
        turns: names.iter().map(|name| (name.clone(), Mutex::new(()))).collect(),
    };
    let steps = match (planning.steps().await, &run.preparation.plan) {
        (Ok(steps), _) => steps,
        (Err(PlanError::Halt(halt)), _) => return Err(halt),
        (Err(PlanError::Unusable(why)), Some(old)) => {
            context.store.note(format!("the plan stands, as no other could be used: {}", headline(&why, 300)))?;
            old.steps.clone()
        }
        (Err(PlanError::Unusable(why)), None) => return Ok(no_plan("plan", &why)),
    };
    let has_steps =
        |name: &String| steps.iter().flat_map(PlanStep::leaves).any(|leaf| leaf.component.as_ref() == Some(name));
    let upstream = names.into_iter().filter(|name| !run.preparation.route.contains(name) && has_steps(name)).collect();
    let goal = if spec.title.is_empty() { headline(&run.spec.goal.text, 200) } else { spec.title.clone() };
    let plan = Plan { goal, spec: run.preparation.spec.clone(), requirements: requirements.clone(), upstream, steps };
    Ok(Event::PlanProposed { plan, by: None })
}

impl<'a> Planning<'a> {
    async fn steps(&'a self) -> Result<Vec<PlanStep>, PlanError> {
        if let Some(plan) = &self.run.preparation.plan {
            return self.ask_root(&plan.steps, None).await;
        }
        let route = &self.run.preparation.route;
        if route.len() > MAX_PLANNERS {
            let why = format!("it is about {} components, and {MAX_PLANNERS} at most can be planned", route.len());
            return Err(PlanError::Unusable(why));
        }
        let mut left: Vec<&String> = route.iter().collect();
        while !left.is_empty() {
            let is_free = |name: &&String| !left.iter().any(|other| self.repository.is_downstream(name, other));
            let (wave, rest): (Vec<&String>, _) = left.iter().copied().partition(is_free);
            let planners: Vec<_> = wave.into_iter().map(|name| self.planner(name, vec![name.clone()])).collect();
            let results: Vec<_> =
                stream::iter(planners.iter().map(|planner| planner.plan(&[]))).buffered(MAX_AT_ONCE).collect().await;
            for (planner, result) in planners.iter().zip(results) {
                match result {
                    Err(PlanError::Unusable(why)) if route.len() > 1 => {
                        return Err(PlanError::Unusable(format!("in {}, {why}", planner.component)));
                    }
                    result => _ = result?,
                }
            }
            left = rest;
        }
        let steps = self.join(&self.parts());
        match self.validate_all(steps.clone()) {
            Ok(steps) => Ok(steps),
            Err(errors) => self.ask_root(&steps, Some(&errors)).await,
        }
    }

    /// What the root planner asks for upstream comes before all of its own steps.
    async fn ask_root(&'a self, steps: &[PlanStep], errors: Option<&str>) -> Result<Vec<PlanStep>, PlanError> {
        let written = steps_to_json(steps, &|path| self.repository.exists(path)).to_string();
        let mut sections = vec![format!("## The plan so far\n{}", fenced("json", &clip(&written, 40_000)))];
        sections.extend(errors.map(|errors| format!("## Its flaws\n{errors}")));
        sections.push("Give the whole plan again, with that dealt with and the rest as it was.".into());
        let planner = self.planner(ROOT, self.run.preparation.route.clone());
        let root = planner.plan(&sections).await?;
        let asked = self.context.engine.ledger().events_below(self.context.store.id(), &planner.name);
        let parts: Vec<Part> = (asked.map_err(Problem::from)?.into_iter())
            .filter_map(|event| if let Event::PartPlanned(part) = event { Some(part) } else { None })
            .collect();
        self.validate_all(plan::sequence(self.join(&parts), root.steps)).map_err(PlanError::Unusable)
    }

    fn planner(&'a self, component: &'a str, own: Vec<String>) -> Planner<'a> {
        let separator = if component == ROOT { "" } else { ":" };
        let name = format!("planner-{}{separator}{component}", self.run.agent_round);
        Planner { planning: self, name, own, component, request: None, depth: 0 }
    }

    /// The parts that have been planned by now.
    fn parts(&self) -> Vec<Part> {
        self.context.store.run().preparation.parts.clone()
    }

    fn join(&self, parts: &[Part]) -> Vec<PlanStep> {
        let order: Vec<&str> = self.repository.graph().components.iter().map(|component| &*component.name).collect();
        plan::join(parts, &order, &|user, used| self.repository.is_downstream(user, used))
    }

    /// Each part has been validated, so a path that does not exist is a new one.
    fn validate_all(&self, steps: Vec<PlanStep>) -> Result<Vec<PlanStep>, String> {
        let new = steps.iter().flat_map(PlanStep::leaves).flat_map(|leaf| leaf.paths.clone()).collect();
        let due: Vec<u32> = self.requirements.iter().map(|requirement| requirement.number).collect();
        let constraints = Constraints { own: None, requirements: &self.requirements, due: &due };
        Ok(self.repository.validate(PlanDraft { steps, new_paths: new, answer: String::new() }, &constraints)?.steps)
    }

    async fn memories(&self) -> Result<Vec<String>, Problem> {
        if let Some(memories) = self.memories.borrow().clone() {
            return Ok(memories);
        }
        let is_of_other_run = |hit: &memory::Hit| hit.entry.run.as_ref() != Some(self.context.store.id());
        let goal = clip(&self.run.spec.goal.text, 2000);
        let memories = self.context.search_memories(&goal, self.run.tip(), is_of_other_run).await?;
        self.memories.replace(Some(memories.clone()));
        Ok(memories)
    }
}

impl Planner<'_> {
    /// `more` are further sections of its prompt.
    async fn plan(&self, more: &[String]) -> Result<Part, PlanError> {
        let Planning { context, run, repository, requirements, started, .. } = self.planning;
        let identity = AgentIdentity {
            name: self.name.clone(),
            role: Role::Planner,
            component: (!self.is_root()).then_some(self.component),
            request: self.request.as_ref().map(|request| request.text.as_str()),
        };
        let named = NamedAgent::open(context, identity)?;
        started.set(started.get() + 1);
        if let Some(Event::PartPlanned(part)) = &named.result {
            return Ok(part.clone());
        }
        let mut inputs = PromptInputs::read(context.store)?;
        let comments = run.preparation.said_about(Cause::Plan);
        inputs.words.extend(comments.map(|comment| format!("On the plan: {}", comment.answer)));
        inputs.memories = self.planning.memories().await?;
        let brief = Brief { setting: agreed_spec(run), requirements, ..inputs.brief_of_run(run, repository.files()) };
        let agent = AgentContext::of_named(context, &named).await?;
        let mut leased = repository.open_bench(context).await?;
        let fence = repository.fence(&self.own);
        let commands = repository.commands(&self.own);
        let askable = if self.depth < MAX_DEPTH { self.upstream() } else { Vec::new() };
        let mut sections = if fence.is_some() { self.sections_on_own_part(&askable) } else { Vec::new() };
        sections.extend(self.request.as_ref().map(|request| prompts::request(request.asker, &request.text)));
        sections.extend_from_slice(more);
        let mut session = agent.session(&mut leased.bench, &brief, true);
        let upstream = (!askable.is_empty()).then_some(self as &dyn Upstream);
        session.access = Access { fence: fence.as_ref(), commands: &commands, upstream, ..session.access };
        let draft = planner::plan(session, &sections, &|draft| self.validate(draft)).await;
        leased.bench.close().await;
        let PlanDraft { answer, steps, .. } = match draft? {
            RoleOutcome::Done(draft) => draft,
            RoleOutcome::Failed(why) => return Err(PlanError::Unusable(why)),
        };
        let asked_by = self.request.as_ref().map(|request| request.asker.into());
        let part = Part { component: self.component.into(), asked_by, answer, steps };
        named.host.record(Event::PartPlanned(part.clone()))?;
        Ok(part)
    }

    fn is_root(&self) -> bool {
        self.component == ROOT
    }

    /// What the planner may read and whom it may ask, and what is planned already in and above its components.
    fn sections_on_own_part(&self, askable: &[&str]) -> Vec<String> {
        let Planning { run, repository, .. } = self.planning;
        let others = run.preparation.route.iter().filter(|name| !self.own.contains(name) && self.request.is_none());
        let mut sections = vec![prompts::part(repository.graph(), &self.own, askable, &others.collect::<Vec<_>>())];
        if !self.is_root() {
            let is_near = |part: &&Part| {
                self.own.iter().any(|own| *own == part.component || repository.is_downstream(own, &part.component))
            };
            sections.extend(prompts::planned(self.planning.parts().iter().filter(is_near)));
        }
        sections
    }

    /// The root planner, and a planner that has the request to itself, must leave no requirement unmet.
    fn validate(&self, draft: PlanDraft) -> Result<PlanDraft, String> {
        let Planning { run, repository, requirements, .. } = self.planning;
        let mut parts = self.planning.parts();
        // The root's plan replaces the parts that it was shown.
        parts.retain(|part| !self.is_root() || part.asked_by.as_deref() == Some(ROOT));
        let leaves: Vec<&PlanStep> = parts.iter().flat_map(|part| &part.steps).flat_map(PlanStep::leaves).collect();
        let is_unmet = |number: &u32| !leaves.iter().any(|leaf| leaf.details.requirements.contains(number));
        let is_alone = self.is_root() || (self.request.is_none() && run.preparation.route.len() == 1);
        let numbers = requirements.iter().map(|requirement| requirement.number);
        let due: Vec<u32> = numbers.filter(|number| is_alone && is_unmet(number)).collect();
        repository
            .validate(draft, &Constraints { own: (!self.is_root()).then_some(&self.own), requirements, due: &due })
    }

    /// The components that the planner's own use directly.
    fn upstream(&self) -> Vec<&str> {
        let repository = &self.planning.repository;
        let own = self.own.iter().filter_map(|name| repository.graph().named(name));
        let used =
            own.flat_map(|user| user.depends_on.iter().filter(|used| repository.is_downstream(&user.name, used)));
        used.filter(|used| !self.own.contains(used)).map(String::as_str).collect()
    }
}

impl Upstream for Planner<'_> {
    fn ask(&self, turn: usize, component: String, request: String) -> SubAgentFuture<'_> {
        Box::pin(async move {
            let planning = self.planning;
            let upstream = self.upstream();
            let asked = planning.turns.get_key_value(&component).filter(|_| upstream.contains(&&*component));
            let Some((component, turns)) = asked else {
                let upstream = some_of(&upstream, 30);
                return Err(format!("You can ask only what your component uses directly: {upstream}.").into());
            };
            if planning.started.get() >= MAX_PLANNERS {
                return Err(ToolError::Failed("No more planners can be started. Plan with what you know.".into()));
            }
            let _turn = turns.lock().await;
            let planner = Planner {
                planning,
                name: format!("{}/{turn}:{component}", self.name),
                own: vec![component.clone()],
                component,
                request: Some(UpstreamRequest { asker: self.component, text: clip(&request, 4000).into() }),
                depth: self.depth + 1,
            };
            match planner.plan(&[]).await {
                Ok(part) => {
                    let mut paragraphs = vec![part.answer.clone()];
                    paragraphs.extend(prompts::planned([&part]));
                    Ok(paragraphs.join("\n\n"))
                }
                Err(PlanError::Unusable(why)) => Err(format!("Its planner gave no answer: {why}").into()),
                Err(PlanError::Halt(halt)) => Err(halt.into()),
            }
        })
    }
}
