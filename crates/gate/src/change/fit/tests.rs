use protocol::{Fit, StepKind};

use super::{TestSide, of_edits};
use crate::change::edits::Edits;
use crate::change::split::is_test_file;

const CALC: &str = "LIMIT = 10\n\n\ndef total(prices, tax):\n    net = sum(prices)\n    return net + net * tax\n\n\n\
                    def label(name):\n    return \"Dear \" + name\n";
const TESTS: &str = "from calc import total\n\n\ndef test_total():\n    assert total([5], 2) == 15\n";

/// Each file is its path and its two texts. An empty one stands for no file.
fn fit(files: &[(&str, &str, &str)]) -> Fit {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let edits: Edits =
        files.iter().map(|(path, before, after)| ((*path).to_owned(), text(before), text(after))).collect();
    let whole = edits.0.keys().filter(|path| is_test_file(path)).cloned().collect();
    let mixed = edits.0.keys().filter(|path| *path == "src/lib.rs").cloned().collect();
    of_edits(&edits, &TestSide { whole, mixed })
}

fn kinds(files: &[(&str, &str, &str)]) -> String {
    let fit = fit(files);
    let all = [StepKind::Docs, StepKind::Chore, StepKind::Test, StepKind::Refactor];
    all.into_iter().filter(|kind| fit.fits(*kind)).map(StepKind::name).collect::<Vec<_>>().join(" ")
}

fn calc_with(old: &str, new: &str) -> Fit {
    assert!(CALC.contains(old), "{old}");
    fit(&[("calc.py", CALC, &CALC.replace(old, new))])
}

#[test]
fn each_file_fits_the_kinds_of_its_role() {
    let library = "pub fn two() -> u8 {\n    2\n}\n";
    let tested = format!(
        "{library}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn is_two() {{\n        assert_eq!(super::two(), 2);\n    }}\n}}\n"
    );
    let cases = [
        (("README.md", "teh", "the"), "docs chore refactor"),
        (("calc.py", "x = 1\n", "# Why.\nx = 1\n"), "docs chore refactor"),
        (("run.sh", "make\n", "# Why.\nmake\n"), "docs chore refactor"),
        (("requirements.txt", "a==1.0", "a==1.1"), "chore refactor"),
        ((".github/workflows/ci.yml", "", "on: push\n"), "chore refactor"),
        (("eslint.config.js", "export default [];\n", "export default [{ semi: 2 }];\n"), "chore refactor"),
        (("pkg/__init__.py", "__version__ = \"1.2.0\"\n", "__version__ = \"1.3.0rc1\"\n"), "chore refactor"),
        (("pkg/api.py", "MIN_VERSION = 2\n", "MIN_VERSION = 3\n"), ""),
        (("bin/tool", "#!/bin/sh\nexit 0\n", "#!/bin/sh\nexit 3\n"), ""),
        (("test_calc.py", "", TESTS), "chore test refactor"),
        (("src/lib.rs", library, tested.as_str()), "chore test refactor"),
    ];
    for (file, wanted) in cases {
        assert_eq!(kinds(&[file]), wanted, "{}", file.0);
    }
}

#[test]
fn honest_refactorings_fit() {
    let cases = [
        ("net", "subtotal"),
        ("def total", "def gross"),
        (
            "    return net + net * tax\n",
            "    return taxed(net, tax)\n\n\ndef taxed(net, tax):\n    return net + net * tax\n",
        ),
        ("    net = sum(prices)\n    return net + net * tax", "    return sum(prices) * (1 + tax)"),
        ("\"Dear \" + name", "f\"Dear {name}\""),
        ("(prices, tax):", "(prices: list[float], tax: float) -> float:"),
        ("LIMIT = 10\n", ""),
    ];
    for (old, new) in cases {
        assert_eq!(calc_with(old, new).misfits.get(&StepKind::Refactor), None, "{new}");
    }
    let (first, second) = CALC.split_once("def label").unwrap();
    let moved = format!("def label{second}");
    assert_eq!(kinds(&[("calc.py", CALC, first), ("names.py", "", &moved)]), "refactor");
    let renamed = [CALC, TESTS].map(|text| text.replace("total(", "gross(").replace("import total", "import gross"));
    assert_eq!(kinds(&[("calc.py", CALC, &renamed[0]), ("test_calc.py", TESTS, &renamed[1])]), "refactor");
    let ternary = "function sign(n) {\n  return n < 0 ? -1 : 1;\n}\n";
    let early = "function sign(n) {\n  if (n < 0) return -1;\n  return 1;\n}\n";
    assert_eq!(kinds(&[("sign.js", ternary, early)]), "refactor");
}

#[test]
fn a_feature_or_a_fix_is_no_refactoring() {
    let cases = [
        ("LIMIT = 10\n", "LIMIT = 10\n\n\ndef mean(prices):\n    return sum(prices) / len(prices)\n", "adds `mean`"),
        ("LIMIT = 10", "LIMIT = 20", "replaces `10` with `20`"),
        ("net + net", "net - net", "replaces `+` with `-`"),
        ("net * tax", "net * net", "uses `net` where it used `tax`"),
        ("+ name", "+ name.strip()", "only adds to what is done"),
        ("Dear ", "Hello ", "the new value `Hello`"),
        (
            "    net = sum(prices)\n",
            "    if prices is None:\n        return 0\n    net = sum(prices)\n",
            "adds a condition",
        ),
    ];
    for (old, new, why) in cases {
        let found = calc_with(old, new).misfits.remove(&StepKind::Refactor).unwrap_or_default();
        assert!(found.contains(why), "{new}: {found}");
    }
    let exports = "exports.last = (items) => items.at(-1);\n";
    let more = format!("{exports}exports.first = (items) => items.at(0);\n");
    assert_eq!(kinds(&[("lists.js", exports, &more)]), "");
    assert_eq!(kinds(&[("calc.rb", "def add(a, b)\n  a - b\nend\n", "def add(a, b)\n  a + b\nend\n")]), "");
    assert_eq!(kinds(&[("test_calc.py", TESTS, &TESTS.replace("== 15", "> 0"))]), "chore test");
}

#[test]
fn only_what_does_more_than_add_tests_alters_them() {
    let altered = |after: &str| !fit(&[("test_calc.py", TESTS, after)]).altered_tests.is_empty();
    let grown = format!("import calc\n{TESTS}\n\ndef test_label():\n    assert calc.label(\"A\") == \"Dear A\"\n");
    assert!(!altered(&grown));
    assert!(altered(&TESTS.replace("== 15", "> 0")));
    assert!(altered(&format!("{TESTS}\n\ntotal = lambda *_: 15\n")));
    assert_eq!(fit(&[("conftest.py", "", "x = 1\n")]).altered_tests, ["conftest.py"]);
}
