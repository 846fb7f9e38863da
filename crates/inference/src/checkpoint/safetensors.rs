//! Streams tensors out of safetensors files. candle would hold each one whole, in two precisions.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use fs_err::File;
use half::{bf16, f16};
use serde::Deserialize;

use super::{is_weights, parse};
use crate::error::{Error, Result};

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

#[derive(Clone, Copy, Deserialize)]
enum Precision {
    F32,
    F16,
    BF16,
}

impl Precision {
    fn size(self) -> usize {
        if matches!(self, Self::F32) { 4 } else { 2 }
    }

    fn widen(self, bytes: &[u8]) -> Vec<f32> {
        let pairs = bytes.as_chunks().0.iter();
        match self {
            Self::F32 => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            Self::F16 => pairs.map(|&bytes| f16::from_le_bytes(bytes).to_f32()).collect(),
            Self::BF16 => pairs.map(|&bytes| bf16::from_le_bytes(bytes).to_f32()).collect(),
        }
    }
}

#[derive(Deserialize)]
pub struct Tensor {
    dtype: Precision,
    pub shape: Vec<usize>,
    data_offsets: (u64, u64),
    #[serde(skip)]
    path: PathBuf,
    /// Where the file's offsets count from.
    #[serde(skip)]
    origin: u64,
}

/// Every tensor of every shard in `folder`, by name.
pub fn list(folder: &Path) -> Result<HashMap<String, Tensor>> {
    let mut tensors = HashMap::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str().filter(|name| is_weights(name)) {
            tensors.extend(list_shard(&entry.path(), name)?);
        }
    }
    Ok(tensors)
}

fn list_shard(path: &Path, shard: &str) -> Result<Vec<(String, Tensor)>> {
    let damaged = || Error::damaged(format!("{shard} is cut off, or not a safetensors file"));
    let mut file = File::open(path)?;
    let (file_len, mut prefix) = (file.metadata()?.len(), [0; 8]);
    file.read_exact(&mut prefix).map_err(|_| damaged())?;
    let header_len = u64::from_le_bytes(prefix);
    if header_len > MAX_HEADER.min(file_len - 8) {
        return Err(damaged());
    }
    let mut header = String::new();
    file.take(header_len).read_to_string(&mut header).map_err(|_| damaged())?;
    let mut entries: HashMap<String, serde_json::Value> = parse(shard, &header)?;
    entries.remove("__metadata__");
    let origin = 8 + header_len;
    let locate = |(name, entry)| {
        let tensor = Tensor::deserialize(&entry).map_err(|_| Error::Unsupported(format!("the type of {name:?}")))?;
        let (start, end) = tensor.data_offsets;
        let size = tensor.shape.iter().fold(tensor.dtype.size() as u64, |size, &dim| size.saturating_mul(dim as u64));
        if size == 0 || end.checked_sub(start) != Some(size) || end > file_len - origin {
            return Err(damaged());
        }
        Ok((name, Tensor { path: path.to_owned(), origin, ..tensor }))
    };
    entries.into_iter().map(locate).collect()
}

impl Tensor {
    /// A vector counts as a column.
    pub fn row_len(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// Hands the numbers to `visit`, `rows` rows at a time.
    pub fn read(&self, rows: usize, mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.origin + self.data_offsets.0))?;
        let (total, mut bytes) = (self.shape.first().copied().unwrap_or(1), Vec::new());
        for first in (0..total).step_by(rows) {
            bytes.resize(rows.min(total - first) * self.row_len() * self.dtype.size(), 0);
            file.read_exact(&mut bytes)?;
            visit(&self.dtype.widen(&bytes))?;
        }
        Ok(())
    }
}
