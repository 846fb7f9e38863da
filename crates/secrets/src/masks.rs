//! The secrets that are known, and the masks that stand in for them and for whatever has a secret's pattern.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

use crate::known::Known;
use crate::origin::{CommitBan, Origin};
use crate::patterns;
use crate::restore::{self, Candidates, MASK, Masked, Occurrence, StrayMask};
use crate::values::{self, Suspicion, Value};

/// One file of data must not make every search slow.
const MAX_VALUES_OF_A_FILE: usize = 300;
const LONGEST_VALUE: usize = 4096;
const MAX_SIGHTINGS: usize = 5000;

/// A known secret in a text that is about to be committed. It has no `Debug`, because it holds the secret.
pub struct ForbiddenSecret<'a> {
    /// The secret as that text writes it.
    pub text: &'a str,
    pub line: usize,
    /// A path, or words such as "the variable NAME".
    pub known_from: String,
}

/// The known secrets. A clone shares what is learned. The type has no `Debug`, because it holds the secrets.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    values: BTreeMap<Value, Origin>,
    /// The names of the project's files and folders.
    public: HashSet<String>,
    /// The first search after a value is learned builds this.
    known: Option<Arc<Known>>,
    /// The value that each mask with a tag has stood for.
    tagged: BTreeMap<String, String>,
    /// The values that masks without a tag have stood for.
    occurrences: BTreeSet<Occurrence>,
}

impl Secrets {
    /// Learns the variable's value, or the secret parts of it, if its name or its shape says that it has any.
    pub fn learn_variable(&self, name: &str, value: &str) {
        self.learn(values::in_variable(name, value), &Origin::other(&format!("the variable {name}")));
    }

    /// Learns the secret values in a file that is not meant to be shared. Its name says how readily a value counts.
    /// Returns how many there are.
    pub fn learn_file(&self, path: &str, text: &str) -> usize {
        self.learn(values::in_file(path, text, Suspicion::of(path)), &Origin::file(path))
    }

    /// As [`Self::learn_file`], for a file that a person is about to commit. Its values are masked, but may be
    /// committed.
    pub fn learn_new_file(&self, path: &str, text: &str) -> usize {
        self.learn(
            values::in_file(path, text, Suspicion::Least),
            &Origin { bar: CommitBan::Nowhere, ..Origin::file(path) },
        )
    }

    /// Learns the lines of the private keys in a tracked file, since a line that is printed alone has no pattern.
    /// Returns how many there are.
    pub fn learn_private_keys(&self, path: &str, text: &str) -> usize {
        let lines = patterns::key_lines(text).into_iter().map(|span| Value::anywhere(&text[span]));
        self.learn(lines.collect(), &Origin { bar: CommitBan::Nowhere, ..Origin::file(path) })
    }

    /// Learns the values in a file that is known to be for secrets, whatever its name.
    pub fn learn_secret_file(&self, path: &str, text: &str) {
        self.learn(
            values::in_file(path, text, Suspicion::High),
            &Origin { bar: CommitBan::Everywhere, ..Origin::file(path) },
        );
    }

    /// Learns a value that is a secret wherever it stands, however it looks.
    pub fn learn_value(&self, value: &str) {
        self.learn(vec![Value::anywhere(value)], &Origin::other("what you typed or set"));
    }

    /// A local database's password is often the project's own name. Masking that would make its paths unusable, so a
    /// value that is one of these names is no secret.
    pub fn declare_public(&self, names: impl IntoIterator<Item = String>) {
        let mut state = self.state();
        let before = state.public.len();
        state.public.extend(names);
        if state.public.len() > before {
            state.known = None;
        }
    }

    fn learn(&self, mut values: Vec<Value>, origin: &Origin) -> usize {
        values.retain(|value| (1..=LONGEST_VALUE).contains(&value.text.len()));
        values.truncate(MAX_VALUES_OF_A_FILE);
        let count = values.len();
        let mut state = self.state();
        for value in values {
            if state.values.get(&value).is_none_or(|earlier| earlier < origin) {
                state.values.insert(value, origin.clone());
                state.known = None;
            }
        }
        count
    }

