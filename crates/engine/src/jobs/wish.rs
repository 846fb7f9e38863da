//! The first jobs for a request in a person's own words: to dispatch it, and then to route it or to answer it.

use agent::{Halt, Topic, dispatcher};
use components::Graph;
use insight::Route;
use protocol::text::{clip, headline};
use protocol::{Cause, Event, Problem, Question, RequestKind, Role};
use schedule::{Exchange, Run};

use super::Worker;
use super::ground::PlanningContext;
use super::papers::PromptInputs;
use crate::runs::Engine;
use crate::seat::AgentContext;

impl Worker<'_> {
    pub(super) async fn dispatch(&self, run: &Run) -> Result<Event, Halt> {
        let journal = self.journal;
        let request = &run.spec.goal.text;
        let earlier = run.spec.conversation.as_ref();
        let (way, intent) = match dispatcher::obvious(request, earlier.is_some_and(|it| it.last_change.is_some())) {
            Some(obvious) => obvious,
            None => {
                let aside = journal.aside(journal.casting(Role::Dispatcher))?;
                dispatcher::dispatch(&*self.crew.chats.get(&aside.model)?, &aside, &aside.past, request, earlier)
                    .await?
            }
        };
        if matches!(way, RequestKind::Question | RequestKind::FollowUp) {
            journal.engine.repo.delete_branch(&journal.id.branch(), run.branch_tip()).map_err(Problem::from)?;
        }
        Ok(Event::Dispatched { way, intent })
    }

    pub(super) fn route(&self, run: &Run) -> Result<Event, Problem> {
        let ground = PlanningContext::of(self.journal, run)?;
        let said = run.preparation.said_about(Cause::Route).last();
        let request = format!("{}\n{}", run.spec.goal.text, said.map_or("", |it| &it.answer));
        let route = match said.and_then(|it| chosen(ground.graph(), it)) {
            Some(route) => route,
            None => self.journal.engine.route_on(ground.graph(), &request)?,
        };
        // A builder may look anywhere, so a small change is not worth a question.
        let may_ask = said.is_none() && !run.spec.options.yes && run.preparation.way == Some(RequestKind::Goal);
        Ok(match route {
            Route::Found(components, reason) => Event::Routed { components, reason, is_guess: false },
            Route::Guessed(name, path) => {
                Event::Routed { components: vec![name], reason: format!("search finds {path}"), is_guess: true }
            }
            Route::Ambiguous(choices) if may_ask => {
                let question = Question::new(Cause::Route, "Which components is this about? Name one or several.");
                let question = Question { suggestion: choices.first().cloned(), choices, ..question };
                Event::Asked { step: 0, name: String::new(), question }
            }
            Route::Ambiguous(mut components) => {
                components.truncate(3);
                Event::Routed { components, reason: "it could be any of them".into(), is_guess: true }
            }
        })
    }

    /// Search can be wrong, so a component that a person names later is added to the route.
    pub(super) fn reroute(&self, run: &Run) -> Result<Option<Event>, Problem> {
        let preparation = &run.preparation;
        let mut components = run.preparation.route.clone();
        let Some(said) = preparation.exchanges.last().filter(|it| !it.is_assumed) else { return Ok(None) };
        let ground = PlanningContext::of(self.journal, run)?;
        if let Some(Route::Found(named, _)) = insight::route_by_name(ground.graph(), &said.answer, false) {
            components.extend(named.into_iter().filter(|name| !preparation.route.contains(name)));
        }
        Ok((components != preparation.route).then(|| Event::Routed {
            components,
            reason: "you named it".into(),
            is_guess: false,
        }))
    }

    pub(super) async fn reply(&self, run: &Run) -> Result<Event, Halt> {
        let journal = self.journal;
        let engine = self.journal.engine;
        let question = &run.spec.goal.text;
        let index = engine.index()?;
        let ground = PlanningContext::of(journal, run)?;
        let findings = insight::about_question(&index, &clip(question, 8000));
        let show = |line: &str| engine.observer.prose(&insight::check_citations(&index, line).text);
        let mut aside = journal.aside(journal.casting(Role::Guide))?;
        aside.on_line = Some(&show);
        let mut papers = PromptInputs::of(journal)?;
        papers.memories = journal.recollect(self.crew, &headline(question, 2000), run.tip(), |_| true).await?;
        let seat = AgentContext::beside(journal, self.crew, &aside).await?;
        let brief = papers.of_run(run, ground.site.files());
        let bench = &mut ground.bench()?;
        let topic = Topic { facts: &findings.markdown(), excerpts: &findings.excerpts };
        let answer = seat.sprint(bench, &brief, false).guide(&topic).await;
        bench.close().await;
        let checked = insight::check_citations(&index, &answer?);
        for place in checked.removed.iter().take(5) {
            journal.note(format!(
                "the model cited line {} of {}, which the project does not have",
                place.line, place.path
            ))?;
        }
        Ok(Event::Replied { text: checked.text })
    }
}

impl Engine {
    /// The index is opened only if no name decides it.
    pub fn route_on(&self, graph: &Graph, request: &str) -> Result<Route, Problem> {
        let by_search = || Ok(insight::route_by_search(graph, &self.index()?, request));
        insight::route_by_name(graph, request, false).map_or_else(by_search, Ok)
    }
}

/// By their names, by their numbers in the list, or all of it.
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
