//! Looks for a package in every ecosystem, by reading files alone.

use std::path::Path;

use super::lookup::Lookup;
use super::paths::{is_name, project_folders};
use super::{Ecosystem, Library, SearchPaths, cargo, go, node, python};
use crate::{Error, text};

/// Looks in one folder of the project.
type Finder = fn(&mut Lookup, &Path);

pub(super) fn find(name: &str, places: &SearchPaths) -> Result<Library, Error> {
    let (only, bare, version) = parse(name.trim()).ok_or_else(|| Error::BadName { name: text::line(name, 100) })?;
    let mut lookup = Lookup::new(bare, version, places);
    let wanted = |ecosystem| only.is_none_or(|only| only == ecosystem);
    let finders: [(Ecosystem, Finder); 4] = [
        (Ecosystem::Python, python::in_project),
        (Ecosystem::Node, node::in_project),
        (Ecosystem::Cargo, cargo::in_project),
        (Ecosystem::Go, go::in_project),
    ];
    for folder in project_folders(&places.checkout) {
        for (_, finder) in finders.iter().filter(|(ecosystem, _)| wanted(*ecosystem)) {
            finder(&mut lookup, &folder);
        }
    }
    // The machine's Python must not answer for a dependency that the project declares.
    if wanted(Ecosystem::Python) && !lookup.has_answer() {
        python::on_path(&mut lookup);
    }
    lookup.finish(name.trim())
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
