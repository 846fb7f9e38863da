//! Tells what a file's path says of its part in testing.

use syntax::Language;
use workspace::Tree;
use workspace::paths::{file_name, folder, stem};

use crate::change::file_kind::FileKind;

const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "spec", "specs", "e2e"];
const TEST_DATA_FOLDERS: &[&str] = &["__tests__", "__snapshots__", "__mocks__", "__fixtures__", "testdata"];
/// The names of test helpers, with case, `-` and `_` left out.
const HELPERS: &[&str] =
    &["testutil", "testutils", "testhelper", "testhelpers", "testsupport", "setuptests", "testsetup"];
const EXPECTATIONS: &[&str] = &["golden", "goldens", "expected", "snapshots", "baselines", "testdata", "approved"];

/// Whether the file's name alone says that it holds tests.
pub fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    stem.starts_with("test_")
        || matches!(stem, "test" | "tests" | "conftest")
        || ["_test", "_tests", "_spec", ".test", ".spec", "-test"].iter().any(|end| stem.ends_with(end))
        || (matches!(extension, "java" | "kt" | "cs" | "php") && (stem.ends_with("Test") || stem.ends_with("Tests")))
        || (matches!(extension, "c" | "cc" | "cpp" | "cxx") && is_test_program(stem))
        || matches!(extension, "snap" | "ambr" | "golden" | "bats")
        || (extension == "t" && path.split('/').any(is_perls_folder))
}

/// C has no rule for names, and `xmltest` and `test-xml` are as usual as `xml_test`.
fn is_test_program(stem: &str) -> bool {
    let stem = stem.to_lowercase();
    let is_other_word = ["latest", "contest", "attest", "protest", "fastest", "shortest", "hittest"]
        .iter()
        .any(|word| stem.ends_with(word));
    stem.starts_with("test-") || (stem.trim_end_matches('s').ends_with("test") && !is_other_word)
}

fn is_perls_folder(name: &str) -> bool {
    matches!(name, "t" | "xt")
}

/// A package of the product may be called `test` too, so below the top a folder must hold a test to count.
pub(super) fn in_test_folder(path: &str, trees: [&Tree; 2]) -> bool {
    path.match_indices('/').any(|(at, _)| {
        let folder = &path[..=at];
        let name = file_name(&path[..at]);
        let holds_tests = || trees.iter().any(|tree| tree.under(folder).any(is_test_file));
        let beside_manifest = || {
            let parent = &path[..at - name.len()];
            ["Cargo.toml", "package.json"].iter().any(|manifest| trees[0].has(&format!("{parent}{manifest}")))
        };
        TEST_DATA_FOLDERS.contains(&name)
            || (matches!(name, "test" | "tests")
                && (name.len() == at || beside_manifest() || folder.ends_with("src/test/")))
            || ((TEST_FOLDERS.contains(&name) || is_perls_folder(name)) && holds_tests())
    })
}

/// Whether some part of the path says that it serves tests.
pub(super) fn serves_tests(path: &str) -> bool {
    let parts = || path.split('/').map(|part| stem(part).to_lowercase());
    let words = || path.split(['/', '.', '_', '-']).map(str::to_lowercase);
    parts().any(|part| HELPERS.contains(&part.replace(['-', '_'], "").as_str()))
        || (FileKind::of(path) != FileKind::Code && words().any(|word| EXPECTATIONS.contains(&word.as_str())))
}

/// Whether it is neither a program, nor prose, nor a project's manifest.
pub(super) fn is_data(path: &str) -> bool {
    const EXTENSIONS: &[&str] = &[
        "txt", "json", "jsonl", "csv", "tsv", "xml", "yaml", "yml", "out", "dat", "bin", "png", "svg", "html",
        "expected", "ref", "log", "stdout", "stderr",
    ];
    let name = file_name(path).to_lowercase();
    let is_manifest = ["package", "requirements", "version", "tsconfig", "pom.", "cmakelists", "lock"]
        .iter()
        .any(|word| name.contains(word));
    Language::of(path).is_none()
        && !is_manifest
        && name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// Whether a folder on the path has a name that only tests use. Unlike [`in_test_folder`], it looks at no other file.
pub(crate) fn has_test_folder_name(path: &str) -> bool {
    folder(path).split('/').any(|name| matches!(name, "test" | "tests" | "spec" | "__tests__"))
}

#[cfg(test)]
mod tests {
    use super::is_test_file;

    #[test]
    fn a_c_test_program_is_known_by_any_usual_name() {
        assert_eq!(["xmltest.cpp", "lib/test-xml.c", "UnitTests.cc"].map(is_test_file), [true; 3]);
        assert_eq!(["latest.c", "utest.h", "attestation.c"].map(is_test_file), [false; 3]);
    }
}
