//! The tools that are known, and the signs that a project uses each.

use syntax::Language::{self, Go, JavaScript, Rust, Tsx, TypeScript};
use workspace::commands::in_folder_of;
use workspace::paths::{file_name, in_sample_folder};
use workspace::{ProjectEnv, Tree, node};

use super::cache::VARIABLE;
use super::python::{self, Tool};
use super::{Kind, Linter, TASK_FILES, path_words};
use crate::tampering::rules::{self, SettingsLocations};

/// A tool's name, its kind, and where it has its settings.
type Traits = (&'static str, Kind, &'static [SettingsLocations]);

const RUFF: Traits = ("ruff", Kind::Plain, &[rules::RUFF]);
const RUFF_FORMAT: Traits = ("ruff format", Kind::Plain, &[rules::RUFF]);
const BLACK: Traits = ("black", Kind::Plain, &[rules::BLACK]);
const MYPY: Traits = ("mypy", Kind::Mypy, &[rules::MYPY]);
const PYRIGHT: Traits = ("pyright", Kind::Plain, &[rules::PYRIGHT]);
const CLIPPY: Traits = ("clippy", Kind::OnlyWarns, &[rules::CLIPPY]);
const RUSTFMT: Traits = ("rustfmt", Kind::Plain, &[rules::RUSTFMT]);
const GO_VET: Traits = ("go vet", Kind::Plain, &[]);
const BUILD: Traits = ("the build", Kind::Build, &[]);
const TSC: Traits = ("tsc", Kind::TypeScript, &[rules::TSC]);
const ESLINT: Traits = ("eslint", Kind::Plain, &[rules::ESLINT]);
const PRE_COMMIT: Traits = ("pre-commit", Kind::PreCommit, rules::ALL);

const MYPY_COMMAND: &str = "mypy --cache-dir /dev/null --no-pretty";
const TSC_COMMAND: &str = "tsc --noEmit --pretty false";

fn with_cache(command: &str) -> Option<String> {
    if command.contains(MYPY_COMMAND) {
        // mypy trusts a file whose size and second are as it knows them, and else compares the content. So each tree's
        // files get a time of their own.
        let date_files = "git ls-files -z '*.py' '*.pyi' | xargs -0 touch -c -d @$((0x$(git write-tree | cut -c-7)))";
        let cached = command.replace("--cache-dir /dev/null", &format!("--cache-dir \"${VARIABLE}\""));
        return Some(format!("if {date_files} 2>/dev/null; then {cached}; else {command}; fi"));
    }
    // Before version 4, TypeScript refuses these options together.
    let cached =
        command.replace(TSC_COMMAND, &format!("{TSC_COMMAND} --incremental --tsBuildInfoFile \"${VARIABLE}/tsc\""));
    let version = command.replace(TSC_COMMAND, "tsc --version");
    (cached != command).then(|| format!("case $({version} 2>&1) in *' '[1-3].*) {command} ;; *) {cached} ;; esac"))
}

pub(super) fn uses_rustfmt(tree: &Tree) -> bool {
    ["rustfmt.toml", ".rustfmt.toml"].iter().any(|name| tree.named(name).next().is_some())
        || tree.mentions(TASK_FILES, r"cargo (\+\S+ )?fmt")
}

/// The command that runs the hooks of the pre-commit framework on those files, if the base uses it.
pub(crate) fn pre_commit(project_env: &ProjectEnv, files: &[&str]) -> Option<String> {
    let is_used = project_env.base.has(".pre-commit-config.yaml") && !files.is_empty();
    is_used.then(|| format!("git add -A; pre-commit run --files {}", path_words(files)))
}

/// Lists the linters that the base configures, for the languages of the `touched` files. Of these, `kept` are not
/// deleted.
pub(crate) fn configured(project_env: &ProjectEnv, touched: &[&str], kept: &[&str]) -> Vec<Linter> {
    let tree = &project_env.base;
    let touches = |wanted: &[Language]| {
        touched.iter().filter_map(|path| Language::of(path)).any(|language| wanted.contains(&language))
    };
    let mut linters = Vec::new();
    let mut add = |(name, kind, settings): Traits, is_used: bool, command: String| {
        if is_used {
            linters.push(Linter { name, cached_command: with_cache(&command), command, kind, settings });
        }
    };
    for (traits, tool, command) in [
        (RUFF, Tool::Ruff, "ruff check --no-fix --no-cache --output-format concise"),
        (RUFF_FORMAT, Tool::RuffFormat, "ruff format --no-cache --check"),
        (BLACK, Tool::Black, "black --check ."),
        (MYPY, Tool::Mypy, MYPY_COMMAND),
        (PYRIGHT, Tool::Pyright, "pyright"),
    ] {
        for project in python::projects(project_env, tool, touched) {
            let needs_target = matches!(tool, Tool::Mypy) && !project.lists_files(tree);
            add(traits, true, project.command(command) + if needs_target { " ." } else { "" });
        }
    }
    for manifest in tree.outermost("Cargo.toml").filter(|_| touches(&[Rust])) {
        let named = |names: [&str; 2]| names.iter().any(|name| tree.named(name).next().is_some());
        let clippy = named(["clippy.toml", ".clippy.toml"])
            || tree.mentions(&[TASK_FILES, &["*Cargo.toml"]].concat(), r"cargo (\+\S+ )?clippy|lints\.clippy");
        // An error would stop clippy at whichever target came first, and its findings would differ from run to run.
        let command = "cargo clippy --workspace --all-targets --message-format short -- --cap-lints warn";
        add(CLIPPY, clippy, in_folder_of(manifest, command));
        add(RUSTFMT, uses_rustfmt(tree), in_folder_of(manifest, "cargo fmt --all --check -- --files-with-diff"));
    }
    for module in tree.named("go.mod").filter(|path| touches(&[Go]) && !in_sample_folder(path)) {
        add(GO_VET, true, in_folder_of(module, "go vet ./..."));
    }
    for package in tree.outermost("package.json").filter(|_| touches(&[JavaScript, TypeScript, Tsx])) {
        let manifest = node::manifest(tree, package);
        let top = workspace::paths::folder(package);
        let run = |command: &str| in_folder_of(package, &format!("PATH=$PWD/node_modules/.bin:$PATH {command}"));
        let beside = || tree.under(top).filter(|path| path.len() == top.len() + file_name(path).len()).map(file_name);
        let build = format!("{} run build", project_env.node_manager(tree, top));
        add(
            BUILD,
            manifest["scripts"]["build"].is_string() && !project_env.prepare.contains(&build),
            in_folder_of(package, &build),
        );
        add(TSC, beside().any(|name| name == "tsconfig.json"), run(TSC_COMMAND));
        let eslint = beside().any(|name| name.starts_with("eslint.config.") || name.starts_with(".eslintrc"));
        add(ESLINT, eslint || manifest["eslintConfig"].is_object(), run("eslint --quiet ."));
    }
    // pre-commit's hooks see only the changed files, so the base's run is of the same paths.
    if let Some(command) = pre_commit(project_env, kept) {
        add(PRE_COMMIT, true, command);
    }
    linters
}
