//! Copies of the base that are broken on purpose, on which a command that really runs the tests must fail.

use protocol::Oid;
use workspace::paths::file_name;
use workspace::{ProjectEnv, Tree};

use crate::change::file_kind::FileKind;
use crate::change::split::is_for_tests;
use crate::error::Result;
use crate::evidence::sensitivity;
use crate::execution::CheckExecutor;

/// A project can have thousands of fixtures and pictures, and each file that is replaced costs a call of git.
const MOST_DATA_FILES: usize = 200;
/// With files of these types broken, a command would fail whether or not it runs the code.
const BUILD_EXTENSIONS: &[&str] = &[
    "build",
    "cabal",
    "cfg",
    "cmake",
    "conf",
    "gemspec",
    "gradle",
    "ini",
    "json",
    "kts",
    "lock",
    "mk",
    "mod",
    "properties",
    "sum",
    "toml",
    "txt",
    "xml",
    "yaml",
    "yml",
];

/// The base's tests, with their helpers and data.
pub(super) fn test_files(base: &Tree) -> Vec<String> {
    select(base, |path| is_for_tests(path, [base, base]))
}

/// The base's own code, in any language.
pub(super) fn product_files(base: &Tree) -> Vec<String> {
    select(base, |path| !is_for_tests(path, [base, base]) && !configures(path))
}

fn select(base: &Tree, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let of_kind = |kind: FileKind| base.files.iter().filter(move |path| FileKind::of(path) == kind);
    let code = of_kind(FileKind::Code).filter(|path| is_wanted(path));
    let data = of_kind(FileKind::Other).filter(|path| is_wanted(path)).take(MOST_DATA_FILES);
    code.chain(data).cloned().collect()
}

fn configures(path: &str) -> bool {
    let is_hidden = path.split('/').any(|part| part.starts_with('.'));
    let name = file_name(path);
    let is_build_file = match name.rsplit_once('.') {
        Some((_, extension)) => BUILD_EXTENSIONS.contains(&extension),
        None => name.ends_with("file") || matches!(name, "BUILD" | "configure"),
    };
    is_hidden || is_build_file
}

/// The base, with those files replaced by a program that fails as soon as it is run. It still parses in the
/// interpreted languages, so a command that only checks syntax does not notice.
pub(super) fn corrupted(project_env: &ProjectEnv, paths: &[String]) -> Result<Oid> {
    let corrupt = |path: &String| {
        let text = match file_name(path).rsplit_once('.').map(|(_, extension)| extension) {
            None | Some("sh" | "bash" | "zsh" | "bats") => "#!/bin/sh\nexit 1\n",
            Some("php") => "<?php\nbroken_on_purpose();\n",
            Some(_) => "broken_on_purpose();\n",
        };
        (path.clone(), text.as_bytes().to_vec())
    };
    let files: Vec<_> = paths.iter().map(corrupt).collect();
    Ok(project_env.repo.with_files(&project_env.base.id, &files)?)
}

/// The base, with the functions that its tests name doing nothing. A file that one of the `commands` starts is left
/// as it is, since it may be the runner. `None` if the tests name no function in a language that devagent parses.
pub(super) fn with_empty_functions(executor: &CheckExecutor, commands: &[String]) -> Result<Option<Oid>> {
    let project_env = &executor.project_env;
    let Some(tree) = sensitivity::without_tested_functions(executor, &project_env.base)? else { return Ok(None) };
    let mut runners = Vec::new();
    for change in project_env.repo.changes(&project_env.base.id, &tree)? {
        if commands.iter().any(|command| starts(command, &change.path)) {
            let original = project_env.repo.read(&project_env.base.id, &change.path)?.unwrap_or_default();
            runners.push((change.path, original));
        }
    }
    let tree = project_env.repo.with_files(&tree, &runners)?;
    Ok(Some(tree).filter(|tree| *tree != executor.base))
}

/// Whether the command runs that file as a script. A compiler or a linter that is given the file does not.
fn starts(command: &str, path: &str) -> bool {
    let mut previous = "&&";
    for word in command.split_whitespace() {
        let launcher = file_name(previous);
        let is_launched = launcher.starts_with("python") || matches!(launcher, "&&" | "node" | "tsx" | "bun");
        if is_launched && file_name(word) == file_name(path) {
            return true;
        }
        previous = word;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::starts;

    #[test]
    fn a_script_that_is_run_is_told_from_a_file_that_is_only_read() {
        for (command, path, is_started) in [
            ("./tools/check.py --all", "tools/check.py", true),
            ("cd tools && .venv/bin/python3 check.py", "tools/check.py", true),
            ("cc -o run add.c tests/test_add.c", "add.c", false),
            ("python3 -m py_compile calc.py", "calc.py", false),
            ("node tests/test_calc.js", "calc.js", false),
        ] {
            assert_eq!(starts(command, path), is_started, "{command}");
        }
    }
}
