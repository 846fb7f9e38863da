//! Files that import one another. In Rust, Go and Java that is usual within a package, and harmless.

use std::collections::{HashMap, HashSet};

use index::Index;
use syntax::Language;

use super::{Smell, SmellKind};
use crate::calls::is_folder_module;
use crate::modules::own_code;

const LONGEST: usize = 8;

pub(super) fn find(index: &Index) -> Vec<Smell> {
    let files =
        own_code(index).filter(|file| !matches!(file.language, Some(Language::Rust | Language::Go | Language::Java)));
    let paths: Vec<&str> = files.map(|file| file.path.as_str()).collect();
    // A module that imports from its own package goes through the package's front file, which is no fault.
    let is_own_package_file =
        |from: &str, to: &str| is_folder_module(to) && from.starts_with(&to[..to.rfind('/').map_or(0, |at| at + 1)]);
    let edges = |path: &&str| {
        let imports = index.imports_when_run(path).into_iter().filter(|to| !is_own_package_file(path, to));
        imports.filter_map(|to| paths.binary_search(&to.as_str()).ok()).collect()
    };
    let imports: Vec<Vec<usize>> = paths.iter().map(edges).collect();
    let mut reported = HashSet::new();
    let mut smells = Vec::new();
    for start in 0..paths.len() {
        let Some(cycle) = (!reported.contains(&start)).then(|| shortest(&imports, start)).flatten() else { continue };
        let ring: Vec<&str> = cycle.iter().chain([&start]).map(|file| paths[*file]).collect();
        let suggestion = format!(
            "Break the import cycle {}: move what they share into a module that imports none of them.",
            ring.join(" -> ")
        );
        smells.push(Smell {
            kind: SmellKind::ImportCycle,
            path: paths[start].to_owned(),
            line: 1,
            size: cycle.len(),
            suggestion,
        });
        reported.extend(cycle);
    }
    smells
}

/// The shortest cycle through `start`, beginning there.
fn shortest(imports: &[Vec<usize>], start: usize) -> Option<Vec<usize>> {
    let mut importer = HashMap::new();
    let mut frontier = vec![start];
    for _ in 0..LONGEST {
        let mut next = Vec::new();
        for (from, to) in frontier.iter().flat_map(|from| imports[*from].iter().map(move |to| (*from, *to))) {
            if to == start {
                let mut cycle: Vec<usize> =
                    std::iter::successors(Some(from), |file| importer.get(file).copied()).collect();
                cycle.reverse();
                return Some(cycle);
            }
            importer.entry(to).or_insert_with(|| {
                next.push(to);
                from
            });
        }
        frontier = next;
    }
    None
}
