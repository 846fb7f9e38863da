//! Resolves an import to the files that it means. An import from outside the tree means no file.

mod layout;
mod rust;
mod script;

use foldhash::HashSet;
use syntax::Language;

pub use self::layout::{Layout, stands_for_folder};
use crate::catalog::Catalog;
use crate::paths;

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub catalog: &'a Catalog,
    pub layout: &'a Layout,
}

impl<'a> Resolver<'a> {
    pub fn resolve(self, file: usize, import: &str) -> Vec<usize> {
        let from = self.path(file);
        let found = match self.catalog.files[file].language {
            None => None,
            Some(Language::Python) => {
                // The last part may be a name within the module.
                let module = || Some(&import[..=import.rfind('.')?]);
                self.python(from, import).or_else(|| self.python(from, module()?))
            }
            Some(Language::Rust) => rust::resolve(self, file, import, 0),
            Some(Language::JavaScript | Language::TypeScript | Language::Tsx) => script::resolve(self, from, import),
            Some(Language::Go) => {
                let package = self.go(import);
                let used = self.defining_for(file, &package);
                return if used.is_empty() { package } else { used };
            }
            Some(Language::Java) => {
                let path = import.replace('.', "/");
                let mut classes = paths::ancestors(&path).take(2).chain([&*path]);
                classes.find_map(|class| self.nearest(from, self.ending(&format!("{class}.java"))))
            }
            Some(Language::C | Language::Cpp) => {
                self.at(paths::folder(from), import).or_else(|| self.nearest(from, self.ending(import)))
            }
        };
        found.into_iter().collect()
    }

    /// The files whose names it uses with no import of each: those of its own package, or of one imported whole.
    pub fn neighbours(self, file: usize) -> Vec<usize> {
        let from = self.path(file);
        match self.catalog.files[file].language {
            Some(Language::Go) => self.defining_for(file, &self.go_package(paths::folder(from))),
            Some(Language::Java) => {
                let imports = self.catalog.entries[file].head.imports.iter();
                let whole = imports.filter_map(|import| Some(import.strip_suffix(".*")?.replace('.', "/")));
                // Tests and product have a tree each for the same package.
                let own = paths::folder(from.rsplit_once("/java/").map_or(from, |(_, inner)| inner));
                let packages: Vec<String> = whole.chain([own.to_owned()]).collect();
                let is_seen = |class: &usize| {
                    packages.iter().any(|package| paths::ends_with(paths::folder(self.path(*class)), package))
                };
                self.implied(file).into_iter().filter(is_seen).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Selects those of a package's files that define, at their top level, a name that the file uses.
    fn defining_for(self, file: usize, package: &[usize]) -> Vec<usize> {
        if package.is_empty() {
            return Vec::new();
        }
        let used: HashSet<&str> = self.catalog.facts(file).uses.iter().map(|usage| usage.name.as_str()).collect();
        let defines =
            |other: &usize| self.catalog.facts(*other).symbols.iter().any(|symbol| used.contains(&*symbol.qualified));
        package.iter().copied().filter(defines).collect()
    }

    /// The files that one depends on with no import to show it.
    pub fn implied(self, file: usize) -> Vec<usize> {
        let from = self.path(file);
        let about = &self.catalog.files[file];
        let is_source = |other: &usize| self.catalog.files[*other].language.is_some();
        match about.language {
            Some(Language::Go) => self.go_package(paths::folder(from)),
            Some(Language::Python) => {
                let names = if about.is_test { &["__init__.py", "conftest.py"][..] } else { &["__init__.py"] };
                let folders = paths::ancestors(from);
                folders.flat_map(|folder| names.iter().filter_map(move |name| self.at(folder, name))).collect()
            }
            // A class of the same package, or of one that is imported whole, needs no import of its own.
            Some(Language::Java) => {
                let names =
                    self.catalog.facts(file).uses.iter().filter(|usage| usage.name.starts_with(char::is_uppercase));
                names.filter_map(|usage| self.nearest(from, self.ending(&format!("{}.java", usage.name)))).collect()
            }
            // A header stands for the code that implements it.
            Some(Language::Cpp) if paths::name(from).contains(".h") => {
                let twins = self.named(paths::stem(from)).filter(|other| *other != file);
                self.nearest(from, twins.filter(is_source)).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn path(self, file: usize) -> &'a str {
        &self.catalog.files[file].path
    }

    fn at(self, folder: &str, relative: &str) -> Option<usize> {
        self.catalog.number(&paths::join(folder, relative)?)
    }

    pub fn named(self, stem: &str) -> impl Iterator<Item = usize> + use<'a> {
        self.layout.stems.get(stem).into_iter().flatten().copied()
    }

    fn ending(self, end: &str) -> impl Iterator<Item = usize> {
        self.named(paths::stem(end)).filter(move |file| paths::ends_with(self.path(*file), end))
    }

    fn python(self, from: &str, import: &str) -> Option<usize> {
        let dotless = import.trim_start_matches('.');
        let module = dotless.trim_end_matches('.').replace('.', "/");
        let ends = [format!("{module}/__init__.py"), format!("{module}.py"), format!("{module}.pyi")];
        if let Some(up) = (import.len() - dotless.len()).checked_sub(1) {
            let folder = paths::ancestors(from).nth(up)?;
            return ends.iter().find_map(|end| self.at(folder, end));
        }
        // `import json` does not mean a `json.py` within a package.
        let is_importable = |file: &usize| {
            let top = ends.iter().find_map(|end| self.path(*file).strip_suffix(end));
            top.is_some_and(|top| top.is_empty() || (top.ends_with('/') && self.at(top, "__init__.py").is_none()))
        };
        self.nearest(from, self.named(paths::name(&module)).filter(is_importable))
    }

    fn go(self, import: &str) -> Vec<usize> {
        let within = self.layout.modules.iter().filter_map(|(name, folder)| {
            Some((folder, import.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with('/'))?))
        });
        let folder = within.min_by_key(|(_, rest)| rest.len()).and_then(|(folder, rest)| paths::join(folder, rest));
        folder.map(|folder| self.go_package(&folder)).unwrap_or_default()
    }

    fn go_package(self, folder: &str) -> Vec<usize> {
        let is_part = |file: &usize| {
            self.catalog.files[*file].language == Some(Language::Go) && !self.path(*file).ends_with("_test.go")
        };
        self.layout.folders.get(folder).into_iter().flatten().copied().filter(is_part).collect()
    }

    /// Picks the file that shares the most folders with `from`, and then has the shortest path.
    pub fn nearest(self, from: &str, files: impl Iterator<Item = usize>) -> Option<usize> {
        files.min_by_key(|file| {
            let path = self.path(*file);
            (std::cmp::Reverse(from.split('/').zip(path.split('/')).take_while(|(a, b)| a == b).count()), path.len())
        })
    }
}
