//! A checkout with nothing installed asks once, and then works, with each ecosystem's real installer.

use gate::GateError;
use protocol::{Grant, Request, SandboxKind, Verdict};
use serde_json::json;

use crate::packages::{IMPORT, NODE_TEST, TEST, allow, on_path};
use crate::registry::{address, customer};
use crate::user::{User, installed};

const WRONG_PYTHON: &str = "import adder\n\ndef add(a, b):\n    return adder.add(a, -b)\n";
const WRONG_NODE: &str = "exports.add = (a, b) => require('adder').add(a, -b);";
const PYPROJECT: &str = "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.9'\n";

/// A build backend that needs no download. It writes `_version.py`, and copies `calc.py` unless it is to be editable.
const BACKEND: &str = r"
import os, zipfile
def wheel(folder, files):
    open('_version.py', 'w').write('VERSION = 1')
    files['calc-1.dist-info/METADATA'] = 'Metadata-Version: 2.1\nName: calc\nVersion: 1\n'
    files['calc-1.dist-info/WHEEL'] = 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n'
    files['calc-1.dist-info/RECORD'] = ''
    with zipfile.ZipFile(folder + '/calc-1-py3-none-any.whl', 'w') as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return 'calc-1-py3-none-any.whl'
def build_wheel(folder, *more, **named):
    return wheel(folder, {'calc.py': open('calc.py').read(), '_version.py': ''})
def build_editable(folder, *more, **named):
    return wheel(folder, {'calc.pth': os.getcwd()})
";

/// The question that a survey ends with, and the command in its remedy.
async fn question(user: &User) -> (Request, String) {
    match user.gate().unwrap().survey().await {
        Err(GateError::Environment { remedy, request: Some(request), .. }) => {
            (*request, remedy.split('`').nth(1).unwrap().to_owned())
        }
        other => panic!("nothing was asked: {other:?}"),
    }
}

/// Says yes to the one question, which it gives.
async fn approve(user: &mut User) -> String {
    let (request, _) = question(user).await;
    user.machine.grants.add(request.clone(), Grant::Once);
    request.detail
}

/// Runs a command in the checkout as the user would, with the loopback registry.
fn run(user: &User, command: &str) {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", command]).current_dir(user.project.path()).env_clear().envs(user.machine.env.iter());
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{command}: {output:?}");
}

/// Commits the lock file that the command writes, and removes all else that it made.
fn lock(user: &User, command: &str, file: &str) {
    run(user, &format!("{command} && git add {file} && git stash -q && git clean -qfdx && git stash pop -q"));
    user.project.commit("Lock");
}

fn package(script: &str) -> String {
    json!({"name": "calc", "scripts": {"test": script}, "dependencies": {"adder": "^1.0.0"}}).to_string()
}

