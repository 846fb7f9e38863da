//! How the Python tests in a folder are usually run, by its files alone.

use std::collections::BTreeSet;

use workspace::Tree;
use workspace::paths::{file_name, folder};

use super::python_commands::{Kind, TestRun};
use crate::runner::PYTEST_CONFIGURATION;

const LAUNCHERS: &[&str] = &["runtests.py", "run_tests.py", "tests/runtests.py", "tests/run_tests.py"];
const SETTINGS: &[&str] = &["test_settings.py", "settings_test.py", "settings.py"];

/// Guesses the usual runs, the likeliest first. `tests` are the files that may hold some.
pub(super) fn runs(tree: &Tree, top: &str, tests: &[&str], has_pytest: bool) -> Vec<TestRun> {
    let pytest = TestRun::new(Kind::Pytest, top, &["-m", "pytest"]);
    let is_configured = configures_pytest(tree, top);
    if tests.is_empty() {
        return Vec::from_iter(is_configured.then_some(pytest));
    }
    let says = |pattern: &str| tree.mentions(&[&format!("{top}*test*.py")], pattern);
    let needs_pytest = says("^(import|from) pytest|^(async )?def test_");
    let mut runs = django(tree, top, needs_pytest);
    let launchers = LAUNCHERS.iter().filter(|name| tree.has(&format!("{top}{name}")));
    let launchers = launchers.map(|name| TestRun::new(Kind::Launcher, top, &[name]));
    let is_pytests = |path: &&str| file_name(path).starts_with("test_") || path.ends_with("_test.py");
    let pytest = (is_configured || tests.iter().any(is_pytests)).then_some(pytest);
    let is_unittests = !needs_pytest && says("TestCase");
    let unittest = is_unittests.then(|| unittest(tree, top, tests));
    if is_configured || (has_pytest && tests.iter().all(is_pytests)) {
        runs.extend(pytest.into_iter().chain(launchers).chain(unittest));
    } else {
        runs.extend(launchers.chain(unittest).chain(pytest));
    }
    runs
}

pub(super) fn configures_pytest(tree: &Tree, top: &str) -> bool {
    let names = ["conftest.py", "pytest.ini", "pytest.toml"];
    names.iter().flat_map(|name| tree.named(name)).any(|path| path.starts_with(top)) || has_pytest_section(tree, top)
}

/// Whether the folder's own files have settings for pytest.
pub(super) fn has_pytest_section(tree: &Tree, top: &str) -> bool {
    let paths: Vec<String> = PYTEST_CONFIGURATION.iter().map(|name| format!("{top}{name}")).collect();
    tree.mentions(&paths.iter().map(String::as_str).collect::<Vec<_>>(), r"^\[(tool[.:])?pytest")
}

/// Guesses the runs of a Django project or a reusable app whose settings pytest does not know by itself.
fn django(tree: &Tree, top: &str, needs_pytest: bool) -> Vec<TestRun> {
    let shallowest = |name: &str| tree.named(name).filter(|path| path.starts_with(top)).min_by_key(|path| path.len());
    let manage = shallowest("manage.py").filter(|path| tree.mentions(&[path], "django"));
    let is_for_tests = |path: &&str| path.starts_with(top) && path.contains("test");
    let settings = SETTINGS.iter().flat_map(|name| tree.named(name)).filter(is_for_tests).min_by_key(|path| path.len());
    let settings = settings.filter(|path| tree.mentions(&[path], "INSTALLED_APPS|DATABASES|SECRET_KEY"));
    let places: Vec<String> =
        PYTEST_CONFIGURATION.iter().chain(&["*conftest.py"]).map(|file| format!("{top}{file}")).collect();
    let places: Vec<&str> = places.iter().map(String::as_str).collect();
    let signs = r"DJANGO_SETTINGS_MODULE|pytest.django|--ds[ =]|settings\.configure";
    if (manage.is_none() && settings.is_none()) || tree.mentions(&places, signs) {
        return Vec::new();
    }
    let mut runs = Vec::new();
    let launcher = LAUNCHERS.iter().find(|name| tree.has(&format!("{top}{name}")));
    runs.extend(launcher.map(|name| TestRun::new(Kind::Launcher, top, &[name])));
    runs.extend(manage.map(|path| TestRun::new(Kind::Unittest, folder(path), &["manage.py", "test", "--noinput"])));
    if let Some(module) = settings.and_then(|path| path[top.len()..].strip_suffix(".py")) {
        let mut run = if needs_pytest {
            TestRun::new(Kind::Pytest, top, &["-m", "pytest"])
        } else {
            TestRun::new(Kind::Unittest, top, &["-m", "django", "test", "--noinput"])
        };
        run.variables.insert("DJANGO_SETTINGS_MODULE".into(), module.replace('/', "."));
        runs.insert(if needs_pytest { 0 } else { runs.len() }, run);
    }
    runs
}

fn unittest(tree: &Tree, top: &str, tests: &[&str]) -> TestRun {
    let mut arguments = vec!["-m", "unittest", "discover"];
    // Discovery enters only packages.
    let folders: BTreeSet<&str> = tests.iter().map(|path| folder(path)).collect();
    let common = folders.first().copied().filter(|first| folders.iter().all(|other| other.starts_with(first)));
    if let Some(start) = common.filter(|start| *start != top && !tree.has(&format!("{start}__init__.py"))) {
        arguments.extend(["-s", start[top.len()..].trim_end_matches('/')]);
    }
    if !tests.iter().any(|path| file_name(path).starts_with("test")) {
        arguments.extend(["-p", "*_test*.py"]);
    }
    TestRun::new(Kind::Unittest, top, &arguments)
}
