//! Which files import which, and so which tests reach which code.

use std::collections::VecDeque;
use std::sync::OnceLock;

use syntax::Language;

use crate::catalog::Catalog;
use crate::paths;
use crate::resolve::{Layout, Resolver};

/// Each part is worked out when it is first needed: a search follows the imports of only a few files.
pub struct Graph {
    layout: OnceLock<Layout>,
    imports: Vec<OnceLock<Vec<usize>>>,
    importers: OnceLock<Vec<Vec<usize>>>,
    dependents: OnceLock<Vec<Vec<usize>>>,
}

impl Graph {
    pub fn new(files: usize) -> Self {
        let imports = (0..files).map(|_| OnceLock::new()).collect();
        Self { layout: OnceLock::new(), imports, importers: OnceLock::new(), dependents: OnceLock::new() }
    }
}

/// Answers questions about imports, and keeps what it works out in the graph.
#[derive(Clone, Copy)]
pub struct ImportGraph<'a> {
    pub catalog: &'a Catalog,
    pub graph: &'a Graph,
}

impl<'a> ImportGraph<'a> {
    pub fn imports(self, path: &str) -> Vec<String> {
        self.catalog.number(path).map(|file| self.paths(self.imported(file))).unwrap_or_default()
    }

    pub fn imports_when_run(self, path: &str) -> Vec<String> {
        let Some(file) = self.catalog.number(path) else { return Vec::new() };
        let for_types = &self.catalog.facts(file).for_types;
        self.paths(&self.resolved(
            file,
            self.catalog.entries[file].head.imports.iter().filter(|import| !for_types.contains(import)),
        ))
    }

    pub fn importers(self, path: &str) -> Vec<String> {
        let importers = self.graph.importers.get_or_init(|| self.reversed(|file| self.imported(file).to_vec()));
        self.catalog.number(path).map(|file| self.paths(&importers[file])).unwrap_or_default()
    }

    pub fn tests_reaching(self, paths: &[impl AsRef<str>]) -> Vec<String> {
        let dependents = self
            .graph
            .dependents
            .get_or_init(|| self.reversed(|file| [self.imported(file), &self.resolver().implied(file)].concat()));
        let mut queue: VecDeque<usize> = paths.iter().filter_map(|path| self.catalog.number(path.as_ref())).collect();
        let mut seen = vec![false; self.catalog.files.len()];
        let mut tests = Vec::new();
        while let Some(file) = queue.pop_front() {
            if !std::mem::replace(&mut seen[file], true) {
                if self.holds_tests(file) {
                    tests.push(file);
                }
                queue.extend(&dependents[file]);
            }
        }
        self.paths(&tests)
    }

    fn holds_tests(self, file: usize) -> bool {
        let about = &self.catalog.files[file];
        match about.language {
            None => false,
            Some(Language::Rust) => self.catalog.facts(file).has_tests,
            Some(_) if paths::subject(&about.path).is_some() => true,
            Some(Language::Python) => about.is_test && paths::name(&about.path).starts_with("test"),
            Some(_) => about.is_test,
        }
    }

    pub fn imported(self, file: usize) -> &'a [usize] {
        self.graph.imports[file].get_or_init(|| self.resolved(file, self.catalog.entries[file].head.imports.iter()))
    }

    fn resolved<'i>(self, file: usize, imports: impl Iterator<Item = &'i String>) -> Vec<usize> {
        let resolver = self.resolver();
        let files = imports.flat_map(|import| resolver.resolve(file, import)).chain(resolver.neighbours(file));
        let mut files: Vec<usize> = files.filter(|other| *other != file).collect();
        files.sort_unstable();
        files.dedup();
        files
    }

    pub fn resolver(self) -> Resolver<'a> {
        Resolver { catalog: self.catalog, layout: self.graph.layout.get_or_init(|| Layout::of(self.catalog)) }
    }

    fn reversed(self, edges: impl Fn(usize) -> Vec<usize>) -> Vec<Vec<usize>> {
        let mut reversed = vec![Vec::new(); self.catalog.files.len()];
        for file in 0..self.catalog.files.len() {
            for other in edges(file) {
                reversed[other].push(file);
            }
        }
        reversed
    }

    fn paths(self, files: &[usize]) -> Vec<String> {
        files.iter().map(|file| self.catalog.files[*file].path.clone()).collect()
    }
}
