//! One transformer layer: attention, then a gated feed-forward network.

use rayon::prelude::*;

use super::attention::Cache;
use super::matrix::{Input, Matrix};
use super::rope::Rotation;
use super::shape::Shape;
use crate::error::Result;
use crate::gguf::Gguf;
use crate::kernel;

/// Fewer numbers than this are not worth sharing between cores.
const TASK: usize = 4096;

pub struct Norm {
    weights: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(file: &Gguf, name: &str, len: usize, shape: &Shape) -> Result<Self> {
        Ok(Self { weights: file.vector(name, len)?, epsilon: shape.epsilon })
    }

    /// Scales each row to a root mean square of one, then by the weights.
    #[expect(clippy::cast_precision_loss, reason = "rows are far shorter than 2^24")]
    pub fn apply(&self, mut rows: Vec<f32>) -> Vec<f32> {
        let len = self.weights.len();
        rows.par_chunks_mut(len).with_min_len(TASK.div_ceil(len)).for_each(|row| {
            let squares = super::reduce(row, 0.0, |value| value * value, |a, b| a + b);
            let scale = (squares / len as f32 + self.epsilon).sqrt().recip();
            row.iter_mut().zip(&self.weights).for_each(|(value, weight)| *value *= scale * weight);
        });
        rows
    }
}

/// Qwen2 has biases, and Qwen3 normalises each head of its queries and keys.
struct Projection {
    matrix: Matrix,
    bias: Option<Vec<f32>>,
    head_norm: Option<Norm>,
}

impl Projection {
    fn load(file: &Gguf, name: &str, rows: usize, columns: usize, shape: &Shape) -> Result<Self> {
        let norm = format!("{name}_norm.weight");
        let is_head = name.ends_with("attn_q") || name.ends_with("attn_k");
        Ok(Self {
            matrix: Matrix::load(file, &format!("{name}.weight"), rows, columns)?,
            bias: file.optional_vector(&format!("{name}.bias"), rows)?,
            head_norm: (is_head && file.has(&norm))
                .then(|| Norm::load(file, &norm, shape.head_size, shape))
                .transpose()?,
        })
    }

    fn apply(&self, input: &Input<'_>) -> Result<Vec<f32>> {
        let mut output = self.matrix.apply(input)?;
        if let Some(bias) = &self.bias {
            output.chunks_mut(bias.len()).for_each(|row| add(row, bias));
        }
        Ok(match &self.head_norm {
            Some(norm) => norm.apply(output),
            None => output,
        })
    }
}

pub struct Layer {
    attention_norm: Norm,
    query: Projection,
    key: Projection,
    value: Projection,
    output: Projection,
    cache: Cache,
    head_size: usize,
    feed_forward_norm: Norm,
    gate: Projection,
    up: Projection,
    down: Projection,
}

impl Layer {
    pub fn load(file: &Gguf, index: usize, shape: &Shape) -> Result<Self> {
        let Shape { width, hidden, head_size, .. } = *shape;
        let (queries, keys) = (shape.heads * head_size, shape.kv_heads * head_size);
        let norm = |name| Norm::load(file, &format!("blk.{index}.{name}.weight"), width, shape);
        let project =
            |name, rows, columns| Projection::load(file, &format!("blk.{index}.{name}"), rows, columns, shape);
        Ok(Self {
            attention_norm: norm("attn_norm")?,
            query: project("attn_q", queries, width)?,
            key: project("attn_k", keys, width)?,
            value: project("attn_v", keys, width)?,
            output: project("attn_output", width, queries)?,
            cache: Cache::new(shape),
            head_size,
            feed_forward_norm: norm("ffn_norm")?,
            gate: project("ffn_gate", hidden, width)?,
            up: project("ffn_up", hidden, width)?,
            down: project("ffn_down", width, hidden)?,
        })
    }

    /// `state` has a row, and `rotations` an entry, for each token from position `start` on.
    pub fn attend(&mut self, state: &mut [f32], start: usize, rotations: &[Rotation]) -> Result<()> {
        let normed = self.attention_norm.apply(state.to_vec());
        let input = Input::new(&normed);
        let (mut queries, mut keys) = (self.query.apply(&input)?, self.key.apply(&input)?);
        for rows in [&mut queries, &mut keys] {
            let len = rows.len() / rotations.len();
            rows.par_chunks_mut(len).zip(rotations).for_each(|(row, rotation)| {
                row.chunks_mut(self.head_size).for_each(|head| rotation.apply(head));
            });
        }
        let attended = self.cache.attend(start, &queries, &keys, &self.value.apply(&input)?);
        add(state, &self.output.apply(&Input::new(&attended))?);
        Ok(())
    }

    pub fn feed_forward(&self, state: &mut [f32]) -> Result<()> {
        let normed = self.feed_forward_norm.apply(state.to_vec());
        let input = Input::new(&normed);
        let (gates, mut hidden) = (self.gate.apply(&input)?, self.up.apply(&input)?);
        hidden.par_chunks_mut(TASK).zip(gates.par_chunks(TASK)).for_each(|(hidden, gates)| {
            hidden.iter_mut().zip(gates).for_each(|(value, gate)| *value *= gate / (1.0 + kernel::exp(-gate)));
        });
        add(state, &self.down.apply(&Input::new(&hidden))?);
        Ok(())
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
