//! A model's tokens: how text becomes them, and what each one stands for.

use std::collections::HashMap;

use tokenizers::Tokenizer;

use super::tokenizer::{self, Kind, Scheme};
use crate::error::{Error, Result};
use crate::gguf::{self, Gguf};

/// A Unicode noncharacter. No token spans it, and it is not itself encoded.
const BREAK: char = '\u{fdd0}';

pub struct Vocabulary {
    tokenizer: Tokenizer,
    bytes: Vec<Vec<u8>>,
    /// The tokens that give a conversation its structure. A reply ends at any of them.
    controls: HashMap<u32, String>,
    /// The token that every prompt must start with.
    opening: Option<u32>,
}

impl Vocabulary {
    pub fn load(file: &Gguf) -> Result<Self> {
        let scheme = Scheme::of(file)?;
        let texts = file.list("tokenizer.ggml.tokens", gguf::as_text)?;
        let kinds = file.list("tokenizer.ggml.token_type", |kind| gguf::as_number(kind).map(Kind::parse))?;
        let tokens: Vec<_> = texts.into_iter().zip(kinds).collect();
        let id = |name| file.number(&format!("tokenizer.ggml.{name}_token_id")).ok();
        let ends = [id("eos"), id("eot")];
        let controls = (0..)
            .zip(&tokens)
            .filter(|&(token, &(text, kind))| {
                !text.is_empty() && (kind == Kind::Control || ends.contains(&Some(token)))
            })
            .map(|(token, &(text, _))| (token, text.to_owned()));
        let opens_by_default =
            scheme == Scheme::SentencePiece || file.text("tokenizer.ggml.pre").is_ok_and(|pre| pre == "llama-bpe");
        Ok(Self {
            tokenizer: tokenizer::build(file, scheme, &tokens)?,
            bytes: tokens.iter().map(|&(text, kind)| scheme.bytes(text, kind)).collect(),
            controls: controls.collect(),
            opening: id("bos").filter(|_| file.flag("tokenizer.ggml.add_bos_token").unwrap_or(opens_by_default)),
        })
    }

    /// Empty for a token that stands for nothing.
    pub fn bytes(&self, token: u32) -> &[u8] {
        self.bytes.get(token as usize).map_or(&[], Vec::as_slice)
    }

    pub fn ends_turn(&self, token: u32) -> bool {
        self.controls.contains_key(&token)
    }

    /// Marks `text` so that `encode` reads a control token's name in it as plain text.
    pub fn escape(&self, text: &str) -> String {
        let mut escaped = text.to_owned();
        for control in self.controls.values().filter(|control| text.contains(*control)) {
            let (first, rest) = control.split_at(control.ceil_char_boundary(1));
            escaped = escaped.replace(control, &format!("{first}{BREAK}{rest}"));
        }
        escaped
    }

    /// Fails unless the tokens leave room for a reply within `context`.
    pub fn encode(&self, prompt: &str, context: usize) -> Result<Vec<u32>> {
        let longest = self.bytes.iter().map(Vec::len).max().unwrap_or_default();
        if prompt.len() > context * longest {
            return Err(Error::Overflow(context));
        }
        let mut tokens = Vec::new();
        for piece in prompt.split(BREAK) {
            tokens.extend(self.tokenizer.encode_fast(piece, false).map_err(Error::damaged)?.get_ids());
        }
        if let Some(opening) = self.opening.filter(|opening| tokens.first() != Some(opening)) {
            tokens.insert(0, opening);
        }
        if tokens.len() < context { Ok(tokens) } else { Err(Error::Overflow(context)) }
    }
}
