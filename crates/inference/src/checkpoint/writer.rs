//! Writes GGUF as a stream. candle's writer needs every tensor in memory at once.

use std::io::Write;

use crate::error::Result;
use crate::kernel::{BLOCK, FileBlock};

const VERSION: u32 = 3;
const ALIGNMENT: usize = 32;

pub type Metadata = Vec<(String, Field)>;

pub enum Field {
    Number(u32),
    Signed(i32),
    Real(f32),
    Flag(bool),
    Text(String),
    /// All of one type.
    List(Vec<Field>),
}

impl Field {
    fn type_code(&self) -> u32 {
        match self {
            Self::Number(_) => 4,
            Self::Signed(_) => 5,
            Self::Real(_) => 6,
            Self::Flag(_) => 7,
            Self::Text(_) => 8,
            Self::List(_) => 9,
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Number(number) => out.extend(number.to_le_bytes()),
            Self::Signed(number) => out.extend(number.to_le_bytes()),
            Self::Real(number) => out.extend(number.to_le_bytes()),
            Self::Flag(flag) => out.push(u8::from(*flag)),
            Self::Text(text) => encode_text(text, out),
            Self::List(items) => {
                out.extend(items.first().unwrap_or(&Self::Text(String::new())).type_code().to_le_bytes());
                encode_size(items.len(), out);
                for item in items {
                    item.encode(out);
                }
            }
        }
    }
}

/// The values are GGUF's type codes.
#[derive(Clone, Copy)]
enum Storage {
    F32 = 0,
    Q8 = 8,
}

/// One tensor of the file.
pub struct Entry<'a> {
    name: &'a str,
    shape: Vec<usize>,
    storage: Storage,
}

impl<'a> Entry<'a> {
    pub fn new(name: &'a str, shape: &[usize]) -> Self {
        let is_quantised = matches!(shape, [_, columns] if columns.is_multiple_of(BLOCK));
        Self { name, shape: shape.to_vec(), storage: if is_quantised { Storage::Q8 } else { Storage::F32 } }
    }

    fn size(&self) -> usize {
        let elements: usize = self.shape.iter().product();
        match self.storage {
            Storage::F32 => elements * size_of::<f32>(),
            Storage::Q8 => elements / BLOCK * size_of::<FileBlock>(),
        }
    }

    /// Writes the next whole rows.
    pub fn write(&self, out: &mut impl Write, rows: &[f32]) -> Result<()> {
        Ok(match self.storage {
            Storage::F32 => out.write_all(bytemuck::cast_slice(rows)),
            Storage::Q8 => {
                let blocks: Vec<_> = rows.as_chunks().0.iter().map(FileBlock::new).collect();
                out.write_all(bytemuck::cast_slice(&blocks))
            }
        }?)
    }

    pub fn finish(&self, out: &mut impl Write) -> Result<()> {
        Ok(out.write_all(&[0; ALIGNMENT][..self.size().next_multiple_of(ALIGNMENT) - self.size()])?)
    }
}

/// The entries' data must follow, in the same order.
pub fn header(out: &mut impl Write, metadata: &Metadata, entries: &[&Entry<'_>]) -> Result<()> {
    let mut header = [*b"GGUF", VERSION.to_le_bytes()].concat();
    encode_size(entries.len(), &mut header);
    encode_size(metadata.len(), &mut header);
    for (key, field) in metadata {
        encode_text(key, &mut header);
        header.extend(field.type_code().to_le_bytes());
        field.encode(&mut header);
    }
    let mut offset = 0;
    for entry in entries {
        encode_text(entry.name, &mut header);
        header.extend(u32::try_from(entry.shape.len()).unwrap_or(u32::MAX).to_le_bytes());
        entry.shape.iter().rev().for_each(|&dim| encode_size(dim, &mut header));
        header.extend((entry.storage as u32).to_le_bytes());
        encode_size(offset, &mut header);
        offset += entry.size().next_multiple_of(ALIGNMENT);
    }
    header.resize(header.len().next_multiple_of(ALIGNMENT), 0);
    Ok(out.write_all(&header)?)
}

fn encode_size(size: usize, out: &mut Vec<u8>) {
    out.extend((size as u64).to_le_bytes());
}

fn encode_text(text: &str, out: &mut Vec<u8>) {
    encode_size(text.len(), out);
    out.extend(text.as_bytes());
}
