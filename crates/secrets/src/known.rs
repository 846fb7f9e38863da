//! Finds known values in a text: whole or cut short, and plain, escaped, or in base64 or hex.
//!
//! Short pieces of every form of every value are looked for, and each hit is widened as far as it matches.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};

use crate::appearance::{changes, is_for_development};
use crate::escapes::Unescaped;
use crate::origin::Origin;
use crate::pieces::{PIECE, Pieces};
use crate::values::Value;

/// Test runners cut a long value down to about this much at each end. Such a part holds a whole piece.
const SHORTEST_PART: usize = 2 * PIECE;
/// A part with fewer changes between digits and cases may be an ordinary word, unless it is as long as `LONG_PART`.
const LEAST_CHANGES: usize = 3;
const LONG_PART: usize = 24;
/// Anything shorter could be in a file, or in other base64, by chance.
const SHORTEST_CERTAIN: usize = 8;
/// An address within an address, or JSON within JSON, is escaped twice.
const MAX_DECODINGS: usize = 2;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    bytes: Vec<u8>,
    /// The length of the context at its start, which is not masked.
    context: usize,
    /// `None` for a value that may be committed, wherever it was learned.
    origin: Option<Origin>,
}

pub(crate) struct Hit {
    pub span: Range<usize>,
    /// `None` for a value that may be committed.
    pub origin: Option<Origin>,
}

pub(crate) struct Known {
    forms: Vec<Form>,
    /// The pieces of the forms that also count in part, each with its form and its offset in that.
    pieces: Pieces<(usize, usize)>,
    /// This automaton finds the other forms.
    search: AhoCorasick,
    /// The form of each of the automaton's patterns.
    whole: Vec<usize>,
}

impl Known {
    pub fn new<'a>(values: impl Iterator<Item = (&'a Value, &'a Origin)>) -> Self {
        let forms: BTreeSet<Form> = values.flat_map(|(value, origin)| forms(value, origin)).collect();
        let forms: Vec<Form> = forms.into_iter().collect();
        let mut pieces = Vec::new();
        let mut whole = Vec::new();
        for (index, form) in forms.iter().enumerate() {
            if form.context > 0 || form.bytes.len() <= SHORTEST_PART {
                whole.push(index);
                continue;
            }
            for (number, piece) in form.bytes.as_chunks::<PIECE>().0.iter().enumerate() {
                pieces.push((*piece, (index, number * PIECE)));
            }
        }
        let patterns = whole.iter().map(|index| &forms[*index].bytes);
        // This kind is the quickest to build, and the values change while a run starts.
        let search = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns);
        let search = search.expect("the values are capped in number and size");
        Self { forms, pieces: Pieces::new(pieces), search, whole }
    }

    /// The spans may overlap, and are in no order.
    pub fn find(&self, text: &str) -> Vec<Hit> {
        if self.forms.is_empty() {
            return Vec::new();
        }
        let mut hits = self.find_decoding(text.as_bytes(), MAX_DECODINGS);
        for hit in &mut hits {
            hit.span = text.floor_char_boundary(hit.span.start)..text.ceil_char_boundary(hit.span.end);
        }
        hits
    }

    fn find_decoding(&self, text: &[u8], decodings: usize) -> Vec<Hit> {
        let mut hits = self.find_plain(text);
        if decodings > 0
            && let Some(unescaped) = Unescaped::of(text)
        {
            for hit in self.find_decoding(&unescaped.bytes, decodings - 1) {
                hits.push(Hit { span: unescaped.span_in_source(&hit.span), ..hit });
            }
        }
        hits
    }

    fn find_plain(&self, text: &[u8]) -> Vec<Hit> {
        let mut hits = Vec::new();
        // For each form, the end of its last hit. The other pieces of that hit need no widening.
        let mut covered = std::collections::HashMap::new();
        let whole = self.search.find_overlapping_iter(text);
        let whole = whole.map(|found| (found.range(), (self.whole[found.pattern().as_usize()], 0)));
        let pieces = self.pieces.find(text).into_iter().map(|(start, place)| (start..start + PIECE, place));
        for (found, (index, offset)) in whole.chain(pieces) {
            if covered.get(&index).is_some_and(|end| *end >= found.end) {
                continue;
            }
            let form = &self.forms[index];
            let (before, after) = text.split_at(found.start);
            let (form_before, form_after) = form.bytes.split_at(offset);
            let left = before.iter().rev().zip(form_before.iter().rev()).take_while(|(one, other)| one == other);
            let right = after.iter().zip(form_after).take_while(|(one, other)| one == other);
            let span = found.start - left.count()..found.start + right.count();
            if form.is_found_at(text, &span) {
                covered.insert(index, span.end);
                let is_most = span.len() * 2 > form.bytes.len();
                let origin = form.origin.clone().filter(|_| is_most);
                hits.push(Hit { span: span.start + form.context..span.end, origin });
            }
        }
        hits
    }
}

impl Form {
    /// `span` is as much of the text as matches this form.
    fn is_found_at(&self, text: &[u8], span: &Range<usize>) -> bool {
        if self.context > 0 {
            return !text.get(span.end).is_some_and(u8::is_ascii_alphanumeric);
        }
        span.len() == self.bytes.len()
            || span.len() >= LONG_PART
            || (span.len() >= SHORTEST_PART && changes(&text[span.clone()]) >= LEAST_CHANGES)
    }
}

fn forms(value: &Value, origin: &Origin) -> Vec<Form> {
    let Value { context, text } = value;
    if !context.is_empty() {
        let bytes = format!("{context}{text}").into_bytes();
        return vec![Form { bytes, context: context.len(), origin: None }];
    }
    // The value may have been escaped where it was learned, and a form sends a space as `+`.
    let mut plain = vec![text.clone().into_bytes()];
    plain.extend(Unescaped::of(text.as_bytes()).map(|unescaped| unescaped.bytes));
    let encoded: Vec<Vec<u8>> = plain.iter().flat_map(|bytes| encodings(bytes)).collect();
    plain.push(text.replace(' ', "+").into_bytes());
    plain.extend(encoded.into_iter().filter(|bytes| bytes.len() >= SHORTEST_CERTAIN));
    let origin = (text.len() >= SHORTEST_CERTAIN && !is_for_development(text)).then_some(origin);
    plain.into_iter().map(|bytes| Form { bytes, context: 0, origin: origin.cloned() }).collect()
}

/// In hex, and in base64 at each of the three places where it can start within a longer text.
fn encodings(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut encodings = vec![hex::encode(bytes).into_bytes()];
    for lead in 0..3_usize {
        let padded = [&[0; 2][..lead], bytes].concat();
        // The first and the last character also hold bits of the neighbouring text.
        let own = (lead * 8).div_ceil(6)..padded.len() * 8 / 6;
        for alphabet in [&BASE64_STANDARD_NO_PAD, &BASE64_URL_SAFE_NO_PAD] {
            encodings.extend(alphabet.encode(&padded).as_bytes().get(own.clone()).map(<[u8]>::to_vec));
        }
    }
    encodings
}
