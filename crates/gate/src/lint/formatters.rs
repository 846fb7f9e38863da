//! The formatters that are known, and the signs that a project uses each.

use std::collections::{BTreeMap, BTreeSet};

use protocol::text::words;
use syntax::Language;
use workspace::commands::in_folder_of;
use workspace::paths::file_name;
use workspace::{ProjectEnv, Tree};

use super::folders::{holding, mentioning, nearest};
use super::python::{self, Tool};
use super::{path_words, tools};
use crate::change::file_kind::FileKind;

const PRETTIER_FILES: &[&str] = &[".prettierrc*", "prettier.config.*"];
const BIOME_FILES: &[&str] = &["biome.json", "biome.jsonc"];
const CLANG_FILES: &[&str] = &[".clang-format", "_clang-format"];
const SCRIPT_EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "json", "jsonc", "css"];
const MARKUP_EXTENSIONS: &[&str] = &["scss", "less", "vue", "svelte", "html", "md", "mdx", "yaml", "yml", "graphql"];
/// The layout of a file with one of these in its path is what a test expects, or is somebody else's.
const VERBATIM: &[&str] = &[
    "fixtures",
    "__fixtures__",
    "testdata",
    "snapshots",
    "__snapshots__",
    "golden",
    "expected",
    "vendor",
    "third_party",
    "lock",
];

pub(crate) struct Formatter {
    pub name: &'static str,
    /// The command may rewrite more files than it was made for.
    pub command: String,
}

/// Whether a formatter may have its way with that file.
pub(crate) fn is_formattable(path: &str) -> bool {
    let is_in_verbatim_folder = path.split('/').any(|folder| VERBATIM.contains(&folder));
    let is_verbatim_data = FileKind::of(path) != FileKind::Code && words(path).any(|word| VERBATIM.contains(&word));
    !is_in_verbatim_folder && !is_verbatim_data
}

/// Lists the formatters that the base uses for those files, in the order in which they are to run.
pub(crate) fn formatters(project_env: &ProjectEnv, files: &[&str]) -> Vec<Formatter> {
    let tree = &project_env.base;
    let of = |languages: &[Language]| -> Vec<&str> {
        files
            .iter()
            .copied()
            .filter(|path| Language::of(path).is_some_and(|language| languages.contains(&language)))
            .collect()
    };
    let mut formatters = Vec::new();
    let mut add = |name, command| formatters.push(Formatter { name, command });

    for (name, tool, command) in [
        ("isort", Tool::Isort, "isort --quiet --filter-files"),
        ("ruff's import order", Tool::Ruff, "ruff check --no-cache --force-exclude --fix-only --fixable I001"),
        ("ruff format", Tool::RuffFormat, "ruff format --no-cache --force-exclude"),
    ] {
        for project in python::projects(project_env, tool, files) {
            add(name, project.command(&format!("{command} {}", path_words(&project.files))));
        }
    }
    // Black heeds its list of exclusions only for the files that it finds itself.
    for project in python::projects(project_env, Tool::Black, files) {
        add("black", project.command("black --quiet ."));
    }
    if !of(&[Language::Rust]).is_empty() && tools::uses_rustfmt(tree) {
        for manifest in tree.outermost("Cargo.toml") {
            add("rustfmt", in_folder_of(manifest, "cargo fmt --all"));
        }
    }
    let go = of(&[Language::Go]);
    if !go.is_empty() && tree.named("go.mod").next().is_some() {
        add("gofmt", format!("gofmt -w {}", path_words(&go)));
    }
    let c = of(&[Language::C, Language::Cpp]);
    if !c.is_empty() {
        for (folder, files) in by_folder(&holding(tree, CLANG_FILES), &c) {
            let command =
                format!("for file in {}; do clang-format -i --style=file \"$file\"; done", path_words(&files));
            add("clang-format", in_folder_of(folder, &command));
        }
    }
    formatters.extend(of_node(tree, files));
    formatters
}

fn of_node(tree: &Tree, files: &[&str]) -> Vec<Formatter> {
    let with = |extensions: &[&str]| -> Vec<&str> {
        let fits = |path: &&str| file_name(path).rsplit_once('.').is_some_and(|(_, end)| extensions.contains(&end));
        files.iter().copied().filter(fits).collect()
    };
    let scripts = with(SCRIPT_EXTENSIONS);
    let all = [scripts.clone(), with(MARKUP_EXTENSIONS)].concat();
    if all.is_empty() {
        return Vec::new();
    }
    let mut prettier = holding(tree, PRETTIER_FILES);
    // A package may have its settings in the manifest, or run it from a script with none. A mere dependency is no sign.
    let in_manifest = r#"^[[:space:]]*"prettier": *(\{|"[@.])|prettier (.* )?(--write|--check|-w|-c|-l)[ "]"#;
    prettier.extend(mentioning(tree, &["package.json"], in_manifest));
    let mut biome = holding(tree, BIOME_FILES);
    // Beside Prettier, Biome is the linter.
    biome.retain(|folder| !prettier.contains(folder));

    let mut formatters = Vec::new();
    for (name, folders, files, command) in [
        ("biome", &biome, &scripts, "biome format --write --no-errors-on-unmatched --files-ignore-unknown=true"),
        ("prettier", &prettier, &all, "prettier --write --ignore-unknown"),
    ] {
        for (folder, files) in by_folder(folders, files) {
            let programs = format!("$PWD/node_modules/.bin:$PWD/{}node_modules/.bin", "../".repeat(depth(folder)));
            let command = format!("PATH={programs}:$PATH {command} {}", path_words(&files));
            formatters.push(Formatter { name, command: in_folder_of(folder, &command) });
        }
    }
    formatters
}

fn depth(folder: &str) -> usize {
    folder.matches('/').count()
}

/// The files by the nearest of those folders above them, with paths from there.
fn by_folder<'a>(folders: &'a BTreeSet<String>, files: &[&'a str]) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut groups: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in files {
        if let Some(folder) = nearest(folders, path) {
            groups.entry(folder).or_default().push(&path[folder.len()..]);
        }
    }
    groups
}
