//! Tells whether a change is only to prose that no test can read. When in doubt, the tests run.

use syntax::shell::simple_commands;
use workspace::commands::folder_of;
use workspace::paths::{file_name, stem};
use workspace::{ProjectEnv, Tree, loose_pattern, node};

use crate::change::Change;
use crate::change::file_kind::FileKind;
use crate::change::split::is_for_tests;
use crate::check::Check;
use crate::check::steps::Steps;
use crate::runner::{self, PYTEST_CONFIGURATION};

/// The options and packages that make pytest collect tests from documents.
const COLLECTS_DOCUMENTS: &str = "doctest.(glob|rst|plus)|--markdown|--codeblock|[Ss]ybil|phmdoc|pytest_collect_file";
/// The ways in which any code may take in the repository's files without naming them.
const TAKES_ALL_FILES: &str = "ls-files|go:embed|include_dir";
/// The calls and the programs with which a test comes upon files that it does not name.
const FINDS_FILES: &str = concat!(
    r"\b(r?glob|globSync|globby|iterdir|listdir|scandir|walk|Walk|WalkDir|Glob|ReadDir|readdir|readdirSync|read_dir)(\(|::)",
    r#"|["'`](git|grep|rg|find|ls|codespell|sphinx|mkdocs)[-"'` ]"#,
);
/// Each document costs a search of the code.
const MOST_DOCUMENTS: usize = 200;
/// These files name documents, and no test run loads them.
const BYSTANDERS: &[&str] = &["setup.py", "conf.py", "noxfile.py"];
/// These files name documents for packaging or publishing.
const MANIFESTS: &[&str] =
    &["pyproject.toml", "setup.cfg", "MANIFEST.in", "package.json", "Cargo.toml", "mkdocs.yml", "Makefile", "tox.ini"];

pub(super) fn is_unread(project_env: &ProjectEnv, checks: &[Check], change: &Change) -> bool {
    let tree = &change.tree;
    let is_document = |path: &String| {
        // pytest takes `test*.txt` for doctests without being told.
        let may_be_test = is_for_tests(path, [tree, tree]) || file_name(path).starts_with("test");
        FileKind::of(path) == FileKind::Prose && tree.has(path) && !may_be_test
    };
    let paths: Vec<&String> = change.edits.0.keys().collect();
    let has_builds = !project_env.prepare.is_empty() || project_env.builds.iter().any(|build| !build.discovered);
    (1..=MOST_DOCUMENTS).contains(&paths.len())
        && paths.iter().copied().all(is_document)
        && !checks.is_empty()
        && !has_builds
        && checks.iter().all(|check| only_runs_tests(check, change))
        && !may_be_read(tree, &paths)
        && !is_named_by_data(tree, &paths)
        && !may_be_linked(project_env, tree, &paths)
}

/// Whether the check is a known test runner and nothing else. Any other step could be a linter of prose.
fn only_runs_tests(check: &Check, change: &Change) -> bool {
    let command = &check.command;
    let is_one_command =
        simple_commands(command).iter().filter(|words| words.first().is_some_and(|word| word != "cd")).count() == 1;
    let names_a_document =
        command.contains("doc") || command.split_whitespace().any(|word| FileKind::of(word) == FileKind::Prose);
    if check.runner.abilities().languages.is_empty() || !is_one_command || names_a_document {
        return false;
    }
    if !runner::is_node(command) {
        return true;
    }
    let manifest = node::manifest(&change.tree, &format!("{}package.json", folder_of(command)));
    let has_more_scripts = ["pretest", "posttest"].iter().any(|name| manifest["scripts"][name].is_string());
    !has_more_scripts && Steps::of(check, &change.tree, &change.edits).are_all_runners()
}

/// Whether some code names one of the files, their kind or their folders, or some test looks through folders.
fn may_be_read(tree: &Tree, paths: &[&String]) -> bool {
    let mut signs: Vec<String> = Vec::new();
    for path in paths {
        let name = file_name(path);
        let quoted = path.split('/').rev().skip(1).chain([name, stem(path)]);
        signs.extend(quoted.map(|word| format!("[\"'`]([^\"'` :]*/)?{}[\"'`/]", loose_pattern(word))));
        signs.extend(name.rsplit_once('.').map(|(_, extension)| format!("[\"'`]{}[\"'`]", loose_pattern(extension))));
    }
    signs.sort();
    signs.dedup();
    let is_loaded = |path: &str| FileKind::of(path) == FileKind::Code && !BYSTANDERS.contains(&file_name(path));
    let is_test = |path: &str| FileKind::of(path) == FileKind::Code && is_for_tests(path, [tree, tree]);
    let settings: Vec<String> =
        PYTEST_CONFIGURATION.iter().chain(&["conftest.py"]).map(|name| format!("*{name}")).collect();
    // The whole name of another file does not count, but a pattern or the end of this one's name does.
    let names_its_kind = |path: &&String| {
        let name = file_name(path);
        let Some((_, extension)) = name.rsplit_once('.') else { return false };
        let ends = tree.grep(&["*"], &format!("[[:alnum:]_-]*\\.{}[$\"'`]", loose_pattern(extension)));
        ends.iter().any(|(user, end)| is_loaded(user) && name.ends_with(end.trim_end_matches(['$', '"', '\'', '`'])))
    };
    paths.iter().any(names_its_kind)
        || signs.chunks(50).any(|signs| tree.grep(&["*"], &signs.join("|")).iter().any(|(path, _)| is_loaded(path)))
        || tree.grep(&["*"], FINDS_FILES).iter().any(|(path, _)| is_test(path))
        || tree.grep(&["*"], TAKES_ALL_FILES).iter().any(|(path, _)| is_loaded(path))
        || tree.mentions(&settings.iter().map(String::as_str).collect::<Vec<_>>(), COLLECTS_DOCUMENTS)
}

/// Whether a file of data or settings names one of the files, which code may then open.
fn is_named_by_data(tree: &Tree, paths: &[&String]) -> bool {
    let names: Vec<&str> = paths.iter().map(|path| file_name(path)).collect();
    let is_data = |path: &str| {
        FileKind::of(path) == FileKind::Other && !path.starts_with('.') && !MANIFESTS.contains(&file_name(path))
    };
    tree.mentions_of(&names).iter().any(|(path, _)| is_data(path))
}

/// Whether a symbolic link names one of the files or of their folders, or leads to a folder above it.
fn may_be_linked(project_env: &ProjectEnv, tree: &Tree, paths: &[&String]) -> bool {
    let Ok(links) = project_env.repo.links(&tree.id) else { return true };
    let Ok(targets) = tree.texts(&links) else { return true };
    targets.iter().flatten().any(|target| {
        let end = file_name(target.trim_end_matches('/'));
        matches!(end, "." | "..") || paths.iter().any(|path| path.split('/').any(|part| part == end))
    })
}
