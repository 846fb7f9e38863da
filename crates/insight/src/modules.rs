//! A project's code in a dozen or so groups, and which of them import which.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use index::{File, Index};
use protocol::text::{count, some_of};

use crate::findings::Fact;

const FEWEST: usize = 4;
const MOST: usize = 14;
/// More than this cannot be read in a diagram.
const MAX_ARROWS_EACH: usize = 4;

pub(crate) struct Modules(Vec<Module>);

struct Module {
    /// A file, or a folder with its slash.
    path: String,
    files: usize,
    lines: usize,
    /// The positions of the modules that this one imports, the most imported first.
    uses: Vec<usize>,
}

pub(crate) fn own_code(index: &Index) -> impl Iterator<Item = &File> {
    index.files().iter().filter(|file| file.language.is_some() && is_own(file))
}

pub(crate) fn is_own(file: &File) -> bool {
    let is_vendored = file.path.split('/').any(|part| ["vendor", "_vendor", "vendored", "third_party"].contains(&part));
    !file.is_test && !file.is_generated && !is_vendored
}

fn cut(path: &str, depth: usize) -> &str {
    path.match_indices('/').nth(depth).map_or(path, |(at, _)| &path[..=at])
}

impl Modules {
    /// The largest groups, at the first depth where the code splits into several folders.
    pub fn of(index: &Index) -> Self {
        let at_depth = |depth: usize| {
            let mut sizes: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
            for file in own_code(index) {
                let (files, lines) = sizes.entry(cut(&file.path, depth)).or_default();
                *files += 1;
                *lines += file.lines;
            }
            let modules = sizes.into_iter().map(|(path, (files, lines))| Module {
                path: path.into(),
                files,
                lines,
                uses: Vec::new(),
            });
            let mut modules: Vec<Module> = modules.collect();
            modules.sort_by_key(|module| Reverse(module.lines));
            modules
        };
        let total: usize = own_code(index).map(|file| file.lines).sum();
        let parts_ways = |modules: &[Module]| modules.len() >= FEWEST && modules[0].lines * 4 <= total * 3;
        let depth = (0..8).find(|depth| parts_ways(&at_depth(*depth))).unwrap_or(8);
        let mut modules = at_depth(depth);
        modules.truncate(MOST);
        let position = |path: &str| modules.iter().position(|module| module.path == cut(path, depth));
        let mut imports = vec![BTreeMap::<usize, usize>::new(); modules.len()];
        for (file, from) in own_code(index).filter_map(|file| Some((file, position(&file.path)?))) {
            for to in index.imports(&file.path).iter().filter_map(|import| position(import)).filter(|to| *to != from) {
                *imports[from].entry(to).or_default() += 1;
            }
        }
        for (module, imports) in modules.iter_mut().zip(imports) {
            module.uses = imports.keys().copied().collect();
            module.uses.sort_by_key(|to| Reverse(imports[to]));
        }
        Self(modules)
    }

    pub fn facts(&self) -> impl Iterator<Item = Fact> {
        self.0.iter().map(|module| {
            let used: Vec<&str> = module.uses.iter().map(|to| self.0[*to].path.as_str()).collect();
            let files = if module.files > 1 { format!(" in {} files", module.files) } else { String::new() };
            let uses = if used.is_empty() { String::new() } else { format!("; imports {}", some_of(&used, 6)) };
            Fact::at(&module.path, None, format!("{}{files}{uses}", count(module.lines, "line")))
        })
    }

    pub fn mermaid(&self) -> Option<String> {
        let nodes = self
            .0
            .iter()
            .enumerate()
            .map(|(at, module)| format!("\n  m{at}[\"{}\"]", components::mermaid_label(&module.path)));
        let arrows = self.0.iter().enumerate().flat_map(|(at, module)| {
            module.uses.iter().take(MAX_ARROWS_EACH).map(move |to| format!("\n  m{at} --> m{to}"))
        });
        (!self.0.is_empty()).then(|| format!("flowchart TD{}", nodes.chain(arrows).collect::<String>()))
    }
}
