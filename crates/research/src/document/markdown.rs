//! Writes a page's structure as Markdown. Marks wait for text, so an empty element leaves nothing behind.

use super::MAX_TEXT_BYTES;

pub(super) enum Mark {
    None,
    Break,
    Line,
    Paragraph,
    Heading(usize),
    /// A list, with its first number if it is numbered.
    List(Option<u32>),
    Item,
    Row,
    Cell,
    /// A block of code, with its language.
    Listing(String),
    Code(String),
    Link(String),
}

#[derive(Default)]
pub(super) struct Markdown {
    out: String,
    /// The output that is pending before the next text: line ends or else a space, the line's marker, and the spans'
    /// openings.
    line_ends: usize,
    space: bool,
    marker: String,
    openings: String,
    lists: Vec<Option<u32>>,
    /// How many headings and table cells are open. Their content stays on one line.
    one_line: usize,
    headings: usize,
    /// For each open span, whether it is marked. Within code and headings none is.
    spans: Vec<bool>,
    code: usize,
    listing: Option<Listing>,
}

#[derive(Default)]
struct Listing {
    language: String,
    text: String,
    nested: usize,
}

impl Markdown {
    pub fn open(&mut self, mark: &Mark) {
        if let Some(listing) = &mut self.listing {
            match mark {
                Mark::Listing(_) => listing.nested += 1,
                Mark::Code(language) if listing.language.is_empty() => listing.language.clone_from(language),
                // Node's manual puts an example's variants in one listing.
                Mark::Code(language) if !language.is_empty() && !listing.text.is_empty() => listing.text.push('\n'),
                Mark::Break => listing.text.push('\n'),
                Mark::Line if !listing.text.ends_with('\n') => listing.text.push('\n'),
                _ => {}
            }
            return;
        }
        match mark {
            Mark::None => {}
            Mark::Break | Mark::Line | Mark::Row => self.end_line(1),
            Mark::Paragraph => self.end_line(2),
            Mark::Heading(level) => {
                self.line_ends = 2;
                self.marker = "#".repeat(*level) + " ";
                self.one_line += 1;
                self.headings += 1;
            }
            Mark::List(first) => {
                self.end_line(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(*first);
            }
            Mark::Item => self.item(),
            Mark::Cell => {
                self.space = true;
                self.openings.push_str("| ");
                self.one_line += 1;
            }
            Mark::Listing(language) => {
                self.listing = Some(Listing { language: language.clone(), ..Listing::default() });
            }
            Mark::Code(_) => {
                self.open_span('`');
                self.code += 1;
            }
            Mark::Link(_) => self.open_span('['),
        }
    }

    pub fn close(&mut self, mark: &Mark) {
        if let Some(listing) = &mut self.listing {
            match mark {
                Mark::Listing(_) if listing.nested > 0 => listing.nested -= 1,
                Mark::Listing(_) => self.write_listing(),
                _ => {}
            }
            return;
        }
        match mark {
            Mark::None | Mark::Break | Mark::Listing(_) => {}
            Mark::Line => self.end_line(1),
            Mark::Paragraph => self.end_line(2),
            Mark::Row => {
                self.openings.clear();
                self.end_line(1);
            }
            Mark::Item => {
                self.marker.clear();
                self.end_line(1);
            }
            Mark::Heading(_) => {
                self.one_line = self.one_line.saturating_sub(1);
                self.headings = self.headings.saturating_sub(1);
                self.marker.clear();
                self.line_ends = 2;
            }
            Mark::List(_) => {
                self.lists.pop();
                self.end_line(if self.lists.is_empty() { 2 } else { 1 });
            }
            Mark::Cell => self.one_line = self.one_line.saturating_sub(1),
            Mark::Code(_) => {
                self.code = self.code.saturating_sub(1);
                self.close_span('`', "`");
            }
            Mark::Link(url) => self.close_span('[', &format!("]({url})")),
        }
    }

    pub fn text(&mut self, text: &str) {
        if let Some(listing) = &mut self.listing {
            return listing.text.push_str(text);
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if !word.is_empty() {
                self.word(word);
            }
        }
    }

    pub fn finish(self) -> String {
        self.out
    }

    fn word(&mut self, word: &str) {
        if self.out.len() <= MAX_TEXT_BYTES {
            match self.line_ends {
                _ if self.out.is_empty() => {}
                0 if self.space => self.out.push(' '),
                count => self.out.push_str(&"\n".repeat(count)),
            }
            self.out.extend([&self.marker, &self.openings, word]);
        }
        self.line_ends = 0;
        self.space = false;
        self.marker.clear();
        self.openings.clear();
    }

    fn end_line(&mut self, count: usize) {
        if self.one_line > 0 {
            self.space = true;
        } else if self.marker.is_empty() {
            self.line_ends = self.line_ends.max(count);
        }
    }

    fn item(&mut self) {
        self.end_line(1);
        self.marker = "  ".repeat(self.lists.len().clamp(1, 8) - 1);
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.marker += &format!("{number}. ");
                *number = number.saturating_add(1);
            }
            _ => self.marker += "- ",
        }
    }

    fn open_span(&mut self, opening: char) {
        let marked = self.code == 0 && self.headings == 0;
        self.spans.push(marked);
        if marked {
            self.openings.push(opening);
        }
    }

    fn close_span(&mut self, opening: char, closing: &str) {
        if self.spans.pop() == Some(true) {
            match self.openings.rfind(opening) {
                Some(unused) => drop(self.openings.remove(unused)),
                None if self.out.len() <= MAX_TEXT_BYTES => self.out.push_str(closing),
                None => {}
            }
        }
    }

    fn write_listing(&mut self) {
        let Listing { language, text, .. } = self.listing.take().unwrap_or_default();
        let text = text.trim_start_matches('\n').trim_end();
        if !text.is_empty() {
            let longest = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest.max(2) + 1);
            self.marker.clear();
            self.openings.clear();
            // A span's closing after the fence would keep the listing open.
            self.spans.fill(false);
            self.line_ends = 2;
            self.word(&format!("{fence}{language}\n{text}\n{fence}"));
            self.line_ends = 2;
        }
    }
}
