//! Installs a Python project with its own manager, into a virtual environment.

use std::collections::BTreeSet;
use std::path::PathBuf;

use protocol::text::shell_word;
use serde_json::{Value, json};

use super::{InstallPlan, Lock};
use crate::commands::in_folder_of;
use crate::error::Result;
use crate::paths::{folder, in_sample_folder};
use crate::project_env::ProjectEnv;
use crate::projects::python::declared::{Declared, Kind, read_toml};
use crate::projects::python::needs::{PYTEST, TestRequirements};
use crate::projects::{Project, strings};
use crate::python::{USUAL_VENV, package};
use crate::tree::Tree;

/// The exit statuses of `check_indexes.py`.
pub(crate) const INDEX_REFUSES: i32 = 77;
pub(crate) const INDEX_IS_DOWN: i32 = 69;

/// Where a layer keeps an interpreter that uv had to download.
const OWN_PYTHON: &str = ".uv-python";
const INHERIT: &str = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";
/// Debian's Python comes without `ensurepip`. Its pip is then borrowed with the rest of its packages.
const DEFINE_PIP: &str = "pip_install() {
  python -m pip --version >/dev/null 2>&1 || python -m ensurepip >/dev/null 2>&1 || inherit
  python -m pip install --disable-pip-version-check \"$@\"
}\n";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager {
    Uv,
    Poetry,
    Pdm,
    Pipenv,
    Pip,
}

impl Manager {
    fn of(tree: &Tree, top: &str, declared: &Declared) -> Self {
        let tool = &declared.pyproject["tool"];
        let locked = [Self::Uv, Self::Poetry, Self::Pdm, Self::Pipenv];
        // pip would ignore the sources that these settings name.
        let configured = [
            (Self::Uv, ["workspace", "sources", "index"].iter().any(|key| tool["uv"].get(key).is_some())),
            (Self::Poetry, ["dependencies", "group", "source"].iter().any(|key| tool["poetry"].get(key).is_some())),
            (Self::Pdm, tool["pdm"].get("source").is_some()),
            (Self::Pipenv, tree.has(&format!("{top}Pipfile"))),
        ];
        let by_lock = locked.into_iter().find(|manager| manager.has_lock(tree, top));
        let by_settings = configured.into_iter().find(|(_, is_configured)| *is_configured).map(|(manager, _)| manager);
        by_lock.or(by_settings).unwrap_or(Self::Pip)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::Pdm => "pdm",
            Self::Pipenv => "pipenv",
            Self::Pip => "pip",
        }
    }

    fn has_lock(self, tree: &Tree, top: &str) -> bool {
        let stem = if self == Self::Pipenv { "Pipfile" } else { self.name() };
        tree.has(&format!("{top}{stem}.lock"))
    }
}

/// The virtual environment that a project's layer is.
struct Environment {
    /// The path is from the top of the repository.
    path: String,
    /// The user's own at that path, or the base's layer.
    seed: Option<PathBuf>,
    /// The interpreter to make it with, if it has no seed.
    interpreter: String,
}

impl Environment {
    fn of(project_env: &ProjectEnv, project: &Project) -> Self {
        let checkout = project_env.repo.root();
        let python = project_env.python_of(&project.top);
        let own = python.venv.as_ref().and_then(|venv| checkout.join(venv).canonicalize().ok());
        // Another project's layer is not there while this one is installed.
        let interpreter = if python.venv.is_some() && own.is_none() { "python3".to_owned() } else { python.program };
        let layers = project_env.layers();
        if let Some(layer) = layers.iter().find(|layer| layer.project == *project)
            && let Some(path) = layer.python_environment(checkout)
        {
            return Self { path, seed: layer.substitutes().next().map(|first| first.source), interpreter };
        }
        let is_within = |venv: &String| venv.starts_with(&project.top) && !venv.starts_with(['/', '~']);
        match python.venv.filter(is_within).zip(own) {
            Some((path, own)) => Self { path, seed: Some(own), interpreter },
            None => Self { path: format!("{}{USUAL_VENV}", project.top), seed: None, interpreter },
        }
    }

