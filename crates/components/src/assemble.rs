//! Decides which folders are components, names them, and joins them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::component::{Component, Source};
use crate::declared::{self, Declared};
use crate::files::Files;
use crate::languages::{self, Counts};
use crate::paths::{self, ROOT};
use crate::readers::{self, Link, ManifestFacts};

/// The components by folder. Until the end, `depends_on` holds paths and a name may be empty.
type Parts = BTreeMap<String, Component>;

/// The manifests that were found, with the means to follow their links.
struct Manifests<'a> {
    all: &'a [ManifestFacts],
    by_key: HashMap<(Source, &'a str), Vec<&'a ManifestFacts>>,
    tops: Vec<&'a ManifestFacts>,
}

/// The components, by path.
pub(crate) fn components(files: &Files<'_>) -> Vec<Component> {
    let found = readers::read(files);
    let manifests = Manifests::new(&found);
    let folders = manifests.folders();
    let mut parts = Parts::new();
    for found in found.iter().filter(|found| found.is_package && folders.contains(found.folder.as_str())) {
        let part = part_at(&mut parts, &found.folder, Some(found.source));
        part.name = if part.name.is_empty() { found.name.clone().unwrap_or_default() } else { part.name.clone() };
        part.library = part.library.take().or(found.library.clone());
        part.flake = part.flake.take().or(found.flake.clone());
        part.extensions.extend_from_slice(&found.extensions);
    }
    for found in &found {
        parts.get_mut(&found.folder).into_iter().for_each(|part| part.depends_on.extend(manifests.targets(found)));
    }
    if is_mostly_elsewhere(files, &parts) && !manifests.tops.iter().any(|top| top.folder == ROOT) || parts.is_empty() {
        part_at(&mut parts, ROOT, None);
    }
    declare(files, &mut parts);
    finish(files, &parts)
}

impl<'a> Manifests<'a> {
    fn new(all: &'a [ManifestFacts]) -> Self {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        for found in all {
            found.keys.iter().for_each(|key| by_key.entry((found.source, key.as_str())).or_default().push(found));
        }
        let tops = all.iter().filter(|found| found.workspace.is_some() && !paths::is_sample(&found.folder)).collect();
        Self { all, by_key, tops }
    }

    /// The folders of the workspaces that list this package.
    fn workspaces(&self, found: &ManifestFacts) -> impl Iterator<Item = &str> {
        let lists = |top: &&&ManifestFacts| {
            let fits = |workspace: &readers::Workspace| workspace.members.is_match(&found.folder);
            top.source == found.source && top.workspace.as_ref().is_some_and(fits)
        };
        self.tops.iter().filter(lists).map(|top| top.folder.as_str())
    }

    fn is_excluded(&self, found: &ManifestFacts) -> bool {
        let workspaces = self.tops.iter().filter(|top| top.source == found.source && top.folder != found.folder);
        workspaces.filter_map(|top| top.workspace.as_ref()).any(|workspace| workspace.excluded.is_match(&found.folder))
    }

    /// A sample counts if a workspace lists it.
    fn is_own(&self, found: &ManifestFacts) -> bool {
        !paths::is_sample(&found.folder) || self.workspaces(found).next().is_some()
    }

    /// A package that a workspace excludes counts if another uses it.
    fn folders(&self) -> BTreeSet<&'a str> {
        let packages = self.all.iter().filter(|package| package.is_package && self.is_own(package));
        let (mut excluded, mut fresh): (Vec<&ManifestFacts>, Vec<&ManifestFacts>) =
            packages.partition(|package| self.is_excluded(package));
        let mut folders = BTreeSet::new();
        while let Some(found) = fresh.pop() {
            folders.insert(found.folder.as_str());
            if !excluded.is_empty() {
                let targets = self.targets(found);
                fresh.extend(excluded.extract_if(.., |package| targets.contains(&package.folder)));
            }
        }
        folders
    }

    /// The paths that the package's links lead to.
    fn targets(&self, found: &'a ManifestFacts) -> Vec<String> {
        let mut targets = Vec::new();
        let mut lineage = vec![found];
        let mut at = 0;
        while let Some(&heir) = lineage.get(at) {
            let keyed = |key: &'a str| {
                self.by_key
                    .get(&(found.source, key))
                    .into_iter()
                    .flatten()
                    .copied()
                    .filter(|package| self.is_own(package))
            };
            let folder = |package: &ManifestFacts| package.is_package.then(|| package.folder.clone());
            let is_sibling = |other: &&ManifestFacts| {
                self.workspaces(other)
                    .any(|top| top == found.folder || self.workspaces(found).any(|other| other == top))
            };
            for link in &heir.links {
                match link {
                    Link::Path(path) => targets.push(path.clone()),
                    Link::Key(key) => targets.extend(keyed(key).filter_map(folder)),
                    Link::Sibling(key) => targets.extend(keyed(key).filter(is_sibling).filter_map(folder)),
                    Link::Parent(key) => {
                        targets.extend(keyed(key).filter_map(folder));
                        let new: Vec<_> = keyed(key)
                            .filter(|other| lineage.iter().all(|known| known.folder != other.folder))
                            .collect();
                        lineage.extend(new);
                    }
                }
            }
            at += 1;
        }
        targets
    }
}

