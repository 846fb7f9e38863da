//! A file's text as a model sees it, with all that is needed to turn it back into the same bytes.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::{Fault, MAX_BYTES, placeholder};

const BOM: &str = "\u{feff}";

#[derive(Clone, Default)]
pub struct Document {
    /// With LF endings. Every line has one, so that the last line is no special case for matching.
    text: String,
    /// The offsets of the line endings that are CRLF in the file, ascending.
    crlf: Vec<usize>,
    /// Whether the last line ending is absent from the file.
    is_padded: bool,
    has_bom: bool,
    /// Latin-1 maps any bytes to characters and back, whatever the encoding really is.
    is_latin1: bool,
}

/// New text for a range of [`Document::text`].
pub struct Splice {
    /// The number of the call's edit that the splice belongs to, from 1.
    pub number: usize,
    pub range: Range<usize>,
    pub text: String,
}

pub fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

impl Document {
    pub fn new(content: &str) -> Result<Self, Fault> {
        Self::decode(content.as_bytes().to_vec())
    }

    pub fn decode(mut bytes: Vec<u8>) -> Result<Self, Fault> {
        if bytes.contains(&0) {
            return Err(Fault::Binary);
        }
        let has_bom = bytes.starts_with(BOM.as_bytes());
        bytes.drain(..if has_bom { BOM.len() } else { 0 });
        let (raw, is_latin1) = match String::from_utf8(bytes) {
            Ok(raw) => (raw, false),
            Err(error) => (error.as_bytes().iter().copied().map(char::from).collect(), true),
        };
        let mut document = Self { has_bom, is_latin1, ..Self::default() };
        for line in raw.split_inclusive('\n') {
            match line.strip_suffix("\r\n") {
                Some(line) => document.push(&format!("{line}\n"), true),
                None => document.push(line, false),
            }
        }
        if !raw.is_empty() && !raw.ends_with('\n') {
            document.push("\n", document.is_mostly_crlf());
            document.is_padded = true;
        }
        Ok(document)
    }

    pub fn encode(&self) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::from(if self.has_bom { BOM } else { "" });
        let mut crlf = self.crlf.iter().peekable();
        for (offset, character) in self.shown().char_indices() {
            if crlf.next_if(|&&next| next == offset).is_some() {
                bytes.push(b'\r');
            }
            if self.is_latin1 {
                bytes.push(u8::try_from(character).map_err(|_| Fault::Encoding(character))?);
            } else {
                bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        match bytes {
            _ if bytes.len() > MAX_BYTES => Err(Fault::TooLarge),
            _ if bytes.contains(&0) => Err(Fault::Binary),
            _ => Ok(bytes),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn shown(&self) -> &str {
        self.text.strip_suffix('\n').filter(|_| self.is_padded).unwrap_or(&self.text)
    }

    pub fn rewritten(&self, content: &str) -> Result<Self, Fault> {
        let content = content.strip_prefix(BOM).unwrap_or(content);
        if self.text.is_empty() {
            return Ok(Self { has_bom: self.has_bom, ..Self::new(content)? });
        }
        let ends_line = content.is_empty() || content.ends_with('\n');
        let text = with_lf(content) + if ends_line { "" } else { "\n" };
        self.spliced(vec![Splice { number: 1, range: 0..self.text.len(), text }], Some(ends_line))
    }

    /// Unless `final_newline` says otherwise, a file that had none gains none.
    pub fn spliced(&self, mut splices: Vec<Splice>, final_newline: Option<bool>) -> Result<Self, Fault> {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        if let Some([one, other]) = splices.array_windows().find(|[one, other]| one.range.end > other.range.start) {
            return Err(Fault::Overlap(one.number.min(other.number), one.number.max(other.number)));
        }
        let is_padded = final_newline.map_or(self.is_padded, |wanted| !wanted);
        let mut result = Self { is_padded, has_bom: self.has_bom, is_latin1: self.is_latin1, ..Self::default() };
        let mut done = 0;
        for Splice { range, text, .. } in splices {
            placeholder::check(&self.text, &self.text[range.clone()], &text)?;
            result.copy(self, done..range.start);
            done = range.end;
            result.substitute(self, range, &text);
        }
        result.copy(self, done..self.text.len());
        Ok(result)
    }

    /// Appends `text` in place of a range of `old`. Where endings are mixed, the lines that stay keep theirs.
    fn substitute(&mut self, old: &Self, range: Range<usize>, text: &str) {
        if old.crlf.is_empty() {
            return self.push(text, false);
        }
        let old_lines: Vec<_> = old.text[range.clone()].split_inclusive('\n').collect();
        let new_lines: Vec<_> = text.split_inclusive('\n').collect();
        let deadline = Some(Instant::now() + Duration::from_secs(1));
        let mut start = range.start;
        for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline) {
            let (tag, removed, added) = operation.as_tag_tuple();
            let length =
                if tag == DiffTag::Insert { 0 } else { old_lines[removed].iter().map(|line| line.len()).sum() };
            if tag == DiffTag::Equal {
                self.copy(old, start..start + length);
            } else {
                self.push(&new_lines[added].concat(), old.is_crlf_at(start));
            }
            start += length;
        }
    }

    fn copy(&mut self, source: &Self, range: Range<usize>) {
        let [first, last] = [range.start, range.end].map(|limit| source.crlf.partition_point(|&at| at < limit));
        let base = self.text.len();
        self.crlf.extend(source.crlf[first..last].iter().map(|at| base + at - range.start));
        self.text.push_str(&source.text[range]);
    }

    fn push(&mut self, text: &str, is_crlf: bool) {
        if is_crlf {
            let base = self.text.len();
            self.crlf.extend(text.match_indices('\n').map(|(at, _)| base + at));
        }
        self.text.push_str(text);
    }

    fn is_crlf_at(&self, offset: usize) -> bool {
        let end = self.text[offset..].find('\n');
        end.map_or_else(|| self.is_mostly_crlf(), |end| self.crlf.binary_search(&(offset + end)).is_ok())
    }

    fn is_mostly_crlf(&self) -> bool {
        self.crlf.len() * 2 > self.text.matches('\n').count()
    }
}
