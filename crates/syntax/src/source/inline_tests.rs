//! Tests that live in the same file as the code: examples in documentation, Rust's test modules, and Vitest's blocks.

use std::ops::Range;

use tree_sitter::Node;

use super::Source;
use crate::language::{Language, marks_test};

/// Tests in definitions that are nested deeper are taken for code.
const MAX_DEPTH: usize = 16;

/// Names a slot, so that the same slot can be found in another version of the file.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// The tests at the top level of the file.
    Tests,
    /// The tests inside the item with that path.
    TestsIn(String),
    /// An item's documentation. `number` tells apart the items that share a name.
    Doc { owner: String, number: usize },
}

/// A place where a file has tests, or could have them.
struct Slot {
    key: Key,
    range: Range<usize>,
    has_tests: bool,
    /// What stands there when the tests are taken out.
    blank: &'static str,
}

pub(super) fn with_tests_of(source: &Source, other: &Source) -> String {
    let ours = slots(source);
    let theirs = slots(other);
    let mut filled = std::collections::HashSet::new();
    let mut mixed = String::new();
    let mut copied = 0;
    for slot in &ours {
        let twins: Vec<&Slot> = theirs.iter().filter(|twin| twin.key == slot.key).collect();
        if twins.is_empty() || !(slot.has_tests || twins.iter().any(|twin| twin.has_tests)) {
            continue;
        }
        let texts = twins.iter().map(|twin| &other.text()[twin.range.clone()]).filter(|text| !text.is_empty());
        let text = if filled.insert(&slot.key) { texts.collect::<Vec<_>>().join("\n") } else { String::new() };
        let before = &source.text()[..slot.range.start];
        mixed += &before[copied..];
        copied = slot.range.end;
        match (text.is_empty(), slot.range.is_empty()) {
            (true, true) => {}
            (true, false) => mixed += slot.blank,
            (false, false) => mixed += &text,
            (false, true) => {
                let line = before.rsplit('\n').next().unwrap_or_default();
                let indent = if line.trim().is_empty() { line } else { "" };
                mixed += &format!("{}{text}\n{indent}", if line == indent { "" } else { "\n" });
            }
        }
    }
    mixed + &source.text()[copied..]
}

pub(super) fn ranges(source: &Source) -> Vec<Range<usize>> {
    slots(source).into_iter().filter(|slot| slot.has_tests).map(|slot| slot.range).collect()
}

pub(super) fn examples(source: &Source) -> Vec<(String, &str)> {
    let example = |slot: Slot| {
        let Key::Doc { owner, .. } = &slot.key else { return None };
        let name = owner.trim_end_matches('!').rsplit([':', '.']).next()?.split('<').next()?;
        slot.has_tests.then(|| (name.to_owned(), &source.text()[slot.range]))
    };
    slots(source).into_iter().filter_map(example).collect()
}

fn slots(source: &Source) -> Vec<Slot> {
    let mut slots = Vec::new();
    match source.language() {
        Language::Python => python_slots(source, source.root(), "", 0, &mut slots),
        Language::Rust => rust_slots(source, source.root(), "", 0, &mut slots),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            let is_block = |node: &Node<'_>| {
                node.child_by_field_name("condition")
                    .is_some_and(|condition| source.slice(condition).contains("import.meta.vitest"))
            };
            let slot = |node: Node<'_>| Slot { key: Key::Tests, range: node.byte_range(), has_tests: true, blank: "" };
            slots.extend(source.root().named_children(&mut source.root().walk()).filter(is_block).map(slot));
        }
        _ => return slots,
    }
    if !slots.iter().any(|slot| slot.key == Key::Tests) {
        let end = source.text().len();
        slots.push(Slot { key: Key::Tests, range: end..end, has_tests: false, blank: "" });
    }
    slots
}

