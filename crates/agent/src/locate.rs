//! Finds the functions that a traceback points to, that a request or a failing test names, or that the index ranks high.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use index::Index;
use protocol::text::words;
use protocol::{Goal, Intent, Problem};
use repo::edit::Files;
use syntax::{Function, Language, Source};

use crate::blocking::blocking;
use crate::session::AgentSession;

const MOST_NAMES: usize = 80;
const MOST_FILES: usize = 24;
const MOST_RANKED: usize = 3;

/// How strongly each kind of clue points to a function.
const IN_TRACEBACK: u32 = 100;
const IN_REQUEST: u32 = 70;
const IN_FAILING_LINE: u32 = 60;
const IN_OUTPUT: u32 = 40;
const RANKED_FIRST: u32 = 36;
const FILE_IN_REQUEST: u32 = 30;
const IN_NAMED_CLASS: u32 = 15;
const FILE_IN_OUTPUT: u32 = 10;

/// A function, or a whole file.
#[derive(Clone)]
pub(crate) struct Place {
    pub path: String,
    pub source: Arc<Source>,
    pub function: Option<Function>,
    /// The line that a traceback names.
    pub line: Option<usize>,
    score: u32,
}

impl Place {
    /// Returns as much text as fits around the line that matters, after the number of that text's first line.
    pub fn excerpt(&self, room: usize) -> (usize, String) {
        let lines: Vec<&str> = self.source.text().lines().collect();
        let line = self.line.unwrap_or(1);
        let around = line.saturating_sub(15).max(1)..=line + 10;
        let span = match &self.function {
            Some(function) if function.whole.len() <= room || self.line.is_none() => function.lines.clone(),
            _ => around,
        };
        let mut text = String::new();
        for line in span.clone().map_while(|number| lines.get(number - 1)) {
            if text.len() + line.len() > room {
                return (*span.start(), if text.len() < 200 { String::new() } else { text + "..." });
            }
            text += &format!("{line}\n");
        }
        (*span.start(), text)
    }
}

/// Finds places outside the tests, the likeliest first. `output` is what the failing tests printed.
pub(crate) async fn locate(session: &AgentSession<'_>, output: &str) -> Result<Vec<Place>, Problem> {
    let clues = Clues {
        root: session.bench.path().to_owned(),
        index_folder: session.settings.index.clone(),
        files: session.brief.files.to_vec(),
        goal: session.brief.goal.clone(),
        output: output.to_owned(),
    };
    blocking(move || find_places(&clues)).await
}

/// The search owns its inputs, so that it can run on the blocking pool.
struct Clues {
    root: PathBuf,
    index_folder: PathBuf,
    files: Vec<String>,
    goal: Goal,
    output: String,
}

