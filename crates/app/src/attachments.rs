//! The documents, pictures and links that come with a person's words. An attachment that cannot be read costs only a note.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use engine::{Engine, MOST_ATTACHMENTS};
use futures_util::future::join_all;
use protocol::text::headline;
use protocol::{Attachment, Message, Problem};
use research::{Body, ChosenBy, Document, Web};

/// In base64 this is the 5 MB that providers take.
pub const MAX_IMAGE_BYTES: usize = 3_750_000;
/// `@property` and `@alice` are no files, but a mistyped `@notes.md` was meant as one.
const FILE_ENDINGS: [&str; 8] = ["md", "txt", "pdf", "png", "jpg", "jpeg", "gif", "webp"];

/// The links in a message, and the files that it names as `@PATH` or `@"PATH"`, from `folder` or from `~`.
pub fn sources_in(text: &str, folder: &Path, home: Option<&Path>) -> Vec<String> {
    let starts_word = |at: usize| text[..at].chars().last().is_none_or(|last| last.is_whitespace() || last == '(');
    let marks = text.match_indices('@').filter(|(at, _)| starts_word(*at));
    let files = marks.filter_map(|(at, _)| file_named_by(&text[at + 1..], folder, home));
    files.map(|path| path.display().to_string()).chain(research::links(text)).collect()
}

/// The file that the text after an `@` names, if it names one.
fn file_named_by(rest: &str, folder: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
    let word = quoted.or_else(|| rest.split(char::is_whitespace).next())?;
    let resolve = |word: &str| match (word.strip_prefix("~/"), home) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(word),
    };
    let bare = word.trim_end_matches([',', '.', ';', ':', '?', '!', ')']);
    let has_ending =
        Path::new(bare).extension().is_some_and(|ending| FILE_ENDINGS.iter().any(|known| ending == *known));
    let is_meant = quoted.is_some() || has_ending;
    [word, bare].into_iter().map(resolve).find(|path| path.is_file()).or_else(|| is_meant.then(|| resolve(bare)))
}

pub(crate) fn is_link(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

/// Reads and stores the sources. The second list has notes for the person, on those that were left out or cut.
pub async fn store(engine: &Engine, web: &Web, sources: &[String]) -> Result<(Vec<Attachment>, Vec<String>), Problem> {
    let mut wanted: Vec<&String> = Vec::new();
    for source in sources {
        if !wanted.contains(&source) {
            wanted.push(source);
        }
    }
    let mut notes = Vec::new();
    if wanted.len() > MOST_ATTACHMENTS {
        notes.push(format!("only the first {MOST_ATTACHMENTS} files and links of a message are read"));
        wanted.truncate(MOST_ATTACHMENTS);
    }

    let mut attachments = Vec::new();
    let documents = join_all(wanted.iter().map(|source| read(web, source))).await;
    for (given, document) in wanted.iter().zip(documents) {
        let document = match document {
            Ok(document) => document,
            Err(why) => {
                notes.push(format!("it goes on without an attachment: {why}"));
                continue;
            }
        };
        let full_path = Path::new(given).canonicalize().ok();
        let in_checkout = full_path.as_deref().and_then(|path| path.strip_prefix(engine.root()).ok());
        let source = headline(&in_checkout.map_or(document.source, |path| path.display().to_string()), 300);
        notes.extend(document.notes.iter().map(|note| format!("{source}: {note}")));
        let (bytes, message) = match document.body {
            Body::Text(text) => (text.len(), Message::User { text }),
            Body::Image { bytes, .. } if bytes.len() > MAX_IMAGE_BYTES => {
                notes.push(format!("it goes on without {source}: a picture can have at most 3.75 MB"));
                continue;
            }
            Body::Image { media_type, bytes } => {
                (bytes.len(), Message::Image { media_type, base64: base64::prelude::BASE64_STANDARD.encode(bytes) })
            }
        };
        attachments.push(Attachment { source, content: engine.put_json(&message)?, bytes });
    }
    Ok((attachments, notes))
}

async fn read(web: &Web, source: &str) -> Result<Document, String> {
    if is_link(source) {
        return web.fetch(source, ChosenBy::Person).await.map_err(|error| error.to_string());
    }
    if secrets::is_secret_file(source) {
        return Err(format!("{source} holds secrets, which no model is shown"));
    }
    let path = PathBuf::from(source);
    let read = tokio::task::spawn_blocking(move || Document::read(&path)).await;
    read.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
