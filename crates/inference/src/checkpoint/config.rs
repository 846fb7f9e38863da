//! A checkpoint's `config.json`, and what it is called in GGUF.

use std::f32::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::writer::{Field, Metadata};
use super::{parse, read_text};
use crate::error::{Error, Result};
use crate::network::{Family, frequencies};

const MAX_LAYERS: u32 = 1024;
const MAX_HEAD_SIZE: usize = 4096;
const MAX_VOCABULARY: u32 = 1 << 22;

/// A layer's parts: the checkpoint's name, GGUF's name, and whether only Qwen3 has it.
const PARTS: [(&str, &str, bool); 11] = [
    ("input_layernorm", "attn_norm", false),
    ("self_attn.q_proj", "attn_q", false),
    ("self_attn.k_proj", "attn_k", false),
    ("self_attn.v_proj", "attn_v", false),
    ("self_attn.o_proj", "attn_output", false),
    ("self_attn.q_norm", "attn_q_norm", true),
    ("self_attn.k_norm", "attn_k_norm", true),
    ("post_attention_layernorm", "ffn_norm", false),
    ("mlp.gate_proj", "ffn_gate", false),
    ("mlp.up_proj", "ffn_up", false),
    ("mlp.down_proj", "ffn_down", false),
];

pub struct Config {
    pub(super) family: Family,
    pub(super) fields: Fields,
    scaling: Option<Llama3Scaling>,
}

#[derive(Deserialize)]
pub(super) struct Fields {
    model_type: String,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: std::num::NonZeroU32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(default)]
    tie_word_embeddings: bool,
    pub vocab_size: u32,
}

#[derive(Deserialize)]
struct Llama3Scaling {
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl Config {
    /// Refuses what the network could not run.
    pub fn read(folder: &Path) -> Result<Self> {
        let damaged = |error| Error::damaged(format!("config.json: {error}"));
        let mut json: Value = parse("config.json", &read_text(&folder.join("config.json"))?)?;
        let family = Family::parse(json["model_type"].as_str().unwrap_or_default())?;
        if !json["quantization_config"].is_null() {
            return Err(Error::Unsupported("a checkpoint that is already quantised".into()));
        }
        if json["use_sliding_window"] == true {
            return Err(Error::Unsupported("attention in a sliding window".into()));
        }
        // Transformers 5 gathers the base and the scaling under `rope_parameters`.
        let rope = json.get("rope_parameters").unwrap_or(&json["rope_scaling"]).clone();
        if let Some(theta) = rope.get("rope_theta") {
            json["rope_theta"] = theta.clone();
        }
        let scaling = match rope.get("rope_type").unwrap_or(&rope["type"]).as_str() {
            None | Some("default") => None,
            Some("llama3") => Some(Llama3Scaling::deserialize(&rope).map_err(damaged)?),
            Some(other) => return Err(Error::Unsupported(format!("the RoPE scaling {other:?}"))),
        };
        let config = Self { family, fields: Fields::deserialize(&json).map_err(damaged)?, scaling };
        if config.fields.num_hidden_layers > MAX_LAYERS
            || config.fields.vocab_size > MAX_VOCABULARY
            || !(2..=MAX_HEAD_SIZE).contains(&config.head_size())
        {
            return Err(Error::damaged("config.json has impossible sizes"));
        }
        Ok(config)
    }

    fn head_dim(&self) -> u32 {
        self.fields.head_dim.unwrap_or(self.fields.hidden_size / self.fields.num_attention_heads)
    }

    pub(super) fn head_size(&self) -> usize {
        self.head_dim() as usize
    }

    fn rope_base(&self) -> f32 {
        self.fields.rope_theta.unwrap_or(10_000.0)
    }

    /// Llama 3 keeps its short waves, slows its long ones by a factor, and blends those between.
    pub(super) fn rope_divisors(&self) -> Option<Vec<f32>> {
        let scaling = self.scaling.as_ref()?;
        let divisor = |frequency: f32| {
            let turns = scaling.original_max_position_embeddings * frequency / TAU;
            let kept = (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor);
            let kept = kept.clamp(0.0, 1.0);
            ((1.0 - kept) / scaling.factor + kept).recip()
        };
        Some(frequencies(self.rope_base(), self.head_size()).map(divisor).collect())
    }

    /// Each tensor's name in the checkpoint and in GGUF, and whether it is required.
    pub(super) fn tensor_names(&self) -> Vec<(String, String, bool)> {
        let mut parts = vec![
            ("model.embed_tokens".to_owned(), "token_embd".to_owned()),
            ("model.norm".to_owned(), "output_norm".to_owned()),
        ];
        if !self.fields.tie_word_embeddings {
            parts.push(("lm_head".to_owned(), "output".to_owned()));
        }
        for layer in 0..self.fields.num_hidden_layers {
            let present = PARTS.iter().filter(|(_, _, only_qwen3)| !only_qwen3 || self.family == Family::Qwen3);
            parts
                .extend(present.map(|(theirs, ours, _)| {
                    (format!("model.layers.{layer}.{theirs}"), format!("blk.{layer}.{ours}"))
                }));
        }
        let named = |(theirs, ours): (String, String)| {
            [("weight", true), ("bias", false)]
                .map(|(kind, required)| (format!("{theirs}.{kind}"), format!("{ours}.{kind}"), required))
        };
        parts.into_iter().flat_map(named).collect()
    }

    pub(super) fn metadata(&self) -> Metadata {
        let (fields, heads) = (&self.fields, self.fields.num_attention_heads.get());
        let shape = [
            ("block_count", Field::Number(fields.num_hidden_layers)),
            ("context_length", Field::Number(fields.max_position_embeddings)),
            ("embedding_length", Field::Number(fields.hidden_size)),
            ("feed_forward_length", Field::Number(fields.intermediate_size)),
            ("attention.head_count", Field::Number(heads)),
            ("attention.head_count_kv", Field::Number(fields.num_key_value_heads.unwrap_or(heads))),
            ("attention.key_length", Field::Number(self.head_dim())),
            ("attention.value_length", Field::Number(self.head_dim())),
            ("attention.layer_norm_rms_epsilon", Field::Real(fields.rms_norm_eps)),
            ("rope.freq_base", Field::Real(self.rope_base())),
        ];
        let mut metadata = vec![("general.architecture".to_owned(), Field::Text(fields.model_type.clone()))];
        metadata.extend(shape.map(|(key, field)| (format!("{}.{key}", fields.model_type), field)));
        metadata
    }
}
