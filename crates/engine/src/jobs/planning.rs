//! Plans a goal: a planner for each component that it was routed to, and for each one upstream that those ask. Code joins
//! their plans, and the root is called only to mend the result or to act on a person's comment.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use agent::{Brief, Draft, Halt, Host, Reach, SubAgentFuture, Upstream};
use futures_util::{StreamExt, stream};
use protocol::text::{clip, fenced, headline, some_of};
use protocol::{Cause, Event, Part, Plan, PlanStep, Problem, Requirement, Role};
use schedule::Run;
use tokio::sync::Mutex;

use super::Worker;
use super::charge;
use super::ground::{PlanningContext, Terms};
use super::papers::{PromptInputs, agreed};
use super::specify::no_plan;
use crate::aside::AgentIdentity;
use crate::seat::AgentContext;

const MOST_PLANNERS: usize = 16;
const MOST_AT_ONCE: usize = 4;
/// How many times a request may be passed on upstream.
const MAX_DEPTH: usize = 3;
/// The name under which the root's part is kept.
const ROOT: &str = "";

struct Planning<'a> {
    worker: &'a Worker<'a>,
    run: &'a Run,
    ground: PlanningContext,
    requirements: Vec<Requirement>,
    memories: RefCell<Option<Vec<String>>>,
    started: Cell<usize>,
    /// One planner at a time has a component, so that the second knows what the first has planned.
    turns: HashMap<String, Mutex<()>>,
}

/// One planner.
struct Post<'a> {
    planning: &'a Planning<'a>,
    name: String,
    /// The root has several.
    own: Vec<String>,
    component: &'a str,
    /// Who asked, and what.
    request: Option<(&'a str, String)>,
    depth: usize,
}

type Planned<T> = Result<Result<T, String>, Halt>;

impl Worker<'_> {
    pub(super) async fn plan(&self, run: &Run) -> Result<Event, Halt> {
        let ground = PlanningContext::of(self.journal, run)?;
        let spec = run.preparation.read_spec().unwrap_or_default();
        self.journal.remember_answers(self.crew, run).await?;
        let turns = ground.graph().components.iter().map(|it| (it.name.clone(), Mutex::new(()))).collect();
        let texts = run.preparation.plan.as_ref().map_or(&spec.requirements, |plan| &plan.requirements);
        let requirements = Requirement::numbered(texts, 1);
        let started = Cell::new(0);
        let planning =
            Planning { worker: self, run, ground, requirements, memories: RefCell::default(), started, turns };
        let steps = match (planning.steps().await?, &run.preparation.plan) {
            (Ok(steps), _) => steps,
            (Err(why), Some(old)) => {
                self.journal.note(format!("the plan stands, as no other could be used: {}", headline(&why, 300)))?;
                old.steps.clone()
            }
            (Err(why), None) => return Ok(no_plan("plan", &why)),
        };
        let has_steps =
            |name: &String| steps.iter().flat_map(PlanStep::leaves).any(|it| it.component.as_ref() == Some(name));
        let names = planning.ground.graph().components.iter().map(|it| it.name.clone());
        let upstream = names.filter(|name| !run.preparation.route.contains(name) && has_steps(name)).collect();
        let goal = Some(spec.title).filter(|it| !it.is_empty()).unwrap_or_else(|| headline(&run.spec.goal.text, 200));
        let plan = Plan { goal, spec: run.preparation.spec.clone(), requirements: texts.clone(), upstream, steps };
        Ok(Event::PlanProposed { plan, by: None })
    }
}

impl<'a> Planning<'a> {
    async fn steps(&'a self) -> Planned<Vec<PlanStep>> {
        if let Some(plan) = &self.run.preparation.plan {
            return self.by_root(&plan.steps, None).await;
        }
        let route = &self.run.preparation.route;
        if route.len() > MOST_PLANNERS {
            return Ok(Err(format!(
                "it is about {} components, and {MOST_PLANNERS} at most can be planned",
                route.len()
            )));
        }
        let mut left: Vec<&String> = route.iter().collect();
        while !left.is_empty() {
            let is_free = |name: &&String| !left.iter().any(|other| self.ground.is_downstream(name, other));
            let (wave, rest): (Vec<&String>, _) = left.iter().copied().partition(is_free);
            let posts: Vec<Post<'_>> = wave.into_iter().map(|name| self.post(name, vec![name.clone()])).collect();
            let results: Vec<_> =
                stream::iter(posts.iter().map(|post| post.plan(&[]))).buffered(MOST_AT_ONCE).collect().await;
            for (post, result) in posts.iter().zip(results) {
                if let Err(why) = result? {
                    return Ok(Err(if route.len() > 1 { format!("in {}, {why}", post.component) } else { why }));
                }
            }
            left = rest;
        }
        let steps = self.joined(&self.parts());
        match self.check_whole(steps.clone()) {
            Ok(steps) => Ok(Ok(steps)),
            Err(flaws) => self.by_root(&steps, Some(&flaws)).await,
        }
    }

