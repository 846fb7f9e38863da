//! `go.mod` and `go.work`. A required module is the repository's own only if one of them says where it is.

use super::{Link, ManifestFacts, Workspace};
use crate::component::Source;
use crate::files::Files;
use crate::paths;

pub(super) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    let modules = files.named("go.mod").map(|path| module(files, path));
    modules.chain(files.named("go.work").map(|path| work(files, path))).collect()
}

fn module(files: &Files<'_>, path: &str) -> ManifestFacts {
    let text = files.text(path);
    let mut found = ManifestFacts::new(path, Source::Go);
    for (verb, rest) in directives(&text) {
        let first = unquoted(rest.split_whitespace().next().unwrap_or_default());
        match verb {
            "module" => found.keys.push(first.to_owned()),
            "require" => found.links.push(Link::Sibling(first.to_owned())),
            "replace" => replacement(rest).into_iter().for_each(|path| found.link_to(path)),
            _ => {}
        }
    }
    let is_version = |part: &&str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    found.name = found.keys.first().and_then(|key| key.rsplit('/').find(|part| !is_version(part))).map(str::to_owned);
    if found.keys.is_empty() {
        files.unreadable(path, "it names no module");
    }
    found
}

fn work(files: &Files<'_>, path: &str) -> ManifestFacts {
    let text = files.text(path);
    let folders = directives(&text).into_iter().filter_map(|(verb, rest)| match verb {
        "use" => Some(unquoted(rest)),
        "replace" => replacement(rest),
        _ => None,
    });
    let folders: Vec<String> = folders.map(globset::escape).collect();
    let workspace = Some(Workspace::new(files, path, folders.iter().map(String::as_str), []));
    ManifestFacts { is_package: false, workspace, ..ManifestFacts::new(path, Source::Go) }
}

/// The folder in `old => ../new`.
fn replacement(rule: &str) -> Option<&str> {
    Some(unquoted(rule.split_once("=>")?.1)).filter(|path| path.starts_with(paths::ROOT))
}

/// Each verb with the rest of its line. The lines of a block get the block's verb.
fn directives(text: &str) -> Vec<(&str, &str)> {
    let mut all = Vec::new();
    let mut block = None;
    for line in text.lines().map(|line| line.split("//").next().unwrap_or_default().trim()) {
        match (block, line.strip_suffix('(')) {
            (Some(_), _) if line == ")" => block = None,
            (Some(_), _) if line.is_empty() => {}
            (Some(verb), _) => all.push((verb, line)),
            (None, Some(verb)) => block = Some(verb.trim()),
            (None, None) => all.extend(line.split_once([' ', '\t'])),
        }
    }
    all
}

fn unquoted(word: &str) -> &str {
    word.trim().trim_matches(['"', '`'])
}
