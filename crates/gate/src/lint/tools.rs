//! The tools that are known, and the signs that a project uses each.

use syntax::Language::{self, Go, JavaScript, Rust, Tsx, TypeScript};
use workspace::commands::in_folder_of;
use workspace::paths::{file_name, in_sample_folder};
use workspace::{ProjectEnv, Tree, node};

use super::python::{self, Tool};
use super::{Linter, path_words};
use crate::inputs::rules::{self, Places};
use crate::tasks;

fn settings_of(tool: &str) -> &'static [Places] {
    match tool {
        "ruff" | "ruff format" => &[rules::RUFF],
        "black" => &[rules::BLACK],
        "mypy" => &[rules::MYPY],
        "pyright" => &[rules::PYRIGHT],
        "clippy" => &[rules::CLIPPY],
        "rustfmt" => &[rules::RUSTFMT],
        "tsc" => &[rules::TSC],
        "eslint" => &[rules::ESLINT],
        "pre-commit" => rules::ALL,
        _ => &[],
    }
}

pub(super) fn uses_rustfmt(tree: &Tree) -> bool {
    ["rustfmt.toml", ".rustfmt.toml"].iter().any(|name| tree.named(name).next().is_some())
        || tree.mentions(tasks::FILES, r"cargo (\+\S+ )?fmt")
}

/// The command that runs the hooks of the pre-commit framework on those files, if the base uses it.
pub(crate) fn pre_commit(site: &ProjectEnv, files: &[&str]) -> Option<String> {
    let is_used = site.base.has(".pre-commit-config.yaml") && !files.is_empty();
    is_used.then(|| format!("git add -A; pre-commit run --files {}", path_words(files)))
}

/// Those that the base configures, for the languages of the `touched` files. Of these, `kept` are not deleted.
pub(crate) fn configured(site: &ProjectEnv, touched: &[&str], kept: &[&str]) -> Vec<Linter> {
    let tree = &site.base;
    let touches = |wanted: &[Language]| touched.iter().filter_map(|it| Language::of(it)).any(|it| wanted.contains(&it));
    let mut linters = Vec::new();
    let mut add = |name, is_used: bool, command: String| {
        if is_used {
            linters.push(Linter { name, command, only_warns: name == "clippy", settings: settings_of(name) });
        }
    };
    for (name, tool, command) in [
        ("ruff", Tool::Ruff, "ruff check --no-fix --no-cache --output-format concise"),
        ("ruff format", Tool::RuffFormat, "ruff format --no-cache --check"),
        ("black", Tool::Black, "black --check ."),
        ("mypy", Tool::Mypy, "mypy --cache-dir /dev/null --no-pretty"),
        ("pyright", Tool::Pyright, "pyright"),
    ] {
        for project in python::projects(site, tool, touched) {
            let needs_target = matches!(tool, Tool::Mypy) && !project.lists_files(tree);
            add(name, true, project.command(command) + if needs_target { " ." } else { "" });
        }
    }
    for manifest in tree.outermost("Cargo.toml").filter(|_| touches(&[Rust])) {
        let named = |names: [&str; 2]| names.iter().any(|name| tree.named(name).next().is_some());
        let clippy = named(["clippy.toml", ".clippy.toml"])
            || tree.mentions(&[tasks::FILES, &["*Cargo.toml"]].concat(), r"cargo (\+\S+ )?clippy|lints\.clippy");
        add("clippy", clippy, in_folder_of(manifest, "cargo clippy --workspace --all-targets --message-format short"));
        add("rustfmt", uses_rustfmt(tree), in_folder_of(manifest, "cargo fmt --all --check -- --files-with-diff"));
    }
    for module in tree.named("go.mod").filter(|path| touches(&[Go]) && !in_sample_folder(path)) {
        add("go vet", true, in_folder_of(module, "go vet ./..."));
    }
    for package in tree.outermost("package.json").filter(|_| touches(&[JavaScript, TypeScript, Tsx])) {
        let manifest = node::manifest(tree, package);
        let top = workspace::paths::folder(package);
        let run = |command: &str| in_folder_of(package, &format!("PATH=$PWD/node_modules/.bin:$PATH {command}"));
        let beside = || tree.under(top).filter(|path| path.len() == top.len() + file_name(path).len()).map(file_name);
        let build = format!("{} run build", site.node_manager(tree, top));
        add(
            "the build",
            manifest["scripts"]["build"].is_string() && !site.prepare.contains(&build),
            in_folder_of(package, &build),
        );
        add("tsc", beside().any(|name| name == "tsconfig.json"), run("tsc --noEmit --pretty false"));
        let eslint = beside().any(|name| name.starts_with("eslint.config.") || name.starts_with(".eslintrc"));
        add("eslint", eslint || manifest["eslintConfig"].is_object(), run("eslint --quiet ."));
    }
    // Its hooks see only the changed files, so the base's run is of the same paths.
    if let Some(command) = pre_commit(site, kept) {
        add("pre-commit", true, command);
    }
    linters
}
