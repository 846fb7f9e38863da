//! Parses a file and walks its tree once, without recursion, since a tree may be of any depth.

use std::ops::ControlFlow;

use protocol::text::headline;
use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::found::Found;
use super::roles::{self, Role};
use super::{Facts, Import, Symbol, SymbolKind, doc, imports};
use crate::language::Language;

/// Definitions that are nested deeper, or have longer names, are not recorded.
const MAX_DEPTH: usize = 32;
const MAX_NAME_BYTES: usize = 200;

/// `None` if the parser takes far more steps than any real program of that size needs.
pub fn read(language: Language, text: &str) -> Option<(Facts, Vec<Import>)> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    // The parser reports after every hundred steps.
    let mut reports = 0;
    let mut watch = |_: &ParseState| {
        reports += 1;
        if reports > 1000 + text.len() / 10 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    let tree = parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or(&[]), None, Some(options))?;
    let mut walk = Walk {
        language,
        text,
        found: Found::default(),
        scopes: Vec::new(),
        ahead: Vec::new(),
        path_end: 0,
        types_end: 0,
    };
    let roles = roles::table(language);
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let role = roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::Other);
        if role != Role::Other {
            walk.visit(node, role);
        }
        let is_leaf = match role {
            Role::Name | Role::Opaque => true,
            Role::Text => !walk.slice(node).contains('{'),
            _ => false,
        };
        if !is_leaf && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Some(walk.found.finish());
            }
        }
    }
}

/// A definition that the walk is inside of.
#[derive(Clone)]
struct Scope {
    end: usize,
    qualified: String,
    kind: SymbolKind,
    /// The symbol to which branches count.
    function: Option<usize>,
}

struct Walk<'a> {
    language: Language,
    text: &'a str,
    found: Found<'a>,
    scopes: Vec<Scope>,
    /// Where the names start that were defined and that the walk has yet to pass.
    ahead: Vec<usize>,
    /// The end of the last Rust path, whose parts are no paths of their own.
    path_end: usize,
    /// The end of the last block that only a type checker enters.
    types_end: usize,
}

impl<'a> Walk<'a> {
    fn slice(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node<'_>, role: Role) {
        let start = node.start_byte();
        while self.scopes.pop_if(|scope| scope.end <= start).is_some() {}
        match role {
            Role::Name => {
                self.ahead.retain(|name| *name >= start);
                if !self.ahead.contains(&start) {
                    self.found.uses(self.slice(node)).lines.push(line(node));
                }
            }
            Role::Branch => {
                self.types_end = imports::end_for_types(node, self.text).unwrap_or(self.types_end);
                if let Some(function) = self.scopes.last().and_then(|scope| scope.function) {
                    self.found.facts.symbols[function].branches += 1;
                }
            }
            Role::Call => self.call(node),
            Role::Import => {
                self.path_end = node.end_byte();
                let named = imports::named_by(node, self.language, self.text);
                let known = self.found.imports.len();
                for name in named {
                    self.import(name);
                }
                if start < self.types_end || imports::is_for_types(node) {
                    self.found.facts.for_types.extend(self.found.imports.drain(known..));
                }
            }
            Role::Path if start >= self.path_end => {
                self.path_end = node.end_byte();
                if self.slice(node).starts_with(char::is_lowercase) {
                    self.import(self.slice(node).to_owned());
                }
            }
            Role::Attribute => self.found.facts.has_tests |= crate::language::marks_test(self.slice(node)),
            Role::Defines(kind) => self.define(node, kind),
            Role::Extends => {
                let name = node.child_by_field_name("type").and_then(last_name).map_or("", |name| self.slice(name));
                self.enter(node, self.qualify(name), SymbolKind::Type, None);
            }
            Role::Closure => {
                let outer = self.scopes.last().map(|scope| (scope.qualified.clone(), scope.function));
                let (qualified, function) = outer.unwrap_or_default();
                self.enter(node, qualified, SymbolKind::Function, function);
            }
            Role::Path | Role::Other | Role::Text | Role::Opaque => {}
        }
    }

    fn import(&mut self, mut import: Import) {
        // Within `mod tests { … }`, `super` is the file itself.
        for _ in self.scopes.iter().filter(|scope| scope.kind == SymbolKind::Module) {
            if import.starts_with("super::") {
                import.drain(.."super::".len());
            }
        }
        self.found
            .imports
            .extend(Some(import).filter(|import| !import.is_empty() && import.len() <= 2 * MAX_NAME_BYTES));
    }

