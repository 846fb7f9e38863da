//! Facts, each with its place in the code, and how they read as Markdown.

use index::Index;
use protocol::text::{fenced, headline};
use serde::Serialize;
use syntax::Symbol;

/// A section lists this many facts, and then says how many more there are.
const MAX_FACTS: usize = 15;
const MAX_PLACES: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub subject: String,
    pub sections: Vec<Section>,
    /// A diagram in Mermaid.
    pub diagram: Option<String>,
    /// The code that a model should see at once: a path, with its first and last line.
    #[serde(skip)]
    pub excerpts: Vec<(String, usize, usize)>,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub facts: Vec<Fact>,
    pub more: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fact {
    pub text: String,
    pub path: Option<String>,
    pub line: Option<usize>,
}

impl Fact {
    pub(crate) fn new(text: impl AsRef<str>) -> Self {
        Self { text: headline(text.as_ref(), 500), path: None, line: None }
    }

    pub(crate) fn at(path: &str, line: Option<usize>, text: impl AsRef<str>) -> Self {
        Self { path: Some(path.to_owned()), line, ..Self::new(text) }
    }

    pub(crate) fn of(symbol: &Symbol) -> Self {
        let doc = symbol.doc.as_ref().map(|doc| format!(": {doc}")).unwrap_or_default();
        Self::at(&symbol.path, Some(symbol.first_line), format!("{} {}{doc}", symbol.kind.name(), symbol.qualified))
    }

    fn markdown(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = self.path.iter().map(|path| format!("{}{line}", path.replace('\n', "\\n")));
        format!(
            "- {}\n",
            place.chain(Some(self.text.clone()).filter(|text| !text.is_empty())).collect::<Vec<_>>().join("  ")
        )
    }
}

impl Findings {
    /// An empty section is left out.
    pub(crate) fn add(&mut self, title: &'static str, facts: impl IntoIterator<Item = Fact>) {
        let mut facts: Vec<Fact> = facts.into_iter().collect();
        facts.dedup();
        let more = facts.len().saturating_sub(MAX_FACTS);
        facts.truncate(MAX_FACTS);
        if !facts.is_empty() {
            self.sections.push(Section { title, facts, more });
        }
    }

    /// Adds a section that a reader would miss, with the text `otherwise` if there are no facts.
    pub(crate) fn add_or(&mut self, title: &'static str, facts: impl IntoIterator<Item = Fact>, otherwise: &str) {
        let mut facts = facts.into_iter().peekable();
        let none = facts.peek().is_none().then(|| Fact::new(otherwise));
        self.add(title, facts.chain(none));
    }

    pub fn markdown(&self) -> String {
        let diagram = self.diagram.iter().map(|diagram| format!("## Diagram\n{}\n", fenced("mermaid", diagram)));
        self.sections.iter().map(Section::markdown).chain(diagram).collect::<Vec<_>>().join("\n")
    }
}

impl Section {
    pub fn markdown(&self) -> String {
        let more = (self.more > 0).then(|| format!("- and {} more\n", self.more));
        format!("## {}\n{}", self.title, self.facts.iter().map(Fact::markdown).chain(more).collect::<String>())
    }
}

/// The places in the code that bear on a question.
pub fn about_question(index: &Index, question: &str) -> Findings {
    let found = index.search(question, MAX_PLACES);
    let excerpts = found.iter().take(4).map(|hit| (hit.path.clone(), hit.line.saturating_sub(3).max(1), hit.line + 30));
    let mut findings =
        Findings { subject: headline(question, 200), excerpts: excerpts.collect(), ..Findings::default() };
    let places = found.iter().map(|hit| Fact::at(&hit.path, Some(hit.line), headline(&hit.snippet, 160)));
    findings.add_or("Places that match the question", places, "none");
    findings
}
