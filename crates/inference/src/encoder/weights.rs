//! The encoder's weights: read by candle, and laid out for the loops of `kernel`.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Config;
use crate::error::{Error, Result};
use crate::kernel::{self, LANES, Row, Simd};

pub struct Weights(HashMap<String, Tensor>);

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(candle_core::safetensors::load_buffer(&fs_err::read(path)?, &Device::Cpu)?))
    }

    pub fn numbers(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.0.get(name).or_else(|| self.0.get(&format!("bert.{name}")));
        let tensor = tensor.filter(|tensor| tensor.dims() == shape);
        let tensor = tensor.ok_or_else(|| Error::damaged(format!("no tensor {name} of the shape {shape:?}")))?;
        Ok(tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?)
    }

    pub fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let weights = self.numbers(&format!("{name}.weight"), &[outputs, inputs])?;
        let matrix = Matrix::new(inputs, outputs, |input, output| weights[output * inputs + input]);
        Ok(Linear { matrix, bias: self.numbers(&format!("{name}.bias"), &[outputs])? })
    }

    pub fn norm(&self, name: &str, config: &Config) -> Result<Norm> {
        let part = |part: &str| self.numbers(&format!("{name}.{part}"), &[config.hidden_size]);
        Ok(Norm { scale: part("weight")?, bias: part("bias")?, epsilon: config.layer_norm_eps })
    }
}

/// In half precision, as strips of `LANES` outputs with a row for each input.
pub struct Matrix {
    rows: Vec<Row>,
    inputs: usize,
    outputs: usize,
}

impl Matrix {
    pub fn new(inputs: usize, outputs: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let mut rows = vec![[f16::ZERO; LANES]; outputs.div_ceil(LANES) * inputs];
        for (strip, first) in rows.chunks_mut(inputs).zip((0..outputs).step_by(LANES)) {
            for (input, row) in strip.iter_mut().enumerate() {
                let lane = |lane| if first + lane < outputs { weight(input, first + lane) } else { 0.0 };
                row.convert_from_f32_slice(&std::array::from_fn::<_, LANES, _>(lane));
            }
        }
        Self { rows, inputs, outputs }
    }

    /// The product with each token's row. Strip by strip, so that one stays near the core for all tokens.
    pub fn apply(&self, tokens: &[f32]) -> Vec<f32> {
        let simd = Simd::available().next();
        let mut products = vec![0.0; tokens.len() / self.inputs * self.outputs];
        for (strip, first) in self.rows.chunks(self.inputs).zip((0..self.outputs).step_by(LANES)) {
            let lanes = LANES.min(self.outputs - first);
            for (token, product) in tokens.chunks(self.inputs).zip(products.chunks_mut(self.outputs)) {
                product[first..][..lanes].copy_from_slice(&kernel::weighted_sum(simd, token, strip)[..lanes]);
            }
        }
        products
    }
}

pub struct Linear {
    matrix: Matrix,
    bias: Vec<f32>,
}

impl Linear {
    pub fn apply(&self, tokens: &[f32]) -> Vec<f32> {
        let mut products = self.matrix.apply(tokens);
        add(&mut products, &self.bias);
        products
    }
}

pub struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    #[expect(clippy::cast_precision_loss, reason = "rows are short")]
    pub fn apply(&self, tokens: &mut [f32]) {
        let width = self.scale.len() as f32;
        for token in tokens.chunks_mut(self.scale.len()) {
            let mean = token.iter().sum::<f32>() / width;
            let variance = token.iter().map(|number| (number - mean).powi(2)).sum::<f32>() / width;
            let inverse = (variance + self.epsilon).sqrt().recip();
            for ((number, scale), bias) in token.iter_mut().zip(&self.scale).zip(&self.bias) {
                *number = (*number - mean) * inverse * scale + bias;
            }
        }
    }
}

/// `terms` is repeated or cut off to fit.
pub fn add(sums: &mut [f32], terms: &[f32]) {
    for sums in sums.chunks_mut(terms.len()) {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}
