//! A parsed file, and the questions that can be asked of its syntax tree.

mod functions;
mod inline_tests;
mod members;
mod statements;

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use tree_sitter::{Node, Parser, Tree, TreeCursor};

pub use self::functions::Function;
pub use self::members::{Member, Signature};
pub use self::statements::{Body, Extent, InsertionPoint};
use crate::facts::{self, Symbol};
use crate::language::Language;

/// Larger files are generated or data, and are treated as plain text.
const MAX_BYTES: usize = 2 << 20;

pub struct Source {
    language: Language,
    text: String,
    tree: Tree,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    /// Counts from 1.
    pub line: usize,
    pub text: String,
}

/// A token of code, or the end of a block that has no closing token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece<'a> {
    pub text: &'a str,
    /// The lines are counted from 1.
    pub lines: RangeInclusive<usize>,
}

impl Source {
    /// `None` for a file in no known language, or of over 2 MiB.
    pub fn parse(path: &str, text: impl Into<String>) -> Option<Self> {
        let language = Language::of(path)?;
        let text = text.into();
        if text.len() > MAX_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        let tree = parser.parse(&text, None)?;
        Some(Self { language, text, tree })
    }

    pub fn language(&self) -> Language {
        self.language
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// An error that this file has and `before` had not. Grammars lag behind their languages, so old ones are excused.
    pub fn new_error(&self, before: Option<&Self>) -> Option<SyntaxError> {
        let old = before.map(Self::errors).unwrap_or_default();
        let new = self.errors();
        if new.len() <= old.len() {
            return None;
        }
        new.iter().find(|error| old.iter().all(|known| known.text != error.text)).or(new.last()).cloned()
    }

    fn errors(&self) -> Vec<SyntaxError> {
        let mut rows = Vec::new();
        self.walk(0..self.text.len(), |node| {
            let empty_block = self.language == Language::Python && node.kind() == "block" && node.child_count() == 0;
            if node.is_error() || node.is_missing() || empty_block {
                rows.push(node.start_position().row);
            }
            !node.is_error()
        });
        rows.dedup();
        let lines: Vec<&str> = self.text.lines().collect();
        let text = |row: usize| lines.get(row).copied().unwrap_or_default().trim().to_owned();
        rows.into_iter().map(|row| SyntaxError { line: row + 1, text: text(row) }).collect()
    }

    /// The tokens in that range. Comments, layout, commas and the style of quotes do not count.
    pub fn tokens(&self, range: Range<usize>) -> Vec<&str> {
        let mut tokens = Vec::new();
        self.walk(range, |node| {
            let kind = node.kind();
            let text = self.slice(node);
            if is_string(kind) {
                tokens.push(trim_all_quotes(text));
            } else if node.child_count() == 0 && !kind.contains("comment") && !matches!(text, "" | "," | ";") {
                tokens.push(text);
            }
            !is_string(kind) && !kind.contains("comment")
        });
        tokens
    }

    /// The file without its comments, docstrings and layout: two files that agree in this do the same.
    pub fn code(&self) -> Vec<&str> {
        self.code_pieces().into_iter().map(|piece| piece.text).collect()
    }

    /// Gives the pieces of [`Self::code`], with the lines that each piece is on.
    pub fn code_pieces(&self) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        let mut open_blocks: Vec<Node<'_>> = Vec::new();
        self.walk(0..self.text.len(), |node| {
            // Only the end of a block shows that a line of Python was indented otherwise.
            while open_blocks.pop_if(|block| block.end_byte() <= node.start_byte()).is_some() {
                end_block(&mut pieces);
            }
            let kind = node.kind();
            let text = self.slice(node);
            let lines = node.start_position().row + 1..=node.end_position().row + 1;
            if kind.contains("comment") {
                if is_directive(text) {
                    pieces.push(Piece { text, lines });
                }
                return false;
            }
            if kind == "expression_statement" && self.is_docstring(node) {
                return false;
            }
            if self.language == Language::Python && kind == "block" {
                open_blocks.push(node);
            }
            if is_string(kind) {
                // The empty piece tells the string "a" from the name a.
                pieces.push(Piece { text: "", lines: lines.clone() });
                pieces.push(Piece { text: without_outer_quotes(text), lines });
                return false;
            }
            if node.child_count() == 0 && !text.trim().is_empty() && !self.is_optional(node) {
                pieces.push(Piece { text, lines });
            }
            true
        });
        for _ in open_blocks {
            end_block(&mut pieces);
        }
        pieces
    }

    /// Whether a formatter may add or drop this token: a comma before a closing bracket, or JavaScript's semicolon.
    fn is_optional(&self, token: Node<'_>) -> bool {
        let rest = self.text.get(token.end_byte()..).unwrap_or_default().trim_start();
        let makes_a_tuple =
            || token.parent().is_some_and(|parent| parent.kind().contains("tuple") && parent.named_child_count() == 1);
        match token.kind() {
            "," => rest.starts_with([')', ']', '}']) && !makes_a_tuple(),
            ";" => self.language.is_script() && token.parent().is_none_or(|parent| parent.kind() != "empty_statement"),
            _ => false,
        }
    }

    /// The statements that bring in names from other files.
    pub fn imports(&self) -> Vec<Range<usize>> {
        self.ranges(|node| match node.kind() {
            "lexical_declaration" | "variable_declaration" => {
                let value = node.named_child(0).and_then(|declarator| declarator.child_by_field_name("value"));
                node.named_child_count() == 1 && value.is_some_and(|value| self.slice(value).starts_with("require("))
            }
            kind => kind.starts_with("import_") || matches!(kind, "use_declaration" | "package_clause"),
        })
    }

