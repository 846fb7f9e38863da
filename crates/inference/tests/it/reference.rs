//! The three architectures in plain `f32`, on a checkpoint's own names and layout. It shares nothing with the crate.
#![expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, reason = "the numbers are small")]

use std::f32::consts::TAU;

use serde_json::Value;

use crate::tiny::Tiny;

/// The scores of the token after `tokens`.
pub fn logits(tiny: &Tiny, tokens: &[u32]) -> Vec<f32> {
    let embedding = &tiny.weights["model.embed_tokens.weight"];
    let mut states: Vec<_> = tokens.iter().map(|&token| embedding[token as usize].clone()).collect();
    for layer in 0..tiny.size("num_hidden_layers") {
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (position, state) in states.iter_mut().enumerate() {
            let input = norm(tiny, &name("input_layernorm"), state);
            let heads = |letter: char| -> Vec<Vec<f32>> {
                let all = linear(tiny, &name(&format!("self_attn.{letter}_proj")), &input);
                let heads = all.chunks(tiny.head_size());
                let heads = heads.map(|head| norm(tiny, &name(&format!("self_attn.{letter}_norm")), head));
                heads.map(|head| if letter == 'v' { head } else { rotate(tiny, &head, position) }).collect()
            };
            keys.push(heads('k'));
            values.push(heads('v'));
            add(state, &linear(tiny, &name("self_attn.o_proj"), &attend(&heads('q'), &keys, &values)));

            let input = norm(tiny, &name("post_attention_layernorm"), state);
            let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"].map(|part| linear(tiny, &name(part), &input));
            let hidden: Vec<_> = gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
            add(state, &linear(tiny, &name("mlp.down_proj"), &hidden));
        }
    }
    let output = if tiny.config["tie_word_embeddings"] == true { "model.embed_tokens" } else { "lm_head" };
    linear(tiny, output, &norm(tiny, "model.norm", states.last().unwrap()))
}

/// `keys` and `values` go by position, then by head.
fn attend(queries: &[Vec<f32>], keys: &[Vec<Vec<f32>>], values: &[Vec<Vec<f32>>]) -> Vec<f32> {
    let mut output = Vec::new();
    for (head, query) in queries.iter().enumerate() {
        let shared = head * keys[0].len() / queries.len();
        let scale = (query.len() as f32).sqrt();
        let weights: Vec<_> = keys.iter().map(|key| (dot(query, &key[shared]) / scale).exp()).collect();
        let total: f32 = weights.iter().sum();
        let mean = |index: usize| weights.iter().zip(values).map(|(w, v)| w * v[shared][index]).sum::<f32>() / total;
        output.extend((0..query.len()).map(mean));
    }
    output
}

fn rotate(tiny: &Tiny, head: &[f32], position: usize) -> Vec<f32> {
    let (half, scaling) = (head.len() / 2, &tiny.config["rope_scaling"]);
    let mut rotated = head.to_vec();
    for index in 0..half {
        let mut frequency = real(&tiny.config["rope_theta"]).powf(-(index as f32) / half as f32);
        if !scaling.is_null() {
            let [factor, low, high, context] =
                ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"]
                    .map(|key| real(&scaling[key]));
            let wavelength = TAU / frequency;
            if wavelength > context / low {
                frequency /= factor;
            } else if wavelength > context / high {
                let smooth = (context / wavelength - low) / (high - low);
                frequency = (1.0 - smooth) * frequency / factor + smooth * frequency;
            }
        }
        let (sin, cos) = (position as f32 * frequency).sin_cos();
        rotated[index] = head[index] * cos - head[index + half] * sin;
        rotated[index + half] = head[index + half] * cos + head[index] * sin;
    }
    rotated
}

/// Changes nothing where the checkpoint has no such norm.
fn norm(tiny: &Tiny, name: &str, input: &[f32]) -> Vec<f32> {
    let Some(weights) = tiny.weights.get(&format!("{name}.weight")) else { return input.to_vec() };
    let root = (dot(input, input) / input.len() as f32 + real(&tiny.config["rms_norm_eps"])).sqrt();
    input.iter().zip(&weights[0]).map(|(value, weight)| value / root * weight).collect()
}

fn linear(tiny: &Tiny, name: &str, input: &[f32]) -> Vec<f32> {
    let mut output: Vec<_> = tiny.weights[&format!("{name}.weight")].iter().map(|row| dot(row, input)).collect();
    if let Some(bias) = tiny.weights.get(&format!("{name}.bias")) {
        add(&mut output, &bias[0]);
    }
    output
}

fn add(to: &mut [f32], more: &[f32]) {
    for (value, more) in to.iter_mut().zip(more) {
        *value += more;
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn real(number: &Value) -> f32 {
    number.as_f64().unwrap() as f32
}

/// The size of the difference, as a share of the size of `expected`. Unrelated scores give about 1.4.
pub fn error(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    let difference: Vec<_> = actual.iter().zip(expected).map(|(actual, expected)| actual - expected).collect();
    (dot(&difference, &difference) / dot(expected, expected)).sqrt()
}
