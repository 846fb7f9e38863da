//! Finds the functions of a file.

use std::ops::{Range, RangeInclusive};

use tree_sitter::Node;

use crate::{Language, Source};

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
    /// All of it, from the start of the line of its first decorator, attribute or documentation comment.
    pub whole: Range<usize>,
    /// From its first keyword to its end.
    pub definition: Range<usize>,
    pub body: Range<usize>,
    /// Python's, which is inside the body.
    pub docstring: Option<Range<usize>>,
    /// The lines of `whole`, counted from 1.
    pub lines: RangeInclusive<usize>,
}

impl Source {
    pub fn functions(&self) -> Vec<Function> {
        let mut functions = Vec::new();
        let mut scopes: Vec<(usize, String)> = Vec::new();
        self.walk(0..self.text().len(), |node| {
            scopes.retain(|(end, _)| node.start_byte() < *end);
            if let Some((name, body)) = self.as_function(node) {
                let scope = scopes.iter().map(|(_, name)| name.clone()).collect();
                functions.push(self.function(node, name, body, scope));
                return false;
            }
            if let Some((title, _)) = self.as_titled_call(node, &["describe", "suite", "context"]) {
                scopes.push((node.end_byte(), title));
            } else if SCOPES.contains(&node.kind())
                && let Some(name) = node.child_by_field_name("name").or_else(|| node.child_by_field_name("type"))
            {
                scopes.push((node.end_byte(), self.slice(name).to_owned()));
            }
            scopes.len() < MAX_DEPTH
        });
        functions
    }

    fn as_function<'a>(&self, node: Node<'a>) -> Option<(String, Node<'a>)> {
        let (name, body) = if FUNCTIONS.contains(&node.kind()) {
            let declarators = std::iter::successors(Some(node), |node| node.child_by_field_name("declarator"));
            (
                node.child_by_field_name("name").or_else(|| declarators.skip(1).last())?,
                node.child_by_field_name("body")?,
            )
        } else if node.kind() == "lexical_declaration" && node.named_child_count() == 1 {
            let declarator = node.named_child(0)?;
            let value = declarator.child_by_field_name("value")?;
            matches!(value.kind(), "arrow_function" | "function_expression").then_some(())?;
            (declarator.child_by_field_name("name")?, value.child_by_field_name("body")?)
        } else {
            return self.as_titled_call(node, &["test", "it"]);
        };
        Some((self.slice(name).to_owned(), body))
    }

    /// The title and the body of a call such as JavaScript's `test.skip("adds", () => {})`.
    pub(crate) fn as_titled_call<'a>(&self, node: Node<'a>, callees: &[&str]) -> Option<(String, Node<'a>)> {
        let callee = node.child_by_field_name("function").filter(|_| node.kind() == "call_expression")?;
        let callee = self.slice(callee).split(['.', '(', '`']).next()?;
        callees.contains(&callee.trim_start_matches(['x', 'f'])).then_some(())?;
        let arguments = node.child_by_field_name("arguments")?;
        let title = arguments.named_child(0).filter(|it| matches!(it.kind(), "string" | "template_string"))?;
        let body = arguments.named_children(&mut arguments.walk()).find_map(|it| it.child_by_field_name("body"))?;
        let title = self.slice(title);
        Some((title.get(1..title.len() - 1)?.replace('\\', ""), body))
    }

    fn function(&self, node: Node<'_>, name: String, body: Node<'_>, scope: Vec<String>) -> Function {
        let wrapper =
            node.parent().filter(|parent| matches!(parent.kind(), "decorated_definition" | "export_statement"));
        let mut first = wrapper.unwrap_or(node);
        while let Some(above) = first.prev_sibling()
            && (above.kind() == "attribute_item" || above.kind().contains("comment"))
            && self.leads_into(above, first)
        {
            first = above;
        }
        let start = if self.starts_line(first) {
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
            docstring: body.named_child(0).filter(|first| self.is_docstring(*first)).map(|first| first.byte_range()),
            lines: first.start_position().row + 1..=node.end_position().row + 1,
        }
    }

    pub(crate) fn is_docstring(&self, statement: Node<'_>) -> bool {
        let value = statement.child(0).filter(|_| statement.kind() == "expression_statement").unwrap_or(statement);
        self.language() == Language::Python && value.kind() == "string"
    }

    /// Whether `above` is an attribute of `below`, or a comment on lines of its own right over it.
    fn leads_into(&self, above: Node<'_>, below: Node<'_>) -> bool {
        let last = above.start_byte() + self.slice(above).trim_end().len();
        let gap = self.text().get(last..below.start_byte()).unwrap_or_default();
        above.kind() == "attribute_item" || (gap.matches('\n').count() <= 1 && self.starts_line(above))
    }

    fn starts_line(&self, node: Node<'_>) -> bool {
        let line = node.start_byte() - node.start_position().column;
        self.text().get(line..node.start_byte()).is_some_and(|before| before.trim().is_empty())
    }
}
