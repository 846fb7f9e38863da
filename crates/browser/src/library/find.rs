//! Looks for a package in every ecosystem, by reading files alone.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::{Ecosystem, Library, Places, cargo, files_in, go, node, python};
use crate::{Error, text};

const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 5000;
const NOT_COMPONENTS: &[&str] = &["node_modules", "target", "vendor", "venv", "__pycache__", "dist", "build"];

/// Looks in one folder of the project.
type Look = fn(&mut Survey, &Path);

/// One look for a name, and what it has turned up.
pub(super) struct Survey<'a> {
    pub name: &'a str,
    version: Option<&'a str>,
    pub places: &'a Places,
    found: Vec<Library>,
    /// Every installed name, for suggestions.
    seen: BTreeSet<String>,
    missing: Option<Error>,
}

impl Library {
    /// The installed package of that name. `cargo:serde` names the ecosystem, and `serde@1.0.200` the version.
    pub fn find(name: &str, places: &Places) -> Result<Self, Error> {
        let (only, bare, version) = parse(name.trim()).ok_or_else(|| Error::BadName { name: text::line(name, 100) })?;
        let mut survey =
            Survey { name: bare, version, places, found: Vec::new(), seen: BTreeSet::new(), missing: None };
        let wanted = |ecosystem| only.is_none_or(|only| only == ecosystem);
        let looks: [(Ecosystem, Look); 4] = [
            (Ecosystem::Python, python::in_project),
            (Ecosystem::Node, node::in_project),
            (Ecosystem::Cargo, cargo::in_project),
            (Ecosystem::Go, go::in_project),
        ];
        for folder in project_folders(&places.checkout) {
            for (_, look) in looks.iter().filter(|(ecosystem, _)| wanted(*ecosystem)) {
                look(&mut survey, &folder);
            }
        }
        // The machine's Python must not answer for a dependency that the project declares.
        if wanted(Ecosystem::Python) && survey.found.is_empty() && survey.missing.is_none() {
            python::on_path(&mut survey);
        }
        survey.finish(name.trim())
    }
}

impl Survey<'_> {
    /// Notes an installed name, and says whether it is the one looked for.
    pub fn matches(&mut self, name: &str) -> bool {
        self.seen.insert(name.to_owned());
        normal(name) == normal(self.name)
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

    fn finish(mut self, asked: &str) -> Result<Library, Error> {
        // Another version in the place of the one that the project uses would mislead.
        if let Some(missing) = self.missing {
            return Err(missing);
        }
        self.found.sort_by_key(|library| !library.name.eq_ignore_ascii_case(self.name));
        let mut found = self.found.into_iter();
        if let Some(best) = found.next() {
            return Ok(Library { others: found.map(|other| other.to_string()).collect(), ..best });
        }
        let wanted = normal(self.name);
        let likeness = |name: &str| {
            let name = normal(name);
            let part = wanted.len() > 2 && name.contains(&wanted);
            strsim::normalized_damerau_levenshtein(&name, &wanted) + if part { 0.7 } else { 0.0 }
        };
        let others = self.seen.into_iter().filter(|name| normal(name) != wanted);
        let mut near: Vec<_> = others.map(|name| (likeness(&name), name)).filter(|(score, _)| *score >= 0.7).collect();
        near.sort_by(|one, other| other.0.total_cmp(&one.0));
        let near = near.iter().take(5).map(|(_, name)| text::line(name, 214)).collect();
        Err(Error::NotInstalled { name: asked.into(), near })
    }
}

fn parse(name: &str) -> Option<(Option<Ecosystem>, &str, Option<&str>)> {
    let (only, name) = match name.split_once(':') {
        None => (None, name),
        Some(("python" | "pypi" | "pip", name)) => (Some(Ecosystem::Python), name),
        Some(("npm" | "node", name)) => (Some(Ecosystem::Node), name),
        Some(("cargo" | "crate" | "rust", name)) => (Some(Ecosystem::Cargo), name),
        Some(("go", name)) => (Some(Ecosystem::Go), name),
        Some(_) => return None,
    };
    let (name, version) = match name.rsplit_once('@').or_else(|| name.split_once("==")) {
        Some((name, version)) if !name.is_empty() => (name, Some(version)),
        _ => (name, None),
    };
    (is_name(name.strip_prefix('@').unwrap_or(name)) && version.is_none_or(is_name)).then_some((only, name, version))
}

/// Whether a name or version is safe to make a path of.
pub(super) fn is_name(name: &str) -> bool {
    let allowed = |char: char| char.is_ascii_alphanumeric() || "-_.+~".contains(char);
    name.len() <= 214
        && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && part.chars().all(allowed))
}

pub(super) fn is_below(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

pub(super) fn normal(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The checkout and the folders in it that may be components, nearest first.
pub(super) fn project_folders(checkout: &Path) -> Vec<PathBuf> {
    let mut folders = vec![checkout.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned()
        && folders.len() < MAX_FOLDERS
        && folder.components().count() < checkout.components().count() + MAX_DEPTH
    {
        let wanted = |name: &String| !name.starts_with('.') && !NOT_COMPONENTS.contains(&name.as_str());
        let inner = names_in(&folder).into_iter().filter(wanted).map(|name| folder.join(name));
        folders.extend(inner.filter(|path| path.symlink_metadata().is_ok_and(|entry| entry.is_dir())));
        next += 1;
    }
    folders.truncate(MAX_FOLDERS);
    folders
}

/// Sorted; none if the folder cannot be read.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// A manifest's text; empty if it cannot be read.
pub(super) fn manifest(path: &Path) -> String {
    let bytes = crate::document::load(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}
