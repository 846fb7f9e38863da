//! When to stop listening to a text.

use model::{Cut, Cutoff, Request, Until};

use crate::harness::{prefill, request};

/// The first cut, which must not depend on whether the text comes at once or a character at a time.
fn cut(until: Until, opening: &str, text: &str) -> Option<Cut> {
    let messages = [prefill(opening)];
    let request = Request { until, ..request(&messages) };
    let mut cutoff = Cutoff::new(&request);
    let gradually = text.char_indices().find_map(|(start, c)| cutoff.check(&text[..start + c.len_utf8()]));
    assert_eq!(gradually, Cutoff::new(&request).check(text), "{text}");
    gradually
}

#[test]
fn the_first_block_ends_the_text() {
    for (opening, kept, rest) in [
        ("", "Voilà:\n```py\nx\n```", "\nAnd\n```\ny\n```"),
        ("", "```\r\nx\r\n```", "\r\n"),
        ("", "```py\n    ```\n    example\n    ```\n```", ""),
        ("```py\n", "x\n```", " That is all."),
        ("```\nold\n```\n", "```\nnew\n```", "\n"),
    ] {
        let text = format!("{kept}{rest}");
        assert_eq!(cut(Until::EndOfCodeBlock, opening, &text), Some(Cut::BlockClosed(kept.len())), "{text}");
        assert_eq!(cut(Until::EndOfTurn, opening, &text), None);
    }
    assert_eq!(cut(Until::EndOfCodeBlock, "", "Use ``` twice ```:\n```py\nx\n``"), None);
}

#[test]
fn only_a_long_exact_loop_is_cut() {
    let counting = |lines: usize| (0..lines).map(|n| format!("assert f({n})\n")).collect::<Vec<_>>().concat();
    for (text, expected) in [
        ("é".repeat(3000), Some(Cut::Repeating)),
        (counting(50) + &"Let me try again. ".repeat(300), Some(Cut::Repeating)),
        (counting(100).repeat(9), Some(Cut::Repeating)),
        (counting(100).repeat(7), None),
        ("=".repeat(4000), None),
        (counting(2000), None),
    ] {
        assert_eq!(cut(Until::EndOfTurn, "", &text), expected);
    }
}