fn find_places(Clues { root, index_folder, files, goal, output }: &Clues) -> Vec<Place> {
    let output = output.as_str();
    let request = goal.text.as_str();
    let index = Index::open_folder(index_folder, root, None, &|_, _| ());
    let (Ok(reader), Ok(index)) = (Files::open(root), index) else { return Vec::new() };
    let mut finder = Finder { index: &index, reader, sources: BTreeMap::new(), places: Vec::new() };
    let frames = frames(output, files);
    for (depth, (path, line)) in (0..).zip(&frames).filter(|(_, (path, _))| !is_test_file(path)) {
        // Python prints the innermost frame last.
        finder.add_place_at(path, Some(*line), IN_TRACEBACK + depth.min(40));
    }
    let mut names: BTreeMap<String, u32> = BTreeMap::new();
    let tests = finder.tests_at(&frames);
    let failing: String = output.lines().filter(|line| line.starts_with(['>', 'E'])).collect();
    let texts = [(output, IN_OUTPUT), (&tests, IN_OUTPUT), (&failing, IN_FAILING_LINE)];
    for (text, weight) in texts {
        names.extend(called(text).map(|name| (name.to_owned(), weight)));
    }
    let tested = words(output).filter_map(|word| word.strip_prefix("test_"));
    for (name, weight) in tested.map(|word| (word, IN_OUTPUT / 2)).chain(words(request).map(|word| (word, IN_REQUEST)))
    {
        *names.entry(name.to_owned()).or_default() += weight;
    }
    finder.add_definitions(&names, request);
    finder.places.sort_by_key(|place| std::cmp::Reverse(place.score));

    // The fault is often one call deeper than the function that a test names.
    let mut callees = BTreeMap::new();
    for place in finder.places.iter().take(3).rev() {
        let body = place.function.as_ref().map_or("", |function| &place.source.text()[function.body.clone()]);
        callees.extend(called(body).map(|name| (name.to_owned(), place.score.min(IN_FAILING_LINE) / 2)));
    }
    callees.retain(|name, _| !names.contains_key(name));
    finder.add_definitions(&callees, request);

    // The words of `fix tests` say nothing of the code.
    let query = if goal.intent == Intent::FixTests { output.to_owned() } else { format!("{request}\n{output}") };
    let ranked = index.search(&query, 20).into_iter().filter(|hit| hit.symbol.is_some() && !is_test_file(&hit.path));
    for (rank, found) in (0..).zip(ranked.take(MOST_RANKED)) {
        if finder.places.iter().all(|place| place.path != found.path) {
            finder.add_place_at(&found.path, Some(found.line), RANKED_FIRST - 2 * rank);
        }
    }

    let code: Vec<&String> = files.iter().filter(|path| Language::of(path).is_some() && !is_test_file(path)).collect();
    for (text, weight) in [(request, FILE_IN_REQUEST), (output, FILE_IN_OUTPUT)] {
        let said: BTreeSet<&str> = words(text).flat_map(|word| [word, word.trim_start_matches("test_")]).collect();
        let stem = |path: &'_ str| Path::new(path).file_stem().map(|stem| stem.to_string_lossy().into_owned());
        let named = code.iter().filter(|path| code.len() == 1 || stem(path).is_some_and(|name| said.contains(&*name)));
        named.take(3).for_each(|path| finder.add_place_at(path, None, weight));
    }
    finder.places.sort_by_key(|place| std::cmp::Reverse(place.score));
    finder.places
}

struct Finder<'a> {
    index: &'a Index,
    reader: Files,
    sources: BTreeMap<String, Option<Arc<Source>>>,
    places: Vec<Place>,
}

impl Finder<'_> {
    fn source(&mut self, path: &str) -> Option<Arc<Source>> {
        let parse = || Source::parse(path, self.reader.read(path).ok()?).map(Arc::new);
        self.sources.entry(path.to_owned()).or_insert_with(parse).clone()
    }

    fn add_place_at(&mut self, path: &str, line: Option<usize>, score: u32) {
        if let Some(source) = self.source(path) {
            let function =
                line.and_then(|line| source.functions().into_iter().find(|function| function.lines.contains(&line)));
            self.add(Place { path: path.to_owned(), source, function, line, score });
        }
    }

    fn add(&mut self, place: Place) {
        match self.places.iter_mut().find(|known| known.path == place.path && known.function == place.function) {
            Some(known) => known.score = known.score.max(place.score) + 1,
            None => self.places.push(place),
        }
    }

    /// The source of the tests that the frames lie in.
    fn tests_at(&mut self, frames: &[(&str, usize)]) -> String {
        let mut text = String::new();
        for (path, line) in frames.iter().filter(|(path, _)| is_test_file(path)).take(8) {
            let Some(source) = self.source(path) else { continue };
            let test = source.functions().into_iter().find(|function| function.lines.contains(line));
            text += test.map_or("", |test| &source.text()[test.whole]);
        }
        text
    }

    fn add_definitions(&mut self, names: &BTreeMap<String, u32>, request: &str) {
        let mut wanted: Vec<&str> = names.keys().map(String::as_str).collect();
        wanted.sort_by_key(|name| std::cmp::Reverse((names[*name], name.len())));
        wanted.truncate(MOST_NAMES);
        let mut paths: Vec<String> = Vec::new();
        for symbol in
            wanted.iter().flat_map(|name| self.index.definitions(name)).filter(|symbol| !is_test_file(&symbol.path))
        {
            if paths.len() < MOST_FILES && !paths.contains(&symbol.path) {
                paths.push(symbol.path);
            }
        }
        for path in &paths {
            let Some(source) = self.source(path) else { continue };
            for function in source.functions() {
                let in_class = function.scope.iter().any(|scope| names.contains_key(scope));
                let weight = names.get(&function.name).copied().unwrap_or(0);
                // A request is mostly ordinary words, and some of them are the names of functions by chance.
                let is_prose = weight == IN_REQUEST && !in_class && !is_written_as_code(&function.name, request);
                let score = if is_prose { IN_OUTPUT - 1 } else { weight } + if in_class { IN_NAMED_CLASS } else { 0 };
                if score > 0 {
                    let path = path.to_owned();
                    let source = Arc::clone(&source);
                    self.add(Place { path, source, function: Some(function), line: None, score });
                }
            }
        }
    }
}

