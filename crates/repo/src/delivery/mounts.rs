//! Finds the folders of a checkout that are mounts of their own. No file can be renamed into or out of one.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::disk;
use super::edit::Edit;
use crate::raw_path::{RawPath, as_path, folders};

/// The mount points above these edits, each before those inside it.
pub fn above(root: &Path, edits: &[Edit]) -> Vec<RawPath> {
    let all: BTreeSet<&[u8]> = edits.iter().flat_map(|edit| folders(&edit.path)).collect();
    let is_mount = |folder: &&[u8]| {
        let path = root.join(as_path(folder));
        disk::metadata(root, folder).is_some_and(|found| found.is_dir())
            && path.parent().is_some_and(|parent| mount_of(parent) != mount_of(&path))
    };
    all.into_iter().filter(is_mount).map(<[u8]>::to_vec).collect()
}

fn mount_of(folder: &Path) -> (Option<u64>, Option<u64>) {
    (folder.metadata().ok().map(|found| found.dev()), mount_id(folder))
}

/// A bind mount has the device of its source, so only this tells it apart.
#[cfg(target_os = "linux")]
fn mount_id(folder: &Path) -> Option<u64> {
    use rustix::fs::{AtFlags, CWD, StatxFlags};

    rustix::fs::statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID).ok().map(|found| found.stx_mnt_id)
}

#[cfg(not(target_os = "linux"))]
fn mount_id(_: &Path) -> Option<u64> {
    None
}
