//! Turns a source file's docstrings and doc comments into Markdown, a section for each public item. The file is read
//! line by line, without a parser.

use crate::document::has_extension;
use crate::text::line;

const MAX_SIGNATURE_LINES: usize = 40;

/// An item's signature, and the lines of its documentation. The file itself has no signature.
type Item = (String, Vec<String>);

pub(super) fn of(path: &str, source: &str) -> String {
    let lines: Vec<&str> = source.lines().collect();
    let items = if has_extension(path, &["py", "pyi"]) {
        docstrings(&lines)
    } else if has_extension(path, &["rs"]) {
        let inner = lines.iter().filter_map(|line| line.strip_prefix("//!")).map(unspaced).collect();
        let is_public =
            |item: &str| ["pub ", "fn ", "async fn ", "macro_rules!"].iter().any(|start| item.starts_with(start));
        [vec![(String::new(), inner)], above(&lines, |line| line.strip_prefix("///"), is_public)].concat()
    } else if has_extension(path, &["go"]) {
        above(&lines, |line| line.strip_prefix("//"), is_exported)
    } else {
        above(&lines, block_comment, |item| item.contains('(') || item.contains("class "))
    };
    let section = |(signature, said): Item| {
        let said = said.join("\n");
        let name = signature
            .split_once('(')
            .filter(|_| !signature.starts_with("func ("))
            .map_or(&*signature, |(name, _)| name);
        match said.trim() {
            "" => None,
            said if signature.is_empty() => Some(format!("{said}\n\n")),
            said if name == signature => Some(format!("# {name}\n\n{}\n\n", demoted(said))),
            said => Some(format!("# {name}\n\n`{signature}`\n\n{}\n\n", demoted(said))),
        }
    };
    items.into_iter().filter_map(section).collect()
}

/// An item's own headings, such as `# Examples`, go below the item's.
fn demoted(said: &str) -> String {
    let mut fenced = false;
    let demote = |line: &str| {
        fenced ^= line.trim_start().starts_with("```");
        if !fenced && line.starts_with("# ") { format!("#{line}") } else { line.to_owned() }
    };
    said.lines().map(demote).collect::<Vec<_>>().join("\n")
}

fn unspaced(comment: &str) -> String {
    comment.strip_prefix(' ').unwrap_or(comment).to_owned()
}

/// Comments that stand above their item.
fn above(lines: &[&str], comment: fn(&str) -> Option<&str>, is_public: fn(&str) -> bool) -> Vec<Item> {
    let mut items = Vec::new();
    let mut said = Vec::new();
    for (index, line) in lines.iter().map(|line| line.trim()).enumerate() {
        if let Some(comment) = comment(line) {
            said.push(unspaced(comment));
        } else if !said.is_empty() && !line.starts_with("#[") {
            let said = std::mem::take(&mut said);
            if is_public(line) {
                items.push((signature(&lines[index..]).0, said));
            }
        }
    }
    items
}

fn block_comment(line: &str) -> Option<&str> {
    let comment = if line == "*/" { "" } else { line.strip_prefix("/**").or_else(|| line.strip_prefix('*'))? };
    Some(comment.trim_end_matches("*/"))
}

fn is_exported(item: &str) -> bool {
    let Some((keyword, rest)) = item.split_once(' ') else { return false };
    let name = rest.strip_prefix('(').and_then(|method| method.split_once(") ")).map_or(rest, |(_, name)| name);
    keyword == "package" || ["func", "type", "var", "const"].contains(&keyword) && name.starts_with(char::is_uppercase)
}

/// The declaration that starts these lines, up to where its brackets close, and how many lines it takes.
fn signature(lines: &[&str]) -> (String, usize) {
    let mut text = String::new();
    let mut count = 0;
    for next in lines.iter().take(MAX_SIGNATURE_LINES) {
        text.extend([crate::text::cut(next.split("  #").next().unwrap_or(next), 500), " "]);
        count += 1;
        if text.matches('(').count() <= text.matches(')').count() {
            break;
        }
    }
    (line(text.trim_end_matches([' ', '{', ':', ';', ',']), 1000), count)
}

fn docstrings(lines: &[&str]) -> Vec<Item> {
    let code = lines.iter().position(|line| !line.trim().is_empty() && !line.starts_with('#')).unwrap_or(lines.len());
    let mut items = vec![(String::new(), docstring(&lines[code..]))];
    let mut class = "";
    for (index, line) in lines.iter().enumerate() {
        let item = line.trim_start();
        let Some(rest) = ["class ", "def ", "async def "].iter().find_map(|keyword| item.strip_prefix(keyword)) else {
            continue;
        };
        let nested = item.len() < line.len();
        if !nested {
            class = if item.starts_with("class ") { rest.split(['(', ':', '[']).next().unwrap_or(rest) } else { "" };
        }
        let private = rest.starts_with('_') && !rest.starts_with("__init__") || class.starts_with('_');
        if !private && (!nested || !class.is_empty()) {
            let (signature, count) = signature(&lines[index..]);
            let signature = if nested { signature.replacen("def ", &format!("def {class}."), 1) } else { signature };
            items.push((signature, docstring(&lines[index + count..])));
        }
    }
    items
}

/// The lines of the docstring that these lines start with, without their common indentation.
fn docstring(lines: &[&str]) -> Vec<String> {
    let Some(first) = lines.first() else { return Vec::new() };
    let indent = first.len() - first.trim_start().len();
    let opened = first.trim_start().trim_start_matches(['r', 'u']);
    let Some(quotes) = ["\"\"\"", "'''"].into_iter().find(|quotes| opened.starts_with(quotes)) else {
        return Vec::new();
    };
    let rest = lines[1..]
        .iter()
        .map(|line| line.get(..indent).filter(|start| start.trim().is_empty()).map_or(*line, |_| &line[indent..]));
    let mut said = Vec::new();
    for line in std::iter::once(&opened[3..]).chain(rest) {
        said.push(line.split(quotes).next().unwrap_or(line).to_owned());
        if line.contains(quotes) {
            break;
        }
    }
    said
}
