//! Finds the places in a file where code can be put so that it runs just when a statement or a function does.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};

use tree_sitter::Node;

use super::Source;
use crate::language::Language;

const BLOCKS: &[&str] = &["block", "statement_block", "compound_statement", "constructor_body", "statement_list"];
/// The statements of these follow a label, with no braces around them.
const CASES: &[&str] = &["switch_case", "switch_default", "case_statement", "switch_block_statement_group"];
const BRANCHES: &[&str] = &[
    "if_statement",
    "else_clause",
    "while_statement",
    "for_statement",
    "for_in_statement",
    "enhanced_for_statement",
    "for_range_loop",
];
const FUNCTIONS: &[&str] = &[
    "function_definition",
    "function_item",
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "generator_function",
    "arrow_function",
    "method_declaration",
    "method_definition",
    "constructor_declaration",
    "func_literal",
    "closure_expression",
];

/// Where code can be put to run first.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum InsertionPoint {
    /// A statement of a block starts at that byte.
    Statement(usize),
    /// One of C's declarations starts at that byte. An old standard allows only other declarations before it.
    Declaration(usize),
    /// A branch or a match arm that needs braces to hold a second statement.
    Branch(Range<usize>),
    /// The expression that is the whole body of an arrow function, or the condition of an `elif`.
    Expression(Range<usize>),
}

/// What some lines of a file are part of.
#[derive(Debug, Default)]
pub struct Extent {
    /// The innermost statements around their tokens.
    pub points: Vec<InsertionPoint>,
    /// The first of those lines in each of the statements, in the order of `points`.
    pub first_lines: Vec<usize>,
    /// Whether a token is outside all statements and imports, as a constant or a class's field is.
    pub has_declarations: bool,
    /// The `cfg` attributes of the Rust items and statements around their tokens.
    pub conditions: BTreeSet<String>,
}

/// A function that has a name, or a JavaScript test under its title.
#[derive(Debug, Clone)]
pub struct Body {
    pub name: String,
    /// The lines are counted from 1.
    pub lines: RangeInclusive<usize>,
    pub range: Range<usize>,
    /// The point before the function's first statement.
    pub entry: InsertionPoint,
    /// The types that it returns, as they are written. Go's named results are left out, as `return` needs no values then.
    pub returns: Vec<String>,
}

/// The facts that a node hands down to the nodes below it.
#[derive(Clone, Default)]
struct Context<'a> {
    node: Option<Node<'a>>,
    point: Option<InsertionPoint>,
    /// Whether the node is in an import, or in one of TypeScript's types.
    only_names: bool,
    /// Nothing can be put into a function that the compiler evaluates.
    is_constant: bool,
    conditions: Vec<&'a str>,
}

pub(super) fn extent(source: &Source, lines: &BTreeSet<usize>) -> Extent {
    let mut extent = Extent::default();
    let mut above: Vec<Context<'_>> = Vec::new();
    let mut places = HashMap::new();
    let imports = source.imports();
    source.walk(0..source.text().len(), |node| {
        let own_lines = node.start_position().row + 1..=node.end_position().row + 1;
        if lines.range(own_lines).next().is_none() || node.kind().contains("comment") {
            return false;
        }
        while above.last().and_then(|context| context.node).is_some_and(|outer| outer.end_byte() <= node.start_byte()) {
            above.pop();
        }
        let mut context = context_of(source, node, above.last().cloned().unwrap_or_default());
        context.only_names |= imports.contains(&node.byte_range())
            || matches!(node.kind(), "type_alias_declaration" | "ambient_declaration")
            || (node.kind() == "interface_declaration" && source.language().is_script());
        if node.child_count() > 0 {
            above.push(context);
            return true;
        }
        if !matches!(
            source.slice(node).trim(),
            "" | "{" | "}" | "(" | ")" | "[" | "]" | ";" | "," | ":" | "else" | "elif"
        ) {
            extent.conditions.extend(context.conditions.iter().map(|condition| (*condition).to_owned()));
            match context.point {
                Some(point) => {
                    let line = node.start_position().row + 1;
                    let byte = node.start_byte();
                    let index = *places.entry(point.clone()).or_insert(extent.points.len());
                    if index == extent.points.len() {
                        extent.points.push(point);
                        extent.first_lines.push(line);
                    } else if point == InsertionPoint::Statement(byte) {
                        // A function's header shares the point of its first statement, whose line is the one to name.
                        extent.first_lines[index] = line;
                    }
                }
                None => extent.has_declarations |= !context.only_names && node.kind() != "export",
            }
        }
        false
    });
    extent
}

