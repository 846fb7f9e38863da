//! Parses one source file or one shell script with tree-sitter, and answers questions about it. It does no I/O.

pub mod facts;
mod language;
pub mod shell;
mod source;

pub use facts::{Symbol, SymbolKind};
pub use language::Language;
pub use source::{Body, Extent, Function, InsertionPoint, Member, Piece, Signature, Source, SyntaxError};
