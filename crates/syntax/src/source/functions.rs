//! Finds the functions of a file.

use std::ops::{Range, RangeInclusive};

use tree_sitter::Node;

use super::Source;

/// Deeper definitions are not looked for.
const MAX_DEPTH: usize = 64;

const FUNCTIONS: &[&str] = &[
    "function_definition",
    "function_item",
    "function_declaration",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
    "constructor_declaration",
];
const SCOPES: &[&str] =
    &["class_definition", "class_declaration", "class_specifier", "impl_item", "trait_item", "mod_item"];

/// A function, a method, or a JavaScript test under its title. One that is defined inside another is part of that one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    /// The classes or modules around it, outermost first.
    pub scope: Vec<String>,
    /// The whole function, from the start of the line of its first decorator, attribute or documentation comment.
    pub whole: Range<usize>,
    /// The range from the function's first keyword to its end.
    pub definition: Range<usize>,
    pub body: Range<usize>,
    /// Python's, which is inside the body.
    pub docstring: Option<Range<usize>>,
    /// The lines of `whole`, counted from 1.
    pub lines: RangeInclusive<usize>,
}

pub(super) fn find(source: &Source) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut scopes: Vec<(usize, String)> = Vec::new();
    source.walk(0..source.text().len(), |node| {
        scopes.retain(|(end, _)| node.start_byte() < *end);
        if let Some((name, body)) = as_function(source, node) {
            let scope = scopes.iter().map(|(_, name)| name.clone()).collect();
            functions.push(function(source, node, name, body, scope));
            return false;
        }
        if let Some((title, _)) = source.as_titled_call(node, &["describe", "suite", "context"]) {
            scopes.push((node.end_byte(), title));
        } else if SCOPES.contains(&node.kind())
            && let Some(name) = node.child_by_field_name("name").or_else(|| node.child_by_field_name("type"))
        {
            scopes.push((node.end_byte(), source.slice(name).to_owned()));
        }
        scopes.len() < MAX_DEPTH
    });
    functions
}

fn as_function<'a>(source: &Source, node: Node<'a>) -> Option<(String, Node<'a>)> {
    let (name, body) = if FUNCTIONS.contains(&node.kind()) {
        let declarators = std::iter::successors(Some(node), |node| node.child_by_field_name("declarator"));
        (node.child_by_field_name("name").or_else(|| declarators.skip(1).last())?, node.child_by_field_name("body")?)
    } else if node.kind() == "lexical_declaration" && node.named_child_count() == 1 {
        let declarator = node.named_child(0)?;
        let value = declarator.child_by_field_name("value")?;
        matches!(value.kind(), "arrow_function" | "function_expression").then_some(())?;
        (declarator.child_by_field_name("name")?, value.child_by_field_name("body")?)
    } else {
        return source.as_titled_call(node, &["test", "it"]);
    };
    Some((source.slice(name).to_owned(), body))
}

fn function(source: &Source, node: Node<'_>, name: String, body: Node<'_>, scope: Vec<String>) -> Function {
    let wrapper = node.parent().filter(|parent| matches!(parent.kind(), "decorated_definition" | "export_statement"));
    let mut first = wrapper.unwrap_or(node);
    while let Some(above) = first.prev_sibling()
        && (above.kind() == "attribute_item" || above.kind().contains("comment"))
        && leads_into(source, above, first)
    {
        first = above;
    }
    let start = if starts_line(source, first) {
        first.start_byte() - first.start_position().column
    } else {
        first.start_byte()
    };
    Function {
        name,
        scope,
        whole: start..node.end_byte(),
        definition: node.byte_range(),
        body: body.byte_range(),
        docstring: body.named_child(0).filter(|first| source.is_docstring(*first)).map(|first| first.byte_range()),
        lines: first.start_position().row + 1..=node.end_position().row + 1,
    }
}

/// Whether `above` is an attribute of `below`, or a comment on lines of its own right over it.
fn leads_into(source: &Source, above: Node<'_>, below: Node<'_>) -> bool {
    let last = above.start_byte() + source.slice(above).trim_end().len();
    let gap = source.text().get(last..below.start_byte()).unwrap_or_default();
    above.kind() == "attribute_item" || (gap.matches('\n').count() <= 1 && starts_line(source, above))
}

fn starts_line(source: &Source, node: Node<'_>) -> bool {
    let line = node.start_byte() - node.start_position().column;
    source.text().get(line..node.start_byte()).is_some_and(|before| before.trim().is_empty())
}
