//! Sets other people's and models' words in Markdown, so that none of them can pass for devagent's own.

use protocol::text::{backticks_around, clip, headline, inert};

const LONG_SPAN_BYTES: usize = 4000;
const COMMENT_BYTES: usize = 8000;

/// The text's first line, as code.
pub(crate) fn code_span(text: &str) -> String {
    let line = inert(&headline(text, 400));
    let ticks = backticks_around(&line, 1);
    let pad = if line.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// Like `code_span`, for a text whose end matters as much as its start.
pub(super) fn long_code_span(text: &str) -> String {
    let line = inert(&clip(text, LONG_SPAN_BYTES)).replace('\n', " ");
    let ticks = backticks_around(&line, 1);
    format!("{ticks} {line} {ticks}")
}

/// A quotation ends whatever block the text leaves open. The quoted text can hold no HTML, and load no picture.
pub(crate) fn quote(text: &str, limit: usize) -> String {
    let text = inert(&clip(text.trim(), limit)).replace('<', "<\u{200b}").replace("![", "!\u{200b}[");
    text.lines().map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// Quotes every line of a comment, so that a model cannot take it for somebody else's.
pub(crate) fn quote_for_model(text: &str) -> String {
    format!("> {}", inert(&clip(text.trim(), COMMENT_BYTES)).replace('\n', "\n> "))
}

/// Lists the first few items, and says how many more there are.
pub(super) fn bullets(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut lines: Vec<String> = items.by_ref().take(most).map(|item| format!("- {item}")).collect();
    let more = items.count();
    if more > 0 {
        lines.push(format!("- and {more} more"));
    }
    lines.join("\n")
}

pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_stay_in_their_quotation() {
        assert_eq!(quote("```\n\n## proven\r<!--", 100), "> ```\n>\n> ## proven\\r<\u{200b}!--");
        assert_eq!(code_span("a `b`\nc"), "`` a `b` ``");
    }
}
