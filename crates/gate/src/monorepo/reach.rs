//! The components that a change can reach. Manifests leave much unsaid, so naming a component counts as using it.

use std::collections::BTreeSet;

use components::{Component, Graph, Source};
use workspace::ProjectEnv;
use workspace::paths::{file_name, folder, normalised, stem};

use crate::change::edits::Edits;
use crate::change::split::is_test_file;
use crate::error::Result;

const WORDS_A_SEARCH: usize = 200;

/// Lists the components that the change reaches, upstream first. Wherever there is doubt, that is all of them.
pub(crate) fn reached<'a>(project_env: &'a ProjectEnv, edits: &Edits) -> Result<Vec<&'a Component>> {
    let graph = &project_env.graph;
    let changed = edits.0.keys().collect::<Vec<_>>();
    let mut reached = graph.affected(&changed);
    // What lies around a component, such as the settings of its tools, applies to it too.
    let owners: Vec<&Component> = changed.iter().filter_map(|path| graph.of(path)).collect();
    let is_inside =
        |component: &&Component| graph.has_gaps || owners.iter().any(|owner| owner.contains(&component.path));
    reached.extend(graph.components.iter().filter(is_inside));
    // With no package's manifest to set it apart, a component is also a piece of those around it.
    let is_piece = |component: &&&Component| {
        component.found_by.iter().all(|source| matches!(source, Source::Declared | Source::Nix))
    };
    reached.extend(
        graph.components.iter().filter(|other| owners.iter().filter(is_piece).any(|own| other.contains(&own.path))),
    );
    let links = links(project_env)?;
    let mut known = BTreeSet::new();
    let mut loose = BTreeSet::new();
    loop {
        reached = graph.downstream(&reached);
        let names =
            reached.iter().flat_map(|other| names(graph, other, project_env.base.files.iter().chain(edits.0.keys())));
        let fresh: Vec<String> =
            names.chain(std::mem::take(&mut loose)).filter(|name| known.insert(name.clone())).collect();
        let is_reached = |path: &str| {
            reached.iter().any(|other| graph.of(path) == Some(other) || other.prefix().starts_with(&format!("{path}/")))
        };
        let linking = links.iter().filter(|(_, target)| target.is_empty() || is_reached(target));
        let mut users: Vec<&Component> = linking.filter_map(|(link, _)| graph.of(link)).collect();
        users.retain(|user| !reached.contains(user));
        if reached.len() == graph.components.len() || (fresh.is_empty() && users.is_empty()) {
            return Ok(reached);
        }
        let names_one = |command: &String| fresh.iter().any(|name| command.contains(name));
        users.extend(graph.components.iter().filter(|user| {
            user.checks.iter().chain(&user.prepare).filter(|command| command.contains("..")).any(names_one)
        }));
        for path in mentioning(project_env, &fresh)? {
            let owner = graph.of(&path);
            users.extend(owner);
            // A shared script may stand between two components.
            if owner.is_none_or(Component::is_root) && !components::is_manifest(&path) {
                loose.insert(word_for(&path).to_owned());
            }
        }
        reached.extend(users);
    }
}

/// The words by which others would refer to it: its names, and the Python modules that it offers.
fn names<'a>(graph: &Graph, component: &Component, files: impl Iterator<Item = &'a String>) -> Vec<String> {
    let has_name = !component.is_root() || component.found_by.iter().any(|source| *source != Source::Nix);
    let mut names = Vec::from_iter(has_name.then(|| component.name.clone()));
    if !component.is_root() {
        names.push(file_name(&component.path).to_owned());
    }
    names.extend(component.library.iter().flat_map(|name| [name.clone(), format!("lib{name}")]));
    let prefix = component.prefix();
    for path in files.filter(|path| path.starts_with(&prefix) && !is_test_file(path)) {
        let inner = &path[prefix.len()..];
        let inner = ["src/", "python/", "lib/"].iter().find_map(|top| inner.strip_prefix(top)).unwrap_or(inner);
        let module = inner.strip_suffix(".py").and_then(|relative| relative.split('/').next());
        let is_informative = |module: &&str| !matches!(*module, "setup" | "conftest" | "tests" | "test" | "__init__");
        let is_new = |module: &&str| !names.iter().any(|name| name == module) && graph.of(path) == Some(component);
        names.extend(module.filter(is_informative).filter(is_new).map(str::to_owned));
    }
    names
}

fn word_for(path: &str) -> &str {
    let parent = file_name(folder(path).trim_end_matches('/'));
    if matches!(stem(path), "__init__" | "index" | "mod") && !parent.is_empty() { parent } else { stem(path) }
}

/// The files that have one of the words, but for prose and lock files.
fn mentioning(project_env: &ProjectEnv, words: &[String]) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    for words in words.chunks(WORDS_A_SEARCH) {
        let choices: Vec<String> = words.iter().map(|word| workspace::loose_pattern(word)).collect();
        let pattern = format!("(^|[^[:alnum:]_])({})([^[:alnum:]_]|$)", choices.join("|"));
        // Unlike `Tree::grep`, this does not take a failure for silence.
        paths.extend(project_env.repo.grep(&project_env.base.id, &pattern, &["*"])?.into_iter().map(|(path, _)| path));
    }
    paths.retain(|path| {
        let is_lock = file_name(path) == "flake.lock" || (components::is_manifest(path) && !components::is_read(path));
        !is_lock && !matches!(path.rsplit_once('.'), Some((_, "md" | "rst" | "adoc")))
    });
    Ok(paths)
}

/// Each symbolic link, with the path that it leads to.
fn links(project_env: &ProjectEnv) -> Result<Vec<(String, String)>> {
    let base = &project_env.base;
    let paths = project_env.repo.links(&base.id)?;
    let targets = base.texts(&paths)?.into_iter().map(Option::unwrap_or_default);
    Ok(paths
        .iter()
        .zip(targets)
        .map(|(path, to)| (path.clone(), normalised(&format!("{}{to}", folder(path)))))
        .collect())
}
