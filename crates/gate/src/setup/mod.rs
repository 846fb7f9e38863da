//! Finds the commands that run a project's tests.

use std::collections::BTreeSet;

use index::Language;
use protocol::text::shell_word;

use crate::check::in_folder_of;
use crate::node::{manager, manifest};
use crate::runner::PYTEST_CONFIGURATION as CONFIGURATION;
use crate::site::Site;
use crate::tree::{Tree, file_name, folder, in_sample_folder};

pub(crate) fn discover(site: &Site, tree: &Tree) -> Vec<String> {
    let unittest = Vec::from_iter(unittest(site, tree));
    let found = [
        pytest(site, tree),
        unittest,
        cargo(site, tree),
        nextest(site, tree),
        go(tree),
        node(site, tree),
        java(site, tree),
    ];
    let commands = found.concat();
    if commands.is_empty() { cmake(tree).into_iter().collect() } else { commands }
}

fn pytest(site: &Site, tree: &Tree) -> Vec<String> {
    let is_test = |path: &String| {
        let stem = file_name(path).strip_suffix(".py").unwrap_or_default();
        stem.starts_with("test_") || stem.ends_with("_test")
    };
    let found = (is_configured(tree) || tree.files.iter().any(is_test)) && unittest(site, tree).is_none();
    found.then(|| format!("{} -m pytest", site.python.program)).into_iter().collect()
}

fn cargo(site: &Site, tree: &Tree) -> Vec<String> {
    let command = |manifest| match is_used(site, tree, manifest) {
        false => Some(in_folder_of(manifest, "cargo test --workspace")),
        // nextest leaves out the examples in documentation.
        true => tree.named("lib.rs").next().map(|_| in_folder_of(manifest, "cargo test --workspace --doc")),
    };
    let has_tests = || tree.mentions(&["*.rs"], r"#\[[a-z_:]*test|^\s*//[/!] *```|include_str!");
    tree.outermost("Cargo.toml").filter(|_| has_tests()).filter_map(command).collect()
}

fn nextest(site: &Site, tree: &Tree) -> Vec<String> {
    let manifests = tree.outermost("Cargo.toml").filter(|manifest| is_used(site, tree, manifest));
    manifests.map(|manifest| in_folder_of(manifest, "cargo nextest run --workspace")).collect()
}

fn go(tree: &Tree) -> Vec<String> {
    let has_tests = |module: &&str| tree.under(folder(module)).any(|path| path.ends_with("_test.go"));
    let modules = tree.named("go.mod").filter(|path| !in_sample_folder(path)).filter(has_tests);
    modules.map(|module| in_folder_of(module, "go test ./...")).collect()
}

fn node(site: &Site, tree: &Tree) -> Vec<String> {
    let uses_node_test = |top: &str| {
        tree.mentions(
            &["js", "mjs", "cjs"].map(|it| format!("{top}*.{it}")).each_ref().map(String::as_str),
            "['\"]node:test['\"]",
        )
    };
    let command = |path: &str| {
        let (manifest, top) = (manifest(tree, path), folder(path));
        let script = manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"));
        let has = |name: &&str| manifest["devDependencies"].get(name).is_some();
        match (script, ["vitest", "jest"].into_iter().find(has)) {
            (Some(_), _) => Some(format!("{} test", manager(site, tree, top))),
            (None, Some(runner)) => Some(format!("npx --no {runner}")),
            (None, None) => None,
        }
    };
    // A package without a test script of its own may be a workspace of packages that have one.
    let mut found: Vec<(&str, String)> = Vec::new();
    let mut paths: Vec<&str> = tree.named("package.json").filter(|path| !in_sample_folder(path)).collect();
    paths.sort_by_key(|path| path.len());
    for path in paths {
        if !found.iter().any(|(top, _)| path.starts_with(top)) {
            found.extend(command(path).map(|command| (folder(path), in_folder_of(path, &command))));
        }
    }
    let has_scripts = tree.files.iter().any(|path| Language::of(path) == Some(Language::JavaScript));
    if found.is_empty() && has_scripts && uses_node_test("") {
        return vec!["node --test".into()];
    }
    found.into_iter().map(|(_, command)| command).collect()
}

