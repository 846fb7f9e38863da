//! Builds a tokenizer from a GGUF file's metadata.
//!
//! candle's own builder puts a space before SmolLM2's text, keeps its digits together, and lacks `SentencePiece`.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::error::{Error, Result};
use crate::gguf::{self, Gguf};

const SPACE: &str = "▁";

/// GGUF's token types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Normal = 1,
    Control = 3,
    Added = 4,
    Unused = 5,
    Byte = 6,
}

impl Kind {
    pub(super) fn parse(number: u32) -> Self {
        let known = [Self::Normal, Self::Added, Self::Unused, Self::Byte];
        known.into_iter().find(|&kind| kind as u32 == number).unwrap_or(Self::Control)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    ByteLevel,
    SentencePiece,
}

impl Scheme {
    pub fn of(file: &Gguf) -> Result<Self> {
        match file.text("tokenizer.ggml.model")? {
            "gpt2" => Ok(Self::ByteLevel),
            "llama" => Ok(Self::SentencePiece),
            other => Err(Error::Unsupported(format!("the tokenizer {other:?}"))),
        }
    }

    /// What a token stands for, given its spelling in the vocabulary.
    pub fn bytes(self, text: &str, kind: Kind) -> Vec<u8> {
        match (kind, self) {
            (Kind::Unused, _) => Vec::new(),
            (Kind::Control | Kind::Added, _) => text.into(),
            (Kind::Byte, _) => text.get(3..5).and_then(|hex| u8::from_str_radix(hex, 16).ok()).into_iter().collect(),
            (Kind::Normal, Self::SentencePiece) => text.replace(SPACE, " ").into(),
            (Kind::Normal, Self::ByteLevel) => text.chars().filter_map(byte_of).collect(),
        }
    }
}

/// Printable bytes are spelled as themselves, and the others, in order, as the characters from U+0100 on.
fn byte_of(spelling: char) -> Option<u8> {
    let mut unprintable = (0..=b' ').chain(0x7f..=0xa0).chain([0xad]);
    u8::try_from(spelling).ok().or_else(|| unprintable.nth(spelling as usize - 0x100))
}

pub fn build(file: &Gguf, scheme: Scheme, tokens: &[(&str, Kind)]) -> Result<Tokenizer> {
    if let Ok(original) = file.text("tokenizer.huggingface.json") {
        let mut tokenizer: Tokenizer = original.parse().map_err(Error::damaged)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::damaged)?;
        return Ok(tokenizer);
    }
    let mut description = match scheme {
        Scheme::ByteLevel => byte_level(file)?,
        Scheme::SentencePiece => sentence_piece(file, tokens)?,
    };
    let added = tokens.iter().enumerate().filter(|(_, (_, kind))| matches!(kind, Kind::Control | Kind::Added));
    description["added_tokens"] = added
        .map(|(id, (text, _))| {
            json!({ "id": id, "content": text, "special": true, "normalized": false,
                    "single_word": false, "lstrip": false, "rstrip": false })
        })
        .collect();
    description["model"]["type"] = "BPE".into();
    description["model"]["vocab"] = tokens.iter().enumerate().map(|(id, &(text, _))| (text, id)).collect();
    description.to_string().parse().map_err(Error::damaged)
}

fn byte_level(file: &Gguf) -> Result<Value> {
    let bytes = |split: bool| json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": split });
    let words = |digits: &str| {
        let pattern = format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        json!({ "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false })
    };
    let pre = file.text("tokenizer.ggml.pre").unwrap_or("default");
    let steps = match pre {
        "default" | "gpt-2" => vec![bytes(true)],
        "smollm" => vec![json!({ "type": "Digits", "individual_digits": true }), bytes(true)],
        "qwen2" | "deepseek-r1-qwen" => vec![words(r"\p{N}"), bytes(false)],
        "llama-bpe" | "llama3" | "smaug-bpe" => vec![words(r"\p{N}{1,3}"), bytes(false)],
        other => return Err(Error::Unsupported(format!("the tokenizer {other:?}"))),
    };
    let merges = file.list("tokenizer.ggml.merges", gguf::as_text)?;
    Ok(json!({
        "pre_tokenizer": { "type": "Sequence", "pretokenizers": steps },
        "model": { "merges": merges, "ignore_merges": pre.starts_with("llama") },
    }))
}

/// `SentencePiece` joins whichever neighbours make the token of the best score, which is an order of merges.
fn sentence_piece(file: &Gguf, tokens: &[(&str, Kind)]) -> Result<Value> {
    let scores = file.list("tokenizer.ggml.scores", gguf::as_real)?;
    let normal = || tokens.iter().zip(&scores).filter(|((_, kind), _)| *kind == Kind::Normal);
    let scores: HashMap<_, _> = normal().map(|(&(text, _), &score)| (text, score)).collect();
    let mut merges = Vec::new();
    for (&(text, _), score) in normal() {
        let splits = text.char_indices().skip(1).map(|(at, _)| text.split_at(at));
        let known = splits.filter(|(left, right)| scores.contains_key(left) && scores.contains_key(right));
        merges.extend(known.map(|pair| (score, pair)));
    }
    merges.sort_by(|a, b| b.0.total_cmp(a.0));
    let merges: Vec<_> = merges.into_iter().map(|(_, pair)| pair).collect();
    let prepend = if file.flag("tokenizer.ggml.add_space_prefix").unwrap_or(true) { "always" } else { "never" };
    Ok(json!({
        "pre_tokenizer": { "type": "Metaspace", "replacement": SPACE, "prepend_scheme": prepend, "split": false },
        "model": { "merges": merges, "byte_fallback": true },
    }))
}
