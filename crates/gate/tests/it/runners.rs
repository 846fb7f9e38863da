//! Each real runner reports test by test, however it is started, and scripts run once and to their end.

use protocol::{FailureKind, Judgement, Verdict};
use serde_json::json;

use crate::user::{User, installed};

fn user(check: &str, files: &[(&str, &str)]) -> User {
    let ignored = [(".gitignore", "node_modules\n.tap\n.turbo\ntest-results\nGemfile.lock\n.phpunit*\n")];
    let mut user = User::new(&[&ignored, files].concat());
    user.policy.options.checks = vec![check.into()];
    user
}

fn node_user(script: &str, files: &[(&str, &str)]) -> User {
    let manifest = json!({"name": "calc", "scripts": {"test": script}}).to_string();
    let user = user("npm test", &[&[("package.json", manifest.as_str()), ("calc.js", CALC_JS)], files].concat());
    link_runners(&user);
    user
}

fn link_runners(user: &User) {
    std::os::unix::fs::symlink(installed("runners/node_modules"), user.project.path().join("node_modules")).unwrap();
}

fn need(user: &User, program: &str) {
    assert!(user.machine.env.find_program(program).is_some(), "{program} is missing: scripts/test installs it");
}

fn edit(user: &User, path: &str, old: &str, new: &str) {
    let text = user.project.read(path);
    assert!(text.contains(old), "{path} has no {old}");
    user.project.write(path, text.replace(old, new));
}

/// The failing tests and the number of passing ones, after one run.
async fn survey(user: &User) -> (Vec<String>, usize) {
    let mut gate = user.gate().unwrap();
    let survey = gate.survey().await.unwrap();
    gate.rest().await;
    (survey.failing, survey.passed)
}

async fn reports(user: &User, failing: &[&str], passed: usize) {
    let failing = failing.iter().map(|id| (*id).to_owned()).collect();
    assert_eq!(survey(user).await, (failing, passed), "{:?}", user.policy.options.checks);
}

/// The subtraction in `code` is fixed, with a new test in place of `MORE` in the witness's file. Then it comes back.
async fn proves_and_rejects(user: &User, code: &str, tests: &str, new_test: &str, witness: &str) {
    edit(user, code, " - ", " + ");
    edit(user, tests, "MORE", &format!("\n{new_test}"));
    let judgement = user.gets(Verdict::Proven).await;
    assert_eq!(judgement.witnesses.iter().map(|witness| witness.test.as_str()).collect::<Vec<_>>(), [witness]);
    user.project.commit("Fix");
    edit(user, code, " + ", " - ");
    assert_eq!(user.gets(Verdict::Rejected).await.failures[0].tests, [witness]);
}

fn kinds(judgement: &Judgement) -> Vec<FailureKind> {
    judgement.failures.iter().map(|failure| failure.kind).collect()
}

const CALC_JS: &str = "exports.add = (a, b) => a - b;\n";
const IMPORTS: &str = "const assert = require('assert'), { add } = require('../calc');\n";
const UNLOADABLE_JS: &str = "require('./missing');\n";

#[tokio::test]
async fn mocha_proves_a_fix() {
    let tests = format!("{IMPORTS}it('zero', () => assert.equal(add(1, 0), 1));\n// MORE\n");
    let mut user = node_user("mocha", &[("test/calc.js", &tests)]);
    user.policy.options.checks = vec!["node_modules/.bin/mocha".into()];
    let new_test = "describe('sums', () => it('adds', () => assert.equal(add(2, 3), 5)));";
    proves_and_rejects(&user, "calc.js", "test/calc.js", new_test, "test/calc.js::sums::adds").await;
}

#[tokio::test]
async fn mocha_neither_watches_nor_bails_and_survives_a_file_that_does_not_load() {
    let tests = "it('bad', () => { throw Error() }); it('good', () => {});\n\
                 describe('hooked', () => { before(() => { throw Error() }); it('blocked', () => {}) });\n";
    let settings = r#"{"watch": true, "bail": true, "reporter": "dot"}"#;
    let user = node_user("mocha", &[(".mocharc.json", settings), ("test/a.js", UNLOADABLE_JS), ("test/b.js", tests)]);
    reports(&user, &["test/a.js", "test/b.js::bad", "test/b.js::hooked::blocked"], 1).await;
}

#[tokio::test]
async fn a_run_that_is_cut_short_is_incomplete() {
    let user = node_user("mocha", &[("test/calc.js", &format!("{IMPORTS}it('adds', () => add(1, 0));\n"))]);
    edit(&user, "calc.js", "a - b", "process.exit(0)");
    assert_eq!(kinds(&user.gets(Verdict::Rejected).await), [FailureKind::Incomplete]);
}

