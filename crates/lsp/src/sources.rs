//! A language's files in the worktree, with enough of their state to tell which have changed.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use protocol::text::decode;
use rustix::fs::{Mode, OFlags};
use walkdir::{DirEntry, WalkDir};

use crate::language::Language;
use crate::unavailable::Unavailable;

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Default)]
pub(crate) struct Sources {
    /// Where the files are, outside the sandbox.
    folder: PathBuf,
    stamps: BTreeMap<String, Stamp>,
}

/// The inode, the size and the time of the last change, which no command can set back.
type Stamp = (u64, u64, i64, i64);

impl Sources {
    /// Links are not followed: a command may have made one that leads to what the sandbox hides.
    pub fn scan(folder: &Path, language: Language) -> Self {
        let stamped = |entry: DirEntry| {
            let path = entry.path().strip_prefix(folder).ok()?.to_str()?;
            let counts =
                Language::of(path).is_some_and(|(found, _)| found == language) || language.is_configured_by(path);
            let file = counts.then(|| entry.metadata().ok())?.filter(std::fs::Metadata::is_file)?;
            Some((path.to_owned(), (file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
        };
        let entries = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|entry| !is_tool_folder(entry));
        Self { folder: folder.to_owned(), stamps: entries.flatten().filter_map(stamped).collect() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.stamps.keys().map(String::as_str)
    }

    /// The files of that name which have no other in a folder above them.
    pub fn outermost<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let has_one =
            move |folder: &Path| folder.join(name).to_str().is_some_and(|manifest| self.stamps.contains_key(manifest));
        self.paths()
            .filter(move |path| Path::new(path).ends_with(name) && !Path::new(path).ancestors().skip(2).any(has_one))
    }

    /// The files that were written since then, or `None` if any came or went.
    pub fn edited_since(&self, earlier: &Self) -> Option<Vec<&str>> {
        let edited = self.stamps.iter().zip(earlier.stamps.values()).filter(|((_, now), then)| now != then);
        self.paths().eq(earlier.paths()).then(|| edited.map(|((path, _), _)| path.as_str()).collect())
    }

    pub fn read(&self, path: &str) -> Result<String, Unavailable> {
        let bad = |why: &str| Unavailable::BadQuestion(format!("{path} {why}"));
        let stamp = self.stamps.get(path).ok_or_else(|| bad("is not one of the project's own files"))?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(self.folder.join(path), flags, Mode::empty()).ok().map(std::fs::File::from);
        // A process in the background may have put a link on the way to it since the scan.
        let file = file.filter(|file| file.metadata().is_ok_and(|metadata| metadata.ino() == stamp.0));
        let mut bytes = Vec::new();
        match file.map(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Some(Ok(length)) if length as u64 > MAX_FILE_BYTES => Err(bad("is too large for a language server")),
            Some(Ok(_)) => Ok(decode(&bytes)),
            _ => Err(bad("cannot be read")),
        }
    }
}

/// Whether this is a folder of dependencies or of a tool's own files, such as cargo's `target`.
fn is_tool_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_dir()
        && ([".git", "node_modules"].iter().any(|name| entry.file_name() == *name)
            || ["CACHEDIR.TAG", ".rustc_info.json", "pyvenv.cfg"]
                .iter()
                .any(|marker| entry.path().join(marker).exists()))
}
