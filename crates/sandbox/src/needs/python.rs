//! Follows what a Python environment says of its interpreter and of the packages that are installed elsewhere.

use std::path::{Path, PathBuf};

use protocol::Environment;

use super::user_files;
use crate::tree::{self, children, name_of};
use crate::user_folders::usual_place;
use crate::visibility::{Visibility, real_path_of};
use crate::word_list::list_has;

/// The extensions of the files that Python imports from.
const MODULES: &str = "py pyi so zip egg whl";
const MANAGED: &str =
    ".cache/pypoetry/virtualenvs Library/Caches/pypoetry/virtualenvs .local/share/virtualenvs .local/share/pdm/venvs";
const POINTER_BYTES: u64 = 64 << 10;

pub(super) fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

/// The environments in a folder of tox, nox, hatch or pixi. Any other folder may be one itself.
pub(super) fn environments_at(folder: &Path) -> Vec<PathBuf> {
    match name_of(folder).as_str() {
        ".tox" | ".nox" | ".hatch" | ".venvs" | "envs" => children(folder).collect(),
        ".pixi" => children(&folder.join("envs")).collect(),
        _ => vec![folder.to_owned()],
    }
}

/// The interpreter that `pyvenv.cfg` names. The environment may have a copy of it, and no link.
pub(super) fn base_interpreter(environment: &Path) -> Option<PathBuf> {
    let settings = tree::read_start(&environment.join("pyvenv.cfg"), POINTER_BYTES);
    let home = settings.lines().find_map(|line| line.strip_prefix("home")?.trim_start().strip_prefix('='))?;
    ["python3", "python"].iter().map(|name| Path::new(home.trim()).join(name)).find(|program| program.exists())
}

/// The environments that Poetry, Pipenv and PDM keep for the checkout. Each starts with the project's name.
pub(super) fn managed_environments(checkout: &Path, env: &Environment) -> Vec<PathBuf> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '.', ' '], "-");
    let manifest = tree::read_start(&checkout.join("pyproject.toml"), POINTER_BYTES);
    let declared = manifest.lines().filter_map(|line| line.strip_prefix("name")?.split(['"', '\'']).nth(1));
    let mut names: Vec<String> = declared.map(plain).collect();
    names.push(plain(&name_of(checkout)));
    if manifest.contains("package-mode") {
        names.push("non-package-mode".into());
    }
    let named = ["POETRY_VIRTUALENVS_PATH", "WORKON_HOME"].iter().filter_map(|name| env.get(name)).map(PathBuf::from);
    let usual = MANAGED.split(' ').filter_map(|relative| usual_place(env, relative));
    let environments = named.chain(usual).flat_map(|folder| children(&folder));
    environments
        .filter(|environment| names.iter().any(|name| plain(&name_of(environment)).starts_with(&format!("{name}-"))))
        .collect()
}

/// The versions in a pyenv folder that its shims would start in the checkout.
pub(super) fn chosen_versions(top: &Path, checkout: &Path, env: &Environment) -> Vec<PathBuf> {
    if !top.join("libexec/pyenv").exists() {
        return Vec::new();
    }
    let files = checkout.ancestors().map(|folder| folder.join(".python-version")).chain([top.join("version")]);
    let mut choices = files.map(|file| tree::read_start(&file, POINTER_BYTES));
    let choice = env.get("PYENV_VERSION").map(str::to_owned).or_else(|| choices.find(|text| !text.is_empty()));
    let choice = choice.unwrap_or_default();
    let names: Vec<&str> = choice.split([':', '\n', '\r', ' ']).filter(|name| !name.is_empty()).collect();
    let is_chosen = |version: &PathBuf| names.iter().any(|name| name_of(version).starts_with(name));
    children(&top.join("versions")).filter(is_chosen).collect()
}

/// Shows the packages that are installed below a prefix, and the projects that are installed there as editable.
pub(super) fn show_packages(visibility: &mut Visibility, prefix: &Path) {
    let libraries = children(&prefix.join("lib")).filter(|folder| name_of(folder).starts_with("py"));
    for library in libraries {
        for packages in [library.join("site-packages"), library.join("dist-packages")] {
            visibility.show(&packages);
            for folder in pointed_to(&packages) {
                show_import_folder(visibility, &folder);
            }
        }
    }
}

/// Shows a folder that Python imports from.
pub(super) fn show_import_folder(visibility: &mut Visibility, folder: &Path) {
    let Some(real) = real_path_of(folder) else { return };
    if real.ends_with("site-packages") || real.ends_with("dist-packages") {
        let is_new = !visibility.shows(&real);
        if visibility.show(folder).is_some() && is_new {
            for next in pointed_to(&real) {
                show_import_folder(visibility, &next);
            }
        }
    } else if visibility.is_in_checkout(&real) || has_python_code(&real) {
        user_files::show_package(visibility, folder);
    }
}

fn has_python_code(path: &Path) -> bool {
    let is_module =
        |path: &Path| path.extension().is_some_and(|extension| list_has(MODULES, &extension.to_string_lossy()));
    is_module(path) || !tree::find(path, 2000, &is_module).is_empty()
}

/// The paths in a package folder's `.pth` files, egg links and finders for editable installs.
fn pointed_to(packages: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(packages).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let is_list = matches!(name.rsplit_once('.'), Some((_, "pth" | "egg-link")));
        if !is_list && !name.starts_with("__editable__") && !name.starts_with("_editable_impl") {
            continue;
        }
        for line in tree::read_start(&entry.path(), POINTER_BYTES).lines() {
            if is_list && line.starts_with(['/', '.']) {
                paths.push(packages.join(line.trim_end()));
                continue;
            }
            for quoted in line.split(['\'', '"']).filter(|piece| piece.starts_with('/')) {
                // A finder names a single module without its extension.
                paths.extend([PathBuf::from(quoted), PathBuf::from(format!("{quoted}.py"))]);
            }
        }
    }
    paths
}
