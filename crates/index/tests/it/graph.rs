//! Imports as files, and the tests that reach them.

use crate::tree::Tree;

/// The first file imports exactly `imports`, and is the only test that reaches the last.
#[track_caller]
fn check(files: &[(&str, &str)], imports: &[&str]) {
    let tree = Tree::new(files);
    let index = tree.index();
    let first = files[0].0;
    let last = files[files.len() - 1].0;
    assert_eq!(index.imports(first), imports);
    assert!(imports.iter().all(|path| index.importers(path).contains(&first.to_owned())));
    assert_eq!(index.tests_reaching(&[last]), [first]);
}

#[test]
fn python() {
    let files = [
        ("tests/test_cart.py", "import json\nfrom shop import cart as c\nfrom shop.pay import charge\n"),
        ("tests/test_other.py", "import shop.json\n"),
        ("src/shop/__init__.py", ""),
        ("src/shop/json.py", ""),
        ("src/shop/pay.py", "from . import cart\n"),
        ("src/shop/cart.py", "from .tax.rates import *\nfrom . import pay\n"),
        ("src/shop/tax/rates.py", "from ..... import nothing\n"),
    ];
    check(&files, &["src/shop/cart.py", "src/shop/pay.py"]);
}

#[test]
fn rust() {
    let files = [
        ("app/tests/it.rs", "use std::fmt;\nuse my_shop::{Cart, pay::{self}};\n#[test]\nfn works() {}\n"),
        ("broken/Cargo.toml", "[package"),
        ("shop/Cargo.toml", "[package]\nname = \"my-shop\"\n"),
        ("shop/src/lib.rs", "mod cart;\npub mod pay;\nmod tax;\npub use cart::Cart;\n"),
        ("shop/src/pay/mod.rs", "use super::Cart;\n"),
        ("shop/src/cart.rs", "fn f() { crate::tax::rates::vat(); }\n"),
        ("shop/src/tax.rs", "pub mod rates;\n"),
        ("shop/src/tax/rates.rs", ""),
    ];
    check(&files, &["shop/src/cart.rs", "shop/src/pay/mod.rs"]);
    let inline = "#[cfg(test)]\nmod tests { use super::*; }\n";
    let index = Tree::new(&[("src/a.rs", inline), ("src/lib.rs", "mod a;")]).index();
    assert_eq!((index.imports("src/a.rs"), index.tests_reaching(&["src/a.rs"])), (vec![], vec!["src/a.rs".into()]));
}

#[test]
fn scripts() {
    let files = [
        ("app/src/a.test.ts", "import a from './a.js';\nimport 'react';\nconst b = require('@/b');\n"),
        ("app/src/a.ts", "export * from '@shop/ui';\n"),
        ("app/src/b/index.jsx", ""),
        ("ui/package.json", r#"{"name": "@shop/ui", "main": "dist/index.js"}"#),
        ("ui/src/index.ts", ""),
    ];
    check(&files, &["app/src/a.ts", "app/src/b/index.jsx"]);
}

#[test]
fn go() {
    let files = [
        ("cart/cart_test.go", "package cart\nimport (\n\"testing\"\n\"example.com/shop/pay\"\n)\n"),
        ("go.mod", "module example.com/shop\n"),
        ("pay/pay.go", "package pay\n"),
        ("pay/pay_test.go", "package pay\n"),
        ("cart/cart.go", "package cart\nimport t \"example.com/shop/tax\"\n"),
        ("tax/tax.go", "package tax\n"),
    ];
    check(&files, &["pay/pay.go"]);
}

#[test]
fn java() {
    let files = [
        ("src/test/java/shop/CartTest.java", "import static shop.pay.Pay.charge;\nclass CartTest { Cart cart; }\n"),
        ("src/main/java/shop/pay/Pay.java", "class Pay {}\n"),
        ("src/main/java/shop/Cart.java", "import shop.tax.Tax;\nclass Cart {}\n"),
        ("src/main/java/shop/tax/Tax.java", "class Tax {}\n"),
    ];
    check(&files, &["src/main/java/shop/Cart.java", "src/main/java/shop/pay/Pay.java"]);
}

#[test]
fn c() {
    let files = [
        ("tests/cart_test.cc", "#include <stdio.h>\n#include <shop/cart.h>\n#include \"../src/pay.h\"\n"),
        ("include/shop/cart.h", ""),
        ("src/pay.h", ""),
        ("src/cart.c", ""),
    ];
    check(&files, &["include/shop/cart.h", "src/pay.h"]);
}

#[test]
fn aliases_and_packages_lead_to_sources() {
    let settings = "{ // with comments\n\"compilerOptions\": {\"baseUrl\": \"app\", \"paths\": {\n\
                    \"#lib/*\": [\"gone/*\", \"../lib/*/src\"], \"#lib/one\": [\"one.ts\"],}}}";
    let files = [
        ("app/a.test.ts", "import '#lib/tax';\nimport '#lib/one';\nimport 'parts/b';\nimport 'ui';\nimport 'react';\n"),
        ("tsconfig.base.json", settings),
        ("app/tsconfig.json", &"[\n".repeat(100_000)),
        ("app/one.ts", ""),
        ("app/parts/b.ts", ""),
        ("lib/one/src/index.ts", ""),
        ("lib/tax/src/index.ts", ""),
        ("ui/package.json", r#"{"name": "ui", "main": "index.js"}"#),
        ("ui/index.js", "module.exports = require('./dist/ui.js')\n"),
        ("ui/src/index.ts", ""),
    ];
    check(&files, &["app/one.ts", "app/parts/b.ts", "lib/tax/src/index.ts", "ui/src/index.ts"]);
}

#[test]
fn a_go_file_imports_the_files_whose_names_it_uses() {
    let files = [
        ("cart/cart_test.go", "package cart\nimport \"shop/pay\"\nfunc TestIt() { pay.Charge(Total()) }\n"),
        ("go.mod", "module shop\n"),
        ("cart/cart.go", "package cart\nfunc Total() {}\n"),
        ("cart/spare.go", "package cart\nfunc Spare() {}\n"),
        ("pay/charge.go", "package pay\nfunc Charge() {}\n"),
        ("pay/refund.go", "package pay\nfunc Refund() {}\n"),
    ];
    check(&files, &["cart/cart.go", "pay/charge.go"]);
}

#[test]
fn imports_for_a_type_checker_are_not_followed_when_the_program_runs() {
    let python = "import b\nif t.TYPE_CHECKING:\n    import b, c\nelse:\n    import d\n";
    let script = "import type { B } from './b';\nexport type { C } from './c';\nimport type from './d';\n";
    let others = ["b.py", "c.py", "d.py", "b.ts", "c.ts", "d.ts"].map(|path| (path, ""));
    let index = Tree::new(&[&[("a.py", python), ("a.ts", script)], &others[..]].concat()).index();
    assert_eq!((index.imports("a.py").len(), index.imports("a.ts").len()), (3, 3));
    assert_eq!(index.imports_when_run("a.py"), ["b.py", "d.py"]);
    assert_eq!(index.imports_when_run("a.ts"), ["d.ts"]);
}