    /// What it asks for upstream comes before all of its own steps.
    async fn by_root(&'a self, steps: &[PlanStep], flaws: Option<&str>) -> Planned<Vec<PlanStep>> {
        let written = agent::written(steps, &|path| self.ground.exists(path)).to_string();
        let mut charge = vec![format!("## The plan so far\n{}", fenced("json", &clip(&written, 40_000)))];
        charge.extend(flaws.map(|flaws| format!("## Its flaws\n{flaws}")));
        charge.push("Give the whole plan again, with that dealt with and the rest as it was.".into());
        let post = self.post(ROOT, self.run.preparation.route.clone());
        Ok(post.plan(&charge).await?.and_then(|root| {
            let asked = self.worker.journal.engine.ledger().events_below(&self.worker.journal.id, &post.name);
            let parts = asked.map_err(|error| error.to_string())?.into_iter();
            let parts: Vec<Part> =
                parts.filter_map(|it| if let Event::PartPlanned(part) = it { Some(part) } else { None }).collect();
            self.check_whole(plan::sequence(self.joined(&parts), root.steps))
        }))
    }

    fn post(&'a self, component: &'a str, own: Vec<String>) -> Post<'a> {
        let name = format!("planner-{}{}{component}", self.run.round, if component.is_empty() { "" } else { ":" });
        Post { planning: self, name, own, component, request: None, depth: 0 }
    }

    fn parts(&self) -> Vec<Part> {
        self.worker.journal.run().preparation.parts.clone()
    }

    fn joined(&self, parts: &[Part]) -> Vec<PlanStep> {
        let order: Vec<&str> = self.ground.graph().components.iter().map(|it| it.name.as_str()).collect();
        plan::join(parts, &order, &|user, used| self.ground.is_downstream(user, used))
    }

    /// Each part has been vetted, so a path that does not exist is a new one.
    fn check_whole(&self, steps: Vec<PlanStep>) -> Result<Vec<PlanStep>, String> {
        let new = steps.iter().flat_map(PlanStep::leaves).flat_map(|leaf| leaf.paths.clone()).collect();
        let due: Vec<u32> = self.requirements.iter().map(|it| it.number).collect();
        let terms = Terms { own: None, requirements: &self.requirements, due: &due };
        Ok(self.ground.vet(Draft { steps, new, answer: String::new() }, &terms)?.steps)
    }

    async fn memories(&self) -> Result<Vec<String>, Problem> {
        if let Some(memories) = self.memories.borrow().clone() {
            return Ok(memories);
        }
        let Worker { journal, crew, .. } = self.worker;
        let run = self.run;
        let is_news = |hit: &memory::Hit| hit.entry.run.as_ref() != Some(&journal.id);
        let memories = journal.recollect(crew, &clip(&run.spec.goal.text, 2000), run.tip(), is_news).await?;
        self.memories.replace(Some(memories.clone()));
        Ok(memories)
    }
}

