//! A file's owner and extended attributes, among which Linux keeps the ACL.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::XattrFlags;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::disk;
use crate::raw_path::as_path;

/// Linux's limit for one value, and for the list of names.
const MAX_BYTES: usize = 64 * 1024;
const ACL: &[u8] = b"system.posix_acl_access";
/// These attributes vouch for the old content, so they do not pass to the new.
const OF_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Attributes {
    user: u32,
    group: u32,
    /// Names and values. The ACL comes last, since it can take away the right to set the others.
    extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Attributes {
    pub fn of(root: &Path, path: &[u8]) -> Option<Self> {
        let metadata = disk::metadata(root, path)?;
        let extended = if metadata.is_file() { read_extended(&root.join(as_path(path))) } else { Vec::new() };
        Some(Self { user: metadata.uid(), group: metadata.gid(), extended })
    }

    /// An attribute that this user may not set is left out, but for the ACL: without it the group could gain access.
    pub fn give_to(&self, file: &File) -> io::Result<()> {
        // Only root may give a file away, but any member may give it to a group.
        let _ = std::os::unix::fs::fchown(file, None, Some(self.group));
        let _ = std::os::unix::fs::fchown(file, Some(self.user), None);
        // A new file may have inherited an ACL from its folder.
        let _ = rustix::fs::fremovexattr(file, ACL);
        for (name, value) in &self.extended {
            match rustix::fs::fsetxattr(file, name.as_slice(), value, XattrFlags::empty()) {
                Err(Errno::PERM | Errno::ACCESS | Errno::NOTSUP | Errno::INVAL) if name != ACL => {}
                result => result?,
            }
        }
        Ok(())
    }
}

fn read_extended(path: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut buffer = vec![0_u8; MAX_BYTES];
    let length = rustix::fs::llistxattr(path, buffer.as_mut_slice()).unwrap_or(0);
    let names = buffer[..length].to_vec();
    let mut found = Vec::new();
    for name in crate::raw_path::split(&names).filter(|name| !OF_CONTENT.contains(name)) {
        if let Ok(length) = rustix::fs::lgetxattr(path, name, buffer.as_mut_slice()) {
            found.push((name.to_vec(), buffer[..length].to_vec()));
        }
    }
    found.sort_by_key(|(name, _)| name == ACL);
    found
}
