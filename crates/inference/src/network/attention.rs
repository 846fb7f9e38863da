//! The keys and values of past tokens, and attention over them.

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use super::shape::Shape;
use crate::kernel::{self, LANES, Row, Simd};

/// One layer's cache. Writing at a position discards what came after it.
pub struct Cache {
    heads: Vec<Head>,
    shape: Shape,
    simd: Option<Simd>,
}

/// Both are laid out so that attention is a weighted sum of rows.
struct Head {
    /// Pages of `LANES` positions, with a row for each dimension.
    keys: Vec<Row>,
    /// Strips of `LANES` dimensions, with a row for each position.
    values: Vec<Vec<Row>>,
}

impl Cache {
    /// Reserves the whole context. The system supplies the memory only as it is written.
    pub fn new(shape: &Shape) -> Self {
        let head = |_| Head {
            keys: Vec::with_capacity(shape.context.div_ceil(LANES) * shape.head_size),
            values: (0..shape.head_size.div_ceil(LANES)).map(|_| Vec::with_capacity(shape.context)).collect(),
        };
        Self { heads: (0..shape.kv_heads).map(head).collect(), shape: *shape, simd: Simd::available().next() }
    }

    /// Stores the tokens from position `start` on, and lets each attend to itself and all before it.
    pub fn attend(&mut self, start: usize, queries: &[f32], keys: &[f32], values: &[f32]) -> Vec<f32> {
        let Shape { heads, kv_heads, head_size, .. } = self.shape;
        let (group, simd) = (heads / kv_heads * head_size, self.simd);
        let tokens = queries.len() / (heads * head_size);
        // Head by head, so that its cache stays near the core for the whole batch.
        let mut by_head = vec![0.0; queries.len()];
        let work = self.heads.par_iter_mut().zip(by_head.par_chunks_mut(tokens * group)).enumerate();
        work.with_max_len(1).for_each(|(index, (head, outputs))| {
            for token in 0..tokens {
                let at = (token * kv_heads + index) * head_size;
                head.store(start + token, &keys[at..][..head_size], &values[at..][..head_size]);
            }
            outputs.par_chunks_mut(group).enumerate().for_each_init(Vec::new, |scores, (token, outputs)| {
                let queries = &queries[(token * kv_heads + index) * group..][..group];
                for (query, output) in queries.chunks(head_size).zip(outputs.chunks_mut(head_size)) {
                    head.attend(simd, start + token + 1, query, scores, output);
                }
            });
        });
        let mut by_token = Vec::with_capacity(by_head.len());
        for token in 0..tokens {
            by_head.chunks(group).skip(token).step_by(tokens).for_each(|output| by_token.extend_from_slice(output));
        }
        by_token
    }
}

impl Head {
    fn store(&mut self, position: usize, key: &[f32], value: &[f32]) {
        let page = position / LANES * key.len();
        self.keys.resize(page + key.len(), [f16::ZERO; LANES]);
        for (rows, key) in self.keys[page..].chunks_mut(LANES).zip(key.chunks(LANES)) {
            rows.iter_mut().zip(narrow(key)).for_each(|(row, number)| row[position % LANES] = number);
        }
        for (strip, value) in self.values.iter_mut().zip(value.chunks(LANES)) {
            strip.truncate(position);
            strip.push(narrow(value));
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "heads are small")]
    fn attend(&self, simd: Option<Simd>, visible: usize, query: &[f32], scores: &mut Vec<f32>, output: &mut [f32]) {
        scores.clear();
        for page in self.keys.chunks(query.len()).take(visible.div_ceil(LANES)) {
            scores.extend_from_slice(&kernel::weighted_sum(simd, query, page));
        }
        scores.truncate(visible);
        let scale = (query.len() as f32).sqrt().recip();
        let top = super::reduce(scores, f32::MIN, |score| score, |a, b| if a > b { a } else { b });
        for score in scores.iter_mut() {
            // The floor keeps products clear of subnormal numbers, which are very slow.
            *score = kernel::exp(((*score - top) * scale).max(-50.0));
        }
        let share = super::reduce(scores, 0.0, |score| score, |a, b| a + b).recip();
        for (strip, output) in self.values.iter().zip(output.chunks_mut(LANES)) {
            output.iter_mut().zip(kernel::weighted_sum(simd, scores, strip)).for_each(|(to, sum)| *to = sum * share);
        }
    }
}

fn narrow(values: &[f32]) -> Row {
    let mut row = [f16::ZERO; LANES];
    row[..values.len()].convert_from_f32_slice(values);
    row
}
