//! Flakes, without Nix: the addresses that `flake.nix` spells out, and what `flake.lock` adds to them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Link, ManifestFacts};
use crate::component::{Flake, Source};
use crate::files::{Files, entries, strings};
use crate::paths;

/// How many `follows` may lead to one another. A lock can be made to go round in a circle.
const MAX_FOLLOWS: usize = 64;

static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"("(?:[^"\\\n]|\\.)*")|#.*|(?:^|\s)/\*(?s:.*?)\*/"#).expect("it is valid"));
/// `NAME.url = "…"`, `NAME = { url = "…"`, and the same with `path` or without quotes.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:([\w-]+)"?\s*(?:\.|=\s*\{)\s*)?\b(?:url|path)\s*=\s*(?:"([^"]*)"|([^\s;]+))"#)
        .expect("it is valid")
});
static CHECKS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[\s{;])checks\s*[.=]|\binherit\b[^;]*\bchecks\b").expect("it is valid"));

/// The text of each flake without its comments, by folder.
type Flakes<'a> = BTreeMap<&'a str, String>;

pub(super) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    let code = |path| STRING_OR_COMMENT.replace_all(&files.text(path), "$1").into_owned();
    let flakes: Flakes<'_> = files.named("flake.nix").map(|path| (paths::parent(path), code(path))).collect();
    let mut all = BTreeMap::new();
    for path in files.named("flake.nix") {
        let folder = paths::parent(path);
        let mut found = ManifestFacts::new(path, Source::Nix);
        let code = &flakes[folder];
        if !code.contains("outputs") {
            files.unreadable(path, "it has no outputs");
        }
        let mut flake = Flake { has_checks: CHECKS.is_match(code), inputs: Vec::new() };
        for input in ADDRESS.captures_iter(code) {
            let [name, quoted, bare] = [1, 2, 3].map(|at| input.get(at).map(|group| group.as_str()));
            let Some(target) = locate(&flakes, folder, name, quoted.or(bare).unwrap_or_default()) else { continue };
            let name = name.filter(|_| target != folder && flakes.contains_key(&*target));
            flake.inputs.extend(name.map(|name| (name.to_owned(), target.clone())));
            found.links.push(Link::Path(target));
        }
        found.flake = Some(flake);
        all.insert(folder, found);
    }
    for path in files.named("flake.lock") {
        for (from, to) in locked(&flakes, paths::parent(path), &files.json(path)) {
            all.get_mut(from.as_str()).into_iter().for_each(|found| found.links.push(Link::Path(to.clone())));
        }
    }
    all.into_values().collect()
}

/// The folder that an input's address means, if it is in this repository.
fn locate(flakes: &Flakes<'_>, from: &str, name: Option<&str>, address: &str) -> Option<String> {
    let (place, query) = address.split_once('?').unwrap_or((address, ""));
    let below = query.split('&').find_map(|parameter| parameter.strip_prefix("dir=")).unwrap_or_default();
    let local = ["path:", "git+file:", "file:"].iter().find_map(|scheme| place.strip_prefix(scheme));
    let place = local.or(place.starts_with(['.', '/']).then_some(place))?;
    if !place.starts_with('/') {
        let relative = paths::join(from, &format!("./{place}/{below}"));
        // Before 2.26, Nix took such an address from where it was run.
        let from_top =
            paths::join(paths::ROOT, &format!("./{place}/{below}")).filter(|folder| flakes.contains_key(&**folder));
        let is_flake = relative.as_deref().is_some_and(|folder| flakes.contains_key(folder));
        return if is_flake { relative } else { from_top.or(relative) };
    }
    // An absolute address is of somebody's checkout, wherever that was.
    let whole = format!("{}/{below}", place.trim_end_matches('/'));
    let by_path = flakes.keys().filter(|folder| whole.trim_end_matches('/').ends_with(&format!("/{folder}")));
    let by_name = || flakes.keys().find(|folder| Some(paths::file_name(folder)) == name);
    by_path.max_by_key(|folder| folder.len()).or_else(by_name).map(|folder| (*folder).to_owned())
}

/// The pairs of folders of which the first has the second as an input.
fn locked(flakes: &Flakes<'_>, top: &str, lock: &Value) -> Vec<(String, String)> {
    let nodes = &lock["nodes"];
    let root = lock["root"].as_str().unwrap_or("root");
    let mut folders = BTreeMap::from([(root, top.to_owned())]);
    let mut queue = VecDeque::from([root]);
    let mut inputs = Vec::new();
    while let Some(key) = queue.pop_front() {
        // A lock goes stale: an input that the flake no longer names is gone.
        let code = flakes.get(folders[key].as_str()).map_or("", String::as_str);
        let is_named = |name: &str| {
            code.split(|character: char| !character.is_alphanumeric() && !"-_".contains(character))
                .any(|word| word == name)
        };
        for (name, input) in entries(&nodes[key]["inputs"]).filter(|(name, _)| is_named(name)) {
            inputs.push((key, input));
            let Some(target) = input.as_str().filter(|name| !folders.contains_key(name)) else { continue };
            let node = &nodes[target];
            let mut budget = MAX_FOLLOWS;
            let parent = node.get("parent").and_then(|chain| follow(nodes, root, chain, &mut budget));
            let from = parent.and_then(|parent| folders.get(parent)).unwrap_or(&folders[key]);
            if let Some(folder) =
                address(&node["original"]).and_then(|address| locate(flakes, from, Some(name), &address))
            {
                folders.insert(target, folder);
                queue.push_back(target);
            }
        }
    }
    let pair = |(key, input)| {
        let mut budget = MAX_FOLLOWS;
        Some((folders[key].clone(), folders.get(follow(nodes, root, input, &mut budget)?)?.clone()))
    };
    inputs.into_iter().filter_map(pair).collect()
}

/// The key of the node that an input means. It is that key, or a chain of input names from the root.
fn follow<'a>(nodes: &'a Value, root: &'a str, input: &'a Value, budget: &mut usize) -> Option<&'a str> {
    if !input.is_array() {
        return input.as_str();
    }
    *budget = budget.checked_sub(1)?;
    strings(input).try_fold(root, |key, name| follow(nodes, root, &nodes[key]["inputs"][name], budget))
}

fn address(original: &Value) -> Option<String> {
    let place = original["path"].as_str().map(|path| format!("path:{path}"));
    let place = place.or_else(|| original["url"].as_str().map(str::to_owned))?;
    Some(original["dir"].as_str().map_or_else(|| place.clone(), |dir| format!("{place}?dir={dir}")))
}
