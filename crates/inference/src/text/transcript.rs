//! The text of a reply, built from tokens that may end in the middle of a character.

use super::Vocabulary;

#[derive(Default)]
pub struct Transcript {
    pub text: String,
    /// The start of a character whose other bytes are still to come.
    unfinished: Vec<u8>,
    /// The end of the prefill, which the first token must write again.
    owed: Vec<u8>,
}

impl Transcript {
    /// Takes the prefill's last token back. A line break and the indentation after it are usually one token,
    /// so a model that is made to continue after a bare line break would not indent.
    pub fn reopening(prefill: &str, tokens: &mut Vec<u32>, vocabulary: &Vocabulary) -> Self {
        let last = tokens.pop_if(|last| prefill.as_bytes().ends_with(vocabulary.bytes(*last)));
        Self { owed: last.map(|last| vocabulary.bytes(last).to_vec()).unwrap_or_default(), ..Self::default() }
    }

    pub fn accepts(&self, token: &[u8]) -> bool {
        !token.is_empty() && (self.owed.is_empty() || token.starts_with(&self.owed))
    }

    /// `token` must be one that it accepts.
    pub fn push(&mut self, token: &[u8]) {
        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.extend(&token[std::mem::take(&mut self.owed).len()..]);
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            self.text.push_str(chunk.valid());
            match chunks.peek() {
                Some(_) => self.text.push(char::REPLACEMENT_CHARACTER),
                None => self.unfinished = chunk.invalid().to_vec(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Transcript;

    #[test]
    fn any_split_into_tokens_reads_like_the_whole() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces: [&[u8]; 6] = [b"a", "é".as_bytes(), "語".as_bytes(), "🦀".as_bytes(), b"\xff", b"\xe8\xaa"];
        for _ in 0..500 {
            let mut bytes = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect::<Vec<_>>().concat();
            bytes.push(b'.');
            let mut transcript = Transcript::default();
            bytes.chunks(random.usize(1..5)).for_each(|token| transcript.push(token));
            assert_eq!(transcript.text, String::from_utf8_lossy(&bytes));
        }
    }
}