    fn call(&mut self, node: Node<'_>) {
        let callee = match self.language {
            Language::Java => node.child_by_field_name("name").or_else(|| node.child_by_field_name("type")),
            _ => node.named_child(0),
        };
        let Some(callee) = callee else { return };
        if matches!(self.slice(callee), "require" | "import")
            && let Some(argument) = node.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0))
            && argument.kind() == "string"
        {
            self.import(imports::unquoted(self.slice(argument)));
        } else if let Some(name) = last_name(callee) {
            self.found.uses(self.slice(name)).calls.push(line(name));
        }
    }

    fn define(&mut self, node: Node<'_>, kind: SymbolKind) {
        let Some((name_node, mut kind)) = self.definition(node, kind) else { return };
        let name = self.slice(name_node);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || self.scopes.len() >= MAX_DEPTH {
            return;
        }
        let owner = self.owner(node, name_node);
        let in_type =
            self.scopes.last().is_some_and(|scope| !scope.kind.is_callable() && scope.kind != SymbolKind::Module);
        if kind == SymbolKind::Function && (in_type || owner.is_some()) {
            kind = SymbolKind::Method;
        }
        let qualified = self.qualify(&owner.map_or_else(|| name.to_owned(), |owner| format!("{owner}.{name}")));
        let from = name_node.start_byte().saturating_sub(name_node.start_position().column);
        let end = node.end_position();
        self.ahead.push(name_node.start_byte());
        self.found.facts.symbols.push(Symbol {
            path: String::new(),
            name: name.to_owned(),
            qualified: qualified.clone(),
            kind,
            first_line: line(name_node),
            last_line: (end.row + usize::from(end.column > 0)).max(line(name_node)),
            signature: headline(self.text.get(from..).unwrap_or_default(), doc::MAX_CHARACTERS),
            doc: self.doc(node),
            branches: 0,
        });
        let function = kind.is_callable().then(|| self.found.facts.symbols.len() - 1);
        self.enter(node, qualified, kind, function);
    }

    /// The name and the kind of what the node defines, unless it only refers to something or is local.
    fn definition<'t>(&mut self, node: Node<'t>, kind: SymbolKind) -> Option<(Node<'t>, SymbolKind)> {
        let field = |name| node.child_by_field_name(name);
        let is_local = self.scopes.last().is_some_and(|scope| scope.kind.is_callable());
        if kind == SymbolKind::Variable && is_local && self.language == Language::Python {
            return None;
        }
        let declarators = std::iter::successors(Some(node), |node| match node.kind() {
            "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
            _ => node.child_by_field_name("declarator"),
        });
        let named = ["name", "left", "key", "property"].into_iter().find_map(field);
        let named = named.or_else(|| declarators.skip(1).last())?;
        let name = last_name(named)?;
        let value = field("value").or_else(|| field("right")).or_else(|| field("type")).map_or("", |node| node.kind());
        let kind = match (node.kind(), value) {
            ("mod_item", _) if field("body").is_none() => {
                let inline = self.qualify(self.slice(name)).replace('.', "::");
                self.import(format!("self::{inline}"));
                return None;
            }
            (specifier, _) if specifier.ends_with("_specifier") => field("body").map(|_| kind)?,
            (_, "arrow_function" | "function_expression" | "generator_function") => SymbolKind::Function,
            (_, "class") => SymbolKind::Class,
            ("type_spec", "struct_type") => SymbolKind::Struct,
            ("type_spec", "interface_type") => SymbolKind::Interface,
            ("assignment_expression" | "pair", _) => return None,
            _ if kind == SymbolKind::Variable && (is_local || name != named) => return None,
            _ if kind == SymbolKind::Variable && field("value").is_some_and(|value| self.is_require(value)) => {
                return None;
            }
            _ => kind,
        };
        Some((name, kind))
    }

    fn is_require(&self, value: Node<'_>) -> bool {
        self.slice(value).starts_with("require(")
    }

    /// The type of a method that is defined outside it: Go's receiver, or C++'s `Type::method`.
    fn owner(&self, node: Node<'_>, name: Node<'_>) -> Option<&'a str> {
        let owner = match self.language {
            Language::Go => node.child_by_field_name("receiver")?.named_child(0)?.child_by_field_name("type")?,
            Language::Cpp => name.parent()?.child_by_field_name("scope")?,
            _ => return None,
        };
        protocol::text::words(self.slice(owner)).next()
    }

    fn doc(&self, node: Node<'_>) -> Option<String> {
        if self.language != Language::Python {
            return doc::above(self.text, node.start_byte());
        }
        let statement = node.child_by_field_name("body")?.named_child(0)?;
        let value = statement.child(0).filter(|_| statement.kind() == "expression_statement").unwrap_or(statement);
        doc::docstring(self.slice(Some(value).filter(|node| node.kind() == "string")?))
    }

    fn qualify(&self, name: &str) -> String {
        match self.scopes.last().filter(|scope| !scope.qualified.is_empty()) {
            Some(scope) => format!("{}.{name}", scope.qualified),
            None => name.to_owned(),
        }
    }

    fn enter(&mut self, node: Node<'_>, qualified: String, kind: SymbolKind, function: Option<usize>) {
        if self.scopes.len() < MAX_DEPTH {
            self.scopes.push(Scope { end: node.end_byte(), qualified, kind, function });
        }
    }
}

fn line(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

/// The `c` of `a.b.c`, `a::b::c` and `c<T>`.
fn last_name(node: Node<'_>) -> Option<Node<'_>> {
    let is_name = |node: &Node<'_>| {
        matches!(node.kind(), "destructor_name" | "operator_name")
            || (node.child_count() == 0 && node.kind().ends_with("identifier"))
    };
    let mut inwards = std::iter::successors(Some(node), |node| match node.kind() {
        "attribute" => node.child_by_field_name("attribute"),
        "generic_type" | "generic_function" => node.named_child(0),
        _ => ["name", "property", "field", "type"].iter().find_map(|field| node.child_by_field_name(field)),
    });
    inwards.find(is_name)
}
