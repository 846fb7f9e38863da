//! Looks for signs that a change to product code is more than a refactoring.
//!
//! No reading of a diff can prove that behaviour is kept. These are the marks that features and fixes leave, and that a
//! rename, an extraction, a move or the removal of dead code does not.

use std::collections::{BTreeMap, HashSet};

use protocol::text::words;

use super::tokens::{self, Class, Token, quoted};
use crate::change::edits::{Edits, Version, is_test, only_grew};

const BRANCHES: &[&str] = &["if", "elif", "elsif", "unless", "case", "raise", "throw", "except", "catch", "rescue"];
/// A refactoring may turn one of these into a branch.
const ALTERNATIVES: &[&str] = &["?", "??", "&&", "||", "and", "or", "=>", "else"];
/// Each class has one, and code calls it by the class's name.
const CONSTRUCTORS: &[&str] = &["__init__", "__post_init__", "constructor"];

/// A version of a changed file.
struct File {
    tokens: Vec<Token>,
    /// The place of each function among the tokens, by its scope and name.
    functions: BTreeMap<(Vec<String>, String), std::ops::Range<usize>>,
}

struct Edit<'a> {
    path: &'a str,
    before: File,
    after: File,
}

impl File {
    fn of(version: &Version) -> Self {
        let tokens = version.text.as_ref().map(|text| tokens::of(&version.path, text)).unwrap_or_default();
        let mut functions = BTreeMap::new();
        if let Some(source) = version.source() {
            for function in source.functions().into_iter().filter(|function| !is_test(source, function)) {
                let start = tokens.partition_point(|token| token.line < *function.lines.start());
                let end = tokens.partition_point(|token| token.line <= *function.lines.end());
                functions.insert((function.scope, function.name), start..end.max(start));
            }
        }
        Self { tokens, functions }
    }

    /// Lists the names that the file defines, including those that JavaScript defines as `exports.name = …`.
    fn defined_names(&self) -> impl Iterator<Item = &str> {
        let exported =
            self.tokens.windows(4).filter(|four| four[0].is("exports") && four[1].is(".") && four[3].is("="));
        self.functions.keys().map(|(_, name)| name.as_str()).chain(exported.map(|four| four[2].text.as_str()))
    }

    /// Whether a function of another name mentions this one, or code outside any function calls it.
    fn uses(&self, name: &str) -> bool {
        let mut mentions = self.tokens.iter().enumerate().filter(|(_, token)| {
            token.is(name) || (token.class == Class::Text && token.text.contains(&format!("{name}(")))
        });
        mentions.any(|(at, _)| match self.functions.iter().find(|(_, range)| range.contains(&at)) {
            Some(((_, user), _)) => user != name,
            None => self.tokens.get(at + 1).is_some_and(|next| next.is("(")),
        })
    }
}

/// The first sign that is found, as the end of a sentence about the change.
pub(super) fn sign_of_change(product: &Edits) -> Option<String> {
    let edits: Vec<Edit<'_>> = product
        .0
        .iter()
        .map(|(path, edit)| Edit { path, before: File::of(&edit.before), after: File::of(&edit.after) })
        .collect();
    unused_function(&edits)
        .or_else(|| edits.iter().find_map(edit_in_place))
        .or_else(|| new_value(&edits))
        .or_else(|| new_branch(&edits))
}

/// More new functions that no product code uses than there are old ones gone, which renames would account for.
fn unused_function(edits: &[Edit<'_>]) -> Option<String> {
    let old: HashSet<&str> = edits.iter().flat_map(|edit| edit.before.defined_names()).collect();
    let new: HashSet<&str> = edits.iter().flat_map(|edit| edit.after.defined_names()).collect();
    let renames = old.difference(&new).count();
    let added = edits.iter().flat_map(|edit| edit.after.defined_names().map(|name| (edit.path, name)));
    let mut unused = added
        .filter(|(_, name)| !old.contains(name) && !CONSTRUCTORS.contains(name))
        .filter(|(_, name)| !edits.iter().any(|edit| edit.after.uses(name)));
    let (path, name) = unused.nth(renames)?;
    Some(format!("it adds {} to {path}, which no other product code uses", quoted(name)))
}

/// Compares the file, and each function that is still there, with what it was.
fn edit_in_place(edit: &Edit<'_>) -> Option<String> {
    let Edit { path, before, after } = edit;
    if let Some(what) = replacement(&before.tokens, &after.tokens) {
        return Some(format!("it {what} in {path}"));
    }
    before.functions.iter().find_map(|(key, old)| {
        let old = &before.tokens[old.clone()];
        let new = &after.tokens[after.functions.get(key)?.clone()];
        let what = replacement(old, new).or_else(|| swap(old, new)).or_else(|| insertion(old, new))?;
        Some(format!("it {what} in {} of {path}", quoted(&key.1)))
    })
}

/// The pairs that differ, if the two are alike token for token.
fn differences<'a>(old: &'a [Token], new: &'a [Token]) -> Option<Vec<(&'a Token, &'a Token)>> {
    let is_alike = old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old.class == new.class);
    is_alike.then(|| old.iter().zip(new).filter(|(old, new)| old.text != new.text).collect())
}

