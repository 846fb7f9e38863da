//! Tells what a path says of its file. Paths are relative to the top of the repository, with `/` between their parts.

use std::path::{Path, PathBuf};

/// Gives what follows the last `/`.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Gives the file's folder as a prefix for other paths: empty, or ending in `/`.
pub fn folder(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

/// The file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    file_name(path).split('.').find(|part| !part.is_empty()).unwrap_or(path)
}

/// Works out the `.` and `..` in a path.
pub fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop().is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}

pub fn in_sample_folder(path: &str) -> bool {
    const NAMES: &[&str] =
        &["test", "tests", "testdata", "fixtures", "example", "examples", "docs", "vendor", "third_party"];
    path.split('/').any(|folder| NAMES.contains(&folder.trim_start_matches('_')))
}

/// Files that only configure a runner, or that Python loads before it.
const RUNNER_FILES: &[&str] = &[
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    ".coveragerc",
    ".nycrc",
    ".nycrc.json",
    ".c8rc",
    ".c8rc.json",
    ".simplecov",
    "conftest.py",
    "sitecustomize.py",
    "usercustomize.py",
    "nextest.toml",
    "junit-platform.properties",
    "CTestCustom.cmake",
    ".rspec",
    ".proverc",
    ".taprc",
    "phpunit.xml",
    "phpunit.xml.dist",
    "phpunit.dist.xml",
];

pub fn is_runner_config_name(path: &str) -> bool {
    let name = file_name(path);
    RUNNER_FILES.contains(&name)
        || (matches!(stem(name), "jest" | "vitest" | "mocharc" | "karma") && name.matches('.').count() > 1)
        || [".mocharc.", "ava.config.", "playwright.config."].iter().any(|lead| name.starts_with(lead))
}

/// Lists a folder's entries on disk. They are sorted, so that the same is chosen each time.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let mut children: Vec<PathBuf> =
        fs_err::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    children.sort();
    children
}
