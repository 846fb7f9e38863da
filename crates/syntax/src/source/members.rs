//! Finds the names that are defined inside a type or a function's header, and that the index has no symbols for.

use tree_sitter::Node;

use super::Source;
use crate::language::Language;

/// The nodes that define a field or a variant.
const MEMBERS: &[&str] =
    &["enum_variant", "enum_constant", "enum_assignment", "field_declaration", "property_signature"];

/// A field of a type, or a variant of an enum.
pub struct Member<'a> {
    pub name: &'a str,
    /// The line is counted from 1.
    pub line: usize,
}

/// A Python function, whose callers may name its parameters.
pub struct Signature<'a> {
    /// A constructor has the name of its class.
    pub name: &'a str,
    pub parameters: Vec<&'a str>,
}

pub(super) fn members(source: &Source) -> Vec<Member<'_>> {
    let mut members = Vec::new();
    source.walk(0..source.text().len(), |node| {
        if let Some(name) = member_name(node) {
            members.push(Member { name: source.slice(name), line: name.start_position().row + 1 });
        }
        true
    });
    members
}

pub(super) fn signatures(source: &Source) -> Vec<Signature<'_>> {
    let mut signatures = Vec::new();
    if source.language() == Language::Python {
        source.walk(0..source.text().len(), |node| {
            signatures.extend(signature(source, node));
            node.kind() != "function_definition"
        });
    }
    signatures
}

fn signature<'a>(source: &'a Source, function: Node<'_>) -> Option<Signature<'a>> {
    let list = function.child_by_field_name("parameters")?;
    let mut name = source.slice(function.child_by_field_name("name")?);
    if name == "__init__" {
        name = source.slice(function.parent()?.parent()?.child_by_field_name("name")?);
    }
    let mut cursor = list.walk();
    let parameters = list.named_children(&mut cursor).map(|node| source.slice(node.named_child(0).unwrap_or(node)));
    Some(Signature { name, parameters: parameters.collect() })
}

fn member_name(node: Node<'_>) -> Option<Node<'_>> {
    let parent_is = |node: Node<'_>, kind: &str| node.parent().is_some_and(|parent| parent.kind() == kind);
    match node.kind() {
        kind if MEMBERS.contains(&kind) => node.child_by_field_name("name"),
        "property_identifier" => parent_is(node, "enum_body").then_some(node),
        "assignment" => {
            let block = node.parent().filter(|parent| parent.kind() == "expression_statement")?.parent()?;
            node.child_by_field_name("left").filter(|_| parent_is(block, "class_definition"))
        }
        _ => None,
    }
}