/// An operator or a value stands where another one did.
fn replacement(old: &[Token], new: &[Token]) -> Option<String> {
    let mut replaced = differences(old, new)?;
    replaced.retain(|(old, _)| matches!(old.class, Class::Operator | Class::Number | Class::Truth));
    let mut gone: Vec<&String> = replaced.iter().map(|(old, _)| &old.text).collect();
    let mut come: Vec<&String> = replaced.iter().map(|(_, new)| &new.text).collect();
    gone.sort();
    come.sort();
    // Code of one shape that only changed places has the same ones still.
    let (old, new) = replaced.first().filter(|_| gone != come)?;
    Some(format!("replaces {} with {}", quoted(&old.text), quoted(&new.text)))
}

/// Describes a swap: one place uses another of the function's own names, and nothing else differs but its partner.
fn swap(old: &[Token], new: &[Token]) -> Option<String> {
    let differences = differences(old, new).filter(|pairs| pairs.len() <= 2)?;
    let has = |tokens: &[Token], name: &Token| tokens.iter().any(|token| token.is(&name.text));
    let (was, is) =
        differences.into_iter().find(|(was, is)| was.class == Class::Word && has(new, was) && has(old, is))?;
    Some(format!("uses {} where it used {}", quoted(&is.text), quoted(&was.text)))
}

/// All the old code is still there, with a call or a computation put into it.
fn insertion(old: &[Token], new: &[Token]) -> Option<String> {
    let texts = |tokens: &[Token]| tokens.iter().map(|token| token.text.clone()).collect::<Vec<_>>();
    let work = |tokens: &[Token]| {
        let calls =
            tokens.windows(2).filter(|pair| pair[0].class == Class::Word && pair[1].is("(") && !pair[0].is("return"));
        // Some of these tokens also stand in the types that a refactoring may add.
        let is_computation =
            |token: &&Token| token.class == Class::Operator && !["<", ">", ">>", "*"].contains(&token.text.as_str());
        calls.count() + tokens.iter().filter(is_computation).count()
    };
    (work(new) > work(old) && only_grew(&texts(old), &texts(new))).then(|| "only adds to what is done".to_owned())
}

/// A number, or a word in a string, that none of the changed files had.
fn new_value(edits: &[Edit<'_>]) -> Option<String> {
    let old = edits.iter().flat_map(|edit| &edit.before.tokens);
    // A string may name what the change renames or exports.
    let names = edits.iter().flat_map(|edit| &edit.after.tokens).filter(|token| token.class == Class::Word);
    let mut known: HashSet<&str> = old.chain(names).flat_map(|token| words(&token.text)).collect();
    // `0` and `1` start a count or index a list, and `f` marks a string that is formatted.
    known.extend(["0", "1", "f"]);
    edits.iter().find_map(|edit| {
        let mut values = edit.after.tokens.iter().filter(|token| matches!(token.class, Class::Number | Class::Text));
        let value = values.find(|token| words(&token.text).any(|word| !known.contains(word)))?;
        Some(format!("it brings the new value {} into {}", quoted(&value.text), edit.path))
    })
}

/// More conditions and errors than before, over all the changed files, since code may move between them.
fn new_branch(edits: &[Edit<'_>]) -> Option<String> {
    let count = |file: &File, wanted: &[&str]| {
        // Go checks an error after each call, and so after each function that is extracted.
        let is_wanted = |pair: &&[Token]| wanted.iter().any(|word| pair[0].is(word)) && !pair[1].is("err");
        file.tokens.windows(2).filter(is_wanted).count()
    };
    let before = |wanted| edits.iter().map(|edit| count(&edit.before, wanted)).sum::<usize>();
    let after = |wanted| edits.iter().map(|edit| count(&edit.after, wanted)).sum::<usize>();
    let gained = after(BRANCHES).saturating_sub(before(BRANCHES));
    let traded = before(ALTERNATIVES).saturating_sub(after(ALTERNATIVES));
    let edit = edits.iter().find(|edit| count(&edit.after, BRANCHES) > count(&edit.before, BRANCHES))?;
    (gained > traded).then(|| format!("it adds a condition or an error to {}", edit.path))
}
