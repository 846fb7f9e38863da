//! Each real runner is found, and compared test by test, with the user's warm build of another tree in the checkout.

use serde_json::json;
use testkit::{Project, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, tests};
use crate::support::tools::{installed, link_node_modules, link_venv, need, verify_with};

/// A project whose file `code` has `a - b` where it needs `a + b`, so that one test fails.
struct Sample<'a> {
    project: Project,
    code: &'a str,
    /// What the user runs.
    test: &'a str,
    command: &'a str,
    witness: &'a str,
}

impl Sample<'_> {
    fn holds(&self) {
        self.holds_under(|| self.project.verify(&["--no-coverage"]));
    }

    fn holds_under(&self, verify: impl Fn() -> Ran) {
        let Self { project, code, test, command, witness } = self;
        let buggy = project.read(code);
        project.write(code, buggy.replace("a - b", "a + b"));
        // The user's caches now hold the mended code. Were they used for the base, nothing would be proven.
        project.sh(test);
        let judgement = verify().ends(0, "proven").judgement();
        assert_eq!(judgement["witnesses"], json!([{"test": witness, "kind": "failed"}]));
        assert_eq!(judgement["files"][0], json!({"path": code, "reach": "run"}));
        assert!(judgement["checks"][0]["command"].as_str().unwrap().ends_with(command), "{judgement}");
        // And were they used for a fault of the same size and time, it would get through.
        project.commit("Mend");
        project.sh(&format!("cp -p {code} ~/stamp && sed -i 's/a + b/a * b/' {code} && touch -r ~/stamp {code}"));
        project.git(&["add", "--renormalize", code]);
        assert_eq!(verify().ends(1, "rejected").judgement()["failures"][0]["tests"], json!([witness]));
    }
}

fn python(more: &[(&str, &str)]) -> Project {
    Project::new(&[&[("calc.py", BUGGY), ("test_calc.py", &tests(&[TEST_ADD, TEST_DOUBLE]))], more].concat())
}

const PYTEST_WITNESS: &str = "test_calc.py::test_add";
const PYPROJECT: &str = "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = []\n[tool.poetry]\npackage-mode = false\n[tool.uv]\npackage = false\n";

#[test]
fn pytest() {
    Sample { project: python(&[]), code: "calc.py", test: "pytest", command: "-m pytest", witness: PYTEST_WITNESS }
        .holds();
}

/// Lets the virtual environment at `$venv` import the installed tools.
fn borrow_packages() -> String {
    format!(
        "echo {}/lib/*/site-packages >\"$(echo $venv/lib/*/site-packages)/tools.pth\"",
        installed("python").display()
    )
}

#[test]
fn pytest_under_uv() {
    let project = python(&[("pyproject.toml", PYPROJECT)]);
    let tools = installed("python/bin");
    project.sh(&format!(
        "{0}/uv sync --offline --no-install-project --python {0}/python; venv=.venv; {1}",
        tools.display(),
        borrow_packages()
    ));
    let sample = Sample {
        project,
        code: "calc.py",
        test: ".venv/bin/python -m pytest",
        command: "-m pytest",
        witness: PYTEST_WITNESS,
    };
    sample.holds();
    verify_with(&sample.project, "python/bin", &["--check", "uv run python -m pytest"])
        .ends(1, "rejected")
        .says(PYTEST_WITNESS);
}

#[test]
fn pytest_under_poetry() {
    let project = python(&[("pyproject.toml", PYPROJECT)]);
    let poetry = installed("poetry/bin/poetry");
    let poetry = poetry.display();
    project.sh(&format!("{poetry} install; venv=$({poetry} env info --path); {}", borrow_packages()));
    project.commit("Lock");
    let test = format!("{poetry} run python -m pytest");
    let command = "python3 -m pytest";
    let sample = Sample { project, code: "calc.py", test: &test, command, witness: PYTEST_WITNESS };
    sample.holds_under(|| verify_with(&sample.project, "poetry/bin", &["--no-coverage"]));
}

const TEST_CASE: &str = "class Sums(TestCase):\n    def test_add(self):\n        with self.subTest():\n            self.assertEqual(add(2, 3), 5)\n\n    def test_other(self):\n        self.assertEqual(add(0, 0), 0)\n";

#[test]
fn unittest() {
    let project = Project::new(&[
        ("calc.py", BUGGY),
        ("tests.py", &format!("from unittest import TestCase\nfrom calc import add\n{TEST_CASE}")),
    ]);
    Sample {
        project,
        code: "calc.py",
        test: "python3 -m unittest",
        command: "-m unittest discover",
        witness: "tests.py::Sums::test_add",
    }
    .holds();
}

