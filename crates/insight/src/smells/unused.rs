//! Definitions whose name stands nowhere else: not in code, strings, settings or documents.

use std::collections::HashMap;

use index::Index;
use protocol::text::words;
use syntax::{Symbol, SymbolKind};

use super::{Smell, SmellKind};
use crate::modules::own_code;

pub(super) fn find(index: &Index) -> Vec<Smell> {
    let symbols: Vec<Symbol> =
        own_code(index).flat_map(|file| index.outline(&file.path)).filter(must_be_named).collect();
    let mut mentions: HashMap<&str, usize> = symbols.iter().map(|symbol| (symbol.name.as_str(), 0)).collect();
    for text in index.files().iter().filter_map(|file| index.text(&file.path)) {
        words(&text).filter_map(|word| mentions.get_mut(word).map(|count| *count += 1)).for_each(drop);
    }
    let unused = symbols.iter().filter(|symbol| mentions[symbol.name.as_str()] == 1 && !is_decorated(index, symbol));
    let smell = |symbol: &Symbol| {
        let place = format!("{} `{}` ({}:{})", symbol.kind.name(), symbol.qualified, symbol.path, symbol.first_line);
        let suggestion = format!("Remove the unused {place}, unless code outside this repository uses it.");
        Smell {
            kind: SmellKind::Unused,
            path: symbol.path.clone(),
            line: symbol.first_line,
            size: symbol.last_line - symbol.first_line + 1,
            suggestion,
        }
    };
    unused.map(smell).collect()
}

/// A method may be called through an interface, and some functions by the language itself.
fn must_be_named(symbol: &Symbol) -> bool {
    let is_kind = match symbol.kind {
        SymbolKind::Function | SymbolKind::Class | SymbolKind::Struct | SymbolKind::Enum => {
            symbol.qualified == symbol.name
        }
        SymbolKind::Method => symbol.name.starts_with('_') || symbol.signature.contains("private "),
        _ => false,
    };
    is_kind
        && !symbol.name.starts_with("__")
        && !["main", "init"].contains(&&*symbol.name)
        && !symbol.signature.contains("export default")
}

/// A decorator or an attribute may register the definition, as a route or a test.
fn is_decorated(index: &Index, symbol: &Symbol) -> bool {
    let text = index.text(&symbol.path).unwrap_or_default();
    let above: Vec<&str> = text.lines().take(symbol.first_line - 1).collect();
    let mut head = above.iter().rev().map(|line| line.trim()).take_while(|line| !line.is_empty()).take(8);
    head.any(|line| line.starts_with('@') || (line.starts_with("#[") && !line.starts_with("#[derive")))
}
