//! A weight matrix: repacked as eight-bit panels where our kernels apply, and otherwise left to candle.

use std::cell::OnceCell;

use bytemuck::Zeroable;
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::error::Result;
use crate::gguf::{Gguf, Stored};
use crate::kernel::{BLOCK, FileBlock, InputBlock, PANEL, PanelBlock, Simd};

/// Small enough that no core waits long for another at the end of a matrix.
const PANELS_PER_TASK: usize = 2;

pub struct Matrix {
    rows: usize,
    columns: usize,
    weights: Weights,
}

enum Weights {
    Packed { simd: Simd, panels: MmapMut },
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

    fn blocks(&self) -> &[InputBlock] {
        self.blocks
            .get_or_init(|| self.values.as_chunks().0.par_iter().with_min_len(256).map(InputBlock::new).collect())
    }
}

impl Matrix {
    pub fn load(file: &Gguf, name: &str, rows: usize, columns: usize) -> Result<Self> {
        let stored = file.shaped(name, &[rows, columns])?;
        let weights = match Simd::available().next() {
            Some(simd) if rows.is_multiple_of(PANEL) && columns.is_multiple_of(BLOCK) => {
                Weights::Packed { simd, panels: pack(&stored, rows, columns / BLOCK)? }
            }
            _ => Weights::Candle(Box::new(stored.load()?)),
        };
        Ok(Self { rows, columns, weights })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn row(&self, row: u32) -> Result<Vec<f32>> {
        match &self.weights {
            Weights::Packed { panels, .. } => {
                let (row, blocks) = (row as usize, self.columns / BLOCK);
                let panel: &[PanelBlock] = &bytemuck::cast_slice(panels)[row / PANEL * blocks..][..blocks];
                Ok(panel.iter().flat_map(|block| block.row(row % PANEL)).collect())
            }
            Weights::Candle(tensor) => Ok(tensor.embedding(&Tensor::new(row, &Device::Cpu)?)?.to_vec1()?),
        }
    }

    /// The product with each token's row of `input`, one after another.
    pub fn apply(&self, input: &Input<'_>) -> Result<Vec<f32>> {
        let tokens = input.values.len() / self.columns;
        match &self.weights {
            Weights::Packed { simd, panels } => {
                let inputs = input.blocks();
                let mut by_panel = vec![0.0; tokens * self.rows];
                bytemuck::cast_slice(panels)
                    .par_chunks(self.columns / BLOCK)
                    .zip(by_panel.as_chunks_mut().0.par_chunks_mut(tokens))
                    .with_max_len(PANELS_PER_TASK)
                    .for_each(|(panel, outputs)| simd.multiply(panel, inputs, outputs));
                Ok(if tokens == 1 { by_panel } else { by_token(by_panel.as_chunks().0, tokens) })
            }
            Weights::Candle(tensor) => {
                let input = Tensor::from_slice(input.values, (tokens, self.columns), &Device::Cpu)?;
                Ok(input.apply_op1_no_bwd(tensor.as_ref())?.flatten_all()?.to_vec1()?)
            }
        }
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

fn pack(stored: &Stored<'_>, rows: usize, blocks: usize) -> Result<MmapMut> {
    let mut memory = MmapMut::map_anon(rows / PANEL * blocks * size_of::<PanelBlock>())?;
    // Every token reads all the weights, so fewer pages are faster. Without them it still works.
    #[cfg(target_os = "linux")]
    memory.advise(memmap2::Advice::HugePage).ok();
    let panels = bytemuck::cast_slice_mut::<_, PanelBlock>(&mut memory).par_chunks_mut(blocks).enumerate();
    panels.try_for_each_init(
        || vec![FileBlock::zeroed(); PANEL * blocks],
        |source, (index, panel)| -> Result<()> {
            read_panel(stored, index, source)?;
            for (column, packed) in panel.iter_mut().enumerate() {
                (0..PANEL).for_each(|row| packed.set_row(row, &source[row * blocks + column]));
            }
            Ok(())
        },
    )?;
    Ok(memory)
}

/// Other types are quantised again. candle has vector code for few of them, and holds those twice.
fn read_panel(stored: &Stored<'_>, index: usize, blocks: &mut [FileBlock]) -> Result<()> {
    if stored.info.ggml_dtype == GgmlDType::Q8_0 {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(blocks);
        return stored.read_at(bytes, index * bytes.len());
    }
    let values = stored.values(index * blocks.len() * BLOCK, blocks.len() * BLOCK)?;
    blocks.iter_mut().zip(values.as_chunks().0).for_each(|(block, values)| *block = FileBlock::new(values));
    Ok(())
}