    /// Masks the known values, and whatever has a secret's pattern. Masking twice changes nothing more.
    pub fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let masks = self.masks(text);
        let mut state = self.state();
        let room = MAX_SIGHTINGS.saturating_sub(state.occurrences.len());
        state.occurrences.extend(occurrences(text, &masks).take(room));
        replaced(text, &masks)
    }

    pub fn hide(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.masked(text) {
            *text = masked;
        }
    }

    /// Masks only the known values. This is for text that will be run or written, whose made-up keys must stay.
    pub fn without_known<'a>(&self, text: &'a str, mask: &str) -> Cow<'a, str> {
        let spans = merged(self.known_spans(text).into_iter().map(|span| (span, true)).collect());
        let masks: Vec<Masked> = spans.into_iter().map(|(span, _)| Masked { span, mask: mask.to_owned() }).collect();
        replaced(text, &masks)
    }

    /// Masks a name, such as a test's, so that different names stay different and [`Self::unmasked_name`] can undo it.
    pub fn masked_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let mut masks = self.masks(name);
        for masked in &mut masks {
            masked.mask = self.tagged_mask(&name[masked.span.clone()]);
        }
        replaced(name, &masks)
    }

    pub fn unmasked_name(&self, name: &str) -> String {
        restore::tagged(name, |mask| self.state().tagged.get(mask).cloned())
    }

    /// Puts back what the masks in `text` stand for, or refuses the text. `source` is the file that it is meant for, as
    /// that really is. A secret from elsewhere is put back only if the repository has it, which `is_published` tells.
    pub fn restore(&self, text: &str, source: &str, is_published: impl Fn(&str) -> bool) -> Result<String, StrayMask> {
        let masks = self.masks(source);
        let literal =
            source.match_indices(MASK).map(|(start, _)| Occurrence::new(source, &(start..start + MASK.len())));
        let own = occurrences(source, &masks).chain(literal).collect();
        let elsewhere: Vec<Occurrence> = self.state().occurrences.iter().cloned().collect();
        // A resumed run was shown its masks by another process.
        let may_have_been_shown = !elsewhere.is_empty() || self.state().values.values().any(|origin| origin.is_file);
        let text = Candidates { own, elsewhere, may_have_been_shown, is_published: &is_published }.restore(text)?;
        let text = restore::tagged(&text, |mask| {
            let value = self.state().tagged.get(mask).cloned()?;
            (source.contains(&value) || is_published(&value)).then_some(value)
        });
        let has_stray = restore::unwaived_tagged(&text).any(|mask| !source.contains(mask) && !is_published(mask));
        if has_stray { Err(StrayMask) } else { Ok(text) }
    }

    /// The first place of each known secret in that file's text that must not be committed.
    pub fn forbidden_in_commits<'a>(&self, path: &str, text: &'a str) -> Vec<ForbiddenSecret<'a>> {
        let mut hits = self.known().find(text);
        hits.sort_by_key(|hit| hit.span.start);
        let has_waiver = text.contains(patterns::WAIVER);
        let mut seen = HashSet::new();
        let mut barred = Vec::new();
        for hit in hits {
            let Some(origin) = hit.origin.filter(|origin| origin.forbids(path)) else { continue };
            let is_waived = has_waiver && patterns::is_waived_at(text, hit.span.start);
            if !is_waived && seen.insert(&text[hit.span.clone()]) {
                let line = text[..hit.span.start].matches('\n').count() + 1;
                barred.push(ForbiddenSecret { text: &text[hit.span], line, known_from: origin.place.to_string() });
            }
        }
        barred
    }

    fn masks(&self, text: &str) -> Vec<Masked> {
        let known = self.known_spans(text).into_iter().map(|span| (span, true));
        let shaped = patterns::find(text).into_iter().map(|span| (span, false));
        let mask = |(span, is_known): (Range<usize>, bool)| {
            let mask = if is_known { MASK.to_owned() } else { self.tagged_mask(&text[span.clone()]) };
            Masked { span, mask }
        };
        merged(known.chain(shaped).collect()).into_iter().map(mask).collect()
    }

    fn tagged_mask(&self, value: &str) -> String {
        let mask = restore::mask_with_tag(&Sha256::digest(value));
        self.state().tagged.insert(mask.clone(), value.to_owned());
        mask
    }

    fn known_spans(&self, text: &str) -> Vec<Range<usize>> {
        self.known().find(text).into_iter().map(|hit| hit.span).collect()
    }

    fn known(&self) -> Arc<Known> {
        let State { values, public, known, .. } = &mut *self.state();
        let private = values.iter().filter(|(value, _)| !value.context.is_empty() || !public.contains(&value.text));
        Arc::clone(known.get_or_insert_with(|| Arc::new(Known::new(private))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn occurrences(text: &str, masks: &[Masked]) -> impl Iterator<Item = Occurrence> {
    masks.iter().filter(|masked| masked.mask == MASK).map(move |masked| Occurrence::new(text, &masked.span))
}

/// The spans in order, with those that overlap made one. Each says whether it has a known value.
fn merged(mut spans: Vec<(Range<usize>, bool)>) -> Vec<(Range<usize>, bool)> {
    spans.sort_by_key(|(span, _)| span.start);
    let mut merged: Vec<(Range<usize>, bool)> = Vec::new();
    for (span, is_known) in spans {
        match merged.last_mut() {
            Some((last, has_known)) if span.start < last.end => {
                last.end = last.end.max(span.end);
                *has_known |= is_known;
            }
            _ => merged.push((span, is_known)),
        }
    }
    merged
}

fn replaced<'a>(text: &'a str, masks: &[Masked]) -> Cow<'a, str> {
    if masks.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for Masked { span, mask } in masks {
        result.push_str(&text[copied..span.start]);
        result.push_str(mask);
        copied = span.end;
    }
    Cow::Owned(result + &text[copied..])
}
