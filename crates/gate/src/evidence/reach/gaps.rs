//! Tells a file that the project does not test from one whose tests did not run here.

use protocol::text::words;
use syntax::Language;
use workspace::Tree;
use workspace::paths::{file_name, folder, in_sample_folder, normalised, stem};

use super::CandidateRun;
use crate::change::edits::Edits;
use crate::change::file_kind::{FileKind, is_extension_source, package_of};
use crate::change::split::is_test_file;
use crate::results::{Outcome, place};

const NAME_IT: &str = "Name the command that runs those tests with --check, or in devagent.toml.";

/// Looks for a sign that the project has a check which would read this unread file, and gives it with the remedy.
pub(super) fn missing_check(tree: &Tree, runs: &[CandidateRun<'_>], path: &str) -> Option<String> {
    if in_sample_folder(path) {
        return None;
    }
    if is_extension_source(tree, path) {
        return Some(
            "its extension module was not built from it. Name the build as `prepare` in devagent.toml.".into(),
        );
    }
    let has_passed = |test: &str| {
        runs.iter().any(|ran| ran.own.with(|outcome| outcome == Outcome::Passed).any(|id| place(id) == test))
    };
    if let Some(test) = tests_of(tree, path).into_iter().find(|test| !has_passed(test)) {
        return Some(format!("{test} tests it, and no check ran that. {NAME_IT}"));
    }
    if let Some(test) = python_importers(tree, path).first() {
        return Some(format!("{test} imports it, and got another copy. Install the project with `pip install -e .`."));
    }
    let language = Language::of(path)?;
    let is_covered = |ran: &CandidateRun<'_>| !ran.check.discovered || ran.check.runner.abilities().supports(language);
    let is_its_test =
        |test: &&str| is_test_file(test) && Language::of(test).is_some_and(|own| is_same_family(own, language));
    let test = tree.under(package_of(tree, path)).find(is_its_test).filter(|_| !runs.iter().any(is_covered))?;
    Some(format!("the project has tests in its language, such as {test}, and no check ran them. {NAME_IT}"))
}

/// A source file that git ignores, and that only the change imports. The checks see it, and a fresh clone will not.
pub(crate) fn uncommitted_import<'a>(base: &Tree, edits: &Edits, ignored: &'a [String]) -> Option<&'a str> {
    let is_import = |line: &&str| words(line).any(|word| matches!(word, "import" | "require" | "mod" | "include"));
    let is_imported = |name: &str| {
        let code = edits.0.iter().filter(|(path, _)| FileKind::of(path) == FileKind::Code);
        let lines = code.flat_map(|(_, edit)| edit.after.text.iter().flat_map(|text| text.lines()));
        lines.filter(is_import).any(|line| words(line).any(|word| word == name))
    };
    let is_new = |name: &str| base.mentions_of(&[name]).is_empty();
    // A build writes the version's file in every checkout.
    let sources = ignored.iter().filter(|path| FileKind::of(path) == FileKind::Code && !path.contains("version"));
    sources.map(String::as_str).find(|path| is_imported(stem(path)) && is_new(stem(path)))
}

fn is_same_family(one: Language, other: Language) -> bool {
    let is_c = |language| matches!(language, Language::C | Language::Cpp);
    one == other || (one.is_script() && other.is_script()) || (is_c(one) && is_c(other))
}

/// The test files that import it, or where imports cannot be followed, that are named after it.
fn tests_of(tree: &Tree, path: &str) -> Vec<String> {
    match Language::of(path) {
        Some(Language::Python) => python_importers(tree, path),
        Some(language) if language.is_script() => script_importers(tree, path),
        _ => {
            let name = stem(path);
            let names = [format!("test_{name}"), format!("{name}_test"), format!("{name}_spec"), format!("{name}Test")];
            let is_namesake = |test: &&str| {
                let is_beside = Language::of(path) != Some(Language::Go) || folder(test) == folder(path);
                is_beside && FileKind::of(test) == FileKind::Code && names.iter().any(|name| name == stem(test))
            };
            tree.under(package_of(tree, path)).filter(is_namesake).map(str::to_owned).collect()
        }
    }
}

/// Only an import at a test file's top level is sure to run.
fn python_importers(tree: &Tree, path: &str) -> Vec<String> {
    let Some(module) = path.strip_suffix(".py") else { return Vec::new() };
    let mut top = folder(path);
    while !top.is_empty() && tree.has(&format!("{top}__init__.py")) {
        top = folder(top.trim_end_matches('/'));
    }
    let package = package_of(tree, path);
    let module = module[top.len()..].trim_end_matches("/__init__");
    let is_importable =
        module.contains('/') || path.ends_with("__init__.py") || matches!(top.strip_prefix(package), Some("" | "src/"));
    if !is_importable || !module.chars().all(|character| character.is_alphanumeric() || "_/".contains(character)) {
        return Vec::new();
    }
    let mut pattern = format!(r"^(from|import) +{}\b", module.replace('/', r"\."));
    if let Some((parent, name)) = module.rsplit_once('/') {
        pattern += &format!(r"|^from +{} +import +([a-zA-Z_0-9]+, *)*{name}\b", parent.replace('/', r"\."));
    }
    let importers = tree.grep(&[&format!("{package}*.py")], &pattern).into_iter().map(|(importer, _)| importer);
    importers
        .filter(|importer| {
            is_test_file(importer) && stem(importer) != "conftest" && package_of(tree, importer) == package
        })
        .collect()
}

fn script_importers(tree: &Tree, path: &str) -> Vec<String> {
    let without_extension = |path: &str| format!("{}{}", folder(path), stem(path));
    let name = workspace::loose_pattern(stem(path));
    let imports = tree.grep(&["*.*s", "*.*sx"], &format!(r#"['"]\.[^'"]*/{name}(\.[cm]?[jt]sx?)?['"]"#));
    let leads_here = |(importer, quoted): &(String, String)| {
        let target = normalised(&format!("{}{}", folder(importer), quoted.trim_matches(['\'', '"'])));
        is_test_file(importer) && without_extension(&target) == without_extension(path)
    };
    let has_plain_name = file_name(path).matches('.').count() == 1;
    imports.into_iter().filter(|import| has_plain_name && leads_here(import)).map(|(importer, _)| importer).collect()
}
