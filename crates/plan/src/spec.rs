//! The spec: a Markdown document, whose requirements are the list under the heading of that name.

use protocol::Requirement;
use protocol::text::{decode, headline};

const MAX_BYTES: usize = 64 << 10;
const TOO_LONG: &str = "it is over 64 KiB";
const MAX_REQUIREMENTS: usize = 60;
/// Every sprint gets the requirements uncut, so together they must stay small.
const REQUIREMENT_BYTES: usize = 8 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Spec {
    pub title: String,
    pub requirements: Vec<String>,
    /// The text above the requirements.
    before: String,
    /// The text below the requirements.
    after: String,
}

impl Spec {
    pub fn compose(title: &str, overview: &str, requirements: &[String], assumptions: &[String]) -> Self {
        let list = |items: &[String]| -> Vec<String> {
            let items = items.iter().map(|item| item.split_whitespace().collect::<Vec<_>>().join(" "));
            items.map(|item| unlabelled(&item).unwrap_or(&item).to_owned()).filter(|item| !item.is_empty()).collect()
        };
        let title = headline(title.trim_start_matches(['#', ' ']), 120);
        // A model may put the whole document there.
        let Self { before, after, .. } = parse(overview);
        let overview = format!("{before}\n\n{after}");
        let overview =
            overview.strip_prefix("# ").map_or(&*overview, |rest| rest.split_once('\n').unwrap_or_default().1);
        let mut overview = overview.trim().to_owned();
        if overview.lines().filter(|line| is_fence(line)).count() % 2 == 1 {
            overview.push_str("\n```");
        }
        let assumptions =
            list(assumptions).iter().fold(String::new(), |all, assumption| format!("{all}\n- {assumption}"));
        let after = if assumptions.is_empty() { assumptions } else { format!("## Assumptions\n{assumptions}") };
        Self {
            before: format!("# {title}\n\n{overview}").trim().into(),
            after,
            title,
            requirements: list(requirements),
        }
    }

    /// Reads a spec as a person left it. An error says why it cannot be used.
    pub fn read(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(TOO_LONG.into());
        }
        let spec = parse(&decode(text.as_bytes()));
        spec.error().map_or(Ok(spec), Err)
    }

    pub fn error(&self) -> Option<String> {
        let has_none = self.requirements.is_empty();
        has_none
            .then(|| "it has no list under a heading called Requirements".into())
            .or(requirements_size_error(&self.requirements))
            .or_else(|| (self.markdown().len() > MAX_BYTES).then(|| TOO_LONG.into()))
    }

    /// The document, with the requirements numbered in order.
    pub fn markdown(&self) -> String {
        let list: Vec<_> =
            Requirement::numbered(&self.requirements, 1).iter().map(|requirement| format!("- {requirement}")).collect();
        let text = format!("{}\n\n## Requirements\n\n{}\n\n{}", self.before, list.join("\n"), self.after);
        text.trim().to_owned() + "\n"
    }

    /// All but the requirements.
    pub fn context(&self) -> String {
        format!("{}\n\n{}", self.before, self.after).trim().to_owned()
    }
}

#[derive(Default)]
struct Parser {
    spec: Spec,
    has_seen_requirements: bool,
    /// The level of the requirements' heading, while the line is in their section.
    section_level: Option<usize>,
    /// The indent of the requirements' list.
    list_indent: Option<usize>,
    /// The latest subheading, which says what the items below it are about.
    topic: String,
    block: Block,
    /// Whether a line without an indent would continue the last item.
    is_item_open: bool,
}

/// What the line is inside of. A comment can hold a fence, so the line can be inside both.
#[derive(Default)]
struct Block {
    is_code: bool,
    is_comment: bool,
}

fn parse(text: &str) -> Spec {
    let mut parser = Parser::default();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        parser.read(line, lines.peek().copied());
    }
    let Spec { title, mut requirements, before, after } = parser.spec;
    requirements.retain(|requirement| !requirement.is_empty());
    Spec { title, requirements, before: before.trim().to_owned(), after: after.trim().to_owned() }
}

impl Parser {
    fn read(&mut self, line: &str, next_line: Option<&str>) {
        let words = line.trim();
        self.block.is_code ^= is_fence(line);
        let is_list_text = self.section_level.is_some() && !self.block.is_code;
        self.block.is_comment |= is_list_text && words.starts_with("<!--");
        if self.block.is_comment || (is_list_text && is_rule(words)) {
            self.block.is_comment &= !words.contains("-->");
            return;
        }
        match self.heading_at(line, next_line) {
            Some((level, name)) if is_of_requirements(level, name) => return self.enter_section(level),
            Some((level, name)) if self.section_level.is_some_and(|own| level > own) => {
                self.topic = format!("{name}: ");
                self.is_item_open = false;
                return;
            }
            Some((_, name)) => {
                self.section_level = None;
                if self.spec.title.is_empty() && !self.has_seen_requirements {
                    self.spec.title = headline(name, 120);
                }
            }
            None => {}
        }
        if self.section_level.is_some() {
            return self.read_list(words, indent_of(line));
        }
        let prose = if self.has_seen_requirements { &mut self.spec.after } else { &mut self.spec.before };
        *prose += &format!("{}\n", line.trim_end());
    }

