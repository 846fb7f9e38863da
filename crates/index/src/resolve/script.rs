//! The imports of JavaScript and TypeScript: relative paths, aliases and the packages of a workspace.

use serde_json::Value;

use super::Resolver;
use crate::paths;

const ENDS: [&str; 10] = ["", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts"];

/// A pattern with at most one `*`, and a path from the root that it stands for.
pub type Alias = (String, String);

/// Reads the aliases of a `tsconfig.json` in that folder, with the most exact first.
pub fn aliases(folder: &str, text: &str) -> Option<Vec<Alias>> {
    let settings: Value = serde_json::from_str(&strict(text)).ok()?;
    let base = settings["compilerOptions"]["baseUrl"].as_str();
    let table = &settings["compilerOptions"]["paths"];
    let top = paths::join(folder, base.unwrap_or_default())?;
    let listed = table.as_object().into_iter().flatten().flat_map(|(pattern, targets)| {
        targets.as_array().into_iter().flatten().filter_map(move |target| Some((pattern.as_str(), target.as_str()?)))
    });
    let all = listed.chain(base.map(|_| ("*", "*")));
    let mut all: Vec<Alias> =
        all.filter_map(|(pattern, to)| Some((pattern.to_owned(), paths::join(&top, to)?))).collect();
    all.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.find('*').unwrap_or(usize::MAX)));
    Some(all)
}

/// Strips the comments and last commas that TypeScript allows in JSON.
fn strict(mut text: &str) -> String {
    let mut json = String::new();
    let mut in_string = false;
    while let Some(next) = text.chars().next() {
        let comment = [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| !in_string && text.starts_with(start));
        if let Some((start, end)) = comment {
            text = text[start.len()..].split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        if !in_string && matches!(next, '}' | ']') {
            json.truncate(json.trim_end().trim_end_matches(',').len());
        }
        in_string ^= next == '"';
        let length = text.ceil_char_boundary(if next == '\\' { 2 } else { 1 });
        json += &text[..length];
        text = &text[length..];
    }
    json
}

pub(super) fn resolve(resolver: Resolver<'_>, from: &str, import: &str) -> Option<usize> {
    if import.starts_with('.') {
        return module(resolver, paths::folder(from), import);
    }
    aliased(resolver, from, import).or_else(|| in_package(resolver, import))
}

/// Settings mostly extend those of a folder above, so all on the way to the root are tried.
fn aliased(resolver: Resolver<'_>, from: &str, import: &str) -> Option<usize> {
    let mut aliases = paths::ancestors(from).filter_map(|folder| resolver.layout.aliases.get(folder)).flatten();
    let declared = aliases.find_map(|(pattern, target)| match pattern.split_once('*') {
        Some((start, end)) => {
            module(resolver, "", &target.replace('*', import.strip_prefix(start)?.strip_suffix(end)?))
        }
        None => module(resolver, "", Some(target).filter(|_| pattern == import)?),
    });
    // Bundlers' settings are programs, but most define one of these two.
    declared.or_else(|| {
        let rest = import.strip_prefix("@/").or(import.strip_prefix("~/"))?;
        let under =
            |folder| module(resolver, folder, &format!("src/{rest}")).or_else(|| module(resolver, folder, rest));
        paths::ancestors(from).find_map(under)
    })
}

/// Where a package has sources, its main file is mostly their build or a stand-in for that.
fn in_package(resolver: Resolver<'_>, import: &str) -> Option<usize> {
    resolver.layout.packages.iter().find_map(|(name, folder, main)| {
        let places = match import.strip_prefix(name)? {
            "" if main.contains("src/") => [main.clone(), "src".to_owned()],
            "" => ["src".to_owned(), main.clone()],
            inner if inner.starts_with('/') => [inner.to_owned(), format!("src{inner}")],
            _ => return None,
        };
        places.iter().find_map(|place| module(resolver, folder, place))
    })
}

fn module(resolver: Resolver<'_>, folder: &str, relative: &str) -> Option<usize> {
    // TypeScript imports a file under the name that it will be compiled to.
    let bare = [".js", ".jsx", ".mjs", ".cjs"].iter().find_map(|end| relative.strip_suffix(end));
    let index = format!("{relative}/index");
    let mut stems = [relative, &index].into_iter().chain(bare);
    stems.find_map(|stem| ENDS.iter().find_map(|end| resolver.at(folder, &format!("{stem}{end}"))))
}
