//! Eight-bit numbers as a file stores them, and as the kernels want them.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::ROUNDER;

/// This many numbers of a row share one scale.
pub const BLOCK: usize = 32;
/// This many rows of a matrix are multiplied together.
pub const PANEL: usize = 32;
/// VNNI wants one side unsigned, so packed weights are stored with this added.
pub const BIAS: u8 = 128;

/// GGUF's `Q8_0`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FileBlock {
    scale: f16,
    quants: [i8; BLOCK],
}

impl FileBlock {
    pub fn new(values: &[f32; BLOCK]) -> Self {
        let InputBlock { quants, scale, .. } = InputBlock::new(values);
        Self { scale: f16::from_f32(scale), quants }
    }
}

/// A block of one token's activations.
#[derive(Clone, Copy)]
pub struct InputBlock {
    pub(super) quants: [i8; BLOCK],
    pub(super) scale: f32,
    /// Cancels what `BIAS` adds to a dot product with this block.
    pub(super) correction: i32,
}

impl InputBlock {
    pub fn new(values: &[f32; BLOCK]) -> Self {
        // Magnitudes order like their bits, and a maximum of integers vectorises.
        let largest = f32::from_bits(values.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())));
        let scale = largest / 127.0;
        let inverse = if scale.is_normal() { scale.recip() } else { 0.0 };
        let quants = values.map(|value| (value * inverse + ROUNDER).to_bits().to_le_bytes()[0].cast_signed());
        let sum: i32 = quants.iter().copied().map(i32::from).sum();
        Self { quants, scale, correction: -sum * i32::from(BIAS) }
    }
}

/// One block from each row of a panel, interleaved so that every 32-bit lane of a vector serves one row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct PanelBlock {
    pub(super) scales: [f16; PANEL],
    /// By group of four columns, then by row.
    pub(super) quants: [[[u8; 4]; PANEL]; BLOCK / 4],
}

impl PanelBlock {
    pub fn set_row(&mut self, row: usize, block: &FileBlock) {
        self.scales[row] = block.scale;
        for (group, quants) in self.quants.iter_mut().zip(block.quants.as_chunks::<4>().0) {
            group[row] = (bytemuck::cast::<_, u32>(*quants) ^ u32::from_ne_bytes([BIAS; 4])).to_ne_bytes();
        }
    }

    pub fn row(&self, row: usize) -> [f32; BLOCK] {
        let scale = self.scales[row].to_f32();
        std::array::from_fn(|column| f32::from((self.quants[column / 4][row][column % 4] ^ BIAS).cast_signed()) * scale)
    }
}
