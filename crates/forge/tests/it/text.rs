//! Defusing text, and fitting it to a limit.

use forge::{defuse, defuse_plain, fit};
use proptest::prelude::*;
use testkit::{property_config, text_of};

#[test]
fn mentions_and_closing_keywords_are_broken_and_nothing_else() {
    // Each `^` is where a break belongs.
    for expected in [
        "@^ann, (@^org/team) _@^bob_ a/@^cy \\@^di &#64;^ed &commat;^flo",
        "ann@a.test, a @ b, https://a.test/@ann/post",
        "`@property` and\n\n```python\n@cache\n```\n@^ann",
        "an open `tick @^ann",
        "<details>\n```\n@^ann\n```",
        "a | b\n--|--\n`x | @^ann`",
        "F^ixes #1, c^loses: o/r#2, **r^esolved** GH-3, f^ix\n!4, r^eopens #5",
        "c^lose https://a.test/o/r/issues/6 and c^loses [#7](x)",
        "`f^ixes #1`",
        "See #1, prefix #2, fix the bug in #3, fixes 4 tests",
    ] {
        assert_eq!(defuse(&expected.replace('^', "")).replace('\u{200b}', "^"), expected);
    }
    assert_eq!(defuse_plain("`@ann`"), "`@\u{200b}ann`");
}

#[test]
fn defusing_only_adds_breaks_and_once_is_enough() {
    let pieces = [" @ann", " fixes #1", "@", "close", "#2", " ", "\n", "`", "```", "é", "ſ", "&#64;", "o/r", ":", "*"];
    proptest!(property_config(3000), |(text in text_of(&pieces, 12))| {
        let markdown = defuse(&text);
        prop_assert_eq!(&markdown.replace('\u{200b}', ""), &text);
        prop_assert_eq!(&defuse(&markdown), &markdown);
        prop_assert!(!markdown.contains(" fixes #1"));
        prop_assert!(!defuse_plain(&text).contains(" @ann"));
    });
}

#[test]
fn a_cut_closes_what_it_leaves_open() {
    let text = format!("Why.\n<details>\n\n````text\n```\n{}````\n</details>", "a line\n".repeat(100));
    let fitted = fit(&text, 120);
    assert!(fitted.starts_with("Why.") && fitted.ends_with("a line\n````\n\n</details>\n\n*(cut to fit)*"), "{fitted}");
}

#[test]
fn a_fitted_text_is_within_any_limit() {
    let pieces = ["word ", "\n", "```", "~~~~", "<details>", "</details>", "日本語", "🦀", "  "];
    proptest!(property_config(3000), |(text in text_of(&pieces, 60), limit in 0..300_usize)| {
        let fitted = fit(&text, limit);
        prop_assert!(fitted.len() <= limit);
        prop_assert_eq!(fitted == text, text.len() <= limit);
    });
}
