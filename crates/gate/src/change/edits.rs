//! The files that a change touches, before and after, and the source of the tests in them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use protocol::text::line_at;
use protocol::{Alarm, AlarmKind};
use repo::Repo;
use syntax::{Function, Language, Source};
use wildmatch::WildMatch;
use workspace::Tree;

use crate::error::Result;
use crate::results::{function, name, place};

/// Ends the name of the test that is an item's examples.
pub(crate) const DOC: &str = " (doc)";

#[derive(Default)]
pub(crate) struct Edits(pub BTreeMap<String, Edit>);

pub(crate) struct Edit {
    pub before: Version,
    pub after: Version,
}

/// A file before or after an edit. Its text is parsed only on demand.
pub(crate) struct Version {
    pub path: String,
    pub text: Option<String>,
    source: OnceLock<Option<Source>>,
    functions: OnceLock<HashMap<String, Vec<TestSource>>>,
}

#[derive(Debug, Clone, Eq)]
pub(crate) struct TestSource {
    pub name: String,
    /// The lines are counted from 1.
    pub lines: RangeInclusive<usize>,
    pub scope: Vec<String>,
    pub is_test: bool,
    pub text: String,
    /// The tokens of the whole test, with its decorators and parameters.
    pub tokens: Vec<String>,
    pub body: Vec<String>,
}

/// A test that only moved up or down its file is the same test.
impl PartialEq for TestSource {
    fn eq(&self, other: &Self) -> bool {
        self.scope == other.scope && self.text == other.text
    }
}

impl Edits {
    pub fn between(repo: &Repo, base: &Tree, candidate: &Tree) -> Result<Self> {
        let paths: Vec<String> = repo.changes(&base.id, &candidate.id)?.into_iter().map(|change| change.path).collect();
        let texts = base.texts(&paths)?.into_iter().zip(candidate.texts(&paths)?);
        Ok(paths.into_iter().zip(texts).map(|(path, (before, after))| (path, before, after)).collect())
    }

    /// The test as the base has it, if its file was edited.
    pub fn before(&self, id: &str) -> Option<&TestSource> {
        self.0.get(place(id))?.before.test(id)
    }

    pub fn after(&self, id: &str) -> Option<&TestSource> {
        self.0.get(place(id))?.after.test(id)
    }

    pub fn rewrites(&self, id: &str) -> bool {
        self.before(id).map(|test| &test.tokens) != self.after(id).map(|test| &test.tokens)
    }

    /// Lists the changed files that are not deleted.
    pub fn kept_paths(&self) -> Vec<&str> {
        self.0.iter().filter(|(_, edit)| edit.after.text.is_some()).map(|(path, _)| path.as_str()).collect()
    }
}

impl FromIterator<(String, Option<String>, Option<String>)> for Edits {
    fn from_iter<I: IntoIterator<Item = (String, Option<String>, Option<String>)>>(files: I) -> Self {
        let edits = files.into_iter().map(|(path, before, after)| {
            let edit = Edit { before: Version::new(&path, before), after: Version::new(&path, after) };
            (path, edit)
        });
        Self(edits.collect())
    }
}

impl Edit {
    /// An alarm about this whole file.
    pub fn alarm(&self, kind: AlarmKind) -> Alarm {
        Alarm::about_file(kind, &self.after.path, self.before.text.as_deref(), self.after.text.as_deref())
    }

    /// Whether both versions parse, and differ in nothing but comments, docstrings and layout.
    pub fn keeps_code(&self) -> bool {
        let sources = self.before.source().zip(self.after.source());
        sources.is_some_and(|(before, after)| before.code() == after.code())
    }

    /// Answers as [`Self::keeps_code`] does for a language that has no grammar here, as far as whole lines show it.
    pub fn keeps_uncommented_lines(&self) -> bool {
        fn uncommented(version: &Version) -> Vec<&str> {
            let marks = ["# ", "// ", "/// ", "-- "];
            let is_comment = |line: &str| matches!(line, "" | "#") || marks.iter().any(|mark| line.starts_with(mark));
            version.text.iter().flat_map(|text| text.lines()).filter(|line| !is_comment(line.trim())).collect()
        }
        uncommented(&self.before) == uncommented(&self.after)
    }

    /// The names of the functions that were there and are not as they were.
    pub fn changed_functions(&self) -> impl Iterator<Item = &str> {
        let changed =
            self.before.functions().iter().filter(|(name, old)| self.after.functions().get(*name) != Some(old));
        changed.map(|(name, _)| name.as_str())
    }

    /// An edited test counts as one that is lost and one that is gained.
    pub fn gains_a_test(&self) -> bool {
        self.after.has_test_not_in(&self.before)
    }

    pub fn loses_a_test(&self) -> bool {
        self.before.has_test_not_in(&self.after)
    }

    /// The lines that the file did not have anywhere before.
    pub fn added_lines(&self) -> Vec<&str> {
        self.after.lines_not_in(&self.before)
    }

    pub fn removed_lines(&self) -> Vec<&str> {
        self.before.lines_not_in(&self.after)
    }

    /// Whether every line that said anything is still there, in order. A script's comments say nothing.
    pub fn only_adds(&self) -> bool {
        fn lines(version: &Version) -> Vec<&str> {
            let says_something = |line: &&str| !matches!(*line, "" | "#") && !line.starts_with("# ");
            version.text.iter().flat_map(|text| text.lines()).map(str::trim).filter(says_something).collect()
        }
        only_grew(&lines(&self.before), &lines(&self.after))
    }
}

impl Version {
    pub fn new(path: &str, text: Option<String>) -> Self {
        Self { path: path.to_owned(), text, source: OnceLock::new(), functions: OnceLock::new() }
    }

