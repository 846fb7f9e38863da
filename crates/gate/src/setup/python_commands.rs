//! Takes from a project's own commands how it starts its Python tests, and leaves out what serves only their report.

use std::collections::BTreeMap;

use workspace::Tree;
use workspace::commands::in_folder_of;
use workspace::paths::{file_name, normalised};

use super::declared::assignments;
use super::{Declared, command_line};
use crate::pipeline::{Purpose, Step};
use crate::runner::is_launcher;

/// The options of pytest and its usual plug-ins whose value may be a word of its own.
const WITH_VALUE: &str = "-k -m -p -c -o -W -n -r --ds --dc --ignore --ignore-glob --deselect --rootdir --cov --cov-report \
                          --cov-config --cov-fail-under --junitxml --junit-xml --maxfail --tb --durations --basetemp \
                          --import-mode --doctest-glob --color --dist --numprocesses --timeout --html";
/// The starts of the options that only shape the report, or that would fight with the gate's own.
const LEFT_OUT: &str = "-v -q -r -x -n -l --verbos --quiet --exitfirst --failfast --maxfail --junit --tb --durations \
                        --basetemp --color --dist --numprocesses --parallel --showlocals --html --log- --ff --failed-first";
/// The options with which a command does something else than to test the project.
const NOT_A_TEST_RUN: &str = "--collect-only --co --version --help -h --pyargs --pdb --lf --last-failed --snapshot-update \
                              --benchmark-only --codspeed --fixtures";
/// The variables that say which code and settings the tests get. Others often name a service that only CI has.
const ESSENTIAL_VARIABLES: &[&str] = &["DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "PYTHONPATH", "TZ"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Pytest,
    Unittest,
    /// A script of the project's that starts its tests.
    Launcher,
    /// A test that is run as a program.
    Script,
}

/// A way to run Python tests, with any interpreter.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct TestRun {
    pub kind: Kind,
    /// The folder is empty, or ends in `/`.
    pub folder: String,
    pub variables: BTreeMap<String, String>,
    /// The interpreter's arguments, but for the paths.
    pub arguments: Vec<String>,
    /// The files and folders that end the command, from its folder.
    pub paths: Vec<String>,
}

impl TestRun {
    pub fn new(kind: Kind, folder: &str, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
        Self { kind, folder: folder.to_owned(), arguments, ..Self::default() }
    }

    /// `None` if the step runs no Python tests, or only a selection of them.
    pub fn of(tree: &Tree, step: &Step) -> Option<Self> {
        let words = step.words.as_slice();
        tree.under(&step.folder).next()?;
        let run = Self { folder: step.folder.clone(), variables: step.variables.clone(), ..Self::default() };
        let is_pytest = |word: &String| matches!(file_name(word), "pytest" | "py.test");
        if let Some(at) = words.iter().rposition(is_pytest).filter(|_| step.purpose == Purpose::Tests) {
            let is_started =
                at == 0 || words[at - 1] == "-m" || words[..at].iter().any(|word| word == "run" || word == "exec");
            return run.with_pytests(tree, &words[at + 1..]).filter(|_| is_started);
        }
        let (kind, arguments) = other_start(words)?;
        let is_kept =
            |word: &&String| !word.contains('$') && !is_among_starts(LEFT_OUT, word) && word.parse::<u8>().is_err();
        let arguments: Vec<String> = arguments.iter().filter(is_kept).cloned().collect();
        let file = match arguments.as_slice() {
            [flag, module, ..] if flag == "-m" => format!("{}.py", module.replace('.', "/")),
            _ => arguments.first()?.clone(),
        };
        let is_installed = matches!(file.as_str(), "unittest.py" | "django.py");
        (is_installed || tree.has(&run.path(&file))).then_some(Self { kind, arguments, ..run })
    }

