//! Kernels for AVX2 and for AVX-512 with VNNI. All of the crate's `unsafe` is here.
//!
//! Memory is only reached through slices, so the one thing to uphold is that the CPU has the instructions.
#![expect(unsafe_code, reason = "calling code built for instructions that were detected at run time")]

#[allow(clippy::wildcard_imports, reason = "the names of intrinsics say where they come from")]
use std::arch::x86_64::*;

use bytemuck::cast;

use super::layout::{BIAS, TILE};
use super::{BLOCK, InputBlock, LANES, PANEL, Packed, Row};

/// How far ahead weights are fetched, in bytes. The hardware alone stalls at every page.
const LOOKAHEAD: usize = 4096;

/// Proof that the CPU has a set of instructions: only `available` makes one.
#[derive(Debug, Clone, Copy)]
pub struct Simd(Level);

#[derive(Debug, Clone, Copy)]
enum Level {
    Vnni,
    Avx2,
}

impl Simd {
    /// The fastest comes first.
    pub fn available() -> impl Iterator<Item = Self> {
        let avx2 =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        let vnni = avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
        [(vnni, Level::Vnni), (avx2, Level::Avx2)].into_iter().filter_map(|(has, level)| has.then_some(Self(level)))
    }

    /// Multiplies one panel by `inputs`, in the order of `InputBlock::tiles`, giving one entry of `outputs` for each token.
    pub fn multiply(self, panel: &[impl Packed], inputs: &[InputBlock], outputs: &mut [[f32; PANEL]]) {
        for (inputs, outputs) in inputs.chunks(TILE * panel.len()).zip(outputs.chunks_mut(TILE)) {
            match outputs.len() {
                1 => self.tile::<1>(panel, inputs, outputs),
                2 => self.tile::<2>(panel, inputs, outputs),
                3 => self.tile::<3>(panel, inputs, outputs),
                4 => self.tile::<4>(panel, inputs, outputs),
                5 => self.tile::<5>(panel, inputs, outputs),
                _ => self.tile::<TILE>(panel, inputs, outputs),
            }
        }
    }

    fn tile<const N: usize>(self, panel: &[impl Packed], inputs: &[InputBlock], outputs: &mut [[f32; PANEL]]) {
        let (inputs, _) = inputs.as_chunks::<N>();
        outputs.copy_from_slice(&match self.0 {
            // SAFETY: `available` detected the features that this level's functions enable.
            Level::Vnni => unsafe { tile_vnni(panel, inputs) },
            // SAFETY: as above.
            Level::Avx2 => unsafe { tile_avx2(panel, inputs) },
        });
    }

    pub(super) fn weighted_sum(self, weights: &[f32], rows: &[Row]) -> [f32; LANES] {
        match self.0 {
            // SAFETY: `available` detected the features that this level's functions enable.
            Level::Vnni => unsafe { weighted_sum_avx512(weights, rows) },
            // SAFETY: as above.
            Level::Avx2 => unsafe { weighted_sum_avx2(weights, rows) },
        }
    }
}

/// Asks for as many bytes as `part` has, `LOOKAHEAD` further on. A prefetch past the end of the matrix does nothing.
#[inline]
#[target_feature(enable = "sse")]
fn prefetch<T>(part: &T) {
    let ahead = std::ptr::from_ref(part).cast::<i8>().wrapping_add(LOOKAHEAD);
    for line in 0..size_of::<T>() / 64 {
        _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(line * 64));
    }
}

#[inline]
fn four_columns(input: &InputBlock, group: usize) -> i32 {
    cast(input.quants.as_chunks::<4>().0[group])
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn tile_vnni<const N: usize, B: Packed>(panel: &[B], inputs: &[[InputBlock; N]]) -> [[f32; PANEL]; N] {
    let mut sums = [[_mm512_setzero_ps(); 2]; N];
    for (block, inputs) in panel.iter().zip(inputs) {
        let mut dots = [[_mm512_setzero_si512(); 2]; N];
        for (dots, input) in dots.iter_mut().zip(inputs) {
            *dots = [_mm512_set1_epi32(if B::NIBBLES { 0 } else { input.correction }); 2];
        }
        prefetch(block);
        for group in 0..BLOCK / 4 {
            let mut weights: [__m512i; 2] = cast(*block.group(group));
            if B::NIBBLES {
                for weights in &mut weights {
                    let low = if group % 2 == 0 { *weights } else { _mm512_srli_epi32::<4>(*weights) };
                    *weights = _mm512_and_si512(low, _mm512_set1_epi8(15));
                }
            }
            for (dots, input) in dots.iter_mut().zip(inputs) {
                let columns = _mm512_set1_epi32(four_columns(input, group));
                dots[0] = _mm512_dpbusd_epi32(dots[0], weights[0], columns);
                dots[1] = _mm512_dpbusd_epi32(dots[1], weights[1], columns);
            }
        }
        let (scales, offsets) = block.scales();
        for (half, scales) in cast::<_, [__m256i; 2]>(*scales).into_iter().enumerate() {
            let scales = _mm512_cvtph_ps(scales);
            for token in 0..N {
                let scales = _mm512_mul_ps(scales, _mm512_set1_ps(inputs[token].scale));
                sums[token][half] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots[token][half]), scales, sums[token][half]);
            }
            if let Some(offsets) = offsets {
                let offsets = _mm512_cvtph_ps(cast(offsets.as_chunks::<16>().0[half]));
                for (sums, input) in sums.iter_mut().zip(inputs) {
                    sums[half] = _mm512_fmadd_ps(offsets, _mm512_set1_ps(input.sum), sums[half]);
                }
            }
        }
    }
    sums.map(cast)
}

