//! What is built before a component's checks.

use serde_json::json;
use testkit::Project;

use super::{folders, touch, verify};
use crate::support::driver::{Driver, Ran};
use crate::support::tools::need;

#[test]
fn a_crate_is_built_before_the_python_that_loads_it() {
    need("cargo");
    let code = "#[no_mangle]\npub extern \"C\" fn add(a: i32, b: i32) -> i32 { a - b }\n";
    let binding =
        "import ctypes, glob\nadd = ctypes.CDLL(glob.glob('../native/target/debug/libnative.[sd][oy]*')[0]).add\n";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n__pycache__\n"),
        ("native/Cargo.toml", "[package]\nname = 'native'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']\n"),
        ("native/src/lib.rs", code),
        ("py/pyproject.toml", "[project]\nname = 'binding'\n"),
        ("py/binding.py", binding),
        ("py/test_binding.py", "from binding import add\ndef test_add():\n    assert add(2, 3) == 5\n"),
    ]);
    // The user's library is of the mended code. Were it loaded for the base or for the fault, neither would show.
    project.write("native/src/lib.rs", code.replace("a - b", "a + b"));
    project.sh("cd native && cargo build --offline");
    let witnesses = json!([{"test": "py/test_binding.py::test_add", "kind": "failed"}]);
    assert_eq!(verify(&project).ends(0, "proven").judgement()["witnesses"], witnesses);
    project.commit("Mend");
    project.write("native/src/lib.rs", code.replace("a - b", "a +"));
    verify(&project).ends(1, "rejected").says("expected expression");
}

#[test]
fn a_package_is_built_before_those_that_import_it_unless_its_build_never_worked() {
    need("npm");
    let manifest =
        |build: &str| json!({"name": "sums", "main": "dist/index.js", "scripts": {"build": build}}).to_string();
    let test = "require('node:test')('adds', () => require('node:assert').equal(require('../sums')(2, 3), 5))";
    let project = Project::new(&[
        (".gitignore", "dist\n"),
        ("sums/package.json", &manifest("mkdir -p dist && cp source.js dist/index.js")),
        ("sums/source.js", "module.exports = (a, b) => a + b\n"),
        ("shop/package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"sums": "file:../sums"}}"#),
        ("shop/shop.test.js", test),
    ]);
    project.sh("mkdir sums/dist && cp sums/source.js sums/dist/index.js");
    project.write("sums/source.js", "module.exports = (a, b) => a * b\n");
    project.verify(&["--no-coverage", "--no-lint"]).ends(1, "rejected").says("shop/shop.test.js::adds");
    project.write("sums/package.json", manifest("false"));
    project.commit("Lose the build");
    touch(&project, "shop/shop.test.js");
    project
        .verify(&["--no-coverage", "--no-lint"])
        .ends(0, "passed")
        .says("fails on the base, so the checks ran without");
}

#[test]
fn declared_builds_run_upstream_first_and_only_for_the_checks_that_need_them() {
    let settings = r#"
        [[components]]
        path = "a $(x) 'last'"
        depends_on = "first"
        prepare = "cp ../first/made made"
        checks = "grep good made && test ! -e ../other/made"
        [[components]]
        path = "first"
        prepare = "cp word made"
        [[components]]
        path = "other"
        prepare = "touch made"
        checks = "test -e made"
    "#;
    let files = [("devagent.toml", settings), ("a $(x) 'last'/x", ""), ("first/word", "bad\n"), ("other/x", "")];
    let project = Project::new(&files);
    project.write("first/word", "good\n");
    verify(&project).ends(0, "proven");
}

#[test]
fn in_the_example_a_feature_of_the_crate_is_proven_through_its_binding() {
    need("cargo");
    need("npm");
    let project = Project::unborn(&[]);
    project.sh(&format!("cp -r '{}/../../examples/subflakes/.' .", env!("CARGO_MANIFEST_DIR")));
    project.commit("Start");
    let append = |path: &str, text: &str| project.write(path, project.read(path) + text);
    let export = "#[no_mangle]\nunsafe extern \"C\" fn hello_bye(name: *const c_char) -> *mut c_char {\n    \
                  answer(|name| format!(\"Bye, {name}!\"), name)\n}\n";
    append("hello-rs/src/ffi.rs", export);
    append("hello-py/hello.py", "def bye(name):\n    return _call('hello_bye', name)\n");
    append("hello-py/tests/test_hello.py", "def test_bye():\n    assert hello.bye('Ada') == 'Bye, Ada!'\n");
    // The binding looks for the library in `target`, wherever the user has Cargo put things.
    let mut command = project.command(&["verify", "--json", "--no-coverage", "--no-lint"]);
    let ran = Ran::of(command.env("CARGO_TARGET_DIR", "/tmp/elsewhere")).ends(0, "proven");
    assert_eq!(folders(&ran), ["hello-rs", "hello-py", "hello-wasm", "hello-web"]);
    assert_eq!(ran.judgement()["witnesses"][0]["test"], "hello-py/tests/test_hello.py::test_bye");
}

/// An extension module with one constant, written against Python's C interface so that it needs no crate.
const EXTENSION: &str = r#"
extern "C" {
    fn PyModule_Create2(definition: *mut usize, version: i32) -> usize;
    fn PyModule_AddIntConstant(module: usize, name: *const u8, value: i64) -> i32;
}
#[cfg(feature = "python")]
#[no_mangle]
unsafe extern "C" fn PyInit__native() -> usize {
    let definition = Box::leak(Box::new([0; 13]));
    (definition[0], definition[5], definition[7]) = (1, b"_native\0".as_ptr() as usize, usize::MAX);
    let module = PyModule_Create2(definition.as_mut_ptr(), 3);
    PyModule_AddIntConstant(module, b"DAY\0".as_ptr(), 23);
    module
}
"#;

#[test]
fn a_maturin_project_is_tested_with_the_extension_of_each_tree() {
    need("cargo");
    let pyproject = "[build-system]\nbuild-backend = 'maturin'\n[tool.maturin]\nbindings = 'pyo3'\n\
                     python-source = 'python'\nmodule-name = 'clock._native'\nfeatures = ['python']\n";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n*.so\n__pycache__\n"),
        ("pyproject.toml", pyproject),
        ("Cargo.toml", "[package]\nname = 'clock'\nedition = '2021'\n[features]\npython = []\n"),
        ("src/lib.rs", EXTENSION),
        ("python/clock/__init__.py", "from ._native import DAY\n"),
        ("tests/test_day.py", "import clock\ndef test_day():\n    assert clock.DAY == 24\n"),
    ]);
    project.write("python/clock/_native.abi3.so", "what the user built long ago");
    project.write("src/lib.rs", EXTENSION.replace("23", "24"));
    let witnesses = json!([{"test": "tests/test_day.py::test_day", "kind": "failed"}]);
    assert_eq!(project.verify(&["--no-coverage", "--no-lint"]).ends(0, "proven").judgement()["witnesses"], witnesses);
}
