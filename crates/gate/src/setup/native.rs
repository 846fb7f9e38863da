//! The suite of a C or C++ project, and that of any project whose language has no conventions that are known.

use protocol::text::shell_word;
use syntax::Language;
use syntax::shell::simple_commands;
use workspace::Tree;
use workspace::commands::in_folder_of;
use workspace::paths::{file_name, folder};

use super::declared::{self, JUSTFILES, MAKEFILES, SCRIPTS, literal};
use super::{GuessInputs, command_line};
use crate::change::split::is_test_file;
use crate::check::Check;

const EXTENSIONS: &[&str] = &["c", "h", "cc", "cpp", "cxx", "hpp", "hh"];
/// A fresh folder in each sandbox, so no build of another tree can be found there.
const BUILD: &str = "\"$TMPDIR/build\"";
/// C in a project with one of these is an extension, which that project's own runner tests.
const OTHER_MANIFESTS: &[&str] = &["setup.py", "binding.gyp", "Cargo.toml", "go.mod", "Gemfile", "Makefile.PL"];
/// Parts of the names of the build options that would turn tests off, or make them need more than a compiler.
const UNWANTED_OPTIONS: &[&str] =
    &["DISABLE", "SKIP", "NO_", "VALGRIND", "COVERAGE", "FUZZ", "SAN", "BENCH", "PERF", "WERROR", "CMAKE_", "TIDY"];
/// Programs that need a daemon or a download, or that run the tests somewhere else.
const ELSEWHERE: &[&str] = &["docker", "podman", "nix", "tox", "nox", "hatch", "pixi", "ctest", "meson", "act"];

pub(super) fn has_tests_of_its_own(tree: &Tree) -> bool {
    let is_test = |path: &String| {
        let is_in_tests = ["test/", "tests/"].iter().any(|folder| path.starts_with(folder));
        matches!(Language::of(path), Some(Language::C | Language::Cpp)) && (is_in_tests || is_test_file(path))
    };
    tree.files.iter().any(is_test) && !OTHER_MANIFESTS.iter().any(|name| tree.has(name))
}

/// `is_alone` says that the tree has no other suite, which the project's general commands would run again.
pub(super) fn check(project: &GuessInputs<'_>, is_alone: bool) -> Option<Check> {
    let GuessInputs { project_env, tree, declared } = *project;
    let by_generator = [cmake(project), meson(project)].concat();
    let by_make = make(tree);
    let prefers_make = declared.of("cmake").chain(declared.of("meson")).next().is_none()
        && declared.calls.iter().any(|call| call.words[0] == "make" && !call.trail.is_empty());
    let mut guesses = if prefers_make { [by_make, by_generator].concat() } else { [by_generator, by_make].concat() };
    if is_alone {
        guesses.extend(declared::targets(tree, "", JUSTFILES).first().map(|recipe| format!("just {recipe}")));
        guesses.extend(own_commands(project));
        guesses.extend(SCRIPTS.iter().find(|script| tree.has(script)).map(|script| format!("./{script}")));
        let bats = tree.files.iter().find(|path| path.strip_suffix(".bats").is_some());
        guesses.extend(
            bats.map(|path| format!("bats {}", shell_word(&format!("./{}", folder(path).trim_end_matches('/'))))),
        );
    }
    let is_missing = |guess: &String| {
        let mut programs = simple_commands(guess).into_iter().filter_map(|words| words.into_iter().next());
        programs.any(|program| program != "cd" && !program.contains('/') && !project_env.tools.has(&program))
    };
    guesses.sort_by_cached_key(is_missing);
    project.check(if is_alone { &[] } else { EXTENSIONS }, guesses)
}

/// Makes three guesses: with the options that CI gives, with those that turn the tests on, and with none.
fn cmake(project: &GuessInputs<'_>) -> Vec<String> {
    let tree = project.tree;
    let Some(top) = ["", "test/", "tests/"].into_iter().find(|top| tree.has(&format!("{top}CMakeLists.txt"))) else {
        return Vec::new();
    };
    let Some(run) = cmake_tests(project, top) else { return Vec::new() };
    let source = if top.is_empty() { "." } else { top.trim_end_matches('/') };
    let is_switch = |word: &&String| {
        let option = word.strip_prefix("-D").and_then(|option| option.split_once('='));
        option.is_some_and(|(name, value)| {
            is_wanted_option(name) && matches!(value.to_uppercase().as_str(), "ON" | "1" | "TRUE")
        })
    };
    let mut of_ci =
        project.declared.of("cmake").map(|step| step.words.iter().filter(is_switch).cloned().collect::<Vec<_>>());
    let of_ci = of_ci.find(|switches| switches.iter().any(|switch| switch.to_uppercase().contains("TEST")));
    let options = tree
        .grep(&[&format!("{top}CMakeLists.txt")], r"(option|OPTION) *\( *[A-Za-z0-9_]*(TEST|[Tt]est)(S|s|ING|ing)? .*");
    let off = options.iter().filter(|(_, line)| !line.trim_end().ends_with(" ON)"));
    let names = off
        .filter_map(|(_, line)| line.split_once('(')?.1.split_whitespace().next())
        .filter(|name| is_wanted_option(name));
    let for_tests: Vec<String> = names.map(|name| format!("-D{name}=ON")).collect();
    let command = |switches: Vec<String>| {
        let switches: String = switches.iter().flat_map(|switch| [" ", switch]).collect();
        format!("cmake -S {source} -B {BUILD}{switches} && cmake --build {BUILD} --parallel 4 && {run}")
    };
    of_ci.into_iter().chain([for_tests, Vec::new()]).map(command).collect()
}

