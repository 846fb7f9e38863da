//! The tools that are known, and the signs that a project uses each.

use index::Language::{self, Go, JavaScript, Python, Rust, Tsx, TypeScript};
use protocol::text::shell_word;

use super::Linter;
use crate::check::in_folder_of;
use crate::inputs::rules::{self, Places};
use crate::judge::Change;
use crate::node;
use crate::site::Site;
use crate::tasks;
use crate::tree::{file_name, in_sample_folder};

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

/// Those that the base configures, for the languages that the change touches.
pub(crate) fn configured(site: &Site, change: &Change) -> Vec<Linter> {
    let tree = &site.base;
    let touches =
        |wanted: &[Language]| change.edits.0.keys().filter_map(|it| Language::of(it)).any(|it| wanted.contains(&it));
    let has = |names: &[&str]| names.iter().any(|name| tree.has(name));
    let mut linters = Vec::new();
    let mut add = |name, is_used: bool, command: String| {
        linters.extend(is_used.then_some(Linter {
            name,
            command,
            only_warns: name == "clippy",
            settings: settings_of(name),
        }));
    };
    if touches(&[Python]) {
        let settings = ["pyproject.toml", "setup.cfg", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml"];
        let says = |pattern| tree.mentions(&settings, pattern);
        let run = str::to_owned;
        let ruff = has(&["ruff.toml", ".ruff.toml"]) || says(r"^\[tool\.ruff");
        add("ruff", ruff, run("ruff check --no-fix --no-cache --output-format concise"));
        let formats = ruff && (says(r"^\[(tool\.ruff\.)?format") || tree.mentions(tasks::FILES, "ruff[- ]format"));
        add("ruff format", formats, run("ruff format --no-cache --check"));
        add("black", says(r"^\[tool\.black"), run("black --check ."));
        let target = if says("^files *=") { "" } else { " ." };
        add("mypy", says(r"^\[(tool\.)?mypy"), run(&format!("mypy --cache-dir /dev/null --no-pretty{target}")));
        add("pyright", has(&["pyrightconfig.json"]) || says(r"^\[tool\.pyright"), run("pyright"));
    }
    for manifest in tree.outermost("Cargo.toml").filter(|_| touches(&[Rust])) {
        let named = |names: [&str; 2]| names.iter().any(|name| tree.named(name).next().is_some());
        let clippy = named(["clippy.toml", ".clippy.toml"])
            || tree.mentions(&[tasks::FILES, &["*Cargo.toml"]].concat(), r"cargo (\+\S+ )?clippy|lints\.clippy");
        add("clippy", clippy, in_folder_of(manifest, "cargo clippy --workspace --all-targets --message-format short"));
        let rustfmt = named(["rustfmt.toml", ".rustfmt.toml"]) || tree.mentions(tasks::FILES, r"cargo (\+\S+ )?fmt");
        add("rustfmt", rustfmt, in_folder_of(manifest, "cargo fmt --all --check -- --files-with-diff"));
    }
    for module in tree.named("go.mod").filter(|path| touches(&[Go]) && !in_sample_folder(path)) {
        add("go vet", true, in_folder_of(module, "go vet ./..."));
    }
    for package in tree.outermost("package.json").filter(|_| touches(&[JavaScript, TypeScript, Tsx])) {
        let (manifest, top) = (node::manifest(tree, package), crate::tree::folder(package));
        let run = |command: &str| in_folder_of(package, &format!("PATH=$PWD/node_modules/.bin:$PATH {command}"));
        let beside = || tree.under(top).filter(|path| path.len() == top.len() + file_name(path).len()).map(file_name);
        let build = format!("{} run build", node::manager(site, tree, top));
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
    let files = change.edits.0.iter().filter(|(_, edit)| edit.after.text.is_some()).take(500);
    let files = files.fold(String::new(), |all, (path, _)| all + " " + &shell_word(&format!("./{path}")));
    let command = format!("git add -A; pre-commit run --files{files}");
    add("pre-commit", has(&[".pre-commit-config.yaml"]) && !files.is_empty(), command);
    linters
}
