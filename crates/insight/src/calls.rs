//! Ties names to definitions as far as imports can tell. Types are not known, so what is ambiguous is left out.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use index::{Index, Reference, file_name, folder};
use protocol::text::words;
use syntax::{Language, Symbol};

/// The files whose names a file can use: itself, its package, what it imports, and what those pass on.
fn visible(index: &Index, path: &str) -> impl Fn(&str) -> bool + use<> {
    let direct = index.imports(path);
    let passed_on: Vec<String> =
        direct.iter().filter(|import| is_folder_module(import)).flat_map(|import| index.imports(import)).collect();
    let files: BTreeSet<String> = direct.into_iter().chain(passed_on).chain([path.to_owned()]).collect();
    let sees_package = matches!(Language::of(path), Some(Language::Go | Language::Java | Language::C | Language::Cpp));
    let whole = files.iter().filter(|file| Language::of(file) == Some(Language::Go) || (sees_package && *file == path));
    let packages: BTreeSet<String> = whole.map(|file| folder(file).to_owned()).collect();
    move |other| files.contains(other) || packages.contains(folder(other))
}

/// Whether the file stands for its folder, as `__init__.py` does.
pub(crate) fn is_folder_module(path: &str) -> bool {
    ["__init__.", "index.", "mod.", "lib."].iter().any(|front| file_name(path).starts_with(front))
}

/// The project's own definitions that those lines call, by the line of their first calls.
pub(crate) fn callees(index: &Index, path: &str, lines: &RangeInclusive<usize>) -> Vec<Symbol> {
    let is_visible = visible(index, path);
    let mut seen = BTreeSet::new();
    let calls =
        index.calls(path).into_iter().filter(|call| lines.contains(&call.line) && seen.insert(call.callee.clone()));
    let text = index.text(path).unwrap_or_default();
    let only = |call: index::Call| {
        let receiver = receiver(text.lines().nth(call.line - 1).unwrap_or_default(), &call.callee);
        let (mut own, others): (Vec<_>, Vec<_>) = index
            .definitions(&call.callee)
            .into_iter()
            .filter(|symbol| is_visible(&symbol.path) && can_be_meant(symbol, receiver, &text))
            .partition(|symbol| symbol.path == path);
        let owner = call.within.as_ref().and_then(|within| within.rsplit_once('.'));
        let sibling = owner.map(|(owner, _)| format!("{owner}.{}", call.callee));
        if own.iter().any(|symbol| Some(&symbol.qualified) == sibling.as_ref()) {
            own.retain(|symbol| Some(&symbol.qualified) == sibling.as_ref());
        }
        <[Symbol; 1]>::try_from(if own.is_empty() { others } else { own }).ok().map(|[symbol]| symbol)
    };
    calls.filter_map(only).filter(|symbol| symbol.path != path || !lines.contains(&symbol.first_line)).collect()
}

/// The text before the dot or the colons of that call. It is empty after an expression.
fn receiver<'a>(line: &'a str, callee: &str) -> Option<&'a str> {
    let before = &line[..line.find(&format!("{callee}("))?];
    let before = [".", "::", "->"].iter().find_map(|mark| before.strip_suffix(mark))?;
    before.rsplit(|character: char| !character.is_alphanumeric() && character != '_').next()
}

/// `unicodedata.normalize` is not the project's `normalize`, nor a dictionary's `get` that of a class which the caller's
/// file never names.
fn can_be_meant(symbol: &Symbol, receiver: Option<&str>, callers_file: &str) -> bool {
    match (symbol.qualified.rsplit('.').nth(1), receiver) {
        (_, None) | (None, Some("crate" | "super")) | (Some(_), Some("self" | "this" | "cls" | "Self")) => true,
        (None, Some(module)) => symbol.path.split(['/', '.']).any(|part| part == module),
        (Some(owner), Some(_)) => words(callers_file).any(|word| word == owner),
    }
}

/// Where others have the same name, only the uses in files that can see this one count.
pub(crate) fn uses(index: &Index, symbol: &Symbol) -> Vec<Reference> {
    let is_unique = index.definitions(&symbol.name).len() == 1;
    let mut references = index.references(&symbol.name);
    references.retain(|reference| {
        reference.path != symbol.path || !(symbol.first_line..=symbol.last_line).contains(&reference.line)
    });
    references.dedup_by(|a, b| (&a.path, &a.within) == (&b.path, &b.within));
    references.retain(|reference| is_unique || visible(index, &reference.path)(&symbol.path));
    // An import says less than a use does.
    references.sort_by_key(|reference| reference.within.is_none());
    references
}
