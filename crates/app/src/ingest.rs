//! Stores documentation in memory: a page, a file, a folder, or that of an installed package.

use std::path::Path;

use agent::Research;
use engine::Engine;
use memory::{Ingested, Memory};
use protocol::Problem;
use protocol::text::headline;
use research::{ChosenBy, Document, Library};

use crate::attachments::is_link;

/// The embedding model reads about this much of a text.
const PASSAGE_BYTES: usize = 1200;
const MOST_PASSAGES: usize = 5000;

/// Stores the source's passages in place of those that it gave before, and returns notes for the person too. A path
/// is taken from `folder`.
pub async fn ingest(
    engine: &Engine,
    memory: &Memory,
    research: &Research,
    folder: &Path,
    source: &str,
) -> Result<(Ingested, Vec<String>), Problem> {
    let unusable = |error: research::Error| Problem::refused(error).with_remedy("Nothing was stored.");
    let (key, name, (mut documents, mut notes)) = match folder.join(source).canonicalize() {
        _ if is_link(source) => {
            let page = research.web.fetch(source, ChosenBy::Person).await.map_err(unusable)?;
            (source.to_owned(), None, (vec![page], Vec::new()))
        }
        Ok(path) if path.is_dir() => (path.display().to_string(), None, Document::read_all(&path)),
        Ok(path) => (path.display().to_string(), None, (vec![Document::read(&path).map_err(unusable)?], Vec::new())),
        Err(_) => {
            let library = Library::find(source, &research.places).map_err(|error| {
                Problem::usage(format!("{} is no address, file or folder, and {error}", headline(source, 200)))
            })?;
            let name = format!("{} {} (installed)", library.name, library.version);
            (
                format!("{}:{}", library.ecosystem.prefix(), library.name),
                Some(name),
                (library.documentation(), Vec::new()),
            )
        }
    };
    documents.retain(|document| !secrets::is_secret_file(&document.source));
    let mut passages = Vec::new();
    for document in &documents {
        notes.extend(document.notes.iter().map(|note| format!("{}: {note}", document.source)));
        let inside = Path::new(&document.source).strip_prefix(engine.root()).ok().and_then(Path::to_str);
        // The first line is the source that the researcher cites.
        let source = headline(name.as_deref().or(inside).unwrap_or(&document.source), 300);
        let text = engine.repo.secrets().masked(document.text().unwrap_or_default());
        let own = research::passages(&text, PASSAGE_BYTES).into_iter();
        passages.extend(
            own.map(|passage| format!("{source}\n{}\n{}", headline(&passage.heading, 200), passage.text.trim())),
        );
    }
    if passages.is_empty() {
        return Err(
            Problem::refused(format!("{source} has no text to store")).with_remedy("Give text, Markdown, HTML or PDF.")
        );
    }
    if passages.len() > MOST_PASSAGES {
        notes.push(format!("only the first {MOST_PASSAGES} passages are stored"));
    }
    passages.truncate(MOST_PASSAGES);
    Ok((memory.ingest(&engine.memory_scope(), &key, &passages).await?, notes))
}