fn is_test_file(path: &str) -> bool {
    gate::is_test_file(path) || path.starts_with("tests/") || path.starts_with("test/")
}

pub(crate) fn is_written_as_code(name: &str, request: &str) -> bool {
    name.contains(|character: char| character == '_' || character.is_uppercase())
        || [format!("{name}("), format!("`{name}"), format!(".{name}")].iter().any(|form| request.contains(form))
}

/// The names that stand before an opening parenthesis.
fn called(text: &str) -> impl Iterator<Item = &str> {
    let names = text.match_indices('(').map(|(at, _)| &text[..at]);
    names
        .filter_map(|before| before.rsplit(|character: char| !character.is_alphanumeric() && character != '_').next())
        .filter(|name| !name.is_empty())
}

/// Each `path:line` and `File "path", line N` that names one of the files, in order.
fn frames<'a>(output: &str, files: &'a [String]) -> Vec<(&'a str, usize)> {
    let resolve = |path: &str| {
        let mut suffixes = std::iter::once(path).chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
        let is_foreign = path.contains("-packages/") || path.contains("node_modules/") || path.contains("/lib/python");
        let at = suffixes.find_map(|suffix| files.binary_search_by(|file| file.as_str().cmp(suffix)).ok());
        at.filter(|_| !is_foreign).map(|at| files[at].as_str())
    };
    let number = |text: &str| text.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok();
    let frame = |line: &str| {
        if let Some((path, rest)) = line.split_once("File \"").and_then(|(_, rest)| rest.split_once("\", line ")) {
            return resolve(path).zip(number(rest));
        }
        line.match_indices(':').find_map(|(at, _)| {
            let line_number = number(&line[at + 1..])?;
            Some((resolve(&line[..at]).or_else(|| resolve(line[..at].rsplit([' ', '(', '\t']).next()?))?, line_number))
        })
    };
    output.lines().filter_map(frame).collect()
}

#[cfg(test)]
mod tests {
    use super::frames;

    #[test]
    fn frames_of_common_runners_are_read_and_those_of_dependencies_are_not() {
        let files = ["a b.py", "src/a.rs", "src/b.js", "util.py"].map(String::from);
        let output = "a b.py:3: in f\n  File \"/p/util.py\", line 7, in g\npanicked at src/a.rs:9:5:\n\
                      at h (/p/src/b.js:2:1)\n.venv/lib/site-packages/x/util.py:1: KeyError";
        assert_eq!(frames(output, &files), [("a b.py", 3), ("util.py", 7), ("src/a.rs", 9), ("src/b.js", 2)]);
    }
}
