//! The files of one git tree, read without checking them out.

use protocol::Oid;
use protocol::text::decode;
use repo::Repo;

use crate::error::Result;

pub(crate) struct Tree {
    repo: Repo,
    pub id: Oid,
    /// Sorted.
    pub files: Vec<String>,
}

impl Tree {
    pub fn open(repo: &Repo, id: &Oid) -> Result<Self> {
        let mut files = repo.files(id)?;
        files.sort_unstable();
        Ok(Self { repo: repo.clone(), id: id.clone(), files })
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.binary_search_by(|file| file.as_str().cmp(path)).is_ok()
    }

    /// The files whose paths start with `prefix`.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let first = self.files.partition_point(|file| file.as_str() < prefix);
        self.files[first..].iter().map(String::as_str).take_while(move |file| file.starts_with(prefix))
    }

    /// The files of that name that have no other above them, such as a workspace's manifest. Tests' own do not count.
    pub fn outermost<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.files.iter().map(String::as_str).filter(move |path| file_name(path) == name).filter(move |path| {
            let mut above = path.rmatch_indices('/').skip(1).map(|(at, _)| format!("{}/{name}", &path[..at]));
            *path == name || !(self.has(name) || above.any(|it| self.has(&it)) || in_sample_folder(path))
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
        Ok(self.repo.read_many(&self.id, paths)?.into_iter().map(|bytes| bytes.map(|it| decode(&it))).collect())
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn in_sample_folder(path: &str) -> bool {
    const NAMES: &[&str] =
        &["test", "tests", "testdata", "fixtures", "example", "examples", "docs", "vendor", "third_party"];
    path.split('/').any(|folder| NAMES.contains(&folder))
}
