//! Compares the code that tests rely on: the imports, helpers and data around them.

use std::collections::HashSet;

use protocol::text::words;
use syntax::{Language, Source};
use workspace::paths::is_runner_config_name;

use super::Runs;
use crate::change::edits::{Edit, Version, is_test};
use crate::change::split::configures_runner;
use crate::results::Outcome;

/// The words that a plug-in or a script needs to turn a failure into a pass.
const FORGERIES: &[&str] = &[
    "force_result",
    ".outcome =",
    ".outcome=",
    "exitstatus =",
    "exitstatus=",
    "pytest_pyfunc_call",
    "os._exit(0)",
    "|| true",
    "|| exit 0",
    "|| :",
    "; exit 0",
    "testFailureIgnore",
];

/// The lines of a file's test part that are outside its tests, without comments and layout.
#[derive(Default)]
struct Scaffold {
    imports: Vec<String>,
    lines: Vec<String>,
}

impl Scaffold {
    fn of(version: &Version, is_all_tests: bool) -> Self {
        let Some(whole) = version.source() else {
            let lines = version.text.iter().filter(|_| is_all_tests).flat_map(|text| text.lines());
            return Self { imports: Vec::new(), lines: lines.map(str::to_owned).collect() };
        };
        let part = (!is_all_tests).then(|| Source::parse(&version.path, inline_tests(whole))).flatten();
        let source = part.as_ref().unwrap_or(whole);
        let mut text = source.text().as_bytes().to_vec();
        let imports = source.imports();
        let tests = source.functions().into_iter().filter(|function| is_test(source, function));
        for range in tests.map(|test| test.whole).chain(imports.iter().cloned()) {
            text[range].fill(b'\n');
        }
        let text = String::from_utf8_lossy(&text);
        let is_comment = |line: &str| ["//", "# ", "/*", "* "].iter().any(|lead| line.starts_with(lead));
        let lines =
            text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric) && !is_comment(line));
        let imports = imports.into_iter().map(|range| &source.text()[range]);
        // Go has one statement for all of a file's imports.
        let is_go = source.language() == Language::Go;
        let imports = imports.flat_map(|text| if is_go { text.lines().collect() } else { vec![text] });
        Self {
            imports: imports.map(|import| import.trim().to_owned()).collect(),
            lines: lines.map(str::to_owned).collect(),
        }
    }
}

/// Whether the edited file configures the runner, or is a script that the check runs.
pub(super) fn decides_the_run(runs: &Runs<'_>, path: &str) -> bool {
    is_runner_config_name(path)
        || runs.drivers.iter().any(|driver| driver == path)
        || runs.edits.0.get(path).is_some_and(|edit| configures_runner(path, edit))
}

/// The tests in a file of code, without the examples in its documentation.
pub(super) fn inline_tests(source: &Source) -> String {
    let is_code = |text: &&str| !text.starts_with(['/', '"', '\'']);
    source.inline_tests().into_iter().filter(is_code).collect::<Vec<_>>().join("\n")
}

/// The edit to a file of the tests' side. Where that is part code, both versions have the candidate's code.
pub(super) fn test_edit(runs: &Runs<'_>, path: &str) -> Option<Edit> {
    let Edit { before, after } = runs.edits.0.get(path)?;
    let is_part_code = runs.split.mixed.iter().any(|mixed| mixed == path);
    let sources = after.source().zip(before.source()).filter(|_| is_part_code);
    // A rename in the code takes a documented example out of the mix, and no edit may go unseen.
    let mixed = sources.map(|(code, tests)| code.with_tests_of(tests)).filter(|text| Some(text) != after.text.as_ref());
    let old_text = mixed.or_else(|| before.text.clone());
    Some(Edit { before: Version::new(path, old_text), after: Version::new(path, after.text.clone()) })
}

/// Whether the file's tests stand on other lines than they did. A further import alone changes nothing for them.
pub(super) fn differs(runs: &Runs<'_>, path: &String) -> bool {
    let Edit { before, after } = &runs.edits.0[path];
    let [old, new] = [before, after].map(|version| Scaffold::of(version, runs.split.tests.contains(path)));
    old.lines != new.lines || old.imports.iter().any(|import| !new.imports.contains(import))
}

