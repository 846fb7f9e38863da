use components::Source;

use crate::check;

pub const CARGO: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        "[workspace]\nmembers = ['crates/*', 'examples/demo']\nexclude = ['crates/old', 'crates/shim']\n\
         [workspace.dependencies]\nbase = { path = 'crates/base', package = 'my-base' }\n\
         [patch.crates-io]\nshim = { path = 'crates/shim' }\n",
    ),
    ("crates/base/Cargo.toml", "[package]\nname = 'my-base'\n[dependencies]\nshim = '1'\napp = '1'\n"),
    ("crates/app/Cargo.toml", "[package]\nname = 'app'\n[dependencies]\nbase.workspace = true\n"),
    ("crates/old/Cargo.toml", "[package]\nname = 'old'\n"),
    ("crates/shim/Cargo.toml", "[package]\nname = 'shim'\n"),
    ("crates/app/tests/fixtures/x/Cargo.toml", "[package"),
    (
        "examples/demo/Cargo.toml",
        "[package]\nname = 'demo'\n[target.'cfg(unix)'.dev-dependencies]\n\
         other = { path = '../../crates/app', package = 'app' }\n",
    ),
    ("examples/unlisted/Cargo.toml", "[package]\nname = 'unlisted'\n"),
];

#[test]
fn cargo_follows_paths_through_the_workspace_and_never_bare_names() {
    let expected =
        ["app@crates/app: my-base", "my-base@crates/base: shim", "shim@crates/shim", "demo@examples/demo: app"];
    check(CARGO, &expected);
}

pub const PYTHON: &[(&str, &str)] = &[
    ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n"),
    ("libs/a/pyproject.toml", "[project]\nname = 'Lib_A'\ndependencies = ['requests']\n"),
    (
        "libs/b/pyproject.toml",
        "[project]\nname = 'b'\ndependencies = ['lib.a[x]>=1; os_name==\"posix\"']\n\
         [tool.uv.sources]\nlib-a = { workspace = true }\nother = [{ path = '../../old' }]\n",
    ),
    ("old/setup.py", "from setuptools import setup\nsetup(\n  name='legacy',\n  install_requires=['x[y]', 'lib-a'])\n"),
    ("cfg/setup.cfg", "[metadata]\nname = conf\n[options]\ninstall_requires =\n  six\n  legacy>1\n"),
    (
        "poet/pyproject.toml",
        "[tool.poetry]\nname = 'poet'\n[tool.poetry.group.dev.dependencies]\nx = { path = '../cfg' }\n",
    ),
    (
        "service/requirements/dev.txt",
        "# -e ../old\n-r base.txt\n-e ../poet[all]\nz @ file:../libs/b\n-e git+https://h.test/x\n",
    ),
    ("service/main.py", ""),
    (
        "libs/c/pyproject.toml",
        "[project]\nname = 'c'\n[tool.hatch.metadata.hooks.any]\ndependencies = ['poet=={{ version }}']\n\
         [tool.uv.sources]\nb = { workspace = true }\n",
    ),
    ("libs/a/scripts/requirements.txt", "six\n"),
    ("libs/a/scripts/tool.py", ""),
    ("libs/a/pkg/__init__.py", ""),
    ("libs/a/pkg/setup.py", "def setup(): pass\n"),
];

#[test]
fn python_follows_uv_poetry_setuptools_and_requirements() {
    let expected = [
        "conf@cfg: legacy",
        "Lib_A@libs/a",
        "b@libs/b: Lib_A legacy",
        "c@libs/c: b poet",
        "legacy@old: Lib_A",
        "poet@poet: conf",
        "service@service: b poet",
    ];
    check(PYTHON, &expected);
}