fn part_at<'a>(parts: &'a mut Parts, folder: &str, source: Option<Source>) -> &'a mut Component {
    let part =
        parts.entry(folder.to_owned()).or_insert_with(|| Component { path: folder.to_owned(), ..Component::default() });
    part.found_by.extend(source.filter(|other| !part.found_by.contains(other)));
    part.found_by.sort();
    part
}

fn owner<'a>(parts: &'a Parts, path: &str) -> Option<&'a Component> {
    paths::ancestors(path).find_map(|folder| parts.get(folder))
}

/// Whether so much code is outside all components that the repository is a project itself, with no manifest.
fn is_mostly_elsewhere(files: &Files<'_>, parts: &Parts) -> bool {
    let is_code =
        |path: &&&str| languages::of_file(path).is_some_and(|language| language != "shell") && !paths::is_sample(path);
    let (inside, outside): (Vec<&str>, Vec<&str>) =
        files.paths.iter().filter(is_code).partition(|path| owner(parts, path).is_some());
    outside.len() > inside.len()
}

fn declare(files: &Files<'_>, parts: &mut Parts) {
    let warn = |what: String| files.warn(declared::FILE, what);
    let is_folder = |path: &String| files.under(path).next().is_some();
    let named =
        |parts: &Parts, name: &str| parts.values().find(|part| own_name(part) == name).map(|part| part.path.clone());
    let mut wishes = Vec::new();
    for Declared { name, path, depends_on, checks, prepare } in declared::read(files) {
        let label = path.as_deref().or(name.as_deref()).unwrap_or_default();
        let folder = path.is_none().then(|| named(parts, label)).flatten().or_else(|| paths::join(ROOT, label));
        let Some(folder) = folder.filter(|folder| is_folder(folder) && !label.is_empty()) else {
            warn(format!("has a component that is left out: `{label}` is no folder of the repository"));
            continue;
        };
        let part = part_at(parts, &folder, Some(Source::Declared));
        part.name = name.unwrap_or_else(|| part.name.clone());
        part.checks.extend(checks);
        part.prepare.extend(prepare);
        wishes.extend(depends_on.into_iter().map(|wish| (folder.clone(), wish)));
    }
    for (folder, wish) in wishes {
        match named(parts, &wish).or_else(|| paths::join(ROOT, &wish).filter(|folder| parts.contains_key(folder))) {
            Some(target) => part_at(parts, &folder, None).depends_on.push(target),
            None => warn(format!("says that {folder} depends on `{wish}`, which is no component")),
        }
    }
}

/// The component's name, provided that no other has the same.
fn own_name(part: &Component) -> String {
    let fallback = if part.is_root() { "root" } else { paths::file_name(&part.path) };
    printable(Some(part.name.trim()).filter(|name| !name.is_empty()).unwrap_or(fallback))
}

pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn finish(files: &Files<'_>, parts: &Parts) -> Vec<Component> {
    let mut claims: HashMap<String, usize> = HashMap::new();
    for part in parts.values() {
        *claims.entry(own_name(part)).or_default() += 1;
    }
    let mut names = HashMap::new();
    let mut taken = BTreeSet::new();
    for part in parts.values() {
        let own = own_name(part);
        let mut name = if claims[&own] == 1 || part.is_root() { own } else { printable(&part.path) };
        while !taken.insert(name.clone()) {
            name.push('\'');
        }
        names.insert(part.path.as_str(), name);
    }
    let mut counts: HashMap<&str, Counts> = HashMap::new();
    for (part, language) in files.paths.iter().filter_map(|path| Some((owner(parts, path)?, languages::of_file(path)?)))
    {
        *counts.entry(&part.path).or_default().entry(language).or_default() += 1;
    }
    let finished = |part: &Component| {
        // A link into a folder that is not there says nothing about the component around it.
        let targets = part.depends_on.iter().filter(|path| files.has(path) || files.under(path).next().is_some());
        let others = targets.filter_map(|path| owner(parts, path)).filter(|other| other.path != part.path);
        let depends_on =
            others.map(|other| names[other.path.as_str()].clone()).collect::<BTreeSet<_>>().into_iter().collect();
        let languages = languages::of_component(&part.found_by, counts.get(&*part.path).unwrap_or(&Counts::new()));
        let name = names[part.path.as_str()].clone();
        let language = languages.first().copied();
        Component { name, depends_on, language, languages, ..part.clone() }
    };
    parts.values().map(finished).collect()
}
