//! Where probes go. That they compile and leave their marks is tested with the real runners.

use super::Insertions;
use crate::change::differences::{Difference, Differences};
use crate::change::edits::Edits;

/// The new text with `@` at each insertion point, or the kind of difference.
fn marked(path: &str, before: &str, after: &str) -> String {
    let edits: Edits = [(path.to_owned(), Some(before.to_owned()), Some(after.to_owned()))].into_iter().collect();
    let changes = Differences::of(&edits);
    let (_, difference) = changes.iter().next().unwrap();
    match difference {
        Difference::Source(changed) if changed.only_tests => "only tests".into(),
        Difference::Source(changed) => {
            let mut file = Insertions::new(changed.source);
            changed.extent.points.iter().for_each(|point| file.before(point, "@"));
            String::from_utf8(file.into_bytes()).unwrap()
        }
        Difference::Inert => "inert".into(),
        Difference::Opaque => "opaque".into(),
        Difference::Data | Difference::Deleted => "data".into(),
    }
}

#[test]
fn a_probe_goes_before_the_innermost_changed_statement() {
    let cases = [
        ("a.py", "def f(a):\n    if a:\n        return OLD\n", "def f(a):\n    if a:\n        @\n        return NEW\n"),
        ("a.py", "def f(a=OLD):\n    'Doc'\n    return a\n", "def f(a=NEW):\n    'Doc'\n    @\n    return a\n"),
        ("a.py", "def f(): return OLD\n", "def f(): @; return NEW\n"),
        ("a.py", "class A:\n    x = OLD\n", "class A:\n    x = NEW\n"),
        ("a.js", "function f(a) {\n  if (a)\n    go(OLD)\n}\n", "function f(a) {\n  if (a)\n    { @ go(NEW) }\n}\n"),
        ("a.rs", "fn f() {\n match a {\n  1 => OLD,\n }\n}\n", "fn f() {\n match a {\n  1 => { @ NEW },\n }\n}\n"),
        ("a.rs", "const fn f() -> u8 {\n OLD\n}\n", "const fn f() -> u8 {\n NEW\n}\n"),
        ("a.go", "package a\nfunc f() {\n\tgo1()\n\tg(OLD)\n}\n", "package a\nfunc f() {\n\tgo1()\n\t@ g(NEW)\n}\n"),
        ("a.c", "int f(int a) {\n if (a)\n  return OLD;\n}\n", "int f(int a) {\n if (a)\n  { @ return NEW; }\n}\n"),
        ("A.java", "class A {\n A() {\n  super(OLD);\n }\n}\n", "class A {\n A() {\n  super(NEW);@ \n }\n}\n"),
    ];
    for (path, before, expected) in cases {
        assert_eq!(marked(path, before, &before.replace("OLD", "NEW")), expected);
    }
}

#[test]
fn a_function_that_only_lost_lines_is_probed_at_its_start() {
    let after = "def f(a):\n    return a\n\ndef g():\n    pass\n";
    let expected = "def f(a):\n    @\n    return a\n\ndef g():\n    pass\n";
    assert_eq!(marked("a.py", &after.replace("    return", "    check(a)\n    return"), after), expected);
}

#[test]
fn comments_and_layout_are_no_change_but_indentation_and_tuples_are() {
    let before = "def f(a):\n    if a:\n        g((1))\n        h()\n";
    assert_eq!(marked("a.py", before, &before.replace("h()", "h( )  # why")), "inert");
    assert!(marked("a.py", before, &before.replace("        h", "    h")).contains('@'));
    assert!(marked("a.py", before, &before.replace("(1)", "(1,)")).contains('@'));
    assert_eq!(marked("a.rb", "go\n", "# why\ngo\n"), "inert");
    assert_eq!(marked("a.rb", "go\n", "stop\n"), "opaque");
    assert_eq!(marked("a.rs", "fn f() {}\n", "fn f() {}\n#[test]\nfn t() { f() }\n"), "only tests");
}
