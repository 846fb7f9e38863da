//! A roadmap: a Markdown list as people type it, which is looser than a Markdown parser would allow.

use std::collections::HashSet;

use protocol::text::headline;
use protocol::{Plan, PlanStep};

use super::{ReadError, goal_size_error, step_size_error};

struct Item {
    line: usize,
    indent: usize,
    /// The item's number, such as `2` or `2.1`. A bullet has an empty one.
    label: String,
    /// `None` if the item has no check box.
    is_ticked: Option<bool>,
    text: String,
    parts: Vec<Item>,
}

#[derive(Default)]
struct Reader {
    title: Option<String>,
    items: Vec<Item>,
    /// The last item, and those that it is part of, outermost first.
    open: Vec<Item>,
    count: usize,
    labels: HashSet<String>,
}

pub(super) fn read(text: &str) -> Result<Plan, ReadError> {
    let mut reader = Reader::default();
    // What ends the code, comment or front matter that is under way, and the indent of the item that it belongs to.
    let mut block: Option<(&str, Option<usize>)> = None;
    let mut opened = 0;
    let mut last_blank = 0;
    for (number, line) in (1..).zip(text.lines()) {
        let (indent, content) = indented(line);
        if let Some((end, owner)) = block {
            let spaces = " ".repeat(indent.saturating_sub(owner.unwrap_or_default()));
            if let Some(item) = reader.open.last_mut().filter(|_| owner.is_some()) {
                item.add(&(spaces + content));
            }
            block = block.filter(|_| if end == "-->" { !content.contains(end) } else { !content.starts_with(end) });
        } else if let Some(fence) = fence(content) {
            block = Some((fence, reader.continue_item(indent, content).then_some(indent)));
            opened = number;
        } else if content.starts_with("<!--") {
            block = (!content.contains("-->")).then_some(("-->", None));
            opened = number;
        } else if number == 1
            && content == "---"
            && text.lines().nth(1).is_some_and(|next| item(next.trim()).is_none() && next.contains(':'))
        {
            block = Some(("---", None));
            opened = number;
        } else if let Some((is_ticked, text)) = item(content).or_else(|| reader.outlined(content)) {
            let label = label(content).to_owned();
            let text = text.to_owned();
            reader.begin(Item { line: number, indent, label, is_ticked, text, parts: Vec::new() })?;
        } else if content.is_empty() {
            last_blank = number;
        } else if let Some(item) =
            reader.open.last_mut().filter(|item| item.line > last_blank && content.starts_with(char::is_lowercase))
        {
            // A sentence that goes on in the next line need not be indented.
            item.add(content);
        } else if !reader.continue_item(indent, content) && content.starts_with('#') {
            reader.title.get_or_insert_with(|| headline(content.trim_matches('#'), 600));
        }
    }
    if let Some((end, _)) = block {
        return Err(ReadError { line: opened, what: format!("what starts here is never closed with {end}") });
    }
    reader.close(0);
    if reader.items.iter().all(|item| item.text.is_empty() && item.parts.is_empty()) {
        return Err(ReadError {
            line: 1,
            what: "there are no steps: it is neither a Markdown list nor a JSON object".into(),
        });
    }
    Ok(Plan { goal: reader.title.unwrap_or_default(), steps: steps(reader.items)?, ..Plan::default() })
}

impl Reader {
    /// An item such as `2.1 Add this`. Only its place in a sequence tells it from prose that opens with a version.
    fn outlined<'a>(&self, content: &'a str) -> Option<(Option<bool>, &'a str)> {
        let (section, place) = label(content).rsplit_once('.')?;
        let before = place.parse::<u32>().ok()?.checked_sub(1)?;
        let text = content[label(content).len()..].strip_prefix(char::is_whitespace)?.trim_start();
        let is_next = self.labels.contains(&format!("{section}.{before}"));
        let is_first = before == 0 && (self.labels.contains(section) || !text.starts_with(char::is_lowercase));
        (is_next || is_first).then(|| split_check_box(text))
    }

    fn begin(&mut self, mut item: Item) -> Result<(), ReadError> {
        let section = item.label.rsplit_once('.').map(|(section, _)| section);
        if let Some(parent) = self.open.iter().find(|open| Some(open.label.as_str()) == section) {
            item.indent = item.indent.max(parent.indent + 2);
        }
        self.labels.insert(item.label.clone());
        // One stray space does not make an item part of the last.
        self.close(item.indent.saturating_sub(1));
        self.count += 1;
        if let Some(what) = step_size_error(self.count, self.open.len() + 1, &item.text) {
            return Err(ReadError { line: item.line, what });
        }
        self.open.push(item);
        Ok(())
    }

    /// Ends the items that are indented this far or more.
    fn close(&mut self, indent: usize) {
        while let Some(item) = self.open.pop_if(|item| item.indent >= indent) {
            self.open.last_mut().map_or(&mut self.items, |parent| &mut parent.parts).push(item);
        }
    }

    /// Indented text belongs to the item above it. Other text is prose, and ends the list.
    fn continue_item(&mut self, indent: usize, content: &str) -> bool {
        self.close(indent);
        self.open.last_mut().map(|item| item.add(content)).is_some()
    }
}

