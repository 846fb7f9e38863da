//! Finds in one walk over a file's syntax tree its symbols, the names that it uses, and its imports.

mod doc;
mod found;
mod imports;
mod roles;
mod walk;

use serde::{Deserialize, Serialize};

pub use self::walk::read;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SymbolKind {
    Function,
    Method,
    Class,
    Struct,
    Enum,
    /// An interface, or a Rust trait.
    Interface,
    Type,
    Module,
    Macro,
    /// A constant or a variable of a module, or a Python class attribute.
    Variable,
}

impl SymbolKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Method => "method",
            Self::Class => "class",
            Self::Struct => "struct",
            Self::Enum => "enum",
            Self::Interface => "interface",
            Self::Type => "type",
            Self::Module => "module",
            Self::Macro => "macro",
            Self::Variable => "variable",
        }
    }

    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }
}

/// Lines count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub path: String,
    pub name: String,
    /// The name with the classes and functions around it, joined by dots in every language: `Cart.total`.
    pub qualified: String,
    pub kind: SymbolKind,
    /// The line of its name. Decorators and documentation stand above it.
    pub first_line: usize,
    pub last_line: usize,
    /// The text of its first line.
    pub signature: String,
    /// The first line of its documentation.
    pub doc: Option<String>,
    /// A function's conditions, loops, cases, handlers and short-circuit operators: its cyclomatic complexity less one.
    pub branches: usize,
}

/// The facts depend on nothing but the file's text and language, so the symbols have no path yet.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    /// The symbols are in the order of the text, so a symbol comes before those inside it.
    pub symbols: Vec<Symbol>,
    pub uses: Vec<Use>,
    pub has_tests: bool,
    /// The imports that only a type checker follows.
    pub for_types: Vec<Import>,
}

/// A name, and where it stands other than in its own definition.
#[derive(Serialize, Deserialize)]
pub struct Use {
    pub name: String,
    pub lines: Vec<usize>,
    /// The lines on which the name is called.
    pub calls: Vec<usize>,
}

/// What is imported, as it is written. Rust's `mod x;` is `self::x`, and Python's `from a import b` is `a.b`.
pub type Import = String;

impl Facts {
    /// The innermost symbol that spans the line.
    pub fn around(&self, line: usize) -> Option<&Symbol> {
        let started = self.symbols.partition_point(|symbol| symbol.first_line <= line);
        self.symbols[..started].iter().rfind(|symbol| line <= symbol.last_line)
    }
}
