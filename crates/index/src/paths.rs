//! Tells what a file's path says of it. Paths are relative to the root, with `/` between their parts.

use syntax::Language;

/// Gives what follows the last `/`.
pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Gives what stands before the last `/`: empty for a file at the top.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The name up to its last dot.
pub fn stem(path: &str) -> &str {
    name(path).rsplit_once('.').map_or(name(path), |(stem, _)| stem)
}

/// Joins two paths and works out `.` and `..`. Gives `None` if the result is outside the root.
pub fn join(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// The folders that hold the path, from its own to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder(path)), |inner| (!inner.is_empty()).then(|| folder(inner)))
}

/// Whether the path's last parts are `end`.
pub fn ends_with(path: &str, end: &str) -> bool {
    path.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed_word| listed_word == word)
}

/// The stem of the file that a test is named after: `cart` for `test_cart.py`. Empty for a name such as `tests.py`.
pub fn subject(path: &str) -> Option<&str> {
    let stem = stem(path);
    let ends: &[&str] = match Language::of(path) {
        Some(Language::Java) => &["Test", "Tests"],
        _ => &["_test", "_tests", "_unittest", "_spec", ".test", ".spec", "-test", ".test-d"],
    };
    let subject = stem.strip_prefix("test_").or_else(|| ends.iter().find_map(|end| stem.strip_suffix(end)));
    subject.or(matches!(stem, "test" | "tests").then_some(""))
}

/// Tests, and what lies among them. A package of the product may be called `test` too, unless it is at the top.
pub fn is_test(path: &str) -> bool {
    subject(path).is_some()
        || name(path) == "conftest.py"
        || folder(path).split('/').any(|part| listed("tests __tests__ __mocks__ testdata e2e", part))
        || ["test/", "testing/", "spec/"].iter().any(|top| path.starts_with(top))
        || path.contains("src/test/")
        || (path.contains("/test/") && Language::of(path) != Some(Language::Python))
}

/// Code, also in a language that is not parsed.
pub fn is_program(path: &str) -> bool {
    const OTHERS: &str = "rb php kt kts scala swift cs fs dart lua pl pm ex exs erl hs ml clj jl zig nim m mm cu pyx \
                          vue svelte astro";
    Language::of(path).is_some() || name(path).rsplit_once('.').is_some_and(|(_, extension)| listed(OTHERS, extension))
}

/// Code that is not the product itself.
pub fn is_auxiliary(path: &str) -> bool {
    const FOLDERS: &str =
        "doc docs example examples samples bench benches benchmarks vendor _vendor vendored third_party node_modules";
    // Java's packages are often under `com/example`.
    let above_packages = folder(path).split('/').take_while(|part| *part != "java");
    above_packages.into_iter().any(|part| listed(FOLDERS, part))
}

pub fn is_minified(path: &str) -> bool {
    [".min.js", ".min.css", ".min.mjs", ".js.map", ".css.map"].iter().any(|end| path.ends_with(end))
}

pub fn is_generated(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum", "_pb2.py", ".pb.go"].iter().any(|end| path.ends_with(end))
}
