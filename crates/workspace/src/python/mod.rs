//! A Python project's interpreter.

mod environments;
pub mod manifests;
mod requirements;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use protocol::text::shell_word;
use sandbox::Tools;

pub(crate) use self::environments::find as environments;
pub use self::environments::{Environment, package_folders};
pub(crate) use self::requirements::*;
use crate::paths::file_name;
use crate::tree::Tree;

pub(crate) const USUAL_VENV: &str = ".venv";

#[derive(Clone)]
pub struct Python {
    /// The command that starts it.
    pub program: String,
    /// The project's own virtual environment, from the top of the checkout.
    pub venv: Option<String>,
    /// The environment that it runs in if it has no `venv`: one of a tool's, or the activated one.
    other: Option<PathBuf>,
    pub has_pytest: bool,
    /// The folders that the project's own packages are imported from.
    pub sources: Vec<String>,
}

impl Python {
    /// Finds the Python of the project at the top of the repository.
    pub(crate) fn find(checkout: &Path, environments: &[Environment], base: &Tree, tools: &Tools) -> Self {
        let best = environments.iter().find(|environment| environment.project.is_empty());
        let program = best.map_or_else(|| of_machine(tools), |_| "python3".to_owned());
        let has_pytest = best.map_or_else(|| tools.has("pytest"), |environment| environment.has_pytest);
        Self {
            program,
            venv: best
                .filter(|environment| environment.is_own)
                .map(|environment| environment.prefix.display().to_string()),
            other: best.filter(|environment| !environment.is_own).map(|environment| environment.prefix.clone()),
            has_pytest,
            sources: sources(checkout, environments, base),
        }
    }

    /// Gives the Python of a project below the top, which may have an environment of its own.
    pub(crate) fn below(&self, environment: Option<&Environment>) -> Self {
        let Some(environment) = environment else { return Self { venv: None, ..self.clone() } };
        Self {
            program: interpreter(&environment.prefix, ""),
            venv: environment.is_own.then(|| environment.prefix.display().to_string()),
            has_pytest: environment.has_pytest,
            ..self.clone()
        }
    }

    /// Activates the environment, and puts the sources before any copy of them that is installed there.
    ///
    /// `packages` is the folder of a layer's packages. A command may name an interpreter that knows nothing of it.
    pub(crate) fn variables(&self, workdir: &Path, tools: &Tools, packages: Option<&str>) -> Vec<(String, String)> {
        let before = |name: &str, folders: &[&str]| {
            let folders = folders.iter().map(|folder| workdir.join(folder).display().to_string());
            (name.to_owned(), folders.chain(tools.search_path(name).map(str::to_owned)).collect::<Vec<_>>().join(":"))
        };

        // `uv run` would otherwise try to install, with no network.
        let mut variables = vec![("UV_NO_SYNC".to_owned(), "1".to_owned())];
        let own = self.venv.as_deref().or(packages.map(|_| USUAL_VENV)).map(Path::new);
        let prefixes: Vec<&Path> = own.into_iter().chain(self.other.as_deref()).collect();
        if let Some(first) = prefixes.first() {
            let programs: Vec<String> = prefixes.iter().map(|prefix| format!("{}/bin", prefix.display())).collect();
            let active = ("VIRTUAL_ENV".into(), workdir.join(first).display().to_string());
            variables.extend([before("PATH", &programs.iter().map(String::as_str).collect::<Vec<_>>()), active]);
        }
        let imported: Vec<&str> = self.sources.iter().map(String::as_str).chain(packages).collect();
        if !imported.is_empty() {
            variables.push(before("PYTHONPATH", &imported));
        }
        variables
    }
}

/// The word that starts an environment's interpreter in that folder of the repository.
pub(crate) fn interpreter(prefix: &Path, from: &str) -> String {
    let up = || Path::new(&"../".repeat(from.matches('/').count())).join(prefix);
    let path = prefix.strip_prefix(from).map_or_else(|_| up(), Path::to_owned);
    shell_word(&path.join("bin/python").to_string_lossy()).into_owned()
}

/// The first python3 on PATH is often not the one that pytest was installed for.
pub(crate) fn of_machine(tools: &Tools) -> String {
    tools.on_host("pytest").and_then(|pytest| interpreter_of(&pytest)).unwrap_or_else(|| "python3".into())
}

/// The folders of a `src` layout, and any other of which an environment has an installed copy that could be stale.
fn sources(checkout: &Path, environments: &[Environment], base: &Tree) -> Vec<String> {
    let is_installed = |name: &str| {
        environments.iter().any(|environment| environments::has_package(&checkout.join(&environment.prefix), name))
    };
    let holds_sources = |top: &&str| {
        let prefix = format!("{top}/");
        let modules = base.under(&prefix).filter(|path| path.strip_suffix(".py").is_some());
        let is_package =
            |path: &str| *top == "src" && path.matches('/').count() == 2 && file_name(path) == "__init__.py";
        let names: BTreeSet<&str> = modules.filter_map(|path| path.split('/').nth(1)).collect();
        !names.contains("__init__.py") && (base.under(&prefix).any(is_package) || names.into_iter().any(is_installed))
    };
    ["src", "lib", "python"].into_iter().filter(holds_sources).map(str::to_owned).collect()
}

/// The Python that a script's first line names.
fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    fs_err::File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let program = start.strip_prefix("#!")?.split_whitespace().next()?;
    file_name(program).starts_with("python").then(|| shell_word(program).into_owned())
}
