//! One layer of BERT: every token attends to every other, then passes through two matrices.

use super::Config;
use super::weights::{Linear, Matrix, Norm, Weights, add};
use crate::error::Result;
use crate::kernel;

pub struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    mix_norm: Norm,
    up: Linear,
    down: Linear,
    down_norm: Norm,
}

impl Layer {
    pub fn load(weights: &Weights, number: usize, config: &Config) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let square = |part: &str| weights.linear(&name(part), width, width);
        Ok(Self {
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            mix: square("attention.output.dense")?,
            mix_norm: weights.norm(&name("attention.output.LayerNorm"), config)?,
            up: weights.linear(&name("intermediate.dense"), width, inner)?,
            down: weights.linear(&name("output.dense"), inner, width)?,
            down_norm: weights.norm(&name("output.LayerNorm"), config)?,
        })
    }

    pub fn apply(&self, states: &mut [f32], config: &Config) {
        if states.is_empty() {
            return;
        }
        let attended = self.mix.apply(&self.attend(states, config));
        add(states, &attended);
        self.mix_norm.apply(states);
        let inner: Vec<_> = self.up.apply(states).into_iter().map(gelu).collect();
        add(states, &self.down.apply(&inner));
        self.down_norm.apply(states);
    }

    #[expect(clippy::cast_precision_loss, reason = "heads are small")]
    fn attend(&self, states: &[f32], config: &Config) -> Vec<f32> {
        let width = config.hidden_size;
        let (tokens, size) = (states.len() / width, width / config.num_attention_heads);
        let (queries, keys, values) = (self.query.apply(states), self.key.apply(states), self.value.apply(states));
        let mut attended = vec![0.0; states.len()];
        for head in (0..width).step_by(size) {
            let keys = Matrix::new(size, tokens, |at, token| keys[token * width + head + at]);
            let values = Matrix::new(tokens, size, |token, at| values[token * width + head + at]);
            let queries: Vec<_> = queries.chunks(width).flat_map(|query| &query[head..][..size]).copied().collect();
            let mut scores = keys.apply(&queries);
            scores.chunks_mut(tokens).for_each(|scores| softmax(scores, (size as f32).sqrt().recip()));
            for (to, from) in attended.chunks_mut(width).zip(values.apply(&scores).chunks(size)) {
                to[head..][..size].copy_from_slice(from);
            }
        }
        attended
    }
}

fn softmax(scores: &mut [f32], scale: f32) {
    let top = scores.iter().copied().fold(f32::MIN, f32::max);
    for score in scores.iter_mut() {
        // The floor keeps products clear of subnormal numbers, which are very slow.
        *score = kernel::exp(((*score - top) * scale).max(-50.0));
    }
    let share = scores.iter().sum::<f32>().recip();
    for score in scores {
        *score *= share;
    }
}

/// With the error function by Abramowitz and Stegun's formula 7.1.26, which the compiler can vectorise.
fn gelu(x: f32) -> f32 {
    const SERIES: [f32; 5] = [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = (1.0 + 0.327_591_1 * z).recip();
    let erf = 1.0 - SERIES.iter().fold(0.0, |sum, term| (sum + term) * t) * kernel::exp((-z * z).max(-50.0));
    0.5 * (x + x.abs() * erf)
}
