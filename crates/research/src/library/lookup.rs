//! Collects what the ecosystems find for one name, and picks the best package or suggests other names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::paths::normalised;
use super::{Ecosystem, Library, SearchPaths, files_in};
use crate::{Error, text};

/// The search for one name, and what it has found so far.
pub(super) struct Lookup<'a> {
    pub name: &'a str,
    version: Option<&'a str>,
    pub places: &'a SearchPaths,
    found: Vec<Library>,
    /// Every installed name, for suggestions.
    seen: BTreeSet<String>,
    missing: Option<Error>,
}

impl<'a> Lookup<'a> {
    pub fn new(name: &'a str, version: Option<&'a str>, places: &'a SearchPaths) -> Self {
        Self { name, version, places, found: Vec::new(), seen: BTreeSet::new(), missing: None }
    }

    /// Whether the package was found, or is at least declared by the project.
    pub fn has_answer(&self) -> bool {
        !self.found.is_empty() || self.missing.is_some()
    }

    /// Notes an installed name, and says whether it is the one looked for.
    pub fn matches(&mut self, name: &str) -> bool {
        self.seen.insert(name.to_owned());
        normalised(name) == normalised(self.name)
    }

    /// With no `files`, all in the folder are the package's.
    pub fn add(&mut self, ecosystem: Ecosystem, name: &str, version: &str, folder: &Path, files: Option<Vec<String>>) {
        let Ok(folder) = folder.canonicalize() else { return };
        let name = text::line(name, 214);
        let version = text::line(version, 100);
        let mut library = Library { name, version, ecosystem, folder, others: Vec::new(), files: Vec::new() };
        if !self.takes(&library.version) {
            self.seen.insert(format!("{}@{}", library.name, library.version));
        } else if self.found.iter().all(|other| other.to_string() != library.to_string()) {
            library.files = files.unwrap_or_else(|| files_in(&library.folder, ""));
            library.files.sort();
            library.files.dedup();
            self.found.push(library);
        }
    }

    /// The project declares this version, but `command` has yet to download it.
    pub fn lacks(&mut self, name: &str, version: &str, command: &'static str) {
        if self.takes(version) && self.found.is_empty() {
            self.missing.get_or_insert(Error::NotDownloaded { name: name.into(), version: version.into(), command });
        }
    }

    /// Where a tool may keep its downloads: `usual` in the home folder, or beside a `bin` on `PATH`.
    pub fn tool_homes(&self, usual: &str) -> Vec<PathBuf> {
        let beside = self.places.path.iter().filter_map(|bin| bin.parent().map(Path::to_owned));
        self.places.home.iter().map(|home| home.join(usual)).chain(beside).collect()
    }

    /// Whether `folder` really lies in the checkout. A repository can hold a link to anywhere.
    pub fn in_checkout(&self, folder: &Path) -> bool {
        matches!((folder.canonicalize(), self.places.checkout.canonicalize()), (Ok(real), Ok(root)) if real.starts_with(&root))
    }

    fn takes(&self, version: &str) -> bool {
        let version = format!("{}.", version.trim_start_matches('v'));
        self.version.is_none_or(|wanted| version.starts_with(&format!("{}.", wanted.trim_start_matches('v'))))
    }

    pub fn finish(mut self, asked: &str) -> Result<Library, Error> {
        // Another version in the place of the one that the project uses would mislead.
        if let Some(missing) = self.missing {
            return Err(missing);
        }
        self.found.sort_by_key(|library| !library.name.eq_ignore_ascii_case(self.name));
        let mut found = self.found.into_iter();
        if let Some(best) = found.next() {
            return Ok(Library { others: found.map(|other| other.to_string()).collect(), ..best });
        }
        let wanted = normalised(self.name);
        let similarity = |name: &str| {
            let name = normalised(name);
            let part = wanted.len() > 2 && name.contains(&wanted);
            strsim::normalized_damerau_levenshtein(&name, &wanted) + if part { 0.7 } else { 0.0 }
        };
        let others = self.seen.into_iter().filter(|name| normalised(name) != wanted);
        let mut near: Vec<_> =
            others.map(|name| (similarity(&name), name)).filter(|(score, _)| *score >= 0.7).collect();
        near.sort_by(|one, other| other.0.total_cmp(&one.0));
        let near = near.iter().take(5).map(|(_, name)| text::line(name, 214)).collect();
        Err(Error::NotInstalled { name: asked.into(), near })
    }
}
