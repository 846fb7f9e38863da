//! A checkpoint's tokenizer and chat template, as GGUF metadata.
//!
//! `tokenizer.json` goes in whole, so that we tokenise exactly as its authors do. The other keys also serve llama.cpp.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::writer::{Field, Metadata};
use super::{Config, parse, read_text};
use crate::error::{Error, Result};
use crate::text::Kind;

#[derive(Deserialize)]
struct TokenizerFile {
    #[serde(default)]
    added_tokens: Vec<Added>,
    #[serde(default)]
    pre_tokenizer: Value,
    model: Bpe,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, u32>,
    /// Each is `"a b"` or `["a", "b"]`.
    merges: Vec<Value>,
    #[serde(default)]
    byte_fallback: bool,
}

pub fn metadata(folder: &Path, config: &Config) -> Result<Metadata> {
    let original = read_text(&folder.join("tokenizer.json"))?;
    let tokenizer: TokenizerFile = parse("tokenizer.json", &original)?;
    let settings_path = folder.join("tokenizer_config.json");
    let settings: Value =
        if settings_path.exists() { parse("tokenizer_config.json", &read_text(&settings_path)?)? } else { Value::Null };
    let tokens = tokenizer.tokens(config.fields.vocab_size)?;

    let mut fields = tokenizer.scheme(&tokens);
    for (setting, key) in [("bos_token", "ggml.bos_token_id"), ("eos_token", "ggml.eos_token_id")] {
        let text = settings[setting].get("content").unwrap_or(&settings[setting]).as_str();
        let id = (0..).zip(&tokens).find(|(_, (token, _))| Some(token.as_str()) == text);
        fields.extend(id.map(|(id, _)| (key, Field::Number(id))));
    }
    fields.extend([
        // A checkpoint's template writes the opening token itself.
        ("ggml.add_bos_token", Field::Flag(false)),
        ("ggml.token_type", Field::List(tokens.iter().map(|&(_, kind)| Field::Signed(kind as i32)).collect())),
        ("ggml.tokens", Field::List(tokens.into_iter().map(|(text, _)| Field::Text(text)).collect())),
        ("chat_template", Field::Text(template(folder, &settings)?)),
        ("huggingface.json", Field::Text(original)),
    ]);
    Ok(fields.into_iter().map(|(key, field)| (format!("tokenizer.{key}"), field)).collect())
}

fn template(folder: &Path, settings: &Value) -> Result<String> {
    let path = folder.join("chat_template.jinja");
    if path.exists() {
        return read_text(&path);
    }
    let source = match &settings["chat_template"] {
        Value::Array(named) => {
            named.iter().find(|one| one["name"] == "default").and_then(|one| one["template"].as_str())
        }
        single => single.as_str(),
    };
    source.map(str::to_owned).ok_or_else(|| Error::Unsupported("a model without a chat template".into()))
}

impl TokenizerFile {
    /// One token for each row of the embedding, which is often padded.
    fn tokens(&self, count: u32) -> Result<Vec<(String, Kind)>> {
        let mut tokens: Vec<_> = (0..count).map(|id| (format!("[PAD{id}]"), Kind::Unused)).collect();
        let is_byte = |text: &str| self.model.byte_fallback && text.len() == 6 && text.starts_with("<0x");
        let learned = self
            .model
            .vocab
            .iter()
            .map(|(text, &id)| (id, text, if is_byte(text) { Kind::Byte } else { Kind::Normal }));
        let added = self.added_tokens.iter();
        let added =
            added.map(|token| (token.id, &token.content, if token.special { Kind::Control } else { Kind::Added }));
        for (id, text, kind) in learned.chain(added) {
            let slot =
                tokens.get_mut(id as usize).ok_or_else(|| Error::damaged("it has more tokens than embeddings"))?;
            *slot = (text.clone(), kind);
        }
        Ok(tokens)
    }

    fn merges(&self) -> impl Iterator<Item = String> {
        self.model.merges.iter().filter_map(|merge| match merge {
            Value::String(both) => Some(both.clone()),
            pair => Some(format!("{} {}", pair[0].as_str()?, pair[1].as_str()?)),
        })
    }

    fn scheme(&self, tokens: &[(String, Kind)]) -> Vec<(&'static str, Field)> {
        let text = |text: &str| Field::Text(text.to_owned());
        if self.model.byte_fallback {
            // SentencePiece numbers its tokens from the best score down.
            let scores = std::iter::successors(Some(0.0), |score| Some(score - 1.0)).take(tokens.len());
            return vec![
                ("ggml.model", text("llama")),
                ("ggml.scores", Field::List(scores.map(Field::Real).collect())),
            ];
        }
        let splitting = self.pre_tokenizer.to_string();
        let known = [("Digits", "smollm"), ("{1,3}", "llama-bpe"), ("Split", "qwen2")];
        let pre = known.into_iter().find(|(sign, _)| splitting.contains(sign)).map_or("gpt-2", |(_, pre)| pre);
        let merges = Field::List(self.merges().map(Field::Text).collect());
        vec![("ggml.model", text("gpt2")), ("ggml.pre", text(pre)), ("ggml.merges", merges)]
    }
}
