//! The files of one tree as they were when it was indexed, each with what the store has of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use protocol::text::{count, decode, some_of};
use syntax::Language;
use syntax::facts::Facts;

use crate::build::{self, Build, Built, Progress};
use crate::entry::{Entry, Limitation};
use crate::paths;
use crate::store::Store;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub path: String,
    /// Git's id of its content.
    pub blob: String,
    /// `None` for other text.
    pub language: Option<Language>,
    pub lines: usize,
    /// Whether the file holds tests, or lies among them.
    pub is_test: bool,
    pub is_generated: bool,
}

pub struct Catalog {
    pub root: PathBuf,
    /// What was skipped or is known less well, with a line for each cause.
    pub notes: Vec<String>,
    /// The files are sorted by path. A file's position here is its number everywhere else.
    pub files: Vec<File>,
    pub entries: Vec<Entry>,
    #[cfg_attr(not(feature = "semantic"), expect(dead_code, reason = "only vectors are stored after opening"))]
    pub store: Store,
    facts: Vec<OnceLock<Facts>>,
}

impl Catalog {
    pub fn build(
        cache: &Path,
        root: PathBuf,
        mut listed: Vec<PathBuf>,
        known: &[(String, String)],
        progress: Progress<'_>,
    ) -> Self {
        let store = Store::open(cache);
        if let Some(own) = cache.canonicalize().ok().as_deref().and_then(|cache| cache.strip_prefix(&root).ok()) {
            listed.retain(|path| !path.starts_with(own));
        }
        let (built, mut limitations) = Build { root: &root, store: &store, known, progress }.run(&listed);
        let mut files = Vec::new();
        let mut entries = Vec::new();
        for Built { path, blob, entry } in built {
            let limitation = entry.head.limitation.or(paths::is_generated(&path).then_some(Limitation::Generated));
            limitations.extend(limitation.map(|limitation| (limitation, path.clone())));
            if !limitation.is_some_and(Limitation::excludes) {
                let language = Language::of(&path);
                let is_test = paths::is_test(&path);
                let is_generated = limitation == Some(Limitation::Generated);
                files.push(File { path, blob, language, lines: entry.head.lines, is_test, is_generated });
                entries.push(entry);
            }
        }
        let notes = store.note().into_iter().chain(notes(limitations)).collect();
        let facts = files.iter().map(|_| OnceLock::new()).collect();

        Self { root, notes, files, entries, store, facts }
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

    pub fn number(&self, path: &str) -> Option<usize> {
        let path = path.strip_prefix("./").unwrap_or(path);
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    pub fn facts(&self, file: usize) -> &Facts {
        self.facts[file].get_or_init(|| {
            let mut facts = self.entries[file].facts();
            facts.symbols.iter_mut().for_each(|symbol| symbol.path.clone_from(&self.files[file].path));
            facts
        })
    }

    pub fn within(&self, file: usize, line: usize) -> Option<String> {
        self.facts(file).around(line).map(|symbol| symbol.qualified.clone())
    }
}

fn notes(limitations: Vec<(Limitation, String)>) -> impl Iterator<Item = String> {
    let mut by_cause: BTreeMap<Limitation, Vec<String>> = BTreeMap::new();
    for (limitation, path) in limitations {
        by_cause.entry(limitation).or_default().push(path);
    }
    by_cause.into_iter().map(|(limitation, paths)| {
        format!("{} {}: {}", count(paths.len(), "file"), limitation.consequence(), some_of(&paths, 3))
    })
}
