//! Where a tree's files and packages are, by their names.

use foldhash::HashMap;
use syntax::Language;

use super::script::{self, Alias};
use crate::catalog::Catalog;
use crate::paths;

#[derive(Default)]
pub struct Layout {
    /// Files by their stem. One that stands for its folder, such as `__init__.py`, is under the folder's name too.
    pub stems: HashMap<String, Vec<usize>>,
    /// The source files of each folder.
    pub folders: HashMap<String, Vec<usize>>,
    /// The folder of each Rust crate, by the name that code uses.
    pub crates: HashMap<String, String>,
    /// The name, folder and main file of each npm package.
    pub packages: Vec<(String, String, String)>,
    /// TypeScript's, by the folder of the settings.
    pub aliases: HashMap<String, Vec<Alias>>,
    /// The path and folder of each Go module.
    pub modules: Vec<(String, String)>,
}

impl Layout {
    pub fn of(catalog: &Catalog) -> Self {
        let mut layout = Self::default();
        for (number, file) in catalog.files.iter().enumerate() {
            let stem = paths::stem(&file.path);
            let folder = paths::folder(&file.path);
            layout.stems.entry(stem.to_owned()).or_default().push(number);
            if stands_for_folder(&file.path) {
                layout.stems.entry(paths::name(folder).to_owned()).or_default().push(number);
            }
            match file.language {
                Some(_) => layout.folders.entry(folder.to_owned()).or_default().push(number),
                // A broken manifest names no package.
                None => _ = layout.read_manifest(catalog, &file.path),
            }
        }
        layout
    }

    fn read_manifest(&mut self, catalog: &Catalog, path: &str) -> Option<()> {
        let folder = || paths::folder(path).to_owned();
        match paths::name(path) {
            "Cargo.toml" => {
                let manifest: toml::Table = catalog.text(path)?.parse().ok()?;
                let name = ["lib", "package"].iter().find_map(|table| manifest.get(*table)?.get("name")?.as_str())?;
                self.crates.insert(name.replace('-', "_"), folder());
            }
            "package.json" => {
                let manifest: serde_json::Value = serde_json::from_str(&catalog.text(path)?).ok()?;
                let main = manifest["main"].as_str().unwrap_or("index").to_owned();
                self.packages.push((manifest["name"].as_str()?.to_owned(), folder(), main));
            }
            "go.mod" => {
                let text = catalog.text(path)?;
                let name = text.lines().find_map(|line| line.strip_prefix("module"))?.split_whitespace().next()?;
                self.modules.push((name.trim_matches('"').to_owned(), folder()));
            }
            name if ["tsconfig.", "jsconfig."].iter().any(|start| name.starts_with(start)) => {
                self.aliases.entry(folder()).or_default().extend(script::aliases(&folder(), &catalog.text(path)?)?);
            }
            _ => {}
        }
        Some(())
    }
}

pub fn stands_for_folder(path: &str) -> bool {
    matches!(paths::stem(path), "__init__" | "mod" | "index") && Language::of(path).is_some()
}
