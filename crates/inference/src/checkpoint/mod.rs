//! Quantises a Hugging Face checkpoint to a `Q8_0` GGUF file, a few rows at a time.

mod config;
mod safetensors;
mod tokens;
mod writer;

use std::io::{BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::network::Family;
pub use config::Config;
use safetensors::Tensor;
use writer::{Entry, Metadata};

/// The files beside the weights that matter. The first two are required.
pub const DESCRIPTIONS: [&str; 4] = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];

/// Whether a file holds the weights, or a shard of them.
pub fn is_weights(name: &str) -> bool {
    name.strip_suffix(".safetensors").is_some_and(|stem| stem == "model" || stem.starts_with("model-"))
        && !name.contains('/')
}

pub struct Checkpoint {
    config: Config,
    metadata: Metadata,
    /// By their names in GGUF.
    tensors: Vec<(String, Tensor)>,
}

impl Checkpoint {
    /// Reads all but the weights themselves, and checks that none is missing.
    pub fn open(folder: &Path) -> Result<Self> {
        let config = Config::read(folder)?;
        let mut stored = safetensors::list(folder)?;
        let mut tensors = Vec::new();
        for (theirs, ours, required) in config.tensor_names() {
            match stored.remove(&theirs) {
                Some(tensor) => tensors.push((ours, tensor)),
                None if required => return Err(Error::damaged(format!("no tensor {theirs}"))),
                None => {}
            }
        }
        let mut metadata = config.metadata();
        metadata.extend(tokens::metadata(folder, &config)?);
        Ok(Self { config, metadata, tensors })
    }

    /// `target` appears whole or not at all. The caller keeps other writers away.
    pub fn quantise(&self, target: &Path, job: &Job) -> Result<()> {
        let partial = target.with_extension("partial");
        let written = self.write(&partial, job).and_then(|()| Ok(fs_err::rename(&partial, target)?));
        if written.is_err() {
            fs_err::remove_file(&partial).ok();
        }
        written
    }

    fn write(&self, path: &Path, job: &Job) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 20, fs_err::File::create(path)?);
        let divisors =
            self.config.rope_divisors().map(|values| (Entry::new("rope_freqs.weight", &[values.len()]), values));
        let entries: Vec<_> = self.tensors.iter().map(|(name, tensor)| Entry::new(name, &tensor.shape)).collect();
        let all: Vec<_> = entries.iter().chain(divisors.iter().map(|(entry, _)| entry)).collect();
        writer::header(&mut out, &self.metadata, &all)?;
        for (entry, (name, tensor)) in entries.iter().zip(&self.tensors) {
            let is_rotated =
                self.config.family == Family::Llama && (name.contains("attn_q.") || name.contains("attn_k."));
            tensor.read(self.config.head_size(), |head| {
                job.check()?;
                if is_rotated {
                    return entry.write(&mut out, &pair_halves(head, tensor.row_len()));
                }
                entry.write(&mut out, head)
            })?;
            entry.finish(&mut out)?;
        }
        if let Some((entry, values)) = divisors {
            entry.write(&mut out, &values)?;
            entry.finish(&mut out)?;
        }
        out.flush()?;
        Ok(out.get_ref().sync_all()?)
    }
}

/// A checkpoint rotates a head's two halves against each other; GGUF's Llama rotates neighbouring rows.
fn pair_halves(head: &[f32], row_len: usize) -> Vec<f32> {
    let (first, second) = head.split_at(head.len() / 2);
    first.chunks(row_len).zip(second.chunks(row_len)).flat_map(<[_; 2]>::from).collect::<Vec<_>>().concat()
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(fs_err::read_to_string(path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::damaged(format!("{name}: {error}")))
}
