//! The documents, pictures and links that come with a person's words. One that cannot be read costs only a note.

use std::path::Path;

use base64::Engine as _;
use browser::{Body, Chooser, Document, Web};
use futures_util::future::join_all;
use protocol::text::headline;
use protocol::{Attachment, Message, Problem};

use crate::runs::Engine;

const MOST_ATTACHMENTS: usize = 8;
/// In base64 this is the 5 MB that providers take.
const MAX_IMAGE_BYTES: usize = 3_750_000;

/// Each text, after its source.
pub(crate) type Documents = Vec<(String, String)>;

/// The links in a message, and the files that it names as `@PATH` or `@"PATH"`, from `folder` or from `~`.
pub fn sources_in(text: &str, folder: &Path, home: Option<&Path>) -> Vec<String> {
    let marks = text
        .match_indices('@')
        .filter(|(at, _)| text[..*at].chars().last().is_none_or(|it| it.is_whitespace() || it == '('));
    let files = marks.filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
        let word = quoted.or_else(|| rest.split(char::is_whitespace).next())?;
        let path = |word: &str| match (word.strip_prefix("~/"), home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.join(word),
        };
        let bare = word.trim_end_matches([',', '.', ';', ':', '?', '!', ')']);
        // `@property` and `@alice` are no files, but a mistyped `@notes.md` was meant as one.
        let kinds = ["md", "txt", "pdf", "png", "jpg", "jpeg", "gif", "webp"];
        let is_meant =
            quoted.is_some() || Path::new(bare).extension().is_some_and(|it| kinds.iter().any(|kind| it == *kind));
        [word, bare].into_iter().map(path).find(|it| it.is_file()).or_else(|| is_meant.then(|| path(bare)))
    });
    files.map(|path| path.display().to_string()).chain(browser::links(text)).collect()
}

pub(crate) fn is_link(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

impl Engine {
    /// Stores them, and gives back what the person should know.
    pub async fn gather(&self, web: &Web, sources: &[String]) -> Result<(Vec<Attachment>, Vec<String>), Problem> {
        let mut wanted: Vec<&String> = Vec::new();
        for source in sources {
            if !wanted.contains(&source) {
                wanted.push(source);
            }
        }
        let too_many = format!("only the first {MOST_ATTACHMENTS} files and links of a message are read");
        let mut attachments = Vec::new();
        let mut notes = Vec::from_iter((wanted.len() > MOST_ATTACHMENTS).then_some(too_many));
        wanted.truncate(MOST_ATTACHMENTS);
        for (given, read) in wanted.iter().zip(join_all(wanted.iter().map(|source| read(web, source))).await) {
            let document = match read {
                Ok(document) => document,
                Err(why) => {
                    notes.push(format!("it goes on without an attachment: {why}"));
                    continue;
                }
            };
            let inside =
                Path::new(given).canonicalize().ok().and_then(|it| Some(it.strip_prefix(self.root()).ok()?.to_owned()));
            let source = headline(&inside.map_or(document.source, |it| it.display().to_string()), 300);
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
            attachments.push(Attachment { source, content: self.put_json(&message)?, bytes });
        }
        Ok((attachments, notes))
    }

    /// The latest few: texts and pictures.
    pub(crate) fn unpack(&self, attachments: &[Attachment]) -> Result<(Documents, Vec<Message>), Problem> {
        let mut documents = Vec::new();
        let mut images = Vec::new();
        for attachment in &attachments[attachments.len().saturating_sub(MOST_ATTACHMENTS)..] {
            match self.json(&attachment.content)? {
                Message::User { text } => documents.push((attachment.source.clone(), text)),
                image => images.push(image),
            }
        }
        Ok((documents, images))
    }
}

async fn read(web: &Web, source: &str) -> Result<Document, String> {
    if is_link(source) {
        return web.fetch(source, Chooser::Person).await.map_err(|error| error.to_string());
    }
    if secrets::is_secret_file(source) {
        return Err(format!("{source} holds secrets, which no model is shown"));
    }
    let path = std::path::PathBuf::from(source);
    let read = tokio::task::spawn_blocking(move || Document::read(&path)).await;
    read.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
