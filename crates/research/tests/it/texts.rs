//! Passages, excerpts and links.

use research::{excerpt, links, passages};

#[track_caller]
fn check_headings(text: &str, expected: &[&str]) {
    assert_eq!(passages(text, 1000).iter().map(|passage| &passage.heading).collect::<Vec<_>>(), expected);
}

#[test]
fn a_passage_knows_the_headings_above_it() {
    check_headings("intro\n# A\n## B ##\nb\n## C\nc\n# D\nd", &["", "A > B", "A > C", "D"]);
    check_headings("A\r\n===\r\na\r\n\r\nB\r\n---\r\nb", &["A", "A > B"]);
    check_headings("# A\n```sh\n# comment\n\n# another\n```\n#hashtag", &["A"]);
    check_headings("# Using C#\ntext", &["Using C#"]);
}

#[test]
fn front_matter_is_no_heading() {
    check_headings("---\nlayout: page\n---\ntext\n\n### A\na", &["", "A"]);
}

#[test]
fn a_long_paragraph_is_split_at_sentences() {
    let texts: Vec<_> =
        passages("One two three four. Five six seven.", 26).into_iter().map(|passage| passage.text).collect();
    assert_eq!(texts, ["One two three four.", "Five six seven."]);
}

#[test]
fn an_excerpt_holds_what_bears_on_the_question() {
    let filler = "Nothing of note is said in this paragraph.\n\n".repeat(50);
    let text = format!("# Client\n\n{filler}## Retrying\n\nPass `attempts=3`.\n\n## Other\n\n{filler}");
    assert_eq!(excerpt(&text, "How do I set retries?", 300), "[…]\n\n## Retrying\n\nPass `attempts=3`.\n\n[…]");
    assert_eq!(excerpt(&text, "zebra", 24), "# Client\n\nNothing\n\n[…]");
    assert_eq!(excerpt(&text, "zebra", text.len()), text);
}

#[test]
fn links_lose_the_punctuation_around_them() {
    for (text, expected) in [
        ("See https://a.test/x, then HTTP://b.test/y?z=1.", &["https://a.test/x", "HTTP://b.test/y?z=1"][..]),
        ("(at https://a.test/Rust_(language))", &["https://a.test/Rust_(language)"]),
        ("[https://a.test/](https://a.test/) <https://b.test>", &["https://a.test/", "https://b.test"]),
        (
            "**https://a.test/x** _https://a.test/y_ `https://a.test/z`",
            &["https://a.test/x", "https://a.test/y", "https://a.test/z"],
        ),
        ("请看https://a.test/文档。谢谢", &["https://a.test/文档"]),
        ("http://[::1]:80/?next=http://b.test", &["http://[::1]:80/?next=http://b.test"]),
        ("git+https://a.test/x, https:// and httpx", &[]),
    ] {
        assert_eq!(links(text), expected, "{text}");
    }
}
