//! Each signal decides between files that are otherwise alike. A tie would go to the first path.

use crate::tree::Tree;

#[track_caller]
fn check(files: &[(&str, &str)], query: &str, expected: &str) {
    let found = Tree::new(files).index().search(query, 5);
    assert_eq!(format!("{}:{}", found[0].path, found[0].line), expected, "{found:#?}");
}

#[test]
fn words_match_the_parts_of_identifiers_and_any_text() {
    let files = [("a.js", "other();\n"), ("b.js", "\nparseHTTPDates();\n"), ("c.txt", "\n\nÜber 東京都庁\n")];
    check(&files, "parsing an http date", "b.js:2");
    check(&files, "parse_http_dates", "b.js:2");
    check(&files, "über", "c.txt:3");
    check(&files, "東京", "c.txt:3");
}

#[test]
fn a_symbol_or_a_path_alone_finds_itself_even_in_a_test() {
    let files =
        [("a.py", "make_cart(make_cart())\nhelp = 'helpers.py'\n"), ("tests/helpers.py", "\ndef make_cart(): pass\n")];
    check(&files, "make_cart", "tests/helpers.py:2");
    check(&files, "helpers::make_cart()", "tests/helpers.py:2");
    check(&files, "helpers.py", "tests/helpers.py:1");
}

#[test]
fn the_product_comes_before_its_tests_and_documents() {
    let text = "rounding(price)\n";
    check(&[("a.md", text), ("a_test.py", text), ("examples/a.py", text), ("z.py", text)], "price rounding", "z.py:1");
}

#[test]
fn the_innermost_frame_and_a_named_module_count() {
    let text = "x = 1\ny = 2\n";
    let files = [("shop/a.py", text), ("shop/b.py", text)];
    let frames = "File \"/srv/lib/shop/a.py\", line 1, in f\nFile \"/srv/lib/shop/b.py\", line 2, in g";
    check(&files, frames, "shop/b.py:2");
    check(&files, "it fails in shop.b.thing", "shop/b.py:1");
    check(&files, &frames.replace("shop/b", "json/b"), "shop/a.py:1");
}

#[test]
fn a_quoted_message_beats_the_same_words_in_another_order() {
    let files =
        [("a.py", "fail('price must be positive number')\n"), ("b.py", "fail('number must be positive price')\n")];
    check(&files, "I get: number must be positive price", "b.py:1");
}

#[test]
fn a_matching_test_points_to_the_code_that_it_is_about() {
    let (code, test) = ("pay(price, twice)\n", "import bb\nrefund(price, twice)\n");
    check(&[("aa.py", code), ("bb.py", code), ("tests/test_cc.py", test)], "price paid twice", "bb.py:1");
    let namesake = ("tests/test_bb.py", "refund(price, twice)\n");
    check(&[("aa.py", code), ("bb.py", code), namesake], "price paid twice", "bb.py:1");
}

#[test]
fn words_count_more_in_the_title_in_one_function_in_a_name_and_in_a_path() {
    check(&[("a.py", "refund()\n"), ("b.py", "invoice()\n")], "invoice\nrefund", "b.py:1");
    let (apart, together) =
        ("def f(): red(); x()\ndef g(): fox(); x()\n", "def f(): x(); x()\ndef g(): red(); fox()\n");
    check(&[("a.py", apart), ("b.py", together)], "red fox", "b.py:2");
    check(&[("a.py", "def f(): red_fox()\n"), ("b.py", "def red_fox(): f()\n")], "the fox", "b.py:1");
    check(&[("a.py", "fox()\n"), ("foxes.py", "fox()\n")], "the fox", "foxes.py:1");
    check(&[("a.py", "def RedFox(): f()\n"), ("b.py", "def red_fox(): f()\n")], "why red_fox", "b.py:1");
}
