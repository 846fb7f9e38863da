//! The facts, on small real trees.

use components::Graph;
use index::Index;
use insight::{Findings, SmellKind, check_citations, explanation, overview, smells};
use proptest::prelude::*;
use tempfile::TempDir;
use testkit::{property_config, text_of};

const SHOP: [(&str, &str); 8] = [
    ("README.md", "# Shop\n\n[![badge](x)](y)\n\nSells hats over the\ncounter.\n"),
    ("pyproject.toml", "[project]\nname = 'shop'\n[project.scripts]\nshop = 'shop.cli:run'\n"),
    ("shop/__init__.py", ""),
    ("shop/cli.py", "from shop.cart import Cart, checkout\n\n\ndef run():\n    print(checkout(Cart()))\n"),
    (
        "shop/cart.py",
        "\"\"\"What a customer buys.\"\"\"\nfrom shop.tax import rate\n\n\nclass Cart:\n    def total(self):\n        return 1\n\n\n\
         def checkout(cart):\n    \"\"\"The price with tax.\"\"\"\n    return cart.total() * rate()\n",
    ),
    ("shop/tax.py", "def rate():\n    return 2\n"),
    ("shop/my fx.py", "def rate():\n    return 3\n\n\nprint(rate())\n"),
    (
        "tests/test_cart.py",
        "from shop.cart import Cart, checkout\n\n\ndef test_price():\n    assert checkout(Cart()) == 2\n",
    ),
];

fn indexed(files: &[(&str, &str)]) -> (Index, Graph, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join("project").join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let index =
        Index::open_folder(&folder.path().join("cache"), &folder.path().join("project"), None, &|_, _| ()).unwrap();
    let graph =
        Graph::read(&index.files().iter().map(|file| file.path.clone()).collect::<Vec<_>>(), &|path| index.text(path));
    (index, graph, folder)
}

#[track_caller]
fn assert_has(findings: &Findings, title: &str, lines: &[&str]) {
    let section = findings.sections.iter().find(|section| section.title.starts_with(title)).unwrap().markdown();
    assert_eq!(section.lines().skip(1).map(|line| &line[2..]).collect::<Vec<_>>(), lines);
}

#[test]
fn an_overview_follows_the_entry_point_through_the_code() {
    let (index, graph, _folder) = indexed(&SHOP);
    let findings = overview(&index, &graph, &[("shop", "pytest")]);
    assert!(findings.markdown().contains("README.md:5  Sells hats over the counter."));
    assert_has(&findings, "Entry points", &["shop/cli.py:4  the command shop"]);
    assert_has(
        &findings,
        "Flow",
        &["shop/cli.py:4  the command shop calls Cart, checkout", "shop/cart.py:10  checkout calls rate, Cart.total"],
    );
    assert!(findings.markdown().contains("shop/cart.py  12 lines; imports shop/tax.py"));
    assert_eq!(findings.diagram.as_ref().unwrap().matches("-->").count(), 2);
    assert!(check_citations(&index, &findings.markdown()).removed.is_empty());
}

#[test]
fn a_symbol_is_told_from_another_of_its_name() {
    let (index, graph, _folder) = indexed(&SHOP);
    let explain = |target| explanation(&index, &graph, target);
    let checkout = explain("shop/cart.py:checkout").unwrap();
    assert_has(&checkout, "It depends on", &["shop/tax.py:1  function rate", "shop/cart.py:6  method Cart.total"]);
    assert_has(&checkout, "Its tests", &["tests/test_cart.py:5  test_price", "tests/test_cart.py:1"]);
    for same in ["checkout", "./shop/cart.py:12", "shop/cart.py::checkout"] {
        assert_eq!(explain(same).unwrap().markdown(), checkout.markdown(), "{same}");
    }
    assert_has(
        &explain("shop/tax.py:rate").unwrap(),
        "It is used by",
        &["shop/cart.py:12  checkout", "shop/cart.py:2"],
    );
    assert_has(&explain("shop/cart.py").unwrap(), "It is used by", &["shop/cli.py"]);
    assert_has(&explain("shop/").unwrap(), "Its tests", &["tests/test_cart.py"]);
    for (unknown, near) in [
        ("rate", "shop/tax.py:rate"),
        ("shop/tax.py:99", "shop/tax.py:rate"),
        ("shop/crat.py", "shop/cart.py"),
        ("shop/cart.py:chekout", "checkout"),
        ("shop/cli.py:Cart", "shop/cart.py:Cart"),
    ] {
        let remedy = explain(unknown).unwrap_err().remedy.unwrap();
        assert!(remedy.contains(near), "{unknown}: {remedy}");
    }
}

