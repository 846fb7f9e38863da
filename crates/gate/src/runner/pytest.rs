//! pytest, through its XML report.

use std::collections::BTreeSet;

use protocol::text::shell_word;
use sandbox::Command;

use super::{Launch, Runner};
use crate::check::simple_commands;
use crate::junit::{self, Entry};
use crate::results::{self, Outcome, Results};
use crate::tree::{Tree, file_name};
use crate::workbench::Site;

const NO_TESTS_COLLECTED: i32 = 5;

pub(super) struct Pytest;

impl Runner for Pytest {
    fn discover(&self, site: &Site, tree: &Tree) -> Vec<String> {
        let is_sign = |path: &String| {
            let name = file_name(path);
            let stem = name.strip_suffix(".py").unwrap_or_default();
            stem.starts_with("test_") || stem.ends_with("_test") || matches!(name, "conftest.py" | "pytest.ini")
        };
        let configured = |path, section| tree.text(path).ok().flatten().is_some_and(|text| text.contains(section));
        let found = tree.files.iter().any(is_sign)
            || configured("pyproject.toml", "[tool.pytest")
            || configured("setup.cfg", "[tool:pytest]");
        found.then(|| format!("{} -m pytest", site.python.program)).into_iter().collect()
    }

    fn recognises(&self, command: &str) -> bool {
        simple_commands(command).iter().filter(|words| is_pytest(words)).count() == 1
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let options = options(launch);
        // Options on the command line win over the variable, so they are repeated there if that is safe.
        let ends_in_pytest = simple_commands(launch.check).last().is_some_and(|words| is_pytest(words));
        if ends_in_pytest && !launch.check.contains(['#', '<', '>', '(', '`']) && !launch.check.contains(" -- ") {
            return Command::new(format!("{} {options}", launch.check.trim_end()));
        }
        Command { env: vec![("PYTEST_ADDOPTS".into(), options)], ..Command::new(launch.check) }
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        results.by_test = true;
        let mut stopped = false;
        let read = launch.read_report().and_then(|report| {
            junit::read(&report, |entry| {
                // An interrupted test has no name, and an error of pytest's own has this one.
                if entry.name.is_empty() || (entry.class == "pytest" && entry.name == "internal") {
                    stopped = true;
                } else {
                    add(results, entry);
                }
            })
        });
        let stopped = stopped || results.output.contains("_pytest.outcomes.Exit") || results.status == Some(2);
        results.incomplete = read.err().or_else(|| stopped.then(|| "pytest was stopped part of the way".into()));
        if results.status == Some(NO_TESTS_COLLECTED) {
            results.status = Some(0);
        }
    }
}

fn is_pytest(words: &[String]) -> bool {
    words.first().is_some_and(|program| matches!(file_name(program), "pytest" | "py.test" | "pytest-3"))
        || words.windows(2).any(|pair| pair == ["-m", "pytest"])
}

pub(super) fn options(launch: &Launch<'_>) -> String {
    // The cache stays out of the tree, and no earlier run's can narrow this one.
    let cache = format!("cache_dir={}.cache", launch.report_path());
    let mut options = format!(
        "--junitxml={} -o junit_family=xunit1 -o junit_suite_name=pytest -o {} --continue-on-collection-errors --maxfail=0",
        shell_word(&launch.report_path()),
        shell_word(&cache),
    );
    let names: BTreeSet<&str> = launch.only.iter().map(|id| file_name(results::name(id))).collect();
    let is_plain = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "_.-".contains(it));
    if !names.is_empty() && names.iter().all(is_plain) {
        options += &format!(" -k {}", shell_word(&Vec::from_iter(names).join(" or ")));
    }
    options
}

fn add(results: &mut Results, entry: Entry) {
    let outcome = if entry.message == "collection failure" { Outcome::Broken } else { entry.outcome };
    let id = node_id(&entry);
    // A test that fails and then fails to tear down is reported twice.
    if !results.outcome(&id).is_some_and(Outcome::is_red) {
        results.add(id, outcome, entry.output);
    }
}

/// The id that pytest itself would print. The report has it only in dotted form.
fn node_id(entry: &Entry) -> String {
    let dotted = if entry.class.is_empty() { &entry.name } else { &entry.class };
    let module = entry.file.strip_suffix(".py").unwrap_or(&entry.file).replace('/', ".");
    let (path, classes) = match dotted.strip_prefix(&module).filter(|rest| rest.is_empty() || rest.starts_with('.')) {
        Some(rest) if !module.is_empty() => (entry.file.clone(), rest.replace('.', "::")),
        // `file` is where an inherited or decorated test was defined, which is elsewhere.
        _ => {
            let parts: Vec<&str> = dotted.split('.').collect();
            let classes = parts.iter().skip(1).rev().take_while(|part| part.starts_with(char::is_uppercase)).count();
            let (folders, classes) = parts.split_at(parts.len() - classes);
            (format!("{}.py", folders.join("/")), classes.iter().fold(String::new(), |all, it| all + "::" + it))
        }
    };
    if entry.class.is_empty() { path + &classes } else { format!("{path}{classes}::{}", entry.name) }
}
