//! A file or a page, as text or as an image. The content decides which.

mod folder;
mod html;
mod markdown;
mod pdf;
mod pdf_font;
mod pdf_page;

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use url::Url;

use crate::Error;
use crate::text::{self, mebibytes};
pub(crate) use folder::walk;

pub(crate) const MAX_TEXT_BYTES: usize = 2 << 20;
const MAX_MARKUP_BYTES: usize = 8 << 20;
const MAX_PDF_BYTES: usize = 32 << 20;
/// 5 MiB in Base64, which is the most that some providers take.
const MAX_IMAGE_BYTES: usize = 3840 << 10;
const HEAD_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// A URL or a path.
    pub source: String,
    pub title: Option<String>,
    pub body: Body,
    /// Notes for the reader, such as that the end is missing.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    Text(String),
    Image { media_type: String, bytes: Vec<u8> },
}

pub(crate) enum Origin {
    File(PathBuf),
    Web { url: Url, content_type: Option<String> },
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Image(&'static str),
    Pdf,
    Text,
}

/// The text that the reader of one format extracted.
#[derive(Default)]
struct Extracted {
    title: Option<String>,
    text: String,
    notes: Vec<String>,
}

impl Document {
    /// Reads a file. The call blocks, for some seconds if the file is a large PDF.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&Origin::File(path.to_owned()), load(path)?)
    }

    /// Reads HTML that a browser has rendered from that address.
    pub fn from_html(url: Url, html: &str) -> Result<Self, Error> {
        let content_type = Some("text/html; charset=utf-8".into());
        Self::parse(&Origin::Web { url, content_type }, html.into())
    }

    /// The text, or `None` for an image.
    pub fn text(&self) -> Option<&str> {
        match &self.body {
            Body::Text(text) => Some(text),
            Body::Image { .. } => None,
        }
    }

    pub(crate) fn parse(origin: &Origin, bytes: Vec<u8>) -> Result<Self, Error> {
        let source = match origin {
            Origin::File(path) => text::clean(&path.to_string_lossy()),
            Origin::Web { url, .. } => url.to_string(),
        };
        let format = Format::of(&bytes);
        let too_large = |kind| Error::TooLarge { name: source.clone(), kind, limit: mebibytes(format.limit()) };
        let extracted = match format {
            Format::Image(_) if bytes.len() > format.limit() => return Err(too_large("an image")),
            Format::Pdf if bytes.len() > format.limit() => return Err(too_large("a PDF")),
            Format::Image(media_type) => {
                let body = Body::Image { media_type: media_type.into(), bytes };
                return Ok(Self { source, title: None, body, notes: Vec::new() });
            }
            Format::Pdf => pdf::read(bytes),
            Format::Text => read_text(origin, &bytes),
        };
        let Extracted { title, mut text, mut notes } =
            extracted.map_err(|problem| Error::unreadable(&source, problem))?;
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            notes.push(format!("cut at {}", mebibytes(MAX_TEXT_BYTES)));
        }
        let title = title.map(|title| text::line(&title, 200)).filter(|title| !title.is_empty());
        Ok(Self { source, title, body: Body::Text(text), notes })
    }
}

impl Format {
    /// Only the start counts, so the answer is the same while a file arrives and once it is whole.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        match head {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Self::Image("image/png"),
            [0xff, 0xd8, 0xff, ..] => Self::Image("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Image("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Image("image/webp"),
            _ if head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start().starts_with(b"%PDF-") => {
                Self::Pdf
            }
            _ => Self::Text,
        }
    }

    pub(crate) fn limit(self) -> usize {
        match self {
            Self::Image(_) => MAX_IMAGE_BYTES,
            Self::Pdf => MAX_PDF_BYTES,
            Self::Text => MAX_MARKUP_BYTES,
        }
    }
}

/// A regular file's bytes: at most one more than its format's limit.
pub(crate) fn load(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || {
        let mut file = open(path)?;
        let mut bytes = Vec::new();
        file.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
        file.take((Format::of(&bytes).limit() + 1 - bytes.len()) as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error: io::Error| {
        let problem = match error.kind() {
            ErrorKind::NotFound => "there is no such file; check the path".into(),
            ErrorKind::PermissionDenied => "permission was denied; check who may read it".into(),
            _ => error.to_string(),
        };
        Error::unreadable(path.display(), problem)
    })
}

fn open(path: &Path) -> io::Result<File> {
    match path.metadata()?.file_type() {
        // Should the file have become a pipe since, opening must not wait for a writer.
        kind if kind.is_file() => {
            OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path)
        }
        kind if kind.is_dir() => Err(io::Error::other("it is a folder; give a file in it")),
        _ => Err(io::Error::other("it is a pipe, socket or device; save its content to a file and give that")),
    }
}

fn read_text(origin: &Origin, bytes: &[u8]) -> Result<Extracted, String> {
    let (declared, base) = match origin {
        Origin::Web { url, content_type } => (content_type.as_deref().unwrap_or_default().to_lowercase(), Some(url)),
        Origin::File(path) if has_extension(path, &["html", "htm", "xhtml"]) => ("text/html".into(), None),
        Origin::File(_) => (String::new(), None),
    };
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).replace('\0', "").to_lowercase();
    let start = head.trim_start_matches(|char| char != '<' && !char::is_ascii_graphic(&char));
    let is_html = declared.contains("html")
        || !declared.starts_with("text/") && ["<!doctype html", "<html"].iter().any(|tag| start.starts_with(tag));
    // A page that says in ASCII that it is UTF-16 is wrong, and one in UTF-16 may name what it once was.
    let own = charset(&head).filter(|label| is_html && !label.starts_with("utf-16") && !bytes.contains(&0));
    let text = text::decode(&bytes[..bytes.len().min(MAX_MARKUP_BYTES)], charset(&declared).or(own))
        .ok_or("it is not text, HTML, PDF, PNG, JPEG, GIF or WebP; convert it to one of these")?;
    let mut extracted = match is_html {
        true => html::read(&text, base),
        false => Extracted { title: crate::passages::title(&text), text, notes: Vec::new() },
    };
    if bytes.len() > MAX_MARKUP_BYTES && extracted.text.len() <= MAX_TEXT_BYTES {
        extracted.notes.push(format!("only its first {} were read", mebibytes(MAX_MARKUP_BYTES)));
    }
    match (extracted.text.trim().is_empty(), is_html) {
        (true, true) => {
            Err("the page has no text, perhaps because scripts draw it; print it to a PDF and give that".into())
        }
        (true, false) => Err("it is empty; check that it is the right one".into()),
        (false, _) => Ok(extracted),
    }
}

fn charset(declaration: &str) -> Option<&str> {
    let value = declaration.split_once("charset=")?.1.trim_start_matches(['"', '\'', ' ']);
    value.split(['"', '\'', ' ', ';', '>', '/']).next()
}

pub(crate) fn has_extension(path: impl AsRef<Path>, extensions: &[&str]) -> bool {
    path.as_ref().extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
