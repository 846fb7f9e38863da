//! Runs of lines that stand twice, whatever their indentation.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use index::Index;

use super::{Smell, SmellKind};
use crate::modules::own_code;

const SHORTEST: usize = 6;
const NOT_LOGIC: [&str; 9] = ["#", "//", "/*", "*", "import ", "from ", "use ", "mod ", "package "];

pub(super) fn find(index: &Index) -> Vec<Smell> {
    let hasher = RandomState::new();
    // For each file, the number and the hash of each line that says something.
    let files: Vec<(&str, Vec<(usize, u64)>)> = own_code(index)
        .map(|file| {
            let text = index.text(&file.path).unwrap_or_default();
            let mut is_in_docstring = false;
            let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| {
                let quotes = line.matches("\"\"\"").count();
                is_in_docstring ^= quotes % 2 == 1;
                quotes == 0 && !is_in_docstring && is_logic(line)
            });
            (file.path.as_str(), lines.map(|(number, line)| (number, hasher.hash_one(line))).collect())
        })
        .collect();
    let mut first_seen = HashMap::<[u64; SHORTEST], (usize, usize)>::new();
    let mut smells = Vec::new();
    for (file, (path, lines)) in files.iter().enumerate() {
        let mut at = 0;
        while at + SHORTEST <= lines.len() {
            let (other, from) = *first_seen.entry(std::array::from_fn(|n| lines[at + n].1)).or_insert((file, at));
            // A run may not overlap itself.
            let earlier = &files[other].1[from..if other == file { at } else { files[other].1.len() }];
            let size = lines[at..].iter().zip(earlier).take_while(|(a, b)| a.1 == b.1).count();
            if size >= SHORTEST {
                let line = lines[at].0;
                let twin = format!("{}:{}", files[other].0, earlier[0].0);
                let suggestion = format!(
                    "Share the {size} duplicate lines at {path}:{line} and {twin} in one function. Keep the behaviour of both."
                );
                smells.push(Smell { kind: SmellKind::Duplicate, path: (*path).to_owned(), line, size, suggestion });
            }
            at += if size >= SHORTEST { size } else { 1 };
        }
    }
    smells
}

/// Typed parameters and fields repeat by their nature.
fn is_logic(line: &str) -> bool {
    let is_declaration = line.ends_with(',') && (line.contains(": ") || line == "self,");
    // Go lists its imports so.
    let is_bare_string = line.starts_with('"') && line.ends_with('"');
    line.contains(char::is_alphabetic)
        && !is_declaration
        && !is_bare_string
        && !NOT_LOGIC.iter().any(|opening| line.starts_with(opening))
}
