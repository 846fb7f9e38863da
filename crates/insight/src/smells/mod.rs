//! The findings of `explore --smells`, each with a refactoring that can be a step of a roadmap.

mod cycles;
mod duplicates;
mod unused;

use std::cmp::Reverse;

use index::Index;
use serde::Serialize;
use syntax::SymbolKind;

use crate::modules::own_code;

const LONGEST: usize = 50;
/// The usual bound on cyclomatic complexity.
const MAX_PATHS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SmellKind {
    LongFunction,
    ComplexFunction,
    Duplicate,
    ImportCycle,
    Unused,
}

#[derive(Debug, Serialize)]
pub struct Smell {
    pub kind: SmellKind,
    pub path: String,
    pub line: usize,
    /// The number of lines, of paths through the function, or of files in a cycle.
    pub size: usize,
    /// The suggestion says what is wrong and what to do, in words that stand alone.
    pub suggestion: String,
}

/// The smells by kind, and the worst of each kind first. Tests, generated and vendored code are left out.
pub fn smells(index: &Index) -> Vec<Smell> {
    let mut smells = [functions(index), duplicates::find(index), cycles::find(index), unused::find(index)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    smells.sort_by_key(|smell| (smell.kind, Reverse(smell.size)));
    smells
}

fn functions(index: &Index) -> Vec<Smell> {
    let symbols = own_code(index).flat_map(|file| index.outline(&file.path));
    let functions = symbols.filter(|symbol| {
        matches!(symbol.kind, SymbolKind::Function | SymbolKind::Method) && !symbol.qualified.starts_with("tests.")
    });
    let smell = |symbol: syntax::Symbol| {
        let lines = symbol.last_line - symbol.first_line + 1;
        let paths = symbol.branches + 1;
        let place = format!("`{}` ({}:{})", symbol.qualified, symbol.path, symbol.first_line);
        let (kind, size, advice) = if paths > MAX_PATHS {
            (
                SmellKind::ComplexFunction,
                paths,
                format!(
                    "Simplify {place}, which has a complexity of {paths} in {lines} lines: return early, and give its branches functions of their own"
                ),
            )
        } else if lines > LONGEST {
            (SmellKind::LongFunction, lines, format!("Split {place}, which is {lines} lines long, into named steps"))
        } else {
            return None;
        };
        Some(Smell {
            kind,
            path: symbol.path,
            line: symbol.first_line,
            size,
            suggestion: format!("{advice}. Keep its behaviour."),
        })
    };
    functions.filter_map(smell).collect()
}
