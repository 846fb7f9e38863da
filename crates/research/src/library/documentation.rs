//! Gathers what a package says about itself: its README, its guides, and the comments on its interface.

use std::path::Path;

use super::{Library, comments, is_test};
use crate::document::has_extension;
use crate::{Body, Document, text};

const MAX_DOCUMENTS: usize = 300;
const MAX_DOCUMENT_BYTES: usize = 256 << 10;
const MAX_TOTAL_BYTES: usize = 2 << 20;
const MAX_FILES_TRIED: usize = 3000;

/// The kinds of document, in the order in which they are taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Readme,
    Guide,
    Declarations,
    Source,
    History,
}

impl Library {
    /// The package's documents, with the README first. Each `source` is like `npm:yaml@2.4.1/README.md`. If some were
    /// left out, the first has a note.
    pub fn documentation(&self) -> Vec<Document> {
        let files = self.by_importance().into_iter().filter(|path| !is_test(path));
        let mut files: Vec<(Kind, &str)> = files.filter_map(|path| Some((kind(path)?, path))).collect();
        files.sort_by_key(|&(kind, _)| kind);
        // Declarations repeat the comments of the code that was compiled with them.
        if files.iter().any(|&(kind, _)| kind == Kind::Declarations) {
            files.retain(|&(kind, _)| kind != Kind::Source);
        }
        let mut documents = Vec::<Document>::new();
        let mut total = 0;
        for (tried, &(kind, path)) in files.iter().enumerate() {
            if documents.len() == MAX_DOCUMENTS
                || total + MAX_DOCUMENT_BYTES > MAX_TOTAL_BYTES
                || tried == MAX_FILES_TRIED
            {
                if let Some(first) = documents.first_mut() {
                    first.notes.push(format!("{} more files of {self} were left out", files.len() - tried));
                }
                break;
            }
            let Some(whole) = self.document(kind, path).filter(|text| !text.trim().is_empty()) else { continue };
            let kept = text::cut(&whole, MAX_DOCUMENT_BYTES);
            if documents.iter().any(|document| document.text() == Some(kept)) {
                continue;
            }
            total += kept.len();
            let mut notes = Vec::new();
            if kept.len() < whole.len() {
                notes.push(format!("cut at {} KiB", MAX_DOCUMENT_BYTES >> 10));
            }
            documents.push(Document {
                source: format!("{self}/{path}"),
                title: Some(format!("{} {}: {path}", self.name, self.version)),
                body: Body::Text(kept.to_owned()),
                notes,
            });
        }
        documents
    }

    fn document(&self, kind: Kind, path: &str) -> Option<String> {
        let text = match kind {
            Kind::Guide => Document::read(&self.locate(path).ok()?).ok()?.text()?.to_owned(),
            _ => self.text(path).ok()?,
        };
        Some(match kind {
            Kind::Readme if text.starts_with("Metadata-Version:") => description(&text),
            Kind::Source => comments::of(path, &text),
            _ => text,
        })
    }
}

fn kind(path: &str) -> Option<Kind> {
    let name = Path::new(path).file_name()?.to_str()?.to_lowercase();
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let in_docs = path.starts_with("doc/") || path.starts_with("docs/");
    if has_extension(path, &["py", "pyi", "rs", "go", "js", "mjs", "cjs"]) {
        Some(Kind::Source)
    } else if [".d.ts", ".d.mts", ".d.cts"].iter().any(|end| name.ends_with(end)) {
        Some(Kind::Declarations)
    } else if name == "metadata" || name == "pkg-info" || starts(&["readme"]) && !path.contains('/') {
        Some(Kind::Readme)
    } else if starts(&["licen", "copying", "notice", "authors", "contributing", "code_of_conduct", "third", "security"])
    {
        None
    } else if has_extension(path, &["md", "mdx", "rst", "adoc"]) || in_docs && has_extension(path, &["txt", "html"]) {
        Some(if starts(&["change", "history", "news", "release"]) { Kind::History } else { Kind::Guide })
    } else {
        None
    }
}

/// Python's metadata without its classifiers and licence.
fn description(metadata: &str) -> String {
    const KEPT: &[&str] = &["Name:", "Version:", "Summary:", "Home-page:", "Project-URL:", "Requires-"];
    let (fields, readme) = metadata.split_once("\n\n").unwrap_or((metadata, ""));
    let kept: Vec<&str> = fields.lines().filter(|line| KEPT.iter().any(|field| line.starts_with(field))).collect();
    format!("{}\n\n{readme}", kept.join("\n"))
}
