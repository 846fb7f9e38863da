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
    /// All that stands before the requirements, and all that stands after.
    around: [String; 2],
}

impl Spec {
    pub fn compose(title: &str, overview: &str, requirements: &[String], assumptions: &[String]) -> Self {
        let list = |items: &[String]| -> Vec<String> {
            let items = items.iter().map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "));
            items.map(|it| unlabelled(&it).unwrap_or(&it).to_owned()).filter(|it| !it.is_empty()).collect()
        };
        let title = headline(title.trim_start_matches(['#', ' ']), 120);
        // A model may put the whole document there.
        let Self { around: [before, after], .. } = Self::parse(overview);
        let overview = format!("{before}\n\n{after}");
        let overview = overview.strip_prefix("# ").map_or(&*overview, |it| it.split_once('\n').unwrap_or_default().1);
        let mut overview = overview.trim().to_owned();
        if overview.lines().filter(|line| is_fence(line)).count() % 2 == 1 {
            overview.push_str("\n```");
        }
        let assumptions = list(assumptions).iter().fold(String::new(), |all, it| format!("{all}\n- {it}"));
        let after = if assumptions.is_empty() { assumptions } else { format!("## Assumptions\n{assumptions}") };
        Self {
            around: [format!("# {title}\n\n{overview}").trim().into(), after],
            title,
            requirements: list(requirements),
        }
    }

    /// Reads a spec as a person left it. An error says why it cannot be used.
    pub fn read(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(TOO_LONG.into());
        }
        let spec = Self::parse(&decode(text.as_bytes()));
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
        let list: Vec<_> = Requirement::numbered(&self.requirements, 1).iter().map(|it| format!("- {it}")).collect();
        let text = format!("{}\n\n## Requirements\n\n{}\n\n{}", self.around[0], list.join("\n"), self.around[1]);
        text.trim().to_owned() + "\n"
    }

    /// All but the requirements.
    pub fn context(&self) -> String {
        self.around.join("\n\n").trim().to_owned()
    }

    fn parse(text: &str) -> Self {
        let mut spec = Self::default();
        let mut side = 0;
        // The level of the heading whose section this is, and the indent of its list.
        let mut within = None;
        let mut indent = None;
        let mut in_code = false;
        let mut is_open = false;
        // A subheading says what the items below it are about.
        let mut topic = String::new();
        let mut in_comment = false;
        let mut lines = text.lines().peekable();
        while let Some(line) = lines.next() {
            in_code ^= is_fence(line);
            let words = line.trim();
            let depth = line.len() - line.trim_start().len();
            in_comment |= within.is_some() && !in_code && words.starts_with("<!--");
            if in_comment || (within.is_some() && !in_code && is_rule(words)) {
                in_comment &= !words.contains("-->");
                continue;
            }
            let may_be_underlined = !words.is_empty() && depth == 0 && !is_open && unlabelled(words).is_none();
            let underline = lines.peek().filter(|it| may_be_underlined && is_rule(it.trim()) && !it.contains('*'));
            let underlined = underline.map(|it| (if it.contains('=') { 1 } else { 2 }, words));
            match underlined.or_else(|| heading(line)).filter(|_| !in_code) {
                Some((level, name)) if is_of_requirements(level, name) => {
                    within = Some(level);
                    side = 1;
                    indent = None;
                    is_open = false;
                    topic.clear();
                    continue;
                }
                Some((level, name)) if within.is_some_and(|own| level > own) => {
                    topic = format!("{name}: ");
                    is_open = false;
                    continue;
                }
                Some((_, name)) => {
                    within = None;
                    if spec.title.is_empty() && side == 0 {
                        spec.title = headline(name, 120);
                    }
                }
                None => {}
            }
            let item = unlabelled(words).filter(|_| !in_code && indent.is_none_or(|own| depth <= own + 1));
            match (item, spec.requirements.last_mut()) {
                _ if within.is_none() => spec.around[side] += &format!("{}\n", line.trim_end()),
                _ if words.is_empty() => is_open = false,
                (None, Some(last)) if is_open || in_code || depth > 0 => *last += &format!(" {words}"),
                // A line that only introduces the list is none of it.
                (None, _) if words.ends_with(':') => {}
                (item, _) => {
                    indent = indent.or(Some(depth));
                    is_open = item.is_some();
                    let text = item.unwrap_or(words);
                    spec.requirements.push(if text.is_empty() { String::new() } else { format!("{topic}{text}") });
                }
            }
        }
        spec.requirements.retain(|it| !it.is_empty());
        spec.around = spec.around.map(|it| it.trim().to_owned());
        spec
    }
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
    line.len() >= 3 && ['-', '=', '*', '_'].iter().any(|mark| line.chars().all(|it| it == *mark))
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
        let number = word.trim_matches('*').strip_suffix(ends).map(|it| it.trim_end_matches('*'));
        let digits = number.and_then(|it| if letters.is_empty() { Some(it) } else { it.strip_prefix(letters) });
        digits.is_some_and(|it| (1..4).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_digit()))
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
