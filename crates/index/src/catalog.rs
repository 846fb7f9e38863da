//! The index of one tree, as it was when it was opened: its files and their symbols.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;
use protocol::text::{count, decode, some_of};
use protocol::{Environment, Problem};
use syntax::facts::Facts;
use syntax::{Language, Symbol};

use crate::build::{self, Build, Built, Progress};
use crate::entry::{Entry, Flaw};
use crate::graph::Graph;
use crate::store::Store;
use crate::{listing, paths};

const MAX_SUGGESTIONS: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub path: String,
    /// Git's id of its content.
    pub blob: String,
    /// `None` for other text.
    pub language: Option<Language>,
    pub lines: usize,
    /// It holds tests, or lies among them.
    pub is_test: bool,
    pub is_generated: bool,
}

/// A line on which a name is used. Names are matched as they are written, with no regard to types.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    pub path: String,
    pub line: usize,
    /// The qualified name of the symbol around it.
    pub within: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The last part of what is called: `total` for `cart.total()`.
    pub callee: String,
    pub line: usize,
    /// The qualified name of the symbol around it.
    pub within: Option<String>,
}

pub struct Index {
    root: PathBuf,
    notes: Vec<String>,
    /// Sorted by path. A file's position here is its number everywhere else.
    pub(crate) files: Vec<File>,
    pub(crate) entries: Vec<Entry>,
    #[cfg_attr(not(feature = "semantic"), expect(dead_code, reason = "only vectors are stored after opening"))]
    pub(crate) store: Store,
    pub(crate) graph: Graph,
    facts: Vec<OnceLock<Facts>>,
    definers: OnceLock<Names>,
    users: OnceLock<Names>,
}

/// For each name, pairs of a file and a position in its facts.
type Names = HashMap<String, Vec<(usize, usize)>>;

impl Index {
    /// Of the working files of `root`: tracked and untracked, but not ignored. It need not be a repository. Only
    /// `cache` is written.
    pub fn open(cache: &Path, root: &Path, env: &Environment, progress: Progress<'_>) -> Result<Self, Problem> {
        let root = readable(root)?;
        let listed = listing::by_git(&root, env).unwrap_or_else(|| listing::by_walking(&root));
        Ok(Self::build(cache, root, listed, &[], progress))
    }

    /// Of a folder in which git cannot be asked. `known` has pairs of a path and its blob id, and then is the whole
    /// list of files; an id is trusted if the cache has it. Without the list, the folder is walked.
    pub fn open_folder(
        cache: &Path,
        folder: &Path,
        known: Option<&[(String, String)]>,
        progress: Progress<'_>,
    ) -> Result<Self, Problem> {
        let root = readable(folder)?;
        let listed = match known {
            Some(known) => known.iter().filter_map(|(path, _)| Some(paths::join("", path)?.into())).collect(),
            None => listing::by_walking(&root),
        };
        Ok(Self::build(cache, root, listed, known.unwrap_or_default(), progress))
    }

