//! Which components a request is about: by the names and paths that it mentions, and else by search. No model is used.

use std::collections::HashMap;

use components::{Component, Graph};
use index::{Found, Index};

const MAX_CANDIDATES: usize = 5;
const FILES_WEIGHED: usize = 60;
/// The weight of each further file of a component, relative to the file before it.
const DECAY: f32 = 0.4;
/// The boost for a component whose name is also a word of the request.
const NAMED: f32 = 1.15;
/// The boost for a component whose name opens the request, or follows "in".
const ADDRESSED: f32 = 1.5;
/// The weight of a file's comments, relative to its rank.
const COMMENTS: f32 = 0.8;
/// A runner-up that comes this near makes the request ambiguous.
const NEAR: f32 = 0.98;
const KINDS: [&str; 9] =
    ["crate", "package", "component", "module", "library", "service", "app", "subflake", "project"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// The components, with the reason.
    Found(Vec<String>, String),
    /// The component that a search found, with the file that speaks for it.
    Guessed(String, String),
    /// The candidates, best first.
    Ambiguous(Vec<String>),
}

/// `None` if no component is beyond doubt. With `is_choice`, the text answers the question which are meant, so any
/// name counts.
pub fn route_by_name(graph: &Graph, request: &str, is_choice: bool) -> Option<Route> {
    if let [only] = &graph.components[..] {
        return Some(Route::Found(vec![only.name.clone()], "it is the only component".into()));
    }
    let tokens = tokens(request);
    let names = Names::of(graph);
    let mut found: Vec<&Component> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|neighbour| tokens.get(neighbour));
        let is_called_one = beside.into_iter().any(|word| KINDS.contains(&word.trim_end_matches('s')));
        let is_quoted = request.to_lowercase().contains(&format!("`{token}`"));
        // A plain word, such as "model" or "web", need not mean the component.
        let is_telling = is_choice || is_called_one || is_quoted || token.contains(['-', '_', '/', '@']);
        let by_path = || token.contains('/').then(|| holder(graph, token)).flatten();
        found.extend(names.get(token).filter(|_| is_telling).or_else(by_path));
    }
    let found = graph.components.iter().filter(|component| found.contains(component));
    let found: Vec<String> = found.map(|component| component.name.clone()).collect();
    (!found.is_empty()).then(|| Route::Found(found, "the request names it".into()))
}

pub fn route_by_search(graph: &Graph, index: &Index, request: &str) -> Route {
    let tokens = tokens(request);
    let names = Names::of(graph);
    let emphasis = |component: &Component| {
        let places = (0..tokens.len()).filter(|at| names.get(&tokens[*at]) == Some(component));
        places.map(|at| if at == 0 || tokens[at - 1] == "in" { ADDRESSED } else { NAMED }).fold(1.0, f32::max)
    };
    let mut scores: Vec<(&Component, f32, f32, String)> = Vec::new();
    for (path, score) in best_files(index, request) {
        let Some(component) = graph.of(&path) else { continue };
        let score = score * emphasis(component);
        match scores.iter_mut().find(|score| score.0 == component) {
            Some((_, total, share, _)) => {
                *total += score * *share;
                *share *= DECAY;
            }
            None => scores.push((component, score, DECAY, path)),
        }
    }
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    match &scores[..] {
        [(best, score, _, path), rest @ ..] if rest.first().is_none_or(|next| next.1 < score * NEAR) => {
            Route::Guessed(best.name.clone(), path.clone())
        }
        [] => {
            Route::Ambiguous(graph.components.iter().rev().take(20).map(|component| component.name.clone()).collect())
        }
        _ => Route::Ambiguous(scores.iter().take(MAX_CANDIDATES).map(|score| score.0.name.clone()).collect()),
    }
}

/// The matching files with their scores, best first. Tests and documents count only if no code matches.
fn best_files(index: &Index, request: &str) -> Vec<(String, f32)> {
    let is_product = |hit: &Found| index.file(&hit.path).is_some_and(|file| file.language.is_some() && !file.is_test);
    let mut found = index.search(request, FILES_WEIGHED);
    if found.iter().any(is_product) {
        found.retain(is_product);
    }
    let best = found.first().map_or(1.0, |hit| hit.score);
    let comments = index.comment_scores(request, &found);
    let mut files: Vec<_> =
        found.into_iter().zip(comments).map(|(hit, said)| (hit.path, hit.score / best + COMMENTS * said)).collect();
    files.sort_by(|a, b| b.1.total_cmp(&a.1));
    files
}

/// The names by which each component may be called. A name that two share stands for neither.
struct Names<'a>(HashMap<String, Option<&'a Component>>);

impl<'a> Names<'a> {
    fn of(graph: &'a Graph) -> Self {
        let mut names = HashMap::new();
        for component in graph.components.iter().filter(|component| !component.is_root()) {
            let last = |text: &'a str| text.rsplit('/').next().unwrap_or(text);
            for name in [last(&component.name), last(&component.path), &component.path] {
                let known = names.entry(plain(name)).or_insert(Some(component));
                known.take_if(|other| *other != component);
            }
        }
        // The top's name is mostly the project's, which says nothing of where a change belongs.
        names.extend(
            graph
                .components
                .iter()
                .filter(|component| !component.is_root())
                .map(|component| (plain(&component.name), Some(component))),
        );
        Self(names)
    }

    fn get(&self, token: &str) -> Option<&'a Component> {
        *self.0.get(&plain(token))?
    }
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

fn holder<'a>(graph: &'a Graph, path: &str) -> Option<&'a Component> {
    let holders = graph
        .components
        .iter()
        .filter(|component| !component.is_root() && path.starts_with(&component.prefix().to_lowercase()));
    holders.max_by_key(|component| component.path.len())
}

/// Words, names and paths, in lower case.
fn tokens(request: &str) -> Vec<String> {
    let tokens = request.split(|character: char| !character.is_alphanumeric() && !"-_/.@".contains(character));
    let tokens = tokens.map(|token| token.trim_start_matches("./").trim_end_matches(['.', '-', '/']).to_lowercase());
    // `@path` attaches a file, and `@scope/name` is a package.
    let bare = |token: String| [token.strip_prefix('@').map(str::to_owned), Some(token)];
    tokens.filter(|token| !token.is_empty()).flat_map(bare).flatten().collect()
}
