//! Go's modules: the version in `go.mod`, and its source in `vendor` or in the module cache.

use std::path::Path;

use super::Ecosystem;
use super::lookup::Lookup;
use super::paths::{is_name, manifest};

pub(super) fn in_project(lookup: &mut Lookup, folder: &Path) {
    let manifest = manifest(&folder.join("go.mod"));
    let replacements = directives(&manifest, "replace");
    let mut required = directives(&manifest, "require");
    // A package belongs to the module with the longest path.
    required.sort_by_key(|words| std::cmp::Reverse(words[0].len()));
    for words in required {
        let &[module, version] = words.as_slice() else { continue };
        let in_module = lookup.name.strip_prefix(module).is_some_and(|package| package.starts_with('/'));
        if !(lookup.matches(module) || in_module || last_name(module).eq_ignore_ascii_case(lookup.name)) {
            continue;
        }
        let applies = |words: &&Vec<&str>| {
            words[0] == module && words.get(1).is_some_and(|&next| next == "=>" || next == version)
        };
        let (source, version) = match replacements.iter().find(applies).map(Vec::as_slice) {
            None => (module, version),
            Some(&[.., "=>", source, version]) => (source, version),
            // Replaced by a folder: the project's own code.
            Some(_) => continue,
        };
        if ![module, source, version].into_iter().all(is_name) {
            continue;
        }
        let vendored = Some(folder.join("vendor").join(module)).filter(|vendored| lookup.in_checkout(vendored));
        let entry = escape(&format!("{source}@{version}"));
        let mut cached = lookup.tool_homes("go").into_iter().map(|home| home.join("pkg/mod").join(&entry));
        match vendored.or_else(|| cached.find(|cached| cached.is_dir())) {
            Some(found) => lookup.add(Ecosystem::Go, module, version, &found, None),
            None => lookup.lacks(module, version, "go mod download"),
        }
    }
}

/// The words of each directive of one kind, whether it stands alone or in a block. None is empty.
fn directives<'a>(manifest: &'a str, kind: &str) -> Vec<Vec<&'a str>> {
    let mut found = Vec::new();
    let mut block = None;
    for line in manifest.lines() {
        let code = line.split("//").next().unwrap_or_default();
        let words: Vec<&str> = code.split_whitespace().map(|word| word.trim_matches('"')).collect();
        match (words.as_slice(), block) {
            (&[opened, "("], _) => block = Some(opened),
            ([")"], _) => block = None,
            ([_, ..], Some(block)) if block == kind => found.push(words),
            ([first, _, ..], None) if *first == kind => found.push(words[1..].to_vec()),
            _ => {}
        }
    }
    found
}

/// The name by which code calls the module: `chi` for `example.com/chi/v5`, `yaml` for `example.com/yaml.v3`.
fn last_name(module: &str) -> &str {
    let is_major = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let path = module.rsplit_once(['/', '.']).filter(|(_, last)| is_major(last)).map_or(module, |(path, _)| path);
    path.rsplit('/').next().unwrap_or(path)
}

/// The cache writes `B` as `!b`, for file systems that ignore case.
fn escape(path: &str) -> String {
    path.chars()
        .flat_map(|char| char.is_ascii_uppercase().then_some('!').into_iter().chain([char.to_ascii_lowercase()]))
        .collect()
}
