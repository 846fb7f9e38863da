//! Four-bit weights as a file stores them, and as the kernels want them.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{BLOCK, PANEL, Packed};

/// A block of one row. Each weight is `scale * quant + offset`.
pub struct Nibbles {
    scale: f32,
    offset: f32,
    quants: [u8; BLOCK],
}

impl Nibbles {
    /// The blocks in whole rows of GGUF's `Q4_0`.
    pub fn from_q4_0(bytes: &[u8]) -> Vec<Self> {
        let decode = |[low, high, pairs @ ..]: &[u8; 18]| {
            let scale = f16::from_le_bytes([*low, *high]).to_f32();
            Self { scale, offset: -8.0 * scale, quants: from_fn(|at| nibble(pairs[at % 16], at / 16)) }
        };
        bytes.as_chunks().0.iter().map(decode).collect()
    }

    /// The blocks in whole rows of GGUF's `Q4_K`, where eight share a scale and an offset, each by a six-bit factor.
    pub fn from_q4_k(bytes: &[u8]) -> Vec<Self> {
        let decode = |eight: &[u8; 144]| -> [Self; 8] {
            let (factors, pairs) = (&eight[4..16], &eight[16..]);
            from_fn(|block| {
                let [scale, minimum] = [0, 1].map(|which| {
                    let byte = factors[which * 4 + block % 4];
                    let factor =
                        if block < 4 { byte & 63 } else { (byte >> 6 << 4) | nibble(factors[block + 4], which) };
                    f16::from_le_bytes([eight[which * 2], eight[which * 2 + 1]]).to_f32() * f32::from(factor)
                });
                Self { scale, offset: -minimum, quants: from_fn(|at| nibble(pairs[block / 2 * BLOCK + at], block % 2)) }
            })
        };
        bytes.as_chunks().0.iter().flat_map(decode).collect()
    }
}

fn nibble(byte: u8, which: usize) -> u8 {
    (byte >> (4 * which)) & 15
}

/// Like a `PanelBlock`, but two groups of columns share each byte.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct NibbleBlock {
    scales: [f16; PANEL],
    offsets: [f16; PANEL],
    quants: [[[u8; 4]; PANEL]; BLOCK / 8],
}

impl Packed for NibbleBlock {
    type Source = Nibbles;
    const NIBBLES: bool = true;

    fn set_row(&mut self, row: usize, block: &Nibbles) {
        (self.scales[row], self.offsets[row]) = (f16::from_f32(block.scale), f16::from_f32(block.offset));
        for (groups, quants) in self.quants.iter_mut().zip(block.quants.as_chunks::<8>().0) {
            groups[row] = from_fn(|column| quants[column] | (quants[column + 4] << 4));
        }
    }

    fn row(&self, row: usize) -> [f32; BLOCK] {
        let (scale, offset) = (self.scales[row].to_f32(), self.offsets[row].to_f32());
        from_fn(|column| f32::from(nibble(self.group(column / 4)[row][column % 4], column / 4 % 2)) * scale + offset)
    }

    #[inline]
    fn scales(&self) -> (&[f16; PANEL], Option<&[f16; PANEL]>) {
        (&self.scales, Some(&self.offsets))
    }

    #[inline]
    fn group(&self, group: usize) -> &[[u8; 4]; PANEL] {
        &self.quants[group / 2]
    }
}
