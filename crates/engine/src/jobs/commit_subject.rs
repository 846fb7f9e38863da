//! The first line of a checkpoint's commit, in the style of the repository's own.

use protocol::text::headline;
use protocol::{Goal, Intent, StepKind, Wording};

const TYPES: [&str; 11] =
    ["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];

/// What most of the latest commits do.
#[derive(Clone, Copy)]
pub(super) struct Style {
    prefix: Prefix,
    is_lower_case: bool,
    has_full_stop: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Prefix {
    None,
    /// `fix(parser): …`
    Type,
    /// `parser: …`
    Area,
}

/// The prefix, and the words after it.
fn split(subject: &str) -> (Prefix, &str) {
    match subject.split_once(": ").filter(|(prefix, _)| !prefix.contains(' ')) {
        Some((prefix, rest)) if TYPES.contains(&prefix.split(['(', '!']).next().unwrap_or(prefix)) => {
            (Prefix::Type, rest)
        }
        Some((_, rest)) => (Prefix::Area, rest),
        None => (Prefix::None, subject),
    }
}

impl Style {
    pub fn of(subjects: &[String]) -> Self {
        let mostly = |fits: &dyn Fn((Prefix, &str)) -> bool| {
            subjects.iter().filter(|subject| fits(split(subject))).count() * 2 > subjects.len()
        };
        let prefix = match () {
            () if mostly(&|(prefix, _)| prefix == Prefix::Type) => Prefix::Type,
            () if mostly(&|(prefix, _)| prefix != Prefix::None) => Prefix::Area,
            () => Prefix::None,
        };
        let is_lower_case = mostly(&|(_, words)| words.starts_with(char::is_lowercase));
        Self { prefix, is_lower_case, has_full_stop: mostly(&|(_, words)| words.ends_with('.')) }
    }

    /// The subject comes from the builder's summary, unless that says less than the goal does.
    pub fn subject(self, goal: &Goal, summary: &str, paths: &[String]) -> String {
        let summary = headline(summary, 200);
        let line = if summary.split_whitespace().count() >= 2 { summary } else { headline(&goal.text, 200) };
        let (given, words) = split(&line);
        let prefix = match self.prefix {
            prefix if prefix == given => line[..line.len() - words.len()].to_owned(),
            Prefix::None => String::new(),
            Prefix::Type => format!("{}: ", kind(goal, words, paths)),
            Prefix::Area => area(paths).map(|area| format!("{area}: ")).unwrap_or_default(),
        };
        // What looks like an area may be the name that the line is about.
        let words = if given == Prefix::Area && self.prefix != Prefix::Area { &line } else { words };
        let words = self.cased(words.trim_end_matches('.'));
        headline(&format!("{prefix}{words}{}", if self.has_full_stop { "." } else { "" }), 72)
    }

    /// A first word that may be a name in the code keeps its case.
    fn cased(self, words: &str) -> String {
        let first = words.split(' ').next().unwrap_or_default();
        if !first.starts_with(|character: char| character.is_ascii_alphabetic())
            || !first[1..].bytes().all(|byte| byte.is_ascii_lowercase())
        {
            return words.to_owned();
        }
        let initial =
            if self.is_lower_case { words[..1].to_ascii_lowercase() } else { words[..1].to_ascii_uppercase() };
        initial + &words[1..]
    }
}

fn kind(goal: &Goal, words: &str, paths: &[String]) -> &'static str {
    let starts = |verbs: &[&str]| verbs.iter().any(|verb| words.to_lowercase().starts_with(verb));
    let has_code = paths.iter().any(|path| syntax::Language::of(path).is_some());
    // "Fix the typo in the README" is no fix to those who read the log.
    let intent = match Wording::of(&goal.text).kind() {
        Some(kind) if goal.intent == Intent::FollowUp => kind.into(),
        Some(kind @ (StepKind::Docs | StepKind::Chore)) if !has_code => kind.into(),
        _ => goal.intent,
    };
    match intent {
        Intent::Fix | Intent::FixTests => "fix",
        Intent::Feature => "feat",
        Intent::Refactor => "refactor",
        Intent::Test => "test",
        Intent::Docs => "docs",
        Intent::Change | Intent::FollowUp if starts(&["fix", "correct", "repair"]) => "fix",
        Intent::Change | Intent::FollowUp if starts(&["add", "implement", "support", "create"]) => "feat",
        Intent::Change | Intent::FollowUp if starts(&["document"]) => "docs",
        Intent::Chore | Intent::Change | Intent::FollowUp => "chore",
    }
}

/// The first changed file that is no test, by its folder if its own name says little.
fn area(paths: &[String]) -> Option<&str> {
    let path = paths.iter().find(|path| !gate::is_test_file(path)).or(paths.first())?;
    let mut names = path.rsplit('/').filter_map(|part| part.split('.').find(|piece| !piece.is_empty()));
    names.find(|name| !["__init__", "index", "lib", "main", "mod", "src"].contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_follows_the_history() {
        let cases: [(&[&str], &str, &str); 7] = [
            (&[], "add the sum.", "Add the sum"),
            (&["feat(ui): show it", "fix!: mend it", "Start"], "Correct the sum", "fix: correct the sum"),
            (&["feat: show it"], "fix(calc): Correct the sum", "fix(calc): correct the sum"),
            (&["Show it"], "fix: correct the sum", "Correct the sum"),
            (&["ui: show it", "net/http: mend it"], "Correct the sum", "calc: correct the sum"),
            (&["Showed it.", "Mended it."], "parse_int takes a sign", "parse_int takes a sign."),
            (&["show it"], "done", "the sum is wrong"),
        ];
        let goal = Goal { intent: Intent::Fix, text: "The sum is wrong\nMore".into() };
        for (history, summary, wanted) in cases {
            let style = Style::of(&history.iter().map(ToString::to_string).collect::<Vec<_>>());
            assert_eq!(style.subject(&goal, summary, &["tests/test_calc.py".into(), "src/calc/mod.rs".into()]), wanted);
        }
    }

    #[test]
    fn a_fix_of_prose_or_configuration_is_typed_as_that() {
        let style = Style::of(&["feat: show it".to_owned()]);
        let subject = |text: &str, path: &str| {
            style.subject(&Goal { intent: Intent::Fix, text: text.into() }, "Correct it", &[path.into()])
        };
        assert_eq!(subject("the typo in README.md", "README.md"), "docs: correct it");
        assert_eq!(subject("the CI matrix", "ci.yml"), "chore: correct it");
        assert_eq!(subject("the typo in the greeting", "greet.py"), "fix: correct it");
    }
}
