//! Which of a repository's Python projects use a tool, and how it is started in each.

use std::collections::{BTreeMap, BTreeSet};

use protocol::text::shell_word;
use syntax::Language;
use workspace::commands::in_folder_of;
use workspace::paths::folder;
use workspace::python::manifests;
use workspace::{ProjectEnv, Tree};

use super::TASK_FILES;
use super::folders::{holding, mentioning, nearest};

const SETTINGS: &[&str] = &["pyproject.toml", "setup.cfg", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml"];

#[derive(Clone, Copy)]
pub(super) enum Tool {
    Ruff,
    RuffFormat,
    Black,
    Isort,
    Mypy,
    Pyright,
}

/// A folder with a tool's settings.
pub(super) struct Project<'a> {
    folder: String,
    /// What comes before a program's name, to start the one in the project's environment.
    launcher: String,
    /// The files that were asked about, with paths from the project's folder.
    pub files: Vec<&'a str>,
}

impl Project<'_> {
    pub fn command(&self, command: &str) -> String {
        in_folder_of(&self.folder, &format!("{}{command}", self.launcher))
    }

    /// Whether its settings say which files to check.
    pub fn lists_files(&self, tree: &Tree) -> bool {
        mentioning(tree, SETTINGS, "^files *=").contains(&self.folder)
    }
}

/// Each Python file goes by the nearest settings above it, and by the environment of the nearest project.
pub(super) fn projects<'a>(project_env: &ProjectEnv, tool: Tool, paths: &[&'a str]) -> Vec<Project<'a>> {
    let paths: Vec<&str> = paths.iter().copied().filter(|path| Language::of(path) == Some(Language::Python)).collect();
    let configured = if paths.is_empty() { BTreeSet::new() } else { folders(&project_env.base, tool) };
    if configured.is_empty() {
        return Vec::new();
    }
    let mut components = holding(&project_env.base, manifests::FOR_LINTERS);
    components.extend(configured.iter().cloned());
    let mut by_component: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for path in paths {
        if let Some((folder, component)) = nearest(&configured, path).zip(nearest(&components, path)) {
            by_component.entry((folder, component)).or_default().push(&path[folder.len()..]);
        }
    }
    // Components that share both their settings and their environment are one project.
    let mut projects: BTreeMap<(&str, String), Vec<&str>> = BTreeMap::new();
    for ((folder, component), files) in by_component {
        projects.entry((folder, launcher(project_env, folder, component))).or_default().extend(files);
    }
    projects.into_iter().map(|((folder, launcher), files)| Project { folder: folder.into(), launcher, files }).collect()
}

fn folders(tree: &Tree, tool: Tool) -> BTreeSet<String> {
    let with = |own_files: &[&str], section: &str| &holding(tree, own_files) | &mentioning(tree, SETTINGS, section);
    match tool {
        Tool::Ruff => with(&["ruff.toml", ".ruff.toml"], r"^\[tool\.ruff"),
        Tool::RuffFormat if tree.mentions(TASK_FILES, "ruff[- ]format") => folders(tree, Tool::Ruff),
        Tool::RuffFormat => &folders(tree, Tool::Ruff) & &with(&[], r"^\[(tool\.ruff\.)?format"),
        Tool::Black => {
            let mut folders = with(&[], r"^\[tool\.black");
            // Black needs no settings. A command with options for the style is left to the hook or to CI.
            if folders.is_empty() && tree.mentions(TASK_FILES, r"black --check( --diff)? \.[[:space:]]*$") {
                folders.insert(String::new());
            }
            folders
        }
        Tool::Isort => with(&[".isort.cfg"], r"^\[(tool[.:])?isort"),
        Tool::Mypy => with(&[], r"^\[(tool\.)?mypy"),
        Tool::Pyright => with(&["pyrightconfig.json"], r"^\[tool\.pyright"),
    }
}

/// Gives the prefix for a command that runs in `start`. The environment of the whole repository is active already.
fn launcher(project_env: &ProjectEnv, start: &str, component: &str) -> String {
    let python = project_env.python_of(component);
    let words = syntax::shell::split(&python.program).unwrap_or_default();
    let programs = words.last().map_or("", |interpreter| folder(interpreter));
    if python.program == project_env.python.program || programs.is_empty() {
        return String::new();
    }
    if programs.starts_with('/') {
        return format!("PATH={}:$PATH ", shell_word(programs));
    }
    let from_top = || format!("{}{programs}", "../".repeat(start.matches('/').count()));
    let programs = programs.strip_prefix(start).map_or_else(from_top, str::to_owned);
    format!("PATH=$PWD/{}:$PATH ", shell_word(&programs))
}
