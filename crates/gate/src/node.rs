//! A JavaScript project's manifest, package manager and packages.

use serde_json::Value;

use crate::site::Site;
use crate::tree::{Tree, folder};

/// Null if there is none that can be read.
pub(crate) fn manifest(tree: &Tree, path: &str) -> Value {
    tree.text(path).ok().flatten().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// The one whose lock file the package or its workspace has. npm can run the scripts of any.
pub(crate) fn manager(site: &Site, tree: &Tree, package: &str) -> &'static str {
    let is_used = |(lock, program): &(&str, &str)| {
        // Corepack's stand-ins would download the real program.
        let is_real =
            |path: std::path::PathBuf| path.canonicalize().is_ok_and(|it| !it.to_string_lossy().contains("corepack"));
        (tree.has(lock) || tree.has(&format!("{package}{lock}"))) && site.env.find_program(program).is_some_and(is_real)
    };
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")].into_iter().find(is_used).map_or("npm", |(_, program)| program)
}

/// The build script, if the tests import what it makes. The user's own build of it is of another tree.
pub(crate) fn build_for_tests(site: &Site) -> Option<String> {
    let manifest = manifest(&site.base, "package.json");
    manifest["scripts"]["build"].as_str()?;
    let is_output = |name: &&str| site.base.under(&format!("{name}/")).next().is_none();
    let outputs: Vec<&str> = ["dist", "build", "lib", "out"].into_iter().filter(is_output).collect();
    let (main, script) =
        (format!("{}{}", manifest["main"], manifest["exports"]), manifest["scripts"]["test"].to_string());
    let is_main = outputs.iter().any(|name| main.contains(&format!("{name}/")));
    let pattern = format!(r#"\./({})[/'"]{}"#, outputs.join("|"), if is_main { r#"|['"]\.\./?['"]"# } else { "" });
    let is_needed = outputs.iter().any(|name| script.contains(&format!(" {name}/")))
        || (!outputs.is_empty() && site.base.mentions(&["*test*.*s", "*spec*.*s"], &pattern));
    is_needed.then(|| format!("{} run build", manager(site, &site.base, "")))
}

/// The packages that the manifest at `path` names and the checkout lacks.
pub(crate) fn missing(site: &Site, tree: &Tree, path: &str) -> Vec<String> {
    let (manifest, root) = (manifest(tree, path), site.repo.root());
    let package = root.join(folder(path));
    let is_installed = |name: &str| {
        let mut folders = package.ancestors().take_while(|it| it.starts_with(root));
        folders.any(|it| it.join("node_modules").join(name).exists() || it.join(".pnp.cjs").exists())
    };
    let lists = ["dependencies", "devDependencies"].into_iter().filter_map(|list| manifest[list].as_object());
    lists.flatten().map(|(name, _)| name.clone()).filter(|name| !is_installed(name)).collect()
}
