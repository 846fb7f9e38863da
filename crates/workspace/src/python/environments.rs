//! Finds the Python environments that the user has made for the projects in a checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use protocol::Environment as Variables;
use sandbox::Tools;
use sha2::{Digest, Sha256};

use super::{USUAL_VENV, manifests};
use crate::paths::{children, folder, in_sample_folder};
use crate::tree::Tree;

/// The folders in a project in which a tool keeps several environments.
const ENVIRONMENT_FOLDERS: &[&str] = &[".tox", ".nox", ".pixi/envs", ".hatch", ".direnv"];
/// Parts of the names of those that are for other work than tests.
const OTHER_WORK: &[&str] = &["lint", "doc", "typ", "mypy", "style", "format", "pkg", "build", "static", "commit"];
/// The starts of the names that every new environment has among its packages.
const PREINSTALLED: &[&str] =
    &["pip", "setuptools", "wheel", "pkg_resources", "distutils", "_distutils", "_virtualenv", "__pycache__"];
const MOST_PROJECTS: usize = 200;
/// Environments are looked for this deep in the checkout.
const DEPTH: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Environment {
    /// The folder of the project that it is for: empty, or ending in `/`.
    pub project: String,
    /// The prefix is from the top of the checkout, or else absolute.
    pub prefix: PathBuf,
    /// Whether it is a virtual environment in the checkout that is not in a tool's folder of environments.
    pub is_own: bool,
    pub has_pytest: bool,
}

/// The best for each project comes first. A virtual environment whose interpreter the image lacks is taken out of
/// `ignored`.
pub(crate) fn find(
    checkout: &Path,
    ignored: &mut Vec<String>,
    base: &Tree,
    tools: &Tools,
    variables: &Variables,
) -> Vec<Environment> {
    let manifests =
        manifests::FOR_ENVIRONMENTS.iter().flat_map(|name| base.named(name)).filter(|path| !in_sample_folder(path));
    let projects: BTreeSet<&str> = [""].into_iter().chain(manifests.map(folder).take(MOST_PROJECTS)).collect();
    let environment = |project: &str, prefix: PathBuf, is_own: bool| {
        let whole = checkout.join(&prefix);
        let has_pytest = whole.join("bin/pytest").exists() || has_package(&whole, "pytest");
        Environment { project: project.to_owned(), prefix, is_own, has_pytest }
    };
    let mut found = Vec::new();
    for prefix in in_checkout(checkout, ignored, &projects) {
        let path = prefix.to_string_lossy().into_owned();
        let project = projects.iter().rfind(|project| path.starts_with(**project)).unwrap_or(&"");
        found.push(environment(project, prefix, true));
    }
    found.extend(activated(checkout, variables).map(|prefix| environment("", prefix, false)));
    for project in &projects {
        let place = checkout.join(project);
        let grouped = ENVIRONMENT_FOLDERS.iter().flat_map(|parent| children(&place.join(parent)));
        let prefixes = managed(&place, variables).into_iter().chain(grouped);
        for prefix in prefixes.filter(|prefix| is_environment(prefix) && !is_empty(prefix)) {
            let prefix = prefix.strip_prefix(checkout).map_or(prefix.clone(), Path::to_owned);
            let is_new = found.iter().all(|known| known.prefix != prefix);
            let candidate = environment(project, prefix, false);
            if is_new && !is_for_other_work(&candidate) {
                found.push(candidate);
            }
        }
    }
    for foreign in
        found.extract_if(.., |environment| tools.image_lacks(&interpreter_of(&checkout.join(&environment.prefix))))
    {
        ignored.retain(|path| !Path::new(path).starts_with(&foreign.prefix));
    }
    found.sort_by_key(|environment| !environment.has_pytest);
    found
}

/// The folders that an environment's packages are in.
pub fn package_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(&prefix.join("lib"))
        .into_iter()
        .map(|python| python.join("site-packages"))
        .filter(|folder| folder.is_dir())
}

pub(super) fn has_package(prefix: &Path, name: &str) -> bool {
    package_folders(prefix).any(|packages| packages.join(name).exists())
}

fn is_environment(prefix: &Path) -> bool {
    let is_conda = prefix.join("conda-meta").is_dir() && prefix.join("bin/python").exists();
    is_conda || prefix.join("pyvenv.cfg").is_file()
}

/// A manager makes an environment even to write a lock file, and installs nothing into that one.
fn is_empty(prefix: &Path) -> bool {
    let is_preinstalled = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        PREINSTALLED.iter().any(|seed| name.starts_with(seed))
    };
    package_folders(prefix).all(|packages| children(&packages).iter().all(is_preinstalled))
}

fn is_for_other_work(environment: &Environment) -> bool {
    let name = environment.prefix.file_name().unwrap_or_default().to_string_lossy();
    environment.prefix.is_relative()
        && name.split(['-', '_', '.']).any(|part| OTHER_WORK.iter().any(|work| part.starts_with(work)))
}

