//! Undoes the escapes of addresses, quoted strings, HTML and terminals, and keeps track of where each byte came from.
//!
//! Encoders disagree on which characters they escape, so a text is decoded rather than each value encoded.

use std::ops::Range;

const ENTITIES: [(&str, char); 5] = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];
const LONGEST_ENTITY: usize = 10;
const LONGEST_COLOUR: usize = 40;
pub(crate) const ESCAPE: u8 = 0x1b;

pub(crate) struct Unescaped {
    pub bytes: Vec<u8>,
    /// After each escape, the offset here and the offset in the source.
    shifts: Vec<(usize, usize)>,
}

impl Unescaped {
    /// `None` if the source has no escapes.
    pub fn of(source: &[u8]) -> Option<Self> {
        Self::undoing(source, |byte| matches!(byte, b'%' | b'\\' | b'&' | ESCAPE))
    }

    /// Takes out only a terminal's colour codes, which `grep --color` puts in the middle of a word.
    pub fn without_colours(source: &[u8]) -> Option<Self> {
        Self::undoing(source, |byte| byte == ESCAPE)
    }

    fn undoing(source: &[u8], starts_escape: impl Fn(u8) -> bool) -> Option<Self> {
        let mut bytes = Vec::new();
        let mut shifts = Vec::new();
        let mut copied = 0;
        for (at, byte) in source.iter().enumerate() {
            if at < copied || !starts_escape(*byte) {
                continue;
            }
            let Some((meaning, length)) = escape(&source[at..]) else { continue };
            bytes.extend_from_slice(&source[copied..at]);
            match meaning {
                EscapeValue::Nothing => {}
                EscapeValue::Byte(byte) => bytes.push(byte),
                EscapeValue::Character(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
            copied = at + length;
            shifts.push((bytes.len(), copied));
        }
        if shifts.is_empty() {
            return None;
        }
        bytes.extend_from_slice(&source[copied..]);
        Some(Self { bytes, shifts })
    }

    pub fn span_in_source(&self, span: &Range<usize>) -> Range<usize> {
        self.offset_in_source(span.start)..self.offset_in_source(span.end)
    }

    fn offset_in_source(&self, offset: usize) -> usize {
        let earlier = &self.shifts[..self.shifts.partition_point(|(here, _)| *here <= offset)];
        earlier.last().map_or(offset, |(here, in_source)| in_source + offset - here)
    }
}

enum EscapeValue {
    Nothing,
    Byte(u8),
    Character(char),
}

/// The meaning of the escape at the start of the text, and its length.
fn escape(text: &[u8]) -> Option<(EscapeValue, usize)> {
    let byte = |digits: &[u8]| Some(EscapeValue::Byte(u8::try_from(number(digits.get(..2)?, 16)?).ok()?));
    match text {
        [b'%', digits @ ..] => Some((byte(digits)?, 3)),
        [b'\\', b'x', digits @ ..] => Some((byte(digits)?, 4)),
        [b'\\', b'u', digits @ ..] => Some((EscapeValue::Character(char::from_u32(number(digits.get(..4)?, 16)?)?), 6)),
        [b'\\', sign, ..] if sign.is_ascii_punctuation() || *sign == b' ' => Some((EscapeValue::Byte(*sign), 2)),
        [ESCAPE, b'[', rest @ ..] => {
            let end = rest.iter().take(LONGEST_COLOUR).position(|byte| !matches!(byte, b'0'..=b';'))?;
            matches!(rest[end], b'm' | b'K').then_some((EscapeValue::Nothing, end + 3))
        }
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(LONGEST_ENTITY).position(|byte| *byte == b';')?];
            let character = match name {
                [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
                [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
                _ => ENTITIES.iter().find(|(known, _)| known.as_bytes() == name)?.1,
            };
            Some((EscapeValue::Character(character), name.len() + 2))
        }
        _ => None,
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
