//! The index of one tree, as it was when it was opened: its files and their symbols.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;
use protocol::{Environment, Problem};
use syntax::Symbol;
use syntax::facts::Facts;

use crate::build::Progress;
use crate::catalog::{Catalog, File};
use crate::graph::{Graph, ImportGraph};
use crate::rank::{self, Found, comments, meaning};
use crate::{listing, paths};

const MAX_SUGGESTIONS: usize = 5;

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
    catalog: Catalog,
    graph: Graph,
    definers: OnceLock<Names>,
    users: OnceLock<Names>,
}

/// The places of each name, as pairs of a file and a position in its facts.
type Names = HashMap<String, Vec<(usize, usize)>>;

impl Index {
    /// Indexes the working files of `root`: tracked and untracked, but not ignored. The root need not be a repository.
    /// Only `cache` is written.
    pub fn open(cache: &Path, root: &Path, env: &Environment, progress: Progress<'_>) -> Result<Self, Problem> {
        let root = readable(root)?;
        let listed = listing::by_git(&root, env).unwrap_or_else(|| listing::by_walking(&root));
        Ok(Self::of(Catalog::build(cache, root, listed, &[], progress)))
    }

    /// Indexes a folder in which git cannot be asked. `known` has pairs of a path and its blob id, and then is the
    /// whole list of files; an id is trusted if the cache has it. Without the list, the folder is walked.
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
        Ok(Self::of(Catalog::build(cache, root, listed, known.unwrap_or_default(), progress)))
    }

    pub fn root(&self) -> &Path {
        &self.catalog.root
    }

    /// What was skipped or is known less well, with a line for each cause.
    pub fn notes(&self) -> &[String] {
        &self.catalog.notes
    }

    /// Lists the files in the order of their paths.
    pub fn files(&self) -> &[File] {
        &self.catalog.files
    }

    /// A file's symbols in the order of its text, nested ones included.
    pub fn outline(&self, path: &str) -> Vec<Symbol> {
        self.catalog.number(path).map(|file| self.catalog.facts(file).symbols.clone()).unwrap_or_default()
    }

    /// Finds the definitions of `name`, `Owner.name` or `Owner::name`. The owners may begin with the file's module.
    /// Tests come last.
    pub fn definitions(&self, name: &str) -> Vec<Symbol> {
        let wanted = format!(".{}", name.trim().replace("::", "."));
        let fits = |symbol: &&Symbol| {
            let module = symbol.path.rsplit_once('.').map_or("", |(module, _)| module).replace('/', ".");
            let package = [".__init__", ".mod", ".index"].iter().find_map(|end| module.strip_suffix(end));
            package
                .into_iter()
                .chain([&*module])
                .any(|outer| format!(".{outer}.{}", symbol.qualified).ends_with(&wanted))
        };
        let mut places = self.definers().get(last_part(name)).cloned().unwrap_or_default();
        places.sort_by_key(|(file, _)| self.catalog.files[*file].is_test);
        places.into_iter().map(|(file, at)| &self.catalog.facts(file).symbols[at]).filter(fits).cloned().collect()
    }

    /// The uses of a name's last part in code, imports included. Definitions, comments and strings are none.
    pub fn references(&self, name: &str) -> Vec<Reference> {
        let users = self.users.get_or_init(|| self.names(|facts| facts.uses.iter().map(|usage| &usage.name).collect()));
        let references = users.get(last_part(name)).into_iter().flatten().flat_map(|&(file, at)| {
            let reference = move |&line| Reference {
                path: self.catalog.files[file].path.clone(),
                line,
                within: self.catalog.within(file, line),
            };
            self.catalog.facts(file).uses[at].lines.iter().map(reference)
        });
        references.collect()
    }

    /// The calls that a file makes, by line.
    pub fn calls(&self, path: &str) -> Vec<Call> {
        let Some(file) = self.catalog.number(path) else { return Vec::new() };
        let calls =
            self.catalog.facts(file).uses.iter().flat_map(|usage| usage.calls.iter().map(|line| (&usage.name, *line)));
        let mut calls: Vec<Call> = calls
            .map(|(name, line)| Call { callee: name.clone(), line, within: self.catalog.within(file, line) })
            .collect();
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
        let files = self.catalog.files.iter().map(|File { path, .. }| {
            let by_name = likeness(paths::name(&wanted), paths::name(path)).max(likeness(&wanted, paths::stem(path)));
            (by_name, path)
        });
        let mut near: Vec<(f64, &String)> = files.collect();
        for (name, places) in self.definers().iter().filter(|_| !wanted.contains('/')) {
            let by_name = likeness(last_part(&wanted), name);
            near.extend(places.iter().map(|&(file, at)| (by_name, &self.catalog.facts(file).symbols[at].qualified)));
        }
        near.retain(|(by_name, _)| *by_name >= 0.6);
        for (score, whole) in &mut near {
            *score += likeness(&wanted, whole);
        }
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name.clone()).collect()
    }

    fn definers(&self) -> &Names {
        self.definers.get_or_init(|| self.names(|facts| facts.symbols.iter().map(|symbol| &symbol.name).collect()))
    }

    fn names(&self, of: fn(&Facts) -> Vec<&String>) -> Names {
        let lists = (0..self.catalog.files.len()).map(|file| of(self.catalog.facts(file)));
        let mut names = Names::default();
        for (file, list) in lists.enumerate() {
            list.into_iter().enumerate().for_each(|(at, name)| names.entry(name.clone()).or_default().push((file, at)));
        }
        names
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.catalog.file(path)
    }

    /// Gives the present text of an indexed file, with whatever looks like a secret masked.
    pub fn text(&self, path: &str) -> Option<String> {
        self.catalog.text(path)
    }

    /// Lists the files of this tree that a file imports, includes or declares as its modules. In Go and Java, they are
    /// those whose names it uses, also in its own package.
    pub fn imports(&self, path: &str) -> Vec<String> {
        self.import_graph().imports(path)
    }

    /// Lists the same files as [`Self::imports`], less those that only a type checker follows.
    pub fn imports_when_run(&self, path: &str) -> Vec<String> {
        self.import_graph().imports_when_run(path)
    }

    pub fn importers(&self, path: &str) -> Vec<String> {
        self.import_graph().importers(path)
    }

    /// Lists the files with tests that are among these or depend on one, by any number of steps. The nearest come first.
    pub fn tests_reaching(&self, paths: &[impl AsRef<str>]) -> Vec<String> {
        self.import_graph().tests_reaching(paths)
    }

    /// Finds the best place in each of the best files. The query is plain text, of which
    /// [`MAX_QUERY_BYTES`](crate::MAX_QUERY_BYTES) are read.
    pub fn search(&self, query: &str, limit: usize) -> Vec<Found> {
        rank::places(&self.catalog, &rank::rank(self.import_graph(), query), limit)
    }

    /// Searches as [`Self::search`] does, with meaning as one more signal. Files with no vectors yet are embedded from
    /// the best match down, up to a limit for each search; `progress` counts pieces.
    #[cfg(feature = "semantic")]
    pub async fn search_by_meaning(
        &self,
        query: &str,
        limit: usize,
        embedder: &dyn model::Embed,
        notices: model::Notices<'_>,
        progress: Progress<'_>,
    ) -> Result<rank::SemanticResults, Problem> {
        meaning::search(self.import_graph(), query, limit, embedder, notices, progress).await
    }

    /// Scores the comments of each of those files against the query, from 0 to 1.
    pub fn comment_scores(&self, query: &str, found: &[Found]) -> Vec<f32> {
        comments::scores(&self.catalog, query, found)
    }

    fn of(catalog: Catalog) -> Self {
        Self { graph: Graph::new(catalog.files.len()), catalog, definers: OnceLock::new(), users: OnceLock::new() }
    }

    fn import_graph(&self) -> ImportGraph<'_> {
        ImportGraph { catalog: &self.catalog, graph: &self.graph }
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

/// Indexes a folder, and answers as [`Index::tests_reaching`] does. A folder that cannot be read has no tests.
pub fn tests_reaching(cache: &Path, folder: &Path, paths: &[String]) -> Vec<String> {
    Index::open_folder(cache, folder, None, &|_, _| ()).map(|index| index.tests_reaching(paths)).unwrap_or_default()
}
