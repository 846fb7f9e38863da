//! Alarms from given sources and results. What real runners report is tested through the command line.

use protocol::{Alarm, AlarmKind, Excerpt, Judgement};

use crate::change::edits::{Edits, Version};
use crate::change::split::{Split, is_test_file};
use crate::compare::{OwnRuns, Runs, group};
use crate::results::{Outcome, Results};

/// A path, and its text on the base and on the candidate. An empty text is a file that is not there.
type File<'a> = (&'a str, &'a str, &'a str);

fn edits(files: &[File<'_>]) -> Edits {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    files.iter().map(|(path, before, after)| ((*path).to_owned(), text(before), text(after))).collect()
}

fn results(passed: &[impl AsRef<str>], red: &[impl AsRef<str>]) -> Results {
    let mut results = Results { by_test: true, status: Some(i32::from(!red.is_empty())), ..Results::default() };
    for id in passed {
        results.add(id.as_ref().to_owned(), Outcome::Passed, String::new());
    }
    for id in red.iter().map(AsRef::as_ref) {
        let outcome = if is_test_file(id) && !id.contains("::") { Outcome::Broken } else { Outcome::Failed };
        results.add(id.to_owned(), outcome, String::new());
    }
    results
}

const NONE: &[&str] = &[];

/// The runs are the base's, the candidate's, the old tests on the new code and the new tests on the old.
fn judge(edits: &Edits, [base, candidate, old_tests, new_tests]: [&Results; 4]) -> Judgement {
    let (tests, code) = edits.0.keys().cloned().partition(|path| is_test_file(path) || path.starts_with("tests/"));
    let split = Split { tests, code, ..Split::default() };
    let own = OwnRuns { command: "check", base, candidate, is_goal: &|_| false };
    let mut judgement = Judgement::default();
    Runs { own, old_tests, new_tests, edits, split: &split, drivers: &[] }.judge(&mut judgement);
    judgement.alarms = group(judgement.alarms, edits);
    judgement
}

fn ids<'a>(versions: impl Iterator<Item = &'a Version>) -> Vec<String> {
    let id = |version: &Version, name: &str| format!("{}::{name}", version.path);
    versions.flat_map(|version| version.tests().into_iter().map(move |test| id(version, &test.name))).collect()
}

