//! The components in order, and what a change reaches.

use std::collections::{BTreeSet, HashMap};

use crate::assemble::{self, printable};
use crate::component::Component;
use crate::files::Files;
use crate::{paths, readers};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Graph {
    /// Each component comes after those that it depends on, as far as cycles allow. [`Self::read`] gives at least one.
    pub components: Vec<Component>,
    /// Notes for a person, on broken manifests and cycles.
    pub notes: Vec<String>,
    /// Whether something could not be read, so that a dependency may be missing.
    pub has_gaps: bool,
}

impl Graph {
    /// `files` are paths from the top of the repository. `read` is asked only for those that [`crate::is_read`].
    pub fn read(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Self {
        let files = Files::new(files, read);
        let (components, cycles) = upstream_first(&assemble::components(&files));
        // A fixture may well be broken on purpose.
        let matters = |file: &str| {
            !paths::is_sample(file) || components.iter().any(|component| component.path == paths::parent(file))
        };
        let warnings = files.into_warnings().into_iter().filter(|(file, _)| matters(file));
        let mut notes: Vec<String> = warnings.map(|(file, what)| printable(&format!("{file} {what}"))).collect();
        let has_gaps = !notes.is_empty();
        notes.extend(cycles);
        Self { components, notes, has_gaps }
    }

    pub fn named(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.name == name)
    }

    /// The innermost component that holds the file or folder.
    pub fn of(&self, path: &str) -> Option<&Component> {
        let holders = self.components.iter().filter(|component| component.contains(path));
        holders.max_by_key(|component| if component.is_root() { 0 } else { component.path.len() })
    }

    /// The components of the changed files and all that depend on them, upstream first.
    /// A manifest, a lock file or a file of no component affects all.
    pub fn affected(&self, changed: &[impl AsRef<str>]) -> Vec<&Component> {
        let owner = |path: &str| self.of(path).filter(|_| !readers::is_manifest(path));
        match changed.iter().map(|path| owner(path.as_ref())).collect::<Option<Vec<_>>>() {
            Some(owners) => self.downstream(&owners),
            None => self.components.iter().collect(),
        }
    }

    /// These components and all that depend on them, upstream first.
    pub fn downstream(&self, start: &[&Component]) -> Vec<&Component> {
        self.reach(start, self.edges().map(|(user, used)| (used, user)))
    }

    /// These components and all that they depend on, upstream first.
    pub fn upstream(&self, start: &[&Component]) -> Vec<&Component> {
        self.reach(start, self.edges())
    }

    /// The names of each component and of one that it depends on.
    pub(crate) fn edges(&self) -> impl Iterator<Item = (&str, &str)> {
        self.components
            .iter()
            .flat_map(|component| component.depends_on.iter().map(|used| (component.name.as_str(), used.as_str())))
    }

    fn reach<'a>(&self, start: &[&'a Component], steps: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<&Component> {
        let mut next: HashMap<&str, Vec<&str>> = HashMap::new();
        steps.for_each(|(from, to)| next.entry(from).or_default().push(to));
        let mut reached = BTreeSet::new();
        let mut fresh = start.iter().map(|component| component.name.as_str()).collect::<Vec<_>>();
        while let Some(name) = fresh.pop() {
            reached.insert(name);
            fresh.extend(next.remove(name).unwrap_or_default());
        }
        self.components.iter().filter(|component| reached.contains(component.name.as_str())).collect()
    }
}

/// A depth-first walk, with a note for each of the first few cycles that it has to cut.
fn upstream_first(components: &[Component]) -> (Vec<Component>, Vec<String>) {
    const MAX_CYCLES: usize = 10;
    let mut unseen: HashMap<&str, &Component> =
        components.iter().map(|component| (component.name.as_str(), component)).collect();
    let mut order = Vec::new();
    let mut cycles = Vec::new();
    for first in components {
        let mut trail = Vec::from_iter(
            unseen.remove(first.name.as_str()).map(|component| (component, component.depends_on.iter())),
        );
        while let Some((component, rest)) = trail.last_mut() {
            let Some(name) = rest.next() else {
                order.push(Component::clone(component));
                trail.pop();
                continue;
            };
            if let Some(next) = unseen.remove(name.as_str()) {
                trail.push((next, next.depends_on.iter()));
            } else if cycles.len() < MAX_CYCLES {
                let names =
                    trail.iter().map(|(component, _)| component.name.as_str()).skip_while(|visited| visited != name);
                let cycle = names.collect::<Vec<_>>().join(" -> ");
                if !cycle.is_empty() {
                    cycles.push(format!("there is a cycle: {cycle} -> {name}"));
                }
            }
        }
    }
    (order, cycles)
}
