//! Reads the files that a person names, and no more of them than can be used.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::Engine as _;
use protocol::text::headline;
use protocol::{Message, Plan, Problem};

use crate::attachments::MAX_IMAGE_BYTES;

const MOST_IMAGES: usize = 8;

/// Reads a file of at most `most` bytes. The path `-` is standard input.
pub(crate) fn read(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    if source.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(io::Error::other(format!("it is too large: over {} KiB", most >> 10)));
    }
    Ok(bytes)
}

/// Reads a JSON plan or a Markdown roadmap.
pub fn read_plan(path: &Path) -> Result<Plan, Problem> {
    let unusable = |why: String| {
        Problem::usage(format!("{} cannot be used: {why}", path.display()))
            .with_remedy("Give a Markdown list of steps, or JSON with a goal and steps. Nothing was started.")
    };
    let bytes = read(path, plan::MAX_BYTES).map_err(|error| unusable(error.to_string()))?;
    plan::read(&bytes).map_err(|flaw| unusable(format!("line {}: {}", flaw.line, headline(&flaw.what, 500))))
}

pub(crate) fn read_images(paths: &[PathBuf]) -> Result<Vec<Message>, Problem> {
    if paths.len() > MOST_IMAGES {
        let problem = Problem::usage(format!("a request can have at most {MOST_IMAGES} images"));
        return Err(problem.with_remedy("Leave some out."));
    }
    paths.iter().map(|path| read_image(path)).collect()
}

fn read_image(path: &Path) -> Result<Message, Problem> {
    let unusable = |why: &str| {
        Problem::usage(format!("{} cannot be used: {why}", path.display()))
            .with_remedy("Give a PNG, JPEG, GIF or WebP file of at most 3.75 MB.")
    };
    let bytes = read(path, MAX_IMAGE_BYTES).map_err(|error| unusable(&error.to_string()))?;
    let kind = match bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xFF, 0xD8, 0xFF, ..] => "jpeg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => return Err(unusable("it is not an image")),
    };
    Ok(Message::Image { media_type: format!("image/{kind}"), base64: base64::prelude::BASE64_STANDARD.encode(bytes) })
}
