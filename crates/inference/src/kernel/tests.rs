//! Every kernel that this CPU can run, against plain arithmetic.

use std::array::from_fn;

use bytemuck::Zeroable;

use super::*;

#[test]
#[cfg(target_arch = "x86_64")]
fn matrix_kernels_agree_with_a_plain_dot_product() {
    const BLOCKS: usize = 3;
    assert!(Simd::available().next().is_some(), "this test needs a CPU with AVX2");
    let mut random = fastrand::Rng::with_seed(1);
    // Blocks of extreme values would show saturation, and blocks of zeros a division by zero.
    let mut block = move || -> [f32; BLOCK] {
        match random.u8(..6) {
            0 => [0.0; BLOCK],
            1 => [1.0; BLOCK],
            2 => [-1.0; BLOCK],
            _ => from_fn(|_| random.f32() * 2.0 - 1.0),
        }
    };
    let mut panel = [PanelBlock::zeroed(); BLOCKS];
    for packed in &mut panel {
        for row in 0..PANEL {
            let values = block();
            packed.set_row(row, &FileBlock::new(&values));
            assert!(packed.row(row).iter().zip(values).all(|(kept, value)| (kept - value).abs() < 0.005));
        }
    }
    for (simd, tokens) in Simd::available().flat_map(|simd| (1..=13).map(move |tokens| (simd, tokens))) {
        let inputs: Vec<_> = (0..tokens * BLOCKS).map(|_| InputBlock::new(&block())).collect();
        let mut outputs = vec![[f32::NAN; PANEL]; tokens];
        simd.multiply(&panel, &inputs, &mut outputs);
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
