//! The text of a PDF. It is read on a thread of its own, with limits on time and on what its streams unpack to.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Once, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use lopdf::{Document, LoadOptions, Object, ObjectId};

use super::pdf_page::{Line, Pages, Stop};
use super::{Extracted, MAX_TEXT_BYTES};
use crate::text::clean;

const MAX_PAGES: usize = 1000;
/// After this, the pages read so far are the result.
const MAX_TIME: Duration = Duration::from_secs(20);
/// The extra time for a reader that is stuck within one step.
const GRACE: Duration = Duration::from_secs(5);
/// Packed objects take many times their size in memory.
const MAX_INDEX_STREAM_BYTES: usize = 4 << 20;
const MAX_PACKED_OBJECT_BYTES: usize = 24 << 20;
const THREAD: &str = "devagent-pdf";

const DAMAGED: &str = "the PDF is damaged; export it again, or give its text";
const ENCRYPTED: &str = "the PDF is encrypted; give a copy without a password";
const EXCESSIVE: &str = "the PDF unpacks to too much or takes too long; give a part of it, or its text";
const NO_TEXT: &str = "the PDF has no text that can be read, as in a scan; run OCR on it, or give its pages as images";

thread_local! {
    /// The bytes that packed objects may still unpack to, and the deadline. The loader's filter cannot be a closure.
    static ALLOWANCE: Cell<Option<(usize, Instant)>> = const { Cell::new(None) };
}

pub(super) fn read(bytes: Vec<u8>) -> Result<Extracted, String> {
    silence_panics();
    let (sender, receiver) = mpsc::channel();
    let reader = thread::Builder::new().name(THREAD.into()).stack_size(64 << 20);
    reader.spawn(move || drop(sender.send(extract(&bytes)))).map_err(|error| error.to_string())?;
    match receiver.recv_timeout(MAX_TIME + GRACE) {
        Ok(extracted) => Ok(extracted?),
        Err(mpsc::RecvTimeoutError::Timeout) => Err(EXCESSIVE.into()),
        Err(mpsc::RecvTimeoutError::Disconnected) => Err(DAMAGED.into()),
    }
}

/// The parser's panic on a damaged file is reported as an error, so it must not also be printed.
fn silence_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if thread::current().name() != Some(THREAD) {
                usual(panic);
            }
        }));
    });
}

fn extract(bytes: &[u8]) -> Result<Extracted, &'static str> {
    let deadline = Instant::now() + MAX_TIME;
    let pdf = match load(bytes, deadline, false) {
        Err(DAMAGED) => load(bytes, deadline, true),
        loaded => loaded,
    }?;
    let ids: Vec<_> = pdf.page_iter().take(MAX_PAGES + 1).collect();
    let mut pages = Pages::new(&pdf, deadline);
    let mut read = 0;
    let mut blank = 0;
    let mut damaged = 0;
    for &id in ids.iter().take(MAX_PAGES) {
        let before = pages.text_bytes;
        match pages.read(id) {
            Ok(()) => blank += usize::from(pages.text_bytes == before),
            Err(Stop::Damaged) => damaged += 1,
            Err(Stop::Limit) if pages.text_bytes == 0 => return Err(EXCESSIVE),
            Err(Stop::Limit) => break,
        }
        read += 1;
    }
    let text = clean(&layout(&pages.lines));
    if !text.chars().any(char::is_alphanumeric) {
        return Err(if damaged > 0 { DAMAGED } else { NO_TEXT });
    }
    let notes = [
        (read < ids.len() && text.len() <= MAX_TEXT_BYTES).then(|| format!("cut after page {read}")),
        (blank > 0).then(|| format!("no text on {blank} of its {read} pages")),
        (damaged > 0).then(|| format!("damage on {damaged} of its {read} pages")),
        (pages.unknown * 20 > text.len()).then(|| "some text is missing: its font does not name its letters".into()),
    ];
    Ok(Extracted { title: title(&pdf), text, notes: notes.into_iter().flatten().collect() })
}

fn load(bytes: &[u8], deadline: Instant, force_reconstruct: bool) -> Result<Document, &'static str> {
    ALLOWANCE.set(Some((MAX_PACKED_OBJECT_BYTES, deadline)));
    let max_decompressed_size = Some(MAX_INDEX_STREAM_BYTES);
    let options = LoadOptions { filter: Some(admit), max_decompressed_size, force_reconstruct, ..Default::default() };
    match Document::load_mem_with_options(bytes, options) {
        _ if ALLOWANCE.get().is_none() => Err(EXCESSIVE),
        Ok(pdf) if pdf.is_encrypted() => Err(ENCRYPTED),
        Ok(pdf) if pdf.page_iter().next().is_some() => Ok(pdf),
        Err(
            lopdf::Error::InvalidPassword | lopdf::Error::Decryption(_) | lopdf::Error::UnsupportedSecurityHandler(_),
        ) => Err(ENCRYPTED),
        Err(error) if Stop::of(&error) == Stop::Limit => Err(EXCESSIVE),
        _ => Err(DAMAGED),
    }
}

/// Charges each object to the allowance. Once that is spent, no more are kept or unpacked.
fn admit(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let (mut left, deadline) = ALLOWANCE.take().filter(|&(_, deadline)| Instant::now() < deadline)?;
    if let Object::Stream(stream) = object {
        if stream.dict.has_type(b"ObjStm") {
            match stream.get_plain_content_with_limit(MAX_INDEX_STREAM_BYTES) {
                Ok(content) => left = left.checked_sub(content.len())?,
                Err(error) if Stop::of(&error) == Stop::Limit => return None,
                Err(_) => {}
            }
        } else if stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Image") {
            stream.content = Vec::new();
        }
    }
    ALLOWANCE.set(Some((left, deadline)));
    Some((id, object.clone()))
}

fn title(pdf: &Document) -> Option<String> {
    let info = pdf.trailer.get_deref(b"Info", pdf).ok()?.as_dict().ok()?;
    lopdf::decode_text_string(info.get_deref(b"Title", pdf).ok()?).ok()
}

/// A short line in clearly larger type than most of the text becomes a heading.
fn layout(lines: &[Line]) -> String {
    let mut sizes = BTreeMap::<u32, usize>::new();
    for line in lines {
        *sizes.entry(line.size.round().to_bits()).or_default() += line.text.len();
    }
    let usual = sizes.into_iter().max_by_key(|&(_, bytes)| bytes).map_or(0.0, |(size, _)| f32::from_bits(size));
    let mut text = String::new();
    for line in lines {
        let words = line.text.trim();
        let heading = line.size > usual * 1.18 && words.len() < 100 && words.chars().any(char::is_alphabetic);
        if !text.is_empty() {
            text += if line.starts_paragraph || heading { "\n\n" } else { "\n" };
        }
        if heading {
            text += if line.size > usual * 1.5 { "# " } else { "## " };
        }
        text += words;
    }
    text
}
