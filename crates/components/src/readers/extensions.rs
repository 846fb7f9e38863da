//! The modules that a `pyproject.toml` has maturin or setuptools-rust build of a crate, with `PyO3`.

use serde_json::Value;

use crate::component::Extension;
use crate::files::{Files, one_or_many, strings};
use crate::paths;

pub(super) fn of(files: &Files<'_>, folder: &str, pyproject: &Value) -> Vec<Extension> {
    let tool = &pyproject["tool"];
    if pyproject["build-system"]["build-backend"] == "maturin" {
        return Vec::from_iter(extension(
            files,
            folder,
            &tool["maturin"],
            ["manifest-path", "module-name", "bindings"],
        ));
    }
    let tables = tool["setuptools-rust"].get("ext-modules").into_iter().flat_map(one_or_many);
    tables.filter_map(|table| extension(files, folder, table, ["path", "target", "binding"])).collect()
}

/// The two tools differ in the names of three settings.
fn extension(files: &Files<'_>, folder: &str, settings: &Value, keys: [&str; 3]) -> Option<Extension> {
    let [manifest, module, bindings] = keys.map(|key| settings[key].as_str());
    let inside = |path: &str| paths::join(folder, path);
    let manifest = manifest
        .into_iter()
        .chain(["Cargo.toml", "rust/Cargo.toml"])
        .filter_map(inside)
        .find(|path| files.has(path))?;
    // Other bindings need code that only maturin generates.
    let is_direct = |text: &str| text.to_lowercase().contains("pyo3");
    if !bindings.map_or_else(|| is_direct(&files.text(&manifest)), is_direct) {
        return None;
    }
    let cargo = files.toml(&manifest);
    let module = module.or(cargo["lib"]["name"].as_str()).or(cargo["package"]["name"].as_str())?.replace('-', "_");
    let package = module.split('.').next()?;
    let has_package = |top: &String| files.has_in(top, &format!("{package}/__init__.py"));
    let usual = || [".", "src", "python"].into_iter().filter_map(inside).find(has_package);
    let sources =
        settings["python-source"].as_str().and_then(inside).or_else(usual).unwrap_or_else(|| folder.to_owned());
    let is_name = module
        .split('.')
        .all(|part| !part.is_empty() && part.chars().all(|character| character.is_alphanumeric() || character == '_'));
    let features = strings(&settings["features"]).map(str::to_owned).collect();
    is_name.then_some(Extension { manifest, features, sources, module })
}
