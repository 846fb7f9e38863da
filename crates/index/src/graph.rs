//! Which files import which, and so which tests reach which code.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::OnceLock;

use syntax::Language;

use crate::resolve::{Layout, Resolver};
use crate::{Index, paths};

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

impl Index {
    /// The files of this tree that a file imports, includes or declares as its modules. In Go and Java, they are those
    /// whose names it uses, also in its own package.
    pub fn imports(&self, path: &str) -> Vec<String> {
        self.number(path).map(|file| self.paths(self.imported(file))).unwrap_or_default()
    }

    /// The same, less those that it imports only for a type checker.
    pub fn imports_when_run(&self, path: &str) -> Vec<String> {
        let Some(file) = self.number(path) else { return Vec::new() };
        let for_types = &self.facts(file).for_types;
        self.paths(&self.resolved(file, self.entries[file].head.imports.iter().filter(|it| !for_types.contains(it))))
    }

    pub fn importers(&self, path: &str) -> Vec<String> {
        let importers = self.graph.importers.get_or_init(|| self.reversed(|file| self.imported(file).to_vec()));
        self.number(path).map(|file| self.paths(&importers[file])).unwrap_or_default()
    }

    /// The files with tests that are among these or depend on one, by any number of steps. The nearest come first.
    pub fn tests_reaching(&self, paths: &[impl AsRef<str>]) -> Vec<String> {
        let dependents = self
            .graph
            .dependents
            .get_or_init(|| self.reversed(|file| [self.imported(file), &self.resolver().implied(file)].concat()));
        let mut queue: VecDeque<usize> = paths.iter().filter_map(|path| self.number(path.as_ref())).collect();
        let mut seen = vec![false; self.files.len()];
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

    fn holds_tests(&self, file: usize) -> bool {
        let about = &self.files[file];
        match about.language {
            None => false,
            Some(Language::Rust) => self.facts(file).has_tests,
            Some(_) if paths::subject(&about.path).is_some() => true,
            Some(Language::Python) => about.is_test && paths::name(&about.path).starts_with("test"),
            Some(_) => about.is_test,
        }
    }

    pub(crate) fn imported(&self, file: usize) -> &[usize] {
        self.graph.imports[file].get_or_init(|| self.resolved(file, self.entries[file].head.imports.iter()))
    }

    fn resolved<'a>(&self, file: usize, imports: impl Iterator<Item = &'a String>) -> Vec<usize> {
        let resolver = self.resolver();
        let files = imports.flat_map(|import| resolver.resolve(file, import)).chain(resolver.neighbours(file));
        let mut files: Vec<usize> = files.filter(|other| *other != file).collect();
        files.sort_unstable();
        files.dedup();
        files
    }

    pub(crate) fn resolver(&self) -> Resolver<'_> {
        Resolver { index: self, layout: self.graph.layout.get_or_init(|| Layout::of(self)) }
    }

    fn reversed(&self, edges: impl Fn(usize) -> Vec<usize>) -> Vec<Vec<usize>> {
        let mut reversed = vec![Vec::new(); self.files.len()];
        for file in 0..self.files.len() {
            for other in edges(file) {
                reversed[other].push(file);
            }
        }
        reversed
    }

    fn paths(&self, files: &[usize]) -> Vec<String> {
        files.iter().map(|file| self.files[*file].path.clone()).collect()
    }
}

/// Indexes a folder, and answers as [`Index::tests_reaching`] does. A folder that cannot be read has no tests.
pub fn tests_reaching(cache: &Path, folder: &Path, paths: &[String]) -> Vec<String> {
    Index::open_folder(cache, folder, None, &|_, _| ()).map(|index| index.tests_reaching(paths)).unwrap_or_default()
}