#[test]
fn only_citations_that_exist_stay() {
    let (index, _, _folder) = indexed(&SHOP);
    let kept = "`shop/cart.py:10-12`, shop/my fx.py:1, at 12:30 on localhost:80, 10.0.0.1:80, example.com:443 or http://a.b/c:1.";
    assert_eq!(check_citations(&index, kept).text, kept);
    assert_eq!(check_citations(&index, "(tax.py:2)").text, "(shop/tax.py:2)");
    for wrong in [
        "shop/tax.py:3",
        "shop/tax.py:0",
        "shop/tax.py:1-9",
        "shop/tax.py#L7",
        "shop/fee.py:1",
        "/etc/hosts:1",
        "tax.py:99999999999999999999999",
    ] {
        assert_eq!(check_citations(&index, &format!("See {wrong}.")).text, "See [no such place].");
    }
}

#[test]
fn what_is_left_of_any_prose_cites_nothing_wrong() {
    let (index, _, _folder) = indexed(&SHOP);
    let pieces = ["shop/", "tax.py", "my fx.py", ":", "#L", "1", "7", "-", " ", "é", ".", "`", "\n", "://"];
    proptest!(property_config(3000), |(prose in text_of(&pieces, 11))| {
        let again = check_citations(&index, &check_citations(&index, &prose).text);
        prop_assert_eq!(again.removed, []);
    });
}

#[test]
fn each_kind_of_smell_is_found_and_clean_code_has_none() {
    assert!(smells(&indexed(&SHOP).0).is_empty());
    let lines = |range: std::ops::Range<usize>, form: &str| {
        range.map(|n| form.replace('N', &n.to_string())).collect::<String>()
    };
    let a = format!(
        "import b\n\n\ndef long():\n{}\n\ndef knotty(x):\n{}\n\ndef spare():\n    pass\n\n\n@route\ndef page():\n    long(), knotty(1), b.twin()\n",
        lines(0..60, "    vN = N\n"),
        lines(0..12, "    if x == N:\n        return N\n")
    );
    let b = format!(
        "import a\n\n\ndef twin():\n    if a:\n{}\n\ndef hook():\n    pass\n",
        lines(20..28, "        vN = N\n")
    );
    let found = smells(&indexed(&[("a.py", &a), ("b.py", &b), ("setup.cfg", "plugin = b:hook\n")]).0);
    let found: Vec<_> = found.iter().map(|smell| (smell.kind, smell.path.as_str(), smell.line, smell.size)).collect();
    let wanted = [
        (SmellKind::LongFunction, "a.py", 4, 61),
        (SmellKind::ComplexFunction, "a.py", 67, 13),
        (SmellKind::Duplicate, "b.py", 6, 8),
        (SmellKind::ImportCycle, "a.py", 1, 2),
        (SmellKind::Unused, "a.py", 94, 2),
    ];
    assert_eq!(found, wanted);
}

#[test]
fn a_call_on_something_else_is_no_dependency_and_vendored_code_has_no_smells() {
    let user = "import os, tools\n\n\ndef run(table):\n    os.link(table.get(1))\n    tools.pack()\n";
    let tools = "def link(): ...\ndef pack(): ...\nclass Store:\n    def get(self): ...\n";
    let (index, graph, _folder) =
        indexed(&[("user.py", user), ("tools.py", tools), ("vendor/a.py", "def spare(): ...\n")]);
    assert_has(&explanation(&index, &graph, "run").unwrap(), "It depends on", &["tools.py:2  function pack"]);
    assert!(smells(&index).iter().all(|smell| smell.path != "vendor/a.py"));
}

#[test]
fn the_commands_of_setuptools_are_entry_points_and_a_shared_check_is_given_once() {
    for manifest in [
        ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n\tshop = cli:run\npytest11 =\n\tx = cli:plug\n"),
        ("setup.py", "setup(entry_points={'console_scripts': ['shop=cli:run'], 'pytest11': ['x = cli:plug']})\n"),
    ] {
        let (index, graph, _folder) = indexed(&[manifest, ("cli.py", "def run(): ...\ndef plug(): ...\n")]);
        let findings = overview(&index, &graph, &[("a", "make"), ("a", "tox"), ("b", "make")]);
        assert_has(&findings, "Entry points", &["cli.py:1  the command shop"]);
        assert_has(&findings, "Build and test", &["make", "tox"]);
    }
}

#[test]
fn an_import_for_the_type_checker_closes_no_cycle() {
    let files = [("a.py", "import b\n"), ("b.py", "if TYPE_CHECKING:\n    import a\n")];
    assert!(smells(&indexed(&files).0).is_empty());
}