    /// The level and the name of a heading that is marked with `#`, or underlined by the next line.
    fn heading_at<'a>(&self, line: &'a str, next_line: Option<&str>) -> Option<(usize, &'a str)> {
        if self.block.is_code {
            return None;
        }
        let words = line.trim();
        let may_be_underlined =
            !words.is_empty() && indent_of(line) == 0 && !self.is_item_open && unlabelled(words).is_none();
        match next_line.filter(|next| may_be_underlined && is_rule(next.trim()) && !next.contains('*')) {
            Some(underline) => Some((if underline.contains('=') { 1 } else { 2 }, words)),
            None => heading(line),
        }
    }

    fn enter_section(&mut self, level: usize) {
        self.section_level = Some(level);
        self.has_seen_requirements = true;
        self.list_indent = None;
        self.is_item_open = false;
        self.topic.clear();
    }

    fn read_list(&mut self, words: &str, indent: usize) {
        let is_code = self.block.is_code;
        let item = unlabelled(words).filter(|_| !is_code && self.list_indent.is_none_or(|own| indent <= own + 1));
        match (item, self.spec.requirements.last_mut()) {
            _ if words.is_empty() => self.is_item_open = false,
            (None, Some(last)) if self.is_item_open || is_code || indent > 0 => *last += &format!(" {words}"),
            // A line that only introduces the list is no requirement.
            (None, _) if words.ends_with(':') => {}
            (item, _) => {
                self.list_indent = self.list_indent.or(Some(indent));
                self.is_item_open = item.is_some();
                let text = item.unwrap_or(words);
                let topic = if text.is_empty() { "" } else { &self.topic };
                self.spec.requirements.push(format!("{topic}{text}"));
            }
        }
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Says why the requirements are too many or too long, if they are.
pub fn requirements_size_error(requirements: &[String]) -> Option<String> {
    let bytes: usize = requirements.iter().map(String::len).sum();
    (requirements.len() > MAX_REQUIREMENTS || bytes > REQUIREMENT_BYTES)
        .then(|| format!("there are over {MAX_REQUIREMENTS} requirements, or over 8 KiB of them"))
}

/// A unified diff, without names of files.
pub fn diff(before: &str, after: &str) -> String {
    similar::TextDiff::from_lines(before, after).unified_diff().context_radius(2).to_string()
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

fn is_rule(line: &str) -> bool {
    line.len() >= 3 && ['-', '=', '*', '_'].iter().any(|mark| line.chars().all(|character| character == *mark))
}

/// "Functional requirements" counts, but not a title that happens to end in the word.
fn is_of_requirements(level: usize, name: &str) -> bool {
    let name = name.to_lowercase();
    name == "requirements" || (level > 1 && name.ends_with(" requirements"))
}

/// A heading's level and name. A line that is only the word counts as one.
fn heading(line: &str) -> Option<(usize, &str)> {
    let level = line.bytes().take_while(|byte| *byte == b'#').count();
    let name = line.trim_matches(['#', '*', ':', ' ', '\t']);
    match level {
        0 => (name.eq_ignore_ascii_case("requirements") && !line.starts_with("* ")).then_some((6, name)),
        _ => Some((level, name)),
    }
}

/// An item without its bullet or number, its check box and its `R` number. `None` if it has none of them. What follows
/// those is kept, though it look like one more: "404: show a page".
fn unlabelled(item: &str) -> Option<&str> {
    fn is_numbered(word: &str, letters: &[char], ends: &[char]) -> bool {
        let number = word.trim_matches('*').strip_suffix(ends).map(|number| number.trim_end_matches('*'));
        let digits =
            number.and_then(|number| if letters.is_empty() { Some(number) } else { number.strip_prefix(letters) });
        digits.is_some_and(|digits| (1..4).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()))
    }
    let labels: [fn(&str) -> bool; 3] = [
        |word| matches!(word, "-" | "*" | "+" | "•") || is_numbered(word, &[], &['.', ')']),
        |word| matches!(word, "[x]" | "[X]"),
        |word| is_numbered(word, &['R', 'r'], &['.', ')', ':']),
    ];
    let rest = labels.iter().fold(item, |rest, is_label| {
        let rest = rest.strip_prefix("[ ]").unwrap_or(rest).trim_start();
        let (word, more) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if is_label(word) { more.trim_start() } else { rest }
    });
    (rest.len() < item.len()).then_some(rest)
}
