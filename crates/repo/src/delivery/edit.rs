//! One file's change, with all that is needed to check it, make it and take it back.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::disk;
use crate::raw_path::{self, RawPath, as_path, folders};
use crate::transaction::Content;

#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    #[serde(with = "raw_path::as_base64")]
    pub path: RawPath,
    pub before: Option<Content>,
    pub after: Option<Content>,
    pub old_mode: Option<u32>,
    /// A file with none gets the mode that the umask gives.
    pub new_mode: Option<u32>,
    #[serde(default)]
    pub old_attributes: Option<Attributes>,
    #[serde(default)]
    pub new_attributes: Option<Attributes>,
}

impl Edit {
    /// An edit of the content alone.
    pub fn new(path: RawPath, before: Option<Content>, after: Option<Content>) -> Self {
        Self { path, before, after, old_mode: None, new_mode: None, old_attributes: None, new_attributes: None }
    }
}

/// Folders of the checkout, with their modes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Folders(Vec<(RawPath, u32)>);

impl Folders {
    /// The folders above these edits that exist now.
    pub fn above(root: &Path, edits: &[Edit]) -> Self {
        let mut found = BTreeMap::new();
        for folder in edits.iter().flat_map(|edit| folders(&edit.path)) {
            if let Some(metadata) = disk::metadata(root, folder).filter(std::fs::Metadata::is_dir) {
                found.insert(folder.to_vec(), metadata.mode() & 0o7777);
            }
        }
        Self(found.into_iter().collect())
    }

    pub fn mode(&self, folder: &[u8]) -> Option<u32> {
        self.0.iter().find(|(known, _)| known == folder).map(|(_, mode)| *mode)
    }

    pub fn add(&mut self, more: Self, is_wanted: impl Fn(&[u8]) -> bool) {
        self.0.extend(more.0.into_iter().filter(|(folder, _)| is_wanted(folder)));
    }
}

/// Makes a file or a link where there is none. A file is on the disk when this returns.
pub fn create(path: &Path, content: &Content, mode: Option<u32>, attributes: Option<&Attributes>) -> io::Result<()> {
    let (bytes, executable) = match content {
        Content::Link(target) => return std::os::unix::fs::symlink(as_path(target), path),
        Content::File { bytes, executable } => (bytes, *executable),
    };
    let usual = if executable { 0o777 } else { 0o666 };
    // A file whose mode is set afterwards is private until then, and writable so that it can take attributes.
    let first_mode = if mode.is_some() { 0o600 } else { usual };
    let mut file = std::fs::File::options().write(true).create_new(true).mode(first_mode).open(path)?;
    io::Write::write_all(&mut file, bytes)?;
    if let Some(attributes) = attributes {
        attributes.give_to(&file)?;
    }
    if let Some(mode) = mode {
        file.set_permissions(std::fs::Permissions::from_mode(mode))?;
    }
    file.sync_all()
}