#[target_feature(enable = "avx2,fma,f16c")]
fn tile_avx2<const N: usize, B: Packed>(panel: &[B], inputs: &[[InputBlock; N]]) -> [[f32; PANEL]; N] {
    let (bias, ones) = (_mm256_set1_epi8(BIAS.cast_signed()), _mm256_set1_epi16(1));
    let mut sums = [[_mm256_setzero_ps(); 4]; N];
    for (block, inputs) in panel.iter().zip(inputs) {
        prefetch(block);
        let (scales, offsets) = block.scales();
        for (quarter, scales) in scales.as_chunks::<8>().0.iter().enumerate() {
            let mut dots = [_mm256_setzero_si256(); N];
            for group in 0..BLOCK / 4 {
                let bytes = cast(block.group(group).as_chunks::<8>().0[quarter]);
                let low = if group % 2 == 0 { bytes } else { _mm256_srli_epi32::<4>(bytes) };
                // Biased weights would saturate the 16-bit sums, so their signs move to the inputs.
                let signed = _mm256_xor_si256(bytes, bias);
                let magnitudes =
                    if B::NIBBLES { _mm256_and_si256(low, _mm256_set1_epi8(15)) } else { _mm256_abs_epi8(signed) };
                for (dot, input) in dots.iter_mut().zip(inputs) {
                    let columns = _mm256_set1_epi32(four_columns(input, group));
                    let columns = if B::NIBBLES { columns } else { _mm256_sign_epi8(columns, signed) };
                    *dot = _mm256_add_epi32(*dot, _mm256_madd_epi16(_mm256_maddubs_epi16(magnitudes, columns), ones));
                }
            }
            let scales = _mm256_cvtph_ps(cast(*scales));
            for token in 0..N {
                let scales = _mm256_mul_ps(scales, _mm256_set1_ps(inputs[token].scale));
                sums[token][quarter] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots[token]), scales, sums[token][quarter]);
            }
            if let Some(offsets) = offsets {
                let offsets = _mm256_cvtph_ps(cast(offsets.as_chunks::<8>().0[quarter]));
                for (sums, input) in sums.iter_mut().zip(inputs) {
                    sums[quarter] = _mm256_fmadd_ps(offsets, _mm256_set1_ps(input.sum), sums[quarter]);
                }
            }
        }
    }
    sums.map(cast)
}

#[target_feature(enable = "avx512f")]
fn weighted_sum_avx512(weights: &[f32], rows: &[Row]) -> [f32; LANES] {
    let mut sums = [_mm512_setzero_ps(); LANES / 16];
    for (&weight, row) in weights.iter().zip(rows) {
        prefetch(row);
        for (sum, values) in sums.iter_mut().zip(row.as_chunks::<16>().0) {
            *sum = _mm512_fmadd_ps(_mm512_set1_ps(weight), _mm512_cvtph_ps(cast(*values)), *sum);
        }
    }
    cast(sums)
}

#[target_feature(enable = "avx2,fma,f16c")]
fn weighted_sum_avx2(weights: &[f32], rows: &[Row]) -> [f32; LANES] {
    let mut sums = [_mm256_setzero_ps(); LANES / 8];
    for (&weight, row) in weights.iter().zip(rows) {
        prefetch(row);
        for (sum, values) in sums.iter_mut().zip(row.as_chunks::<8>().0) {
            *sum = _mm256_fmadd_ps(_mm256_set1_ps(weight), _mm256_cvtph_ps(cast(*values)), *sum);
        }
    }
    cast(sums)
}
