//! A small JSON file that has a value for each of some repositories.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use protocol::text::decode;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{MemoryError, Result};

/// A file that does not exist has no values.
pub(crate) fn read<T: DeserializeOwned>(file: &Path) -> Result<BTreeMap<PathBuf, T>> {
    match fs_err::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
        bytes => serde_json::from_str(&decode(&bytes?))
            .map_err(|error| MemoryError::Invalid(format!("{} cannot be read: {error}", file.display()))),
    }
}

/// A reader finds the old values or the new ones, and never a part.
pub(crate) fn write<T: Serialize>(file: &Path, values: &BTreeMap<PathBuf, T>) -> Result<()> {
    let draft = file.with_extension(format!("json.{}", std::process::id()));
    fs_err::write(&draft, serde_json::to_vec_pretty(values)?)?;
    Ok(fs_err::rename(draft, file)?)
}
