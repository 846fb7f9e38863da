//! The facts of `explore`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use components::Graph;
use index::Index;
use protocol::text::{count, some_of};

use crate::calls::callees;
use crate::entry_points::{EntryPoint, entry_points};
use crate::findings::{Fact, Findings};
use crate::modules::{Modules, own_code};

const MAX_FLOWS: usize = 3;
const STEPS_OF_A_FLOW: usize = 5;

/// `commands` has each component's name with a command that builds or tests it.
pub fn overview(index: &Index, graph: &Graph, commands: &[(&str, &str)]) -> Findings {
    let subject = index.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let entries = entry_points(index);
    let modules = Modules::of(index);
    let has_parts = graph.components.len() > 1;
    let diagram = if has_parts { Some(graph.mermaid()) } else { modules.mermaid() };
    let excerpts =
        entries.iter().take(2).map(|entry| (entry.path.clone(), *entry.lines.start(), *entry.lines.end())).collect();
    let mut findings = Findings { subject, diagram, excerpts, sections: Vec::new() };
    findings.add("What it is", readme(index, "").into_iter().chain(sizes(index)));
    let components = graph.components.iter().rev().map(|component| {
        let uses = if component.depends_on.is_empty() {
            String::new()
        } else {
            format!("; depends on {}", some_of(&component.depends_on, 8))
        };
        let language = component.language.map(|language| format!(" ({language})")).unwrap_or_default();
        Fact::new(format!(
            "{}{language}, in {}{uses}",
            component.name,
            if component.is_root() { "the top folder" } else { &component.path }
        ))
    });
    findings.add("Components", components);
    findings.add_or("Entry points", entries.iter().map(EntryPoint::fact), "none were found, so it may be a library");
    findings.add("Architecture", modules.facts());
    findings.add("Most imported", most_imported(index));
    findings.add("Flow from the entry points", entries.iter().take(MAX_FLOWS).flat_map(|entry| flow(index, entry)));
    findings.add_or("Build and test", distinct_commands(commands, has_parts), "no checks were found");
    findings
}

/// A workspace's one command is that of all its members.
fn distinct_commands<'a>(commands: &'a [(&str, &str)], has_parts: bool) -> impl Iterator<Item = Fact> + 'a {
    let mut seen = BTreeSet::new();
    commands.iter().filter(move |(_, command)| seen.insert(*command)).map(move |(_, command)| {
        let names: Vec<&str> = commands.iter().filter(|entry| entry.1 == *command).map(|entry| entry.0).collect();
        Fact::new(if has_parts { format!("{}: {command}", some_of(&names, 4)) } else { (*command).to_owned() })
    })
}

/// The first paragraph of prose in that folder's README.
pub(crate) fn readme(index: &Index, prefix: &str) -> Option<Fact> {
    let is_readme = |name: &str| name.to_lowercase().starts_with("readme") && !name.contains('/');
    let file = index
        .files()
        .iter()
        .filter(|file| file.path.strip_prefix(prefix).is_some_and(is_readme))
        .min_by_key(|file| file.path.len())?;
    let text = index.text(&file.path)?;
    let is_prose = |line: &str| {
        line.starts_with(|character: char| character.is_alphanumeric() || "*`_".contains(character))
            && line.split(' ').count() > 3
    };
    let first = text.lines().position(is_prose)?;
    let paragraph: Vec<&str> = text.lines().skip(first).take_while(|line| !line.trim().is_empty()).collect();
    Some(Fact::at(&file.path, Some(first + 1), paragraph.join(" ")))
}

fn sizes(index: &Index) -> impl Iterator<Item = Fact> {
    let mut sizes: BTreeMap<&str, (usize, usize, usize)> = BTreeMap::new();
    for (file, language) in
        index.files().iter().filter(|file| !file.is_generated).filter_map(|file| Some((file, file.language?)))
    {
        let (lines, files, tests) = sizes.entry(language.name()).or_default();
        *lines += file.lines;
        *files += 1;
        *tests += usize::from(file.is_test);
    }
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|(_, size)| Reverse(*size));
    sizes.into_iter().map(|(language, (lines, files, tests))| {
        Fact::new(format!(
            "{language}: {} in {}, {tests} of them for tests",
            count(lines, "line"),
            count(files, "file")
        ))
    })
}

fn most_imported(index: &Index) -> impl Iterator<Item = Fact> {
    let mut files: Vec<_> =
        own_code(index).map(|file| (Reverse(index.importers(&file.path).len()), &file.path)).collect();
    files.sort();
    files
        .into_iter()
        .take(5)
        .filter(|(users, _)| users.0 > 1)
        .map(|(users, path)| Fact::at(path, None, format!("by {} files", users.0)))
}

/// Each step lists a function's calls, and goes on into the one that calls most itself.
fn flow(index: &Index, entry: &EntryPoint) -> Vec<Fact> {
    let mut facts = Vec::<Fact>::new();
    let mut at = entry.fact();
    let mut called = callees(index, &entry.path, &entry.lines);
    while !called.is_empty() && facts.len() < STEPS_OF_A_FLOW {
        let names: Vec<&str> = called.iter().map(|symbol| symbol.qualified.as_str()).collect();
        facts.push(Fact { text: format!("{} calls {}", at.text, some_of(&names, 8)), ..at });
        let is_new = |symbol: &syntax::Symbol| {
            facts.iter().all(|fact| (fact.path.as_ref(), fact.line) != (Some(&symbol.path), Some(symbol.first_line)))
        };
        let deeper = called
            .into_iter()
            .filter(is_new)
            .map(|symbol| (callees(index, &symbol.path, &(symbol.first_line..=symbol.last_line)), symbol));
        let Some((next, symbol)) = deeper.max_by_key(|(next, _)| next.len()) else { break };
        called = next;
        at = Fact::at(&symbol.path, Some(symbol.first_line), &symbol.qualified);
    }
    facts
}
