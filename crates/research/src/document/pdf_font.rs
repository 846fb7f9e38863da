//! The text and the width of each code of a PDF font.

use std::collections::HashMap;

use lopdf::{Dictionary, Document, Encoding, Object};

const MAX_MAP_BYTES: usize = 2 << 20;
/// This width is in thousandths of the font's size. The standard fonts come without widths.
const USUAL_WIDTH: f32 = 500.0;

pub(super) struct Font<'a> {
    encoding: Option<Encoding<'a>>,
    pub code_bytes: usize,
    /// The first code, the last, and their width.
    widths: Vec<(i64, i64, f32)>,
    default_width: f32,
    unit: f32,
    known: HashMap<i64, (String, f32)>,
}

impl<'a> Font<'a> {
    pub fn new(pdf: &'a Document, font: &'a Dictionary) -> Self {
        let encoding = font.get_font_encoding_with_limit(pdf, MAX_MAP_BYTES).ok();
        let unit = array(pdf, font, b"FontMatrix").next().and_then(number).unwrap_or(0.001);
        let mut this = Self {
            encoding,
            code_bytes: 1,
            widths: Vec::new(),
            default_width: USUAL_WIDTH,
            unit,
            known: HashMap::new(),
        };
        if let Some(Object::Dictionary(descendant)) = array(pdf, font, b"DescendantFonts").next() {
            this.code_bytes = 2;
            // This font's codes number glyphs. Read as letters, they would be nonsense.
            this.encoding.take_if(|encoding| matches!(encoding, Encoding::OneByteEncoding(_)));
            this.default_width = descendant.get(b"DW").ok().and_then(number).unwrap_or(1000.0);
            let mut entries = array(pdf, descendant, b"W");
            while let (Some(&Object::Integer(first)), Some(next)) = (entries.next(), entries.next()) {
                match next {
                    Object::Array(widths) => this.list(first, widths.iter()),
                    &Object::Integer(last) => {
                        this.widths.extend(entries.next().and_then(number).map(|width| (first, last, width)));
                    }
                    _ => break,
                }
            }
        } else {
            let first = font.get_deref(b"FirstChar", pdf).and_then(Object::as_i64).unwrap_or(0);
            this.list(first, array(pdf, font, b"Widths"));
        }
        this
    }

    /// A code's text, empty if that is unknown, and its width as a share of the font's size.
    pub fn glyph(&mut self, bytes: &[u8]) -> &(String, f32) {
        let code = bytes.iter().fold(0, |code, &byte| code << 8 | i64::from(byte));
        self.known.entry(code).or_insert_with(|| {
            let text = self.encoding.as_ref().and_then(|encoding| encoding.bytes_to_string(bytes).ok());
            let text = text.unwrap_or_default().replace('\u{fffd}', "");
            // TeX's fonts keep their ligatures at these codes, and often do not say so.
            let text = match (text.as_str(), bytes) {
                ("\u{fb00}", _) | ("", [11]) => "ff".into(),
                ("\u{fb01}", _) | ("", [12]) => "fi".into(),
                ("\u{fb02}", _) | ("", [13]) => "fl".into(),
                ("\u{fb03}", _) | ("", [14]) => "ffi".into(),
                ("\u{fb04}", _) | ("", [15]) => "ffl".into(),
                _ => text,
            };
            let listed = self.widths.iter().find(|(first, last, _)| (first..=last).contains(&&code));
            (text, listed.map_or(self.default_width, |&(.., width)| width) * self.unit)
        })
    }

    fn list(&mut self, first: i64, widths: impl Iterator<Item = &'a Object>) {
        let room = 0x1_0000_usize.saturating_sub(self.widths.len());
        let listed = (first..=0xffff).zip(widths).take(room);
        self.widths.extend(listed.filter_map(|(code, width)| Some((code, code, number(width)?))));
    }
}

pub(super) fn number(object: &Object) -> Option<f32> {
    object.as_float().ok()
}

fn array<'a>(pdf: &'a Document, owner: &'a Dictionary, key: &[u8]) -> impl Iterator<Item = &'a Object> + use<'a> {
    let items = owner.get_deref(key, pdf).and_then(Object::as_array).into_iter().flatten();
    items.map(|item| pdf.dereference(item).map_or(item, |(_, item)| item))
}
