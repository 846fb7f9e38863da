//! `go test`, through its stream of JSON events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use protocol::text::{clip, shell_word};
use sandbox::Command;
use serde::Deserialize;
use syntax::Language;
use syntax::shell::simple_commands;
use workspace::Tree;
use workspace::paths::{file_name, folder};

use super::{Abilities, Isolation, Launch, Listing, Runner, TestCount};
use crate::results::{self, Outcome, Results};

const TEST_FUNCTION: &str = r"^func (Test|Example|Fuzz)[^( ]*";

/// With more files than this, all packages are run.
const MOST_FILES: usize = 20;

pub(super) struct Go;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    elapsed: f32,
}

#[derive(Default)]
struct Record {
    /// `None` until it ends.
    outcome: Option<Outcome>,
    output: String,
    seconds: f32,
}

impl Runner for Go {
    fn recognises(&self, command: &str) -> bool {
        let is_go_test =
            |words: &Vec<String>| matches!(&words[..], [go, test, ..] if file_name(go) == "go" && test == "test");
        command.contains("go test") && simple_commands(command).iter().any(is_go_test)
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        // With a count, go does not answer from its cache of results.
        let mut start = "go test -json -count=1".to_owned();
        let files = launch.files();
        let functions = launch.functions();
        let in_files =
            || declared(launch.tree).into_iter().filter(|(path, _)| files.contains(&**path)).map(|entry| entry.1);
        let names: BTreeSet<String> = match functions {
            Some(functions) => functions.into_iter().map(|id| results::name(id).to_owned()).collect(),
            None if files.is_empty() => BTreeSet::new(),
            None => in_files().collect(),
        };
        if (1..1000).contains(&names.len()) {
            start += &format!(" -run {}", shell_word(&format!("^({})$", Vec::from_iter(names).join("|"))));
        }
        if launch.request.stop_at_failure {
            start += " -failfast";
        }
        if launch.request.coverage {
            start += &format!(" -coverpkg=./... -coverprofile={}", launch.word("cov"));
        }
        let script = launch.logged(&in_packages_of(launch, &files).replace("go test", &start));
        Command { env: vec![("GOPROXY".into(), "off".into())], ..Command::new(script) }
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        let (records, messages) = records(&launch.read_log(results));
        results.output = clip(&messages, 16_000).into_owned();
        if records.is_empty() && results.status != Some(0) {
            results.incomplete = Some("the packages did not load".into());
        }
        let declared = declared(launch.tree);
        let files: HashMap<_, _> = declared.iter().map(|(path, name)| ((folder(path), &**name), &**path)).collect();
        let modules = modules(launch.tree);
        for ((package, test), record) in &records {
            let module = modules.iter().filter_map(|(top, name)| Some((top, package.strip_prefix(name)?)));
            let module =
                module.filter(|(_, rest)| rest.is_empty() || rest.starts_with('/')).min_by_key(|entry| entry.1.len());
            let home =
                module.map_or_else(|| package.clone(), |(top, rest)| format!("{top}{}", rest.trim_start_matches('/')));
            let place = Some(home.trim_end_matches('/')).filter(|home| !home.is_empty()).unwrap_or(".");
            let outcome = record.outcome.unwrap_or(Outcome::Failed);
            let output = if outcome.is_red() { clip(&record.output, 4000).into_owned() } else { String::new() };
            if test.is_empty() {
                // A panic or a failed build keeps the rest of the package's tests from running.
                let ran_through = record.output.lines().any(|line| line == "FAIL");
                if outcome.is_red() && !ran_through {
                    results.add(place.to_owned(), Outcome::Broken, clip(&(messages.clone() + &output), 4000).into());
                }
                continue;
            }
            let (name, case) = test
                .split_once('/')
                .map_or((&**test, String::new()), |(function, case)| (function, format!("[{case}]")));
            let inside = if place == "." { String::new() } else { format!("{place}/") };
            let file = files.get(&(&*inside, name)).copied().unwrap_or(place);
            let seconds = if case.is_empty() { record.seconds } else { 0.0 };
            results.add(format!("{file}::{name}{case}"), outcome, output).seconds += seconds;
        }
    }

