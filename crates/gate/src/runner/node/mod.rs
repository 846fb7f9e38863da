//! The JavaScript runners. A script can start them in any way, so they are reached through `NODE_OPTIONS`, and each
//! process leaves a report in Jest's format.

use protocol::text::{clip, shell_word};
use sandbox::Command;
use serde::Deserialize;
use syntax::Language;
use syntax::shell::simple_commands;
use workspace::Tree;
use workspace::commands::{folder_of, in_folder_of};
use workspace::node::manifest;
use workspace::paths::file_name;

use super::launch::PROGRESS;
use super::{Abilities, Isolation, Launch, Listing, Runner, read_any_report, with_all_hooks};
use crate::results::{Outcome, Results, place};

const PROGRAMS: &[&str] = &[
    "node",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "bunx",
    "turbo",
    "nx",
    "lerna",
    "run-s",
    "run-p",
    "npm-run-all",
    "nyc",
    "c8",
    "jest",
    "vitest",
    "mocha",
    "_mocha",
    "ava",
    "tap",
    "tape",
    "playwright",
    "react-scripts",
];
const HOOKS: &[(&str, &str)] = &[
    ("hook.cjs", include_str!("hook.cjs")),
    ("probe.cjs", include_str!("probe.cjs")),
    ("report.cjs", include_str!("report.cjs")),
    ("reporter.cjs", include_str!("reporter.cjs")),
    ("mocha.cjs", include_str!("mocha.cjs")),
    ("ava.cjs", include_str!("ava.cjs")),
    ("tape.cjs", include_str!("tape.cjs")),
    ("playwright.cjs", include_str!("playwright.cjs")),
];
/// No stored result may stand in for a task, no result of these runs may be stored, and the hooks' variables must
/// reach every task.
const FOR_MONOREPOS: &str = "TURBO_FORCE=true TURBO_REMOTE_CACHE_READ_ONLY=true TURBO_ENV_MODE=loose TURBO_DAEMON=false \
                             TURBO_TELEMETRY_DISABLED=1 NX_SKIP_NX_CACHE=true NX_DAEMON=false NX_NO_CLOUD=true \
                             NX_BAIL=false WIREIT_CACHE=none WIREIT_FAILURES=continue";
const LANGUAGES: &[Language] = &[Language::JavaScript, Language::TypeScript, Language::Tsx];

pub(super) struct Node;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    /// Absent until the runner has finished.
    test_results: Option<Vec<File>>,
    /// Why tests may be missing.
    cut_short: Option<String>,
    #[serde(default)]
    shares_state: bool,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    duration: Option<f32>,
}

impl Runner for Node {
    fn recognises(&self, command: &str) -> bool {
        let is_node = |word: &String| PROGRAMS.contains(&file_name(word));
        simple_commands(command).iter().any(|words| words.first().is_some_and(is_node))
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        Command::new(with_all_hooks(launch, launch.check))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        read_any_report(launch, results);
    }

    fn versions(&self, command: &str) -> String {
        const LIST: &str = "console.log('node', process.version); for (const name of \
                            ['jest', 'vitest', 'mocha', 'ava', 'tap', 'tape', '@playwright/test']) \
                            try { console.log(name, require(name + '/package.json').version) } catch {}";
        in_folder_of(&folder_of(command), &format!("node -e {}", shell_word(LIST)))
    }

    fn abilities(&self) -> Abilities {
        let coverage = Some("a runner on Node, and for Vitest its coverage package");
        Abilities {
            languages: LANGUAGES,
            selects_files: true,
            isolation: Isolation::File,
            listing: Listing::ByRunnerIfShared,
            coverage,
            ..Abilities::default()
        }
    }
}

pub(super) fn names_isolating_runner(command: &str, tree: &Tree) -> bool {
    let scripts = manifest(tree, &format!("{}package.json", folder_of(command)))["scripts"].to_string();
    let text = format!("{scripts} {command}");
    text.contains("node --test") || protocol::text::words(&text).any(|word| matches!(word, "jest" | "vitest" | "ava"))
}

