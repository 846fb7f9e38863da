//! Finds the names that the product's code gave up for new ones.

use std::collections::{BTreeMap, HashMap, HashSet};

use protocol::text::words;
use syntax::{Source, SymbolKind};
use workspace::paths::{file_name, stem};

use crate::change::edits::{Edit, Version};
use crate::change::file_kind::FileKind;
use crate::compare::{Runs, scaffold, tokens};

/// The share of its words that a definition must keep to count as the same one.
const LEAST_KEPT_PERCENT: usize = 50;

pub(super) struct Rename {
    pub new_name: String,
    pub usage: Usage,
}

/// Where a test may use a name.
pub(super) enum Usage {
    Anywhere,
    /// A method, field or variant is reached through something else.
    Member,
    /// A parameter is named in calls of those functions.
    Argument(Vec<String>),
}

/// The renames, by the old name.
pub(super) type Renames = BTreeMap<String, Rename>;

struct Definition<'a> {
    path: &'a str,
    name: String,
    kind: SymbolKind,
    is_member: bool,
    line: usize,
    /// The words of the definition's text, without its name.
    words: WordCounts<'a>,
}

/// How often each word stands in a text.
type WordCounts<'a> = HashMap<&'a str, usize>;

/// Finds the renames of the names for which `is_wanted` holds.
pub(super) fn find(runs: &Runs<'_>, is_wanted: impl Fn(&str) -> bool) -> Renames {
    let paths = runs.split.code.iter().chain(&runs.split.mixed).filter(|path| FileKind::of(path) == FileKind::Code);
    let edits: Vec<&Edit> = paths.filter_map(|path| runs.edits.0.get(path)).collect();
    let mut renames = of_modules(&edits, &is_wanted);
    let old: Vec<Definition<'_>> = edits.iter().flat_map(|edit| definitions(&edit.before)).collect();
    let new: Vec<Definition<'_>> = edits.iter().flat_map(|edit| definitions(&edit.after)).collect();
    let old_names: HashSet<&str> = old.iter().map(|definition| definition.name.as_str()).collect();
    let new_names: HashSet<&str> = new.iter().map(|definition| definition.name.as_str()).collect();
    let mut born: Vec<&Definition<'_>> =
        new.iter().filter(|definition| !old_names.contains(definition.name.as_str())).collect();
    for gone in
        old.iter().filter(|definition| !new_names.contains(definition.name.as_str()) && is_wanted(&definition.name))
    {
        let alike =
            born.iter().filter(|successor| successor.kind == gone.kind && successor.is_member == gone.is_member);
        let scored = alike.map(|successor| (kept_percent(&gone.words, &successor.words), *successor));
        let best = scored.filter(|(kept, _)| *kept >= LEAST_KEPT_PERCENT).max_by_key(|(kept, successor)| {
            (*kept, successor.path == gone.path, std::cmp::Reverse(successor.line.abs_diff(gone.line)))
        });
        if let Some((_, successor)) = best.filter(|_| !renames.contains_key(&gone.name)) {
            born.retain(|other| other.name != successor.name);
            let usage = if gone.is_member { Usage::Member } else { Usage::Anywhere };
            renames.insert(gone.name.clone(), Rename { new_name: successor.name.clone(), usage });
        }
    }
    for edit in edits {
        add_parameters(edit, &mut renames);
    }
    renames.retain(|name, _| is_wanted(name));
    renames
}

/// The parameters that have a new name in the same place.
fn add_parameters(edit: &Edit, renames: &mut Renames) {
    let Some((before, after)) = edit.before.source().zip(edit.after.source()) else { return };
    let signatures = after.signatures();
    for old in before.signatures() {
        let Some(new) = signatures.iter().find(|new| new.name == old.name) else { continue };
        for (old_name, new_name) in old.parameters.iter().zip(&new.parameters) {
            if new.parameters.contains(old_name) || old.parameters.contains(new_name) {
                continue;
            }
            let first = || Rename { new_name: (*new_name).to_owned(), usage: Usage::Argument(Vec::new()) };
            let rename = renames.entry((*old_name).to_owned()).or_insert_with(first);
            if let Usage::Argument(functions) = &mut rename.usage
                && rename.new_name == *new_name
            {
                functions.push(old.name.to_owned());
            }
        }
    }
}

