//! The files of a sentence-transformers model, and what they say of it.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::checkpoint::{parse, read_text};
use crate::error::{Error, Result};

const CONFIG: &str = "config.json";
const SENTENCES: &str = "sentence_bert_config.json";
const POOLING: &str = "1_Pooling/config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// The weights come last.
pub const REQUIRED: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
pub const OPTIONAL: [&str; 2] = [SENTENCES, POOLING];

#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub type_vocab_size: usize,
    pub vocab_size: usize,
    pub layer_norm_eps: f32,
    /// The longest text that it was trained on.
    #[serde(skip)]
    pub max_tokens: usize,
    /// Whether the first token stands for the text. Otherwise the mean of all does.
    #[serde(skip)]
    pub pools_first: bool,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let read = |name: &str| -> Result<Value> {
            let path = folder.join(name);
            if OPTIONAL.contains(&name) && !path.exists() { Ok(Value::Null) } else { parse(name, &read_text(&path)?) }
        };
        let json = read(CONFIG)?;
        for (key, known) in [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")] {
            if let Some(other) = json[key].as_str().filter(|value| *value != known) {
                return Err(Error::Unsupported(format!("an embedding model whose {key} is {other:?}")));
            }
        }
        let mut config = Self::deserialize(&json).map_err(|error| Error::damaged(format!("{CONFIG}: {error}")))?;
        let trained = usize::deserialize(&read(SENTENCES)?["max_seq_length"]).unwrap_or(usize::MAX);
        config.max_tokens = trained.min(config.max_position_embeddings);
        let pooling = read(POOLING)?;
        config.pools_first = pooling["pooling_mode_cls_token"] == true;
        if !config.pools_first && pooling["pooling_mode_mean_tokens"] == false {
            return Err(Error::Unsupported("pooling other than by the mean or the first token".into()));
        }
        // A text takes a token at each end.
        if [config.hidden_size, config.intermediate_size, config.type_vocab_size].contains(&0)
            || !config.hidden_size.is_multiple_of(config.num_attention_heads)
            || config.max_tokens < 3
        {
            return Err(Error::damaged(format!("{CONFIG} gives impossible sizes")));
        }
        Ok(config)
    }
}
