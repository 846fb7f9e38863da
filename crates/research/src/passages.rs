//! Splits a long text at its headings and paragraphs.

use std::ops::Range;

use crate::text::line;

const MAX_HEADING_BYTES: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// The headings that the passage lies under, as in `Client > Timeouts`. Empty before the first.
    pub heading: String,
    pub text: String,
}

/// A heading, a paragraph or a fenced listing.
struct Block<'a> {
    range: Range<usize>,
    heading: Option<(usize, &'a str)>,
}

/// All of `text`, in order, in passages of at most `max_bytes` (or one character). Headings stay in the text too.
pub fn passages(text: &str, max_bytes: usize) -> Vec<Passage> {
    let mut trail: Vec<(usize, String)> = Vec::new();
    let mut heading = String::new();
    let mut spans: Vec<(String, Range<usize>)> = Vec::new();
    // Headings with nothing under them yet join what follows.
    let mut only_headings = false;
    for block in blocks(text) {
        if let Some((level, title)) = block.heading {
            trail.retain(|&(outer, _)| outer < level);
            trail.push((level, line(title, MAX_HEADING_BYTES)));
            heading = trail.iter().map(|(_, title)| title.as_str()).collect::<Vec<_>>().join(" > ");
        }
        let Range { mut start, end } = block.range;
        let joins = only_headings || block.heading.is_none();
        if let Some((_, last)) = spans.pop_if(|(_, last)| joins && (only_headings || end - last.start <= max_bytes)) {
            start = last.start;
        }
        while start < end {
            let length = piece(&text[start..end], max_bytes);
            spans.push((heading.clone(), start..start + length));
            start += length;
        }
        only_headings = block.heading.is_some();
    }
    let passage = |(heading, range): (String, Range<usize>)| {
        let text = text[range].trim_start_matches(['\n', '\r']).trim_end();
        (!text.is_empty()).then(|| Passage { heading, text: text.to_owned() })
    };
    spans.into_iter().filter_map(passage).collect()
}

/// The heading that a text opens with.
pub(crate) fn title(text: &str) -> Option<String> {
    blocks(crate::text::cut(text, 1024)).first()?.heading.map(|(_, title)| title.to_owned())
}

/// How much of `text` goes into one passage: up to the last line, sentence or word that fits.
fn piece(text: &str, max_bytes: usize) -> usize {
    if text.len() <= max_bytes {
        return text.len();
    }
    let fits = crate::text::cut(text, max_bytes);
    let after = |mark: &str| fits.rfind(mark).map(|at| at + mark.len()).filter(|&end| end > fits.len() / 2);
    ["\n", ". ", " "].into_iter().find_map(after).unwrap_or(fits.len()).max(text.ceil_char_boundary(1))
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut end = front_matter(text);
    let mut fence = None::<&str>;
    let mut in_paragraph = false;
    if end > 0 {
        blocks.push(Block { range: 0..end, heading: None });
    }
    // The line before, if it began a paragraph: an underline would make it a heading.
    let mut first_line = None;
    for whole in text[end..].split_inclusive('\n') {
        let line = whole.trim();
        let start = end;
        end += whole.len();
        let above = first_line.take();
        let continued = blocks.last_mut().filter(|_| in_paragraph || fence.is_some());
        match (continued, fence) {
            (Some(block), Some(mark)) => {
                block.range.end = end;
                fence.take_if(|_| line.starts_with(mark) && line.trim_start_matches(&mark[..1]).is_empty());
            }
            _ if line.is_empty() => in_paragraph = false,
            (Some(block), _) if above.is_some() && underline(line).is_some() => {
                *block = Block { range: block.range.start..end, heading: underline(line).zip(above) };
                in_paragraph = false;
            }
            (Some(block), _) if hashes(whole).is_none() && opening_fence(line).is_none() => block.range.end = end,
            _ => {
                let heading = hashes(whole);
                fence = opening_fence(line);
                in_paragraph = heading.is_none() && fence.is_none() && underline(line).is_none();
                first_line = in_paragraph.then_some(line);
                blocks.push(Block { range: start..end, heading });
            }
        }
    }
    blocks
}

/// The length of the YAML between two `---` lines at the top. Its end is no underline, and its comments no headings.
fn front_matter(text: &str) -> usize {
    let mut lines = text.split_inclusive('\n');
    let (Some(opening), Some(first)) = (lines.next(), lines.next()) else { return 0 };
    if opening.trim_end() != "---" || !first.contains(':') {
        return 0;
    }
    let mut end = opening.len() + first.len();
    let closed = lines.inspect(|line| end += line.len()).any(|line| line.trim_end() == "---");
    if closed { end } else { 0 }
}

fn hashes(line: &str) -> Option<(usize, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    // Closing hashes stand apart from the title, unlike that of `C#`.
    let unclosed = title.trim_end().trim_end_matches('#').strip_suffix(' ').unwrap_or(title);
    ((1..=6).contains(&level) && title.starts_with(' ')).then(|| (level, unclosed.trim()))
}

/// The level of a heading underlined as in Markdown or reStructuredText.
fn underline(line: &str) -> Option<usize> {
    let level = ['=', '-', '~', '^'].iter().position(|&mark| line.chars().all(|char| char == mark))?;
    (line.len() > if level < 2 { 2 } else { 3 }).then_some(level + 1)
}

fn opening_fence(line: &str) -> Option<&str> {
    let info = line.trim_start_matches('`');
    let mark = &line[..line.len() - info.len()];
    // Longer runs of tildes are reStructuredText's underlines.
    let tildes = line.strip_prefix("~~~").is_some_and(|info| !info.starts_with('~'));
    if tildes { Some("~~~") } else { (mark.len() >= 3 && !info.contains('`')).then_some(mark) }
}
