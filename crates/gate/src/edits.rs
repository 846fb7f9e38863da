//! The files that a change touches, before and after, and the source of the tests in them.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use index::Source;
use repo::Repo;

use crate::error::Result;
use crate::results::{function, name, place};
use crate::tree::Tree;

#[derive(Default)]
pub(crate) struct Edits(pub BTreeMap<String, Edit>);

pub(crate) struct Edit {
    pub before: Version,
    pub after: Version,
}

/// One side of an edit. It is parsed only if someone asks.
pub(crate) struct Version {
    path: String,
    pub text: Option<String>,
    source: OnceLock<Option<Source>>,
    functions: OnceLock<HashMap<String, Vec<TestSource>>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TestSource {
    scope: Vec<String>,
    pub text: String,
    /// With its decorators and parameters.
    pub tokens: Vec<String>,
    pub body: Vec<String>,
}

impl Edits {
    pub fn between(repo: &Repo, base: &Tree, candidate: &Tree) -> Result<Self> {
        let paths: Vec<String> = repo.changes(&base.id, &candidate.id)?.into_iter().map(|it| it.path).collect();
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
}

impl FromIterator<(String, Option<String>, Option<String>)> for Edits {
    fn from_iter<I: IntoIterator<Item = (String, Option<String>, Option<String>)>>(files: I) -> Self {
        let edits = files.into_iter().map(|(path, before, after)| {
            let version =
                |text| Version { path: path.clone(), text, source: OnceLock::new(), functions: OnceLock::new() };
            let edit = Edit { before: version(before), after: version(after) };
            (path, edit)
        });
        Self(edits.collect())
    }
}

impl Edit {
    /// Whether every line that said anything is still there, in order.
    pub fn only_adds(&self) -> bool {
        fn lines(version: &Version) -> Vec<&str> {
            version.text.iter().flat_map(|text| text.lines()).map(str::trim).filter(|line| !line.is_empty()).collect()
        }
        only_grew(&lines(&self.before), &lines(&self.after))
    }
}

impl Version {
    pub fn source(&self) -> Option<&Source> {
        self.source.get_or_init(|| Source::parse(&self.path, self.text.as_deref()?)).as_ref()
    }

    /// By name. Of two with one name in one scope, the later one counts.
    pub fn functions(&self) -> &HashMap<String, Vec<TestSource>> {
        self.functions.get_or_init(|| {
            let mut functions: HashMap<String, Vec<TestSource>> = HashMap::new();
            let Some(source) = self.source() else { return functions };
            let tokens = |range| source.tokens(range).into_iter().map(str::to_owned).collect();
            for function in source.functions() {
                functions.entry(function.name).or_default().push(TestSource {
                    scope: function.scope,
                    text: source.text()[function.whole.clone()].to_owned(),
                    tokens: tokens(function.whole),
                    body: tokens(function.body),
                });
            }
            functions
        })
    }

    fn test(&self, id: &str) -> Option<&TestSource> {
        let namesakes = self.functions().get(name(id))?;
        let scope = function(id).rsplit("::").nth(1).filter(|scope| *scope != place(id));
        namesakes.iter().rfind(|test| test.scope.last().map(String::as_str) == scope).or(namesakes.last())
    }
}

impl TestSource {
    /// How often it asserts something that could be false.
    pub fn checks(&self) -> usize {
        const LEADS: &[&str] = &["assert", "expect", "raises", "warns", "fail", "Error", "Fatal", "verify", "check"];
        let is_hollow = |rest: &[String]| {
            rest.iter()
                .find(|token| !matches!(token.as_str(), "(" | "!"))
                .is_some_and(|it| it.eq_ignore_ascii_case("true"))
        };
        let leads = self.body.iter().enumerate().filter(|(_, token)| LEADS.iter().any(|lead| token.starts_with(lead)));
        leads.filter(|(at, _)| !is_hollow(&self.body[at + 1..])).count()
    }
}

/// Whether `new` is `old` with nothing but insertions.
pub(crate) fn only_grew<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    let mut new = new.iter();
    old.iter().all(|item| new.any(|it| it == item))
}