    /// The lines that make and activate it. One that `inherits` has the interpreter's packages too.
    fn script(&self, declared: &Declared, inherits: bool) -> String {
        const WHERE: &str = "-c 'import sys; print(sys.executable)' 2>/dev/null";
        let mut script = format!(
            "export VIRTUAL_ENV=\"$PWD\"/{}\nbase=$({} {WHERE})\n\
             inherit() {{ \"$base\" -c {} >\"$(echo \"$VIRTUAL_ENV\"/lib/*/site-packages)/zz-inherited.pth\"; }}\n",
            shell_word(&self.path),
            self.interpreter,
            shell_word(INHERIT)
        );
        if self.seed.is_none() {
            // pyenv's shims fail in a project that names a version which is not installed.
            script += &format!(
                "[ -n \"$base\" ] || base=$(cd / && python3 {WHERE})\n\
                 for python in \"$base\" $(seq -f python3.%g {least} 20); do\n\
                   \"$python\" -c 'import sys; sys.exit(sys.version_info < (3, {least}))' 2>/dev/null && base=$python && break\n\
                 done\n\
                 \"$base\" -m venv --without-pip \"$VIRTUAL_ENV\" || exit\n{}",
                if inherits { "inherit\n" } else { "" },
                least = least_minor_version(&declared.pyproject),
            );
        }
        script
            + "export PATH=\"$VIRTUAL_ENV/bin:$PATH\" UV_PROJECT_ENVIRONMENT=\"$VIRTUAL_ENV\" UV_LINK_MODE=copy\n\
               export PDM_PYTHON=\"$VIRTUAL_ENV/bin/python\" PDM_CHECK_UPDATE=false; unset UV_NO_SYNC\n"
            + DEFINE_PIP
    }

    /// Gives what a person runs in the project's folder to have pip there, and then the start of pip's command.
    fn pip_for_people(&self, project_env: &ProjectEnv, top: &str) -> (String, String) {
        let venv = self.path.strip_prefix(top).unwrap_or(&self.path);
        let python = shell_word(&format!("{venv}/bin/python")).into_owned();
        let own = project_env.repo.root().join(&self.path);
        let before = match (own.exists(), own.join("bin/pip").exists()) {
            (false, _) => format!("python3 -m venv {} && ", shell_word(venv)),
            (true, false) => format!("{python} -m ensurepip && "),
            (true, true) => String::new(),
        };
        (before, format!("{python} -m pip install"))
    }
}

fn least_minor_version(pyproject: &Value) -> u32 {
    let range = pyproject["project"]["requires-python"].as_str();
    let range = range.or(pyproject["tool"]["poetry"]["dependencies"]["python"].as_str()).unwrap_or_default();
    let lower_bound = range.split(',').map(str::trim).find(|part| !part.starts_with(['<', '!']));
    let minor = lower_bound.and_then(|bound| bound.split('.').nth(1)?.parse().ok());
    minor.unwrap_or(0)
}

/// A command that adds a package which no manifest declares to the environment of the project at `top`.
pub fn how_to_add(project_env: &ProjectEnv, top: &str, package: &str) -> String {
    let project = Project { ecosystem: crate::projects::Ecosystem::Python, top: top.to_owned() };
    let (before, pip) = Environment::of(project_env, &project).pip_for_people(project_env, top);
    in_folder_of(top, &format!("{before}{pip} {package}"))
}

