//! Where nothing can be mounted, turns paths into the checkout into paths into the worktree.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::shell::quote;

const MAX_TEXT_BYTES: u64 = 4 << 20;
/// The most that older kernels read of a `#!` line.
const MAX_SHEBANG_BYTES: usize = 127;

pub(crate) struct PathRewriter {
    /// Old and new places. The first is the checkout and the worktree.
    moves: Vec<(PathBuf, PathBuf)>,
    /// A folder that is being copied, and the place from which its relative links are meant.
    meant_for: Option<(PathBuf, PathBuf)>,
}

impl PathRewriter {
    pub(crate) fn new(checkout: &Path, worktree: &Path) -> Self {
        Self { moves: vec![(checkout.to_owned(), worktree.to_owned())], meant_for: None }
    }

    pub(crate) fn for_folder(&self, folder: &Path, place: &Path) -> Self {
        Self { moves: self.moves.clone(), meant_for: Some((folder.to_owned(), place.to_owned())) }
    }

    pub(crate) fn add(&mut self, old: PathBuf, new: PathBuf) {
        self.moves.push((old, new));
    }

    /// The target for a copy of `link`, or `None` if any copy would lead to a folder around the checkout.
    pub(crate) fn link(&self, link: &Path, target: &Path) -> Option<PathBuf> {
        let meant =
            self.meant_for.as_ref().and_then(|(folder, place)| Some(place.join(link.strip_prefix(folder).ok()?)));
        let link = meant.as_deref().unwrap_or(link);
        let written = without_dots(&link.parent()?.join(target));
        let real = link.canonicalize().unwrap_or_else(|_| written.clone());
        if let Some(moved) = self.moved(&written).or_else(|| self.moved(&real)) {
            return Some(moved);
        }
        (!self.moves[0].0.starts_with(&real)).then_some(if target.is_absolute() { written } else { real })
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        self.moves.iter().find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?).components().collect()))
    }

    /// The new content of a text file that names an old place: a `.pth` file, an editable finder, a script.
    pub(crate) fn file(&self, path: &Path, bytes: u64) -> Option<Vec<u8>> {
        let old = (bytes <= MAX_TEXT_BYTES).then(|| fs_err::read(path).ok())??;
        if memchr::memchr(0, &old).is_some() {
            return None;
        }
        let new = self.text(&old);
        (new != old).then(|| self.fix_shebang(&new).unwrap_or(new))
    }

    pub(crate) fn text(&self, text: &[u8]) -> Vec<u8> {
        self.moves.iter().fold(text.to_vec(), |text, (old, new)| replace(&text, bytes(old), bytes(new)))
    }

    /// A `#!` line cannot hold a long path or a space. These lines are both a shell script and a Python string.
    fn fix_shebang(&self, script: &[u8]) -> Option<Vec<u8>> {
        let (line, body) = script.strip_prefix(b"#!")?.split_at(memchr::memchr(b'\n', script)? - 2);
        let worktree = bytes(&self.moves[0].1);
        let program = line.strip_prefix(worktree)?;
        let is_python = memchr::memmem::find(program, b"/python").is_some() && !program.contains(&b' ');
        (is_python && (worktree.contains(&b' ') || line.len() + 2 > MAX_SHEBANG_BYTES))
            .then(|| [b"#!/bin/sh\n'''exec' ", &quote(line)[..], b" \"$0\" \"$@\"\n' '''", body].concat())
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Replaces whole paths only: `/src/app` is neither in `/src/app2` nor in `/usr/src/app`, but it is in `-I/src/app`.
fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte) || !byte.is_ascii();
    let mut result = Vec::with_capacity(text.len());
    let mut done = 0;
    for start in memchr::memmem::find_iter(text, old) {
        let word_length = text[..start].iter().rev().take_while(|byte| in_name(byte)).count();
        let begins = word_length == 0 || (word_length == 2 && text[start - 2] == b'-');
        if begins && !text.get(start + old.len()).is_some_and(in_name) {
            result.extend_from_slice(&text[done..start]);
            result.extend_from_slice(new);
            done = start + old.len();
        }
    }
    result.extend_from_slice(&text[done..]);
    result
}

fn without_dots(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            result.pop();
        } else {
            result.push(component);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        let rewriter = PathRewriter::new(Path::new("/src/app"), Path::new("/new"));
        for (text, expected) in [
            ("/src/app", "/new"),
            ("{'p': '/src/app/p'}", "{'p': '/new/p'}"),
            ("/src/app/bin:/src/app2:/usr/src/app", "/new/bin:/src/app2:/usr/src/app"),
            ("file:///src/app -I/src/app/include", "file:///new -I/new/include"),
        ] {
            assert_eq!(rewriter.text(text.as_bytes()), expected.as_bytes(), "{text}");
        }
    }
}
