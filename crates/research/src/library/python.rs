//! Python's packages, by the records that installers leave in `site-packages`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::lookup::Lookup;
use super::paths::{is_below, manifest, names_in, normalised};
use super::{Ecosystem, files_in};
use crate::document::has_extension;

pub(super) fn in_project(lookup: &mut Lookup, folder: &Path) {
    for environment in [".venv", "venv"] {
        for site in sites(&folder.join(environment), None) {
            in_site(lookup, &site);
        }
    }
}

/// The packages of the first Python on `PATH`. Its version is told by the name that its link leads to.
pub(super) fn on_path(lookup: &mut Lookup) {
    let places = lookup.places;
    let programs = places.path.iter().flat_map(|bin| [bin.join("python3"), bin.join("python")]);
    let Some(program) =
        programs.filter(|program| program.is_file()).find_map(|program| unshimmed(program, &places.checkout))
    else {
        return;
    };
    let real = program.canonicalize().unwrap_or_else(|_| program.clone());
    let version = real.file_name().and_then(|name| name.to_str()).filter(|name| name.starts_with("python3."));
    let prefix = |program: &Path| program.ancestors().nth(2).map(Path::to_owned).unwrap_or_default();
    let prefixes = match manifest(&prefix(&program).join("pyvenv.cfg")) {
        config if config.contains("include-system-site-packages = false") => vec![prefix(&program)],
        config => {
            let own = (!config.is_empty()).then(|| prefix(&program));
            let user = places.home.as_ref().map(|home| home.join(".local"));
            own.into_iter().chain(user).chain([prefix(&real).join("local"), prefix(&real)]).collect()
        }
    };
    for site in prefixes.iter().flat_map(|prefix| sites(prefix, version)) {
        in_site(lookup, &site);
    }
}

/// The Python that a shim of pyenv would start, and none if it would go on to the system's. Other programs are themselves.
fn unshimmed(program: PathBuf, checkout: &Path) -> Option<PathBuf> {
    let Some(root) = program.parent().filter(|bin| bin.ends_with("shims")).and_then(Path::parent) else {
        return Some(program);
    };
    let chosen = [checkout.join(".python-version"), root.join("version")].map(|file| manifest(&file)).join("\n");
    let chosen = chosen.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    // `3.12` stands for the latest `3.12.x`.
    let fitting = names_in(&root.join("versions"))
        .into_iter()
        .filter(|name| format!("{name}.").starts_with(&format!("{chosen}.")));
    let latest = fitting.max_by_key(|name| name.split('.').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>())?;
    Some(root.join("versions").join(latest).join("bin/python3"))
}

fn sites(prefix: &Path, version: Option<&str>) -> Vec<PathBuf> {
    let mut sites = Vec::new();
    for lib in [prefix.join("lib"), prefix.join("lib64")] {
        let fits =
            |name: &String| name == "python3" || version.map_or(name.starts_with("py"), |version| name == version);
        for python in names_in(&lib).into_iter().rev().filter(fits) {
            sites.extend(["site-packages", "dist-packages"].map(|site| lib.join(&python).join(site)));
        }
    }
    sites
}

/// Looks for the package by the name that installs it, or else by the name that imports it.
fn in_site(lookup: &mut Lookup, site: &Path) {
    let records: Vec<String> =
        names_in(site).into_iter().filter(|name| has_extension(name, &["dist-info", "egg-info"])).collect();
    let mut found: Vec<&String> = records.iter().filter(|record| lookup.matches(distribution(record))).collect();
    let module = lookup.name.replace('.', "/");
    let top = module.split('/').next().unwrap_or_default();
    if found.is_empty() && (site.join(top).is_dir() || site.join(format!("{top}.py")).is_file()) {
        let holds = |file: &String| file.strip_prefix(&module).is_some_and(|rest| rest.starts_with(['/', '.']));
        found = records.iter().filter(|record| files(site, record).iter().any(holds)).collect();
    }
    for record in found {
        let metadata = ["METADATA", "PKG-INFO"].map(|name| manifest(&site.join(record).join(name))).concat();
        // An old egg's record is a file, and is the metadata.
        let metadata = if metadata.is_empty() { manifest(&site.join(record)) } else { metadata };
        let field = |name: &str| metadata.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        if let (Some(name), Some(version)) = (field("Name:"), field("Version:")) {
            lookup.add(Ecosystem::Python, name, version, site, Some(files(site, record)));
        }
    }
}

fn distribution(record: &str) -> &str {
    let stem = record.rsplit_once('.').map_or(record, |(stem, _)| stem);
    stem.split('-').next().unwrap_or(stem)
}

/// The files in the package's `RECORD`. System packages have none, so for them the folders of their modules count.
fn files(site: &Path, record: &str) -> Vec<String> {
    let listed = manifest(&site.join(record).join("RECORD"));
    let paths = listed.lines().filter_map(|line| line.rsplitn(3, ',').nth(2)).map(|path| path.trim_matches('"'));
    let mut files: Vec<String> = paths.filter(|path| !path.contains("__pycache__")).map(str::to_owned).collect();
    if files.is_empty() {
        let named = manifest(&site.join(record).join("top_level.txt"));
        let mut modules: BTreeSet<String> = named.split_whitespace().map(str::to_owned).collect();
        modules.insert(normalised(distribution(record)).replace('-', "_"));
        let parts = modules.into_iter().filter(|module| is_below(module));
        files =
            parts.flat_map(|module| [format!("{module}.py"), module]).flat_map(|part| files_in(site, &part)).collect();
    }
    files.extend(files_in(site, record));
    files.retain(|path| is_below(path) && !path.starts_with('.'));
    files
}
