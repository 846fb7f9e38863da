//! Every kernel that this CPU can run, against plain arithmetic.

use std::array::from_fn;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};

use super::*;

const BLOCKS: usize = 8;

/// Blocks of extreme values would show saturation, and blocks of zeros a division by zero.
fn random_block(random: &mut fastrand::Rng) -> [f32; BLOCK] {
    match random.u8(..6) {
        0 => [0.0; BLOCK],
        1 => [1.0; BLOCK],
        2 => [-1.0; BLOCK],
        _ => from_fn(|_| random.f32() * 2.0 - 1.0),
    }
}

#[test]
fn eight_bit_weights_are_kept_and_multiplied() {
    check::<PanelBlock>(GgmlDType::Q8_0, |bytes| bytemuck::cast_slice(bytes).to_vec());
}

#[test]
fn four_bit_weights_are_kept_and_multiplied() {
    check::<NibbleBlock>(GgmlDType::Q4_0, Nibbles::from_q4_0);
    check::<NibbleBlock>(GgmlDType::Q4K, Nibbles::from_q4_k);
}

/// A panel must hold what candle reads from the same bytes.
fn check<B: Packed>(kind: GgmlDType, decode: fn(&[u8]) -> Vec<B::Source>) {
    assert!(!cfg!(target_arch = "x86_64") || Simd::available().next().is_some(), "this test needs a CPU with AVX2");
    let mut random = fastrand::Rng::with_seed(1);
    let mut block = || random_block(&mut random);
    let weights = Tensor::from_iter((0..PANEL * BLOCKS).flat_map(|_| block()), &Device::Cpu).unwrap();
    let stored = QTensor::quantize(&weights, kind).unwrap();
    let expected: Vec<f32> = stored.dequantize(&Device::Cpu).unwrap().to_vec1().unwrap();
    let mut panel = [B::zeroed(); BLOCKS];
    for (index, source) in decode(&stored.data().unwrap()).iter().enumerate() {
        panel[index % BLOCKS].set_row(index / BLOCKS, source);
    }
    for (index, expected) in expected.chunks(BLOCK).enumerate() {
        let kept = panel[index % BLOCKS].row(index / BLOCKS);
        assert!(kept.iter().zip(expected).all(|(kept, value)| (kept - value).abs() < 0.002), "{kind:?} {index}");
    }
    for (simd, tokens) in Simd::available().flat_map(|simd| (1..=13).map(move |tokens| (simd, tokens))) {
        let values: Vec<_> = (0..tokens * BLOCKS).map(|_| block()).collect();
        let inputs: Vec<_> = values.iter().map(InputBlock::new).collect();
        let mut outputs = vec![[f32::NAN; PANEL]; tokens];
        simd.multiply(&panel, &InputBlock::tiles(values.as_flattened(), BLOCKS * BLOCK), &mut outputs);
        for (input, output) in inputs.chunks(BLOCKS).zip(outputs) {
            for (row, actual) in output.into_iter().enumerate() {
                let weights = panel.iter().flat_map(|block| block.row(row));
                let values = input.iter().flat_map(|block| block.quants.map(|quant| f32::from(quant) * block.scale));
                let expected: f32 = weights.zip(values).map(|(weight, value)| weight * value).sum();
                assert!((actual - expected).abs() < 1e-3, "{simd:?}, {tokens} tokens: {actual} for {expected}");
            }
        }
    }
}

#[test]
fn weighted_sums_agree_with_plain_arithmetic() {
    let mut random = fastrand::Rng::with_seed(2);
    let weights: [f32; 37] = from_fn(|_| random.f32() - 0.5);
    let rows: [Row; 40] = from_fn(|_| from_fn(|_| f16::from_f32(random.f32() - 0.5)));
    for simd in Simd::available().map(Some).chain([None]) {
        for (lane, actual) in weighted_sum(simd, &weights, &rows).into_iter().enumerate() {
            let expected: f32 = weights.iter().zip(&rows).map(|(weight, row)| weight * row[lane].to_f32()).sum();
            assert!((actual - expected).abs() < 1e-5, "{simd:?}: {actual} for {expected}");
        }
    }
}

#[test]
fn exp_is_close_and_stays_finite() {
    for x in (-7900i16..7900).map(|hundredths| f32::from(hundredths) / 100.0) {
        assert!((exp(x) / x.exp() - 1.0).abs() < 2e-5, "{x}");
    }
    assert!(exp(f32::NEG_INFINITY) < 1e-30 && exp(1e9).is_finite());
}
