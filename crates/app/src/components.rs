//! The checkout's components, with what the gate would run for each.

use std::collections::HashMap;
use std::hash::BuildHasher;

use components::{Component, Graph};
use engine::Engine;
pub use gate::Components;
use protocol::text::decode;
use protocol::{Options, Problem, SandboxKind};

/// Reads the checkout with its uncommitted work. Nothing is run, and settings that the gate would refuse only cost a note.
pub fn read(engine: &Engine, options: Options) -> Result<Components, Problem> {
    let snapshot = engine.repo.snapshot()?;
    let options = Options { sandbox: SandboxKind::None, ..options };
    let options = engine.with_set_up(&snapshot.commit, options)?;
    let problem = match engine.project(&snapshot.commit, &options, None) {
        Ok(site) => return Ok(gate::Components::of(&site, &options.checks)?),
        Err(problem) => problem,
    };
    let read = |path: &str| Some(decode(&engine.repo.read(&snapshot.tree, path).ok()??));
    let mut graph = Graph::read(&engine.repo.files(&snapshot.tree)?, &read);
    graph.notes.push(format!("the checks are not known: {}", problem.message));
    Ok(Components { graph, checks: HashMap::new(), builds: HashMap::new() })
}

/// The component's commands in one of the tables of [`Components`].
pub fn commands_of<'a>(
    by_name: &'a HashMap<String, Vec<String>, impl BuildHasher>,
    component: &Component,
) -> &'a [String] {
    by_name.get(&component.name).map_or(&[], Vec::as_slice)
}