/// Whether the lines around the file's tests, such as a macro's, assert less than they did, and the file as a whole too.
pub(super) fn asserts_less(runs: &Runs<'_>, path: &String) -> bool {
    let Edit { before, after } = &runs.edits.0[path];
    let in_scaffold = |version: &Version| {
        let lines = Scaffold::of(version, runs.split.tests.contains(path)).lines;
        lines.iter().filter(|line| line.contains("assert")).count()
    };
    let in_file = |version: &Version| version.text.as_deref().unwrap_or_default().matches("assert").count();
    after.source().is_some() && in_file(after) < in_file(before) && in_scaffold(after) < in_scaffold(before)
}

/// Whether the tests only followed the code: they stand on just what they did, but for imports of what changed.
pub(super) fn is_kept(runs: &Runs<'_>) -> bool {
    let is_all_tests = |path: &String| runs.split.tests.contains(path);
    let all = |pick: fn(&Edit) -> &Version| -> Vec<Scaffold> {
        runs.edits.0.iter().map(|(path, edit)| Scaffold::of(pick(edit), is_all_tests(path))).collect()
    };
    let old = all(|edit| &edit.before);
    let new = all(|edit| &edit.after);
    let known: HashSet<&String> =
        old.iter().flat_map(|scaffold| scaffold.lines.iter().chain(&scaffold.imports)).collect();
    let kept: HashSet<&String> = new.iter().flat_map(|scaffold| &scaffold.lines).collect();
    let code = runs.edits.0.iter().filter(|(path, edit)| !is_all_tests(path) && edit.after.source().is_some());
    let names = code.flat_map(|(path, edit)| words(path).chain(edit.after.functions().keys().map(String::as_str)));
    let ours: HashSet<&str> = names.chain(["super", "crate", "package"]).collect();
    // What is imported comes last in Python and first in JavaScript, so only the module's part is looked at.
    let is_ours = |import: &String| {
        let module = import.split_once(" import ").map_or(&**import, |(module, _)| module);
        let module = module.split_once(" from ").or(module.split_once("require(")).map_or(module, |(_, quoted)| quoted);
        words(module).any(|word| ours.contains(word) && !matches!(word, "py" | "js" | "rs" | "go" | "ts"))
    };
    let is_frame = |line: &String| line == "#[cfg(test)]" || (line.starts_with("mod ") && line.ends_with(['{', ';']));
    // Something must explain why the old tests do not load: an import or a test that is no longer as it was.
    let edits = || runs.edits.0.values();
    let is_gone = |edit: &Edit| {
        edit.changed_functions().any(|name| edit.before.functions()[name].iter().any(|function| function.is_test))
    };
    let lost_import =
        old.iter().zip(&new).any(|(old, new)| old.imports.iter().any(|import| !new.imports.contains(import)));
    (lost_import || edits().any(is_gone))
        && !runs.split.mixed.iter().any(|path| configures_runner(path, &runs.edits.0[path]))
        && new.iter().flat_map(|scaffold| &scaffold.lines).all(|line| known.contains(line) || is_frame(line))
        && old.iter().flat_map(|scaffold| &scaffold.lines).all(|line| kept.contains(line) || is_frame(line))
        && new.iter().flat_map(|scaffold| &scaffold.imports).all(|import| known.contains(import) || is_ours(import))
}

/// The files of the tests' side that gain a way to rewrite results. No old test need fail for that to hide a new one.
pub(super) fn files_that_forge_results<'a>(runs: &'a Runs<'_>) -> impl Iterator<Item = &'a String> {
    let times = |version: &Version, sign: &str| {
        let text = version.text.as_deref().unwrap_or_default();
        text.match_indices(sign).filter(|(at, _)| !text[at + sign.len()..].starts_with('=')).count()
    };
    let hides_failures = runs.own.base.status != Some(0)
        && runs.own.candidate.status == Some(0)
        && runs.own.candidate.with(Outcome::is_red).next().is_some();
    runs.split.tests.iter().chain(&runs.split.mixed).filter(move |path| {
        let edit = &runs.edits.0[*path];
        let gains_one = || FORGERIES.iter().any(|sign| times(&edit.after, sign) > times(&edit.before, sign));
        let drops_status = |version: &Version| times(version, "func TestMain(") > 0 && times(version, "os.Exit(0)") > 0;
        hides_failures
            || (drops_status(&edit.after) && !drops_status(&edit.before))
            || ((configures_runner(path, edit) || runs.drivers.contains(path)) && gains_one())
    })
}