    fn ranges(&self, is_wanted: impl Fn(Node<'_>) -> bool) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        self.walk(0..self.text.len(), |node| {
            let is_wanted = is_wanted(node);
            if is_wanted {
                ranges.push(node.byte_range());
            }
            !is_wanted
        });
        ranges
    }

    /// The numbers and strings in that range, without quotes.
    pub fn literals(&self, range: Range<usize>) -> Vec<&str> {
        let mut literals = Vec::new();
        self.walk(range, |node| {
            let kind = node.kind();
            let is_number = matches!(kind, "integer" | "float" | "number" | "int_literal" | "number_literal")
                || kind.ends_with("integer_literal")
                || kind.ends_with("float_literal")
                || kind.ends_with("floating_point_literal");
            if node.is_named() && (is_number || is_string(kind)) {
                literals.push(trim_all_quotes(self.slice(node)));
            }
            !is_string(kind)
        });
        literals
    }

    /// Lists what the file defines, in the order of its text. The symbols have no path.
    pub fn symbols(&self) -> Vec<Symbol> {
        facts::read(self.language, &self.text).map(|(facts, _)| facts.symbols).unwrap_or_default()
    }

    pub fn functions(&self) -> Vec<Function> {
        functions::find(self)
    }

    /// Lists the fields of the file's types and the variants of its enums.
    pub fn members(&self) -> Vec<Member<'_>> {
        members::members(self)
    }

    pub fn signatures(&self) -> Vec<Signature<'_>> {
        members::signatures(self)
    }

    /// Gives this file's code with the inline tests of another version of the file.
    pub fn with_tests_of(&self, other: &Self) -> String {
        inline_tests::with_tests_of(self, other)
    }

    /// Gives the text of the inline tests alone, to tell whether they differ between two versions.
    pub fn inline_tests(&self) -> Vec<&str> {
        self.inline_test_ranges().into_iter().map(|range| &self.text[range]).collect()
    }

    pub fn inline_test_ranges(&self) -> Vec<Range<usize>> {
        inline_tests::ranges(self)
    }

    /// Gives each piece of documentation that has examples, under the name of what it documents.
    pub fn examples(&self) -> Vec<(String, &str)> {
        inline_tests::examples(self)
    }

    /// Finds the statements and declarations that those lines belong to. Lines are counted from 1.
    pub fn extent(&self, lines: &BTreeSet<usize>) -> Extent {
        statements::extent(self, lines)
    }

    /// Gives the first byte at which code can be inserted. In Go that is just after the package's name.
    pub fn start_of_code(&self) -> usize {
        statements::start_of_code(self)
    }

    /// Lists the bodies of the outermost functions that have a name.
    pub fn bodies(&self) -> Vec<Body> {
        statements::bodies(self)
    }

    /// Visits the nodes that overlap the range, parents first, and goes below a node if `visit` says so.
    fn walk<'a>(&'a self, range: Range<usize>, mut visit: impl FnMut(Node<'a>) -> bool) {
        let mut cursor = self.tree.walk();
        loop {
            let node = cursor.node();
            let overlaps = node.start_byte() < range.end && node.end_byte() > range.start;
            let within = node.start_byte() >= range.start && node.end_byte() <= range.end;
            if (overlaps || within) && visit(node) && enter(&mut cursor, range.start) {
                continue;
            }
            if node.start_byte() > range.end {
                return;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }

    fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    fn slice(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The title and the body of a call such as JavaScript's `test.skip("adds", () => {})`.
    fn as_titled_call<'a>(&self, node: Node<'a>, callees: &[&str]) -> Option<(String, Node<'a>)> {
        let callee = node.child_by_field_name("function").filter(|_| node.kind() == "call_expression")?;
        let callee = self.slice(callee).split(['.', '(', '`']).next()?;
        callees.contains(&callee.trim_start_matches(['x', 'f'])).then_some(())?;
        let arguments = node.child_by_field_name("arguments")?;
        let title = arguments.named_child(0).filter(|node| matches!(node.kind(), "string" | "template_string"))?;
        let body = arguments
            .named_children(&mut arguments.walk())
            .find_map(|argument| argument.child_by_field_name("body"))?;
        let title = self.slice(title);
        Some((title.get(1..title.len() - 1)?.replace('\\', ""), body))
    }

    fn is_docstring(&self, statement: Node<'_>) -> bool {
        let value = statement.child(0).filter(|_| statement.kind() == "expression_statement").unwrap_or(statement);
        self.language() == Language::Python && value.kind() == "string"
    }
}

/// Goes to the first child that may reach as far as that byte, without visiting those before it.
fn enter(cursor: &mut TreeCursor<'_>, byte: usize) -> bool {
    if cursor.node().start_byte() >= byte {
        return cursor.goto_first_child();
    }
    cursor.goto_first_child_for_byte(byte - 1).is_some() || cursor.goto_first_child()
}

fn is_string(kind: &str) -> bool {
    kind == "string" || kind == "template_string" || kind.ends_with("string_literal")
}

fn end_block(pieces: &mut Vec<Piece<'_>>) {
    let lines = pieces.last().map_or(1..=1, |last| last.lines.clone());
    pieces.push(Piece { text: "\n", lines });
}

/// Whether a comment is read by the compiler.
fn is_directive(comment: &str) -> bool {
    ["//go:", "// +build", "//export ", "/// <reference"].iter().any(|lead| comment.starts_with(lead))
        || comment.contains("#cgo ")
}

fn without_outer_quotes(text: &str) -> &str {
    let inner = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inner('"').or_else(|| inner('\'')).unwrap_or(text)
}

fn trim_all_quotes(text: &str) -> &str {
    text.trim_matches(['"', '\'', '`'])
}
