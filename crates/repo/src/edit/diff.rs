//! Reads unified diffs as models write them: counts may be wrong, and there may be a fence or an envelope around them.

use super::{EditError, MAX_BYTES};

const NO_FILE: &str = "/dev/null";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
}

pub enum Name {
    Exact(String),
    /// Starts with `a/` or `b/`, which may be git's prefix or a real folder.
    Prefixed(String),
}

/// The part of a diff that concerns one file.
pub struct Section {
    pub path: Name,
    pub action: Action,
    pub executable: Option<bool>,
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Context,
    Removed,
    Added,
}

#[derive(Default)]
pub struct Hunk {
    /// Where the header says that the old lines start, from 1.
    pub line: Option<usize>,
    /// Whether the header counts no old lines.
    pub is_insertion: bool,
    /// The text after `@@`.
    pub anchor: String,
    pub lines: Vec<(Sign, String)>,
    /// A "No newline at end of file" marker sets this.
    pub final_newline: Option<bool>,
}

impl Section {
    fn new(path: Name, action: Action) -> Self {
        Self { path, action, executable: None, hunks: Vec::new() }
    }

    pub fn creates(&self) -> bool {
        let is_from_nothing = |hunk: &Hunk| hunk.line == Some(0) && hunk.without(Sign::Added).is_empty();
        self.action == Action::Create || matches!(&self.hunks[..], [only] if is_from_nothing(only))
    }
}

impl Hunk {
    fn new(header: &str) -> Self {
        let header = header.trim_start_matches('@').trim();
        let (numbers, anchor) = match header.split_once("@@") {
            Some((numbers, anchor)) if !numbers.contains(char::is_alphabetic) => (numbers, anchor),
            Some((anchor, _)) => ("", anchor),
            None if header.starts_with('-') => (header, ""),
            None => ("", header),
        };
        let old = numbers.strip_prefix('-').and_then(|numbers| numbers.split(' ').next()).unwrap_or_default();
        let (line, count) = old.split_once(',').unwrap_or((old, "1"));
        Self { line: line.parse().ok(), is_insertion: count == "0", anchor: anchor.trim().into(), ..Self::default() }
    }

    pub fn without(&self, left_out: Sign) -> Vec<&str> {
        self.lines.iter().filter(|(sign, _)| *sign != left_out).map(|(_, line)| line.as_str()).collect()
    }
}

pub fn parse(diff: &str, default_path: Option<&str>) -> Result<Vec<Section>, EditError> {
    if diff.len() > MAX_BYTES {
        return Err(EditError::Diff(format!("it is over {} MB", MAX_BYTES >> 20)));
    }
    if diff.trim_start().starts_with(['{', '[', '"']) {
        return Err(EditError::Diff("it is wrapped in JSON, where the diff itself was expected".into()));
    }
    let lines: Vec<_> = diff.lines().collect();
    let mut parser = Parser { default_path, ..Parser::default() };
    let mut index = 0;
    while index < lines.len() {
        let taken = parser.take(&lines[index..]);
        index += taken.map_err(|fault| EditError::Diff(format!("line {} {fault}", index + 1)))?;
    }
    let mut sections = parser.sections;
    for section in &mut sections {
        let has_markers = |hunk: &Hunk| hunk.final_newline.is_some();
        section.hunks.retain(|hunk| has_markers(hunk) || hunk.lines.iter().any(|(sign, _)| *sign != Sign::Context));
        if section.hunks.is_empty() && section.action == Action::Update && section.executable.is_none() {
            let (Name::Exact(path) | Name::Prefixed(path)) = &section.path;
            return Err(EditError::Diff(format!("it has no hunk that adds or removes a line of {path}")));
        }
    }
    if sections.is_empty() { Err(EditError::Diff("it has no hunk".into())) } else { Ok(sections) }
}

#[derive(Default)]
struct Parser<'a> {
    default_path: Option<&'a str>,
    sections: Vec<Section>,
    place: Place,
    /// Empty lines, which are context only if more of the hunk follows.
    blanks: usize,
}

#[derive(Default, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    /// After `diff --git`, whose section a `---` header continues.
    GitHeader,
    Header,
    Hunk,
}