pub(super) fn plan(project_env: &ProjectEnv, project: &Project, tree: &Tree, lock: Lock) -> Result<InstallPlan> {
    let top = &project.top;
    let needs = TestRequirements::of(tree, top)?;
    let manager = Manager::of(tree, top, &needs.declared);
    let name = manager.name();
    let environment = Environment::of(project_env, project);
    // A project that does not declare even its runner counts on the interpreter's packages, as a change's base does.
    let declares_runner = !needs.lacks_runner && needs.required.keys().any(|name| name.starts_with(PYTEST));
    let mut script = environment.script(&needs.declared, lock == Lock::Updated || !declares_runner);
    script += &format!("cd {} || exit\n", shell_word(&format!("./{top}")));
    script += &check_indexes(&needs, manager);

    let is_fetched = manager != Manager::Pip && !project_env.tools.has(name);
    let add = if manager == Manager::Uv { "uv pip install" } else { "pip_install" };
    let mut command;
    if manager == Manager::Pip {
        let (before, pip) = environment.pip_for_people(project_env, top);
        let calls = pip_calls(tree, top, &needs)?;
        let run_by = |pip: &str| calls.iter().map(|call| format!("{pip} {call}")).collect::<Vec<_>>().join(" && ");
        command = before + &run_by(&pip);
        script += &format!("{} || exit\n", run_by(add));
    } else {
        // PDM's makers give the versions of its own dependencies that it works with.
        let release = if manager == Manager::Pdm { "'pdm[locked]'" } else { name };
        let fetch = format!(
            "tools=$(mktemp -d) && python3 -m venv \"$tools\" && \"$tools/bin/pip\" install -q {release} && \
             export PATH=\"$PATH:$tools/bin\" POETRY_VIRTUALENVS_IN_PROJECT=true PIPENV_VENV_IN_PROJECT=1"
        );
        command = sync_command(tree, top, &needs, manager, lock)?;
        if is_fetched {
            script += &format!("{fetch} || exit\n");
        }
        if manager == Manager::Uv {
            script += &format!(
                "uv python find >/dev/null 2>&1 || {{ export UV_PYTHON_INSTALL_DIR=\"$PWD/{OWN_PYTHON}\"\n\
                 UV_PYTHON_INSTALL_BIN=0 uv python install >/dev/null 2>&1 || export UV_PYTHON=\"$VIRTUAL_ENV/bin/python\"; }}\n"
            );
        }
        script += &format!("{command} || exit\n");
        let loose = unlocked_arguments(&needs);
        if !loose.is_empty() {
            let guard = if loose == PYTEST { "python -c 'import pytest' 2>/dev/null || " } else { "" };
            script += &format!("{guard}{add} {loose} || exit\n");
            command += &match manager {
                Manager::Uv => format!(" && uv pip install {loose}"),
                _ => format!(" && {name} run python -m ensurepip && {name} run python -m pip install {loose}"),
            };
        }
        if is_fetched {
            command = format!("{fetch} && {command}");
        }
    }
    script += &format!(
        "python -c {} \"$OLDPWD\" | while read -r source; do {add} --no-deps -e \"$source\" || exit; done",
        shell_word(include_str!("copied_sources.py"))
    );
    Ok(InstallPlan {
        command: in_folder_of(top, &command),
        program: "python3",
        script,
        folders: vec![environment.path, format!("{top}{OWN_PYTHON}")],
        seed: environment.seed,
        exports: String::new(),
        uses_pip: manager == Manager::Pip || is_fetched,
    })
}

fn sync_command(tree: &Tree, top: &str, needs: &TestRequirements, manager: Manager, lock: Lock) -> Result<String> {
    let is_frozen = lock == Lock::Frozen && manager.has_lock(tree, top);
    let flags = |flag: &str, names: BTreeSet<&str>| {
        names.into_iter().fold(String::new(), |all, name| format!("{all} {flag} {}", shell_word(name)))
    };
    let extras = needs.names(&[Kind::Extra]);
    let tool = &needs.declared.pyproject["tool"];
    Ok(match manager {
        Manager::Uv => format!(
            "uv sync --inexact{}{}{}{}",
            if is_frozen { " --frozen" } else { "" },
            if tool["uv"].get("workspace").is_some() { " --all-packages" } else { "" },
            flags("--extra", extras),
            flags("--group", needs.names(&[Kind::Group]))
        ),
        Manager::Poetry => {
            let mut groups = needs.names(&[Kind::Group, Kind::PoetryGroup]);
            groups.retain(|name| tool["poetry"]["group"][name]["optional"] == true);
            format!(
                "{}poetry install{}{}{}",
                if lock == Lock::Updated { "poetry check --lock || poetry lock && " } else { "" },
                if lacks_root_package(tree, top, &needs.declared) { " --no-root" } else { "" },
                flags("--extras", extras),
                flags("--with", groups)
            )
        }
        Manager::Pdm => {
            let mut groups = needs.names(&[Kind::Extra, Kind::Group]);
            let locked = strings(&read_toml(tree, &format!("{top}pdm.lock"))?["metadata"]["groups"]);
            // PDM refuses a group that its lock file does not have.
            groups.retain(|name| locked.is_empty() || locked.iter().any(|group| group == name));
            format!("pdm {}{}", if is_frozen { "sync" } else { "install" }, flags("--group", groups))
        }
        Manager::Pipenv | Manager::Pip => format!("pipenv {} --dev", if is_frozen { "sync" } else { "install" }),
    })
}

/// Applications often name a package that they do not have, and Poetry fails when it cannot find it.
fn lacks_root_package(tree: &Tree, top: &str, declared: &Declared) -> bool {
    let poetry = &declared.pyproject["tool"]["poetry"];
    let Some(name) = declared.name.as_ref().filter(|_| poetry.get("packages").is_none()) else { return false };
    let module = name.replace('-', "_");
    let places = [format!("{top}{module}"), format!("{top}src/{module}")];
    let is_there =
        |place: &String| tree.has(&format!("{place}.py")) || tree.under(&format!("{place}/")).next().is_some();
    poetry["package-mode"] != false && !places.iter().any(is_there)
}

