//! Brings the entries of a folder's files together: from the store where they are known, else by reading the files.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use rayon::prelude::*;
use sha1::{Digest, Sha1};
use syntax::Language;

use crate::entry::{Entry, Limitation, MAX_BYTES};
use crate::paths;
use crate::store::{Key, Store};
use crate::terms::Splitter;

/// Entries are stored in so many batches, so an interrupted build keeps most of its work. Each batch rewrites much of
/// the store's tree of keys, so their number must not grow with the project.
const BATCHES: usize = 32;
/// A file that changed this recently may change again within the same tick of the disk's clock.
const SETTLING: Duration = Duration::from_secs(2);

/// This callback is told how many files have been read, and how many must be.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub struct Built {
    pub path: String,
    pub blob: String,
    pub entry: Entry,
}

struct Listed {
    path: String,
    /// Stands for the path, size, times and inode. `None` for a file that has not settled.
    stamp: Option<u64>,
    blob: Option<String>,
}

pub struct Build<'a> {
    /// The root is a canonical path.
    pub root: &'a Path,
    pub store: &'a Store,
    pub known: &'a [(String, String)],
    pub progress: Progress<'a>,
}

impl Build<'_> {
    /// The files in the order of their paths, and those that were left out before they were read.
    pub fn run(&self, listed: &[PathBuf]) -> (Vec<Built>, Vec<(Limitation, String)>) {
        let stamps_key = Key::new(&["stamps", &self.root.to_string_lossy()]);
        let stored = self.store.get(&[stamps_key]).pop().flatten().unwrap_or_default();
        let (listed, mut limitations) = self.identify(listed, &stored);
        let keys: Vec<Key> =
            listed.iter().map(|file| key(&file.path, file.blob.as_deref().unwrap_or_default())).collect();
        let entries: Vec<_> = self.store.get(&keys).into_par_iter().map(|bytes| Entry::decode(bytes?)).collect();
        let missing: Vec<&str> = listed
            .iter()
            .zip(&entries)
            .filter(|(_, entry)| entry.is_none())
            .map(|(file, _)| file.path.as_str())
            .collect();
        let mut fresh = self.read_all(&missing).into_iter();
        let mut built = Vec::new();
        let mut stamps = Vec::new();
        for (Listed { path, stamp, blob }, entry) in listed.into_iter().zip(entries) {
            match blob.zip(entry).or_else(|| fresh.next().flatten()) {
                Some((blob, entry)) => {
                    stamps.extend(stamp.map(|stamp| (stamp, blob.clone())));
                    built.push(Built { path, blob, entry });
                }
                None => limitations.push((Limitation::Unreadable, path)),
            }
        }
        let stamps = postcard::to_allocvec(&stamps).unwrap_or_default();
        if stamps != stored {
            self.store.put(&[(stamps_key, &stamps)]);
        }
        self.store.trim(built.iter().map(|file| key(&file.path, &file.blob)).chain([stamps_key]));
        (built, limitations)
    }

    /// Finds the blob ids that can be had without reading a file.
    fn identify(&self, listed: &[PathBuf], stamps: &[u8]) -> (Vec<Listed>, Vec<(Limitation, String)>) {
        let stamps: Vec<(u64, &str)> = postcard::from_bytes(stamps).unwrap_or_default();
        let stamps: HashMap<u64, &str> = stamps.into_iter().collect();
        let known: HashMap<&str, &str> = self.known.iter().map(|(path, blob)| (path.as_str(), blob.as_str())).collect();
        let settled = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(SETTLING).as_secs();
        let look = |path: &PathBuf| {
            // A tracked file may have been deleted.
            let about = self.root.join(path).symlink_metadata().ok()?;
            let limitation = match path.to_str() {
                None => Limitation::OddName,
                Some(_) if about.is_symlink() => Limitation::Link,
                Some(_) if about.is_dir() => Limitation::Repository,
                Some(_) if !about.is_file() => Limitation::Unreadable,
                Some(_) if about.len() > MAX_BYTES => Limitation::Huge,
                Some(path) if holds_secrets(self.root, path) => Limitation::Secret,
                Some(path) if paths::is_minified(path) => Limitation::Minified,
                Some(path) => {
                    let times = [about.mtime(), about.mtime_nsec(), about.ctime(), about.ctime_nsec()];
                    let stamp = postcard::to_allocvec(&(path, about.len(), about.ino(), times)).ok()?;
                    let stamp = xxhash_rust::xxh3::xxh3_64(&stamp);
                    let blob = known.get(path).or(stamps.get(&stamp)).map(|blob| (*blob).to_owned());
                    let stamp = (about.ctime().unsigned_abs() < settled && !known.contains_key(path)).then_some(stamp);
                    return Some(Ok(Listed { path: path.to_owned(), stamp, blob }));
                }
            };
            Some(Err((limitation, path.to_string_lossy().into_owned())))
        };
        let (mut listed, limitations): (Vec<Listed>, Vec<_>) = listed
            .par_iter()
            .filter_map(look)
            .partition_map(|outcome| outcome.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left));
        listed.sort_by(|a, b| a.path.cmp(&b.path));
        // Git lists a file with a conflict once for each side.
        listed.dedup_by(|a, b| a.path == b.path);
        (listed, limitations)
    }

    /// The blob id and the entry of each file, on all cores.
    fn read_all(&self, paths: &[&str]) -> Vec<Option<(String, Entry)>> {
        let next = AtomicUsize::new(0);
        let done = Mutex::new(0);
        let work = || {
            let mut splitter = Splitter::new();
            let mut read = Vec::new();
            let mut unsaved = Vec::new();
            loop {
                let at = next.fetch_add(1, Ordering::Relaxed);
                if at >= paths.len() || unsaved.len() > paths.len() / BATCHES {
                    self.save(&std::mem::take(&mut unsaved), &read);
                }
                let Some(path) = paths.get(at) else { return read };
                let file = content(self.root, path).ok().map(|content| {
                    let blob = blob_id(&content);
                    let key = key(path, &blob);
                    let stored = self.store.get(&[key]).pop().flatten().and_then(Entry::decode);
                    if stored.is_none() {
                        unsaved.push((key, read.len()));
                    }
                    (blob, stored.unwrap_or_else(|| Entry::of(&content, Language::of(path), &mut splitter)))
                });
                read.push((at, file));
                let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
                *done += 1;
                (self.progress)(*done, paths.len());
            }
        };
        let mut read: Vec<_> = (0..rayon::current_num_threads()).into_par_iter().flat_map_iter(|_| work()).collect();
        read.sort_by_key(|(at, _)| *at);
        read.into_iter().map(|(_, file)| file).collect()
    }

    fn save(&self, unsaved: &[(Key, usize)], read: &[(usize, Option<(String, Entry)>)]) {
        let values: Vec<_> =
            unsaved.iter().filter_map(|(key, at)| Some((*key, read[*at].1.as_ref()?.1.bytes()))).collect();
        if !values.is_empty() {
            self.store.put(&values);
        }
    }
}

