//! Rust's paths, which go through modules and their re-exports.

use super::Resolver;
use crate::paths;

/// Re-exports may form a cycle.
const MAX_HOPS: usize = 4;

impl Resolver<'_> {
    pub(super) fn rust(self, file: usize, import: &str, hops: usize) -> Option<usize> {
        let mut parts = import.split("::").map(str::trim).filter(|part| !part.is_empty());
        let mut module = match parts.next()? {
            "crate" => std::iter::successors(Some(file), |it| self.parent(*it)).take(64).last()?,
            "self" => file,
            "super" => self.parent(file)?,
            name => self.child(file, name).or_else(|| self.at(self.layout.crates.get(name)?, "src/lib.rs"))?,
        };
        for part in parts {
            match if part == "super" { self.parent(module) } else { self.child(module, part) } {
                Some(next) => module = next,
                None => return self.reexported(module, part, hops).or(Some(module)),
            }
        }
        Some(module)
    }

    fn reexported(self, module: usize, name: &str, hops: usize) -> Option<usize> {
        let imports = self.index.entries[module].head.imports.iter().filter(|_| hops < MAX_HOPS);
        let import = imports.into_iter().find(|import| import.rsplit("::").next() == Some(name))?;
        self.rust(module, import, hops + 1)
    }

    fn child(self, module: usize, name: &str) -> Option<usize> {
        let path = self.path(module);
        let folder = if self.owns_folder(path) { paths::folder(path) } else { path.strip_suffix(".rs")? };
        let child = self.at(folder, &format!("{name}.rs")).or_else(|| self.at(folder, &format!("{name}/mod.rs")));
        child.filter(|child| *child != module)
    }

    /// `None` for the root of a crate.
    fn parent(self, module: usize) -> Option<usize> {
        let path = self.path(module);
        let folder = match paths::name(path) {
            "mod.rs" => paths::folder(paths::folder(path)),
            _ if self.owns_folder(path) => return None,
            _ => paths::folder(path),
        };
        let inside = ["mod.rs", "lib.rs", "main.rs"].iter().find_map(|name| self.at(folder, name));
        inside.or_else(|| self.index.number(&format!("{folder}.rs")))
    }

    /// Whether the file's modules lie beside it.
    fn owns_folder(self, path: &str) -> bool {
        let folder = paths::folder(path);
        matches!(paths::name(path), "mod.rs" | "lib.rs" | "main.rs")
            || folder.ends_with("src/bin")
            || (matches!(paths::name(folder), "tests" | "examples" | "benches")
                && self.at(paths::folder(folder), "Cargo.toml").is_some())
    }
}