    fn build(
        cache: &Path,
        root: PathBuf,
        mut listed: Vec<PathBuf>,
        known: &[(String, String)],
        progress: Progress<'_>,
    ) -> Self {
        let store = Store::open(cache);
        if let Some(own) = cache.canonicalize().ok().as_deref().and_then(|it| it.strip_prefix(&root).ok()) {
            listed.retain(|path| !path.starts_with(own));
        }
        let (built, mut flaws) = Build { root: &root, store: &store, known, progress }.run(&listed);
        let mut files = Vec::new();
        let mut entries = Vec::new();
        for Built { path, blob, entry } in built {
            let flaw = entry.head.flaw.or(paths::is_generated(&path).then_some(Flaw::Generated));
            flaws.extend(flaw.map(|flaw| (flaw, path.clone())));
            if !flaw.is_some_and(Flaw::excludes) {
                let language = Language::of(&path);
                let is_test = paths::is_test(&path);
                let is_generated = flaw == Some(Flaw::Generated);
                files.push(File { path, blob, language, lines: entry.head.lines, is_test, is_generated });
                entries.push(entry);
            }
        }
        let notes = store.note().into_iter().chain(notes(flaws)).collect();
        let facts = files.iter().map(|_| OnceLock::new()).collect();
        let graph = Graph::new(files.len());
        Self { root, notes, files, entries, store, graph, facts, definers: OnceLock::new(), users: OnceLock::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What was skipped or is known less well, with a line for each cause.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// In the order of their paths.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.number(path).map(|file| &self.files[file])
    }

    /// The present text of a file of the index, with the lines as the index counts them. Whatever has a secret's
    /// pattern is masked, since the text is quoted in output.
    pub fn text(&self, path: &str) -> Option<String> {
        let mut text = decode(&build::content(&self.root, &self.file(path)?.path).ok()?);
        secrets::Secrets::default().hide(&mut text);
        Some(text)
    }

    /// A file's symbols in the order of its text, nested ones included.
    pub fn outline(&self, path: &str) -> Vec<Symbol> {
        self.number(path).map(|file| self.facts(file).symbols.clone()).unwrap_or_default()
    }

    /// Of `name`, `Owner.name` or `Owner::name`. The owners may begin with the file's module. Tests come last.
    pub fn definitions(&self, name: &str) -> Vec<Symbol> {
        let wanted = format!(".{}", name.trim().replace("::", "."));
        let fits = |symbol: &&Symbol| {
            let module = symbol.path.rsplit_once('.').map_or("", |(module, _)| module).replace('/', ".");
            let package = [".__init__", ".mod", ".index"].iter().find_map(|end| module.strip_suffix(end));
            package.into_iter().chain([&*module]).any(|it| format!(".{it}.{}", symbol.qualified).ends_with(&wanted))
        };
        let mut places = self.definers().get(last_part(name)).cloned().unwrap_or_default();
        places.sort_by_key(|(file, _)| self.files[*file].is_test);
        places.into_iter().map(|(file, at)| &self.facts(file).symbols[at]).filter(fits).cloned().collect()
    }

    /// The uses of a name's last part in code, imports included. Definitions, comments and strings are none.
    pub fn references(&self, name: &str) -> Vec<Reference> {
        let users = self.users.get_or_init(|| self.names(|facts| facts.uses.iter().map(|it| &it.name).collect()));
        let references = users.get(last_part(name)).into_iter().flatten().flat_map(|&(file, at)| {
            let reference =
                move |&line| Reference { path: self.files[file].path.clone(), line, within: self.within(file, line) };
            self.facts(file).uses[at].lines.iter().map(reference)
        });
        references.collect()
    }

    /// The calls that a file makes, by line.
    pub fn calls(&self, path: &str) -> Vec<Call> {
        let Some(file) = self.number(path) else { return Vec::new() };
        let calls = self.facts(file).uses.iter().flat_map(|it| it.calls.iter().map(|line| (&it.name, *line)));
        let mut calls: Vec<Call> =
            calls.map(|(name, line)| Call { callee: name.clone(), line, within: self.within(file, line) }).collect();
        calls.sort_by_key(|call| call.line);
        calls
    }

    /// Up to five paths and qualified names that resemble one that is unknown, the nearest first.
    pub fn nearest(&self, wanted: &str) -> Vec<String> {
        let wanted: String = wanted.trim().replace("::", ".").to_lowercase().chars().take(200).collect();
        let likeness = |a: &str, b: &str| match a.len().abs_diff(b.len()) * 2 > a.len().max(b.len()) {
            true => 0.0,
            false => strsim::normalized_damerau_levenshtein(a, &b.to_lowercase()),
        };
        let files = self.files.iter().map(|File { path, .. }| {
            let by_name = likeness(paths::name(&wanted), paths::name(path)).max(likeness(&wanted, paths::stem(path)));
            (by_name, path)
        });
        let mut near: Vec<(f64, &String)> = files.collect();
        for (name, places) in self.definers().iter().filter(|_| !wanted.contains('/')) {
            let by_name = likeness(last_part(&wanted), name);
            near.extend(places.iter().map(|&(file, at)| (by_name, &self.facts(file).symbols[at].qualified)));
        }
        near.retain(|(by_name, _)| *by_name >= 0.6);
        for (score, whole) in &mut near {
            *score += likeness(&wanted, whole);
        }
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name.clone()).collect()
    }

    pub(crate) fn number(&self, path: &str) -> Option<usize> {
        let path = path.strip_prefix("./").unwrap_or(path);
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    pub(crate) fn facts(&self, file: usize) -> &Facts {
        self.facts[file].get_or_init(|| {
            let mut facts = self.entries[file].facts();
            facts.symbols.iter_mut().for_each(|symbol| symbol.path.clone_from(&self.files[file].path));
            facts
        })
    }

    pub(crate) fn within(&self, file: usize, line: usize) -> Option<String> {
        self.facts(file).around(line).map(|symbol| symbol.qualified.clone())
    }

    fn definers(&self) -> &Names {
        self.definers.get_or_init(|| self.names(|facts| facts.symbols.iter().map(|it| &it.name).collect()))
    }

    fn names(&self, of: fn(&Facts) -> Vec<&String>) -> Names {
        let lists = (0..self.files.len()).map(|file| of(self.facts(file)));
        let mut names = Names::default();
        for (file, list) in lists.enumerate() {
            list.into_iter().enumerate().for_each(|(at, name)| names.entry(name.clone()).or_default().push((file, at)));
        }
        names
    }
}

fn last_part(name: &str) -> &str {
    name.trim().rsplit(['.', ':']).next().unwrap_or_default()
}

fn readable(root: &Path) -> Result<PathBuf, Problem> {
    root.read_dir().and_then(|_| root.canonicalize()).map_err(|error| {
        Problem::usage(format!("{} cannot be read: {error}", root.display())).with_remedy("Name a folder that exists.")
    })
}

fn notes(flaws: Vec<(Flaw, String)>) -> impl Iterator<Item = String> {
    let mut by_cause: BTreeMap<Flaw, Vec<String>> = BTreeMap::new();
    for (flaw, path) in flaws {
        by_cause.entry(flaw).or_default().push(path);
    }
    by_cause
        .into_iter()
        .map(|(flaw, paths)| format!("{} {}: {}", count(paths.len(), "file"), flaw.consequence(), some_of(&paths, 3)))
}
