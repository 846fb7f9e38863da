//! The machine's own mounts, which decide where an overlay can be laid.

use std::path::{Path, PathBuf};

/// The file systems that overlayfs takes as a lower layer. It refuses those that ignore case, as Windows' drives do.
const LAYERED: &str = "ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs tmpfs overlay nfs nfs4";

/// Each mount point with its file system, in the order in which they were mounted.
#[derive(Default)]
pub(crate) struct HostMounts(Vec<(PathBuf, String)>);

impl HostMounts {
    pub(crate) fn find() -> Self {
        let table = fs_err::read_to_string("/proc/self/mountinfo").unwrap_or_default();
        let parse = |line: &str| {
            let point = line.split(' ').nth(4)?.replace("\\040", " ");
            let kind = line.split_once(" - ")?.1.split(' ').next()?;
            Some((PathBuf::from(point), kind.to_owned()))
        };
        Self(table.lines().filter_map(parse).collect())
    }

    /// The kernel refuses an overlay on a folder with mounts below it.
    pub(crate) fn accepts_overlay(&self, real: &Path) -> bool {
        let has_mounts_below = self.0.iter().any(|(point, _)| point.starts_with(real) && point != real);
        let around = self.0.iter().filter(|(point, _)| real.starts_with(point));
        let disk = around.max_by_key(|(point, _)| point.as_os_str().len());
        real.is_dir() && !has_mounts_below && disk.is_some_and(|(_, kind)| crate::word_list::list_has(LAYERED, kind))
    }
}