/// What the tests need and the manager knows nothing of.
fn unlocked_arguments(needs: &TestRequirements) -> String {
    let mut arguments = Vec::new();
    for set in &needs.chosen {
        match &set.kind {
            Kind::Loose => arguments.extend(set.lines.iter().map(|line| shell_word(line).into_owned())),
            // Beside a lock file, such a list is most often an export of it.
            Kind::List(path) if needs.declared.named.contains(path) || set.name.contains("test") => {
                arguments.push(format!("-r {}", shell_word(path)));
            }
            _ => {}
        }
    }
    if needs.lacks_runner {
        arguments.push(PYTEST.to_owned());
    }
    arguments.join(" ")
}

/// The arguments of each `pip install`. Lists with hashes cannot share one with anything else.
fn pip_calls(tree: &Tree, top: &str, needs: &TestRequirements) -> Result<Vec<String>> {
    let is_buildable = needs.is_buildable();
    let mut hashed = Vec::new();
    let mut rest = Vec::new();
    for set in &needs.chosen {
        match &set.kind {
            Kind::List(path) if set.lines.iter().any(|line| line.contains("--hash")) => {
                hashed.push(format!("-r {}", shell_word(path)));
            }
            Kind::List(path) => rest.push(format!("-r {}", shell_word(path))),
            Kind::Runtime | Kind::Extra if is_buildable => {}
            _ => {
                let lines = set.lines.iter().filter(|line| !line.starts_with('-'));
                rest.extend(lines.map(|line| shell_word(line).into_owned()));
            }
        }
    }
    if is_buildable {
        let extras = needs.names(&[Kind::Extra]).into_iter().collect::<Vec<_>>().join(",");
        rest.push(if extras.is_empty() {
            "-e .".to_owned()
        } else {
            format!("-e {}", shell_word(&format!(".[{extras}]")))
        });
    }
    let way_up = "../".repeat(top.matches('/').count());
    for neighbour in neighbours(tree, top, needs)? {
        rest.push(format!("-e {}", shell_word(&format!("./{way_up}{neighbour}"))));
    }
    if needs.lacks_runner {
        rest.push(PYTEST.to_owned());
    }
    Ok([hashed, rest].iter().filter(|call| !call.is_empty()).map(|call| call.join(" ")).collect())
}

/// The folders of the repository's other projects that this one needs. pip would take a published version of each.
fn neighbours<'a>(tree: &'a Tree, top: &str, needs: &TestRequirements) -> Result<Vec<&'a str>> {
    let mut others = Vec::new();
    for path in tree.named("pyproject.toml").filter(|path| folder(path) != top && !in_sample_folder(path)) {
        others.push((folder(path), read_toml(tree, path)?["project"].clone()));
    }
    let mut wanted: Vec<String> = needs.required.keys().cloned().collect();
    let mut found = Vec::new();
    while let Some(name) = wanted.pop() {
        let is_named = |project: &Value| project["name"].as_str().and_then(package).is_some_and(|own| own == name);
        if let Some(at) = others.iter().position(|(_, project)| is_named(project)) {
            let (folder, project) = others.remove(at);
            wanted.extend(strings(&project["dependencies"]).iter().filter_map(|line| package(line)));
            found.push(folder);
        }
    }
    Ok(found)
}

/// The line that stops the install if an index does not answer. uv and pipenv never pass over one.
fn check_indexes(needs: &TestRequirements, manager: Manager) -> String {
    let tool = &needs.declared.pyproject["tool"];
    let sources = match manager {
        Manager::Uv | Manager::Pipenv => return String::new(),
        Manager::Poetry => &tool["poetry"]["source"],
        Manager::Pdm => &tool["pdm"]["source"],
        Manager::Pip => &Value::Null,
    };
    let options = needs.chosen.iter().flat_map(|set| &set.lines).filter(|line| line.starts_with('-'));
    let options: Vec<&String> = options.filter(|line| !line.starts_with("--hash")).collect();
    let packages: Vec<&String> = needs.required.keys().collect();
    let project = json!({"manager": manager.name(), "sources": sources, "options": options, "packages": packages});
    let words = [include_str!("check_indexes.py"), &project.to_string()].map(|word| shell_word(word).into_owned());
    format!("python -c {} || exit\n", words.join(" "))
}
