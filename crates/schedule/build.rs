//! Hashes the source that the fold depends on: all of this crate's, `plan`'s and `protocol`'s.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|source| source.hash(hasher));
    }
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.is_dir() || (path.is_file() && path.extension().is_some_and(|extension| extension == "rs"))
    });
    paths.sort();
    paths.iter().try_for_each(|path| hash(path, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in ["src", "../plan/src", "../protocol/src"] {
        println!("cargo::rerun-if-changed={folder}");
        hash(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=FOLD_ID={}", hasher.finish() >> 32);
    Ok(())
}