fn context_of<'a>(source: &'a Source, node: Node<'a>, mut context: Context<'a>) -> Context<'a> {
    let parent = context.node.replace(node);
    if source.language() == Language::Rust {
        context.conditions.extend(conditions_of(source, node));
    }
    if is_constant(source, node) {
        context.is_constant = true;
        context.point = None;
    }
    if !context.is_constant {
        // A function's header runs, for this purpose, when its body does.
        let function = node.child_by_field_name("definition").unwrap_or(node);
        let own = entry(source, function).or_else(|| point_of(source, node, parent?));
        context.point = own.or(context.point);
    }
    context
}

fn conditions_of<'a>(source: &'a Source, node: Node<'a>) -> impl Iterator<Item = &'a str> {
    let before = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    let attributes =
        before.take_while(|sibling| sibling.kind() == "attribute_item" || sibling.kind().contains("comment"));
    let holds_items = matches!(node.kind(), "source_file" | "declaration_list");
    let inner = std::iter::successors(node.named_child(0).filter(|_| holds_items), Node::next_named_sibling);
    let inner = inner.take_while(|child| child.kind() == "inner_attribute_item" || child.kind().contains("comment"));
    let texts = attributes.chain(inner).map(|attribute| source.slice(attribute));
    texts.filter(|text| text.starts_with("#[cfg(") || text.starts_with("#![cfg("))
}

fn is_constant(source: &Source, node: Node<'_>) -> bool {
    if matches!(node.kind(), "const_item" | "static_item" | "const_block") {
        return true;
    }
    let body = node.child_by_field_name("body").filter(|_| FUNCTIONS.contains(&node.kind()));
    let header = body.and_then(|body| source.text().get(node.start_byte()..body.start_byte())).unwrap_or_default();
    let mut modifiers = header.split('(').next().unwrap_or_default().split_whitespace();
    match source.language() {
        Language::Rust => header.split("fn ").next().is_some_and(|lead| lead.contains("const ") && lead != header),
        Language::Cpp => modifiers.any(|word| matches!(word, "constexpr" | "consteval")),
        _ => false,
    }
}

/// Gives the insertion point of a node that is a statement of its own.
fn point_of(source: &Source, node: Node<'_>, parent: Node<'_>) -> Option<InsertionPoint> {
    let kind = node.kind();
    let is_field = |name: &str| parent.child_by_field_name(name) == Some(node);
    let is_statement = kind.ends_with("statement") || kind.ends_with("declaration");
    if !node.is_named() || BLOCKS.contains(&kind) {
        return None;
    }
    if BLOCKS.contains(&parent.kind()) {
        let is_class_body = parent.parent().is_some_and(|owner| owner.kind() == "class_definition");
        let is_label = CASES.contains(&kind) || matches!(kind, "case_clause" | "label" | "inner_attribute_item");
        return (!is_class_body && !is_label && !kind.starts_with("preproc")).then(|| before(source, node));
    }
    if parent.kind() == "elif_clause" && is_field("condition") {
        return Some(InsertionPoint::Expression(node.byte_range()));
    }
    if kind == "match_arm" {
        return Some(InsertionPoint::Branch(node.child_by_field_name("value")?.byte_range()));
    }
    if CASES.contains(&parent.kind()) && is_statement {
        return Some(InsertionPoint::Statement(node.start_byte()));
    }
    let is_branch = BRANCHES.contains(&parent.kind())
        && (is_field("consequence") || is_field("body") || is_field("alternative") || parent.kind() == "else_clause")
        && (is_statement || kind == "if_expression")
        && source.language() != Language::Python;
    is_branch.then(|| InsertionPoint::Branch(node.byte_range()))
}

