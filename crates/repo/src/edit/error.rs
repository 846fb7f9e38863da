//! Why an edit was refused, in words that let a model get it right the next time.

use std::io;

const DIFF_SHAPE: &str = "--- a/PATH\n+++ b/PATH\n@@\n unchanged line\n-old line\n+new line";

/// After any of these errors, no file has changed.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("{path}: {fault}")]
    File { path: String, fault: Fault },
    #[error("The diff was not applied: {0}. Send plain text of this shape:\n{DIFF_SHAPE}")]
    Diff(String),
    #[error("{0}. Nothing was changed.")]
    Write(io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("this is outside the project, or a link that leads out of it. Use a path relative to the project's root.")]
    Outside,
    #[error("files in .git cannot be read or edited.")]
    GitFolder,
    #[error("there is no such file. Check the path with a search; to create the file, write it whole.")]
    Missing,
    #[error("the diff creates this file, but it exists. Read it, and send a diff against its content.")]
    Exists,
    #[error("this is a folder. Name a file in it.")]
    Folder,
    #[error("this is a symbolic link whose target is missing. Name the target instead.")]
    BrokenLink,
    #[error("this is binary or UTF-16, not plain text. Use a shell command on it.")]
    Binary,
    #[error("too large: the limit is {} MB. Use a shell command on it, such as grep or sed.", super::MAX_BYTES >> 20)]
    TooLarge,
    #[error("this is a Git LFS pointer that stands for a large file. It cannot be changed.")]
    LfsPointer,
    #[error("this file is not UTF-8, and its encoding has no `{0}`. Use ASCII or an escape sequence.")]
    Encoding(char),
    #[error(
        "`{0}` stands in for code that would be lost, so nothing was changed. Write the code out in full, \
         or edit only the lines that change."
    )]
    Placeholder(String),
    #[error("no edit was given. Send the old text and the new.")]
    NoEdits,
    #[error(
        "edits {0} and {1} overlap, so nothing was changed. Each is matched against the original; join them into one."
    )]
    Overlap(usize, usize),
    #[error("edit {number} of {total} failed, so nothing was changed: {reason}")]
    Unmatched { number: usize, total: usize, reason: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Fault {
    pub(super) fn at(self, path: &str) -> EditError {
        EditError::File { path: protocol::text::clip(path, 300).into_owned(), fault: self }
    }
}