/// Judges a file by its name, and a file of local settings by its text too.
fn holds_secrets(root: &Path, path: &str) -> bool {
    let has_values = |bytes: Vec<u8>| secrets::is_private_file(path, &String::from_utf8_lossy(&bytes));
    secrets::is_secret_file(path) || (secrets::is_local_settings(path) && content(root, path).is_ok_and(has_values))
}

/// The key includes the language, because the same text has other facts in another language.
fn key(path: &str, blob: &str) -> Key {
    Key::new(&["entry", blob, Language::of(path).map_or("", Language::name)])
}

pub fn blob_id(content: &[u8]) -> String {
    hex::encode(Sha1::new().chain_update(format!("blob {}\0", content.len())).chain_update(content).finalize())
}

/// A file's bytes, unless a link leads to it: git still lists the files of a folder that was replaced by one.
pub fn content(root: &Path, path: &str) -> io::Result<Vec<u8>> {
    let file = root.join(path);
    let about = file.metadata()?;
    if !about.is_file() || file.canonicalize()? != file {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut content = Vec::with_capacity(usize::try_from(about.len().min(MAX_BYTES)).unwrap_or_default());
    fs_err::File::open(file)?.take(MAX_BYTES).read_to_end(&mut content)?;
    Ok(content)
}
