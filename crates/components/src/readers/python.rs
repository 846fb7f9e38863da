//! `pyproject.toml`, `setup.py`, `setup.cfg` and lists of requirements.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Link, ManifestFacts, Workspace};
use crate::component::Source;
use crate::files::{Files, entries, one_or_many, strings};
use crate::paths;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)\bsetup\((?s:.*?)\bname\s*=\s*["']([\w.-]+)["']|^name\s*=\s*([\w.-]+)$"#).expect("it is valid")
});
static REQUIRES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"install_requires\s*=\s*\[((?:[^\[\]]|\[[^\]]*\])*)\]|install_requires *=(.*(?:\n[ \t]+.*)*)")
        .expect("it is valid")
});
static CARGO_MANIFEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["']([^"'\n]*Cargo\.toml)["']"#).expect("it is valid"));

pub(super) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    let mut all: BTreeMap<&str, ManifestFacts> = BTreeMap::new();
    let blank = |path| ManifestFacts { is_package: false, ..ManifestFacts::new(path, Source::Python) };
    for path in files.named("pyproject.toml") {
        pyproject(files, path, all.entry(paths::parent(path)).or_insert_with(|| blank(path)));
    }
    // In a package, `setup.py` is a module like any other.
    let scripts = files
        .named("setup.py")
        .filter(|path| paths::parent(path) == paths::ROOT || !files.has_in(paths::parent(path), "__init__.py"));
    for path in scripts.chain(files.named("setup.cfg")) {
        setup(&files.text(path), all.entry(paths::parent(path)).or_insert_with(|| blank(path)));
    }
    let mut lists: Vec<&str> = files.paths.iter().copied().filter(|path| is_requirements(path)).collect();
    lists.sort_by_key(|path| home_of(path).len());
    for path in lists {
        // A list makes a project only of a folder with code that is not in one already.
        let folder = home_of(path);
        let is_inside = paths::ancestors(folder).any(|above| all.get(above).is_some_and(|found| found.is_package));
        let found = all.entry(folder).or_insert_with(|| ManifestFacts { folder: folder.to_owned(), ..blank(path) });
        let has_code =
            files.under(folder).any(|file| file.rsplit_once('.').is_some_and(|(_, extension)| extension == "py"));
        found.is_package |= !is_inside && has_code && found.workspace.is_none();
        files.text(path).lines().for_each(|line| requirement(line, found));
    }
    for found in all.values_mut() {
        found.keys.extend(found.name.as_deref().map(key));
    }
    all.into_values().collect()
}

pub(super) fn is_requirements(path: &str) -> bool {
    let Some((stem, "txt" | "in")) = paths::file_name(path).rsplit_once('.') else { return false };
    stem.contains("requirements") || paths::file_name(paths::parent(path)) == "requirements"
}

/// The folder that pip is run in, which a list's paths start from.
fn home_of(list: &str) -> &str {
    let folder = paths::parent(list);
    if paths::file_name(folder) == "requirements" { paths::parent(folder) } else { folder }
}