#[tokio::test]
async fn ava() {
    let tests =
        "const test = require('ava');\ntest.serial('bad', t => t.fail());\ntest.serial('good', t => t.pass());\n";
    let user = node_user("ava --watch --fail-fast", &[("test/a.js", UNLOADABLE_JS), ("test/b.js", tests)]);
    reports(&user, &["test/a.js", "test/b.js::bad"], 1).await;
}

#[tokio::test]
async fn node_tap() {
    let tests =
        "const t = require('tap');\nt.test('bad', async t => t.fail());\nt.test('good', async t => t.pass());\n";
    let user = node_user("tap --bail -R terse --disable-coverage", &[("test/b.js", tests)]);
    reports(&user, &["test/b.js::bad"], 1).await;
}

#[tokio::test]
async fn tape_behind_a_pipe() {
    let tests =
        "const test = require('tape');\ntest('bad', async t => t.fail());\ntest('good', async t => t.pass());\n";
    reports(&node_user("tape test/*.js | tail -n 1", &[("test/b.js", tests)]), &["test/b.js::bad"], 1).await;
}

#[tokio::test]
async fn playwright() {
    let tests = "const { test } = require('@playwright/test');\n\
                 test.describe('all', () => { test('bad', () => { throw Error() }); test('good', () => {}) });\n";
    reports(&node_user("playwright test -x", &[("b.spec.js", tests)]), &["b.spec.js::all::bad"], 1).await;
}

#[tokio::test]
async fn bun_proves_a_fix() {
    let tests = format!("{IMPORTS}it('zero', () => assert.equal(add(1, 0), 1));\n// MORE\n");
    let mut user = node_user("bun test --bail --watch", &[("test/calc.test.js", &tests)]);
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), installed("runners/node_modules/.bin").display());
    user.set("PATH", path);
    user.policy.options.checks = vec!["bun run test".into()];
    let new_test = "describe('a', () => describe('b', () => it('adds', () => assert.equal(add(2, 3), 5))));";
    proves_and_rejects(&user, "calc.js", "test/calc.test.js", new_test, "test/calc.test.js::a::b::adds").await;
}

const CALC_RB: (&str, &str) = ("lib/calc.rb", "def add(a, b)\n  a - b\nend\n");

#[tokio::test]
async fn rspec_proves_a_fix() {
    let tests = "require 'calc'\nRSpec.describe 'add' do\n  it('zero') { expect(add(1, 0)).to eq 1 }\n  # MORE\nend\n";
    let user = user("rspec", &[CALC_RB, ("spec/calc_spec.rb", tests)]);
    need(&user, "rspec");
    let new_test = "it('adds') { expect(add(2, 3)).to eq 5 }";
    proves_and_rejects(&user, CALC_RB.0, "spec/calc_spec.rb", new_test, "spec/calc_spec.rb::add::adds").await;
}

#[tokio::test]
async fn ruby_runners_go_on_under_bundler_and_rake() {
    let minitest = "require 'minitest/autorun'\ndescribe('B') { it('bad') { flunk }; it('good') { pass } }\n";
    let files = [
        ("Gemfile", "gem 'rspec'\n"),
        (".rspec", "--fail-fast --format documentation\n"),
        ("spec/a_spec.rb", "require 'missing'\n"),
        ("spec/b_spec.rb", "RSpec.describe('B') { it('bad') { raise }; it('good') {} }\n"),
        ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new { |task| task.pattern = 'test/*_test.rb' }\n"),
        ("test/a_test.rb", "require 'missing'\n"),
        ("test/b_test.rb", minitest),
    ];
    reports(&user("bundle exec rspec", &files), &["spec/a_spec.rb", "spec/b_spec.rb::B::bad"], 1).await;
    reports(&user("rake test", &files), &["test/a_test.rb", "test/b_test.rb::B::bad"], 1).await;
}

#[tokio::test]
async fn minitest_proves_a_fix() {
    let tests = "require 'minitest/autorun'\nrequire 'calc'\nclass CalcTest < Minitest::Test\n  \
                 def test_zero; assert_equal 1, add(1, 0); end\n  # MORE\nend\n";
    let check = r#"ruby -Ilib -Itest -e 'Dir["test/**/*_test.rb"].each { |f| require "./#{f}" }'"#;
    let user = user(check, &[CALC_RB, ("test/calc_test.rb", tests)]);
    let new_test = "def test_adds; assert_equal 5, add(2, 3); end";
    proves_and_rejects(&user, CALC_RB.0, "test/calc_test.rb", new_test, "test/calc_test.rb::CalcTest::test_adds").await;
}

