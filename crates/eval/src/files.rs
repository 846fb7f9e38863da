//! Reads no more of a file than can be used, and writes one whole or not at all.

use std::io::{self, Read, Write};
use std::path::Path;

use protocol::Problem;
use protocol::text::decode;

use crate::Result;

pub(crate) fn read_text(path: &Path, most_mib: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take((most_mib << 20) + 1).read_to_end(&mut bytes)? as u64 > most_mib << 20 {
        return Err(io::Error::other(format!("it is over {most_mib} MiB")));
    }
    Ok(decode(&bytes))
}

/// Whether there is something at that path for an output to take up.
pub(crate) fn has_content(path: &Path) -> Result<bool> {
    match std::fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(metadata.len() > 0),
        Ok(_) => Err(Problem::usage(format!("{} is not a plain file", path.display())).with_remedy("Name a file.")),
        Err(_) => Ok(false),
    }
}

pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    has_content(path)?;
    let write = || {
        let folder = folder_of(path);
        fs_err::create_dir_all(folder)?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut draft = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| {
        Problem::fault(format!("{} cannot be written: {error}", path.display()))
            .with_remedy("Free some space, or name a file in a folder that you may write.")
    })
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..8])
}