impl Item {
    fn add(&mut self, line: &str) {
        self.text.extend(["\n", line]);
    }

    fn has_boxes(&self) -> bool {
        self.parts.iter().any(|part| part.is_ticked.is_some() || part.has_boxes())
    }

    fn details(&self, depth: usize) -> String {
        let detail = |part: &Self| format!("\n{}- {}{}", "  ".repeat(depth), part.text, part.details(depth + 1));
        self.parts.iter().map(detail).collect()
    }
}

/// Steps are named by their places, ticked items counted, so that ticking one renames none.
fn steps(items: Vec<Item>) -> Result<Vec<PlanStep>, ReadError> {
    let mut steps: Vec<PlanStep> = Vec::new();
    for (place, mut item) in (1_usize..).zip(items).filter(|(_, item)| item.is_ticked != Some(true)) {
        // Plain bullets under a check box say more about that one task.
        if item.is_ticked.is_some() && !item.has_boxes() {
            item.text += &item.details(0);
            item.parts.clear();
        }
        if let Some(what) = goal_size_error(&item.text) {
            return Err(ReadError { line: item.line, what });
        }
        let has_parts = !item.parts.is_empty();
        let goal = item.text.trim().to_owned();
        let parts = self::steps(item.parts)?;
        if !parts.is_empty() || !(has_parts || goal.is_empty()) {
            let after = steps.last().map(|last| last.name.clone()).into_iter().collect();
            steps.push(PlanStep { name: place.to_string(), goal, after, steps: parts, ..PlanStep::default() });
        }
    }
    Ok(steps)
}

fn indented(line: &str) -> (usize, &str) {
    let content = line.trim_start_matches(|character: char| {
        character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
    });
    let width = |width: usize, space: char| {
        if space == '\t' { width / 4 * 4 + 4 } else { width + usize::from(space.is_whitespace()) }
    };
    (line[..line.len() - content.len()].chars().fold(0, width), content.trim_end())
}

fn fence(content: &str) -> Option<&str> {
    let mark = content.chars().next().filter(|character| matches!(character, '`' | '~'))?;
    let rest = content.trim_start_matches(mark);
    Some(&content[..content.len() - rest.len()]).filter(|fence| fence.len() >= 3 && !rest.contains(mark))
}

/// The check box and the text of a line that is an item.
fn item(content: &str) -> Option<(Option<bool>, &str)> {
    let is_rule = content.len() >= 3 && content.chars().all(|character| "-*_ ".contains(character));
    let digits = content.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    let number = &content[..content.len() - digits.len()];
    let numbered = digits.strip_prefix(')').or(number.ends_with('.').then_some(digits));
    let numbered = numbered.filter(|_| number.starts_with(|character: char| character.is_ascii_digit()));
    let is_item = |rest: &&str| {
        let is_tight = !content.starts_with(['*', '+']) && rest.starts_with(char::is_alphabetic);
        rest.is_empty() || rest.starts_with(char::is_whitespace) || rest.starts_with('[') || is_tight
    };
    let marked = content.strip_prefix(['-', '*', '+', '•', '–', '—', '◦', '▪']).or(numbered).filter(is_item);
    let rest = marked.filter(|_| !is_rule).map(str::trim_start);
    rest.map(split_check_box).or_else(|| Some(split_check_box(content)).filter(|(is_ticked, _)| is_ticked.is_some()))
}

fn label(content: &str) -> &str {
    content
        .split(|character: char| !character.is_ascii_digit() && character != '.')
        .next()
        .unwrap_or_default()
        .trim_end_matches('.')
}

fn split_check_box(text: &str) -> (Option<bool>, &str) {
    check_box(text).map_or((None, text), |(is_ticked, text)| (Some(is_ticked), text))
}

fn check_box(text: &str) -> Option<(bool, &str)> {
    let (mark, rest) = text.strip_prefix('[')?.split_once(']').filter(|(_, rest)| !rest.starts_with(['(', ':']))?;
    let is_ticked = matches!(mark.trim(), "x" | "X" | "✓" | "✔");
    (is_ticked || mark.trim().is_empty()).then(|| (is_ticked, rest.trim_start()))
}