#[tokio::test]
async fn phpunit_proves_a_fix_past_a_failure_at_which_it_is_told_to_stop() {
    let settings = "<phpunit bootstrap='src/calc.php' stopOnFailure='true'><testsuites><testsuite name='all'>\
                    <directory>tests</directory></testsuite></testsuites></phpunit>";
    let tests = "<?php\nclass CalcTest extends PHPUnit\\Framework\\TestCase {\n  \
                 function testOld() { $this->assertSame(1, 2); }\n  \
                 function testZero() { $this->assertSame(1, add(1, 0)); }\n  // MORE\n}\n";
    let code = "<?php\nfunction add($a, $b) { return $a - $b; }\n";
    let user =
        user("phpunit", &[("phpunit.xml.dist", settings), ("src/calc.php", code), ("tests/CalcTest.php", tests)]);
    need(&user, "phpunit");
    let new_test = "function testAdds() { $this->assertSame(5, add(2, 3)); }";
    let witness = "tests/CalcTest.php::CalcTest::testAdds";
    proves_and_rejects(&user, "src/calc.php", "tests/CalcTest.php", new_test, witness).await;
}

#[tokio::test]
async fn prove_proves_a_fix() {
    let code = "package Calc;\nsub add { $_[0] - $_[1] }\n1;\n";
    let tests = "use Test::More;\nuse Calc;\nis(Calc::add(1, 0), 1, 'zero');\n# MORE\ndone_testing;\n";
    let user = user("prove -lr t", &[("lib/Calc.pm", code), ("t/calc.t", tests)]);
    proves_and_rejects(&user, "lib/Calc.pm", "t/calc.t", "is(Calc::add(2, 3), 5, 'adds');", "t/calc.t::adds").await;
}

#[tokio::test]
async fn meson_reports_a_test_that_only_its_build_file_adds() {
    let build = "project('calc')\nsh = find_program('sh')\ncalc = files('calc.sh')\n\
                 test('zero', sh, args: [calc, '1', '0', '1'])\n# MORE\n";
    let check = r#"meson setup "$TMPDIR/build" && meson test -C "$TMPDIR/build""#;
    let user = user(check, &[("meson.build", build), ("calc.sh", "[ $(($1 - $2)) = $3 ]\n")]);
    need(&user, "meson");
    edit(&user, "calc.sh", " - ", " + ");
    edit(&user, "meson.build", "# MORE", "test('adds', sh,\n  args: [calc, '2', '3', '5'])");
    let witnesses = user.gets(Verdict::Proven).await.witnesses;
    assert!(matches!(&witnesses[..], [only] if only.test.ends_with("adds")), "{witnesses:?}");
}

#[tokio::test]
async fn bats() {
    let tests = "@test \"bad\" {\n  false\n}\n@test \"good\" {\n  true\n}\n";
    reports(&node_user("bats test", &[("test/b.bats", tests)]), &["test/b.bats::bad"], 1).await;
}

#[tokio::test]
async fn a_script_that_prints_tap_proves_a_fix() {
    let tests = ". ./calc.sh\nn=0\nis() { n=$((n + 1)); [ $1 = $2 ] || printf 'not '; echo \"ok $n - $3\"; }\n\
                 is $(add 1 0) 1 zero\n# MORE\nseq 20000\necho 1..$n\n";
    let files = [("calc.sh", "add() { echo $(($1 - $2)); }\n"), ("test.sh", tests)];
    proves_and_rejects(&user("sh test.sh", &files), "calc.sh", "test.sh", "is $(add 2 3) 5 adds", "test.sh::adds")
        .await;
}

#[tokio::test]
async fn tap_that_is_only_printed_hides_no_failing_command() {
    for printed in ["1..1\\nok 1 a", "1..2\\nok 1 a\\nnot ok 2 b", "1..3\\nok 1 a"] {
        let user = user(&format!("printf '{printed}\\n'; grep -q good word"), &[("word", "good\n")]);
        user.project.write("word", "bad\n");
        user.gets(Verdict::Rejected).await;
    }
}

#[tokio::test]
async fn a_linter_is_excused_only_if_it_fails_without_the_change_too() {
    let scripts =
        json!({"scripts": {"lint": "grep -q tidy calc.js", "test": "npm run -s lint && node --test test/calc.js"}});
    let tests = format!("{IMPORTS}require('node:test')('zero', () => assert.equal(add(1, 0), 1));\n");
    let user =
        user("npm test", &[("package.json", &scripts.to_string()), ("calc.js", CALC_JS), ("test/calc.js", &tests)]);
    edit(&user, "calc.js", " - ", " + ");
    let notes = user.gets(Verdict::Passed).await.notes;
    assert!(notes.iter().any(|note| note.contains("`grep -q tidy calc.js` fails with and without")), "{notes:?}");

    edit(&user, "calc.js", ";", "; // tidy");
    user.project.commit("Tidy up");
    edit(&user, "calc.js", "tidy", "messy");
    assert_eq!(kinds(&user.gets(Verdict::Rejected).await), [FailureKind::CheckFails]);
}

