//! Chooses, of all that a Python project declares, what its tests need.

use std::collections::{BTreeMap, BTreeSet};

use protocol::text::words;

use super::declared::{Declared, Kind, Set};
use super::{is_test_module, members};
use crate::error::Result;
use crate::paths::in_sample_folder;
use crate::python::{package, specification};
use crate::tree::Tree;

pub(crate) const PYTEST: &str = "pytest";
const TEST_NAMES: [&str; 6] = ["test", "tests", "testing", "unittest", "unittests", PYTEST];
const DEVELOPMENT_NAMES: [&str; 4] = ["dev", "devel", "develop", "development"];
const EVERYTHING_NAMES: [&str; 3] = ["all", "full", "complete"];
/// How the names of sets start that serve something other than the tests.
const OTHER_PURPOSES: [&str; 14] = [
    "doc", "lint", "typ", "mypy", "style", "format", "pre", "release", "publish", "build", "bench", "example", "gpu",
    "cuda",
];
/// Well-known modules whose packages have another name.
const PACKAGES: [(&str, &str); 7] = [
    ("pil", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("sklearn", "scikit-learn"),
    ("attr", "attrs"),
    ("factory", "factory-boy"),
    ("rest-framework", "djangorestframework"),
    ("cv2", "opencv-python"),
];
/// What pytest's settings and the tests say when they need a plug-in, which they do not import.
const PLUGINS: [(&str, &str); 5] = [
    ("--cov", "pytest-cov"),
    ("asyncio_mode", "pytest-asyncio"),
    ("mark.asyncio", "pytest-asyncio"),
    ("django_db", "pytest-django"),
    ("mocker.", "pytest-mock"),
];

pub(crate) struct TestRequirements {
    /// The project's own declarations. Those of its workspace's members count only in `chosen` and `required`.
    pub(crate) declared: Declared,
    pub(crate) chosen: Vec<Set>,
    /// The versions that are asked for, by each package that the code or its tests cannot do without.
    pub required: BTreeMap<String, String>,
    /// Whether the tests need pytest, and nothing declares it.
    pub(crate) lacks_runner: bool,
}

impl TestRequirements {
    pub fn of(tree: &Tree, top: &str) -> Result<Self> {
        let declared = Declared::read(tree, top)?;
        let mut sets = declared.sets.clone();
        let mut named = declared.named.clone();
        let mut own_names: Vec<String> = declared.name.iter().cloned().collect();
        for member in members(tree, top) {
            let member = Declared::read(tree, member)?;
            sets.extend(member.sets.into_iter().filter(|set| !matches!(set.kind, Kind::List(_))));
            named.extend(member.named);
            own_names.extend(member.name);
        }
        // uv refuses to install two of these together.
        let conflicts = declared.pyproject["tool"]["uv"]["conflicts"].to_string();
        let in_ci = named_in_ci(tree, &sets);
        named.extend(in_ci.into_iter().filter(|name| !conflicts.contains(&format!("\"{name}\""))));

        let usage = Usage::of(tree, top);
        let chosen = choose(&sets, &named, &usage);
        let mut required = BTreeMap::new();
        for set in &chosen {
            // A set for developers has their linters too, without which the tests still run.
            let is_whole = is_runtime(set) || is_for_tests(set);
            let is_needed = |name: &str| is_whole || name.starts_with(PYTEST) || usage.imports(name);
            let all = set.lines.iter().filter_map(|line| specification(line));
            required.extend(all.filter(|(name, _)| is_needed(name) && !own_names.contains(name)));
        }
        // pytest's plug-ins bring pytest with them.
        let has_runner = chosen.iter().flat_map(packages).any(|name| name.starts_with(PYTEST));
        let lacks_runner =
            usage.by_tests.contains(PYTEST) && !has_runner && !own_names.iter().any(|own_name| own_name == PYTEST);
        if lacks_runner {
            required.insert(PYTEST.to_owned(), PYTEST.to_owned());
        }
        Ok(Self { declared, chosen, required, lacks_runner })
    }

    pub fn own_name(&self) -> Option<&str> {
        self.declared.name.as_deref()
    }

    pub fn is_buildable(&self) -> bool {
        self.declared.is_buildable
    }

    pub fn entry_points(&self) -> &str {
        &self.declared.entry_points
    }

    /// The names of the chosen sets of those kinds.
    pub(crate) fn names(&self, kinds: &[Kind]) -> BTreeSet<&str> {
        self.chosen.iter().filter(|set| kinds.contains(&set.kind)).map(|set| set.name.as_str()).collect()
    }
}

/// The modules that a project's files import, with names as packages have them.
#[derive(Default)]
struct Usage {
    by_tests: BTreeSet<String>,
    by_code: BTreeSet<String>,
}

impl Usage {
    fn of(tree: &Tree, top: &str) -> Self {
        let mut this = Self::default();
        let sources = format!("{top}*.py");
        let pattern = "^ *(import|from) [A-Za-z][A-Za-z0-9_]*|^(async )?def test_";
        for (path, line) in tree.grep(&[&sources], pattern) {
            let below = path.strip_prefix(top).unwrap_or(&path);
            let is_test = is_test_module(below) || below.split('/').any(|part| TEST_NAMES.contains(&part));
            if line.ends_with("def test_") {
                if is_test_module(below) {
                    this.by_tests.insert(PYTEST.to_owned());
                }
                continue;
            }
            let module = line.split_whitespace().nth(1).and_then(package);
            if is_test {
                this.by_tests.extend(module);
            } else if !line.starts_with(' ') && !in_sample_folder(below) {
                this.by_code.extend(module);
            }
        }
        let files =
            ["pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "*test*.py"].map(|name| format!("{top}{name}"));
        let signs = PLUGINS.map(|(sign, _)| sign).join("|") + r"|^\[(tool[.:])?pytest|^class Test[A-Za-z0-9_]*:";
        for (_, found) in tree.grep(&files.each_ref().map(String::as_str), &signs) {
            let plugin = PLUGINS.iter().find(|(sign, _)| *sign == found);
            this.by_tests.insert(plugin.map_or(PYTEST, |(_, name)| name).to_owned());
        }
        this
    }

    fn imports(&self, package: &str) -> bool {
        self.by_tests.iter().chain(&self.by_code).any(|module| provides(package, module))
    }
}

fn provides(package: &str, module: &str) -> bool {
    package == module
        || ["python-", "py"].iter().any(|prefix| package.strip_prefix(prefix) == Some(module))
        || PACKAGES.contains(&(module, package))
}

/// Lists a set's packages, including those with a marker.
fn packages(set: &Set) -> impl Iterator<Item = String> {
    set.lines.iter().filter_map(|line| package(line.split(';').next()?))
}

fn is_runtime(set: &Set) -> bool {
    set.kind == Kind::Runtime || (matches!(set.kind, Kind::List(_)) && matches!(set.name.as_str(), "" | "base"))
}

fn is_for_tests(set: &Set) -> bool {
    TEST_NAMES.contains(&set.name.as_str())
}

fn has_other_purpose(name: &str) -> bool {
    words(&name.replace('_', "-")).any(|word| OTHER_PURPOSES.iter().any(|start| word.starts_with(start)))
}

/// The sets that are named for the tests or by their set-up, and then the smallest that has each import still missing.
fn choose(sets: &[Set], named: &[String], usage: &Usage) -> Vec<Set> {
    let is_named = |set: &Set| match &set.kind {
        Kind::List(path) => named.contains(path),
        _ => named.contains(&set.name),
    };
    let is_for_developers = |set: &Set| DEVELOPMENT_NAMES.contains(&set.name.as_str());
    let has_test_set = sets.iter().any(|set| is_for_tests(set) && !set.lines.is_empty());
    let is_chosen =
        |set: &&Set| is_runtime(set) || is_for_tests(set) || is_named(set) || (!has_test_set && is_for_developers(set));
    let mut chosen: Vec<Set> = sets.iter().filter(is_chosen).cloned().collect();

    let by_tests = usage.by_tests.iter().map(|module| (module, true));
    for (module, is_by_tests) in by_tests.chain(usage.by_code.iter().map(|module| (module, false))) {
        let has_it = |set: &&Set| packages(set).any(|package| provides(&package, module));
        if chosen.iter().any(|set| has_it(&set)) {
            continue;
        }
        // The code may import what only some of its users want, and that can be very large.
        let may_serve = |set: &&Set| is_by_tests || is_for_developers(set) || EVERYTHING_NAMES.contains(&&*set.name);
        let candidates = sets.iter().filter(has_it).filter(may_serve);
        chosen.extend(candidates.min_by_key(|set| (has_other_purpose(&set.name), set.lines.len())).cloned());
    }
    chosen
}

/// The extras and groups that the workflows which run tests install.
fn named_in_ci(tree: &Tree, sets: &[Set]) -> Vec<String> {
    const WORKFLOWS: &[&str] = &[".github/workflows/*", ".gitlab-ci.yml"];
    let testing: BTreeSet<String> = tree.grep(WORKFLOWS, "pytest|unittest").into_iter().map(|(path, _)| path).collect();
    let pattern = r"--all-extras|\.\[[A-Za-z0-9_, -]+\]|--(extras?|group|with)[ =][A-Za-z0-9_,-]+";
    let mut names = Vec::new();
    for (_, found) in tree.grep(WORKFLOWS, pattern).into_iter().filter(|(path, _)| testing.contains(path)) {
        if found == "--all-extras" {
            names.extend(sets.iter().filter(|set| set.kind == Kind::Extra).map(|set| set.name.clone()));
        } else {
            names.extend(found.split(['[', ']', ',', ' ', '=']).skip(1).map(str::to_owned));
        }
    }
    names.retain(|name| !name.is_empty() && !has_other_purpose(name));
    names
}

#[cfg(test)]
mod tests {
    use super::{Kind, Set, Usage, choose};

    /// Each set is `NAME PACKAGE...`. The tests import pytest and `imports`, and the code imports `redis`.
    fn check(sets: &[&str], named: &[&str], imports: &[&str], expected: &[&str]) {
        let set = |text: &&str| {
            let mut words = text.split(' ').map(str::to_owned);
            Set { kind: Kind::Extra, name: words.next().unwrap(), lines: words.collect() }
        };
        let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>();
        let by_tests = owned(imports).into_iter().chain(["pytest".to_owned()]).collect();
        let usage = Usage { by_tests, by_code: ["redis".to_owned()].into() };
        let chosen = choose(&sets.iter().map(set).collect::<Vec<_>>(), &owned(named), &usage);
        assert_eq!(chosen.into_iter().map(|set| set.name).collect::<Vec<_>>(), expected, "{sets:?}");
    }

    #[test]
    fn the_sets_that_the_tests_need_are_chosen_whatever_they_are_called() {
        check(&["dev pytest ruff", "tests pytest", "docs sphinx"], &[], &[], &["tests"]);
        check(&["dev pytest ruff", "docs sphinx"], &[], &[], &["dev"]);
        check(&["typing pytest", "ci pytest coverage"], &[], &[], &["ci"]);
        check(&["test pytest", "config PyYAML", "all PyYAML torch"], &[], &["yaml"], &["test", "config"]);
        check(&["test pytest", "speed ujson"], &["speed"], &[], &["test", "speed"]);
        check(&["test pytest", "cache redis"], &[], &[], &["test"]);
        check(&["test pytest", "all redis"], &[], &[], &["test", "all"]);
    }
}