#[tokio::test]
async fn each_node_manager_installs_what_its_lock_file_says() {
    let berry = format!(
        "npmRegistryServer: '{}/node'\nunsafeHttpWhitelist: ['127.0.0.1']\nenableTelemetry: false\n",
        address()
    );
    for (programs, install, file, command) in [
        ("node/managers", "npm install", "package-lock.json", "npm install --no-save"),
        ("node/managers", "pnpm install", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("node/managers", "yarn install", "yarn.lock", "yarn install --pure-lockfile"),
        ("installers/node_modules/.bin", "yarn install", "yarn.lock", "yarn install --immutable"),
        ("installers/node_modules/.bin", "bun install", "bun.lock", "bun install --no-save"),
    ] {
        let manifest = package("node --test calc.test.js");
        let mut user = customer(&[
            ("package.json", &manifest),
            ("calc.js", WRONG_NODE),
            ("calc.test.js", NODE_TEST),
            (".yarnrc", &format!("registry \"{}/node\"\ndisable-self-update-check true\n", address())),
            (".yarnrc.yml", &berry),
        ]);
        user.set("PATH", format!("{}:{}", installed(programs).display(), user.machine.env.get("PATH").unwrap()));
        lock(&user, install, file);
        let asked = approve(&mut user).await;
        assert!(asked.starts_with(&format!("`{command}")), "{asked}");
        user.project.write("calc.js", WRONG_NODE.replace("-b", "b"));
        user.gets(Verdict::Proven).await;
    }
}

#[tokio::test]
async fn one_question_covers_every_component_and_its_command_works_when_pasted() {
    let mut user = customer(&[
        ("web/package.json", &package("node --test")),
        ("web/calc.js", WRONG_NODE),
        ("web/calc.test.js", NODE_TEST),
        ("admin/package.json", &package("node --test")),
        ("admin/calc.js", WRONG_NODE),
        ("admin/calc.test.js", NODE_TEST),
    ]);
    let (_, command) = question(&user).await;
    let asked = approve(&mut user).await;
    assert!(asked.contains("cd ./web && npm install") && asked.contains("cd ./admin && npm install"), "{asked}");
    user.project.write("web/calc.js", WRONG_NODE.replace("-b", "b"));
    user.gets(Verdict::Proven).await;
    assert_eq!(user.installs(), 2);

    run(&user, &command);
    user.machine.grants = protocol::Grants::default();
    assert_eq!(user.gets(Verdict::Proven).await.installs, [""; 0]);
}

#[tokio::test]
async fn what_prepare_builds_is_kept_and_is_made_from_the_tree_that_is_judged() {
    let scripts = json!({"test": "node --test calc.test.js", "prepare": "mkdir -p made && cp source.js made"});
    let right = WRONG_NODE.replace("-b", "b");
    for sandbox in [SandboxKind::Bubblewrap, SandboxKind::None] {
        let mut user = customer(&[
            ("package.json", &json!({"scripts": scripts, "dependencies": {"adder": "1.2.0"}}).to_string()),
            ("source.js", &right),
            ("calc.js", "module.exports = require('./made/source');"),
            ("calc.test.js", NODE_TEST),
        ]);
        user.machine.sandbox = sandbox;
        allow(&mut user);
        user.project.write("source.js", WRONG_NODE);
        assert_eq!(user.gets(Verdict::Rejected).await.failures[0].kind, protocol::FailureKind::Regression);
    }
}

#[tokio::test]
async fn a_python_project_keeps_its_generated_files_and_is_never_a_stale_copy() {
    let build = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let mut user = customer(&[
        ("lib/pyproject.toml", &format!("{PYPROJECT}{build}")),
        ("lib/backend.py", BACKEND),
        ("lib/calc.py", &format!("import _version\n{WRONG_PYTHON}")),
        ("requirements.txt", "./lib\n"),
        ("requirements/extras.txt", "adder\n"),
        ("requirements/docs.txt", "no-such-package\n"),
        ("test_calc.py", &format!("import adder\n{TEST}")),
    ]);
    user.policy.options.checks = vec![".venv/bin/python -m pytest".into()];
    let asked = approve(&mut user).await;
    assert!(asked.contains("-r requirements.txt -r requirements/extras.txt"), "{asked}");
    user.project.write("lib/calc.py", format!("import _version\n{IMPORT}"));
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn each_python_manager_installs_what_its_lock_file_says() {
    let index = format!("name = 'pypi'\nurl = '{}/python'\nverify_ssl = false\n", address());
    let uv = format!("{PYPROJECT}[dependency-groups]\nchecks = ['adder']\n");
    let pdm =
        format!("{PYPROJECT}dependencies = ['adder']\n[tool.pdm]\ndistribution = false\n[[tool.pdm.source]]\n{index}");
    let pipenv = format!("[[source]]\n{index}[dev-packages]\nadder = '*'\n");
    for (programs, manifest, text, locking, file, command) in [
        ("python/bin", "pyproject.toml", uv, "uv lock", "uv.lock", "uv sync --inexact --frozen --group checks"),
        ("managers/bin", "pyproject.toml", pdm, "pdm lock", "pdm.lock", "pdm sync"),
        ("managers/bin", "Pipfile", pipenv, "pipenv lock", "Pipfile.lock", "pipenv sync --dev"),
    ] {
        let test = format!("import adder\n{TEST}");
        let mut user = customer(&[(manifest, &text), ("calc.py", WRONG_PYTHON), ("test_calc.py", &test)]);
        on_path(&mut user, programs);
        user.set("PDM_CHECK_UPDATE", "false");
        lock(&user, locking, file);
        allow(&mut user);
        user.project.write("calc.py", IMPORT);
        let installs = user.gets(Verdict::Proven).await.installs;
        assert!(installs[0].starts_with(command), "{installs:?}");
    }
}

#[tokio::test]
async fn a_python_project_in_a_subfolder_gets_an_environment_there() {
    let mut user =
        customer(&[("api/requirements.txt", "adder\n"), ("api/calc.py", WRONG_PYTHON), ("api/test_calc.py", TEST)]);
    user.policy.options.checks = vec!["cd api && .venv/bin/python -m pytest".into()];
    let asked = approve(&mut user).await;
    assert!(asked.starts_with("`cd ./api && python3 -m venv .venv && "), "{asked}");
    user.project.write("api/calc.py", IMPORT);
    user.gets(Verdict::Proven).await;
}

/// The second index has the package too, as a public one could.
#[tokio::test]
async fn an_index_that_refuses_is_never_passed_over() {
    let private = format!("{}/locked/python", address());
    let public = format!("{}/python", address());
    let sources = |tool: &str, second: &str| {
        let source = |name: &str, url: &str| format!("[[tool.{tool}.source]]\nname = '{name}'\nurl = '{url}'\n");
        format!("{PYPROJECT}dependencies = ['adder']\n{}{}", source("own", &private), source(second, &public))
    };
    for (programs, manifest, text) in [
        ("poetry/bin", "pyproject.toml", sources("poetry", "other")),
        ("managers/bin", "pyproject.toml", sources("pdm", "pypi")),
        ("python/bin", "requirements.txt", format!("--extra-index-url {private}\nadder\n")),
    ] {
        let mut user = customer(&[(manifest, &text), ("calc.py", WRONG_PYTHON), ("test_calc.py", TEST)]);
        on_path(&mut user, programs);
        allow(&mut user);
        user.project.write("calc.py", IMPORT);
        let Err(GateError::Environment { cause, remedy, .. }) = user.judge().await else { panic!("{text} was judged") };
        assert!(cause.contains(&format!("{private} wants a login")) && remedy.contains("[services"), "{cause}");
        if programs == "poetry/bin" {
            let login = [("POETRY_HTTP_BASIC_OWN_USERNAME", "me"), ("POETRY_HTTP_BASIC_OWN_PASSWORD", "hunter2")];
            for (name, value) in login {
                user.set(name, value);
                user.machine.services.variables.push(name.into());
            }
            user.gets(Verdict::Proven).await;
        }
    }
}

/// Passes on the base and breaks with the change, which shows that the check ran on both with the package.
async fn notices_a_regression(user: &mut User, check: &str, path: &str) {
    user.policy.options.checks = vec![check.into()];
    approve(user).await;
    assert_eq!(user.gate().unwrap().survey().await.unwrap().failing, [""; 0]);
    user.project.write(path, user.project.read(path).replace('2', "4"));
    user.gets(Verdict::Rejected).await;
    assert_eq!(user.installs(), 1);
}

#[tokio::test]
async fn bundler_installs_from_the_users_mirror() {
    let mut user = customer(&[
        ("Gemfile", "source 'https://gems.invalid'\ngem 'adder'\n"),
        ("calc.rb", "require 'adder'\nSUM = add(2, 3)\n"),
        ("check.rb", "require './calc'\nexit SUM == 5\n"),
    ]);
    let mirror = user.project.path().join(".mirror");
    user.project.sh(&format!(
        r#"mkdir -p .mirror/gems .mirror/lib ~/.bundle; cd .mirror; echo 'def add(a, b) = a + b' >lib/adder.rb
        echo 'Gem::Specification.new("adder", "1.2.0") {{ |it| it.summary = "Adds"; it.author = "Me"; it.files = ["lib/adder.rb"] }}' >spec
        gem build -q spec -o gems/adder-1.2.0.gem && gem generate_index -q
        echo 'BUNDLE_MIRROR__ALL: "file://{}"' >~/.bundle/config"#,
        mirror.display()
    ));
    user.project.commit("Add the mirror");
    notices_a_regression(&mut user, "bundle exec ruby check.rb", "calc.rb").await;
}

#[tokio::test]
async fn composer_installs_from_the_users_repository() {
    let manifest = json!({"require": {"own/adder": "^1"}, "config": {"secure-http": false}});
    let mut user = customer(&[
        ("composer.json", &manifest.to_string()),
        ("calc.php", "<?php require 'vendor/autoload.php'; $sum = add(2, 3);"),
        ("check.php", "<?php require 'calc.php'; exit($sum == 5 ? 0 : 1);"),
    ]);
    let repositories = json!([{"type": "composer", "url": format!("{}/php", address())}, {"packagist.org": false}]);
    let settings = user.project.home().join(".composer");
    fs_err::create_dir_all(&settings).unwrap();
    fs_err::write(settings.join("config.json"), json!({"repositories": repositories}).to_string()).unwrap();
    notices_a_regression(&mut user, "php check.php", "calc.php").await;
}

fn java(build: &[(&str, &str)]) -> User {
    let code = "public class Calc { static int sum() { return 2 + 3; } }";
    let test = "public class CalcTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, Calc.sum()); } }";
    let mut user =
        customer(&[build, &[("src/main/java/Calc.java", code), ("src/test/java/CalcTest.java", test)]].concat());
    // These builds are so short that compiling the tools' own code would take most of the time.
    user.set("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
    allow(&mut user);
    user
}

/// Debian's own repository stands in for the public one.
#[tokio::test]
async fn maven_fetches_all_that_its_tests_need() {
    let plugin = |name: &str| {
        let versions = fs_err::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin"));
        let versions = versions.unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let version = versions.max_by_key(|version| semver::Version::parse(version).ok()).unwrap();
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    };
    let central = "<id>central</id><url>file:///usr/share/maven-repo</url>";
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>p</groupId><artifactId>calc</artifactId><version>1</version>\
         <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
         <repositories><repository>{central}</repository></repositories>\
         <pluginRepositories><pluginRepository>{central}</pluginRepository></pluginRepositories>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{}</plugins></build></project>",
        ["resources", "compiler", "surefire"].map(plugin).concat()
    );
    let user = java(&[("pom.xml", &pom)]);
    assert_eq!(user.gate().unwrap().survey().await.unwrap().passed, 1);
    assert_eq!(user.installs(), 1);
}

/// Gradle reads a folder even when it is offline, so this repository has to be a server.
#[tokio::test]
async fn gradle_fetches_all_that_its_tests_need() {
    let build = format!(
        "apply plugin: 'java'\nrepositories {{ ivy {{ url '{}/java' }} }}\n\
         dependencies {{ testImplementation 'own:junit4:1'; testRuntimeOnly 'own:hamcrest:1' }}\n",
        address()
    );
    let user = java(&[("build.gradle", &build)]);
    assert_eq!(user.gate().unwrap().survey().await.unwrap().passed, 1);
    assert_eq!(user.installs(), 1);
}
