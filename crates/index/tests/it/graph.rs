//! Imports as files, and the tests that reach them.

use crate::tree::Tree;

/// The first file imports exactly `imports`, and is the only test that reaches the last.
#[track_caller]
fn check(files: &[(&str, &str)], imports: &[&str]) {
    let tree = Tree::new(files);
    let index = tree.index();
    let (first, last) = (files[0].0, files[files.len() - 1].0);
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
    check(&files, &["src/main/java/shop/pay/Pay.java"]);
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
