//! Parsing real source text and shell scripts.

mod shell;

use syntax::Source;

const SAMPLES: &[(&str, &str, &str, &str)] = &[
    ("a.py", "import x\n\nclass K:\n    @cached\n    def f(self):\n        def g(): pass\n", "K.f", "    @cached"),
    ("a.rs", "struct K;\nimpl K {\n    /// Doc.\n    #[inline]\n    fn f() { g(); }\n}\n", "K.f", "    /// Doc."),
    ("a.js", "// Licence.\n\n/** Doc. */\nexport const f = (x) => { return x; };\n", "f", "/** Doc. */"),
    ("t.js", "describe('K', () => {\n  it.each([1])('adds %i', (n) => { f(n); });\n});\n", "K.adds %i", "  it.each"),
    ("a.ts", "class K {\n  f(x: number): number { return x; }\n}\n", "K.f", "  f(x"),
    ("a.go", "package a\n\n// F does.\nfunc F() int { return 1 }\n", "F", "// F does."),
    ("A.java", "class K {\n  @Override\n  int f() { return 1; }\n}\n", "K.f", "  @Override"),
    ("a.c", "int n; // count\nstatic char *f(void) { return 0; }\n", "f", "static char"),
    ("a.cpp", "class K {\n  int f() { return 1; }\n};\n", "K.f", "  int f"),
];

#[test]
fn functions_are_found_with_their_documentation() {
    for &(path, text, name, first_line) in SAMPLES {
        let functions = Source::parse(path, text).unwrap().functions();
        let [function] = &functions[..] else { panic!("{path}: {functions:?}") };
        assert_eq!([&function.scope[..], std::slice::from_ref(&function.name)].concat().join("."), name);
        assert!(text[function.whole.clone()].starts_with(first_line), "{path}: {function:?}");
    }
}

#[test]
fn only_new_syntax_errors_are_reported() {
    let error = |before: &str, after: &str| {
        Source::parse("a.py", after).unwrap().new_error(Source::parse("a.py", before).as_ref()).map(|error| error.line)
    };
    assert_eq!(error("x = 1\n", "x = 1\ndef f(:\n    pass\n"), Some(2));
    assert_eq!(error("def f():\n    pass\n", "def f():\nreturn 1\n"), Some(1));
    assert_eq!(error("x = (]\n", "y = 1\nx = (]\n"), None);
    for &(path, text, ..) in SAMPLES {
        assert_eq!(Source::parse(path, text).unwrap().new_error(None), None, "{path}");
    }
}

#[test]
fn tokens_ignore_formatting() {
    let plain = "f('a', 12)";
    let formatted = "f(\n  \"a\",  # why\n  12,\n)";
    let one = Source::parse("a.py", plain).unwrap();
    let other = Source::parse("a.py", formatted).unwrap();
    assert_eq!(one.tokens(0..plain.len()), ["f", "(", "a", "12", ")"]);
    assert_eq!(other.tokens(0..formatted.len()), one.tokens(0..plain.len()));
    assert_eq!(one.literals(0..plain.len()), ["a", "12"]);
}

#[test]
fn mangled_source_gives_ranges_within_the_text() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let &(path, text, ..) = random.choice(SAMPLES).unwrap();
        let mut text: Vec<char> = text.chars().collect();
        for _ in 0..random.usize(1..5) {
            let at = random.usize(..text.len());
            text[at] = random.choice(['é', '\n', '{', '"', ' ', '\r']).unwrap();
        }
        let source = Source::parse(path, String::from_iter(text)).unwrap();
        for function in source.functions() {
            assert!(source.text()[function.whole.clone()].contains(&source.text()[function.body]));
        }
    }
}

fn mixed(path: &str, code: &str, tests: &str) -> String {
    Source::parse(path, code).unwrap().with_tests_of(&Source::parse(path, tests).unwrap())
}

#[test]
fn doctests_move_between_versions_of_a_file() {
    let old = "def f():\n    '''>>> f()\n    1'''\n    return 1\n\ndef g():\n    return 1\n";
    let new = "def f():\n    return 2\n\ndef g():\n    '''>>> g()\n    2'''\n    return 2\n";
    assert_eq!(
        mixed("a.py", new, old),
        "def f():\n    '''>>> f()\n    1'''\n    return 2\n\ndef g():\n    \"\"\n    return 2\n"
    );
    assert_eq!(mixed("a.py", old, old), old);
}

#[test]
fn rust_test_modules_and_examples_move_between_versions_of_a_file() {
    let old = "/// ```\n/// old();\n/// ```\nfn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { fn old() {} }\n";
    let new = "/// Plain.\nfn f() -> u8 { 2 }\n";
    assert_eq!(mixed("a.rs", new, old), old.replace("{ 1 }", "{ 2 }"));
    assert_eq!(mixed("a.rs", old, new), "/// Plain.\nfn f() -> u8 { 1 }\n\n");
}