    fn count_tests(&self, launch: &Launch<'_>) -> TestCount {
        launch.count_in_log(|line| line.contains(r#""Test":"#) && line.contains(r#""Elapsed":"#))
    }

    fn versions(&self, _: &str) -> String {
        "go version".into()
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            languages: &[Language::Go],
            selects_files: true,
            isolation: Isolation::Folder,
            listing: Listing::FromSource,
            coverage: Some("go"),
            runs_to_the_end: true,
            ..Abilities::default()
        }
    }
}

/// The check, for the packages of those files alone. Each package that is left out saves a compile and a link.
fn in_packages_of(launch: &Launch<'_>, files: &BTreeSet<&str>) -> String {
    let top = launch.folder();
    let Some(command) = launch.check.strip_suffix(" ./...").filter(|command| command.matches("go test").count() == 1)
    else {
        return launch.check.to_owned();
    };
    let package = |path: &&str| {
        let inside = folder(path).strip_prefix(&top)?;
        let is_hidden =
            inside.split('/').any(|name| name.starts_with(['.', '_']) || matches!(name, "testdata" | "vendor"));
        let is_other_module =
            launch.tree.named("go.mod").map(folder).any(|module| module.len() > top.len() && path.starts_with(module));
        // Go refuses a package whose files all need other build tags, where `./...` passes over it.
        let may_be_excluded = launch.tree.mentions(&[path], r"^//(go:| \+)build ");
        (!is_hidden && !is_other_module && !may_be_excluded).then(|| shell_word(&format!("./{inside}")).into_owned())
    };
    let packages: Option<BTreeSet<String>> = files.iter().take(MOST_FILES).map(package).collect();
    match packages.filter(|_| (1..=MOST_FILES).contains(&files.len())) {
        Some(packages) => format!("{command} {}", Vec::from_iter(packages).join(" ")),
        None => launch.check.to_owned(),
    }
}

/// Each test function's file and name.
fn declared(tree: &Tree) -> Vec<(String, String)> {
    let hits = tree.grep(&["*_test.go"], TEST_FUNCTION).into_iter();
    hits.map(|(path, text)| (path, text.trim_start_matches("func ").to_owned())).collect()
}

/// Each module's folder and name.
fn modules(tree: &Tree) -> Vec<(String, String)> {
    let name = |line: &str| line.trim_start_matches("module").trim().trim_matches('"').to_owned();
    let hits = tree.grep(&["go.mod", "*/go.mod"], r"^module\s+\S+");
    hits.iter().map(|(path, line)| (folder(path).to_owned(), name(line))).collect()
}

/// What is known of each package and test, and what the compiler said.
fn records(log: &str) -> (BTreeMap<(String, String), Record>, String) {
    let mut records = BTreeMap::<_, Record>::new();
    let mut messages = String::new();
    for line in log.lines() {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            // Before Go 1.24, a failed build is not an event.
            if let Some(package) = line.strip_prefix("FAIL\t").and_then(|rest| rest.split(' ').next()) {
                records.entry((package.to_owned(), String::new())).or_default();
            }
            messages += &format!("{line}\n");
            continue;
        };
        if event.package.is_empty() {
            messages += &event.output;
            continue;
        }
        let record = records.entry((event.package, event.test)).or_default();
        let outcome = [("pass", Outcome::Passed), ("skip", Outcome::Skipped), ("fail", Outcome::Failed)];
        record.outcome = record.outcome.max(outcome.iter().find(|known| known.0 == event.action).map(|known| known.1));
        record.seconds += event.elapsed;
        record.output += if event.output.starts_with("=== ") { "" } else { &event.output };
    }
    (records, messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_passes_only_once_its_whole_event_has_come() {
        let log = "{\"Action\":\"run\",\"Package\":\"p\",\"Test\":\"T\"}\n{\"Action\":\"pass\",\"Package\":\"p\",\"Test\":\"T\"}";
        let passes = |log: &str| records(log).0.values().any(|record| record.outcome == Some(Outcome::Passed));
        assert!(passes(log) && !(0..log.len()).any(|end| passes(&log[..end])));
    }
}
