//! pytest, through its XML report.

use std::collections::{HashMap, HashSet};

use protocol::text::shell_word;
use sandbox::Command;
use syntax::Language;
use syntax::shell::{appended, simple_commands};
use workspace::paths::file_name;

use super::junit::{self, Entry};
use super::{Abilities, Launch, Listing, Runner, hooks, pytest_plugin};
use crate::results::{Case, Outcome, Results};

pub(super) const REPORT: &str = "pytest.xml";
const NO_TESTS_COLLECTED: i32 = 5;

pub(super) struct Pytest;

impl Runner for Pytest {
    fn recognises(&self, command: &str) -> bool {
        simple_commands(command).iter().filter(|words| is_pytest(words)).count() == 1
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let mut options = options(launch, &launch.word(REPORT), launch.request.stop_at_failure) + &selection(launch);
        if launch.request.expects_failures {
            options += " --tb=no";
        }
        let mut check = launch.check.to_owned();
        if launch.request.coverage && (check.contains("--cov") || launch.tree.mentions(CONFIGURATION, "--cov")) {
            options += &format!(" --cov-report=lcov:{}", launch.word("cov"));
        } else if launch.request.coverage {
            check = if check.contains("-m pytest") { check } else { check.replacen("pytest", "python3 -m pytest", 1) };
            let Some((python, rest)) = check.split_once(" -m pytest") else { return Command::new("false") };
            return Command::new(covered(launch, python, &format!("-m pytest{rest}")));
        }
        // Options on the command line win over the variable, so they go there if that is safe.
        let (before, check) = match appended(&check, is_pytest, &options) {
            Some(script) => (String::new(), script),
            None => (export(&options), check),
        };
        let before = before + &pytest_plugin::installation(launch);
        if !needs_rewriting(launch.check) {
            return Command::new(before + &check);
        }
        let run = hooks::to_the_end(launch, &check);
        let gathering = hooks::gathering(launch);
        Command::new(format!("{}{before}{run}\nstatus=$?\n{gathering}exit $status", hooks::preparation(launch)))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        read_report(launch, REPORT, results);
        results.execution = launch.read_report(pytest_plugin::EXECUTION).ok();
        for report in pytest_plugin::repeat_reports(launch).iter().filter(|report| launch.has_report(report)) {
            let mut repeat = Results::default();
            read_report(launch, report, &mut repeat);
            results.repeats.extend(repeat.incomplete.is_none().then_some(repeat));
        }
        hooks::read(launch, results);
    }

    fn versions(&self, command: &str) -> String {
        const LIST: &str = "import sys, importlib.metadata as m; print('python', sys.version.split()[0]); \
                            print('pytest', m.version('pytest'))";
        match command.split_once(" -m pytest") {
            Some((python, _)) => format!("{python} -c {}", shell_word(LIST)),
            None => "pytest --version".into(),
        }
    }

    fn abilities(&self) -> Abilities {
        let coverage = Some("the Python package coverage");
        Abilities {
            languages: &[Language::Python],
            selects_files: true,
            listing: Listing::ByRunner,
            coverage,
            runs_to_the_end: true,
            ..Abilities::default()
        }
    }
}

pub(crate) const CONFIGURATION: &[&str] = &["pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml"];

pub(super) fn read_report(launch: &Launch<'_>, kind: &str, results: &mut Results) {
    results.by_test = true;
    let mut stopped = false;
    let mut places = HashMap::new();
    let mut cases: Vec<(String, Case)> = Vec::new();
    let passed = take_passed(launch, &mut results.output);
    let read = launch.read_report(kind).and_then(|report| {
        junit::read(&report, |entry| {
            // An interrupted test has no name, and an error of pytest's own has this one.
            if entry.name.is_empty() || (entry.class == "pytest" && entry.name == "internal") {
                stopped = true;
                return;
            }
            let (path, rest) = node_id(&entry);
            let id = format!("{}{rest}", places.entry(path).or_insert_with_key(|path| launch.place(path)));
            let inferred = launch.request.lists_rest && entry.message == pytest_plugin::LISTED;
            let outcome = match entry.outcome {
                _ if entry.message == "collection failure" => Outcome::Broken,
                Outcome::Skipped if inferred || passed.contains(&id) => Outcome::Passed,
                outcome => outcome,
            };
            // A test that fails and then fails to tear down is reported twice.
            if cases.last().is_none_or(|(last, case)| *last != id || !case.outcome.is_red()) {
                let in_setup = entry.message.starts_with("failed on setup") || entry.name.starts_with("setUp");
                cases.push((id, Case { in_setup, inferred, ..Case::new(outcome, entry.output, entry.seconds) }));
            }
        })
    });
    results.add_all(cases);
    let stopped = stopped || results.output.contains("_pytest.outcomes.Exit") || results.status == Some(2);
    results.incomplete = read.err().or_else(|| stopped.then(|| "it was stopped part of the way".into()));
    if results.status == Some(NO_TESTS_COLLECTED) {
        results.status = Some(0);
    }
}

/// Takes the tests that `-rp` lists as passed out of the output, and gives their ids.
fn take_passed(launch: &Launch<'_>, output: &mut String) -> HashSet<String> {
    let mut passed = HashSet::new();
    if !output.contains("PASSED") {
        return passed;
    }
    let mut rest = String::new();
    for line in sandbox::without_colour(output).lines() {
        match line.strip_prefix("PASSED ").and_then(|id| id.split_once("::")) {
            Some((path, name)) => drop(passed.insert(format!("{}::{name}", launch.place(path)))),
            None => rest.extend([line, "\n"]),
        }
    }
    *output = rest;
    passed
}

