//! The commands in a shell script, wherever they stand in it.

use tree_sitter::{Node, Parser, Tree};

const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Script {
    /// The words of each, without their quotes. A word that only the shell can work out stays as written.
    pub commands: Vec<Vec<String>>,
    /// Whether those words are all there is to it: nothing is expanded, assigned, redirected or defined.
    pub is_plain: bool,
}

/// A single command of a script, with the quotes taken off its words.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Command {
    /// Each assignment is `NAME=VALUE`. A command may have these and no words.
    pub assignments: Vec<String>,
    pub words: Vec<String>,
    /// Each redirection is one word, such as `2>log`.
    pub redirections: Vec<String>,
    /// Whether it reads what the command before it prints.
    pub is_piped_into: bool,
    pub is_in_subshell: bool,
    /// Whether the script ends with its last word.
    pub ends_script: bool,
}

/// The commands in the order in which they are written, but for those that only give a value to another's word.
///
/// A part of a script, or one with a mistake, gives the commands that can be made out.
pub fn commands(text: &str) -> Vec<Command> {
    let Some((text, tree)) = syntax_of(text) else { return Vec::new() };
    let mut commands: Vec<Command> = Vec::new();
    let mut is_piped_into = false;
    let mut pending = vec![(tree.root_node(), false)];
    while let Some((node, is_in_subshell)) = pending.pop() {
        let source = &text[node.byte_range()];
        match node.kind() {
            "command" | "declaration_command" | "unset_command" | "test_command" | "variable_assignment" => {
                commands.push(Command {
                    is_piped_into: std::mem::take(&mut is_piped_into),
                    is_in_subshell,
                    ends_script: text[node.end_byte()..].trim().is_empty(),
                    ..command_at(node, &text)
                });
            }
            "file_redirect" => {
                if let Some(last) = commands.last_mut() {
                    last.redirections.push(source.replace(' ', ""));
                }
            }
            "|" | "|&" => is_piped_into = node.parent().is_none_or(|parent| parent.kind() != "case_item"),
            "command_substitution" | "process_substitution" | "heredoc_body" => {}
            kind => {
                let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
                let is_inside = is_in_subshell || kind == "subshell";
                pending.extend(children.into_iter().rev().map(|child| (child, is_inside)));
            }
        }
    }
    commands
}

fn command_at(node: Node<'_>, text: &str) -> Command {
    let mut command = Command::default();
    if node.kind() == "variable_assignment" {
        command.assignments.push(unquoted(&text[node.byte_range()]));
        return command;
    }
    for child in node.children(&mut node.walk()).filter(|child| !child.byte_range().is_empty()) {
        let source = &text[child.byte_range()];
        match child.kind() {
            "variable_assignment" if command.words.is_empty() => command.assignments.push(unquoted(source)),
            "file_redirect" | "herestring_redirect" => command.redirections.push(source.replace(' ', "")),
            _ => command.words.push(unquoted(source)),
        }
    }
    command
}

/// The text that the tree's places refer to, and the tree.
fn syntax_of(text: &str) -> Option<(String, Tree)> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    // The grammar takes a continued line for a space, where the shell joins the two halves.
    let text = Some(text.replace("\\\n", "")).filter(|text| text.len() <= MAX_BYTES)?;
    let tree = parser.parse(&text, None)?;
    Some((text, tree))
}

