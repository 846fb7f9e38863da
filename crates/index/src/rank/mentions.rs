//! The signals that come from the tree: the files that a query names, and those next to its best matches in the graph.

use super::query::{Mention, Query};
use super::{Candidate, Signal, as_float};
use crate::graph::ImportGraph;
use crate::paths;
use crate::resolve::stands_for_folder;

/// This many of the best matches point to their neighbours.
const VOTERS: usize = 20;

pub fn score(imports: ImportGraph<'_>, query: &Query, candidates: &mut [Candidate]) {
    let mut depth = 0;
    for mention in &query.mentions {
        let files = named(imports, mention);
        let share = 1.0 / as_float(files.len());
        let is_frame = mention.line.is_some() && files.iter().any(|file| !imports.catalog.files[*file].is_test);
        depth += usize::from(is_frame);
        for file in files {
            let candidate = &mut candidates[file];
            let (signal, value) =
                if is_frame { (Signal::Frame, share / as_float(depth)) } else { (Signal::Mention, share) };
            candidate[signal] = candidate[signal].max(value);
            candidate.line = candidate.line.or(mention.line);
            if query.only.as_deref().is_some_and(|only| only.starts_with(&mention.path)) {
                candidate[Signal::Exact] = candidate[Signal::Exact].max(0.5);
            }
        }
    }
}

/// The files whose paths end most like the mention, which may be a path on another machine.
fn named(imports: ImportGraph<'_>, mention: &Mention) -> Vec<usize> {
    let resolver = imports.resolver();
    let as_path: Vec<&str> = mention.path.split('/').collect();
    let same_name = resolver.named(paths::stem(&mention.path));
    let shared = same_name.map(|file| (shared_end(&imports.catalog.files[file].path, &as_path), file));
    // A library's `json/decoder.py` is not the project's `shop/decoder.py`.
    let files = best(
        shared.filter(|&(parts, file)| {
            parts > 1 || as_path.len() == 1 || !imports.catalog.files[file].path.contains('/')
        }),
        1,
    );
    if !files.is_empty() {
        return files;
    }
    // A module may be followed by names within it: `shop.cart.Cart.total`.
    let parts: Vec<&str> = mention.path.split(['.', '/']).take(32).collect();
    let modules = (0..parts.len()).flat_map(|last| {
        let parts = &parts[..=last];
        resolver.named(parts[last]).filter(|file| imports.catalog.files[*file].language.is_some()).map(move |file| {
            let path = &imports.catalog.files[file].path;
            let bare = path.rsplit_once('.').map_or("", |(bare, _)| bare);
            (shared_end(if stands_for_folder(path) { paths::folder(path) } else { bare }, parts), file)
        })
    });
    best(modules, 2)
}

fn shared_end(path: &str, parts: &[&str]) -> usize {
    path.rsplit('/').zip(parts.iter().rev()).take_while(|(a, b)| a == *b).count()
}

fn best(files: impl Iterator<Item = (usize, usize)>, least: usize) -> Vec<usize> {
    let files: Vec<(usize, usize)> = files.collect();
    let most = files.iter().map(|(shared, _)| *shared).fold(least, usize::max);
    files.into_iter().filter(|(shared, _)| *shared == most).map(|(_, file)| file).collect()
}

/// A report often reads like a test or a caller of the code that is at fault.
pub fn spread(imports: ImportGraph<'_>, candidates: &mut [Candidate]) {
    let matches = |candidate: &Candidate| candidate[Signal::Text] + candidate[Signal::Chunk];
    let is_source =
        |candidate: &&Candidate| imports.catalog.files[candidate.file].language.is_some() && matches(candidate) > 0.0;
    let mut voters: Vec<(f32, usize)> =
        candidates.iter().filter(is_source).map(|candidate| (matches(candidate), candidate.file)).collect();
    voters.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (rank, (_, voter)) in voters.into_iter().take(VOTERS).enumerate() {
        let vote = 1.0 / as_float(rank + 2);
        let imported = imports.imported(voter);
        for file in imported {
            candidates[*file][Signal::Graph] += vote / as_float(imported.len()).sqrt();
        }
        let path = &imports.catalog.files[voter].path;
        let namesakes = paths::subject(path).into_iter().flat_map(|subject| imports.resolver().named(subject));
        let namesakes = namesakes
            .filter(|file| imports.catalog.files[*file].language.is_some() && !imports.catalog.files[*file].is_test);
        if let Some(file) = imports.resolver().nearest(path, namesakes) {
            candidates[file][Signal::Graph] += vote;
        }
    }
}
