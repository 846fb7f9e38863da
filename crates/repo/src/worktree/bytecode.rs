//! Python keeps each file's bytecode in a folder beside it. Compiling again can take longer than the tests do.

use crate::raw_path::RawPath;

const FOLDER: &str = "__pycache__";

pub(super) fn is_folder(path: &[u8]) -> bool {
    path.rsplit(|byte| *byte == b'/').next() == Some(FOLDER.as_bytes())
}

/// Gives `a/b.py` for `a/__pycache__/b.cpython-313.pyc`.
pub(super) fn source_of(path: &[u8]) -> Option<RawPath> {
    let (folder, name) = str::from_utf8(path).ok()?.strip_suffix(".pyc")?.rsplit_once('/')?;
    let (module, _) = name.split_once(".cpython-")?;
    Some(format!("{}{module}.py", folder.strip_suffix(FOLDER)?).into_bytes())
}
