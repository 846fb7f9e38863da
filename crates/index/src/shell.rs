//! The commands in a shell script, wherever they stand in it.

use tree_sitter::{Node, Parser};

const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Script {
    /// The words of each, without their quotes. A word that only the shell can work out stays as written.
    pub commands: Vec<Vec<String>>,
    /// Whether those words are all there is to it: nothing is expanded, assigned, redirected or defined.
    pub is_plain: bool,
}

/// `None` if it cannot be parsed.
pub fn parse(text: &str) -> Option<Script> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    // The grammar takes a continued line for a space, where the shell joins the two halves.
    let text = Some(text.replace("\\\n", "")).filter(|text| text.len() <= MAX_BYTES)?;
    let tree = parser.parse(&text, None).filter(|tree| !tree.root_node().has_error())?;
    let mut script = Script { commands: Vec::new(), is_plain: true };
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let mut cursor = node.walk();
        let children: Vec<Node<'_>> = node.named_children(&mut cursor).collect();
        match node.kind() {
            "command" => {
                let words = children.iter().filter(|it| !matches!(it.kind(), "variable_assignment" | "file_redirect"));
                script.commands.push(words.map(|word| unquoted(&text[word.byte_range()])).collect());
            }
            "program"
            | "list"
            | "pipeline"
            | "subshell"
            | "comment"
            | "command_name"
            | "word"
            | "number"
            | "string"
            | "string_content"
            | "raw_string"
            | "concatenation"
            | "redirected_statement" => {}
            "file_redirect" if matches!(&text[node.byte_range()], "2>&1" | "2>/dev/null" | ">/dev/null") => continue,
            _ => script.is_plain = false,
        }
        pending.extend(children.into_iter().rev());
    }
    Some(script)
}

fn unquoted(word: &str) -> String {
    match shlex::split(word).as_deref() {
        Some([only]) => only.clone(),
        _ => word.to_owned(),
    }
}