fn is_wanted_option(name: &str) -> bool {
    let is_name = name.chars().all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
    is_name && !UNWANTED_OPTIONS.iter().any(|part| name.to_uppercase().contains(part))
}

/// What runs the tests once they are built: `ctest`, or else each program that is named like a test.
fn cmake_tests(project: &GuessInputs<'_>, top: &str) -> Option<String> {
    let tree = project.tree;
    if tree.mentions(&["*CMakeLists.txt", "*.cmake"], r"(enable_testing|ENABLE_TESTING) *\(|CTest") {
        return Some(format!("ctest --test-dir {BUILD}"));
    }
    let targets =
        tree.grep(&[&format!("{top}*CMakeLists.txt")], r"^ *add_executable *\( *[A-Za-z0-9_-]*[Tt]est[A-Za-z0-9_-]*");
    let program = |(path, line): &(String, String)| {
        let name = line.split_once('(')?.1.trim();
        Some(format!("{BUILD}/{}", shell_word(&format!("{}{name}", &folder(path)[top.len()..]))))
    };
    let programs: Vec<String> = targets.iter().filter_map(program).collect();
    (!programs.is_empty()).then(|| programs.join(" && "))
}

fn meson(project: &GuessInputs<'_>) -> Vec<String> {
    let tree = project.tree;
    if !tree.has("meson.build") || !tree.mentions(&["*meson.build"], r"^\s*test *\(") {
        return Vec::new();
    }
    let files = ["meson_options.txt", "meson.options"];
    let text = files.iter().find_map(|name| tree.text(name).ok()?).unwrap_or_default();
    let switch = |option: &str| {
        let name = option.split('\'').nth(1).filter(|name| name.ends_with("tests") || name.ends_with("test"))?;
        let value = if option.contains("'feature'") { "enabled" } else { "true" };
        (option.contains("false") || option.contains("'disabled'"))
            .then(|| format!(" {}", shell_word(&format!("-D{name}={value}"))))
    };
    let switches: String = text.split("option(").skip(1).filter_map(switch).collect();
    // Only the project's own options are taken from CI, and none that needs a tool for documents or the like.
    let is_own_switch = |word: &&String| {
        let option = word.strip_prefix("-D").and_then(|option| option.split_once('='));
        option.is_some_and(|(name, value)| {
            is_wanted_option(name) && text.contains(&format!("'{name}'")) && matches!(value, "true" | "enabled")
        })
    };
    let of_ci = project.declared.of("meson").map(|step| command_line(step.words.iter().filter(is_own_switch)));
    let with_ci = of_ci.filter(|of_ci| !of_ci.is_empty()).take(1).map(|of_ci| format!("{switches} {of_ci}"));
    let command = |switches: String| format!("meson setup{switches} {BUILD} && meson test -C {BUILD}");
    with_ci.chain([switches.clone()]).map(command).collect()
}

fn make(tree: &Tree) -> Vec<String> {
    let target = |folder: &str| {
        let target = *declared::targets(tree, folder, MAKEFILES).first()?;
        // Beside a folder of the target's name, make finds the target up to date and runs nothing.
        let is_phony = tree.mentions(&[&format!("{folder}*akefile")], &format!(r"^\.PHONY.*\b{target}\b"));
        let is_shadowed = !is_phony && tree.under(&format!("{folder}{target}/")).next().is_some();
        let flag = if is_shadowed { "-B " } else { "" };
        Some(in_folder_of(folder, &format!("make {flag}{target}")))
    };
    let mut guesses = Vec::from_iter(["", "test/", "tests/"].into_iter().find_map(target));
    if tree.has("Makefile.am") && tree.mentions(&["*Makefile.am"], "^ *TESTS") {
        let generate = if tree.has("configure") { "" } else { "autoreconf --install && " };
        guesses.push(format!("{generate}./configure && make check"));
    }
    guesses
}

/// What CI or a guide calls to run the tests, alone and after the project's build.
fn own_commands(project: &GuessInputs<'_>) -> Vec<String> {
    let tree = project.tree;
    let is_outermost = |trail: &[String]| trail.iter().all(|path| crate::pipeline::is_ci_file(path));
    let steps =
        project.declared.tests().filter(|step| is_outermost(&step.trail) && tree.under(&step.folder).next().is_some());
    let is_usable = |words: &[String]| {
        let is_action = words.len() == 1 && !words[0].starts_with("./");
        !is_action && !ELSEWHERE.contains(&file_name(&words[0]))
    };
    let Some(command) = steps.filter(|step| is_usable(&step.words)).find_map(literal) else { return Vec::new() };
    let is_built = MAKEFILES.iter().any(|name| tree.has(name)) && !command.starts_with("make");
    is_built.then(|| format!("make && {command}")).into_iter().chain([command]).collect()
}
