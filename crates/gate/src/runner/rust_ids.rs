//! Maps cargo's names for targets and modules to the files that hold the tests.

use serde_json::Value;
use workspace::Tree;
use workspace::paths::folder;

pub(crate) struct Package {
    pub name: String,
    /// The folder is empty, or ends in `/`.
    pub folder: String,
    pub manifest: Value,
}

pub(crate) fn packages(tree: &Tree) -> Vec<Package> {
    let paths: Vec<String> = tree.named("Cargo.toml").map(str::to_owned).collect();
    let package = |(path, text): (&String, Option<String>)| {
        let manifest: Value = toml::from_str(&text?).ok()?;
        Some(Package { name: manifest["package"]["name"].as_str()?.to_owned(), folder: folder(path).into(), manifest })
    };
    let mut packages: Vec<_> = paths.iter().zip(tree.texts(&paths).unwrap_or_default()).filter_map(package).collect();
    packages.sort_by(|one, other| one.name.cmp(&other.name));
    packages
}

impl Package {
    /// Whether one of its libraries or programs has that name, as the compiler spells it.
    pub fn builds(&self, target: &str) -> bool {
        let programs = self.manifest["bin"].as_array().into_iter().flatten();
        let names = programs.chain([&self.manifest["lib"], &self.manifest["package"]]);
        names.filter_map(|named| named["name"].as_str()).any(|name| name.replace('-', "_") == target)
    }

    /// The first file of a target. `kind` is `lib`, `bin`, `test`, `bench` or `example`.
    pub fn root(&self, tree: &Tree, kind: &str, name: &str) -> String {
        let listed = &self.manifest[kind];
        let target =
            listed.as_array().and_then(|all| all.iter().find(|target| target["name"] == name)).unwrap_or(listed);
        let usual = match kind {
            "lib" => vec!["src/lib.rs".into()],
            "bin" => vec![format!("src/bin/{name}.rs"), format!("src/bin/{name}/main.rs"), "src/main.rs".into()],
            "bench" => vec![format!("benches/{name}.rs"), format!("benches/{name}/main.rs")],
            _ => vec![format!("{kind}s/{name}.rs"), format!("{kind}s/{name}/main.rs")],
        };
        let mut paths = target["path"].as_str().map(str::to_owned).into_iter().chain(usual);
        let found = paths.find(|path| tree.has(&format!("{}{path}", self.folder)));
        format!("{}{}", self.folder, found.unwrap_or_else(|| name.to_owned()))
    }
}

/// The id of the test `a::b::name` in the target whose first file is `root`.
pub(super) fn id(tree: &Tree, root: &str, test: &str) -> String {
    for (at, _) in test.rmatch_indices("::") {
        let module = format!("{}{}", folder(root), test[..at].replace("::", "/"));
        if let Some(file) = [format!("{module}.rs"), format!("{module}/mod.rs")].iter().find(|file| tree.has(file)) {
            return format!("{file}{}", &test[at..]);
        }
    }
    format!("{root}::{test}")
}