impl Parser<'_> {
    /// Reads one item from the front of `lines`, and returns how many lines it had.
    fn take(&mut self, lines: &[&str]) -> Result<usize, String> {
        let line = lines[0];
        if let [old, new, rest @ ..] = lines
            && let (Some(old), Some(new)) = (old.strip_prefix("--- "), new.strip_prefix("+++ "))
            // Within a hunk, this may be the removal of `-- x` and the addition of `++ y`.
            && (self.place != Place::Hunk || new == NO_FILE || rest.first().is_some_and(|next| next.starts_with("@@")))
        {
            self.file_header(&unquote(old), &unquote(new))?;
            return Ok(2);
        }
        if let Some(names) = line.strip_prefix("diff --git ") {
            // Both names have one length, unless this is a rename, which is refused further on.
            let name = names.get(names.len() / 2..).unwrap_or_default().trim_start();
            self.open(Section::new(guess(&unquote(name)), Action::Update), Place::GitHeader);
        } else if let Some(directive) = line.strip_prefix("*** ") {
            self.directive(directive)?;
        } else if line.starts_with("@@") {
            self.start_hunk(Hunk::new(line))?;
        } else if line.starts_with("```") || line.starts_with("diff ") || line.starts_with("Index: ") {
            self.place = Place::Outside;
        } else if self.place == Place::Hunk {
            self.hunk_line(line)?;
        } else if self.place == Place::GitHeader {
            self.git_header(line)?;
        } else if line.starts_with(['+', '-']) || (self.place == Place::Header && line.starts_with(' ')) {
            if self.place == Place::Outside {
                return Err("changes a line, but no `@@` comes before it".into());
            }
            self.start_hunk(Hunk::default())?;
            self.hunk_line(line)?;
        }
        Ok(1)
    }

    fn open(&mut self, section: Section, place: Place) {
        self.sections.push(section);
        self.place = place;
    }

    fn file_header(&mut self, old: &str, new: &str) -> Result<(), String> {
        let mut section = match (old, new) {
            (NO_FILE, NO_FILE) => return Err("names no file".into()),
            (NO_FILE, path) => Section::new(guess(path), Action::Create),
            (path, NO_FILE) => Section::new(guess(path), Action::Delete),
            _ => match (old.strip_prefix("a/"), new.strip_prefix("b/")) {
                (Some(old), Some(new)) if old == new => Section::new(Name::Exact(new.into()), Action::Update),
                (Some(_), Some(_)) => return Err(RENAME.into()),
                _ => Section::new(guess(new), Action::Update),
            },
        };
        if self.place == Place::GitHeader {
            section.executable = self.sections.pop().and_then(|opened| opened.executable);
        }
        self.open(section, Place::Header);
        Ok(())
    }

    fn git_header(&mut self, line: &str) -> Result<(), String> {
        let Some(section) = self.sections.last_mut() else { return Ok(()) };
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["rename" | "copy", ..] => return Err(RENAME.into()),
            ["Binary", ..] | ["GIT", "binary", ..] => return Err("changes a binary file, which needs the shell".into()),
            ["deleted", ..] => section.action = Action::Delete,
            ["new", .., "120000" | "160000"] => return Err("makes a link, which needs the shell".into()),
            ["new", kind, .., mode] => {
                section.executable = Some(mode == "100755");
                section.action = if kind == "file" { Action::Create } else { Action::Update };
            }
            _ => {}
        }
        Ok(())
    }

    /// The `*** Update File: PATH` envelope that some models are trained to write.
    fn directive(&mut self, directive: &str) -> Result<(), String> {
        let (action, path) = match directive.split_once(": ") {
            Some(("Add File", path)) => (Action::Create, path),
            Some(("Update File", path)) => (Action::Update, path),
            Some(("Delete File", path)) => (Action::Delete, path),
            Some(("Move to", _)) => return Err(RENAME.into()),
            _ => {
                self.place = Place::Outside;
                return Ok(());
            }
        };
        self.open(Section::new(Name::Exact(path.trim().into()), action), Place::Header);
        Ok(())
    }

    fn start_hunk(&mut self, hunk: Hunk) -> Result<(), String> {
        if self.sections.is_empty() {
            let path = self.default_path.ok_or("starts a hunk, but no `---` and `+++` lines name its file")?;
            self.sections.push(Section::new(Name::Exact(path.into()), Action::Update));
        }
        if let Some(section) = self.sections.last_mut() {
            section.hunks.push(hunk);
        }
        self.place = Place::Hunk;
        self.blanks = 0;
        Ok(())
    }

    fn hunk_line(&mut self, line: &str) -> Result<(), String> {
        let Some(section) = self.sections.last_mut() else { return Ok(()) };
        let blank = if section.action == Action::Create { Sign::Added } else { Sign::Context };
        let Some(hunk) = section.hunks.last_mut() else { return Ok(()) };
        let sign = match line.as_bytes() {
            [] => {
                self.blanks += 1;
                return Ok(());
            }
            [b'\\', b' ', ..] => {
                hunk.final_newline = Some(matches!(hunk.lines.last(), Some((Sign::Removed, _))));
                return Ok(());
            }
            [b' ', ..] => Sign::Context,
            [b'-', ..] => Sign::Removed,
            [b'+', ..] => Sign::Added,
            _ => return Err("is in a hunk, but does not start with a space, `-` or `+`".into()),
        };
        hunk.lines.extend(std::iter::repeat_n((blank, String::new()), std::mem::take(&mut self.blanks)));
        hunk.lines.push((sign, line[1..].to_owned()));
        Ok(())
    }
}

const RENAME: &str = "renames a file; do that with `mv` in the shell, and then edit it";

fn guess(path: &str) -> Name {
    if path.starts_with("a/") || path.starts_with("b/") {
        Name::Prefixed(path.into())
    } else {
        Name::Exact(path.into())
    }
}

/// A header's path, without the time stamp or the C-style quoting that it may have.
fn unquote(field: &str) -> String {
    let field = field.split('\t').next().unwrap_or_default().trim();
    let Some(quoted) = field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return field.into() };
    let mut rest = quoted.as_bytes();
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
