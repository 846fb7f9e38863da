//! The first jobs for a request in a person's own words: to dispatch it, and then to route it or to answer it.

use agent::Halt;
use agent::roles::dispatcher;
use agent::roles::guide::{self, Topic};
use components::Graph;
use insight::Route;
use protocol::text::{clip, headline};
use protocol::{Cause, Event, Problem, Question, RequestKind, Role, Target};
use schedule::{Exchange, Run};

use super::agent_context::AgentContext;
use super::context::JobContext;
use super::host::{AgentIdentity, NamedAgent};
use super::inputs::PromptInputs;
use super::planning::PlanningContext;
use crate::engine::Engine;

pub(super) async fn dispatch(context: &JobContext<'_>, run: &Run) -> Result<Event, Halt> {
    let request = &run.spec.goal.text;
    let earlier = run.spec.conversation.as_ref();
    let has_last_change = earlier.is_some_and(|conversation| conversation.last_change.is_some());
    let (way, intent) = match dispatcher::obvious(request, has_last_change) {
        Some(obvious) => obvious,
        None => {
            let agent = NamedAgent::open(context, AgentIdentity::of_round(run, Role::Dispatcher))?;
            let chat = context.services.chats.get(agent.host.model())?;
            dispatcher::dispatch(&*chat, &agent.host, &agent.past, request, earlier).await?
        }
    };
    if matches!(way, RequestKind::Question | RequestKind::FollowUp) {
        context.engine.repo.delete_branch(&context.store.id().branch(), run.branch_tip()).map_err(Problem::from)?;
    }
    Ok(Event::Dispatched { kind: way, intent })
}

pub(super) async fn route(context: &JobContext<'_>, run: &Run) -> Result<Event, Problem> {
    let planning = PlanningContext::read(context, run).await?;
    let said = run.preparation.said_about(Cause::Route).last();
    let request = format!("{}\n{}", run.spec.goal.text, said.map_or("", |exchange| &exchange.answer));
    let route = match said.and_then(|exchange| chosen(planning.graph(), exchange)) {
        Some(route) => route,
        None => route_on(context.engine, planning.graph(), &request).await?,
    };
    // A builder may look anywhere, so a small change is not worth a question.
    let may_ask = said.is_none() && !run.spec.options.yes && run.preparation.kind == Some(RequestKind::Goal);
    Ok(match route {
        Route::Found(components, reason) => Event::Routed { components, reason, is_guess: false },
        Route::Guessed(name, path) => {
            Event::Routed { components: vec![name], reason: format!("search finds {path}"), is_guess: true }
        }
        Route::Ambiguous(choices) if may_ask => {
            let question = Question::new(Cause::Route, "Which components is this about? Name one or several.");
            let question = Question { suggestion: choices.first().cloned(), choices, ..question };
            Event::Asked { step: Target::Run, name: String::new(), question }
        }
        Route::Ambiguous(mut components) => {
            components.truncate(3);
            Event::Routed { components, reason: "it could be any of them".into(), is_guess: true }
        }
    })
}

/// Finds the components that a request is about. The index is opened only if no name decides that.
pub async fn route_on(engine: &Engine, graph: &Graph, request: &str) -> Result<Route, Problem> {
    match insight::route_by_name(graph, request, false) {
        Some(route) => Ok(route),
        None => Ok(insight::route_by_search(graph, &engine.index().await?, request)),
    }
}

/// Search can be wrong, so a component that a person names later is added to the route.
pub(super) async fn reroute(context: &JobContext<'_>, run: &Run) -> Result<Option<Event>, Problem> {
    let route = &run.preparation.route;
    let Some(said) = run.preparation.exchanges.last().filter(|exchange| !exchange.is_assumed) else { return Ok(None) };
    let planning = PlanningContext::read(context, run).await?;
    let mut components = route.clone();
    if let Some(Route::Found(named, _)) = insight::route_by_name(planning.graph(), &said.answer, false) {
        components.extend(named.into_iter().filter(|name| !route.contains(name)));
    }
    Ok((components != *route).then(|| Event::Routed { components, reason: "you named it".into(), is_guess: false }))
}

pub(super) async fn reply(context: &JobContext<'_>, run: &Run) -> Result<Event, Halt> {
    let engine = context.engine;
    let question = &run.spec.goal.text;
    let index = engine.index().await?;
    let planning = PlanningContext::read(context, run).await?;
    let findings = insight::about_question(&index, &clip(question, 8000));
    let show = |line: &str| engine.observer.prose(&insight::check_citations(&index, line).text);
    let mut guide = NamedAgent::open(context, AgentIdentity::of_round(run, Role::Guide))?;
    guide.host.stream_lines_to(&show);
    let mut inputs = PromptInputs::read(context.store)?;
    inputs.memories = context.search_memories(&headline(question, 2000), run.tip(), |_| true).await?;
    let agent = AgentContext::of_named(context, &guide).await?;
    let brief = inputs.brief_of_run(run, planning.files());
    let mut leased = planning.open_bench(context).await?;
    let topic = Topic { facts: &findings.markdown(), excerpts: &findings.excerpts };
    let answer = guide::explain(agent.session(&mut leased.bench, &brief, false), &topic).await;
    leased.bench.close().await;
    let checked = insight::check_citations(&index, &answer?);
    for place in checked.removed.iter().take(5) {
        let note = format!("the model cited line {} of {}, which the project does not have", place.line, place.path);
        context.store.note(note)?;
    }
    Ok(Event::Replied { text: checked.text })
}

/// The components that a person chose: by their names, by their numbers in the list, or all of the list.
fn chosen(graph: &Graph, Exchange { question, answer, .. }: &Exchange) -> Option<Route> {
    let words: Vec<String> = answer.split([' ', ',']).map(str::to_lowercase).collect();
    let is_all = matches!(answer.trim().to_lowercase().as_str(), "all" | "both");
    let is_picked = |(number, name): &(u32, &String)| {
        is_all || words.contains(&number.to_string()) || words.contains(&name.to_lowercase())
    };
    let mut names: Vec<String> = (1..).zip(&question.choices).filter(is_picked).map(|(_, name)| name.clone()).collect();
    if let Some(Route::Found(named, _)) = insight::route_by_name(graph, answer, true) {
        names.retain(|name| !named.contains(name));
        names.extend(named);
    }
    (!names.is_empty()).then(|| Route::Found(names, "you chose".into()))
}
