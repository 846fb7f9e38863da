//! Paths from the top of the repository, as text. A folder has no `/` at its end.

pub(crate) const ROOT: &str = ".";

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(ROOT, |(folder, _)| folder)
}

/// The path itself, then each folder above it.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (*path != ROOT).then(|| parent(path)))
}

pub(crate) fn prefix(folder: &str) -> String {
    if folder == ROOT { String::new() } else { format!("{folder}/") }
}

pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    folder == ROOT || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where a manifest's relative path leads. `None` if that is outside the repository.
pub(crate) fn join(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(if parts.is_empty() { ROOT.to_owned() } else { parts.join("/") })
}

/// Whether the path lies among installed packages, where nothing is the project's own.
pub(crate) fn is_installed(path: &str) -> bool {
    const NAMES: &[&str] = &["node_modules", "bower_components", "site-packages", ".venv", ".yarn", ".direnv"];
    path.split('/').any(|folder| NAMES.contains(&folder))
}

/// Whether a manifest there is most likely a test's input, an example or a copy of somebody else's code.
pub(crate) fn is_sample(path: &str) -> bool {
    const NAMES: &str = "test tests testdata test-data test_data fixture fixtures example examples sample samples \
                         doc docs template templates vendor vendored third_party third-party";
    path.split('/').any(|folder| {
        let folder = folder.trim_matches('_');
        NAMES.split(' ').any(|name| name == folder) || folder.ends_with("fixtures") || folder.contains("{{")
    })
}
