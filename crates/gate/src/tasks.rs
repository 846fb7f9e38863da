//! The files in which a project names the tools that it runs.

/// Its CI, its task runner's file and its hooks.
pub(crate) const FILES: &[&str] = &[
    ".github/workflows/*",
    ".gitlab-ci.yml",
    ".circleci/*",
    ".travis.yml",
    ".ci/*",
    "Makefile",
    "justfile",
    "Justfile",
    ".pre-commit-config.yaml",
];
