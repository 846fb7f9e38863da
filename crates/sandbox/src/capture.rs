//! Keeps the head and the tail of a stream of any length, in bounded memory.

const BYTES_PER_LINE: usize = 40;
const MIN_LINES: usize = 20;
/// These bytes are kept beyond each half, so that a character which is split by the cut falls outside the final text.
const MARGIN: usize = 4;

pub(crate) struct Capture {
    keep_bytes: usize,
    /// The whole stream, until it grows too long and loses its middle.
    kept: Vec<u8>,
    bytes: usize,
    newlines: usize,
}

impl Capture {
    pub(crate) fn new(keep_bytes: usize) -> Self {
        Self { keep_bytes, kept: Vec::new(), bytes: 0, newlines: 0 }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.bytes = self.bytes.saturating_add(chunk.len());
        self.newlines = self.newlines.saturating_add(memchr::memchr_iter(b'\n', chunk).count());
        self.kept.extend_from_slice(chunk);
        let half = self.keep_bytes / 2 + MARGIN;
        if self.kept.len() / 3 > half {
            self.kept.drain(half..self.kept.len() - half);
        }
    }

    pub(crate) fn finish(self) -> String {
        let text = String::from_utf8_lossy(&self.kept);
        let lines = self.newlines + usize::from(!text.is_empty() && !text.ends_with('\n'));
        let keep_lines = (self.keep_bytes / BYTES_PER_LINE).max(MIN_LINES);
        if text.len() <= self.keep_bytes && lines <= keep_lines {
            return text.into_owned();
        }
        let head = &text[..text.floor_char_boundary(self.keep_bytes / 2)];
        let head = &head[..head.split_inclusive('\n').take(keep_lines / 2).map(str::len).sum()];
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(self.keep_bytes / 2))..];
        let tail_bytes: usize = tail.split_inclusive('\n').rev().take(keep_lines / 2).map(str::len).sum();
        let tail = &tail[tail.len() - tail_bytes..];
        let gap = if head.ends_with('\n') { "" } else { "\n" };
        format!("{head}{gap}[... the middle is left out; in all, {} bytes in {lines} lines ...]\n{tail}", self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use testkit::{property_config, text_of};

    use super::*;

    #[test]
    fn any_text_in_any_chunks_keeps_its_true_ends_within_the_caps() {
        let texts = text_of(&["a", "é", "€", "🦀", "\n"], 400);
        proptest!(property_config(2000), |(text in texts, keep in 0..600_usize, chunk_bytes in 1..50_usize)| {
            let mut capture = Capture::new(keep);
            for chunk in text.as_bytes().chunks(chunk_bytes) {
                capture.push(chunk);
                prop_assert!(capture.kept.len() <= 2 * keep + 20);
            }
            let kept = capture.finish();
            if text.len() <= keep && text.lines().count() <= MIN_LINES {
                prop_assert_eq!(kept, text);
                return Ok(());
            }
            let (head, rest) = kept.split_once("\n[...").unwrap();
            let (notice, tail) = rest.split_once("...]\n").unwrap();
            prop_assert!(text.starts_with(head) && text.ends_with(tail), "{}", kept);
            prop_assert!(head.len() + tail.len() <= keep.min(text.len()));
            prop_assert!(kept.lines().count() <= MIN_LINES + 1);
            let totals = format!("{} bytes in {} lines", text.len(), text.lines().count());
            prop_assert!(notice.contains(&totals));
        });
    }

    #[test]
    fn bytes_that_are_not_text_stay_within_the_cap() {
        let mut capture = Capture::new(1000);
        capture.push(&[0xff; 900]);
        assert!(capture.finish().len() < 1100);
    }
}