/// The lines of script that go before and after a command that may start one of the runners.
pub(super) fn wrapping(launch: &Launch<'_>) -> [String; 2] {
    let is_likely = Node.recognises(launch.check) || launch.tree.named("package.json").next().is_some();
    if !is_likely {
        return Default::default();
    }
    let scripts = manifest(launch.tree, &format!("{}package.json", launch.folder()))["scripts"]["test"].to_string();
    let commands = scripts + launch.check;
    // Node wants a destination for every reporter, or for none.
    let own_destination = commands.contains("--test-reporter-destination");
    let destinations = 1 + usize::from(commands.contains("--test-reporter") && !own_destination);
    let options = format!(
        " --require {:?} --test-reporter {:?}{}",
        launch.path("hooks/hook.cjs"),
        launch.path("hooks/reporter.cjs"),
        " --test-reporter-destination stdout".repeat(destinations)
    );
    let files: Vec<_> = launch.files().into_iter().map(|path| launch.absolute(path)).collect();
    let orders = serde_json::json!({
        "files": files,
        "bail": launch.request.stop_at_failure,
        "coverage": launch.request.coverage,
        "runOnly": launch.request.lists_rest.then(|| launch.request.only.iter().map(|id| launch.absolute(place(id))).collect::<Vec<_>>()),
        "progress": launch.path(PROGRESS),
    });
    let folder = launch.word("hooks");
    let shell = launch.word("hooks/bin/steps.sh");
    let mut before: String =
        HOOKS.iter().map(|(name, text)| launch.write_file(&format!("hooks/{name}"), text)).collect();
    before += &launch.write_file("hooks/orders.json", &orders.to_string());
    before +=
        &format!("export NODE_OPTIONS=\"$NODE_OPTIONS\"{} npm_config_update_notifier=false\n", shell_word(&options));
    before += &format!("[ -z \"$BASH\" ] || export npm_config_script_shell={shell} pnpm_config_script_shell={shell}\n");
    before += &format!("export {FOR_MONOREPOS} TURBO_CACHE_DIR={folder}/turbo\n");
    let mut after = String::new();
    if launch.request.coverage {
        if !commands.contains("jest") && !commands.contains("vitest") {
            let measured = launch.word("hooks/reports/v8.coverage");
            before += &format!("export NODE_V8_COVERAGE={measured}\n");
            after += &launch.write_file("lcov.cjs", include_str!("lcov.cjs"));
            after += &format!("NODE_V8_COVERAGE= node {} {measured} >{measured}/lcov.info\n", launch.word("lcov.cjs"));
        }
        after += &format!("cat {folder}/reports/*.coverage/lcov.info >>{} 2>/dev/null\n", launch.word("cov"));
    }
    [before, after]
}

/// Reads one process's report.
pub(super) fn read(launch: &Launch<'_>, results: &mut Results, json: &str) -> Result<(), String> {
    let report: Report = serde_json::from_str(json).map_err(|error| format!("its report is damaged: {error}"))?;
    results.shares_state |= report.shares_state;
    for file in report.test_results.ok_or("it ended without writing its report")? {
        // A failure that belongs to no file is that of the folder.
        let place = Some(launch.place(&file.name)).filter(|place| !place.is_empty()).unwrap_or_else(|| ".".into());
        let blames_a_test = file.assertion_results.iter().any(|test| test.status == "failed");
        if file.status == "failed" && !blames_a_test {
            let message = if file.message.is_empty() { &results.output } else { &file.message };
            let message = clip(message, 4000).into_owned();
            results.add(place.clone(), Outcome::Broken, message);
        }
        for Test { ancestor_titles, title, status, failure_messages, duration } in file.assertion_results {
            let outcome = match status.as_str() {
                "passed" | "listed" => Outcome::Passed,
                "failed" => Outcome::Failed,
                // Vitest skips the tests that a failed hook keeps from running.
                _ if file.status == "failed" && !blames_a_test => continue,
                _ => Outcome::Skipped,
            };
            let titles = ancestor_titles.iter().chain([&title]).filter(|title| !title.is_empty());
            let id = titles.fold(place.clone(), |id, title| id + "::" + title);
            let output = clip(&failure_messages.unwrap_or_default().join("\n"), 4000).into_owned();
            let case = results.add(id, outcome, output);
            case.seconds += duration.unwrap_or(0.0) / 1000.0;
            case.inferred |= status == "listed";
        }
    }
    report.cut_short.map_or(Ok(()), Err)
}
