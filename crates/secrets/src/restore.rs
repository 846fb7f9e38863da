//! Puts secrets back in place of their masks, so that a model which copies a mask does not damage a file.

use std::fmt;
use std::ops::Range;

use crate::appearance::is_common;
use crate::patterns::{WAIVER, is_waived_at};

const TAGGED_START: &str = "[secret:";
const TAG_BYTES: usize = 4;
const TAGGED_LENGTH: usize = TAGGED_START.len() + 2 * TAG_BYTES + 1;
/// The mask of a known value, which says nothing of the value. A secret that is found by its pattern is long and
/// random, so its mask can carry a tag from its hash, which tells two such secrets apart.
pub const MASK: &str = "[secret]";
/// This much text on each side of a mask is compared with the source, and the second number must match.
const CONTEXT_BYTES: usize = 200;
const LEAST_CONTEXT: usize = 4;
/// More must match for a value from another text.
const LEAST_CONTEXT_ELSEWHERE: usize = 10;

/// A span of a text, and what is shown in its place.
pub(crate) struct Masked {
    pub span: Range<usize>,
    pub mask: String,
}

/// A value behind a mask without a tag, with the text around it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Occurrence {
    before: String,
    value: String,
    after: String,
}

impl Occurrence {
    pub fn new(text: &str, span: &Range<usize>) -> Self {
        let start = text.ceil_char_boundary(span.start.saturating_sub(CONTEXT_BYTES));
        let end = text.floor_char_boundary(span.end + CONTEXT_BYTES);
        Self {
            before: text[start..span.start].to_owned(),
            value: text[span.clone()].to_owned(),
            after: text[span.end..end].to_owned(),
        }
    }

    /// The text before a value names it, so that side decides, and the other only breaks a tie.
    fn fit(&self, before: &str, after: &str) -> (usize, usize) {
        (shared(before.bytes().rev(), self.before.bytes().rev()), shared(after.bytes(), self.after.bytes()))
    }
}

/// A text has a mask that cannot be turned back into its value.
#[derive(Debug, PartialEq, Eq)]
pub struct StrayMask;

impl fmt::Display for StrayMask {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "a mask such as {MASK} hides a value from you, and cannot be turned back into it here. Leave a masked line \
             as it is, and in new code read the value at run time or make one up. If you mean that very text, put \
             `{WAIVER}` on its line"
        )
    }
}

impl std::error::Error for StrayMask {}

/// A quick test, which spares most texts the search for their source.
pub fn may_hold_mask(text: &str) -> bool {
    text.contains(MASK) || text.contains(TAGGED_START)
}

pub(crate) fn mask_with_tag(hash: &[u8]) -> String {
    format!("{TAGGED_START}{}]", hex::encode(&hash[..TAG_BYTES]))
}

/// Replaces each mask with a tag whose value is known.
pub(crate) fn tagged(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(TAGGED_START) {
        if let Some(value) = text.get(start..start + TAGGED_LENGTH).and_then(&value_of) {
            result.push_str(&text[copied..start]);
            result.push_str(&value);
            copied = start + TAGGED_LENGTH;
        }
    }
    result + &text[copied..]
}

/// The masks with a tag that the text has, but for those on a waived line.
pub(crate) fn unwaived_tagged(text: &str) -> impl Iterator<Item = &str> {
    let is_mask = |mask: &&str| {
        let tag = mask[TAGGED_START.len()..].strip_suffix(']');
        tag.is_some_and(|tag| tag.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let starts = text.match_indices(TAGGED_START).map(|(start, _)| start).filter(|start| !is_waived_at(text, *start));
    starts.filter_map(|start| text.get(start..start + TAGGED_LENGTH)).filter(is_mask)
}

/// The values that a mask without a tag can stand for in one file.
pub(crate) struct Candidates<'a> {
    /// The file's own secrets. It may also have the mask's text, which then stands for itself.
    pub own: Vec<Occurrence>,
    /// The values that were masked in other texts.
    pub elsewhere: Vec<Occurrence>,
    /// Whether a model can have met such a mask at all.
    pub may_have_been_shown: bool,
    pub is_published: &'a dyn Fn(&str) -> bool,
}

impl Candidates<'_> {
    /// Replaces each mask by the value that had the same text around it.
    pub fn restore(&self, text: &str) -> Result<String, StrayMask> {
        let mut result = String::new();
        let mut copied = 0;
        for (start, _) in text.match_indices(MASK) {
            result.push_str(&text[copied..start]);
            copied = start + MASK.len();
            let value = match self.value_between(&result, &text[copied..]) {
                Err(StrayMask) if is_waived_at(text, start) => MASK,
                value => value?,
            };
            result.push_str(value);
        }
        Ok(result + &text[copied..])
    }

    fn value_between(&self, before: &str, after: &str) -> Result<&str, StrayMask> {
        let fit = |sighting: &Occurrence| sighting.fit(before, after);
        let own = self.own.iter().map(fit).max().unwrap_or_default();
        let other = self.elsewhere.iter().map(fit).max().unwrap_or_default();
        if other > own && other.0 + other.1 >= LEAST_CONTEXT_ELSEWHERE {
            let value = only_value(self.elsewhere.iter().filter(|sighting| fit(sighting) == other))?;
            let is_own = self.own.iter().any(|sighting| sighting.value == value);
            return (is_own || is_common(value) || (self.is_published)(value)).then_some(value).ok_or(StrayMask);
        }
        if self.own.is_empty() {
            // A line that was moved here from another file keeps its text.
            let start = before.rsplit('\n').next().unwrap_or_default();
            let line = format!("{start}{MASK}{}", after.lines().next().unwrap_or_default());
            return (!self.may_have_been_shown || (self.is_published)(line.trim())).then_some(MASK).ok_or(StrayMask);
        }
        let is_telling = own.0 + own.1 >= LEAST_CONTEXT;
        only_value(self.own.iter().filter(|sighting| !is_telling || fit(sighting) == own))
    }
}

fn only_value<'a>(mut occurrences: impl Iterator<Item = &'a Occurrence>) -> Result<&'a str, StrayMask> {
    let first = occurrences.next().ok_or(StrayMask)?;
    if occurrences.all(|other| other.value == first.value) { Ok(&first.value) } else { Err(StrayMask) }
}

fn shared(one: impl Iterator<Item = u8>, other: impl Iterator<Item = u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}
