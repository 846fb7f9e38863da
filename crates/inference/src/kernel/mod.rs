//! The inner loops, with the vector instructions chosen at run time.
//!
//! A token's result never depends on which other tokens share its batch. So a reply is the same
//! whether its prefix was cached or not.

mod layout;
mod nibbles;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;
use half::slice::HalfFloatSliceExt;

pub use layout::{BLOCK, FileBlock, InputBlock, PANEL, Packed, PanelBlock};
pub use nibbles::{NibbleBlock, Nibbles};
#[cfg(target_arch = "x86_64")]
pub use x86::Simd;

/// Attention works on rows of this many numbers.
pub const LANES: usize = 64;
pub type Row = [f16; LANES];

/// The sum of `rows`, each multiplied by its weight.
pub fn weighted_sum(simd: Option<Simd>, weights: &[f32], rows: &[Row]) -> [f32; LANES] {
    if let Some(simd) = simd {
        return simd.weighted_sum(weights, rows);
    }
    let (mut sums, mut wide) = ([0.0; LANES], [0.0; LANES]);
    for (weight, row) in weights.iter().zip(rows) {
        row.convert_to_f32_slice(&mut wide);
        for (sum, value) in sums.iter_mut().zip(wide) {
            *sum += weight * value;
        }
    }
    sums
}

/// Adding this rounds a small number to a whole one, which is then in the low bits of the sum.
const ROUNDER: f32 = 1.5 * 8_388_608.0;

/// `e^x` to five digits. Unlike the standard library's, the compiler can vectorise it.
pub fn exp(x: f32) -> f32 {
    let power = x.clamp(-80.0, 80.0) * std::f32::consts::LOG2_E;
    let rounded = power + ROUNDER;
    let rest = (power - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let series = [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 120.0, |sum, term| sum * rest + term);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Other processors multiply matrices with candle's loops.
#[cfg(not(target_arch = "x86_64"))]
#[derive(Debug, Clone, Copy)]
pub enum Simd {}

#[cfg(not(target_arch = "x86_64"))]
impl Simd {
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    pub fn multiply(self, _: &[impl Packed], _: &[InputBlock], _: &mut [[f32; PANEL]]) {
        match self {}
    }

    fn weighted_sum(self, _: &[f32], _: &[Row]) -> [f32; LANES] {
        match self {}
    }
}
