//! Reads a GGUF file's metadata and tensors, with errors that name what is missing.

use std::io::{Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};
use candle_core::quantized::{QTensor, ggml_file};
use fs_err::File;

use crate::error::{Error, Result};

/// The largest vocabularies take a third of this.
const MAX_HEADER: u64 = 64 << 20;

pub struct Gguf {
    file: File,
    content: Content,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        // candle seeks once for every string, which is slow on a real file.
        let mut header = Vec::new();
        (&file).take(MAX_HEADER).read_to_end(&mut header)?;
        let gguf = Self { file, content: parse(&header)? };
        if gguf.number("split.count").is_ok_and(|parts| parts > 1) {
            return Err(Error::Unsupported("a GGUF file in several parts".into()));
        }
        Ok(gguf)
    }

    fn value<'a, T>(&'a self, key: &str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Result<T> {
        self.content.metadata.get(key).and_then(convert).ok_or_else(|| Error::damaged(format!("no valid {key}")))
    }

    pub fn text(&self, key: &str) -> Result<&str> {
        self.value(key, as_text)
    }

    pub fn number(&self, key: &str) -> Result<u32> {
        self.value(key, as_number)
    }

    pub fn real(&self, key: &str) -> Result<f32> {
        self.value(key, as_real)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.value(key, |value| value.to_bool().ok())
    }

    pub fn list<'a, T>(&'a self, key: &str, convert: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<T>> {
        self.value(key, |value| value.to_vec().ok()?.iter().map(convert).collect())
    }

    pub fn has(&self, tensor: &str) -> bool {
        self.content.tensor_infos.contains_key(tensor)
    }

    /// Finds a tensor, and checks that it lies within the file.
    pub fn tensor(&self, name: &str) -> Result<Stored<'_>> {
        let info = self.content.tensor_infos.get(name).ok_or_else(|| Error::damaged(format!("no tensor {name}")))?;
        let (kind, dims) = (info.ggml_dtype, info.shape.dims());
        let elements = dims.iter().fold(1, |product: usize, &dim| product.saturating_mul(dim));
        if elements == 0 || dims.last().is_none_or(|columns| !columns.is_multiple_of(kind.block_size())) {
            return Err(Error::damaged(format!("{name} has the shape {dims:?}")));
        }
        let size = (elements / kind.block_size()).saturating_mul(kind.type_size());
        let start = self.content.tensor_data_offset.saturating_add(info.offset);
        if start.saturating_add(size as u64) > self.file.metadata()?.len() {
            return Err(Error::damaged(format!("the file ends before {name}")));
        }
        Ok(Stored { file: &self.file, info, start })
    }

    pub fn shaped(&self, name: &str, shape: &[usize]) -> Result<Stored<'_>> {
        let tensor = self.tensor(name)?;
        let dims = tensor.info.shape.dims();
        if dims != shape {
            return Err(Error::damaged(format!("{name} has the shape {dims:?} instead of {shape:?}")));
        }
        Ok(tensor)
    }

    pub fn vector(&self, name: &str, len: usize) -> Result<Vec<f32>> {
        let stored = self.shaped(name, &[len])?;
        stored.decode(&stored.bytes(0, len)?)
    }

    pub fn optional_vector(&self, name: &str, len: usize) -> Result<Option<Vec<f32>>> {
        self.has(name).then(|| self.vector(name, len)).transpose()
    }
}

fn parse(header: &[u8]) -> Result<Content> {
    if !header.starts_with(b"GGUF") {
        let cause = "it is not a GGUF file";
        return Err(Error::unavailable(cause, "Give the path of a GGUF file, or of a checkpoint's whole folder."));
    }
    // candle divides by the alignment, which a file may give as 0.
    let content = std::panic::catch_unwind(|| Content::read(&mut Cursor::new(header)));
    content.map_err(|_| Error::damaged("its header is invalid"))?.map_err(|error| match Error::damaged(error) {
        Error::Damaged(cause) if cause.contains("unknown dtype") => Error::Unsupported("its quantisation".into()),
        Error::Damaged(cause) => Error::Damaged(format!("its header cannot be read ({cause})")),
        other => other,
    })
}

/// A tensor that is still on disk.
pub struct Stored<'a> {
    file: &'a File,
    pub info: &'a TensorInfo,
    start: u64,
}

impl Stored<'_> {
    /// The bytes of `count` numbers from the one at `first` on. Both must be multiples of the type's block.
    pub fn bytes(&self, first: usize, count: usize) -> Result<Vec<u8>> {
        let kind = self.info.ggml_dtype;
        let size = |numbers: usize| numbers / kind.block_size() * kind.type_size();
        let mut bytes = vec![0; size(count)];
        self.file.file().read_exact_at(&mut bytes, self.start + size(first) as u64)?;
        Ok(bytes)
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Vec<f32>> {
        let kind = self.info.ggml_dtype;
        let count = bytes.len() / kind.type_size() * kind.block_size();
        Ok(ggml_file::qtensor_from_ggml(kind, bytes, vec![count], &Device::Cpu)?.dequantize(&Device::Cpu)?.to_vec1()?)
    }

    pub fn load(&self) -> Result<QTensor> {
        let TensorInfo { ggml_dtype, shape, .. } = self.info;
        let bytes = self.bytes(0, shape.elem_count())?;
        Ok(ggml_file::qtensor_from_ggml(*ggml_dtype, &bytes, shape.dims().to_vec(), &Device::Cpu)?)
    }
}

pub fn as_text(value: &Value) -> Option<&str> {
    value.to_string().ok().map(String::as_str)
}

pub fn as_real(value: &Value) -> Option<f32> {
    value.to_f32().ok().filter(|real| !real.is_nan())
}

pub fn as_number(value: &Value) -> Option<u32> {
    match *value {
        Value::U16(number) => Some(number.into()),
        Value::U32(number) => Some(number),
        Value::I32(number) => number.try_into().ok(),
        Value::U64(number) => number.try_into().ok(),
        _ => None,
    }
}
