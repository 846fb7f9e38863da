//! Markdown with no markup of its author's: HTML stays text, a picture becomes a link, and links go only to the web.

use std::collections::HashSet;

use maud::{Markup, PreEscaped, html};
use protocol::text::inert;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::highlight;

pub fn render(text: &str) -> Markup {
    render_changed(text, None)
}

/// Marks the lines that `before` lacks.
pub fn render_changed(text: &str, before: Option<&str>) -> Markup {
    let text = inert(text);
    let old: Option<HashSet<&str>> = before.map(|text| text.lines().collect());
    let is_new = |at: usize| {
        let line = || text[text[..at].rfind('\n').map_or(0, |at| at + 1)..].lines().next().unwrap_or_default();
        old.as_ref().is_some_and(|old| !old.contains(line()))
    };
    let raw = |markup: Markup| Event::Html(markup.0.into());
    // A page's own headings take the first two levels.
    let lowered = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
    let mut links = Vec::new();
    let mut listing = None::<(String, String)>;
    let events = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    let events = events.filter_map(|(event, place)| {
        Some(match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let name = if let CodeBlockKind::Fenced(name) = kind { name.into_string() } else { String::new() };
                listing = Some((name, String::new()));
                return None;
            }
            Event::Text(text) if listing.is_some() => {
                listing.as_mut()?.1.push_str(&text);
                return None;
            }
            Event::End(TagEnd::CodeBlock) => listing.take().map(|(name, code)| raw(highlight::block(&name, &code)))?,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                if is_new(place.start) {
                    raw(html! { ins { (&*text) } })
                } else {
                    Event::Text(text)
                }
            }
            Event::Code(text) if is_new(place.start) => raw(html! { ins { code { (&*text) } } }),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_kept = is_web(&dest_url) && !links.contains(&true);
                links.push(is_kept);
                let address = html! { (&*dest_url) }.0;
                is_kept
                    .then(|| Event::Html(format!(r#"<a href="{address}" rel="noreferrer" target="_blank">"#).into()))?
            }
            Event::End(TagEnd::Link | TagEnd::Image) => links.pop()?.then(|| Event::Html("</a>".into()))?,
            Event::Start(Tag::Heading { level, .. }) => Event::Html(format!("<{}>", lowered(level)).into()),
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lowered(level))),
            // An alignment would be an inline style, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
            other => other,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html! { .prose { (PreEscaped(html)) } }
}

pub fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_is_a_link_and_a_script_is_text() {
        let html = render("![cat](https://example.com/c.png) [x](javascript:alert(1)) <script>1</script>").0;
        let link = r#"<a href="https://example.com/c.png" rel="noreferrer" target="_blank">cat</a>"#;
        assert_eq!(html, format!("<div class=\"prose\"><p>{link} x &lt;script&gt;1&lt;/script&gt;</p>\n</div>"));
    }

    #[test]
    fn only_new_lines_are_marked() {
        let html = render_changed("- one\n- two\n", Some("- one\n")).0;
        assert!(html.contains("<li>one</li>") && html.contains("<li><ins>two</ins></li>"), "{html}");
    }

    #[test]
    fn no_text_yields_a_tag_or_an_attribute_of_its_own() {
        let pieces = [
            "<img src=x>",
            "<",
            ">",
            "\"",
            "\n",
            "\n\n",
            "```",
            "![",
            "[",
            "](",
            ")",
            "http://a",
            "data:x",
            " onload=x ",
            "# ",
            "|a|\n|:-|\n",
            "`",
            "<a href='",
            "é",
            "]: ",
            "<b@c.de>",
            "    ",
        ];
        let tags = "div p a pre code span ins h3 h4 h5 h6 table thead tbody tr th td blockquote br hr ul li em strong";
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let text: String = (0..14).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for tag in render_changed(&text, random.bool().then_some("")).0.split('<').skip(1) {
                let tag = tag.split_once('>').unwrap().0.trim_matches(['/', ' ']);
                let (name, rest) = tag.split_once(' ').unwrap_or((tag, ""));
                let is_link = rest.starts_with("href=\"http://") && rest.matches('"').count() == 6;
                let is_own = rest.is_empty() || is_link || matches!(rest, "class=\"prose\"" | "tabindex=\"0\"");
                assert!(tags.split(' ').any(|tag| tag == name) && is_own, "<{tag}> of {text:?}");
            }
        }
    }
}