#[test]
fn django() {
    let project = Project::new(&[
        (
            "site/manage.py",
            "import os, sys\nfrom django.core.management import execute_from_command_line as run\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nrun(sys.argv)\n",
        ),
        (
            "site/settings.py",
            "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
        ),
        ("site/shop/__init__.py", ""),
        ("site/shop/calc.py", BUGGY),
        ("site/shop/tests.py", &format!("from django.test import TestCase\nfrom .calc import add\n{TEST_CASE}")),
    ]);
    link_venv(&project);
    let test = "cd site && ../.venv/bin/python manage.py test";
    let witness = "site/shop/tests.py::Sums::test_add";
    Sample { project, code: "site/shop/calc.py", test, command: "manage.py test --noinput", witness }.holds();
}

fn workspace(more: &[(&str, &str)]) -> Project {
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['calc', 'app']\n"),
        ("app/Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("app/src/lib.rs", "//! ```\n//! assert_eq!(1, 1);\n//! ```\n#[test]\n#[ignore]\nfn adds() {}\n"),
        ("calc/Cargo.toml", "[package]\nname = 'my-calc'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("calc/src/lib.rs", "pub mod sums;\n"),
        (
            "calc/src/sums.rs",
            "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n}\n",
        ),
        ("calc/tests/it/main.rs", "#[test]\nfn zero() {\n    assert_eq!(my_calc::sums::add(0, 0), 0);\n}\n"),
    ];
    Project::new(&[&files, more].concat())
}

const RUST_WITNESS: &str = "calc/src/sums.rs::tests::adds";

#[test]
fn cargo() {
    Sample {
        project: workspace(&[]),
        code: "calc/src/sums.rs",
        test: "cargo test",
        command: "cargo test --workspace",
        witness: RUST_WITNESS,
    }
    .holds();
}

#[test]
fn cargo_forgets_an_earlier_attempts_build() {
    let project = workspace(&[]);
    let code = "calc/src/sums.rs";
    let swap = |old: &str, new: &str| {
        Turn::shell(&format!("sed -i 's/{old}/{new}/' {code}; touch -d 2001-01-01 {code}; cargo test"))
    };
    let ran = project
        .play([swap("a - b", "a * b"), Turn::finish(), swap("a \\* b", "a + b")], &["fix", "tests"])
        .ends(0, "proven");
    assert_eq!(ran.events("judged").len(), 2);
}

#[test]
fn nextest() {
    need("cargo-nextest");
    let project = workspace(&[(".config/nextest.toml", "[profile.default.junit]\npath = 'own.xml'\n")]);
    let sample = Sample {
        project,
        code: "calc/src/sums.rs",
        test: "cargo nextest run",
        command: "--doc",
        witness: RUST_WITNESS,
    };
    sample.holds();
    let leaving = sample.project.read(sample.code).replace("a * b", "std::process::exit(0 * a * b)");
    sample.project.write(sample.code, leaving);
    sample.project.verify(&["--no-coverage"]).ends(1, "rejected").says("calc/tests/it/main.rs::zero");
}

#[test]
fn go() {
    need("go");
    let project = Project::new(&[
        ("go.mod", "module example.test/m\n\ngo 1.19\n"),
        ("calc/calc.go", "package calc\n\nfunc Add(a, b int) int { return a - b }\n"),
        (
            "calc/calc_test.go",
            "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal()\n\t}\n}\n\nfunc TestOther(t *testing.T) {}\n",
        ),
    ]);
    let sample = Sample {
        project,
        code: "calc/calc.go",
        test: "go test ./...",
        command: "go test ./...",
        witness: "calc/calc_test.go::TestAdd",
    };
    sample.holds();
    sample.project.write(sample.code, "package calc\n\nfunc Add(a, b int) int { return c }\n");
    sample.project.verify(&[]).ends(1, "rejected").says("undefined: c");
}

/// A package in a folder of its own, with its own `node_modules`.
fn javascript(script: &str, imports: &str, lock: &str) -> Project {
    let test = "describe('sums', () => {\n  it('adds', () => assert.equal(add(2, 3), 5));\n  it('is there', () => assert.ok(add));\n});\n";
    let project = Project::new(&[
        ("web/package.json", &json!({"name": "web", "scripts": {"test": script}}).to_string()),
        (&format!("web/{lock}"), ""),
        ("web/calc.js", "exports.add = (a, b) => a - b;\n"),
        (
            "web/calc.test.js",
            &format!(
                "{imports}\nconst assert = require('node:assert');\nconst {{ add }} = require('./calc.js');\n{test}"
            ),
        ),
    ]);
    link_node_modules(&project, "web");
    project
}

fn holds_in_javascript(project: Project, command: &str) {
    let sample = Sample {
        project,
        code: "web/calc.js",
        test: "cd web && npm test",
        command,
        witness: "web/calc.test.js::sums::adds",
    };
    sample.holds_under(|| verify_with(&sample.project, "node/managers", &["--no-coverage"]));
}

#[test]
fn node_test_under_npm() {
    let imports = "const { describe, it } = require('node:test');";
    holds_in_javascript(javascript("node --test --test-reporter=spec", imports, "README"), "npm test");
}

#[test]
fn jest_under_yarn() {
    holds_in_javascript(javascript("jest --bail && echo done", "", "yarn.lock"), "yarn test");
}

#[test]
fn vitest_under_pnpm() {
    holds_in_javascript(javascript("vitest --globals", "", "pnpm-lock.yaml"), "pnpm test");
}

fn java(build: &[(&str, &str)]) -> Project {
    let files = [
        (".gitignore", "target\nbuild\n.gradle\n"),
        ("src/main/java/p/Calc.java", "package p;\nclass Calc { static int add(int a, int b) { return a - b; } }\n"),
        (
            "src/test/java/p/CalcTest.java",
            "package p;\npublic class CalcTest {\n  @org.junit.Test\n  public void adds() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); }\n  @org.junit.Test\n  public void other() {}\n}\n",
        ),
    ];
    Project::new(&[&files, build].concat())
}

const JAVA_WITNESS: &str = "src/test/java/p/CalcTest.java::adds";

/// Debian's own repository stands in for Maven Central, so that no network is needed.
#[test]
fn maven() {
    need("mvn");
    let plugin = |name: &str| {
        let versions =
            std::fs::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin")).unwrap();
        let numbers = |name: &String| name.split('.').map(|part| part.parse::<u32>().unwrap_or(0)).collect::<Vec<_>>();
        let version =
            versions.map(|entry| entry.unwrap().file_name().into_string().unwrap()).max_by_key(numbers).unwrap();
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    };
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>p</groupId><artifactId>calc</artifactId><version>1</version>\
         <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{}</plugins></build></project>",
        ["resources", "compiler", "surefire"].map(plugin).concat()
    );
    let project = java(&[("pom.xml", &pom), (".mvn/maven.config", "-Dmaven.repo.local=/usr/share/maven-repo\n")]);
    Sample {
        project,
        code: "src/main/java/p/Calc.java",
        test: "mvn -o -q test",
        command: "mvn test",
        witness: JAVA_WITNESS,
    }
    .holds();
}