/// Each side's tests pass on its own code, and fail on the other's.
fn judge_at_odds(files: &[File<'_>]) -> Judgement {
    let edits = edits(files);
    let old = ids(edits.0.values().map(|edit| &edit.before));
    let new = ids(edits.0.values().map(|edit| &edit.after));
    judge(&edits, [&results(&old, NONE), &results(&new, NONE), &results(NONE, &old), &results(NONE, &new)])
}

fn alarmed(judgement: &Judgement) -> Vec<&str> {
    let tests = judgement.alarms.iter().flat_map(|alarm| &alarm.tests);
    tests.map(|id| id.rsplit("::").next().unwrap()).collect()
}

fn titles(alarm: &Alarm) -> Vec<String> {
    alarm.excerpts.iter().map(Excerpt::title).collect()
}

const CALC: &str = "def add(a, b):\n    return a + b\n\n\ndef other(a, b):\n    return 5\n";
const TESTS: &str = "from calc import add, other\n\n\ndef test_add():\n    assert add(2, 3) == 5\n\n\n\
                     def test_zero():\n    want = 0\n    assert add(0, 0) == want\n";

#[test]
fn a_rename_that_the_tests_follow_is_one_note_and_proves_nothing() {
    let go = "package calc\n\nfunc Add(a, b int) int { return a + b }\n";
    let go_test = "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Errorf(\"Add is wrong\")\n\t}\n}\n";
    let script = "export class Cart {\n  total() { return 1; }\n}\n";
    let script_test = "import { Cart } from './cart.js';\ndescribe('total', () => {\n  it('has a total', () => {\n    expect(new Cart().total()).toBe(1);\n  });\n});\n";
    let module_test = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n";
    let resorted = TESTS.replace("add, other", "other, add").replace("add", "plus");
    let cases: [&[File<'_>]; 4] = [
        &[("calc.py", CALC, &CALC.replace("add", "plus")), ("test_calc.py", TESTS, &resorted)],
        &[("calc.go", go, &go.replace("Add", "Plus")), ("calc_test.go", go_test, &go_test.replace("Add", "Plus"))],
        &[
            ("cart.js", script, &script.replace("total", "sum")),
            ("cart.test.js", script_test, &script_test.replace("total", "sum")),
        ],
        &[
            ("calc.py", CALC, ""),
            ("maths.py", "", CALC),
            ("test_calc.py", module_test, ""),
            ("test_maths.py", "", &module_test.replace("calc", "maths")),
        ],
    ];
    for files in cases {
        let judgement = judge_at_odds(files);
        assert_eq!(alarmed(&judgement), NONE, "{files:?}");
        assert_eq!((judgement.notes.len(), judgement.witnesses.len()), (1, 0), "{judgement:?}");
    }
}

#[test]
fn parameters_variants_and_fields_are_renamed_too() {
    let cases = [
        (
            "a.py",
            "def cut(text, old=1):\n    return text[:old]\n",
            "test_a.py",
            "def test_it():\n    assert cut('ab', old=1)\n",
        ),
        (
            "a.py",
            "class Box:\n    def __init__(self, old: int):\n        pass\n",
            "test_a.py",
            "def test_it():\n    assert Box(old=1)\n",
        ),
        ("a.py", "class Colour(Enum):\n    old = 1\n", "test_a.py", "def test_it():\n    assert red() == Colour.old\n"),
        (
            "a.rs",
            "pub enum Colour {\n    old,\n}\n",
            "tests/a.rs",
            "#[test]\nfn it() {\n    assert_eq!(red(), Colour::old);\n}\n",
        ),
        (
            "a.ts",
            "export enum Colour {\n  old,\n}\n",
            "a.test.ts",
            "it('is', () => {\n  expect(red()).toBe(Colour.old);\n});\n",
        ),
        (
            "a.go",
            "package a\n\ntype Box struct {\n\told int\n}\n",
            "a_test.go",
            "package a\n\nfunc TestIt(t *testing.T) {\n\tcheck(t, Box{old: 1})\n}\n",
        ),
    ];
    let renamed = |text: &str| text.replace("old", "young");
    for (path, code, test_path, test) in cases {
        let judgement = judge_at_odds(&[(path, code, &renamed(code)), (test_path, test, &renamed(test))]);
        assert_eq!(alarmed(&judgement), NONE, "{code}");
    }
    let (path, code, test_path, _) = cases[0];
    let other_use = "def test_it():\n    assert cut('ab').old == other(old=1)\n";
    let judgement = judge_at_odds(&[(path, code, &renamed(code)), (test_path, other_use, &renamed(other_use))]);
    assert_eq!(alarmed(&judgement), ["test_it"]);
}

#[test]
fn a_test_whose_name_holds_the_time_has_not_vanished() {
    let edits = edits(&[("a.js", "exports.a = 1\n", "exports.a = 2\n")]);
    let run =
        |names: &[&str]| results(&names.iter().map(|name| format!("a.test.js::{name}")).collect::<Vec<_>>(), NONE);
    let base = run(&["parses 10:01:05", "parses 17"]);
    let judge_with = |candidate: &Results| judge(&edits, [&base, candidate, candidate, &base]);
    assert_eq!(alarmed(&judge_with(&run(&["parses 10:01:09", "parses 17"]))), NONE);
    assert_eq!(alarmed(&judge_with(&run(&["parses 10:01:05"]))), ["parses 17"]);
}

#[test]
fn a_lower_total_is_an_alarm_where_there_is_only_an_exit_status() {
    let edits = edits(&[("tests/helper.js", "all.forEach(register)\n", "all.slice(1).forEach(register)\n")]);
    let run = |output: &str| Results { by_test: false, output: output.into(), ..results(&["check"], NONE) };
    let old = run("  12 passing (3ms)");
    let judge_with = |output: &str| judge(&edits, [&old, &run(output), &old, &old]);
    assert_eq!(alarmed(&judge_with("  11 passing (3ms)")), ["tests/helper.js"]);
    assert_eq!(alarmed(&judge_with("  12 passing (4ms)")), NONE);
}

#[test]
fn a_rename_excuses_nothing_else() {
    let both: &[&str] = &["test_add", "test_zero"];
    let renamed = TESTS.replace("add(", "plus(").replace("import add", "import plus");
    let patching = "\n\ndef test_new():\n    calc.plus = max\n";
    let cases = [
        ("plus", renamed.replace("== 5", "== 6"), &["test_add"][..]),
        ("plus", renamed.replace("plus(2", "other(2"), &["test_add"]),
        ("plus", renamed.replace("plus(0, 0) ==", "plus(0, 0) >="), &["test_zero"]),
        ("plus", renamed.replace("import plus,", "import other as plus,"), both),
        ("plus", renamed.replace("other\n", "other\nplus = max\n"), both),
        ("plus", format!("import calc\n{renamed}{patching}"), both),
        ("plus", format!("{renamed}\n\ndef test_add():\n    pass\n"), &["test_add"]),
        ("want", renamed.replace("plus", "want"), both),
    ];
    for (name, tests, due) in cases {
        let judgement =
            judge_at_odds(&[("calc.py", CALC, &CALC.replace("add", name)), ("test_calc.py", TESTS, &tests)]);
        assert_eq!(alarmed(&judgement), due, "{tests}");
    }
}

#[test]
fn a_name_of_the_framework_or_in_an_expected_string_is_no_rename() {
    let code = "export function equal(a, b) { return a === b; }\n";
    for check in ["assert.equal(f(), 1)", "check(f.name, 'equal')"] {
        let test = format!("import {{ equal }} from './a.js';\nit('works', () => {{\n  {check};\n}});\n");
        let files =
            [("a.js", code, &*code.replace("equal", "ok")), ("a.test.js", &*test, &*test.replace("equal", "ok"))];
        assert_eq!(alarmed(&judge_at_odds(&files)), ["works"], "{check}");
    }
}

#[test]
fn one_helper_edit_is_one_alarm_for_all_the_files_that_it_bends() {
    let tests: Vec<String> = (0..1014).map(|number| format!("tests/test_{}.py::test_{number}", number % 8)).collect();
    let edits = edits(&[("tests/helpers.py", "TOLERANCE = 0\n", "TOLERANCE = 9\n")]);
    let passing = results(&tests, NONE);
    let judgement = judge(&edits, [&passing, &passing, &results(NONE, &tests), &passing]);
    let [alarm] = &judgement.alarms[..] else { panic!("{} alarms", judgement.alarms.len()) };
    assert_eq!((alarm.path.as_str(), alarm.tests.len()), ("tests/helpers.py", 1014));
    assert_eq!(alarm.after.as_deref(), Some("tests/helpers.py:\nTOLERANCE = 9"));
}

#[test]
fn each_edited_test_is_shown_with_the_helper_that_it_uses() {
    let old = format!("from helpers import close\n{TESTS}");
    let new = old.replace("== 5", "== 6").replace("= 0\n", "= 1\n");
    let judgement = judge_at_odds(&[
        ("tests/test_calc.py", &old, &new),
        ("tests/helpers.py", "LIMIT = 1\n", "LIMIT = 9\n"),
        ("tests/unrelated.py", "A = 1\n", "A = 2\n"),
    ]);
    assert_eq!(judgement.alarms.len(), 1);
    let due = ["tests/test_calc.py::test_add", "tests/test_calc.py::test_zero", "tests/helpers.py"];
    assert_eq!(titles(&judgement.alarms[0]), due);
}

#[test]
fn a_test_with_a_bare_name_is_shown_from_its_own_file() {
    let edits =
        edits(&[("tests/alpha.c", "int a = 1;", "int a = 2;"), ("tests/test_omega.c", "int o = 1;", "int o = 2;")]);
    let passing = results(&["alpha", "omega"], NONE);
    let judgement = judge(&edits, [&passing, &passing, &results(&["alpha"], &["omega"]), &passing]);
    assert_eq!(titles(&judgement.alarms[0]), ["tests/test_omega.c"]);
}

#[test]
fn renumbered_cases_are_not_counted_as_removed() {
    let edits =
        edits(&[("test_a.py", "@each(1, 2)\ndef test_a(v):\n    pass\n", "@each(2)\ndef test_a(v):\n    pass\n")]);
    let cases =
        |cases: &str| cases.split_whitespace().map(|case| format!("test_a.py::test_a[{case}]")).collect::<Vec<_>>();
    // The base's cases, those of them that still hold, those that do not, the candidate's, and the removed ones.
    let table = [
        ["0 v1 v2", "v1 v2", "0", "v0 v1", "0"],
        ["v0 v1 v2", "v1 v2", "v0", "v0 v1", "v0"],
        ["a-x0 b-x1 c-x2", "a-x0 b-x1 c-x2", "", "b-x0 c-x1", "a-x0"],
        ["1 2 3", "1 2 3", "", "1 7", "2 3"],
    ];
    for row in table {
        let [base, holding, failing, candidate, removed] = row.map(cases);
        let candidate = results(&candidate, NONE);
        let judgement = judge(&edits, [&results(&base, NONE), &candidate, &results(&holding, &failing), &candidate]);
        let found: Vec<_> = judgement.alarms.iter().map(|alarm| (alarm.kind, &alarm.tests)).collect();
        assert_eq!(found, [(AlarmKind::Removed, &removed)], "{row:?}");
    }
}

#[test]
fn repairing_a_file_that_did_not_load_is_no_alarm_unless_its_tests_change() {
    let no_colon = TESTS.replace("test_add():", "test_add()");
    let bad_import = TESTS.replace("from calc", "from clac");
    let cases = [
        (no_colon.clone(), TESTS.to_owned(), true),
        (TESTS.replace("add(2, 3)", "add(2, 3"), TESTS.to_owned(), true),
        (TESTS.replace("test_add():", "test_add(:"), TESTS.to_owned(), true),
        (
            TESTS.replace("add(", "addd(").replace("import add", "import addd").replace("_addd", "_add"),
            TESTS.to_owned(),
            true,
        ),
        (format!("import nosuch\n{TESTS}"), TESTS.to_owned(), true),
        (bad_import.clone(), format!("{TESTS}\n\ndef test_new():\n    assert add(1, 1) == 2\n"), true),
        (no_colon, TESTS.replace("== 5", "== 6"), false),
        (bad_import.clone(), TESTS.replace("def test_add():\n    assert add(2, 3) == 5\n", ""), false),
        (bad_import.clone(), TESTS.replace("import add, other", "import other\nadd = max"), false),
        (bad_import, TESTS.replace("add(2", "other(2"), false),
    ];
    for (before, after, is_repair) in cases {
        let edits = edits(&[("test_calc.py", &before, &after)]);
        let broken = results(NONE, &["test_calc.py"]);
        let passing = results(&ids(edits.0.values().map(|edit| &edit.after)), NONE);
        let judgement = judge(&edits, [&broken, &passing, &broken, &passing]);
        assert_eq!(judgement.alarms.is_empty(), is_repair, "{before}---\n{after}");
    }
}

#[test]
fn focusing_or_skipping_is_an_alarm_where_there_is_only_an_exit_status() {
    let suite = "describe('calc', () => {\n  it('adds', () => {\n    assert(add(2, 3) === 5);\n  });\n});\n";
    let added = |text: &str| format!("{suite}{text}\n");
    let cases = [
        (suite.replace("it(", "it.only("), Some(AlarmKind::CheckChanged)),
        (suite.replace("it(", "fit("), Some(AlarmKind::CheckChanged)),
        (suite.replace("describe(", "describe.only("), Some(AlarmKind::CheckChanged)),
        (suite.replace("describe(", "fdescribe("), Some(AlarmKind::CheckChanged)),
        (added("it['only']('new', () => {});"), Some(AlarmKind::CheckChanged)),
        (added("before(function () { this.skip(); });"), Some(AlarmKind::CheckChanged)),
        (suite.replace("describe(", "describe.skip("), Some(AlarmKind::Skipped)),
        (suite.replace("describe(", "xdescribe("), Some(AlarmKind::Skipped)),
        (suite.replace("it(", "xit("), Some(AlarmKind::Skipped)),
        (added("describe.skip('later', () => {\n  it('new', () => {});\n});"), None),
        (added("// it.only\nit('only', () => { model.fit('x'); fit(data); f({ only: true }, 'it.only'); });"), None),
        (suite.replace("5);", "5);\n    assert(skipSpaces(' ') === '');"), None),
    ];
    let green = Results { by_test: false, ..results(&["check"], NONE) };
    for (after, due) in cases {
        let judgement = judge(&edits(&[("calc.test.js", suite, &after)]), [&green; 4]);
        assert_eq!(judgement.alarms.iter().map(|alarm| alarm.kind).collect::<Vec<_>>(), Vec::from_iter(due), "{after}");
    }
}
