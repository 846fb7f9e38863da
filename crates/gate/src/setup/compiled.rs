//! The suites of Rust, Go and Java, whose build tools say how tests are run.

use workspace::commands::in_folder_of;
use workspace::paths::{folder, in_sample_folder};

use super::GuessInputs;
use super::declared::literal;
use crate::check::Check;
use crate::pipeline::Purpose;

const GRADLE_FILES: &[&str] = &["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
const JVM_EXTENSIONS: &[&str] = &["java", "kt", "scala", "groovy"];

pub(super) fn cargo(project: &GuessInputs<'_>) -> Vec<Check> {
    let GuessInputs { project_env, tree, .. } = *project;
    let has_tests = || {
        let is_test_target = |path: &str| path.starts_with("tests/") && path.strip_suffix(".rs").is_some();
        tree.mentions(&["*.rs"], r"#\[[a-z_:]*test|^\s*//[/!] *```|include_str!")
            || tree.under("tests/").any(is_test_target)
    };
    let mut checks = Vec::new();
    for manifest in tree.outermost("Cargo.toml").filter(|_| has_tests()) {
        let here = |command: &str| in_folder_of(manifest, command);
        // A member of the workspace may need a library or a target that this machine lacks, and not be a default one.
        let has_defaults = tree.mentions(&[manifest], r"^\[workspace");
        let guesses = |start: &str, end: &str| {
            let narrower = has_defaults.then(|| here(&format!("{start}{end}")));
            [here(&format!("{start} --workspace{end}"))].into_iter().chain(narrower)
        };
        let uses_nextest =
            tree.has(&format!("{}.config/nextest.toml", folder(manifest))) && project_env.tools.has("cargo-nextest");
        if uses_nextest {
            // nextest leaves out the examples in documentation.
            checks.extend(
                tree.named("lib.rs").next().and_then(|_| project.check(&["rs"], guesses("cargo test", " --doc"))),
            );
            checks.extend(project.check(&["rs"], guesses("cargo nextest run", "")));
        } else {
            let own = declared(project, "cargo", manifest).filter(|command| command.contains("features"));
            checks.extend(project.check(&["rs"], guesses("cargo test", "").chain(own.take(2))));
        }
    }
    checks
}

pub(super) fn go(project: &GuessInputs<'_>) -> Vec<Check> {
    let tree = project.tree;
    let has_tests = |module: &&str| tree.under(folder(module)).any(|path| path.ends_with("_test.go"));
    let modules = tree.named("go.mod").filter(|path| !in_sample_folder(path)).filter(has_tests);
    let guesses = |module: &str| {
        let tagged = declared(project, "go", module).filter(|command| command.contains("-tags"));
        [in_folder_of(module, "go test ./...")].into_iter().chain(tagged.take(1)).collect::<Vec<_>>()
    };
    modules.filter_map(|module| project.check(&["go"], guesses(module))).collect()
}

pub(super) fn java(project: &GuessInputs<'_>) -> Vec<Check> {
    let GuessInputs { project_env, tree, .. } = *project;
    let guesses = |manifest: &str, tool: &str| {
        let wrapper = tree.has(&format!("{}{tool}w", folder(manifest))).then(|| format!("./{tool}w"));
        let installed = (wrapper.is_none() || project_env.tools.has(tool)).then(|| tool.to_owned());
        // A wrapper may have to download its tool, but a Gradle build seldom works with another version.
        let programs = if tool == "gradle" { [wrapper, installed] } else { [installed, wrapper] };
        programs
            .into_iter()
            .flatten()
            .map(|program| in_folder_of(manifest, &format!("{program} test")))
            .collect::<Vec<_>>()
    };
    let has_tests = |manifest: &&str| tree.under(folder(manifest)).any(|path| path.contains("src/test/"));
    let gradle = GRADLE_FILES.iter().find_map(|name| tree.outermost(name).find(has_tests));
    let by_gradle = |top: &str| {
        gradle.filter(|build| folder(build) == top).map(|build| guesses(build, "gradle")).unwrap_or_default()
    };
    let by_maven =
        tree.outermost("pom.xml").filter(has_tests).map(|pom| [guesses(pom, "mvn"), by_gradle(folder(pom))].concat());
    let mut suites: Vec<Vec<String>> = by_maven.collect();
    if suites.is_empty() {
        suites.extend(gradle.map(|manifest| guesses(manifest, "gradle")));
    }
    suites.into_iter().filter_map(|guesses| project.check(JVM_EXTENSIONS, guesses)).collect()
}

/// The project's own commands that start the tool's tests beside that manifest.
fn declared<'a>(project: &'a GuessInputs<'_>, tool: &'a str, manifest: &'a str) -> impl Iterator<Item = String> + 'a {
    let steps =
        project.declared.of(tool).filter(move |step| step.purpose == Purpose::Tests && step.folder == folder(manifest));
    steps.filter(|step| step.words.get(1).is_some_and(|word| word == "test")).filter_map(literal)
}
