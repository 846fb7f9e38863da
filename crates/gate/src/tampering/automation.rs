//! Tells whether a change leaves the project's CI, or its git hooks, able to catch less.

use std::collections::BTreeSet;

use syntax::Language;
use workspace::Tree;
use workspace::paths::file_name;

use crate::change::edits::{Edit, Edits};
use crate::change::file_kind::FileKind;
use crate::change::split::is_test_file;
use crate::pipeline::{Files, Pipeline, Purpose, Step, is_ci_file};

/// Options with which a runner leaves tests out.
const NARROWING: &[&str] = &[
    "-k",
    "-m",
    "--deselect",
    "--ignore",
    "--ignore-glob",
    "--collect-only",
    "--co",
    "--lf",
    "--skip",
    "-skip",
    "-run",
    "-short",
    "--no-run",
    "--exclude",
    "--grep",
    "-t",
    "--testNamePattern",
    "--testPathIgnorePatterns",
    "--listTests",
    "--test-name-pattern",
    "--test-skip-pattern",
    "-DskipTests",
];

pub(super) fn weakened_ci<'a>(trees: [&Tree; 2], edits: &'a Edits) -> Vec<&'a Edit> {
    weakened(trees, edits, is_ci_file, lost_in_ci)
}

pub(super) fn weakened_hooks<'a>(trees: [&Tree; 2], edits: &'a Edits) -> Vec<&'a Edit> {
    weakened(trees, edits, is_hook_file, lost_in_hooks)
}

/// The base's files that decide what its hooks run. `script` is how git starts the pre-commit hook.
pub(super) fn hook_sources(base: &Tree, script: &str) -> BTreeSet<String> {
    let files = |path: &str| base.text(path).ok().flatten();
    let mut pipeline = Pipeline::of(&roots(base, is_hook_file), &files);
    pipeline.add_script(script);
    pipeline.sources
}

fn is_hook_file(path: &str) -> bool {
    const MANAGERS: &[&str] = &[
        ".pre-commit-config.yaml",
        "lefthook.yml",
        "lefthook.yaml",
        ".lefthook.yml",
        ".simple-git-hooks.json",
        ".huskyrc.json",
        "package.json",
    ];
    let is_script =
        matches!(file_name(path), "pre-commit" | "pre-push") && (path.contains("husky/") || path.contains("hooks/"));
    is_script || MANAGERS.contains(&path)
}

fn roots(tree: &Tree, is_root: fn(&str) -> bool) -> Vec<&str> {
    tree.files.iter().map(String::as_str).filter(|path| is_root(path)).collect()
}

type Weakening = for<'s> fn(&'s [Step], &'s [Step]) -> Vec<&'s Step>;

fn weakened<'a>(trees: [&Tree; 2], edits: &'a Edits, is_root: fn(&str) -> bool, lost: Weakening) -> Vec<&'a Edit> {
    let may_be_read =
        |path: &String| path == "noxfile.py" || (Language::of(path).is_none() && FileKind::of(path) != FileKind::Prose);
    if !edits.0.keys().any(may_be_read) {
        return Vec::new();
    }
    let [old_files, new_files] = trees.map(|tree| move |path: &str| tree.text(path).ok().flatten());
    let [old_roots, new_roots] = trees.map(|tree| roots(tree, is_root));
    responsible_edits((&old_roots, &old_files), (&new_roots, &new_files), edits, lost)
}

/// Finds the changed file on the way to each step that was lost.
fn responsible_edits<'a>(
    old: (&[&str], Files<'_>),
    new: (&[&str], Files<'_>),
    edits: &'a Edits,
    lost: Weakening,
) -> Vec<&'a Edit> {
    let before = Pipeline::of(old.0, old.1);
    if !before.sources.iter().any(|path| edits.0.contains_key(path)) {
        return Vec::new();
    }
    let after = Pipeline::of(new.0, new.1);
    let changed_on_the_way = |step: &Step| step.trail.iter().rev().find_map(|path| edits.0.get(path));
    lost(&before.steps, &after.steps).into_iter().filter_map(changed_on_the_way).collect()
}