#[tokio::test]
async fn a_step_after_tests_that_already_fail_is_still_judged() {
    let tests = "it('bad', () => require('assert').fail()); it('good', () => {});\n";
    let mut user = node_user("", &[("test/b.js", tests), ("word", "good\n")]);
    user.policy.options.checks = vec!["node_modules/.bin/mocha && grep -q good word".into()];
    user.project.write("word", "bad\n");
    assert_eq!(kinds(&user.gets(Verdict::Rejected).await), [FailureKind::CheckFails]);
}

#[tokio::test]
async fn monorepo_scripts_get_past_a_package_that_fails() {
    let top = json!({
        "name": "top", "packageManager": "npm@10.0.0", "workspaces": ["a", "b"],
        "scripts": {"test:a": "cd a && node --watch --test", "test:b": "cd b && node --test"},
    });
    let package = |name: &str, needs| {
        json!({"name": name, "version": "1.0.0", "dependencies": needs, "scripts": {"test": "node --test"}}).to_string()
    };
    let tests = "const test = require('node:test');\ntest('bad', () => { throw Error() });\ntest('good', () => {});\n";
    for check in ["node_modules/.bin/turbo run test", "node_modules/.bin/run-s test:a test:b"] {
        let files = [
            ("package.json", &*top.to_string()),
            ("turbo.json", r#"{"tasks": {"test": {"dependsOn": ["^test"]}}}"#),
            ("a/package.json", &package("a", json!({}))),
            ("b/package.json", &package("b", json!({"a": "1.0.0"}))),
            ("a/one.test.js", tests),
            ("b/one.test.js", tests),
        ];
        let user = user(check, &files);
        link_runners(&user);
        reports(&user, &["a/one.test.js::bad", "b/one.test.js::bad"], 2).await;
    }
}

#[tokio::test]
async fn pnpm_gets_past_a_failing_test_and_keeps_the_status_of_any_other_failure() {
    let package = |name: &str, test: &str| json!({"name": name, "scripts": {"test": test}}).to_string();
    let tests = "const test = require('node:test');\ntest('bad', () => { throw Error() });\ntest('good', () => {});\n";
    let files = [
        ("package.json", &*package("top", "test ! -e broken")),
        ("pnpm-workspace.yaml", "packages: [a, b]\n"),
        ("a/package.json", &package("a", "node --test")),
        ("b/package.json", &package("b", "node --test")),
        ("a/one.test.js", tests),
        ("b/one.test.js", tests),
    ];
    let with_pnpm = |check: &str| {
        let mut user = user(check, &files);
        let managers = crate::user::installed("node/managers");
        user.set("PATH", format!("{}:{}", user.machine.env.get("PATH").unwrap(), managers.display()));
        user
    };
    let recursive = with_pnpm("pnpm -r --workspace-concurrency=1 test");
    reports(&recursive, &["a/one.test.js::bad", "b/one.test.js::bad"], 2).await;
    let single = with_pnpm("pnpm test");
    single.project.write("broken", "");
    single.gets(Verdict::Rejected).await;
}

#[tokio::test]
async fn jest_and_vitest_do_not_watch() {
    for script in ["jest --watchAll", "vitest watch --globals"] {
        let manifest = json!({"scripts": {"test": script}}).to_string();
        let user = user("npm test", &[("package.json", &manifest), ("a.test.js", "it('good', () => {});\n")]);
        std::os::unix::fs::symlink(installed("node/node_modules"), user.project.path().join("node_modules")).unwrap();
        reports(&user, &[], 1).await;
    }
}

#[tokio::test]
async fn pytest_passes_a_test_with_a_skipped_subtest_and_needs_no_cache() {
    let tests = "import pytest\n\ndef test_some(subtests):\n    with subtests.test():\n        pytest.skip()\n\n\
                 def test_none():\n    pytest.skip()\n";
    for check in [".venv/bin/python -m pytest -p no:cacheprovider --strict-config", ".venv/bin/ptw -- -q"] {
        let user = user(check, &[(".gitignore", ".venv\n"), ("test_a.py", tests)]);
        std::os::unix::fs::symlink(installed("python"), user.project.path().join(".venv")).unwrap();
        reports(&user, &[], 1).await;
    }
}
