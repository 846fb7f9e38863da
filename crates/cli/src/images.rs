//! The pictures that come with a request.

use std::path::PathBuf;

use base64::Engine;
use protocol::{Message, Problem};

const MOST_IMAGES: usize = 8;
/// In base64 this is the 5 MB that providers take.
const MAX_BYTES: usize = 3_750_000;

pub fn read(paths: &[PathBuf]) -> Result<Vec<Message>, Problem> {
    if paths.len() > MOST_IMAGES {
        return Err(
            Problem::usage(format!("a request can have at most {MOST_IMAGES} images")).with_remedy("Leave some out.")
        );
    }
    let image = |path: &PathBuf| {
        let unusable = |why: &str| {
            Problem::usage(format!("{} cannot be used: {why}", path.display()))
                .with_remedy("Give a PNG, JPEG, GIF or WebP file of at most 3.75 MB.")
        };
        let bytes = crate::files::read(path, MAX_BYTES).map_err(|error| unusable(&error.to_string()))?;
        let kind = match bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xFF, 0xD8, 0xFF, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return Err(unusable("it is not an image")),
        };
        Ok(Message::Image {
            media_type: format!("image/{kind}"),
            base64: base64::prelude::BASE64_STANDARD.encode(bytes),
        })
    };
    paths.iter().map(image).collect()
}
