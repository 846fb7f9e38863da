//! A BERT encoder, which turns a text into one vector of unit length.

mod config;
mod layer;
mod weights;

use std::io;
use std::path::Path;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use crate::checkpoint::read_text;
use crate::error::{Error, Result};
use crate::job::Job;
pub use config::{Config, OPTIONAL, REQUIRED, WEIGHTS};
use layer::Layer;
use weights::{Norm, Weights, add};

/// More than any text needs to fill its tokens. The tokenizer would read all the rest before dropping it.
const MAX_BYTES_PER_TOKEN: usize = 64;

pub struct Encoder {
    config: Config,
    tokenizer: Tokenizer,
    words: Vec<f32>,
    /// With the first token type added, since a single text has no other.
    positions: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Encoder {
    pub fn load(folder: &Path, job: &Job) -> Result<Self> {
        let config = Config::read(folder)?;
        let mut tokenizer: Tokenizer = read_text(&folder.join(config::TOKENIZER))?.parse().map_err(Error::damaged)?;
        let truncation = TruncationParams { max_length: config.max_tokens, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(Error::damaged)?;
        let (weights, width) = (Weights::open(&folder.join(WEIGHTS))?, config.hidden_size);
        let table = |name: &str, rows| weights.numbers(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        let mut positions = table("position", config.max_position_embeddings)?;
        add(&mut positions, &table("token_type", config.type_vocab_size)?[..width]);
        let layer = |number| job.check().and_then(|()| Layer::load(&weights, number, &config));
        Ok(Self {
            tokenizer,
            words: table("word", config.vocab_size)?,
            positions,
            norm: weights.norm("embeddings.LayerNorm", &config)?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            config,
        })
    }

    /// Each text is computed alone, so its vector does not depend on the others.
    pub fn encode(&self, texts: &[String], job: &Job) -> Result<Vec<Vec<f32>>> {
        let pool = ThreadPoolBuilder::new().build().map_err(io::Error::other)?;
        pool.install(|| texts.par_iter().map(|text| self.vector(text, job)).collect())
    }

    fn vector(&self, text: &str, job: &Job) -> Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let text = &text[..text.floor_char_boundary(self.config.max_tokens * MAX_BYTES_PER_TOKEN)];
        let mut states = Vec::new();
        for &token in self.tokenizer.encode_fast(text, true).map_err(Error::damaged)?.get_ids() {
            let word = self.words.chunks(width).nth(token as usize);
            states.extend_from_slice(word.ok_or_else(|| Error::damaged("its tokenizer belongs to another model"))?);
        }
        add(&mut states, &self.positions);
        self.norm.apply(&mut states);
        for layer in &self.layers {
            job.check()?;
            layer.apply(&mut states, &self.config);
        }
        let mut sum = vec![0.0; width];
        let pooled = if self.config.pools_first { 1 } else { usize::MAX };
        states.chunks(width).take(pooled).for_each(|state| add(&mut sum, state));
        let length = sum.iter().map(|number| number * number).sum::<f32>().sqrt();
        if !length.is_normal() {
            return Err(Error::damaged("its weights give no finite vector"));
        }
        Ok(sum.into_iter().map(|number| number / length).collect())
    }
}