#[test]
fn a_binding_depends_on_its_crate_or_is_one_component_with_it() {
    let files = [
        ("native/Cargo.toml", "[package]\nname = 'my-native'\n[lib]\ncrate-type = ['cdylib']\n"),
        ("a/pyproject.toml", "[project]\nname = 'a'\n[tool.maturin]\nmanifest-path = '../native/Cargo.toml'\n"),
        ("b/setup.py", "setup(name='b', rust_extensions=[RustExtension('b._b', '../native/Cargo.toml')])"),
        (
            "c/pyproject.toml",
            "[project]\nname = 'c'\n[[tool.setuptools-rust.ext-modules]]\npath = '../native/Cargo.toml'",
        ),
        ("d/pyproject.toml", "[project]\nname = 'd'\n"),
        ("d/Cargo.toml", "[package]\nname = 'd-rs'\n[dependencies]\nn = { path = '../native' }\n"),
        ("d/src/lib.rs", ""),
    ];
    let expected = ["a@a: my-native", "b@b: my-native", "c@c: my-native", "d@d: my-native", "my-native@native"];
    let graph = check(&files, &expected);
    let both = graph.named("d").unwrap();
    assert_eq!((&*both.languages, &*both.found_by), (&["rust", "python"][..], &[Source::Python, Source::Cargo][..]));
    assert_eq!(graph.named("my-native").unwrap().library.as_deref(), Some("my_native"));
}