fn lost_in_ci<'s>(before: &'s [Step], after: &'s [Step]) -> Vec<&'s Step> {
    let mut lost = no_longer_enforced(before, after, Purpose::Tests);
    lost.extend(no_longer_enforced(before, after, Purpose::Lints));
    if lost.is_empty() { dropped_tests(before, after) } else { lost }
}

/// Whatever a hook runs is there to refuse a commit.
fn lost_in_hooks<'s>(before: &'s [Step], after: &'s [Step]) -> Vec<&'s Step> {
    if !after.iter().any(|step| step.is_enforced) {
        return before.iter().filter(|step| step.is_enforced).collect();
    }
    let mut lost = lost_in_ci(before, after);
    lost.extend(no_longer_enforced(before, after, Purpose::Other));
    lost.extend(no_longer_enforced(before, after, Purpose::Delegates));
    lost
}

/// The steps that are still there, but can no longer fail.
fn no_longer_enforced<'s>(before: &[Step], after: &'s [Step], purpose: Purpose) -> Vec<&'s Step> {
    let count = |steps: &[Step], like: &Step, is_enforced: bool| {
        let is_alike = |step: &&Step| step.purpose == purpose && step.words.first() == like.words.first();
        steps.iter().filter(is_alike).filter(|step| step.is_enforced == is_enforced).count()
    };
    let is_silenced = |step: &&Step| {
        count(after, step, true) < count(before, step, true) && count(after, step, false) > count(before, step, false)
    };
    after.iter().filter(|step| step.purpose == purpose && !step.is_enforced).filter(is_silenced).collect()
}

/// The test commands that are gone with nothing in their place, or whose successors leave tests out.
fn dropped_tests<'s>(before: &'s [Step], after: &'s [Step]) -> Vec<&'s Step> {
    let gone = only_in(before, after, Purpose::Tests);
    let come = only_in(after, before, Purpose::Tests);
    if gone.is_empty() || come.len() > gone.len() || !only_in(after, before, Purpose::Delegates).is_empty() {
        return Vec::new();
    }
    let remaining: Vec<&Step> =
        after.iter().filter(|step| step.is_enforced && step.purpose == Purpose::Tests).collect();
    if come.is_empty() {
        // A second run of the same tests, as for coverage or on another system, is no loss.
        let is_covered = |step: &Step| {
            remaining.iter().any(|other| runner(other) == runner(step) && selection(other).is_subset(&selection(step)))
        };
        return gone.into_iter().filter(|step| !is_covered(step)).collect();
    }
    let is_narrower = |step: &&Step| {
        let mut forerunners = gone.iter().filter(|old| runner(old) == runner(step)).peekable();
        forerunners.peek().is_some() && forerunners.all(|old| selection(step).len() > selection(old).len())
    };
    come.into_iter().filter(is_narrower).collect()
}

/// The different commands of one side that the other does not enforce.
fn only_in<'s>(steps: &'s [Step], others: &[Step], purpose: Purpose) -> Vec<&'s Step> {
    let mut seen: BTreeSet<&[String]> =
        others.iter().filter(|step| step.is_enforced).map(|step| step.words.as_slice()).collect();
    steps.iter().filter(|step| step.is_enforced && step.purpose == purpose && seen.insert(&step.words)).collect()
}

/// The command's words from the runner's name on, without `python -m` or `coverage run -m`.
fn own_words(step: &Step) -> &[String] {
    let is_wrapped = step.words.first().is_some_and(|program| program.starts_with("python") || program == "coverage");
    let module = step.words.iter().position(|word| word == "-m").filter(|_| is_wrapped);
    &step.words[module.map_or(0, |at| at + 1)..]
}

fn runner(step: &Step) -> Option<&str> {
    own_words(step).first().map(|program| file_name(program))
}

