//! Tells what a command is for, as far as its words say.

use workspace::paths::file_name;

use crate::check::steps::RUNNER_WORDS;

const MORE_RUNNERS: &[&str] = &[
    "py.test",
    "nosetests",
    "mocha",
    "ava",
    "tap",
    "bats",
    "rspec",
    "phpunit",
    "tarpaulin",
    "llvm-cov",
    "gotestsum",
    "tape",
    "jasmine",
    "uvu",
    "prove",
    "pest",
    "nose2",
    "doctest",
];
const LINTERS: &[&str] = &[
    "ruff",
    "flake8",
    "pylint",
    "black",
    "mypy",
    "pyright",
    "eslint",
    "tsc",
    "prettier",
    "biome",
    "clippy",
    "fmt",
    "vet",
    "golangci-lint",
    "pre-commit",
    "lint",
    "shellcheck",
];
/// Programs that run what the project defines, which may be its tests under any name.
const TASK_RUNNERS: &[&str] = &[
    "make", "just", "tox", "nox", "hatch", "poe", "invoke", "inv", "task", "rake", "mise", "turbo", "nx", "npm",
    "pnpm", "yarn", "bun", "nix", "bazel", "gradle", "gradlew", "mvn", "mvnw", "pixi", "docker", "composer",
];
const INSTALLS: &[&str] = &["install", "add", "ci", "sync", "--version"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Tests,
    Lints,
    /// The command runs something that cannot be followed.
    Delegates,
    Other,
}

pub(super) fn purpose_of(words: &[String]) -> Purpose {
    let names: Vec<&str> = words.iter().map(|word| file_name(word)).collect();
    let Some((program, arguments)) = names.split_first() else { return Purpose::Other };
    let has = |known: &[&str]| names.iter().any(|name| known.contains(name));
    let runs_tasks = TASK_RUNNERS.contains(program);
    let has_a_test_command = runs_tasks
        || matches!(
            *program,
            "cargo"
                | "cross"
                | "go"
                | "dotnet"
                | "swift"
                | "mix"
                | "deno"
                | "python"
                | "python3"
                | "meson"
                | "zig"
                | "django-admin"
        );
    let is_test_program = words[0].contains('/') && program.contains("test");
    if has_a_test_command && arguments.iter().any(|word| word.starts_with("test") || word.ends_with(":test")) {
        Purpose::Tests
    } else if arguments.iter().take(3).any(|word| INSTALLS.contains(word)) {
        Purpose::Other
    } else if has(RUNNER_WORDS) || has(MORE_RUNNERS) || is_test_program {
        Purpose::Tests
    } else if has(LINTERS) {
        Purpose::Lints
    } else if runs_tasks || words[0].contains(['/', '$']) {
        Purpose::Delegates
    } else {
        Purpose::Other
    }
}
