//! Rust's paths, which go through modules and their re-exports.

use super::Resolver;
use crate::paths;

/// Re-exports may form a cycle.
const MAX_HOPS: usize = 4;

pub(super) fn resolve(resolver: Resolver<'_>, file: usize, import: &str, hops: usize) -> Option<usize> {
    let mut parts = import.split("::").map(str::trim).filter(|part| !part.is_empty());
    let mut module = match parts.next()? {
        "crate" => std::iter::successors(Some(file), |module| parent(resolver, *module)).take(64).last()?,
        "resolver" => file,
        "super" => parent(resolver, file)?,
        name => child(resolver, file, name).or_else(|| resolver.at(resolver.layout.crates.get(name)?, "src/lib.rs"))?,
    };
    for part in parts {
        match if part == "super" { parent(resolver, module) } else { child(resolver, module, part) } {
            Some(next) => module = next,
            None => return reexported(resolver, module, part, hops).or(Some(module)),
        }
    }
    Some(module)
}

fn reexported(resolver: Resolver<'_>, module: usize, name: &str, hops: usize) -> Option<usize> {
    let imports = resolver.catalog.entries[module].head.imports.iter().filter(|_| hops < MAX_HOPS);
    let import = imports.into_iter().find(|import| import.rsplit("::").next() == Some(name))?;
    resolve(resolver, module, import, hops + 1)
}

fn child(resolver: Resolver<'_>, module: usize, name: &str) -> Option<usize> {
    let path = resolver.path(module);
    let folder = if owns_folder(resolver, path) { paths::folder(path) } else { path.strip_suffix(".rs")? };
    let child = resolver.at(folder, &format!("{name}.rs")).or_else(|| resolver.at(folder, &format!("{name}/mod.rs")));
    child.filter(|child| *child != module)
}

/// `None` for the root of a crate.
fn parent(resolver: Resolver<'_>, module: usize) -> Option<usize> {
    let path = resolver.path(module);
    let folder = match paths::name(path) {
        "mod.rs" => paths::folder(paths::folder(path)),
        _ if owns_folder(resolver, path) => return None,
        _ => paths::folder(path),
    };
    let inside = ["mod.rs", "lib.rs", "main.rs"].iter().find_map(|name| resolver.at(folder, name));
    inside.or_else(|| resolver.catalog.number(&format!("{folder}.rs")))
}

/// Whether the file's modules lie beside it.
fn owns_folder(resolver: Resolver<'_>, path: &str) -> bool {
    let folder = paths::folder(path);
    matches!(paths::name(path), "mod.rs" | "lib.rs" | "main.rs")
        || folder.ends_with("src/bin")
        || (matches!(paths::name(folder), "tests" | "examples" | "benches")
            && resolver.at(paths::folder(folder), "Cargo.toml").is_some())
}
