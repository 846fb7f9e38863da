//! A network's family and dimensions.

use crate::error::{Error, Result};
use crate::gguf::Gguf;

/// Longer prompts would take hours on a CPU.
const MAX_CONTEXT: usize = 32_768;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Llama,
    Qwen2,
    Qwen3,
}

impl Family {
    /// Checkpoints and GGUF files use the same names.
    pub fn parse(name: &str) -> Result<Self> {
        match name {
            "llama" => Ok(Self::Llama),
            "qwen2" => Ok(Self::Qwen2),
            "qwen3" => Ok(Self::Qwen3),
            _ => Err(Error::Unsupported(format!("the architecture {name:?}"))),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub family: Family,
    pub layers: usize,
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub context: usize,
    pub epsilon: f32,
    pub rope_base: f32,
}

impl Shape {
    pub fn read(file: &Gguf) -> Result<Self> {
        let name = file.text("general.architecture")?;
        let family = Family::parse(name)?;
        let key = |key: &str| format!("{name}.{key}");
        let size = |name: &str| match file.number(&key(name))? {
            0 => Err(Error::damaged(format!("its {name} is 0"))),
            size => Ok(size as usize),
        };
        let (width, heads) = (size("embedding_length")?, size("attention.head_count")?);
        let shape = Self {
            family,
            layers: size("block_count")?,
            width,
            hidden: size("feed_forward_length")?,
            heads,
            kv_heads: size("attention.head_count_kv").unwrap_or(heads),
            head_size: size("attention.key_length").unwrap_or(width / heads),
            context: size("context_length")?.min(MAX_CONTEXT),
            epsilon: file.real(&key("attention.layer_norm_rms_epsilon"))?,
            rope_base: file.real(&key("rope.freq_base")).unwrap_or(10_000.0),
        };
        if !heads.is_multiple_of(shape.kv_heads) || !shape.head_size.is_multiple_of(2) {
            return Err(Error::damaged("its attention heads do not divide evenly"));
        }
        let unsupported = [
            (size("expert_count").is_ok(), "a mixture of experts"),
            (size("rope.dimension_count").is_ok_and(|size| size != shape.head_size), "partial RoPE"),
            (file.text(&key("rope.scaling.type")).is_ok_and(|kind| kind != "none"), "its RoPE scaling"),
        ];
        match unsupported.into_iter().find(|&(used, _)| used) {
            Some((_, feature)) => Err(Error::Unsupported(feature.into())),
            None => Ok(shape),
        }
    }
}
