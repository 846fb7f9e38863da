//! A weight matrix: repacked as panels of four or eight bits where our kernels apply, and otherwise left to candle.

use std::cell::OnceCell;
use std::marker::PhantomData;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::error::Result;
use crate::gguf::{Gguf, Stored};
use crate::kernel::{BLOCK, FileBlock, InputBlock, NibbleBlock, Nibbles, PANEL, Packed, PanelBlock, Simd};

/// Small enough that no core waits long for another at the end of a matrix.
const PANELS_PER_TASK: usize = 2;

pub struct Matrix {
    rows: usize,
    columns: usize,
    weights: Weights,
}

enum Weights {
    Bytes(Panels<PanelBlock>),
    Nibbles(Panels<NibbleBlock>),
    Candle(Box<QTensor>),
}

/// One row for each token. Several matrices share it, so it is quantised only once.
pub struct Input<'a> {
    values: &'a [f32],
    blocks: OnceCell<Vec<InputBlock>>,
}

impl<'a> Input<'a> {
    pub fn new(values: &'a [f32]) -> Self {
        Self { values, blocks: OnceCell::new() }
    }

    fn blocks(&self, columns: usize) -> &[InputBlock] {
        self.blocks.get_or_init(|| InputBlock::tiles(self.values, columns))
    }
}

impl Matrix {
    pub fn load(file: &Gguf, name: &str, rows: usize, columns: usize) -> Result<Self> {
        let stored = file.shaped(name, &[rows, columns])?;
        let Some(simd) =
            Simd::available().next().filter(|_| rows.is_multiple_of(PANEL) && columns.is_multiple_of(BLOCK))
        else {
            return Ok(Self { rows, columns, weights: Weights::Candle(Box::new(stored.load()?)) });
        };
        let nibbles = |decode: fn(&[u8]) -> Vec<Nibbles>| Panels::pack(simd, &stored, |bytes| Ok(decode(&bytes)));
        let weights = match stored.info.ggml_dtype {
            GgmlDType::Q4_0 => Weights::Nibbles(nibbles(Nibbles::from_q4_0)?),
            GgmlDType::Q4K => Weights::Nibbles(nibbles(Nibbles::from_q4_k)?),
            GgmlDType::Q8_0 => Weights::Bytes(Panels::pack(simd, &stored, |bytes| {
                Ok(bytes.chunks(size_of::<FileBlock>()).map(bytemuck::pod_read_unaligned).collect())
            })?),
            // candle has vector code for few of the other types, and holds those twice.
            _ => Weights::Bytes(Panels::pack(simd, &stored, |bytes| {
                Ok(stored.decode(&bytes)?.as_chunks().0.iter().map(FileBlock::new).collect())
            })?),
        };
        Ok(Self { rows, columns, weights })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn row(&self, row: u32) -> Result<Vec<f32>> {
        match &self.weights {
            Weights::Bytes(panels) => Ok(panels.row(row as usize)),
            Weights::Nibbles(panels) => Ok(panels.row(row as usize)),
            Weights::Candle(tensor) => Ok(tensor.embedding(&Tensor::new(row, &Device::Cpu)?)?.to_vec1()?),
        }
    }

    /// The product with each token's row of `input`, one after another.
    pub fn apply(&self, input: &Input<'_>) -> Result<Vec<f32>> {
        let tokens = input.values.len() / self.columns;
        match &self.weights {
            Weights::Bytes(panels) => Ok(panels.apply(input.blocks(self.columns))),
            Weights::Nibbles(panels) => Ok(panels.apply(input.blocks(self.columns))),
            Weights::Candle(tensor) => {
                let input = Tensor::from_slice(input.values, (tokens, self.columns), &Device::Cpu)?;
                Ok(input.apply_op1_no_bwd(tensor.as_ref())?.flatten_all()?.to_vec1()?)
            }
        }
    }
}

struct Panels<B> {
    simd: Simd,
    memory: MmapMut,
    blocks_per_row: usize,
    block: PhantomData<B>,
}

impl<B: Packed> Panels<B> {
    /// `decode` turns the bytes of a panel's rows into their blocks.
    fn pack(
        simd: Simd,
        stored: &Stored<'_>,
        decode: impl Fn(Vec<u8>) -> Result<Vec<B::Source>> + Sync,
    ) -> Result<Self> {
        let (rows, columns) = stored.info.shape.dims2()?;
        let blocks_per_row = columns / BLOCK;
        let mut memory = MmapMut::map_anon(rows / PANEL * blocks_per_row * size_of::<B>())?;
        // Every token reads all the weights, so fewer pages are faster. Without them it still works.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        let panels = bytemuck::cast_slice_mut::<_, B>(&mut memory).par_chunks_mut(blocks_per_row).enumerate();
        panels.try_for_each(|(index, panel)| -> Result<()> {
            let source = decode(stored.bytes(index * PANEL * columns, PANEL * columns)?)?;
            for (column, packed) in panel.iter_mut().enumerate() {
                (0..PANEL).for_each(|row| packed.set_row(row, &source[row * blocks_per_row + column]));
            }
            Ok(())
        })?;
        Ok(Self { simd, memory, blocks_per_row, block: PhantomData })
    }

    fn blocks(&self) -> &[B] {
        bytemuck::cast_slice(&self.memory)
    }

    fn row(&self, row: usize) -> Vec<f32> {
        let panel = &self.blocks()[row / PANEL * self.blocks_per_row..][..self.blocks_per_row];
        panel.iter().flat_map(|block| block.row(row % PANEL)).collect()
    }

    fn apply(&self, inputs: &[InputBlock]) -> Vec<f32> {
        let (panels, tokens) = (self.blocks().par_chunks(self.blocks_per_row), inputs.len() / self.blocks_per_row);
        let mut by_panel = vec![0.0; tokens * panels.len() * PANEL];
        panels
            .zip(by_panel.as_chunks_mut().0.par_chunks_mut(tokens))
            .with_max_len(PANELS_PER_TASK)
            .for_each(|(panel, outputs)| self.simd.multiply(panel, inputs, outputs));
        if tokens == 1 { by_panel } else { by_token(by_panel.as_chunks().0, tokens) }
    }
}

fn by_token(by_panel: &[[f32; PANEL]], tokens: usize) -> Vec<f32> {
    let panels = by_panel.len() / tokens;
    let mut rows = vec![0.0; by_panel.len() * PANEL];
    rows.as_chunks_mut().0.par_chunks_mut(panels).enumerate().for_each(|(token, row)| {
        for (to, from) in row.iter_mut().zip(by_panel[token..].iter().step_by(tokens)) {
            *to = *from;
        }
    });
    rows
}
