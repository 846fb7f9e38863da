//! What `explore`, `explain` and `ask` found, as Markdown.

use app::guide::Explanation;
use insight::Smell;
use protocol::text::headline;

use crate::console::{PLAIN, Page};

pub fn explanation(explanation: &Explanation) -> Page {
    let mut page = Page::default();
    page.line(PLAIN, format!("# {}\n", headline(&explanation.findings.subject, 200)));
    if let Some(prose) = explanation.text() {
        page.line(PLAIN, format!("{prose}\n\n*A model wrote that. Code worked out what follows.*\n"));
    }
    page.put(PLAIN, explanation.findings.markdown());
    page
}

/// The smells as a roadmap for `run --plan`.
pub fn smells(smells: &[Smell], limit: usize) -> Page {
    let mut page = Page::default();
    page.line(PLAIN, if smells.is_empty() { "No smells were found." } else { "# Refactor, and change no behaviour" });
    for of_a_kind in smells.chunk_by(|one, other| one.kind == other.kind) {
        page.line(PLAIN, "");
        for smell in of_a_kind.iter().take(limit) {
            page.line(PLAIN, format!("- {}", smell.suggestion.replace('\n', "\\n")));
        }
        if of_a_kind.len() > limit {
            page.line(PLAIN, format!("\nThere are {} more of that kind; --limit shows them.", of_a_kind.len() - limit));
        }
    }
    page
}