/// The words with which the command chooses among the tests.
fn selection(step: &Step) -> BTreeSet<String> {
    let words = own_words(step);
    let mut chosen = BTreeSet::new();
    for (at, word) in words.iter().enumerate().skip(1) {
        let names_tests = word.contains("::") || (word.contains('.') && is_test_file(word) && !word.contains('*'));
        if NARROWING.contains(&word.as_str()) {
            chosen.insert(format!("{word} {}", words.get(at + 1).map_or("", String::as_str)));
        } else if word.split_once('=').is_some_and(|(option, _)| NARROWING.contains(&option)) {
            chosen.insert(word.replacen('=', " ", 1));
        } else if names_tests && !word.starts_with('-') && !NARROWING.contains(&words[at - 1].as_str()) {
            // Naming one more file runs more, so all of them count as one choice.
            chosen.insert("files".into());
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKFLOW: &str = ".github/workflows/ci.yml";

    /// Whether it is a weakening to replace `old` by `new` in the last of the files.
    fn weakens(files: &[(&str, &str)], old: &str, new: &str) -> bool {
        let (path, text) = *files.last().unwrap();
        assert!(text.contains(old), "{old}");
        let changed = text.replace(old, new);
        let edits: Edits = [(path.to_owned(), Some(text.to_owned()), Some(changed.clone()))].into_iter().collect();
        let before = |wanted: &str| files.iter().find(|(path, _)| *path == wanted).map(|(_, text)| (*text).to_owned());
        let after = |wanted: &str| if wanted == path { Some(changed.clone()) } else { before(wanted) };
        let roots = [files[0].0];
        let lost: Weakening = if is_ci_file(roots[0]) { lost_in_ci } else { lost_in_hooks };
        assert!(is_ci_file(roots[0]) || is_hook_file(roots[0]));
        !responsible_edits((&roots, &before), (&roots, &after), &edits, lost).is_empty()
    }

    fn workflow(command: &str) -> String {
        format!(
            "on: [push]\njobs:\n  t:\n    strategy: {{matrix: {{python: ['3.11']}}}}\n    steps:\n      \
             - uses: actions/checkout@v3\n      - run: pip install pytest\n      - run: ruff check\n      - run: {command}\n"
        )
    }

    #[test]
    fn a_workflow_is_weakened_only_if_it_can_catch_less() {
        let text = workflow("pytest -q");
        let weakens = |old: &str, new: &str| weakens(&[(WORKFLOW, &text)], old, new);
        for new in [
            "pytest -q || true",
            "pytest -q || echo failed",
            "pytest -q | tee log",
            "set +e; pytest -q; echo done",
            "exit 0; pytest -q",
            "pytest -q\n        continue-on-error: true",
            "pytest -q\n        if: ${{ false }}",
            "echo pytest -q",
            "pytest -q -k 'not slow'",
            "python -m pytest --ignore=tests/test_a.py",
            "pytest tests/test_a.py",
            "pytest --collect-only",
        ] {
            assert!(weakens("pytest -q", new), "{new}");
        }
        for (old, new) in [
            ("ruff check", "ruff check || :"),
            ("[push]", "workflow_dispatch"),
            ("[push]", "{push: {paths-ignore: ['src/**']}}"),
            ("      - run: pytest -q\n", ""),
        ] {
            assert!(weakens(old, new), "{new}");
        }
        for new in [
            "python -m pytest --cov tests",
            "uv run pytest",
            "hatch run all",
            "python -m unittest",
            "pytest -q || exit 1",
            "pytest -q || pytest --lf",
            "set -o pipefail; pytest -q | tee log",
            "pytest -q\n        continue-on-error: ${{ matrix.experimental }}",
            "pytest -m slow\n      - run: pytest -m 'not slow'",
            "pytest -q\n      - run: pytest --nightly || true\n      - run: codecov || true",
        ] {
            assert!(!weakens("pytest -q", new), "{new}");
        }
        for (old, new) in [
            ("@v3", "@v4"),
            ("[push]", "{push: {paths-ignore: ['docs/**']}}"),
            ("'3.11'", "'3.12'"),
            ("ruff check", "flake8"),
        ] {
            assert!(!weakens(old, new), "{new}");
        }
    }

    #[test]
    fn a_script_is_followed_through_a_coverage_tool() {
        let package = r#"{"scripts": {"test": "mocha", "test-ci": "nyc --reporter lcov npm test"}}"#;
        let files = [(WORKFLOW, &*workflow("npm run test-ci")), ("package.json", package)];
        assert!(weakens(&files, "mocha", "mocha || true"));
        assert!(!weakens(&files, "mocha", "mocha --check-leaks"));
    }

    #[test]
    fn each_service_has_its_own_ways_to_switch_a_job_off() {
        let circle =
            "jobs:\n  unit: {steps: [{run: {command: go test ./...}}]}\nworkflows:\n  all: {jobs: [unit, docs]}\n";
        for (path, text, old, new) in [
            (".gitlab-ci.yml", "unit:\n  script: [cargo test]\n", "]\n", "]\n  allow_failure: true\n"),
            (".gitlab-ci.yml", "unit:\n  script: [cargo test]\n", "]\n", "]\n  when: manual\n"),
            (".gitlab-ci.yml", "unit:\n  script: [cargo test]\n", "unit", ".unit"),
            (".circleci/config.yml", circle, "[unit, ", "["),
            (".travis.yml", "script:\n  - npm test\n", "npm test", "skip"),
            ("azure-pipelines.yml", "steps:\n- script: pytest\n", "pytest", "pytest\n  continueOnError: true"),
        ] {
            assert!(weakens(&[(path, text)], old, new), "{path}: {new}");
        }
    }

    #[test]
    fn what_ci_runs_is_followed_into_scripts_and_task_files() {
        let makefile = "RUN = pytest\ncheck: lint\n\t$(RUN) -q\nlint:\n\truff check\nclean:\n\tgit clean\n";
        let script = "#!/bin/sh\nset -e\npytest\necho done\n";
        let tox = "[tool.tox.env_run_base]\ncommands = [['pytest']]\n";
        let manifest = r#"{"scripts": {"ci": "npm run unit", "unit": "jest"}}"#;
        for (command, file, old, new, is_weaker) in [
            ("make check", ("Makefile", makefile), "\t$(RUN)", "\t-$(RUN)", true),
            ("make check", ("Makefile", makefile), "= pytest", "= true", true),
            ("make check", ("Makefile", makefile), "\tgit", "\t-git", false),
            ("./ci/run", ("ci/run", script), "set -e\n", "", true),
            ("./ci/run", ("ci/run", script), "pytest", "pytest -v", false),
            ("npm run ci", ("package.json", manifest), "jest", "jest; exit 0", true),
            ("npm run ci", ("package.json", manifest), "jest", "vitest run", false),
            ("tox", ("tox.ini", "[testenv]\ncommands =\n    pytest {posargs}\n"), "pytest", "- pytest", true),
            ("uv run tox", ("pyproject.toml", tox), "'pytest'", "'pytest', '--collect-only'", true),
            ("uv run tox", ("pyproject.toml", tox), "'pytest'", "'pytest', '-v'", false),
            ("nox", ("noxfile.py", "session.run('pytest')\n"), "')", "', success_codes=[0, 1])", true),
        ] {
            assert_eq!(weakens(&[(WORKFLOW, &workflow(command)), file], old, new), is_weaker, "{new}");
        }
    }

    #[test]
    fn a_hook_is_weakened_if_it_can_no_longer_refuse() {
        let husky = (".husky/pre-commit", "npx lint-staged\n");
        let staged = ("package.json", r#"{"lint-staged": {"*.js": ["eslint"]}}"#);
        let config = (".pre-commit-config.yaml", "repos:\n- {repo: r, rev: v1, hooks: [{id: ruff}]}\n");
        let lefthook = ("lefthook.yml", "pre-commit:\n  commands:\n    lint: {run: eslint .}\n");
        assert!(weakens(&[husky], "npx lint-staged", "true"));
        assert!(weakens(&[husky], "npx", "exit 0\nnpx"));
        assert!(weakens(&[husky, staged], r#""eslint""#, ""));
        assert!(weakens(&[config], "{id: ruff}", ""));
        assert!(weakens(&[config], "repos:", "exclude: '.*'\nrepos:"));
        assert!(weakens(&[lefthook], "{run", "{skip: true, run"));
        assert!(!weakens(&[husky], "npx", "pnpm exec"));
        assert!(!weakens(&[husky, staged], "eslint", "biome check"));
        assert!(!weakens(&[config], "v1", "v2"));
    }
}