/// Whether the command is more than pytest in some folder, or would go on watching.
fn needs_rewriting(command: &str) -> bool {
    let commands = simple_commands(command);
    let steps = commands.iter().filter(|words| words.first().is_some_and(|program| program != "cd"));
    steps.count() > 1 || commands.iter().flatten().any(|word| word == "-f" || word == "--looponfail")
}

fn is_pytest(words: &[String]) -> bool {
    words.first().is_some_and(|program| matches!(file_name(program), "pytest" | "py.test" | "pytest-3"))
        || words.windows(2).any(|pair| pair == ["-m", "pytest"])
}

/// A line of script that gives those options to any pytest that starts later.
fn export(options: &str) -> String {
    format!("export PYTEST_ADDOPTS=\"$PYTEST_ADDOPTS \"{}\n", shell_word(options))
}

/// The lines of script before and after a command that may start pytest any number of times.
///
/// Each run would overwrite a file, so they write to a pipe. A run that a test starts expands the variable in the
/// pipe's name, and so writes elsewhere.
pub(super) fn wrapping(launch: &Launch<'_>) -> [String; 2] {
    let folder = launch.word("pytest");
    let report = launch.word(REPORT);
    let pipe = shell_word(&format!("{}/pipe$PYTEST_CURRENT_TEST", launch.path("pytest"))).into_owned();
    let listen = format!("mkdir {folder}; mkfifo {pipe}; cat {pipe} >{report} & listener=$!; exec 9>{pipe}\n");
    let start = format!("unset PYTEST_CURRENT_TEST\n{listen}{}", export(&options(launch, &pipe, false)));
    [start, format!("exec 9>&-; wait $listener; [ -s {report} ] || rm {report}\n")]
}

fn options(launch: &Launch<'_>, report: &str, stop_at_failure: bool) -> String {
    let mut options = format!(
        "--junitxml={report} -o junit_family=xunit1 -o junit_suite_name=pytest --continue-on-collection-errors --maxfail={}",
        u8::from(stop_at_failure),
    );
    // The cache stays out of the tree, and no earlier run's can narrow this one. Without the plug-in, pytest does not
    // know the option, and a strict configuration makes that fatal.
    let launchers = ["Makefile", "justfile", "tox.ini", "noxfile.py", "package.json", "pyproject.toml", "*.sh"];
    if !launch.check.contains("no:cacheprovider") && !launch.tree.mentions(&launchers, "no:cacheprovider") {
        options += &format!(" -o cache_dir={}", launch.word("cache"));
    }
    // In the XML, one skipped subtest marks its whole test as skipped. Only the summary tells them apart.
    if launch.tree.mentions(&["*test*.py"], r"subTest\(|subtests\.test\(") {
        options += " -rfEp";
    }
    options
}

/// `testpaths` spares collecting the other files. A command that names paths of its own ignores it, and so needs `-k`.
fn selection(launch: &Launch<'_>) -> String {
    let files = launch.files();
    let folder = launch.folder();
    if files.is_empty() {
        return String::new();
    }
    let paths: Vec<_> = files.iter().map(|path| shell_word(path.strip_prefix(&folder).unwrap_or(path))).collect();
    let mut options = format!(" -o {}", shell_word(&format!("testpaths={}", paths.join(" "))));
    let wanted = launch.functions().unwrap_or(files);
    let is_plain =
        |id: &&str| file_name(id).chars().all(|character| character.is_alphanumeric() || "_.-:".contains(character));
    let own_filter = simple_commands(launch.check).iter().flatten().any(|word| word.starts_with("-k"));
    if wanted.iter().all(is_plain) && !own_filter {
        let policy: Vec<String> = wanted.iter().map(|id| file_name(id).replace("::", " and ")).collect();
        options += &format!(" -k {}", shell_word(&policy.join(" or ")));
    }
    options
}

/// The file, and the rest of the id that pytest itself would print. The report has them only in dotted form.
fn node_id(entry: &Entry) -> (String, String) {
    let dotted = if entry.class.is_empty() { &entry.name } else { &entry.class };
    let module = entry.file.strip_suffix(".py").unwrap_or(&entry.file).replace('/', ".");
    let (path, classes) = match dotted.strip_prefix(&module).filter(|rest| rest.is_empty() || rest.starts_with('.')) {
        Some(rest) if !module.is_empty() => (entry.file.clone(), rest.replace('.', "::")),
        // `file` is where an inherited or decorated test was defined, which is elsewhere.
        _ => {
            let parts: Vec<&str> = dotted.split('.').collect();
            let classes = parts.iter().skip(1).rev().take_while(|part| part.starts_with(char::is_uppercase)).count();
            let (folders, classes) = parts.split_at(parts.len() - classes);
            (format!("{}.py", folders.join("/")), classes.iter().fold(String::new(), |all, class| all + "::" + class))
        }
    };
    (path, if entry.class.is_empty() { classes } else { format!("{classes}::{}", entry.name) })
}

/// A script that runs Python with those arguments under coverage.py.
pub(super) fn covered(launch: &Launch<'_>, python: &str, arguments: &str) -> String {
    let data = launch.word("coverage");
    let report = launch.word("cov");
    format!(
        "export COVERAGE_FILE={data} COVERAGE_RCFILE=/dev/null\n({python} -m coverage run --source={} {arguments}\n)\n\
         {python} -m coverage lcov --ignore-errors -o {report}",
        shell_word(&launch.workdir.to_string_lossy())
    )
}