/// The parts of a path that differ between a deleted file and the new one that has its text.
fn of_modules(edits: &[&Edit], is_wanted: &impl Fn(&str) -> bool) -> Renames {
    let added = edits.iter().filter(|edit| edit.before.text.is_none());
    let added: Vec<(&str, WordCounts<'_>)> =
        added.map(|edit| (edit.after.path.as_str(), file_words(&edit.after))).collect();
    let mut renames = Renames::new();
    for edit in edits.iter().filter(|edit| edit.after.text.is_none()) {
        let path = edit.before.path.as_str();
        let is_open = |part: &str| is_wanted(part) && !renames.contains_key(part);
        if !path.split('/').map(stem).any(is_open) {
            continue;
        }
        let old_words = file_words(&edit.before);
        let scored = added.iter().map(|(new_path, new_words)| {
            (kept_percent(&old_words, new_words), file_name(new_path) == file_name(path), *new_path)
        });
        let Some((_, _, new_path)) = scored.max().filter(|(kept, ..)| *kept >= LEAST_KEPT_PERCENT) else { continue };
        for (old, new) in path.rsplit('/').map(stem).zip(new_path.rsplit('/').map(stem)) {
            if old != new && is_wanted(old) && !new_path.split('/').map(stem).any(|part| part == old) {
                renames
                    .entry(old.to_owned())
                    .or_insert_with(|| Rename { new_name: new.to_owned(), usage: Usage::Anywhere });
            }
        }
    }
    renames
}

/// Lists the file's definitions, except those of its own tests.
fn definitions(version: &Version) -> Vec<Definition<'_>> {
    let Some(source) = version.source() else { return Vec::new() };
    let tests = Source::parse(&version.path, scaffold::inline_tests(source));
    let of_tests: HashSet<String> = tests.iter().flat_map(Source::symbols).map(|symbol| symbol.qualified).collect();
    let lines: Vec<&str> = source.text().lines().collect();
    let define = |name: String, kind, is_member, first: usize, last: usize| {
        let text = lines.iter().take(last).skip(first.saturating_sub(1)).copied();
        let words = count_words(text.flat_map(words).filter(|word| *word != name));
        Definition { path: &version.path, name, kind, is_member, line: first, words }
    };
    let mut definitions = Vec::new();
    for symbol in source.symbols().into_iter().filter(|symbol| !of_tests.contains(&symbol.qualified)) {
        let is_member =
            symbol.qualified != symbol.name && matches!(symbol.kind, SymbolKind::Method | SymbolKind::Variable);
        definitions.push(define(symbol.name, symbol.kind, is_member, symbol.first_line, symbol.last_line));
    }
    for member in source.members() {
        definitions.push(define(member.name.to_owned(), SymbolKind::Variable, true, member.line, member.line));
    }
    // Python and JavaScript define a field by assigning to it.
    for window in tokens::of(source).windows(4) {
        let [owner, dot, name, sign] = window else { continue };
        if owner.is_any(&["self", "this"]) && dot.is(".") && sign.is("=") {
            definitions.push(define(name.text.clone(), SymbolKind::Variable, true, name.line, name.line));
        }
    }
    definitions
}

fn file_words(version: &Version) -> WordCounts<'_> {
    count_words(words(version.text.as_deref().unwrap_or_default()))
}

fn count_words<'a>(words: impl Iterator<Item = &'a str>) -> WordCounts<'a> {
    let mut count_words = WordCounts::new();
    for word in words {
        *count_words.entry(word).or_default() += 1;
    }
    count_words
}

fn kept_percent(old: &WordCounts<'_>, new: &WordCounts<'_>) -> usize {
    let shared: usize = old.iter().map(|(word, times)| new.get(word).map_or(0, |other| *times.min(other))).sum();
    let all = old.values().sum::<usize>().max(new.values().sum());
    (shared * 100).checked_div(all).unwrap_or(100)
}