/// `None` if it cannot be parsed.
pub fn parse(text: &str) -> Option<Script> {
    let (text, tree) = syntax_of(text).filter(|(_, tree)| !tree.root_node().has_error())?;
    let mut script = Script { commands: Vec::new(), is_plain: true };
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let mut cursor = node.walk();
        let children: Vec<Node<'_>> = node.named_children(&mut cursor).collect();
        match node.kind() {
            "command" => {
                let words =
                    children.iter().filter(|child| !matches!(child.kind(), "variable_assignment" | "file_redirect"));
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
    match split(word).as_deref() {
        Some([only]) => only.clone(),
        _ => word.to_owned(),
    }
}

/// The programs that only start another, and their words that come before it.
const WRAPPERS: &[&str] =
    &["env", "exec", "time", "timeout", "uv", "uvx", "poetry", "pdm", "pipenv", "pipx", "run", "npx"];

/// The options of those programs whose value is a word of its own.
const WRAPPERS_OPTIONS: &[&str] = &[
    "--with",
    "--with-requirements",
    "--with-editable",
    "--group",
    "--only-group",
    "--extra",
    "--python",
    "--package",
];

/// The words of each command in a list or pipeline, without the assignments and wrappers before the program.
pub fn simple_commands(script: &str) -> Vec<Vec<String>> {
    pipelines(script).concat()
}

/// Gives the words of [`simple_commands`], grouped by pipeline. A command's redirections follow its words.
pub fn pipelines(script: &str) -> Vec<Vec<Vec<String>>> {
    let commands = commands(script);
    let words = |command: &Command| [unwrapped(&command.words), &command.redirections].concat();
    let pipelines = commands.chunk_by(|_, next| next.is_piped_into);
    pipelines.map(|pipeline| pipeline.iter().map(words).collect()).collect()
}

/// A command's words from the program that does the work.
pub fn unwrapped(mut words: &[String]) -> &[String] {
    while let [word, rest @ ..] = words {
        let is_option = word.contains('=') || word.starts_with(|first: char| first.is_ascii_digit() || first == '-');
        if WRAPPERS_OPTIONS.contains(&word.as_str()) {
            words = rest.get(1..).unwrap_or_default();
        } else if is_option || WRAPPERS.contains(&word.as_str()) {
            words = rest;
        } else {
            break;
        }
    }
    words
}

/// The command with more options for its last part, if that part fits and nothing could take them another way.
pub fn appended(command: &str, fits: impl Fn(&[String]) -> bool, options: &str) -> Option<String> {
    let is_simple = !command.contains(['#', '<', '>', '(', '`']) && !command.contains(" -- ");
    let ends_so = commands(command).last().is_some_and(|last| last.ends_script && fits(unwrapped(&last.words)));
    (is_simple && ends_so).then(|| format!("{} {}", command.trim_end(), options.trim_start()))
}

/// Splits one simple command into its words. Gives `None` if a quote is left open.
pub fn split(command: &str) -> Option<Vec<String>> {
    shlex::split(command)
}

/// Quotes the words so that a shell reads them back. Gives `None` if a word has a null byte.
pub fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    shlex::try_join(words).ok()
}

/// Gives a script's lines, with continued lines joined and comment lines left out.
///
/// A line of a task file is often no valid script, so its readers take it apart line by line.
pub fn logical_lines(script: &str) -> Vec<String> {
    let joined = script.replace("\\\n", " ");
    joined.lines().filter(|line| !line.trim_start().starts_with('#')).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::{appended, pipelines};

    #[test]
    fn a_command_is_split_as_a_shell_would_split_it() {
        let cases = [
            ("pytest -q|tee log", "pytest -q | tee log"),
            ("cd a&&pytest -k 'x;y|z'>out 2>&1", "cd a ; pytest -k x;y|z >out 2>&1"),
            ("(cd a;make)||true # not|this", "cd a ; make ; true"),
            ("A='b c' uv run --group test pytest |& cat", "pytest | cat"),
            ("for it in a b; do ./run \"$(ls|wc)\"; done", "./run $(ls|wc)"),
            ("case $1 in a|b) pytest;; esac", "pytest"),
        ];
        for (script, expected) in cases {
            let joined = |pipeline: &Vec<Vec<String>>| {
                pipeline.iter().map(|words| words.join(" ")).collect::<Vec<_>>().join(" | ")
            };
            assert_eq!(pipelines(script).iter().map(joined).collect::<Vec<_>>().join(" ; "), expected, "{script}");
        }
    }

    #[test]
    fn options_are_added_only_to_the_end_of_the_runner_s_own_words() {
        let with_option =
            |command| appended(command, |words| words.first().is_some_and(|program| program == "pytest"), "-x");
        assert_eq!(with_option("cd a&&pytest -q ").as_deref(), Some("cd a&&pytest -q -x"));
        for command in ["pytest -q|tee log", "pytest;", "pytest &", "if true; then pytest; fi"] {
            assert_eq!(with_option(command), None, "{command}");
        }
    }
}
