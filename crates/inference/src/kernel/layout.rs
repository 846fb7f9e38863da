//! Eight-bit numbers as a file stores them, and as the kernels want them.

use bytemuck::{Pod, Zeroable};
use half::f16;
use rayon::prelude::*;

use super::ROUNDER;

/// This many numbers of a row share one scale.
pub const BLOCK: usize = 32;
/// This many rows of a matrix are multiplied together.
pub const PANEL: usize = 32;
/// This many tokens are multiplied together: their sums just fit in the registers.
pub const TILE: usize = 6;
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
#[derive(Clone, Copy, Zeroable)]
pub struct InputBlock {
    pub(super) quants: [i8; BLOCK],
    pub(super) scale: f32,
    /// Cancels what `BIAS` adds to a dot product with this block.
    pub(super) correction: i32,
    /// Of the quantised values, for weights that have an offset.
    pub(super) sum: f32,
}

impl InputBlock {
    /// Quantises a row for each token. The blocks go by tile, then by column, then by token, so that a kernel reads
    /// one stream. With a slice for each token, the checks of their bounds cost it its registers.
    pub fn tiles(values: &[f32], columns: usize) -> Vec<Self> {
        let (values, per_row) = (values.as_chunks::<BLOCK>().0, columns / BLOCK);
        let mut blocks = vec![Self::zeroed(); values.len()];
        blocks.par_chunks_mut(TILE * per_row).zip(values.par_chunks(TILE * per_row)).for_each(|(tile, values)| {
            for (column, blocks) in tile.chunks_mut(values.len() / per_row).enumerate() {
                for (token, block) in blocks.iter_mut().enumerate() {
                    *block = Self::new(&values[token * per_row + column]);
                }
            }
        });
        blocks
    }

    pub fn new(values: &[f32; BLOCK]) -> Self {
        // Magnitudes order like their bits, and a maximum of integers vectorises.
        let largest = f32::from_bits(values.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())));
        let scale = largest / 127.0;
        let inverse = if scale.is_normal() { scale.recip() } else { 0.0 };
        let quants = values.map(|value| (value * inverse + ROUNDER).to_bits().to_le_bytes()[0].cast_signed());
        let sum: i16 = quants.iter().copied().map(i16::from).sum();
        Self { quants, scale, correction: -i32::from(sum) * i32::from(BIAS), sum: f32::from(sum) * scale }
    }
}

/// One block from each row of a panel, interleaved so that every 32-bit lane of a vector serves one row.
pub trait Packed: Pod + Send + Sync {
    /// A block of one row.
    type Source;
    /// Whether even groups are in the low half of each byte, and odd ones in the high half.
    const NIBBLES: bool;

    fn set_row(&mut self, row: usize, block: &Self::Source);
    fn row(&self, row: usize) -> [f32; BLOCK];
    /// Each row's scale, and its offset if it has one.
    fn scales(&self) -> (&[f16; PANEL], Option<&[f16; PANEL]>);
    /// The bytes that hold a group of four columns, by row.
    fn group(&self, group: usize) -> &[[u8; 4]; PANEL];
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct PanelBlock {
    scales: [f16; PANEL],
    /// By group of four columns, then by row.
    quants: [[[u8; 4]; PANEL]; BLOCK / 4],
}

impl Packed for PanelBlock {
    type Source = FileBlock;
    const NIBBLES: bool = false;

    fn set_row(&mut self, row: usize, block: &FileBlock) {
        self.scales[row] = block.scale;
        for (group, quants) in self.quants.iter_mut().zip(block.quants.as_chunks::<4>().0) {
            group[row] = (bytemuck::cast::<_, u32>(*quants) ^ u32::from_ne_bytes([BIAS; 4])).to_ne_bytes();
        }
    }

    fn row(&self, row: usize) -> [f32; BLOCK] {
        let scale = self.scales[row].to_f32();
        std::array::from_fn(|column| f32::from((self.quants[column / 4][row][column % 4] ^ BIAS).cast_signed()) * scale)
    }

    #[inline]
    fn scales(&self) -> (&[f16; PANEL], Option<&[f16; PANEL]>) {
        (&self.scales, None)
    }

    #[inline]
    fn group(&self, group: usize) -> &[[u8; 4]; PANEL] {
        &self.quants[group]
    }
}
