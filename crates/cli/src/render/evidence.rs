//! What the gate found.

use anstyle::Style;
use protocol::text::{clip, count, some_of};
use protocol::{CheckSummary, FileGroup, Judgement, Verdict, WitnessKind};

use super::{alarms, diff};
use crate::console::{GREEN, PLAIN, Page, RED, YELLOW};

const MOST_NAMES: usize = 8;
pub const MOST_CAUSES: usize = 10;

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Proven | Verdict::Passed => GREEN.bold(),
        Verdict::NeedsReview | Verdict::Unverified => YELLOW.bold(),
        Verdict::Rejected => RED.bold(),
    }
}

pub fn headline(page: &mut Page, judgement: &Judgement) {
    let verdict = judgement.verdict();
    page.put(style(verdict), format!("{verdict}: ")).line(PLAIN, judgement.reason().replace('\n', " "));
}

pub fn rows(page: &mut Page, judgement: &Judgement) {
    for (label, value) in facts(judgement) {
        page.row(label, value);
    }
}

/// A label and its lines for each kind of finding.
pub fn facts(judgement: &Judgement) -> Vec<(&'static str, String)> {
    let witnesses = judgement.witnesses.iter().take(MOST_NAMES).map(|witness| {
        let how = match witness.kind {
            _ if witness.coarse => " (coarser: by exit status only)",
            WitnessKind::DidNotLoad => " (did not load on the old code)",
            WitnessKind::Failed => "",
        };
        format!("{}{how}\n", protocol::text::headline(&witness.test, 300))
    });
    let more = judgement.witnesses.len().saturating_sub(MOST_NAMES);
    let more = if more == 0 { String::new() } else { format!("and {more} more") };
    let files: Vec<String> = FileGroup::list(&judgement.files).iter().map(ToString::to_string).collect();
    let mut facts = vec![
        ("files", files.join("\n")),
        ("checks", judgement.checks.iter().map(check).collect::<Vec<_>>().join("\n")),
        ("worker", judgement.worker.clone().unwrap_or_default()),
        ("quick", if judgement.quick { "only the tests that are related to the change ran" } else { "" }.into()),
        ("proof", witnesses.collect::<String>() + &more),
    ];
    if !judgement.linters.is_empty() {
        facts.push(("linters", format!("nothing new from {}", judgement.linters.join(", "))));
    }
    if let Some(coverage) = judgement.coverage.as_ref().filter(|coverage| coverage.lines > 0) {
        let missed = if coverage.missed.is_empty() { "" } else { "; not run: " };
        let percent = coverage.percent();
        let lines = count(coverage.lines, "changed line");
        facts.push(("coverage", format!("{percent}% of {lines}{missed}{}", some_of(&coverage.missed, MOST_NAMES))));
    }
    if let Some(mutation) = &judgement.mutation {
        let missed = mutation.hunks - mutation.unnoticed.len();
        facts.push(("mutation", format!("the tests notice {missed} of {}", count(mutation.hunks, "hunk"))));
    }
    for (label, tests, why) in [
        ("excused", &judgement.excused, "failed before the change too"),
        ("flaky", &judgement.flaky, "both passed and failed on the same code"),
    ] {
        if !tests.is_empty() {
            facts.push((label, format!("{} {why}: {}", count(tests.len(), "test"), some_of(tests, MOST_NAMES))));
        }
    }
    let waived = judgement.alarms.iter().filter_map(|alarm| Some(format!("by {}: {alarm}", alarm.waiver.as_ref()?.by)));
    facts.extend(waived.map(|text| ("accepted", text)));
    facts.extend(
        judgement.installs.iter().map(|command| ("packages", format!("installed apart from yours, by {command}"))),
    );
    facts.extend(judgement.notes.iter().map(|note| ("note", note.clone())));
    facts
}

/// What failed, and the tests that were bent.
pub fn causes(page: &mut Page, judgement: &Judgement) {
    for failure in judgement.failures.iter().filter(|failure| !failure.output.is_empty()).take(MOST_CAUSES) {
        page.line(PLAIN, "").line(RED, format!("  {failure}"));
        diff::indented(page, &clip(&failure.output, 3000));
    }
    if let Some(backtrace) = &judgement.backtrace {
        diff::indented(page.line(PLAIN, "").line(RED, "  it crashed here"), backtrace);
    }
    alarms::show(page, &judgement.alarms);
    for hunk in judgement.unnoticed() {
        page.line(PLAIN, "").line(YELLOW, format!("  no test misses {}:{}", hunk.path.replace('\n', " "), hunk.line));
        diff::indented(page, &hunk.diff);
    }
}

pub fn check(check: &CheckSummary) -> String {
    let counts = [(check.passed, "passed"), (check.failed, "failed"), (check.skipped, "skipped")];
    let counts: Vec<String> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
    let result = match (check.by_test, check.passed, check.failed) {
        (true, ..) if !counts.is_empty() => counts.join(", "),
        (false, 1.., _) => "passed (exit status only)".into(),
        (false, _, 1..) => "failed".into(),
        _ => "no tests ran".into(),
    };
    format!("{}: {result}", protocol::text::headline(&check.command, 100))
}