fn python_slots(source: &Source, body: Node<'_>, owner: &str, depth: usize, slots: &mut Vec<Slot>) {
    let statements: Vec<Node<'_>> =
        body.named_children(&mut body.walk()).filter(|node| node.kind() != "comment").collect();
    if let Some(first) = statements.first() {
        let is_doc = source.is_docstring(*first);
        let range = first.start_byte()..if is_doc { first.end_byte() } else { first.start_byte() };
        push_doc(source, owner, range, "\"\"", slots);
    }
    for statement in statements {
        let definition = statement.child_by_field_name("definition").unwrap_or(statement);
        let (Some(name), Some(body)) = (definition.child_by_field_name("name"), definition.child_by_field_name("body"))
        else {
            continue;
        };
        let name = source.slice(name);
        if depth == 0 && (name.starts_with("test") || name.starts_with("Test")) {
            slots.push(Slot { key: Key::Tests, range: statement.byte_range(), has_tests: true, blank: "" });
        } else if depth < MAX_DEPTH {
            python_slots(source, body, &format!("{owner}.{name}"), depth + 1, slots);
        }
    }
}

fn rust_slots(source: &Source, body: Node<'_>, owner: &str, depth: usize, slots: &mut Vec<Slot>) {
    let children: Vec<Node<'_>> = body.named_children(&mut body.walk()).collect();
    let inner: Vec<Node<'_>> =
        children.iter().copied().filter(|child| source.slice(*child).starts_with("//!")).collect();
    if let Some(range) = span(source, &inner) {
        push_doc(source, &format!("{owner}!"), range, "//! -", slots);
    }
    let is_lead = |node: &Node<'_>| node.kind() == "attribute_item" || node.kind().contains("comment");
    for group in children.split_inclusive(|node| !is_lead(node)) {
        let Some((&item, leads)) = group.split_last().filter(|(item, _)| !is_lead(item)) else { continue };
        let leads: Vec<Node<'_>> = leads.iter().copied().filter(|lead| !inner.contains(lead)).collect();
        if leads.iter().any(|lead| marks_test(source.slice(*lead))) {
            let key = if depth == 0 { Key::Tests } else { Key::TestsIn(owner.to_owned()) };
            slots.push(Slot { key, range: leads[0].start_byte()..item.end_byte(), has_tests: true, blank: "" });
            continue;
        }
        let names = ["trait", "name", "type"].map(|field| item.child_by_field_name(field));
        let names = if names[1].is_some() { &names[1..2] } else { &names[..] };
        let name = names.iter().flatten().fold(owner.to_owned(), |path, name| path + "::" + source.slice(*name));
        if name == owner {
            continue;
        }
        let docs: Vec<Node<'_>> = leads.into_iter().filter(|lead| source.slice(*lead).starts_with("///")).collect();
        let range = span(source, &docs).unwrap_or(item.start_byte()..item.start_byte());
        push_doc(source, &format!("{} {name}", item.kind()), range, "/// -", slots);
        if let Some(body) = item.child_by_field_name("body").filter(|body| body.kind() == "declaration_list")
            && depth < MAX_DEPTH
        {
            rust_slots(source, body, &name, depth + 1, slots);
        }
    }
    slots.sort_by_key(|slot| slot.range.start);
}

fn push_doc(source: &Source, owner: &str, range: Range<usize>, blank: &'static str, slots: &mut Vec<Slot>) {
    // A property and its setter, or two `impl` blocks, have one name.
    let is_namesake = |slot: &&Slot| matches!(&slot.key, Key::Doc { owner: other, .. } if other == owner);
    let key = Key::Doc { owner: owner.to_owned(), number: slots.iter().filter(is_namesake).count() };
    let marker = if source.language() == Language::Python { ">>>" } else { "```" };
    if slots.iter().all(|slot| slot.range.end <= range.start || slot.range.start >= range.end) {
        slots.push(Slot { key, has_tests: source.text()[range.clone()].contains(marker), range, blank });
    }
}

/// Gives the range from the first node to the last, less the line ending that a comment includes.
fn span(source: &Source, nodes: &[Node<'_>]) -> Option<Range<usize>> {
    let last = nodes.last()?;
    Some(nodes[0].start_byte()..last.start_byte() + source.slice(*last).trim_end().len())
}
