//! A JavaScript project's manifest, package manager and packages.

use std::path::Path;

use serde_json::Value;

use crate::packages::Layer;
use crate::site::Site;
use crate::tree::{Tree, folder};

/// Where builds usually put what they make.
pub(crate) const OUTPUT_FOLDERS: &[&str] = &["dist", "build", "lib", "out", "cjs", "esm", "umd", "es"];

/// Null if there is none that can be read.
pub(crate) fn manifest(tree: &Tree, path: &str) -> Value {
    tree.text(path).ok().flatten().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// The one whose lock file the package or its workspace has. npm can run the scripts of any.
pub(crate) fn manager(site: &Site, tree: &Tree, package: &str) -> &'static str {
    let is_used = |(lock, program): &(&str, &str)| {
        // Corepack's stand-ins would download the real program.
        let is_stand_in =
            |path: std::path::PathBuf| path.canonicalize().is_ok_and(|it| it.to_string_lossy().contains("corepack"));
        let is_there = site.tools.has(program) && !site.tools.on_host(program).is_some_and(is_stand_in);
        (tree.has(lock) || tree.has(&format!("{package}{lock}"))) && is_there
    };
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")].into_iter().find(is_used).map_or("npm", |(_, program)| program)
}

/// The build script, if the tests import what it makes. The user's own build of it is of another tree.
pub(crate) fn build_for_tests(site: &Site) -> Option<String> {
    let manifest = manifest(&site.base, "package.json");
    manifest["scripts"]["build"].as_str()?;
    let entries = format!("{}{}", manifest["main"], manifest["exports"]);
    let script = manifest["scripts"]["test"].to_string();
    let is_output = |name: &&str| site.base.under(&format!("{name}/")).next().is_none();
    let outputs: Vec<&str> = OUTPUT_FOLDERS.iter().copied().filter(is_output).collect();
    let mut pattern = format!(r#"\./({})[/'"]"#, outputs.join("|"));
    // The tests get the package's entry point by the path of its folder, or by its own name.
    if outputs.iter().any(|name| entries.contains(&format!("{name}/"))) {
        pattern += r#"|['"]\.\.(/\.\.)*/?['"]"#;
        if let Some(name) = manifest["name"].as_str() {
            pattern += &format!(r#"|(from |require\()['"]{}['"/]"#, crate::parts::pattern(name));
        }
    }
    let is_needed = outputs.iter().any(|name| script.contains(&format!(" {name}/")))
        || (!outputs.is_empty() && site.base.mentions(&["*test*.*s", "*spec*.*s"], &pattern));
    is_needed.then(|| format!("{} run build", manager(site, &site.base, "")))
}

/// The packages that the manifest at `path` names and that neither the checkout nor a layer has.
pub(crate) fn missing(site: &Site, layers: &[Layer], tree: &Tree, path: &str) -> Vec<String> {
    let (manifest, root) = (manifest(tree, path), site.repo.root());
    let package = root.join(folder(path));
    let modules = |folder: &Path| {
        let place = folder.join("node_modules");
        let mut substitutes = layers.iter().flat_map(Layer::substitutes);
        substitutes.find(|it| it.place == place).map_or(place, |it| it.source)
    };
    // A workspace's own packages are links, which lead nowhere from a layer's folder.
    let is_installed = |name: &str| {
        let mut folders = package.ancestors().take_while(|it| it.starts_with(root));
        folders.any(|it| modules(it).join(name).symlink_metadata().is_ok() || it.join(".pnp.cjs").exists())
    };
    let lists = ["dependencies", "devDependencies"].into_iter().filter_map(|list| manifest[list].as_object());
    lists.flatten().map(|(name, _)| name.clone()).filter(|name| !is_installed(name)).collect()
}