fn java(site: &Site, tree: &Tree) -> Vec<String> {
    let program = |manifest: &str, name: &str| {
        let has_wrapper = tree.has(&format!("{}{name}w", folder(manifest)));
        // A wrapper would download the tool, and the sandbox has no network.
        let is_only_way = has_wrapper && (name == "gradle" || !site.tools.has(name));
        if is_only_way { format!("./{name}w") } else { name.to_owned() }
    };
    let has_tests = |manifest: &&str| tree.under(folder(manifest)).any(|path| path.contains("src/test/"));
    let maven: Vec<&str> = tree.outermost("pom.xml").filter(has_tests).collect();
    let names = ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
    let gradle = names.iter().find_map(|name| tree.outermost(name).find(has_tests)).filter(|_| maven.is_empty());
    let maven = maven.iter().map(|it| in_folder_of(it, &format!("{} test", program(it, "mvn"))));
    maven.chain(gradle.map(|it| in_folder_of(it, &format!("{} test", program(it, "gradle"))))).collect()
}

fn is_used(site: &Site, tree: &Tree, manifest: &str) -> bool {
    tree.has(&format!("{}.config/nextest.toml", folder(manifest))) && site.tools.has("cargo-nextest")
}

/// It builds in the sandbox's own `/tmp`, so no build of another tree can be found there.
fn cmake(tree: &Tree) -> Option<String> {
    let command = "cmake -S . -B /tmp/build && cmake --build /tmp/build --parallel 4 && ctest --test-dir /tmp/build";
    (tree.has("CMakeLists.txt") && tree.mentions(&["CMakeLists.txt"], "enable_testing|CTest")).then(|| command.into())
}

fn is_configured(tree: &Tree) -> bool {
    tree.files.iter().any(|path| matches!(file_name(path), "conftest.py" | "pytest.ini" | "pytest.toml"))
        || tree.mentions(CONFIGURATION, r"^\[(tool[.:])?pytest")
}

/// The command, unless the project's tests are better run by pytest.
fn unittest(site: &Site, tree: &Tree) -> Option<String> {
    let python = &site.python.program;
    let is_test = |path: &&String| {
        file_name(path)
            .strip_suffix(".py")
            .is_some_and(|stem| matches!(stem, "test" | "tests") || stem.starts_with("test_"))
    };
    let tests: Vec<&String> = tree.files.iter().filter(is_test).collect();
    if tests.is_empty() {
        return None;
    }
    if let Some(manage) = tree.outermost("manage.py").find(|path| tree.mentions(&[path], "django"))
        && !tree.mentions(&[CONFIGURATION, &["*conftest.py"]].concat(), "DJANGO_SETTINGS_MODULE|pytest.django")
    {
        return Some(in_folder_of(manage, &format!("{python} manage.py test --noinput")));
    }
    let pytest_would_do = site.python.has_pytest && tests.iter().all(|path| file_name(path).starts_with("test_"));
    if pytest_would_do
        || is_configured(tree)
        || tree.mentions(&["*test*.py"], "^(import|from) pytest|^(async )?def test_")
        || !tree.mentions(&["*test*.py"], "TestCase")
    {
        return None;
    }
    // Discovery enters only packages.
    let folders: BTreeSet<&str> = tests.iter().map(|path| folder(path)).collect();
    let top = folders.first().copied().filter(|top| folders.iter().all(|it| it.starts_with(top)));
    let start = top.filter(|top| !top.is_empty() && !tree.has(&format!("{top}__init__.py")));
    let start = start.map(|start| format!(" -s {}", shell_word(start.trim_end_matches('/')))).unwrap_or_default();
    Some(format!("{python} -m unittest discover{start}"))
}
