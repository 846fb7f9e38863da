//! The secrets in a checkout: which files stay out of commits, and which values are learned so as to be masked.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;
use std::path::Path;

use protocol::Oid;
use protocol::text::decode;
use secrets::Secrets;

use crate::objects::{Entries, Entry};
use crate::raw_path::{self, as_path, file_name, lossy};
use crate::{Repo, Result, litter};

/// A larger file is data, and nobody's settings.
const LARGEST_FILE: u64 = 1 << 20;
/// Files whose names do not suggest secrets are read up to this size each, and up to the second number in all.
const LARGEST_PLAIN_FILE: u64 = 128 << 10;
const ALL_PLAIN_FILES: u64 = 2 << 20;
/// Each known value slows the start, and only a heap of data has more than this.
const ALL_PLAIN_VALUES: usize = 1000;
/// This many lines are about a hundred RSA keys.
const ALL_KEY_LINES: usize = 2500;
/// More files of one kind in one folder are data, and are read last.
const MAX_SETTINGS_IN_A_FOLDER: usize = 20;
/// A virtual environment is not searched, but people put logins into these files of it.
const VENV_SETTINGS: [&str; 4] = ["pip.conf", "bin/activate", "bin/activate.fish", "bin/postactivate"];
/// Each ignored folder is searched from its top, for this many entries.
const MAX_ENTRIES: usize = 500;
/// These folders hold what was built from tracked files or downloaded, so the keys in them are not the user's.
const BUILD_FOLDERS: &str =
    "dist build _build out target coverage htmlcov vendor deps .next .nuxt .gradle .yarn .cache";

/// A place where a file has a known secret that the repository does not have. Its `Display` is a message for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Leak {
    pub path: String,
    pub line: usize,
    pub known_from: String,
}

impl fmt::Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, line, known_from } = self;
        write!(
            formatter,
            "It is on line {line} of {path}, and is known from {known_from}.\n\
             Read the value at run time instead. If it is no secret, put `{}` on its line.",
            secrets::WAIVER
        )
    }
}

