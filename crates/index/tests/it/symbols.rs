//! Symbols, calls and references in each language.

use syntax::Symbol;

use crate::tree::Tree;

/// Each has a documented method `Cart.total` with two branches, which calls `add`.
const CARTS: &[(&str, &str, &str)] = &[
    (
        "a.py",
        "MAX = 1\nclass Cart:\n    @cached\n    def total(self):\n        '''Sums.\n\n        More.'''\n        n = 0\n        if a and b: self.add(n)\n",
        "variable MAX 1-1, class Cart 2-9, method Cart.total 4-9",
    ),
    (
        "a.rs",
        "const MAX: u8 = 1;\nstruct Cart<T>(T);\nimpl<T> Cart<T> {\n    /// Sums.\n    /// More.\n    #[inline]\n    fn total() { if a && b { Self::add::<u8>(); } }\n}\n",
        "variable MAX 1-1, struct Cart 2-2, method Cart.total 7-7",
    ),
    (
        "a.js",
        "const fs = require('fs');\nexports.go = () => { const n = 1; };\nclass Cart {\n  /**\n   * Sums.\n   */\n  total() { xs.map(() => { if (a && b) this.add(); }); }\n}\n",
        "function go 2-2, class Cart 3-8, method Cart.total 7-7",
    ),
    (
        "a.ts",
        "export type Id = number;\ninterface Priced { price(): number }\nexport class Cart {\n  // Sums.\n  total = (): Id => a || b ? add<Id>() : 0;\n}\n",
        "type Id 1-1, interface Priced 2-2, method Priced.price 2-2, class Cart 3-6, method Cart.total 5-5",
    ),
    (
        "a.go",
        "package a\nconst Max = 1\ntype Cart struct{}\n// Sums.\nfunc (c *Cart) total() {\n\tvar n = 0\n\tif a && b { c.add(n) }\n}\n",
        "variable Max 2-2, struct Cart 3-3, method Cart.total 5-8",
    ),
    (
        "A.java",
        "class Cart {\n  int max = 1;\n  /** Sums. */\n  @Override\n  void total() { int n = 0; if (a && b) this.add(n); }\n}\n",
        "class Cart 1-6, variable Cart.max 2-2, method Cart.total 5-5",
    ),
    (
        "a.cpp",
        "namespace shop { class Cart { void total(); }; }\n// Sums.\nint &Cart::total() { if (a && b) this->add(); }\n",
        "module shop 1-1, class shop.Cart 1-1, method Cart.total 3-3",
    ),
    (
        "a.c",
        "#define MAX 1\ntypedef struct cart { int n; } Cart;\n/* Sums. */\nstatic char *total(struct cart *c) {\n  int n = 0;\n  if (a && b) add(n);\n}\n",
        "macro MAX 1-1, type Cart 2-2, struct Cart.cart 2-2, function total 4-7",
    ),
];

#[test]
fn every_language_has_an_outline_with_documentation_branches_and_calls() {
    let index = Tree::new(&CARTS.iter().map(|(path, text, _)| (*path, *text)).collect::<Vec<_>>()).index();
    for &(path, _, expected) in CARTS {
        let outline = index.outline(path);
        let shown = |symbol: &Symbol| {
            format!("{} {} {}-{}", symbol.kind.name(), symbol.qualified, symbol.first_line, symbol.last_line)
        };
        assert_eq!(outline.iter().map(shown).collect::<Vec<_>>().join(", "), expected);
        let total = outline.last().unwrap();
        assert_eq!((&*total.path, total.doc.as_deref(), total.branches), (path, Some("Sums."), 2));
        assert!(total.signature.contains("total"), "{total:?}");
        let call = index.calls(path).into_iter().find(|call| call.callee == "add");
        assert_eq!(call.expect(path).within.as_ref(), Some(&total.qualified));
    }
}

#[test]
fn names_lead_to_definitions_references_or_suggestions() {
    let index = Tree::new(&[
        ("shop/cart.py", "class Cart:\n    def total(self): pass\nclass Bill:\n    def total(self): pass\n"),
        ("shop/pay.py", "# total\ndef pay(cart):\n    log('total')\n    return f'{cart.total()}'\n"),
    ])
    .index();
    let lines = |name| index.definitions(name).iter().map(|symbol| symbol.first_line).collect::<Vec<_>>();
    assert_eq!([lines("total"), lines("Bill::total"), lines("shop.cart.Cart.total")], [vec![2, 4], vec![4], vec![2]]);
    assert!(lines("ill.total").is_empty() && lines("").is_empty());
    let [reference] = &index.references("Cart.total")[..] else { panic!("{:?}", index.references("total")) };
    assert_eq!((&*reference.path, reference.line, reference.within.as_deref()), ("shop/pay.py", 4, Some("pay")));
    assert_eq!(index.nearest("Bill.totl")[0], "Bill.total");
    assert_eq!(index.nearest("src/carts.py")[0], "shop/cart.py");
    assert!(index.nearest("zebra").is_empty());
}

#[test]
fn broken_and_deeply_nested_code_keeps_what_can_be_read() {
    let deep = format!("function top() {{}}\nx = {}{}\n", "[\n".repeat(20_000), "]".repeat(20_000));
    let nested = "function f() {\n".repeat(500) + &"}\n".repeat(500);
    let broken = "def good(): pass\ndef bad(:\n";
    let index = Tree::new(&[("deep.js", &deep), ("nested.js", &nested), ("broken.py", broken)]).index();
    assert_eq!([index.definitions("top").len(), index.definitions("good").len()], [1, 1]);
    assert_eq!(index.outline("nested.js").len(), 32);
}
