//! `node:test`, Jest and Vitest. A script can start them in any way, so they are reached through `NODE_OPTIONS`, and
//! each process leaves a report in Jest's format.

use index::Language;
use protocol::text::{clip, shell_word};
use sandbox::Command;
use serde::Deserialize;

use super::{Abilities, Launch, Runner, plain};
use crate::check::{in_folder_of, simple_commands};
use crate::node::manifest;
use crate::results::{Outcome, Results};
use crate::tree::file_name;

pub(super) const REPORT: &str = "node.json";
const LANGUAGES: &[Language] = &[Language::JavaScript, Language::TypeScript, Language::Tsx];

pub(super) struct Node;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    /// Absent until the runner has finished.
    test_results: Option<Vec<File>>,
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
        let is_node = |word: &String| matches!(file_name(word), "node" | "npm" | "pnpm" | "yarn" | "jest" | "vitest");
        simple_commands(command).iter().any(|words| words.first().is_some_and(is_node))
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        plain::Plain.command(launch)
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        plain::Plain.read(launch, results);
    }

    fn versions(&self, command: &str) -> String {
        const LIST: &str = "console.log('node', process.version); for (const it of ['jest', 'vitest']) \
                            try { console.log(it, require(it + '/package.json').version) } catch {}";
        in_folder_of(&crate::check::folder_of(command), &format!("node -e {}", shell_word(LIST)))
    }

    fn abilities(&self) -> Abilities {
        let coverage = Some("node:test, Jest, or Vitest with a coverage package");
        Abilities { languages: LANGUAGES, selects_files: true, isolates_files: true, coverage, ..Abilities::default() }
    }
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
        launch.path("cjs"),
        launch.path("reporter.cjs"),
        " --test-reporter-destination stdout".repeat(destinations)
    );
    let files: Vec<_> = launch.files().into_iter().map(|path| launch.workdir.join(path)).collect();
    let orders = serde_json::json!({"files": files, "bail": launch.request.stop_at_failure, "coverage": launch.request.coverage});
    let parts = launch.word("node");
    let mut before = [
        format!("mkdir {parts}\n"),
        launch.plant("cjs", include_str!("hook.cjs")),
        launch.plant("reporter.cjs", include_str!("reporter.cjs")),
        launch.plant("orders.json", &orders.to_string()),
        format!("export NODE_OPTIONS=\"$NODE_OPTIONS\"{} npm_config_update_notifier=false\n", shell_word(&options)),
    ]
    .concat();
    if commands.contains("pnpm") {
        // It would otherwise stop at the first package that fails.
        before += "export npm_config_bail=false pnpm_config_bail=false\n";
    }
    let mut after = format!("set -- {parts}/*.json; [ ! -e \"$1\" ] || cat \"$@\" >{}\n", launch.word(REPORT));
    if launch.request.coverage {
        if !commands.contains("jest") && !commands.contains("vitest") {
            before += &format!("export NODE_V8_COVERAGE={parts}/v8\n");
            after += &launch.plant("lcov.cjs", include_str!("lcov.cjs"));
            after += &format!("NODE_V8_COVERAGE= node {} {parts}/v8 >{parts}/v8/lcov.info\n", launch.word("lcov.cjs"));
        }
        after += &format!("cat {parts}/*/lcov.info >>{} 2>/dev/null\n", launch.word("cov"));
    }
    [before, after]
}

pub(super) fn read(launch: &Launch<'_>, results: &mut Results) -> Result<(), String> {
    for report in serde_json::Deserializer::from_slice(&launch.read_report(REPORT)?).into_iter::<Report>() {
        let report = report.map_err(|error| format!("its report is damaged: {error}"))?;
        for file in report.test_results.ok_or("it ended without writing its report")? {
            let place = launch.place(&file.name);
            let blames_a_test = file.assertion_results.iter().any(|test| test.status == "failed");
            if file.status == "failed" && !blames_a_test {
                results.add(place.clone(), Outcome::Broken, clip(&file.message, 4000).into_owned());
            }
            for Test { ancestor_titles, title, status, failure_messages, duration } in file.assertion_results {
                let outcome = match status.as_str() {
                    "passed" => Outcome::Passed,
                    "failed" => Outcome::Failed,
                    // Vitest skips the tests that a failed hook keeps from running.
                    _ if file.status == "failed" && !blames_a_test => continue,
                    _ => Outcome::Skipped,
                };
                let titles = ancestor_titles.iter().chain([&title]).filter(|title| !title.is_empty());
                let id = titles.fold(place.clone(), |id, title| id + "::" + title);
                let output = clip(&failure_messages.unwrap_or_default().join("\n"), 4000).into_owned();
                results.add(id, outcome, output).seconds += duration.unwrap_or(0.0) / 1000.0;
            }
        }
    }
    Ok(())
}