impl Post<'_> {
    async fn plan(&self, more: &[String]) -> Planned<Part> {
        let Planning { worker: Worker { journal, crew, .. }, run, ground, requirements, started, .. } = self.planning;
        let component = Some(self.component).filter(|it| *it != ROOT);
        let request = self.request.as_ref();
        let casting = AgentIdentity {
            name: self.name.clone(),
            role: Role::Planner,
            component,
            request: request.map(|it| &*it.1),
        };
        let aside = journal.aside(casting)?;
        started.set(started.get() + 1);
        if let Some(Event::PartPlanned(part)) = &aside.result {
            return Ok(Ok(part.clone()));
        }
        let mut papers = PromptInputs::of(journal)?;
        papers.words.extend(run.preparation.said_about(Cause::Plan).map(|it| format!("On the plan: {}", it.answer)));
        papers.memories = self.planning.memories().await?;
        let brief = Brief { setting: agreed(run), requirements, ..papers.of_run(run, ground.site.files()) };
        let seat = AgentContext::beside(journal, crew, &aside).await?;
        let bench = &mut ground.bench()?;
        let fence = ground.fence(&self.own);
        let commands = ground.commands(&self.own);
        let upstream = self.upstream();
        let mut sprint = seat.sprint(bench, &brief, true);
        let may_ask = (!upstream.is_empty() && self.depth < MAX_DEPTH).then_some(self as &dyn Upstream);
        sprint.reach = Reach { fence: fence.as_ref(), commands: &commands, upstream: may_ask, ..sprint.reach };
        let mut charge = Vec::new();
        if fence.is_some() {
            let others = run.preparation.route.iter().filter(|it| !self.own.contains(it) && request.is_none());
            let askable = if may_ask.is_some() { &upstream[..] } else { &[] };
            charge.push(charge::part(ground.graph(), &self.own, askable, &others.collect::<Vec<_>>()));
            let is_near =
                |it: &Part| self.own.iter().any(|own| *own == it.component || ground.is_downstream(own, &it.component));
            charge
                .extend(charge::planned(self.planning.parts().iter().filter(|it| component.is_some() && is_near(it))));
        }
        charge.extend(request.map(|(asker, text)| charge::request(asker, text)));
        let draft = sprint.plan(&[&charge, more].concat(), &|draft| self.vet(draft)).await;
        bench.close().await;
        let Draft { answer, steps, .. } = match draft? {
            Ok(draft) => draft,
            Err(why) => return Ok(Err(why)),
        };
        let part = Part { component: self.component.into(), asked_by: request.map(|it| it.0.into()), answer, steps };
        aside.record(Event::PartPlanned(part.clone()))?;
        Ok(Ok(part))
    }

    /// The root, and a planner that has the request to itself, must leave no requirement unmet.
    fn vet(&self, draft: Draft) -> Result<Draft, String> {
        let Planning { run, ground, requirements, .. } = self.planning;
        let mut parts = self.planning.parts();
        let is_root = self.component == ROOT;
        // The root's plan replaces the parts that it was shown.
        parts.retain(|part| !is_root || part.asked_by.as_deref() == Some(ROOT));
        let leaves: Vec<&PlanStep> = parts.iter().flat_map(|part| &part.steps).flat_map(PlanStep::leaves).collect();
        let is_unmet = |number: &u32| !leaves.iter().any(|leaf| leaf.details.requirements.contains(number));
        let is_alone = is_root || (self.request.is_none() && run.preparation.route.len() == 1);
        let due: Vec<u32> = requirements.iter().map(|it| it.number).filter(|it| is_alone && is_unmet(it)).collect();
        ground.vet(draft, &Terms { own: (!is_root).then_some(&self.own), requirements, due: &due })
    }

    /// The components that its own use directly.
    fn upstream(&self) -> Vec<&str> {
        let ground = &self.planning.ground;
        let own = self.own.iter().filter_map(|name| ground.graph().named(name));
        let used = own.flat_map(|user| user.depends_on.iter().filter(|used| ground.is_downstream(&user.name, used)));
        used.filter(|used| !self.own.contains(used)).map(String::as_str).collect()
    }
}

impl Upstream for Post<'_> {
    fn ask(&self, turn: usize, component: String, request: String) -> SubAgentFuture<'_> {
        Box::pin(async move {
            let planning = self.planning;
            let upstream = self.upstream();
            let Some((component, turns)) =
                planning.turns.get_key_value(&component).filter(|_| upstream.contains(&&*component))
            else {
                return Ok(Err(format!(
                    "You can ask only what your component uses directly: {}.",
                    some_of(&upstream, 30)
                )));
            };
            if planning.started.get() >= MOST_PLANNERS {
                return Ok(Err("No more planners can be started. Plan with what you know.".into()));
            }
            let _turn = turns.lock().await;
            let name = format!("{}/{turn}:{component}", self.name);
            let request = Some((self.component, clip(&request, 4000).into()));
            let post = Post { planning, name, own: vec![component.clone()], component, request, depth: self.depth + 1 };
            Ok(match post.plan(&[]).await? {
                Ok(part) => Ok([part.answer.clone()]
                    .into_iter()
                    .chain(charge::planned([&part]))
                    .collect::<Vec<_>>()
                    .join("\n\n")),
                Err(why) => Err(format!("Its planner gave no answer: {why}")),
            })
        })
    }
}
