//! A Python project's interpreter.

mod requirements;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use protocol::text::shell_word;
use sandbox::{Command, Tools};

pub(crate) use self::requirements::*;
use crate::error::Result;
use crate::packages::Layer;
use crate::tree::{Tree, file_name};
use crate::workbench::Workbench;

pub(crate) const USUAL_VENV: &str = ".venv";

#[derive(Clone)]
pub(crate) struct Python {
    /// The command that starts it.
    pub program: String,
    /// A virtual environment at the top of the checkout.
    pub venv: Option<String>,
    /// What starts a program in the project's environment, if `PATH` does not.
    pub prefix: &'static str,
    pub has_pytest: bool,
    /// The command that installs what the project's lock file says.
    installer: Option<&'static str>,
    /// The folders that the project's own packages are imported from.
    pub sources: Vec<String>,
}

impl Python {
    /// A virtual environment whose interpreter the image lacks is taken out of `ignored`.
    pub fn find(checkout: &Path, ignored: &mut Vec<String>, base: &Tree, tools: &Tools) -> Self {
        let folders = ignored.iter().filter_map(|path| path.split('/').next());
        let is_venv = |folder: &&str| checkout.join(folder).join("pyvenv.cfg").is_file();
        let mut venv = [".venv", "venv"].into_iter().chain(folders).find(is_venv).map(str::to_owned);
        let is_foreign = |venv: &mut String| made_with(&checkout.join(venv)).is_some_and(|it| tools.image_lacks(&it));
        if let Some(foreign) = venv.take_if(is_foreign) {
            ignored.retain(|path| !Path::new(path).starts_with(&foreign));
        }
        // The first python3 on PATH is often not the one that pytest was installed for.
        let pytests_own = || interpreter_of(&tools.on_host("pytest")?);
        // Poetry keeps its environments outside the project.
        let by_poetry = venv.is_none() && base.has("poetry.lock") && tools.has("poetry");
        let prefix = if by_poetry { "poetry run " } else { "" };
        let program = (venv.is_none() && !by_poetry).then(pytests_own).flatten();
        let program = program.unwrap_or_else(|| format!("{prefix}python3"));
        let has_pytest = match &venv {
            Some(venv) => checkout.join(venv).join("bin/pytest").exists(),
            None => !by_poetry && tools.has("pytest"),
        };
        let installers = [("uv.lock", "uv sync"), ("poetry.lock", "poetry install"), ("pdm.lock", "pdm install")];
        let installer = installers.into_iter().find(|(lock, _)| base.has(lock)).map(|(_, command)| command);
        let is_package = |path: &str| path.matches('/').count() == 2 && file_name(path) == "__init__.py";
        let src_layout = !base.has("src/__init__.py") && base.under("src/").any(is_package);
        Self {
            program,
            venv,
            prefix,
            has_pytest,
            installer,
            sources: Vec::from_iter(src_layout.then(|| "src".to_owned())),
        }
    }

    /// The same for the project in that folder, which may have an environment of its own.
    pub fn below(&self, checkout: &Path, folder: &str) -> Self {
        let venv = format!("{folder}{USUAL_VENV}");
        if folder.is_empty() {
            return self.clone();
        }
        if !checkout.join(&venv).join("pyvenv.cfg").is_file() {
            return Self { venv: None, ..self.clone() };
        }
        let has_pytest = checkout.join(&venv).join("bin/pytest").exists();
        let program = shell_word(&format!("{venv}/bin/python")).into_owned();
        Self { program, venv: Some(venv), has_pytest, ..self.clone() }
    }

    /// Activates the environment, and puts the sources before any copy of them that is installed there.
    pub fn variables(&self, workdir: &Path, tools: &Tools, layers: &[Layer]) -> Vec<(String, String)> {
        let before = |name: &str, folders: &[&str]| {
            let folders = folders.iter().map(|folder| workdir.join(folder).display().to_string());
            (name.to_owned(), folders.chain(tools.search_path(name).map(str::to_owned)).collect::<Vec<_>>().join(":"))
        };
        // The checks may name an interpreter that knows nothing of an environment which the checkout does not have.
        let packages = layers.iter().find_map(|layer| layer.python_path.as_deref());
        // `uv run` would otherwise try to install, with no network.
        let mut variables = vec![("UV_NO_SYNC".to_owned(), "1".to_owned())];
        if let Some(venv) = self.venv.as_deref().or(packages.map(|_| USUAL_VENV)) {
            let active = ("VIRTUAL_ENV".into(), workdir.join(venv).display().to_string());
            variables.extend([before("PATH", &[&format!("{venv}/bin")]), active]);
        }
        let imported: Vec<&str> = self.sources.iter().map(String::as_str).chain(packages).collect();
        variables.extend((!imported.is_empty()).then(|| before("PYTHONPATH", &imported)));
        variables
    }

    /// Those of the packages that the interpreter does not have.
    pub async fn missing(&self, bench: &mut Workbench, packages: &BTreeSet<String>) -> Result<Vec<String>> {
        if packages.is_empty() {
            return Ok(Vec::new());
        }
        let installed = self.installed(bench).await?;
        Ok(packages.iter().filter(|name| !installed.contains_key(*name)).cloned().collect())
    }

    /// The version of each package. Of two with one name, the first on the path is imported.
    pub async fn installed(&self, bench: &mut Workbench) -> Result<BTreeMap<String, String>> {
        const LIST: &str =
            "import importlib.metadata as m\nfor d in m.distributions(): print(d.metadata['Name'], d.version)";
        let script = format!("{} -c {}", self.program, shell_word(LIST));
        let listing = bench.run(Command { keep_bytes: 1 << 20, ..Command::new(script) }).await?;
        let pairs = listing.text.lines().rev().filter_map(|line| line.split_once(' '));
        Ok(pairs.filter_map(|(name, version)| Some((package(name)?, version.to_owned()))).collect())
    }

    pub fn how_to_install(&self, packages: &[String]) -> String {
        let packages = packages.join(" ");
        if let Some(installer) = self.installer {
            return format!("Install the project's packages: `{installer}`.");
        }
        match &self.venv {
            Some(venv) => {
                format!("Install what is missing: `{}/bin/python -m pip install {packages}`.", shell_word(venv))
            }
            None => format!(
                "Set the project up in the checkout: `python3 -m venv .venv && .venv/bin/pip install {packages}`."
            ),
        }
    }
}

/// The interpreter that a virtual environment needs, such as `/usr/bin/python3.12`.
fn made_with(venv: &Path) -> Option<PathBuf> {
    let settings = fs_err::read_to_string(venv.join("pyvenv.cfg")).ok()?;
    let home = settings.lines().find_map(|line| line.strip_prefix("home")?.trim_start().strip_prefix('='))?;
    Some(Path::new(home.trim()).join(fs_err::read_dir(venv.join("lib")).ok()?.flatten().next()?.file_name()))
}

/// The Python that a script's first line names.
fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    fs_err::File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let program = start.strip_prefix("#!")?.split_whitespace().next()?;
    file_name(program).starts_with("python").then(|| shell_word(program).into_owned())
}
