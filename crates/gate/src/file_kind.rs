//! What a file is for, as far as its path says.

use syntax::Language;
use workspace::paths::{file_name, stem};

/// The extensions of programming languages that the index has no grammar for.
const OTHER_LANGUAGES: &[&str] = &[
    "sh", "bash", "zsh", "rb", "php", "pl", "pm", "lua", "kt", "cs", "fs", "swift", "scala", "groovy", "clj", "ex",
    "exs", "erl", "hs", "ml", "dart", "zig", "nim", "jl", "r", "R", "m", "mm", "pyx", "pxd", "vue", "svelte", "tcl",
    "cu", "f90", "sql", "t", "bats",
];
const PROSE: &[&str] = &["md", "markdown", "mdx", "rst", "adoc", "asciidoc", "org", "tex", "pod"];
const PROSE_NAMES: &[&str] = &[
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "contributors",
    "contributing",
    "changelog",
    "changes",
    "history",
    "news",
    "thanks",
    "todo",
    "credits",
    "notes",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    /// The source of a program or of its tests, in any language.
    Code,
    /// Documentation.
    Prose,
    /// Configuration, manifests, data and everything else.
    Other,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let extension = file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension);
        let has_prose_name = PROSE_NAMES.contains(&stem(path).to_lowercase().as_str());
        let is_in_docs = path.split('/').any(|folder| matches!(folder, "doc" | "docs"));
        if Language::of(path).is_some() || OTHER_LANGUAGES.contains(&extension) {
            Self::Code
        } else if PROSE.contains(&extension)
            || (has_prose_name && matches!(extension, "" | "txt"))
            || (is_in_docs && extension == "txt" && !path.contains("requirements"))
        {
            Self::Prose
        } else {
            Self::Other
        }
    }
}
