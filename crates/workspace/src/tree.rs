//! The files of one git tree, read without checking them out.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use protocol::Oid;
use protocol::text::decode;
use repo::Repo;
use sandbox::unblock;

use crate::error::Result;
use crate::paths::{file_name, in_sample_folder};

const MOST_KEPT_HITS: usize = 10_000;

type Hits = Vec<(String, String)>;

pub struct Tree {
    repo: Repo,
    pub id: Oid,
    /// The paths of the files, sorted.
    pub files: Vec<String>,
    /// The places in `files` of each file name.
    names: OnceLock<HashMap<String, Vec<usize>>>,
    /// The hits of [`Tree::grep`], by its globs and its pattern.
    searches: Mutex<HashMap<(Vec<String>, String), Hits>>,
    /// The values of [`Tree::derived`], by their types.
    derived: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Tree {
    pub fn open(repo: &Repo, id: &Oid) -> Result<Self> {
        let mut files = repo.files(id)?;
        files.sort_unstable();
        Ok(Self {
            repo: repo.clone(),
            id: id.clone(),
            files,
            names: OnceLock::new(),
            searches: Mutex::default(),
            derived: Mutex::default(),
        })
    }

    /// Opens the tree on the blocking pool.
    pub async fn read(repo: &Repo, id: &Oid) -> Result<Self> {
        let repo = repo.clone();
        let id = id.clone();
        unblock(move || Self::open(&repo, &id)).await
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.binary_search_by(|file| file.as_str().cmp(path)).is_ok()
    }

    /// The files whose paths start with `prefix`.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let first = self.files.partition_point(|file| file.as_str() < prefix);
        self.files[first..].iter().map(String::as_str).take_while(move |file| file.starts_with(prefix))
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let names = self.names.get_or_init(|| {
            let mut names: HashMap<String, Vec<usize>> = HashMap::new();
            for (at, path) in self.files.iter().enumerate() {
                names.entry(file_name(path).to_owned()).or_default().push(at);
            }
            names
        });
        names.get(name).into_iter().flatten().map(|at| self.files[*at].as_str())
    }

    /// The file with that path, or else the only one whose path ends so.
    pub fn find(&self, end: &str) -> Option<&str> {
        let same_named = || self.named(file_name(end));
        let mut below = same_named().filter(|path| path.strip_suffix(end).is_some_and(|top| top.ends_with('/')));
        same_named().find(|path| *path == end).or_else(|| below.next().filter(|_| below.next().is_none()))
    }

    /// Each match of an extended regular expression, with its file. A glob's `*` also matches `/`.
    pub fn grep(&self, globs: &[&str], pattern: &str) -> Vec<(String, String)> {
        let may_fit = |glob: &&str| glob.contains('*') || self.has(glob);
        if !globs.iter().any(may_fit) {
            return Vec::new();
        }
        let key = (globs.iter().map(|glob| (*glob).to_owned()).collect(), pattern.to_owned());
        let searches = || self.searches.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(hits) = searches().get(&key) {
            return hits.clone();
        }
        let Ok(hits) = self.repo.grep(&self.id, pattern, globs) else { return Vec::new() };
        if hits.len() <= MOST_KEPT_HITS {
            searches().insert(key, hits.clone());
        }
        hits
    }

    pub fn mentions(&self, globs: &[&str], pattern: &str) -> bool {
        !self.grep(globs, pattern).is_empty()
    }

    /// The files that have one of those words, each with the word.
    pub fn mentions_of(&self, words: &[&str]) -> Vec<(String, String)> {
        let escaped = |word: &&str| {
            word.replace(|character: char| !character.is_alphanumeric() && !"_-".contains(character), ".")
        };
        let patterns = words.chunks(200).map(|words| words.iter().map(escaped).collect::<Vec<_>>().join("|"));
        patterns.flat_map(|pattern| self.grep(&["*"], &format!(r"\b({pattern})\b"))).collect()
    }

    /// The files of that name that have no other above them, such as a workspace's manifest. Tests' own do not count.
    pub fn outermost<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.named(name).filter(move |path| {
            let mut above = path.rmatch_indices('/').skip(1).map(|(at, _)| format!("{}/{name}", &path[..at]));
            *path == name || !(self.has(name) || above.any(|folder| self.has(&folder)) || in_sample_folder(path))
        })
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        if !self.has(path) {
            return Ok(None);
        }
        Ok(self.repo.read(&self.id, path)?.map(|bytes| decode(&bytes)))
    }

    pub fn texts(&self, paths: &[String]) -> Result<Vec<Option<String>>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .repo
            .read_many(&self.id, paths)?
            .into_iter()
            .map(|bytes| bytes.map(|content| decode(&content)))
            .collect())
    }

    /// Works out a value from the files only once, for everyone who shares the tree. It keeps one value of each type.
    pub fn derived<T: Any + Send + Sync>(&self, derive: fn(&Self) -> T) -> Arc<T> {
        let values = || self.derived.lock().unwrap_or_else(PoisonError::into_inner);
        let known = values().get(&TypeId::of::<T>()).cloned();
        if let Some(value) = known.and_then(|value| value.downcast().ok()) {
            return value;
        }
        let value = Arc::new(derive(self));
        values().insert(TypeId::of::<T>(), value.clone());
        value
    }
}

/// Gives a pattern for [`Tree::grep`] that also fits the word with other punctuation, as in `my_lib` for `my-lib`.
pub fn loose_pattern(word: &str) -> String {
    word.replace(|character: char| !character.is_alphanumeric(), ".")
}