impl Repo {
    /// The secrets of the environment and of the checkout. [`Self::unshared`] brings them up to date.
    pub fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let secrets = Secrets::default();
            // Where git cannot list the files, nothing can run in them, and the variables are learned all the same.
            let _ = self.scan_unshared(&secrets);
            secrets
        })
    }

    /// The first known secret in that file's text that is nowhere in the tree, or without one, in the user's index.
    pub fn leak_in(&self, path: &str, text: &str, tree: Option<&Oid>) -> Result<Option<Leak>> {
        for barred in self.secrets().forbidden_in_commits(path, text) {
            if !self.has_text(tree, barred.text)? {
                return Ok(Some(Leak { path: path.to_owned(), line: barred.line, known_from: barred.known_from }));
            }
        }
        Ok(None)
    }

    /// As [`Self::leak_in`], for a file of the checkout. A file that git encrypts may hold secrets.
    pub(crate) fn leak_in_checkout(&self, path: &[u8]) -> Result<Option<Leak>> {
        let file = self.root().join(as_path(path));
        let Some(text) = text_of(&file, LARGEST_FILE).filter(|_| !file.is_symlink()) else { return Ok(None) };
        let leak = self.leak_in(&lossy(path), &text, None)?;
        Ok(if leak.is_some() && self.encrypted(&[path])?.is_empty() { leak } else { None })
    }

    /// Puts back what the masks in a text stand for. `source` is the file that it is meant for, and a secret from
    /// elsewhere must be in `base`.
    pub fn restore_masks(
        &self,
        text: &str,
        source: &str,
        base: &Oid,
    ) -> std::result::Result<String, secrets::StrayMask> {
        self.secrets().restore(text, source, |secret| self.has_text(Some(base), secret).unwrap_or(false))
    }

    /// The text goes in on standard input, since anyone can read a process's arguments.
    fn has_text(&self, tree: Option<&Oid>, text: &str) -> Result<bool> {
        let tree = match tree {
            // The index has the files that a sparse checkout leaves out.
            None if !self.sparse()?.is_empty() => self.resolve("HEAD")?,
            tree => tree.cloned(),
        };
        let tree = tree.map(|tree| self.visible_tree(&tree)).transpose()?;
        let place = tree.as_ref().map_or("--cached", Oid::as_str);
        let args = ["grep", "--quiet", "--fixed-strings", "--no-recurse-submodules", "-f", "-", place, "--"];
        Ok(self.git.query(&args, text.as_bytes())?.is_some())
    }

    /// Whether an untracked file holds secrets.
    pub(crate) fn is_private(&self, path: &[u8]) -> bool {
        let file = self.root().join(as_path(path));
        if !file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            return false;
        }
        secrets::must_stay_untracked(&lossy(path), &text_of(&file, LARGEST_FILE).unwrap_or_default())
    }

    /// Whether the user's edit to a tracked file for secrets puts one into it, as a local password in `.env` does.
    pub(crate) fn gains_secret(&self, path: &[u8], staged: Option<&Entry>) -> Result<bool> {
        let name = lossy(path);
        if !secrets::is_secret_file(&name) && !secrets::is_local_settings(&name) {
            return Ok(false);
        }
        let Some(new) = text_of(&self.root().join(as_path(path)), LARGEST_FILE) else { return Ok(false) };
        let old = self.objects(staged.iter().map(|entry| entry.oid.to_string()))?.pop().flatten();
        let old = old.map(|object| decode(&object.content)).unwrap_or_default();
        Ok(secrets::is_private_file(&name, &new) && secrets::adds_secret(&name, &old, &new))
    }

    /// The variables, and the repository's settings, which can have a token in a remote's address.
    pub(crate) fn learn_variables_and_settings(&self, secrets: &Secrets) {
        for (name, value) in self.env.iter() {
            secrets.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets.learn_file(".git/config", &text_of(&self.config_file(), LARGEST_FILE).unwrap_or_default());
    }

    /// The checkout's own name, and the names of the tracked files and folders up to their first dot.
    pub(crate) fn learn_names(&self, secrets: &Secrets, tracked: &Entries) {
        let parts = tracked.keys().flat_map(|path| path.split(|&byte| byte == b'/'));
        let stems: HashSet<&[u8]> = parts.filter_map(|part| part.split(|&byte| byte == b'.').next()).collect();
        let own = self.root().file_name().map(|name| name.to_string_lossy().into_owned());
        secrets.declare_public(stems.into_iter().map(lossy).chain(own));
    }

    /// The private keys within tracked programs and other ordinary files. Those of tests come last.
    pub(crate) fn learn_tracked_keys(&self, secrets: &Secrets) -> Result<()> {
        let args = ["grep", "-lIFz", "--no-color", "--no-recurse-submodules", "-e", "PRIVATE KEY"];
        let listing = self.git.attempt(&args, &[])?.stdout;
        let mut paths: Vec<String> = raw_path::split(&listing).map(lossy).collect();
        paths.retain(|path| !secrets::is_secret_file(path));
        paths.sort_by_key(|path| secrets::is_sample(path));
        let mut lines = 0;
        for path in paths {
            if lines >= ALL_KEY_LINES {
                break;
            }
            let text = text_of(&self.root().join(&path), LARGEST_FILE).unwrap_or_default();
            lines += secrets.learn_private_keys(&path, &text);
        }
        Ok(())
    }

    pub(crate) fn learn_secret_file(&self, secrets: &Secrets, path: &[u8]) {
        let Some(text) = text_of(&self.root().join(as_path(path)), LARGEST_FILE) else { return };
        secrets.learn_secret_file(&lossy(path), &text);
    }

    /// Reads these files and folders, which no commit will have.
    pub(crate) fn learn_unshared(&self, secrets: &Secrets, paths: &[String]) {
        let files = paths.iter().flat_map(|path| self.files_at(path.trim_end_matches('/'))).collect();
        self.learn_each(files, |path, text| secrets.learn_file(path, text));
    }

    /// Reads untracked files that are a person's work. Tests and examples have made-up values.
    pub(crate) fn learn_new_files(&self, secrets: &Secrets, mut files: Vec<String>) {
        files.retain(|path| !secrets::is_sample(path));
        self.learn_each(files, |path, text| secrets.learn_new_file(path, text));
    }

    /// The files nearest to the top come first, and heaps of data last. `learn` says how many values it found.
    fn learn_each(&self, mut files: Vec<String>, learn: impl Fn(&str, &str) -> usize) {
        let kind = |path: &str| Path::new(path).with_file_name(Path::new(path).extension().unwrap_or_default());
        let mut counts = HashMap::new();
        for path in &files {
            *counts.entry(kind(path)).or_insert(0) += 1;
        }
        files.sort_by_cached_key(|path| (counts[&kind(path)] > MAX_SETTINGS_IN_A_FOLDER, path.matches('/').count()));
        let mut room = ALL_PLAIN_FILES;
        let mut plain_values = 0;
        for path in files {
            let is_named = secrets::suggests_secrets(&path);
            if !is_named && (plain_values >= ALL_PLAIN_VALUES || path.split('/').any(is_build_folder)) {
                continue;
            }
            let largest = if is_named { LARGEST_FILE } else { LARGEST_PLAIN_FILE.min(room) };
            let Some(text) = text_of(&self.root().join(&path), largest) else { continue };
            let found = if text.contains('\0') { 0 } else { learn(&path, &text) };
            if !is_named {
                room = room.saturating_sub(text.len() as u64);
                plain_values += found;
            }
        }
    }

    /// The file itself, or the first files in the folder. Links to folders are not followed.
    fn files_at(&self, top: &str) -> Vec<String> {
        let mut files = Vec::new();
        let mut pending = VecDeque::from([top.to_owned()]);
        let mut room = MAX_ENTRIES;
        while let Some(path) = pending.pop_front() {
            let place = self.root().join(&path);
            if place.join("pyvenv.cfg").is_file() {
                files.extend(VENV_SETTINGS.map(|name| format!("{path}/{name}")));
            } else if !place.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                if !litter::is_file(path.as_bytes()) {
                    files.push(path);
                }
            } else if file_name(path.as_bytes()) != b".git" && !litter::is_folder(self.root(), path.as_bytes()) {
                let entries = fs_err::read_dir(&place).into_iter().flatten().flatten().take(room);
                let before = pending.len();
                pending.extend(entries.map(|entry| format!("{path}/{}", entry.file_name().to_string_lossy())));
                room -= pending.len() - before;
            }
        }
        files
    }
}

fn is_build_folder(folder: &str) -> bool {
    BUILD_FOLDERS.split(' ').any(|name| name == folder)
}

/// The file's text, or `None` if it is too large or no regular file. Reading a pipe would never end.
fn text_of(file: &Path, largest: u64) -> Option<String> {
    file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= largest)?;
    Some(decode(&fs_err::read(file).ok()?))
}