    fn with_pytests(mut self, tree: &Tree, words: &[String]) -> Option<Self> {
        self.arguments = vec!["-m".into(), "pytest".into()];
        let has_threshold = words.iter().any(|word| word.starts_with("--cov-fail-under"));
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                let before_glob =
                    word.split_once('*').map_or(word.as_str(), |(start, _)| workspace::paths::folder(start));
                let path = normalised(before_glob);
                if self.has(tree, &path) {
                    if !path.is_empty() {
                        self.paths.push(path);
                    }
                } else if word.contains('$') {
                    // The variable stands for the arguments that a person may add.
                } else if self.arguments.last().is_some_and(|last| last.starts_with("--") && !last.contains('=')) {
                    self.arguments.push(word.clone());
                } else {
                    return None;
                }
                continue;
            }
            let separate = words.next_if(|next| is_among(WITH_VALUE, word) && !next.starts_with('-'));
            let (name, joined) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let value = separate.map(String::as_str).or(joined).unwrap_or_default();
            let selects = matches!(name, "-k" | "-m") && !value.starts_with("not ") && !value.contains('$');
            if selects || is_among(NOT_A_TEST_RUN, name) {
                return None;
            }
            let only_reports = name.starts_with("--cov") && (!has_threshold || name == "--cov-report");
            if !only_reports && !is_among_starts(LEFT_OUT, name) && !value.contains('$') && name != "--" {
                self.arguments.extend([word].into_iter().chain(separate).cloned());
            }
        }
        Some(self)
    }

    fn path(&self, path: &str) -> String {
        normalised(&format!("{}{path}", self.folder))
    }

    fn has(&self, tree: &Tree, path: &str) -> bool {
        let path = self.path(path);
        path.is_empty() || tree.has(&path) || tree.under(&format!("{path}/")).next().is_some()
    }

    /// How many of those test files it would run.
    pub fn reach(&self, tree: &Tree, tests: &[&str]) -> usize {
        let named = match self.kind {
            Kind::Pytest => self.paths.clone(),
            Kind::Script => self.arguments[..1].to_vec(),
            Kind::Launcher => Vec::new(),
            Kind::Unittest => {
                let labels = self.arguments.iter().skip(2).filter(|word| !word.starts_with('-') && *word != ".");
                let paths =
                    labels.flat_map(|label| [label.clone(), label.replace('.', "/"), label.replace('.', "/") + ".py"]);
                paths.filter(|path| self.has(tree, path)).collect()
            }
        };
        let places: Vec<String> =
            if named.is_empty() { vec![self.path("")] } else { named.iter().map(|path| self.path(path)).collect() };
        tests.iter().filter(|test| places.iter().any(|place| std::path::Path::new(test).starts_with(place))).count()
    }

    /// Takes in the paths of a run that differs in nothing else, as when unit and integration tests run in turn.
    pub fn absorb(&mut self, other: &Self) {
        if self.folder == other.folder && self.arguments == other.arguments && !self.paths.is_empty() {
            let is_covered = |path: &String| self.paths.iter().any(|own| std::path::Path::new(path).starts_with(own));
            let more: Vec<String> = other.paths.iter().filter(|path| !is_covered(path)).cloned().collect();
            self.paths.extend(more);
        }
    }

    /// Copies the run with only the variables that hold anywhere, and with no threshold of coverage.
    pub fn plainer(&self) -> Self {
        let mut plain = self.with_essential_variables();
        let pairs = self.arguments.iter().enumerate();
        let is_of_coverage = |at: usize, word: &str| {
            let follows_option =
                at > 0 && self.arguments[at - 1].starts_with("--cov") && !self.arguments[at - 1].contains('=');
            word.starts_with("--cov") || (follows_option && !word.starts_with('-'))
        };
        plain.arguments = pairs.filter(|(at, word)| !is_of_coverage(*at, word)).map(|(_, word)| word.clone()).collect();
        plain
    }

    pub fn with_essential_variables(&self) -> Self {
        let mut run = self.clone();
        run.variables.retain(|name, _| ESSENTIAL_VARIABLES.contains(&name.as_str()));
        run
    }

    /// `python` is the start of the command, up to and with the interpreter.
    pub fn command(&self, python: &str) -> String {
        let words = command_line(self.arguments.iter().chain(&self.paths));
        in_folder_of(&self.folder, &format!("{}{python} {words}", assignments(&self.variables)))
    }
}

/// The commands with which the project starts a launcher of its own. It may run the tests in more ways than one.
pub(crate) fn launchers(tree: &Tree, declared: &Declared, python: &str) -> Vec<String> {
    let runs = declared.steps.iter().filter_map(|step| TestRun::of(tree, step));
    let launchers = runs.filter(|run| run.kind == Kind::Launcher && run.folder.is_empty());
    launchers.map(|run| run.with_essential_variables().command(python)).collect()
}

/// The interpreter's arguments, if the words start tests with something else than pytest.
fn other_start(words: &[String]) -> Option<(Kind, Vec<String>)> {
    let program = file_name(words.first()?).to_lowercase();
    if program.starts_with("django-admin") {
        return other_start(&[&["python".into(), "-m".into(), "django".into()], &words[1..]].concat());
    }
    let is_python = ["python", "coverage", "$"].iter().any(|start| program.starts_with(start));
    let starts = |word: &String| word == "-m" || word.strip_suffix(".py").is_some();
    let at = words.iter().position(starts).filter(|at| is_python || *at == 0)?;
    let arguments: Vec<String> = words[at..].iter().map(|word| word.trim_start_matches("./").to_owned()).collect();
    let kind = match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["-m", "coverage", ..] => return other_start(&arguments[1..]),
        ["-m", "unittest", ..] | ["-m", "django", "test", ..] => Kind::Unittest,
        [script, "test", ..] if file_name(script) == "manage.py" => Kind::Unittest,
        ["-m", name, ..] | [name, ..] if is_launcher(name) => Kind::Launcher,
        [script, ..] if script.contains("test") => Kind::Script,
        _ => return None,
    };
    Some((kind, arguments))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn is_among_starts(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|start| word.starts_with(start))
}