/// Git lists the parts of an environment that ignores itself, so the folders above each ignored path are asked too.
fn in_checkout(checkout: &Path, ignored: &[String], projects: &BTreeSet<&str>) -> Vec<PathBuf> {
    let usual = projects.iter().flat_map(|project| [USUAL_VENV, "venv"].map(|name| Path::new(project).join(name)));
    let above = ignored.iter().flat_map(|path| Path::new(path).ancestors().skip(usize::from(!path.ends_with('/'))));
    let is_grouped = |path: &Path| {
        ENVIRONMENT_FOLDERS.iter().any(|parent| path.parent().is_some_and(|above| above.ends_with(parent)))
    };
    let others: BTreeSet<&Path> =
        above.filter(|path| (1..=DEPTH).contains(&path.iter().count()) && !is_grouped(path)).collect();
    let mut found: Vec<PathBuf> = Vec::new();
    for path in usual.chain(others.into_iter().map(|path| path.components().collect())) {
        if is_environment(&checkout.join(&path)) && !found.contains(&path) {
            found.push(path);
        }
    }
    found
}

/// Conda's base environment is active in every shell, so it says nothing of this project.
fn activated(checkout: &Path, variables: &Variables) -> Option<PathBuf> {
    let conda = variables.get("CONDA_PREFIX").filter(|_| variables.get("CONDA_DEFAULT_ENV") != Some("base"));
    let named = variables.get("VIRTUAL_ENV").or(conda).or(variables.get("UV_PROJECT_ENVIRONMENT"))?;
    let prefix = checkout.join(named);
    (is_environment(&prefix) && !prefix.starts_with(checkout)).then_some(prefix)
}

/// Finds the environments that Poetry, hatch, PDM, Pipenv, virtualenvwrapper and conda keep outside the project.
fn managed(project: &Path, variables: &Variables) -> Vec<PathBuf> {
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    // Poetry and hatch both name a project by the start of this digest.
    let digest = URL_SAFE.encode(Sha256::digest(project.as_os_str().as_encoded_bytes()));
    let digest = &digest[..8];
    let below =
        |variable: &str, usual: &str| variables.get(variable).map_or_else(|| variables.expand(usual), PathBuf::from);
    let caches = [below("XDG_CACHE_HOME", "~/.cache"), variables.expand("~/Library/Caches")];
    let data = [below("XDG_DATA_HOME", "~/.local/share"), variables.expand("~/Library/Application Support")];
    let read = |path: PathBuf| fs_err::read_to_string(path).unwrap_or_default();

    let mut folders: Vec<PathBuf> = caches.iter().map(|cache| cache.join("pypoetry/virtualenvs")).collect();
    folders.extend(variables.get("POETRY_VIRTUALENVS_PATH").map(PathBuf::from));
    folders.extend(variables.get("POETRY_CACHE_DIR").map(|cache| Path::new(cache).join("virtualenvs")));
    let is_poetrys = |prefix: &PathBuf| prefix.to_string_lossy().contains(&format!("-{digest}-py"));
    let mut found: Vec<PathBuf> = folders.iter().flat_map(|parent| children(parent)).filter(is_poetrys).collect();

    let hatch_homes =
        data.iter().map(|data| data.join("hatch")).chain(variables.get("HATCH_DATA_DIR").map(PathBuf::from));
    let hatch_projects = hatch_homes.flat_map(|home| children(&home.join("env/virtual")));
    found.extend(hatch_projects.flat_map(|name| children(&name.join(digest))));

    let pdm_python = read(project.join(".pdm-python"));
    found.extend(
        Path::new(pdm_python.trim()).ancestors().nth(2).filter(|prefix| prefix.is_absolute()).map(Path::to_owned),
    );

    let wrapped = [below("WORKON_HOME", "~/.virtualenvs"), data[0].join("virtualenvs")];
    let is_for_project = |prefix: &PathBuf| Path::new(read(prefix.join(".project")).trim()) == project;
    found.extend(wrapped.iter().flat_map(|parent| children(parent)).filter(is_for_project));

    let descriptions =
        ["environment.yml", "environment.yaml", "environment-dev.yml"].map(|file| read(project.join(file)));
    let names = descriptions.iter().filter_map(|text| text.lines().find_map(|line| line.strip_prefix("name:")));
    for name in names.map(|name| name.trim().trim_matches(['"', '\''])) {
        let listed = read(variables.expand("~/.conda/environments.txt"));
        found.extend(listed.lines().map(PathBuf::from).filter(|prefix| prefix.ends_with(Path::new("envs").join(name))));
    }
    found
}

/// The interpreter that an environment needs, such as `/usr/bin/python3.12`.
fn interpreter_of(prefix: &Path) -> PathBuf {
    let made_with = || {
        let settings = fs_err::read_to_string(prefix.join("pyvenv.cfg")).ok()?;
        let home = settings.lines().find_map(|line| line.strip_prefix("home")?.trim_start().strip_prefix('='))?;
        Some(Path::new(home.trim()).join(children(&prefix.join("lib")).first()?.file_name()?))
    };
    made_with().unwrap_or_else(|| prefix.join("bin/python"))
}
