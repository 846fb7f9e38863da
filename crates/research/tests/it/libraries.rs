//! Installed packages: as pip, npm and Cargo really lay them out, and in other layouts that the tests write.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use research::{Ecosystem, Library, SearchPaths};
use tempfile::TempDir;

use crate::fixture::{fails, write};

/// A home folder with a checkout in it, as `code`.
struct User(TempDir);

impl User {
    fn with(files: &[(&str, &str)]) -> Self {
        let user = Self(tempfile::tempdir().unwrap());
        write(user.0.path(), "code/README", "");
        for (path, text) in files {
            write(user.0.path(), path, text);
        }
        user
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn find(&self, name: &str) -> Result<Library, research::Error> {
        let home = Some(self.path(""));
        let path = vec![self.path(".pyenv/shims"), self.path("system/bin")];
        Library::find(name, &SearchPaths { checkout: self.path("code"), home, path })
    }

    fn run(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.path("code")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

fn documentation(library: &Library) -> Vec<String> {
    library.documentation().iter().map(|document| document.text().unwrap().to_owned()).collect()
}

#[test]
fn a_wheel_that_pip_installed_is_found_by_either_name() {
    let source = "\"\"\"Greets.\"\"\"\n\nclass Greeter:\n    def greet(self,\n              name):\n        \"\"\"Says hello.\n\n        \
                  Politely.\"\"\"\n    def _plan(self):\n        \"\"\"Private.\"\"\"\n";
    let metadata = "Metadata-Version: 2.1\nName: Py-Greet\nVersion: 1.2.0\nClassifier: Noise\n\nThe README.\n";
    let user = User::with(&[
        ("wheel/greet/__init__.py", source),
        ("wheel/py_greet-1.2.0.dist-info/METADATA", metadata),
        ("wheel/py_greet-1.2.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("wheel/py_greet-1.2.0.dist-info/RECORD", "greet/__init__.py,,\npy_greet-1.2.0.dist-info/METADATA,,\n"),
        ("wheel/py_greet-1.2.0.dist-info/entry_points.txt", "[console_scripts]\ngreet = greet:Greeter\n"),
    ]);
    user.run(
        "python3 -m venv --without-pip api/.venv
         (cd ../wheel; python3 -m zipfile -c ../py_greet-1.2.0-py3-none-any.whl *)
         python3 -m pip --isolated --python api/.venv/bin/python install -q --no-index --no-cache-dir ../*.whl",
    );
    for name in ["py-greet", "PY_GREET", "greet", "pip:py-greet==1.2", "python:Py-Greet@1.2.0"] {
        assert_eq!(user.find(name).unwrap().to_string(), "python:Py-Greet@1.2.0", "{name}");
    }
    let library = user.find("greet").unwrap();
    assert!(library.files().iter().all(|path| !path.contains("..") && !path.contains("__pycache__")));
    let [readme, interface] = &documentation(&library)[..] else { panic!("{:?}", library.documentation()) };
    assert_eq!(readme, "Name: Py-Greet\nVersion: 1.2.0\n\nThe README.\n");
    assert_eq!(
        interface,
        "Greets.\n\n# def Greeter.greet\n\n`def Greeter.greet(self, name)`\n\nSays hello.\n\nPolitely.\n\n"
    );
    fails(user.find("py-gret"), "did you mean py_greet?");
    fails(user.find("py-greet@1.20"), "did you mean Py-Greet@1.2.0?");
    fails(user.find("npm:py-greet"), "is installed for this project; install it");
}

#[test]
fn the_systems_python_answers_when_the_project_has_none() {
    let user = User::with(&[
        ("system/bin/python3.11", ""),
        ("system/lib/python3/dist-packages/PyYAML-6.0.egg-info/PKG-INFO", "Name: PyYAML\r\nVersion: 6.0\r\n"),
        ("system/lib/python3/dist-packages/PyYAML-6.0.egg-info/top_level.txt", "yaml\n"),
        ("system/lib/python3/dist-packages/yaml/__init__.py", "def load(): ..."),
        ("system/lib/python3/dist-packages/other.py", ""),
        ("system/lib/python3.9/site-packages/old-1.dist-info/METADATA", "Name: old\nVersion: 1\n"),
    ]);
    symlink("python3.11", user.path("system/bin/python3")).unwrap();
    let library = user.find("yaml").unwrap();
    assert_eq!(library.read("yaml/__init__.py", 1).unwrap(), "1\tdef load(): ...\n");
    fails(library.read("other.py", 1), "has no file");
    fails(user.find("old"), "no package named old");
}

#[test]
fn pyenvs_shim_leads_to_the_chosen_python() {
    let user = User::with(&[(".pyenv/shims/python3", ""), (".pyenv/version", "3.11.2\n"), ("system/bin/python3", "")]);
    for (prefix, version) in [(".pyenv/versions/3.11.2", 1), (".pyenv/versions/3.11.10", 2), ("system", 3)] {
        let record = format!("lib/python3.11/site-packages/a-{version}.dist-info/METADATA");
        write(&user.path(prefix), &record, format!("Name: a\nVersion: {version}\n"));
    }
    assert_eq!(user.find("a").unwrap().version, "1");
    for (chosen, version) in [("# ours\r\n3.11\r\n", "2"), ("system", "3")] {
        write(&user.path("code"), ".python-version", chosen);
        assert_eq!(user.find("a").unwrap().version, version, "{chosen}");
    }
}

#[test]
fn a_package_that_npm_installed_is_documented_by_its_declarations() {
    let user = User::with(&[
        ("code/package.json", "{}"),
        ("package/package.json", r#"{"name": "@acme/pad", "version": "2.0.1"}"#),
        ("package/README.md", "# Pad"),
        ("package/CHANGELOG.md", "2.0.1: faster"),
        ("package/LICENSE.md", "MIT"),
        ("package/index.d.ts", "export function pad(text: string): string;"),
        ("package/index.js", "/** Pads. */\nfunction pad(text) {}"),
    ]);
    user.run("tar czf ../pad.tgz -C .. package; npm install --offline --no-audit --no-update-notifier --cache ../cache ../pad.tgz");
    let library = user.find("@acme/pad").unwrap();
    assert_eq!(library.documentation()[0].source, "npm:@acme/pad@2.0.1/README.md");
    assert_eq!(documentation(&library), ["# Pad", "export function pad(text: string): string;", "2.0.1: faster"]);
    fails(user.find("pad"), "did you mean @acme/pad?");
}

#[test]
fn pnpms_linked_version_comes_first_and_the_others_are_named() {
    let user = User::with(&[
        ("code/node_modules/.pnpm/pad@1.0.0/node_modules/pad/package.json", r#"{"version": "1.0.0"}"#),
        ("code/node_modules/.pnpm/pad@2.0.0/node_modules/pad/package.json", r#"{"version": "2.0.0"}"#),
        ("code/node_modules/.pnpm/pad@2.0.0/node_modules/pad/a.js", "/**\n * Pads.\n */\nfunction pad(text) {\n}"),
        ("private/package.json", r#"{"version": "1.0.0"}"#),
    ]);
    symlink(".pnpm/pad@1.0.0/node_modules/pad", user.path("code/node_modules/pad")).unwrap();
    symlink(user.path("private"), user.path("code/node_modules/linked")).unwrap();
    let library = user.find("pad").unwrap();
    assert_eq!((library.version.as_str(), &library.others[..]), ("1.0.0", &["npm:pad@2.0.0".to_owned()][..]));
    let other = user.find(&library.others[0]).unwrap();
    assert_eq!(documentation(&other), ["# function pad\n\n`function pad(text)`\n\nPads.\n\n"]);
    fails(user.find("linked"), "no package named linked");
}

#[test]
fn a_crate_of_this_workspace_is_read_from_cargos_cache() {
    let cargo_home = std::env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let places = SearchPaths { checkout, home: std::env::home_dir(), path: Vec::from_iter(cargo_home) };
    let library = Library::find("cargo:walkdir", &places).unwrap();
    assert_eq!(library.ecosystem, Ecosystem::Cargo);
    assert!(library.read("Cargo.toml", 1).unwrap().contains(&format!("version = \"{}\"", library.version)));
    assert!(library.grep("follow_links").lines().next().unwrap().contains("pub fn follow_links("));
    assert!(
        documentation(&library).concat().contains("# pub fn max_depth\n\n`pub fn max_depth(mut self, depth: usize)")
    );
}

#[test]
fn the_crate_version_that_the_project_calls_is_never_replaced_by_another() {
    let package = |version| format!("[[package]]\nname = 'dice'\nversion = '{version}'\nsource = 'registry+x'\n");
    let own = "[[package]]\nname = 'app'\nversion = '0.1.0'\ndependencies = ['dice 1.0.0']\n";
    let user = User::with(&[
        ("code/Cargo.lock", &format!("{own}{}{}", package("1.0.0"), package("2.0.0"))),
        (".cargo/registry/src/any/dice-2.0.0/src/lib.rs", ""),
    ]);
    fails(user.find("dice"), "uses dice 1.0.0, but its source is not on this machine; run `cargo check`");
    assert_eq!(user.find("dice@2").unwrap().files(), ["src/lib.rs"]);
    write(&user.path("code"), "vendor/dice/Cargo.toml", "[package]\nversion = '1.0.0'");
    assert_eq!(user.find("dice").unwrap().version, "1.0.0");
}

#[test]
fn a_crate_from_git_is_found_in_the_checkout_of_its_commit() {
    let lock = "[[package]]\nname = 'dice'\nversion = '0.1.0'\nsource = 'git+https://git.test/games#abcdef0123'\n";
    let user = User::with(&[
        ("code/Cargo.lock", lock),
        (".cargo/git/checkouts/games-1/0000000/crates/dice/Cargo.toml", "[package]\nname = 'dice'"),
        (".cargo/git/checkouts/games-1/abcdef0/crates/dice/Cargo.toml", "[package]\nname = 'dice'"),
    ]);
    assert!(user.find("dice").unwrap().folder.ends_with("abcdef0/crates/dice"));
}

#[test]
fn a_go_module_is_found_by_its_path_its_package_or_its_last_name() {
    let manifest = "module app\n\nrequire (\n\texample.test/Acme/chi/v5 v5.0.1 // indirect\n\texample.test/old v1.0.0\n)\n\
                    require example.test/absent v0.1.0\nreplace example.test/old => example.test/fork v1.1.0\n";
    let source = "// Route adds a route.\nfunc Route(path string) {\n}\n\n// plan is private.\nfunc plan() {}\n";
    let user = User::with(&[
        ("code/go.mod", manifest),
        ("go/pkg/mod/example.test/!acme/chi/v5@v5.0.1/mux.go", source),
        ("go/pkg/mod/example.test/fork@v1.1.0/fork.go", ""),
    ]);
    for name in ["chi", "example.test/Acme/chi/v5", "go:example.test/Acme/chi/v5/middleware"] {
        let library = user.find(name).unwrap();
        assert_eq!(documentation(&library), ["# func Route\n\n`func Route(path string)`\n\nRoute adds a route.\n\n"]);
    }
    assert_eq!(user.find("old").unwrap().files(), ["fork.go"]);
    fails(user.find("absent"), "run `go mod download`");
}

#[test]
fn nothing_outside_a_package_is_read() {
    let user = User::with(&[
        ("code/.venv/lib/python3.12/site-packages/a-1.dist-info/METADATA", "Name: a\nVersion: 1\n"),
        ("code/.venv/lib/python3.12/site-packages/a-1.dist-info/RECORD", "link.py,,\n../../../../../private,,\n"),
        ("private", "made-up-secret"),
    ]);
    symlink(user.path("private"), user.path("code/.venv/lib/python3.12/site-packages/link.py")).unwrap();
    let library = user.find("a").unwrap();
    for path in ["link.py", "../../../../../private", user.path("private").to_str().unwrap()] {
        fails(library.read(path, 1), "has no file");
    }
    assert!(library.grep("made-up").starts_with("[no line of python:a@1"));
    for name in ["", "../private", "/etc", "a@../..", "gem:a", "a b"] {
        fails(user.find(name), "is not a package's name");
    }
}

#[test]
fn reading_and_searching_come_in_bounded_parts() {
    let user = User::with(&[
        ("code/node_modules/a/package.json", r#"{"version": "1.0.0"}"#),
        ("code/node_modules/a/lib/a.js", &format!("{}function Retry(times) {{}}\n", "retry()\n".repeat(500))),
    ]);
    let library = user.find("a").unwrap();
    assert!(
        library.read("./lib/a.js", 0).unwrap().ends_with("400\tretry()\n[501 lines in all; go on from line 401]\n")
    );
    assert_eq!(library.read("lib/a.js", 501).unwrap(), "501\tfunction Retry(times) {}\n");
    fails(library.read("lib/a.js", 502), "it ends at line 501");
    fails(library.read("a.js", 1), "did you mean lib/a.js?");
    let found = library.grep("RETRY");
    assert!(
        found.starts_with("lib/a.js:501: function") && found.ends_with("[492 more lines; add a word]\n"),
        "{found}"
    );
    assert_eq!(
        library.grep("retry times zebra"),
        "lib/a.js:501: function Retry(times) {}\n[no line holds all of the words]\n"
    );
}
