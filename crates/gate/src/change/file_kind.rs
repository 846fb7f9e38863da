//! Tells what a file is for, as far as its path says.

use syntax::Language;
use workspace::Tree;
use workspace::paths::{file_name, in_sample_folder, stem};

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

/// The folder of the nearest manifest above a file: empty, or ending in `/`.
pub(crate) fn package_of<'a>(tree: &Tree, path: &'a str) -> &'a str {
    const MANIFESTS: &[&str] = &["package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml"];
    let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..=at]);
    folders.find(|folder| MANIFESTS.iter().any(|name| tree.has(&format!("{folder}{name}")))).unwrap_or_default()
}

/// Whether the file is C or Cython, in a Python or Node package that builds an extension module.
pub(crate) fn is_extension_source(tree: &Tree, path: &str) -> bool {
    let is_native = matches!(Language::of(path), Some(Language::C | Language::Cpp))
        || matches!(file_name(path).rsplit_once('.'), Some((_, "pyx" | "pxd")));
    let package = package_of(tree, path);
    let manifests = ["setup.py", "pyproject.toml"].map(|name| format!("{package}{name}"));
    let signs = r"Extension\(|ext.modules|cythonize|cffi_modules|scikit.build|mesonpy";
    is_native
        && !in_sample_folder(path)
        && (tree.has(&format!("{package}binding.gyp")) || tree.mentions(&[&manifests[0], &manifests[1]], signs))
}
