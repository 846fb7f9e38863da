//! Puts the code of a reply into its place in the file.

use std::ops::Range;

use syntax::{Function, Language, Source};

use crate::locate::Place;

/// The file's new text, or why the reply is of no use.
pub(super) fn rewritten(place: &Place, reply: &str) -> Result<String, &'static str> {
    let block = code_block(reply);
    let block = dedented(block, 0..block.len());
    let written = Source::parse(&place.path, block).ok_or("the reply is too large")?;
    let text = match &place.function {
        Some(old) => with_function(place, old, &written).ok_or("the reply does not hold the function")?,
        None => with_file(&place.source, &written).ok_or("the reply does not hold the file")?,
    };
    let new = Source::parse(&place.path, text).ok_or("the reply is too large")?;
    if new.new_error(Some(&place.source)).is_some() {
        return Err("the reply is not valid code");
    }
    // Indentation can be the whole of a fix, so it is lines that are compared and not tokens.
    let lines = |source: &Source| -> Vec<String> {
        let lines = source.text().lines().map(str::trim_end);
        lines.filter(|line| !line.is_empty() && !line.trim_start().starts_with("# ")).map(str::to_owned).collect()
    };
    if lines(&new) == lines(&place.source) {
        return Err("the reply repeats the old code");
    }
    Ok(new.text().to_owned())
}

/// The first fenced block, or all of a reply that has none.
fn code_block(reply: &str) -> &str {
    let Some((_, rest)) = reply.split_once("```") else { return reply };
    let code = rest.split_once('\n').map_or("", |(_, code)| code);
    code.split_once("\n```").map_or(code, |(code, _)| code)
}

fn with_function(place: &Place, old: &Function, written: &Source) -> Option<String> {
    let text = place.source.text();
    let new = written.functions().into_iter().find(|function| function.name == old.name)?;
    let outer = indent_at(text, old.definition.start);
    let inner = indent_at(written.text(), new.definition.start);
    let units = [(written.text(), &new), (text, old)].map(|(text, function)| indent_unit(text, function));
    let moved = |range: Range<usize>| reindented(&written.text()[range], [inner, outer], units);
    // The documentation is the specification, so the model may neither drop nor reword it.
    let definition = match (&old.docstring, &new.docstring) {
        (None, None) => moved(new.definition.clone()),
        (old_doc, new_doc) => {
            let head = new.definition.start..new_doc.as_ref().map_or(new.body.start, |doc| doc.start);
            let body = moved(new_doc.as_ref().map_or(new.body.start, |doc| doc.end)..new.definition.end);
            let doc = old_doc.clone().map(|doc| format!("{}\n{outer}{}", &text[doc], units[1])).unwrap_or_default();
            format!("{}{doc}{}", moved(head), body.trim_start())
        }
    };
    let text = format!("{}{definition}{}", &text[..old.definition.start], &text[old.definition.end..]);
    Some(if place.source.language() == Language::Python { with_imports(text, written.text()) } else { text })
}

/// The reply as the whole file. If it left functions out, only what it adds is taken.
fn with_file(old: &Source, written: &Source) -> Option<String> {
    let had = old.functions();
    let has = written.functions();
    let is_in = |all: &[Function], function: &Function| all.iter().any(|other| other.name == function.name);
    if had.iter().all(|function| is_in(&has, function)) {
        return (!written.text().trim().is_empty()).then(|| format!("{}\n", written.text().trim_end()));
    }
    let added = has.iter().filter(|function| function.scope.is_empty() && !is_in(&had, function));
    let added: Vec<&str> = added.map(|function| &written.text()[function.whole.clone()]).collect();
    let text = format!("{}\n\n\n{}\n", old.text().trim_end(), added.join("\n\n\n"));
    (!added.is_empty()).then(|| with_imports(text, written.text()))
}

/// Adds the imports that the reply has and the file lacks.
pub(super) fn with_imports(mut text: String, written: &str) -> String {
    let is_import =
        |line: &str| (line.starts_with("import ") || line.starts_with("from ")) && !line.contains("__future__");
    let missing = written.lines().filter(|line| is_import(line) && !text.lines().any(|known| known == *line));
    let missing = missing.fold(String::new(), |all, line| all + line + "\n");
    let opens_code = |line: &str| {
        is_import(line) || ["def ", "class ", "@", "async "].iter().any(|opening| line.starts_with(opening))
    };
    let at = text.split_inclusive('\n').take_while(|line| !opens_code(line)).map(str::len).sum();
    if !missing.is_empty() {
        let gap = if is_import(&text[at..]) { "" } else { "\n\n" };
        text.insert_str(at, &(missing + gap));
    }
    text
}

/// Returns a range of the text, less the indentation of its first line.
pub(super) fn dedented(text: &str, range: Range<usize>) -> String {
    let part = text[range].trim_start_matches('\n');
    let indent = indent_at(part, 0);
    part.lines().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn indent_at(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |at| at + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Returns one level of indentation, as that function has it.
fn indent_unit<'a>(text: &'a str, function: &Function) -> &'a str {
    let body = &text[function.body.clone()];
    let first = function.body.end - body.trim_start_matches('{').trim_start().len();
    let unit = indent_at(text, first).strip_prefix(indent_at(text, function.definition.start));
    unit.filter(|unit| !unit.is_empty()).unwrap_or("    ")
}

/// Moves all lines but the first from one margin and unit of indentation to another.
fn reindented(code: &str, [from, to]: [&str; 2], [old_unit, new_unit]: [&str; 2]) -> String {
    let mut lines = code.split('\n');
    let first = lines.next().unwrap_or_default().to_owned();
    lines.fold(first, |all, line| {
        let line = line.strip_prefix(from).unwrap_or(line);
        let rest = line.trim_start_matches(old_unit);
        let depth = (line.len() - rest.len()) / old_unit.len();
        if line.is_empty() { all + "\n" } else { format!("{all}\n{to}{}{rest}", new_unit.repeat(depth)) }
    })
}
