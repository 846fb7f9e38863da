//! Reads what an import statement names.

use tree_sitter::Node;

use super::Import;
use crate::language::Language;

/// Rust's `use` lists are followed this deep.
const MAX_DEPTH: usize = 16;

pub fn named_by(node: Node<'_>, language: Language, text: &str) -> Vec<Import> {
    let slice = |node: Node<'_>| text.get(node.byte_range()).unwrap_or_default();
    let field = |name| node.child_by_field_name(name);
    match language {
        Language::Python => {
            let from = field("module_name").map(slice).unwrap_or_default();
            let dot = if from.is_empty() || from.ends_with('.') { "" } else { "." };
            let mut cursor = node.walk();
            let names = node.children_by_field_name("name", &mut cursor);
            let names = names.map(|name| slice(name.child_by_field_name("name").unwrap_or(name)));
            let imports: Vec<Import> = names.map(|name| format!("{from}{dot}{name}")).collect();
            if imports.is_empty() { vec![format!("{from}{dot}*")] } else { imports }
        }
        Language::Rust => {
            let mut imports = Vec::new();
            if let Some(tree) = field("argument") {
                expand(tree, "", text, 0, &mut imports);
            }
            imports
        }
        Language::Java => {
            let words = slice(node).trim_end_matches(';').split_whitespace();
            vec![words.filter(|word| !matches!(*word, "import" | "static")).collect()]
        }
        _ => field("source").or_else(|| field("path")).map(|node| unquoted(slice(node))).into_iter().collect(),
    }
}

/// TypeScript's `import type` and `export type`.
pub fn is_for_types(statement: Node<'_>) -> bool {
    statement.child(1).is_some_and(|word| word.kind() == "type")
}

/// Where the block of Python's `if TYPE_CHECKING:` ends, if the node is that.
pub fn end_for_types(node: Node<'_>, text: &str) -> Option<usize> {
    let rest = text.get(node.start_byte()..)?.strip_prefix("if ")?;
    let name = &rest[..rest.find(|character: char| !character.is_alphanumeric() && !"_.".contains(character))?];
    name.ends_with("TYPE_CHECKING").then(|| Some(node.child_by_field_name("consequence")?.end_byte()))?
}

pub fn unquoted(literal: &str) -> Import {
    literal.trim_matches(['"', '\'', '`', '<', '>']).to_owned()
}

fn expand(tree: Node<'_>, prefix: &str, text: &str, depth: usize, imports: &mut Vec<Import>) {
    let slice = |node: Node<'_>| text.get(node.byte_range()).unwrap_or_default();
    let path = tree.child_by_field_name("path");
    match tree.kind() {
        _ if depth > MAX_DEPTH || tree.is_extra() => {}
        "use_list" => {
            tree.named_children(&mut tree.walk()).for_each(|item| expand(item, prefix, text, depth + 1, imports));
        }
        "scoped_use_list" => {
            let prefix = path.map_or_else(|| prefix.to_owned(), |path| format!("{prefix}{}::", slice(path)));
            if let Some(list) = tree.child_by_field_name("list") {
                expand(list, &prefix, text, depth + 1, imports);
            }
        }
        "use_as_clause" => imports.extend(path.map(|path| format!("{prefix}{}", slice(path)))),
        _ => imports.push(format!("{prefix}{}", slice(tree))),
    }
}