pub const NODE: &[(&str, &str)] = &[
    ("package.json", r#"{"name": "all", "workspaces": {"packages": ["./packages/*/", "!packages/old"]}}"#),
    ("packages/ui/package.json", r#"{"name": "@x/ui", "dependencies": {"alone": "1"}}"#),
    ("packages/ui/index.ts", ""),
    ("packages/ui/esm/package.json", r#"{"type": "module"}"#),
    ("packages/ui/node_modules/y/package.json", r#"{"name": "y"}"#),
    ("packages/docs/package.json", r#"{"name": "site", "devDependencies": {"@x/ui": "^1"}}"#),
    ("packages/old/package.json", r#"{"name": "old"}"#),
    ("alone/package.json", r#"{"name": "alone", "dependencies": {"s": "file:../packages/docs", "@x/ui": "1"}}"#),
];

#[test]
fn a_package_name_means_a_sibling_only_within_a_workspace() {
    let graph = check(NODE, &["alone@alone: site", "site@packages/docs: @x/ui", "@x/ui@packages/ui"]);
    assert_eq!(graph.named("@x/ui").unwrap().language, Some("typescript"));
    let pnpm = [
        ("package.json", r#"{"name": "all"}"#),
        ("pnpm-workspace.yaml", "packages:\n  # all of them\n  - 'apps/**'\n  - \"!**/test/**\"\n"),
        ("apps/a/package.json", r#"{"name": "a", "dependencies": {"alias": "workspace:@x/b@*"}}"#),
        ("apps/deep/b/package.json", r#"{"name": "@x/b"}"#),
        ("apps/a/test/c/package.json", r#"{"name": "c"}"#),
    ];
    check(&pnpm, &["a@apps/a: @x/b", "@x/b@apps/deep/b"]);
}

pub const GO: &[(&str, &str)] = &[
    ("go.work", "go 1.22\nuse (\n\t./api // the server\n\t\"./lib\"\n)\n"),
    ("api/go.mod", "module x.test/api\nrequire (\n\tx.test/lib/v2 v2.0.0\n\tx.test/tool v1.0.0 // indirect\n)\n"),
    ("lib/go.mod", "module x.test/lib/v2\n"),
    ("tool/go.mod", "module x.test/tool\nrequire x.test/api v1.0.0\nreplace x.test/lib/v2 v2.0.0 => ../lib\n"),
];

#[test]
fn a_go_module_is_local_by_the_workspace_or_a_replacement() {
    check(GO, &["api@api: lib", "lib@lib", "tool@tool: lib"]);
}

pub const MAVEN: &[(&str, &str)] = &[
    (
        "pom.xml",
        "<?xml version='1.0'?>\n<project><groupId>g</groupId><artifactId>top</artifactId>\n\
         <modules><module>api</module><module>web</module><module>log</module></modules>\n\
         <dependencyManagement><dependencies><dependency><groupId>g</groupId><artifactId>web</artifactId></dependency>\
         </dependencies></dependencyManagement>\n\
         <dependencies><dependency><groupId>g</groupId><artifactId>log</artifactId></dependency></dependencies></project>",
    ),
    (
        "api/pom.xml",
        "<project><parent><groupId>g</groupId><artifactId>top</artifactId></parent><artifactId>api</artifactId>\
         <dependencies><dependency><groupId>other</groupId><artifactId>web</artifactId></dependency></dependencies></project>",
    ),
    (
        "web/pom.xml",
        "<project><groupId>g</groupId><artifactId>web</artifactId><dependencies><!-- <dependency> -->\
         <dependency><groupId>${project.groupId}</groupId><artifactId>\n api\n</artifactId></dependency></dependencies></project>",
    ),
    ("log/pom.xml", "<project><groupId>g</groupId><artifactId>log</artifactId></project>"),
];

#[test]
fn a_maven_module_has_its_own_dependencies_and_its_parents() {
    check(MAVEN, &["api@api: log", "log@log", "web@web: api"]);
}

#[test]
fn a_plain_project_is_one_component() {
    assert_eq!(check(&[("a.py", ""), ("b.py", ""), ("c.js", "")], &["root@."]).components[0].language, Some("python"));
    check(&[], &["root@."]);
    let files = [
        ("pyproject.toml", "[project]\nname = 'calc'\n"),
        ("package.json", r#"{"name": "calc-assets"}"#),
        ("docs/requirements.txt", "sphinx"),
        ("docs/conf.py", ""),
        ("vendor/x/go.mod", "module x"),
    ];
    check(&files, &["calc@."]);
    let files = [("a.py", ""), ("b.py", ""), ("web/package.json", r#"{"name": "web"}"#), ("web/a.js", "")];
    check(&files, &["root@.", "web@web"]);
}

pub const DECLARED: &[(&str, &str)] = &[
    (
        "devagent.toml",
        "checks = 'make'\n[[components]]\nname = 'schema'\npath = './proto/'\nprepare = 'make gen'\n\
         [[components]]\nname = 'api'\ndepends_on = ['schema', 'x/web']\nchecks = ['a', 'b']\n",
    ),
    ("proto/a.proto", ""),
    ("server/go.mod", "module api"),
    ("x/web/package.json", r#"{"name": "site"}"#),
];

#[test]
fn the_settings_add_components_and_add_to_those_that_were_found() {
    let graph = check(DECLARED, &["schema@proto", "api@server: schema site", "site@x/web"]);
    assert_eq!(graph.named("schema").unwrap().prepare, ["make gen"]);
    assert_eq!(graph.named("api").unwrap().checks, ["a", "b"]);
}

#[test]
fn an_extension_module_has_its_crate_and_its_place() {
    let maturin = "[build-system]\nbuild-backend = 'maturin'\n";
    let pyo3 = "[package]\nname = 'a-b'\n[dependencies]\npyo3 = '1'\n";
    let setuptools = "[project]\nname = 'p'\n[[tool.setuptools-rust.ext-modules]]\ntarget = 'a_b._c'\n";
    for (pyproject, manifest, expected) in [
        (maturin, "py/Cargo.toml", Some("py/Cargo.toml py/src a_b")),
        (maturin, "py/rust/Cargo.toml", Some("py/rust/Cargo.toml py/src a_b")),
        (
            &format!("{maturin}[tool.maturin]\nmanifest-path = '../rs/Cargo.toml'\nmodule-name = 'x'"),
            "rs/Cargo.toml",
            Some("rs/Cargo.toml py x"),
        ),
        (setuptools, "py/Cargo.toml", Some("py/Cargo.toml py/src a_b._c")),
        (&format!("{maturin}[tool.maturin]\nbindings = 'cffi'"), "py/Cargo.toml", None),
        (&format!("{maturin}[tool.maturin]\nmodule-name = '/x'"), "py/Cargo.toml", None),
    ] {
        let graph = crate::read(&[("py/pyproject.toml", pyproject), (manifest, pyo3), ("py/src/a_b/__init__.py", "")]);
        let found = graph
            .of("py")
            .unwrap()
            .extensions
            .first()
            .map(|extension| format!("{} {} {}", extension.manifest, extension.sources, extension.module));
        assert_eq!(found.as_deref(), expected, "{pyproject}");
    }
}
