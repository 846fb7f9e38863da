//! Writes cases as a pytest file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use protocol::text::words;

use super::probe::Cases;
use super::splice::with_imports;

const STANDARD: [&str; 3] = ["datetime", "decimal", "fractions"];

/// The file that the request names, or else a new one where the project's nearest tests are.
pub(super) fn path(request: &str, files: &[String], source: &str, function: &str) -> String {
    let is_test = |path: &&str| {
        Path::new(path).extension().is_some_and(|extension| extension == "py") && gate::is_test_file(path)
    };
    let shared = |path: &&str| path.split('/').zip(source.split('/')).take_while(|(one, other)| one == other).count();
    let tests = files.iter().map(String::as_str).filter(is_test).filter(|path| !path.ends_with("conftest.py"));
    let nearest = tests.min_by_key(|path| (std::cmp::Reverse(shared(path)), path.matches('/').count()));
    let beside = |name: &str| Path::new(nearest.unwrap_or(source)).with_file_name(name).display().to_string();
    if let Some(named) = paths(request).find(is_test) {
        let existing = files.iter().find(|path| Path::new(path).ends_with(named)).cloned();
        return existing.unwrap_or_else(|| if named.contains('/') { named.to_owned() } else { beside(named) });
    }
    let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
    let usual = beside(&format!("test_{}.py", stem.trim_matches('_')));
    if stem.starts_with("__") || files.contains(&usual) { beside(&format!("test_{function}.py")) } else { usual }
}

/// The words of a request that could be paths.
pub(super) fn paths(request: &str) -> impl Iterator<Item = &str> {
    let words = request.split(|character: char| character.is_whitespace() || "`'\"(),:;".contains(character));
    words.map(|word| word.trim_end_matches('.').trim_start_matches("./")).filter(|word| word.contains(['.', '/']))
}

/// The file `old` with more tests. Each set of cases comes after the name of its test.
pub(super) fn with_tests(old: &str, all: &[(String, Cases)]) -> String {
    let mut tests = Vec::new();
    for (name, cases) in all {
        let claims = cases.claims.iter().map(|claim| format!("    assert {claim}\n"));
        let refusals = cases.refusals.iter();
        let refusals = refusals.map(|(call, error)| format!("    with pytest.raises({error}):\n        {call}\n"));
        let bodies: [(_, String); 2] = [("", claims.collect()), ("_refuses", refusals.collect())];
        for (ending, body) in bodies.into_iter().filter(|(_, body)| !body.is_empty()) {
            let mut name = format!("test_{name}{ending}");
            while words(old).any(|word| word == name) {
                name += "_too";
            }
            tests.push(format!("def {name}():\n{body}"));
        }
    }
    let imports = imports(old, all);
    let tests = tests.join("\n\n");
    if old.trim().is_empty() {
        return format!("{imports}\n\n{tests}");
    }
    with_imports(format!("{}\n\n\n{tests}", old.trim_end()), &imports)
}

/// The imports that `old` lacks, in the usual three groups.
fn imports(old: &str, all: &[(String, Cases)]) -> String {
    let head = old.split("\ndef ").next().unwrap_or_default();
    let imported = |name: &str| {
        head.split("\nfrom ")
            .any(|import| import.split_once("import ").is_some_and(|(_, names)| words(names).any(|word| word == name)))
    };
    let mut modules: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (module, name) in all.iter().flat_map(|(_, cases)| &cases.imports).filter(|(_, name)| !imported(name)) {
        modules.entry(module).or_default().insert(name);
    }
    let group = |is_standard: bool| {
        let modules = modules.iter().filter(|(module, _)| STANDARD.contains(module) == is_standard);
        modules.fold(String::new(), |lines, (module, names)| {
            format!("{lines}from {module} import {}\n", names.iter().copied().collect::<Vec<_>>().join(", "))
        })
    };
    let pytest = if all.iter().all(|(_, cases)| cases.refusals.is_empty()) { "" } else { "import pytest\n" };
    let groups = [group(true), pytest.to_owned(), group(false)];
    groups.into_iter().filter(|group| !group.is_empty()).collect::<Vec<_>>().join("\n")
}