fn before(source: &Source, statement: Node<'_>) -> InsertionPoint {
    let text = source.slice(statement);
    // A constructor must call another one first.
    let is_first_call = statement.kind() == "explicit_constructor_invocation"
        || (source.language() != Language::Python && text.starts_with("super(") && text.ends_with(';'));
    if is_first_call {
        return InsertionPoint::Statement(statement.end_byte());
    }
    if statement.kind() == "declaration" {
        return InsertionPoint::Declaration(statement.start_byte());
    }
    let earlier = std::iter::successors(statement.prev_named_sibling(), Node::prev_named_sibling);
    let first = earlier.take_while(|sibling| sibling.kind() == "attribute_item").last().unwrap_or(statement);
    InsertionPoint::Statement(first.start_byte())
}

/// Where a function starts to run. `None` for any other node.
fn entry(source: &Source, function: Node<'_>) -> Option<InsertionPoint> {
    let body = function.child_by_field_name("body").filter(|_| FUNCTIONS.contains(&function.kind()))?;
    if !BLOCKS.contains(&body.kind()) {
        return match function.kind() {
            "arrow_function" => Some(InsertionPoint::Expression(body.byte_range())),
            "closure_expression" => Some(InsertionPoint::Branch(body.byte_range())),
            _ => None,
        };
    }
    let first = first_statement(source, body);
    match source.language() {
        Language::Python => first.map(|first| InsertionPoint::Statement(first.start_byte())),
        Language::C | Language::Cpp => Some(InsertionPoint::Declaration(body.start_byte() + 1)),
        _ => Some(first.map_or(InsertionPoint::Statement(body.end_byte() - 1), |first| before(source, first))),
    }
}

/// The first that is no comment, docstring or directive, as those must stay in front.
fn first_statement<'a>(source: &Source, block: Node<'a>) -> Option<Node<'a>> {
    let stays_in_front = |node: &Node<'_>| {
        let is_string =
            node.kind() == "expression_statement" && node.child(0).is_some_and(|child| child.kind() == "string");
        is_string
            || source.is_docstring(*node)
            || node.kind().contains("comment")
            || matches!(node.kind(), "future_import_statement" | "hash_bang_line" | "inner_attribute_item")
    };
    block.named_children(&mut block.walk()).find(|node| !stays_in_front(node))
}

pub(super) fn start_of_code(source: &Source) -> usize {
    match first_statement(source, source.root()) {
        Some(first) if first.kind() == "package_clause" => first.end_byte(),
        Some(first) => first.start_byte(),
        None => source.text().len(),
    }
}

pub(super) fn bodies(source: &Source) -> Vec<Body> {
    let mut bodies = Vec::new();
    source.walk(0..source.text().len(), |node| {
        let Some((entry, name)) = entry(source, node).and_then(|entry| Some((entry, name_of(source, node)?))) else {
            return true;
        };
        let lines = node.start_position().row + 1..=node.end_position().row + 1;
        let range = node.child_by_field_name("body").unwrap_or(node).byte_range();
        bodies.push(Body { name, lines, range, entry, returns: returns(source, node) });
        false
    });
    bodies
}

fn name_of(source: &Source, function: Node<'_>) -> Option<String> {
    let declarators = std::iter::successors(Some(function), |node| node.child_by_field_name("declarator"));
    if let Some(name) = function.child_by_field_name("name").or_else(|| declarators.skip(1).last()) {
        return Some(source.slice(name).to_owned());
    }
    let parent = function.parent()?;
    if parent.kind() == "arguments" {
        return Some(source.as_titled_call(parent.parent()?, &["test", "it"])?.0);
    }
    if parent.kind() == "export_statement" {
        return Some("default".into());
    }
    let target = ["name", "left", "key", "property"].iter().find_map(|field| parent.child_by_field_name(field))?;
    source.slice(target).rsplit('.').next().map(str::to_owned)
}

fn returns(source: &Source, function: Node<'_>) -> Vec<String> {
    let Some(result) = ["return_type", "result", "type"].iter().find_map(|field| function.child_by_field_name(field))
    else {
        return Vec::new();
    };
    if result.kind() == "parameter_list" {
        let results: Vec<Node<'_>> = result.named_children(&mut result.walk()).collect();
        let unnamed = results.into_iter().filter(|result| result.child_by_field_name("name").is_none());
        return unnamed
            .filter_map(|result| Some(source.slice(result.child_by_field_name("type")?).to_owned()))
            .collect();
    }
    let is_pointer =
        function.child_by_field_name("declarator").is_some_and(|declarator| declarator.kind() == "pointer_declarator");
    vec![format!("{}{}", source.slice(result), if is_pointer { "*" } else { "" })]
}