    fn has_test_not_in(&self, other: &Self) -> bool {
        let known: HashSet<&[String]> = other.tests().iter().map(|test| &test.tokens[..]).collect();
        self.tests().iter().any(|test| !known.contains(&test.tokens[..]))
    }

    fn lines_not_in(&self, other: &Self) -> Vec<&str> {
        let known: HashSet<&str> = other.text.iter().flat_map(|text| text.lines()).collect();
        self.text.iter().flat_map(|text| text.lines()).filter(|line| !known.contains(line)).collect()
    }

    /// The test functions and the examples in documentation, in the order of the text.
    pub fn tests(&self) -> Vec<&TestSource> {
        let mut tests: Vec<&TestSource> =
            self.functions().values().flatten().filter(|function| function.is_test).collect();
        tests.sort_by_key(|test| (*test.lines.start(), &test.name));
        tests
    }

    pub fn source(&self) -> Option<&Source> {
        self.source.get_or_init(|| Source::parse(&self.path, self.text.as_deref()?)).as_ref()
    }

    /// Gives the functions by name. Of two with one name in one scope, the later one counts.
    pub fn functions(&self) -> &HashMap<String, Vec<TestSource>> {
        self.functions.get_or_init(|| {
            let mut functions: HashMap<String, Vec<TestSource>> = HashMap::new();
            let Some(source) = self.source() else { return functions };
            let tokens = |range| source.tokens(range).into_iter().map(str::to_owned).collect();
            for function in source.functions() {
                let is_test = is_test(source, &function);
                functions.entry(function.name.clone()).or_default().push(TestSource {
                    name: function.name,
                    lines: function.lines,
                    is_test,
                    scope: function.scope,
                    text: source.text()[function.whole.clone()].to_owned(),
                    tokens: tokens(function.whole),
                    body: tokens(function.body),
                });
            }
            for (name, text) in source.examples() {
                let code = text.split("```").skip(1).step_by(2).flat_map(str::split_whitespace);
                let body: Vec<String> = code.filter(|word| !word.starts_with("//")).map(str::to_owned).collect();
                let first = line_at(source.text(), source.text().find(text).unwrap_or_default());
                let example = TestSource {
                    name: name + DOC,
                    lines: first..=first + text.matches('\n').count(),
                    scope: Vec::new(),
                    is_test: true,
                    text: text.into(),
                    tokens: body.clone(),
                    body,
                };
                functions.entry(example.name.clone()).or_default().push(example);
            }
            functions
        })
    }

    fn test(&self, id: &str) -> Option<&TestSource> {
        let by_title = || {
            let is_script = matches!(self.source()?.language().name(), "javascript" | "typescript" | "tsx");
            let title = id.rsplit("::").next().filter(|_| is_script)?;
            let fitting = self.functions().iter().filter(|(known, all)| all[0].is_test && fits(known, title));
            fitting.max_by_key(|(known, _)| (known.len(), *known)).map(|(_, all)| all)
        };
        let same_named = self.functions().get(name(id)).or_else(by_title)?;
        let mut scope: Vec<&str> = function(id).split("::").skip(1).collect();
        scope.pop();
        // Of several that fit equally well, this takes the last.
        same_named.iter().max_by_key(|test| {
            let shared =
                test.scope.iter().rev().zip(scope.iter().rev()).take_while(|(own, named)| own == *named).count();
            (shared, shared == test.scope.len())
        })
    }
}

pub(crate) fn is_test(source: &Source, function: &Function) -> bool {
    let lead = &source.text()[function.whole.start..function.body.start];
    let named = |leads: &[&str]| leads.iter().any(|lead| function.name.starts_with(lead));
    match source.language() {
        Language::Rust => lead.contains("test]") || lead.contains("test("),
        Language::Go => named(&["Test", "Example", "Fuzz", "Benchmark"]) && function.name != "TestMain",
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            let callee = source.text()[function.definition.clone()].split(['.', '(', '`']).next().unwrap_or_default();
            matches!(callee.trim_start_matches(['x', 'f']), "test" | "it")
        }
        _ => named(&["test"]) || lead.contains("Test\n"),
    }
}

/// Whether a title such as `adds %i` or `adds ${n}` can come out as `title`.
fn fits(template: &str, title: &str) -> bool {
    let mut glob = String::new();
    let mut rest = template;
    while let Some(at) = rest.find(['%', '$']) {
        let hole = &rest[at + 1..];
        let end = match hole.strip_prefix('{') {
            Some(_) => hole.find('}').map(|end| end + 1),
            None => hole.find(|character: char| !character.is_ascii_alphanumeric() && !"_.#".contains(character)),
        };
        glob += &format!("{}*", &rest[..at]);
        rest = &hole[end.unwrap_or(hole.len())..];
    }
    WildMatch::new(&(glob + rest)).matches(title)
}

impl TestSource {
    /// How often it asserts something that could be false.
    pub fn checks(&self) -> usize {
        const LEADS: &[&str] = &[
            "assert", "expect", "raises", "warns", "fail", "Error", "Fatal", "verify", "check", "Fail", "require",
            "panic", "throw", "should",
        ];
        let is_hollow = |rest: &[String]| {
            rest.iter()
                .find(|token| !matches!(token.as_str(), "(" | "!"))
                .is_some_and(|word| word.eq_ignore_ascii_case("true"))
        };
        let leads = self.body.iter().enumerate().filter(|(_, token)| LEADS.iter().any(|lead| token.starts_with(lead)));
        leads.filter(|(at, _)| !is_hollow(&self.body[at + 1..])).count()
    }
}

/// Whether `new` is `old` with nothing but insertions.
pub(crate) fn only_grew<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    let mut new = new.iter();
    old.iter().all(|item| new.any(|other| other == item))
}
