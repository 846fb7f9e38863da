//! Reads the files that a person names, and no more of them than can be used.

use std::io::{self, Read};
use std::path::Path;

/// `-` is standard input.
pub fn read(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    if source.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(io::Error::other(format!("it is too large: over {} KiB", most >> 10)));
    }
    Ok(bytes)
}
