//! The reports that bun, `PHPUnit` and meson write by themselves.

use std::path::Path;

use protocol::text::clip;
use serde::Deserialize;

use crate::results::{Outcome, Results};
use crate::runner::tap::Stream;
use crate::runner::{Launch, junit};

const NO_REPORT: &str = "it ended without writing its report";

pub(super) fn bun(launch: &Launch<'_>, results: &mut Results, folder: &str, xml: &str) -> Result<(), String> {
    if xml.is_empty() {
        return Err(NO_REPORT.into());
    }
    results.shares_state = true;
    junit::read(xml.as_bytes(), |entry| {
        let file = if entry.file.is_empty() { &*entry.suite } else { entry.file.as_str() };
        let place = launch.place(&Path::new(folder).join(file).to_string_lossy());
        if entry.name == "(unhandled error)" {
            results.add(place, Outcome::Broken, entry.output);
            return;
        }
        // The scopes come innermost first, and some versions escape them twice.
        let class = entry.class.replace(" &gt; ", " > ");
        let titles = class.rsplit(" > ").filter(|scope| !scope.is_empty()).chain([entry.name.as_str()]);
        let id = titles.fold(place, |id, title| id + "::" + title);
        results.add(id, entry.outcome, entry.output).seconds += entry.seconds;
    })
}

pub(super) fn phpunit(launch: &Launch<'_>, results: &mut Results, xml: &str) -> Result<(), String> {
    if xml.is_empty() {
        return Err(NO_REPORT.into());
    }
    results.shares_state = true;
    junit::read(xml.as_bytes(), |entry| {
        let name = match entry.name.split_once(" with data set ") {
            Some((test, case)) => format!("{test}[{}]", case.trim_matches('"')),
            None => entry.name,
        };
        let class = entry.class.rsplit('.').next().unwrap_or_default();
        // Pest puts the test's name after its file.
        let file = launch.place(crate::results::place(&entry.file));
        let parts: Vec<&str> =
            [file.as_str(), class, name.as_str()].into_iter().filter(|part| !part.is_empty()).collect();
        results.add(parts.join("::"), entry.outcome, entry.output).seconds += entry.seconds;
    })
}

#[derive(Deserialize)]
struct MesonTest {
    name: String,
    result: String,
    duration: Option<f32>,
    stdout: Option<String>,
    stderr: Option<String>,
}

/// Reads meson's JSON log. Its XML leaves out that a TAP test died.
pub(super) fn meson(results: &mut Results, log: &str) -> Result<(), String> {
    for test in serde_json::Deserializer::from_str(log).into_iter::<MesonTest>() {
        let test = test.map_err(|error| format!("its report is damaged: {error}"))?;
        let outcome = match test.result.as_str() {
            "OK" | "EXPECTEDFAIL" => Outcome::Passed,
            "SKIP" | "IGNORED" => Outcome::Skipped,
            "INTERRUPT" => return Err("it was stopped part of the way".into()),
            _ => Outcome::Failed,
        };
        let stdout = test.stdout.unwrap_or_default();
        let stream = Stream::parse(&stdout);
        // TAP that disagrees with meson's own verdict is not the test's report.
        if stream.why_incomplete().is_none() && stream.has_failure() == outcome.is_red() {
            stream.add_to(results, &test.name);
        }
        let printed = format!("{}\n{stdout}{}", test.result, test.stderr.unwrap_or_default());
        let output = if outcome.is_red() { clip(&printed, 4000).into_owned() } else { String::new() };
        results.add(test.name, outcome, output).seconds += test.duration.unwrap_or(0.0);
    }
    Ok(())
}
