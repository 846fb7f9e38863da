//! The three-way merge of one file, in the form that it has on disk.

use crate::transaction::Content;
use crate::{Repo, Result, git};

pub enum Merged {
    /// The file's new state; `None` if it is deleted.
    Clean(Option<Content>),
    /// Both versions, between conflict markers.
    Marked(Content),
    /// A conflict that markers cannot show.
    Impossible,
}

impl Repo {
    pub(crate) fn merge(
        &self,
        base: Option<&Content>,
        ours: Option<&Content>,
        theirs: Option<&Content>,
    ) -> Result<Merged> {
        if ours == base || ours == theirs {
            return Ok(Merged::Clean(theirs.cloned()));
        }
        let Some((our_bytes, our_mode)) = file(ours) else { return Ok(Merged::Impossible) };
        let Some((their_bytes, their_mode)) = file(theirs) else {
            let is_untouched =
                file(base).is_some_and(|(base, _)| with_line_endings_of(our_bytes, base, base)[0] == our_bytes);
            return Ok(if is_untouched { Merged::Clean(theirs.cloned()) } else { Merged::Impossible });
        };
        if base.is_none() && our_bytes.is_empty() != their_bytes.is_empty() {
            // The lines would merge, but taking the change back would then delete a file of the user's.
            return Ok(Merged::Impossible);
        }
        let (base_bytes, base_mode) = file(base).unwrap_or((&[], false));
        let executable = if base_mode == their_mode { our_mode } else { their_mode };
        let content = |bytes| Content::File { bytes, executable };
        let [base_bytes, their_bytes] = with_line_endings_of(our_bytes, base_bytes, their_bytes);
        if our_bytes == base_bytes || our_bytes == their_bytes {
            return Ok(Merged::Clean(Some(content(their_bytes))));
        }
        if base.is_some() && base_bytes == their_bytes {
            return Ok(Merged::Clean(Some(content(our_bytes.to_vec()))));
        }
        let versions = [our_bytes, &base_bytes, &their_bytes];
        if versions.iter().any(|bytes| bytes.contains(&0)) {
            return Ok(Merged::Impossible);
        }
        let (bytes, is_clean) = self.merge_lines(versions)?;
        Ok(if is_clean { Merged::Clean(Some(content(bytes))) } else { Merged::Marked(content(bytes)) })
    }

    pub(crate) fn merge_lines(&self, versions: [&[u8]; 3]) -> Result<(Vec<u8>, bool)> {
        let scratch = self.scratch()?;
        let names = ["yours", "base", "devagent"];
        for (name, bytes) in names.iter().zip(versions) {
            fs_err::write(scratch.path().join(name), bytes)?;
        }
        let args = [["merge-file", "--stdout", "--quiet"], names].concat();
        let output = self.git.clone().with_files_in(scratch.path()).attempt(&args, &[])?;
        match output.status.code() {
            Some(conflicts @ 0..=127) => Ok((output.stdout, conflicts == 0)),
            _ => Err(git::failure(&args, &output)),
        }
    }
}

fn file(content: Option<&Content>) -> Option<(&[u8], bool)> {
    match content? {
        Content::File { bytes, executable } => Some((bytes, *executable)),
        Content::Link(_) => None,
    }
}

/// `base` and `theirs` with the line endings of `ours`. Git tolerates a file on disk whose endings are not those that
/// it would check out, and that is no reason for a conflict, nor for changing them.
fn with_line_endings_of(ours: &[u8], base: &[u8], theirs: &[u8]) -> [Vec<u8>; 2] {
    let versions = [base, theirs];
    let Some(wanted) = ending(ours).filter(|&wanted| ending(base) != Some(wanted)) else {
        return versions.map(<[u8]>::to_vec);
    };
    let is_uniform = |bytes: &[u8]| !bytes.contains(&0) && (ending(bytes).is_some() || !bytes.contains(&b'\n'));
    if !versions.into_iter().all(is_uniform) || !base.contains(&b'\n') {
        return versions.map(<[u8]>::to_vec);
    }
    versions.map(|bytes| {
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| match line {
            [text @ .., b'\r', b'\n'] | [text @ .., b'\n'] => [text, wanted],
            _ => [line, &[]],
        });
        lines.flatten().copied().collect()
    })
}

/// The line ending of a text that has only one kind.
fn ending(bytes: &[u8]) -> Option<&'static [u8]> {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let mut endings = lines.map(|line| if line.ends_with(b"\r\n") { &b"\r\n"[..] } else { &b"\n"[..] });
    let first = endings.next()?;
    (endings.all(|ending| ending == first) && !bytes.contains(&0)).then_some(first)
}
