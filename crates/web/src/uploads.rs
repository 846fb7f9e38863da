//! How much can be uploaded with a message.

use app::Upload;
use protocol::Problem;

pub const MOST_FILES: usize = 8;
/// The limit for a message's files together.
pub const MAX_UPLOAD_BYTES: usize = 16 << 20;

pub fn fit(files: &[Upload]) -> bool {
    let bytes: usize = files.iter().map(|file| file.base64.trim_end_matches('=').len() * 3 / 4).sum();
    files.len() <= MOST_FILES && bytes <= MAX_UPLOAD_BYTES
}

pub fn too_large() -> Problem {
    Problem::usage(format!("a message can have {MOST_FILES} files, of {} MiB together", MAX_UPLOAD_BYTES >> 20))
        .with_remedy("Send fewer, or name a file on this machine as @PATH.")
}
