//! `components`, `explore`, `explain` and `ask`. Code gives the facts and a model the prose, and without a model the
//! facts still stand.

use std::path::Path;
use std::rc::Rc;

use ::components::Graph;
use index::Index;
use insight::{Checked, Findings, Route};
use protocol::text::{count, some_of};
use protocol::{Options, Problem};

use super::Context;
use crate::components::{self, commands_of};
use crate::config::without_secrets;
use crate::exit::Exit;
use crate::guide::{self, Explanation, ExplanationKind};
use crate::indexing::{self, OpenedIndex};
use crate::interrupt::Abort;
use crate::update::{Report, Update};

const EXPLORE: &str = "Describe this project for a developer who is new to it: what it is for, how its parts fit together, and how \
                       data flows through it.";

pub(crate) fn components(cx: Context<'_>) -> Result<Exit, Problem> {
    let all = components::read(cx.engine, cx.options().clone())?;
    // A note can quote a file's name, which must not start a line of its own.
    let notes: Vec<String> = all.graph.notes.iter().map(|note| note.replace('\n', "\\n")).collect();
    cx.frontend.report(Report::Components(all));
    cx.notes(&notes);
    Ok(Exit::Done)
}

/// Ends with [`Exit::Waiting`] where a run would have to ask.
pub(crate) async fn route(cx: Context<'_>, request: &str) -> Result<Exit, Problem> {
    let graph = components::read(cx.engine, cx.options().clone())?.graph;
    let (names, reason, exit) = match engine::route_on(cx.engine, &graph, request).await? {
        Route::Found(names, reason) => (names, reason, Exit::Done),
        Route::Guessed(name, path) => (vec![name], format!("search finds {path}"), Exit::Done),
        Route::Ambiguous(names) => (names, "it is one of several candidates".into(), Exit::Waiting),
    };
    let components = names.iter().filter_map(|name| graph.named(name)).cloned().collect();
    cx.frontend.report(Report::Routed { components, reason });
    Ok(exit)
}

pub(crate) fn smells(cx: Context<'_>, limit: usize) -> Result<Exit, Problem> {
    cx.frontend.report(Report::Smells { smells: insight::smells(&open_index(cx)?), limit });
    Ok(Exit::Done)
}

pub(crate) async fn explore(cx: Context<'_>) -> Result<Exit, Abort> {
    let index = open_index(cx)?;
    let all = components::read(cx.engine, cx.options().clone())?;
    cx.notes(&all.graph.notes);
    let mut commands = Vec::new();
    for component in &all.graph.components {
        let own = commands_of(&all.builds, component).iter().chain(commands_of(&all.checks, component));
        commands.extend(own.map(|command| (component.name.as_str(), command.as_str())));
    }
    let findings = insight::overview(&index, &all.graph, &commands);

    let (explanation, exit) = with_prose(cx, ExplanationKind::Overview, EXPLORE, findings, &index).await;
    cx.frontend.report(Report::Explained(Rc::clone(&explanation)));
    if let Some(memory) = cx.config.memory_of_runs()?
        && let Err(problem) =
            guide::remember_overview(cx.engine, &memory, &explanation.findings, explanation.text()).await
    {
        cx.frontend.note(format!("this is not remembered: {}", problem.message));
    }
    Ok(exit)
}

pub(crate) async fn explain(cx: Context<'_>, target: &str) -> Result<Exit, Abort> {
    let index = open_index(cx)?;
    let files: Vec<String> = index.files().iter().map(|file| file.path.clone()).collect();
    let graph = Graph::read(&files, &|path| index.text(path));
    let findings = insight::explanation(&index, &graph, &from_root(cx, target))?;
    let task = format!("Explain {}: its purpose, how it works, and its place in the project.", findings.subject);
    let (explanation, exit) = with_prose(cx, ExplanationKind::Explanation, &task, findings, &index).await;
    cx.frontend.report(Report::Explained(explanation));
    Ok(exit)
}

pub(crate) async fn ask(cx: Context<'_>, question: &str) -> Result<Exit, Abort> {
    let question = cx.engine.secrets().masked(question).trim().to_owned();
    if question.is_empty() || question.len() > index::MAX_QUERY_BYTES {
        let problem = Problem::usage(format!("the question is empty, or over {} KiB", index::MAX_QUERY_BYTES >> 10));
        return Err(problem.with_remedy("Ask it in a few words.").into());
    }
    let index = open_index(cx)?;
    let findings = insight::about_question(&index, &question);
    let (explanation, exit) = with_prose(cx, ExplanationKind::Answer, &question, findings, &index).await;
    cx.frontend.report(Report::Explained(explanation));
    Ok(exit)
}

fn open_index(cx: Context<'_>) -> Result<Index, Problem> {
    let OpenedIndex { index, has_changed } = indexing::open(&cx.config.platform, cx.engine.root(), cx.frontend)?;
    if has_changed {
        cx.notes(index.notes());
    }
    Ok(index)
}

/// Turns a `PATH[:SYMBOL]` as it is typed in a subfolder, or in full, into one from the top of the repository.
fn from_root(cx: Context<'_>, target: &str) -> String {
    let (path, symbol) = target.split_at(target.find(':').unwrap_or(target.len()));
    let full = cx.config.invocation.folder.join(path).canonicalize().ok().filter(|_| !path.is_empty());
    let inside = full.as_deref().and_then(|full| full.strip_prefix(cx.engine.root()).ok()).and_then(Path::to_str);
    format!("{}{symbol}", inside.unwrap_or(path))
}

/// Adds a model's prose to the facts. If that fails or is interrupted, the facts are given alone.
async fn with_prose(
    cx: Context<'_>,
    kind: ExplanationKind,
    task: &str,
    findings: Findings,
    index: &Index,
) -> (Rc<Explanation>, Exit) {
    let mut explanation = Explanation { kind, findings, prose: Checked::default(), no_prose_because: None };
    if cx.config.invocation.no_model {
        return (Rc::new(explanation), Exit::Done);
    }
    let written = cx.interrupt.guard(Box::pin(write_prose(cx, task, &explanation.findings))).await;
    match written {
        Ok(prose) => explanation.prose = insight::check_citations(index, &prose),
        Err(Abort::Interrupted) => return (Rc::new(explanation), Exit::Interrupted),
        Err(Abort::Problem(Problem { message, remedy, .. })) => {
            cx.frontend.note(format!("only the facts are given, since {message}. {}", remedy.unwrap_or_default()));
            explanation.no_prose_because = Some(message);
        }
    }
    let removed = explanation.prose.removed.iter();
    let places: Vec<_> = removed.map(|citation| format!("line {} of {}", citation.line, citation.path)).collect();
    if !places.is_empty() {
        let number = count(places.len(), "place");
        cx.frontend.note(format!("the model cited {number} that the project does not have: {}", some_of(&places, 5)));
    }
    (Rc::new(explanation), Exit::Done)
}

async fn write_prose(cx: Context<'_>, task: &str, findings: &Findings) -> Result<String, Problem> {
    let chooser = cx.config.models();
    let first = chooser.choose(None).await?;
    let model = without_secrets(&first);
    let max_cost = chooser.cap([&first]);
    cx.frontend.show(Update::GuideModel { name: model.name.clone(), cap: max_cost });
    let options = Options { max_cost, ..cx.options().clone() };
    guide::write(cx.engine, &cx.agent_services(&first)?, &model, &options, task, findings).await
}