fn pyproject(files: &Files<'_>, path: &str, found: &mut ManifestFacts) {
    let manifest = files.toml(path);
    let project = &manifest["project"];
    let tool = &manifest["tool"];
    let uv = &tool["uv"];
    let poetry = &tool["poetry"];
    found.name = project["name"].as_str().or(poetry["name"].as_str()).map(str::to_owned);
    found.is_package = manifest.is_null() || found.name.is_some() || manifest.get("build-system").is_some();
    if let Some(workspace) = uv.get("workspace") {
        found.workspace =
            Some(Workspace::new(files, path, strings(&workspace["members"]), strings(&workspace["exclude"])));
    }
    let groups = [&project["optional-dependencies"], &manifest["dependency-groups"], &tool["pdm"]["dev-dependencies"]];
    // Hatch's hooks hold the lists that `project` calls dynamic.
    let hooks = || entries(&tool["hatch"]["metadata"]["hooks"]).map(|(_, hook)| hook);
    let groups = groups.into_iter().chain(hooks().map(|hook| &hook["optional-dependencies"]));
    let lists = groups.flat_map(entries).map(|(_, list)| list).chain(hooks().map(|hook| &hook["dependencies"]));
    for line in lists.chain([&project["dependencies"], &uv["dev-dependencies"]]).flat_map(strings) {
        requirement(line, found);
    }
    let tables = entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]);
    for (name, sources) in tables.chain([&poetry["dependencies"], &poetry["dev-dependencies"]]).flat_map(entries) {
        found.links.push(Link::Key(key(name)));
        link_paths(sources, found);
    }
    for (name, sources) in entries(&uv["sources"]) {
        // The top of a workspace lists sources for all its members.
        let is_sibling =
            found.workspace.is_none() && one_or_many(sources).iter().any(|source| source["workspace"] == true);
        if is_sibling {
            found.links.push(Link::Key(key(name)));
        }
        link_paths(sources, found);
    }
    for extensions in ["ext-modules", "bins"] {
        link_paths(&tool["setuptools-rust"][extensions], found);
    }
    if let Some(crate_manifest) = tool["maturin"]["manifest-path"].as_str() {
        found.link_to(crate_manifest);
    }
    found.extensions = super::extensions::of(files, paths::parent(path), &manifest);
    found.links.extend(found.extensions.iter().map(|extension| Link::Path(extension.manifest.clone())));
}

fn link_paths(sources: &Value, found: &mut ManifestFacts) {
    one_or_many(sources).iter().filter_map(|source| source["path"].as_str()).for_each(|path| found.link_to(path));
}

/// `setup.py` is a program, so only what it spells out is seen.
fn setup(text: &str, found: &mut ManifestFacts) {
    found.is_package |= text.contains("setup(") || text.contains("[options]");
    let name = NAME.captures(text).and_then(|captures| captures.get(1).or(captures.get(2)));
    found.name = found.name.take().or(name.map(|name| name.as_str().to_owned()));
    for list in REQUIRES.captures_iter(text).filter_map(|captures| captures.get(1).or(captures.get(2))) {
        list.as_str().split(['\n', '"', '\'']).for_each(|line| requirement(line, found));
    }
    CARGO_MANIFEST.captures_iter(text).for_each(|captures| found.link_to(&captures[1]));
}

/// `name>=1`, `name @ file:../x`, `-e ../x[extra]` and their like.
fn requirement(line: &str, found: &mut ManifestFacts) {
    let line = line.split(['#', ';']).next().unwrap_or_default().trim();
    let editable = line.strip_prefix("--editable").or_else(|| line.strip_prefix("-e"));
    let line = editable.unwrap_or(line).trim_start_matches([' ', '\t', '=']);
    let place = line.split_once('@').map_or(line, |(_, place)| place.trim());
    let local = place.split_once("PROJECT_ROOT}/").or_else(|| place.split_once("{root:uri}/")).map(|(_, path)| path);
    let local = local.or_else(|| place.strip_prefix("file:").map(|path| path.strip_prefix("//").unwrap_or(path)));
    let is_path = !line.contains([':', '@']) && !line.starts_with('-') && line.contains(['/', '\\']);
    match local.or((is_path || editable.is_some() || line.starts_with('.')).then_some(place)) {
        Some(path) if !path.contains(':') && !path.is_empty() && !line.ends_with('\\') => {
            found.link_to(path.split('[').next().unwrap_or(path).trim_matches(['"', '\'', ' ']));
        }
        _ => found.links.push(Link::Key(key(line))),
    }
}

/// The normalised name that a requirement starts with.
fn key(requirement: &str) -> String {
    let name = requirement
        .split(|character: char| !character.is_alphanumeric() && !"-_.".contains(character))
        .next()
        .unwrap_or_default();
    name.to_lowercase().replace(['_', '.'], "-")
}
