//! The languages that a component is written in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::component::Source;

pub(crate) type Counts = BTreeMap<&'static str, usize>;

pub(crate) fn of_file(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1 {
        "py" => "python",
        "rs" => "rust",
        "js" | "jsx" | "mjs" | "cjs" => "javascript",
        "ts" | "tsx" | "mts" | "cts" => "typescript",
        "go" => "go",
        "java" => "java",
        "kt" => "kotlin",
        "scala" => "scala",
        "c" => "c",
        "cc" | "cpp" | "cxx" | "hpp" => "c++",
        "cs" => "c#",
        "rb" => "ruby",
        "php" => "php",
        "swift" => "swift",
        "hs" => "haskell",
        "sh" => "shell",
        _ => return None,
    })
}

pub(crate) fn of_component(sources: &[Source], counts: &Counts) -> Vec<&'static str> {
    let rarity = |language: &&'static str| Reverse(counts.get(language).copied().unwrap_or_default());
    let choices = |source: &Source| -> &[&'static str] {
        match source {
            Source::Python => &["python"],
            Source::Cargo => &["rust"],
            Source::Node => &["javascript", "typescript"],
            Source::Go => &["go"],
            Source::Maven => &["java", "kotlin", "scala"],
            Source::Declared | Source::Nix => &[],
        }
    };
    let mut languages: Vec<_> =
        sources.iter().filter_map(|source| choices(source).iter().copied().min_by_key(rarity)).collect();
    if languages.is_empty() {
        if let Some(commonest) = counts.keys().copied().min_by_key(rarity) {
            languages.push(commonest);
        } else if sources.contains(&Source::Nix) {
            languages.push("nix");
        }
    }
    languages.sort_by_key(rarity);
    languages
}
