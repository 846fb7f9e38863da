//! Real installers fill layers from a registry on loopback. `User::judge` sees to it that the checkout stays as it was.

use gate::GateError;
use protocol::{Goal, Grant, Grants, Intent, Permission, SandboxKind, Verdict};
use workspace::Workbench;
use workspace::install::InstallOutcome;

use crate::registry::{address, customer};
use crate::user::{User, installed};

pub const BUGGY: &str = "def add(a, b):\n    return a - b\n";
pub const TEST: &str = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n";
pub const IMPORT: &str = "from adder import add\n";
pub const NODE_TEST: &str =
    "require('node:test')('adds', () => require('node:assert').equal(require('./calc').add(2, 3), 5));";

/// The change mends a bug by using a new package.
pub fn python_change() -> User {
    let user = customer(&[("calc.py", BUGGY), ("test_calc.py", TEST)]);
    user.project.write("calc.py", IMPORT);
    user.project.write("requirements.txt", "adder==1.2.0\n");
    user
}

/// A `.venv` that borrows pytest.
fn make_venv(user: &User) {
    user.project.sh(r#"python=$(sed -n '1s/^#! *//p' "$(command -v pytest)")
        $python -m venv --without-pip .venv
        $python -c 'import pytest; print(pytest.__path__[0] + "/..")' >"$(echo .venv/lib/*/site-packages)/own.pth""#);
}

pub fn allow(user: &mut User) {
    user.machine.grants.allow(&[Permission::Install]);
}

pub fn on_path(user: &mut User, programs: &str) {
    user.set("PATH", format!("{}:{}", user.machine.env.get("PATH").unwrap(), installed(programs).display()));
}

fn node_manifest(dependencies: &str) -> String {
    format!(r#"{{"name": "calc", "scripts": {{"test": "node --test"}}, "dependencies": {{{dependencies}}}}}"#)
}

#[tokio::test]
async fn a_new_package_is_installed_only_with_permission_and_only_once() {
    for (sandbox, has_venv) in
        [(SandboxKind::Bubblewrap, true), (SandboxKind::None, true), (SandboxKind::Bubblewrap, false)]
    {
        let mut user = python_change();
        user.machine.sandbox = sandbox;
        if has_venv {
            make_venv(&user);
        }
        let request = user.gets(Verdict::Unverified).await.wants.unwrap();
        assert!(
            request.detail.contains("pip install -r requirements.txt") && request.detail.ends_with("adder"),
            "{request}"
        );
        user.machine.grants.add(request.clone(), Grant::No);
        assert_eq!((user.gets(Verdict::Unverified).await.wants, user.installs()), (None, 0));

        user.machine.grants.add(request, Grant::Once);
        assert!(
            user.gets(Verdict::Proven).await.installs[0]
                .contains(".venv/bin/python -m pip install -r requirements.txt")
        );
        user.machine.grants = Grants::default();
        user.project.write("calc.py", format!("# Other code, the same packages.\n{IMPORT}"));
        user.gets(Verdict::Proven).await;
        assert_eq!(user.installs(), 1);
    }
}

#[tokio::test]
async fn the_base_and_the_change_each_run_with_their_own_versions() {
    let mut user = customer(&[("calc.py", IMPORT), ("test_calc.py", TEST), ("requirements.txt", "adder==1.0.0\n")]);
    user.project.write("requirements.txt", "adder==1.2.0\n");
    let Err(GateError::Environment { cause, remedy, request, .. }) = user.gate().unwrap().survey().await else {
        panic!()
    };
    assert!(cause.contains("not installed: adder") && remedy.contains("--allow install"), "{cause}. {remedy}");
    assert_eq!((request.unwrap().permission, user.installs()), (Permission::Install, 0));

    allow(&mut user);
    user.policy.goal = Some(Goal { intent: Intent::Fix, text: "Add".into() });
    assert_eq!(user.gets(Verdict::Proven).await.witnesses[0].test, "test_calc.py::test_add");
    // Going back is a regression, and both layers are there already.
    user.project.commit("Upgrade");
    user.project.write("requirements.txt", "adder==1.0.0\n");
    user.gets(Verdict::Rejected).await;

    // Without leave, a run asks about other versions, and `verify` makes do with those that are there.
    user.machine.grants = Grants::default();
    user.project.write("requirements.txt", "adder>=1\n");
    user.gets(Verdict::Passed).await;
    user.project.write("requirements.txt", "adder>=1.3\n");
    assert!(user.gets(Verdict::Unverified).await.wants.unwrap().detail.ends_with("other versions of adder"));
    user.policy.goal = None;
    assert!(user.gets(Verdict::Passed).await.notes[0].contains("other versions of adder"));
    assert_eq!(user.installs(), 2);
}

#[tokio::test]
async fn a_package_that_does_not_exist_is_the_changes_fault_and_a_registry_that_is_down_is_not() {
    let mut user = python_change();
    allow(&mut user);
    user.project.write("requirements.txt", "adder==9\n");
    let failure = user.gets(Verdict::Rejected).await.failures.remove(0);
    assert!(failure.output.contains("No matching distribution"), "{failure:?}");

    // The port stays ours, and refuses connections, as long as the socket does not listen.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    user.set("PIP_INDEX_URL", format!("http://{}/", closed.local_addr().unwrap()));
    user.set("PIP_RETRIES", "1");
    let error = user.judge().await.unwrap_err();
    assert!(error.to_string().contains("cannot reach its registry"), "{error}");
}

#[tokio::test]
async fn a_registry_with_a_login_is_never_swapped_for_another() {
    let mut user = python_change();
    allow(&mut user);
    let with_login = format!("{}/python", address().replace("://", "://me:hunter2@"));
    let refusal = async |user: &User| {
        let Err(GateError::Environment { cause, remedy, .. }) = user.judge().await else { panic!("it was judged") };
        assert!(cause.contains("cannot use your registry") && !cause.contains("hunter2"), "{cause}");
        remedy
    };
    user.set("PIP_EXTRA_INDEX_URL", &with_login);
    assert!(refusal(&user).await.contains("variables = ['PIP_EXTRA_INDEX_URL']"));

    let mut user = python_change();
    allow(&mut user);
    user.set("PIP_INDEX_URL", with_login.replace("/python", "/private"));
    assert!(refusal(&user).await.contains("variables = ['PIP_INDEX_URL']"));
    // Only this registry has that version.
    user.set("PIP_INDEX_URL", with_login);
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn tests_that_miss_a_withheld_variable_do_not_ask_for_packages() {
    let needs_key = "import os\nos.environ['SECRET_KEY']\n";
    let mut user = customer(&[("calc.py", BUGGY), ("test_calc.py", TEST), ("conftest.py", needs_key)]);
    user.project.write("calc.py", BUGGY.replace('-', "+"));
    user.set("SECRET_KEY", "dev");
    let Err(GateError::Environment { cause, remedy, .. }) = user.judge().await else { panic!("it was judged") };
    assert!(cause.ends_with("withholds the variable SECRET_KEY"), "{cause}");
    assert!(remedy.contains("variables = ['SECRET_KEY']"), "{remedy}");
}

#[tokio::test]
async fn only_the_installer_has_the_network() {
    let mut user = python_change();
    allow(&mut user);
    let port = address().rsplit(':').next().unwrap();
    let test =
        format!("import socket\n\ndef test_alone():\n    assert socket.socket().connect_ex(('127.0.0.1', {port}))\n");
    user.project.write("test_network.py", test);
    assert_eq!(user.gets(Verdict::Proven).await.checks[0].passed, 2);
}

#[tokio::test]
async fn a_builders_install_brings_the_lock_file_up_to_date_and_serves_the_gate() {
    let manifest = |list: &str| {
        format!("[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = [{list}]\n")
    };
    let lock = "version = 1\nrequires-python = '>=3.9'\n[[package]]\nname = 'calc'\nversion = '1'\nsource = { virtual = '.' }\n";
    let mut user =
        customer(&[("calc.py", BUGGY), ("test_calc.py", TEST), ("pyproject.toml", &manifest("")), ("uv.lock", lock)]);
    make_venv(&user);
    on_path(&mut user, "python/bin");
    allow(&mut user);
    let project_env = user.project_env().unwrap();
    let mut bench = Workbench::open(&project_env, &user.folder()).unwrap();
    bench.switch(project_env.base()).await.unwrap();
    fs_err::write(bench.path().join("pyproject.toml"), manifest("'adder'")).unwrap();
    let supplies = bench.install_declared().await.unwrap();
    assert!(
        matches!(&supplies[..], [InstallOutcome::Installed { command }] if command.starts_with("uv sync")),
        "{supplies:?}"
    );
    let output = bench.run(sandbox::Command::new("python -c 'import adder; print(adder.add(2, 3))'")).await.unwrap();
    assert_eq!(output.text, "5\n");
    bench.close().await;

    for file in ["pyproject.toml", "uv.lock"] {
        user.project.write(file, fs_err::read(bench.path().join(file)).unwrap());
    }
    assert!(user.project.read("uv.lock").contains("adder-1.2.0"));
    user.project.write("calc.py", IMPORT);
    user.gets(Verdict::Proven).await;
    assert_eq!(user.installs(), 1);
}

#[tokio::test]
async fn poetry_locks_and_installs_a_new_package() {
    let manifest = format!(
        "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = 'own'\nurl = '{}/python/'\n\
         [tool.poetry.dependencies]\npython = '>=3.9'\n",
        address()
    );
    let test = "import unittest, calc\nclass Add(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(2, 3) == 5\n";
    let mut user = customer(&[("calc.py", BUGGY), ("test_calc.py", test), ("pyproject.toml", &manifest)]);
    user.project.sh(&format!("{} lock", installed("poetry/bin/poetry").display()));
    user.project.commit("Lock");
    on_path(&mut user, "poetry/bin");
    allow(&mut user);
    user.project.write("pyproject.toml", manifest + "adder = '1.2.0'\n");
    user.project.write("calc.py", IMPORT);
    assert!(user.gets(Verdict::Proven).await.installs[0].ends_with("poetry lock && poetry install"));
}

#[tokio::test]
async fn two_steps_that_install_the_same_at_once_share_a_layer() {
    let mut user = python_change();
    allow(&mut user);
    tokio::join!(user.gets(Verdict::Proven), user.gets(Verdict::Proven));
    let shelf = fs_err::read_dir(workspace::layer_folder(&user.machine.home)).unwrap().next().unwrap().unwrap();
    assert_eq!(fs_err::read_dir(shelf.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn npm_installs_a_new_package_and_then_another_version() {
    let files = [
        ("package.json", &*node_manifest("")),
        ("calc.js", "exports.add = (a, b) => a - b;"),
        ("calc.test.js", NODE_TEST),
    ];
    let mut user = customer(&files);
    user.project.write("node_modules/.mine", "");
    user.project.write("package.json", node_manifest(r#""adder": "1.2.0""#));
    user.project.write("calc.js", "exports.add = require('adder').add;");
    assert!(user.gets(Verdict::Unverified).await.unverified.unwrap().contains("needs adder"));
    allow(&mut user);
    assert_eq!(user.gets(Verdict::Proven).await.installs, ["npm install --no-package-lock"]);

    user.project.commit("Use adder");
    user.project.write("package.json", node_manifest(r#""adder": "1.0.0""#));
    assert_eq!(user.gets(Verdict::Rejected).await.failures[0].kind, protocol::FailureKind::Regression);
    assert_eq!(user.installs(), 2);
}

#[tokio::test]
async fn cargo_fetches_a_new_crate_into_a_layer() {
    let manifest = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n";
    let registry = format!("[registries.own]\nindex = 'sparse+{}/cargo/'\n", address());
    let mut user = customer(&[
        ("Cargo.toml", manifest),
        (".cargo/config.toml", &registry),
        ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 { a - b }"),
        ("tests/add.rs", "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5); }"),
    ]);
    user.project
        .write("Cargo.toml", format!("{manifest}[dependencies]\nadder = {{ version = '1', registry = 'own' }}\n"));
    user.project.write("src/lib.rs", "pub use adder::add;");
    assert!(user.gets(Verdict::Unverified).await.wants.is_some());
    allow(&mut user);
    assert_eq!(user.gets(Verdict::Proven).await.installs, ["cargo fetch"]);
    assert!(!user.project.home().join(".cargo").exists());
}

#[tokio::test]
async fn go_downloads_a_new_module_into_a_layer() {
    let manifest = "module calc\n\ngo 1.19\n";
    let test = "package calc\nimport \"testing\"\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n";
    let code = "package calc\nfunc Add(a, b int) int { return a - b }\n";
    let mut user = customer(&[("go.mod", manifest), ("calc.go", code), ("calc_test.go", test)]);
    allow(&mut user);
    let project_env = user.project_env().unwrap();
    let mut bench = Workbench::open(&project_env, &user.folder()).unwrap();
    bench.switch(project_env.base()).await.unwrap();
    fs_err::write(bench.path().join("go.mod"), format!("{manifest}\nrequire example.test/adder v1.2.0\n")).unwrap();
    fs_err::write(bench.path().join("calc.go"), "package calc\nimport \"example.test/adder\"\nvar Add = adder.Add\n")
        .unwrap();
    let supplies = bench.install_declared().await.unwrap();
    assert!(matches!(&supplies[..], [InstallOutcome::Installed { .. }]), "{supplies:?}");
    bench.close().await;
    for file in ["go.mod", "go.sum", "calc.go"] {
        user.project.write(file, fs_err::read(bench.path().join(file)).unwrap());
    }
    user.gets(Verdict::Proven).await;
    assert_eq!(user.installs(), 1);
    assert!(!user.project.home().join("go").exists());
}