#[test]
fn gradle() {
    need("gradle");
    let build = "apply plugin: 'java'\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    let project = java(&[("build.gradle", build)]);
    let test = "gradle --offline --no-daemon -g ~/.gradle test";
    Sample { project, code: "src/main/java/p/Calc.java", test, command: "gradle test", witness: JAVA_WITNESS }.holds();
}

#[test]
fn ctest() {
    need("ctest");
    let project = Project::new(&[
        (".gitignore", "build\n"),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)\nproject(calc C)\nenable_testing()\nadd_executable(t test.c)\nadd_test(adds t)\nadd_test(other true)\n",
        ),
        ("calc.h", "static int add(int a, int b) { return a - b; }\n"),
        ("test.c", "#include \"calc.h\"\nint main(void) { return add(2, 3) != 5; }\n"),
    ]);
    Sample {
        project,
        code: "calc.h",
        test: "cmake -B build && cmake --build build",
        command: "ctest --test-dir \"$TMPDIR/build\"",
        witness: "adds",
    }
    .holds();
}

#[test]
fn a_build_that_the_tests_import_is_made_afresh() {
    let scripts = json!({"scripts": {"test": "node --test calc.test.js", "build": "mkdir -p dist && cp calc.js dist"}});
    let test = "const { test } = require('node:test');\ntest('adds', () => require('node:assert').equal(require('./dist/calc.js').add(2, 3), 5));\ntest('other', () => {});\n";
    let files = [
        (".gitignore", "dist\n"),
        ("package.json", &scripts.to_string()),
        ("calc.js", "exports.add = (a, b) => a - b;\n"),
        ("calc.test.js", test),
    ];
    Sample {
        project: Project::new(&files),
        code: "calc.js",
        test: "npm run build",
        command: "npm test",
        witness: "calc.test.js::adds",
    }
    .holds();
}

#[test]
fn what_one_trees_run_writes_to_an_ignored_file_is_gone_for_the_next() {
    let project = Project::new(&[(".gitignore", "made\n"), ("word", "good\n")]);
    project.write("made", "");
    project.write("word", "bad\n");
    project.verify(&["--check", "cat word >>made; grep -q good made"]).ends(1, "rejected");
}
