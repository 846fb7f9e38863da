//! What the gate found.

use anstyle::Style;
use protocol::text::{clip, count, some_of};
use protocol::{CheckSummary, Judgement, Verdict, WitnessKind};

use super::diff;
use crate::console::{GREEN, PLAIN, Page, RED, YELLOW};

const MOST_NAMES: usize = 8;
const MOST_CAUSES: usize = 10;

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

/// A row for each kind of finding.
pub fn rows(page: &mut Page, judgement: &Judgement) {
    page.row("checks", judgement.checks.iter().map(check).collect::<Vec<_>>().join("\n"));
    let witnesses = judgement.witnesses.iter().take(MOST_NAMES).map(|witness| match witness.kind {
        WitnessKind::Failed => format!("{}\n", witness.test),
        WitnessKind::DidNotLoad => format!("{} (did not load on the old code)\n", witness.test),
    });
    let more = judgement.witnesses.len().saturating_sub(MOST_NAMES);
    let more = if more == 0 { String::new() } else { format!("and {more} more") };
    page.row("proof", witnesses.collect::<String>() + &more);
    for (label, tests, why) in [
        ("excused", &judgement.excused, "failed before the change too"),
        ("flaky", &judgement.flaky, "both passed and failed on the same code"),
    ] {
        if !tests.is_empty() {
            page.row(label, format!("{} {why}: {}", count(tests.len(), "test"), some_of(tests, MOST_NAMES)));
        }
    }
    for alarm in &judgement.alarms {
        if let Some(waiver) = &alarm.waiver {
            page.row("accepted", format!("by {}: {alarm}", waiver.by));
        }
    }
    for note in &judgement.notes {
        page.row("note", note);
    }
}

/// What failed, and the tests that were bent.
pub fn causes(page: &mut Page, judgement: &Judgement) {
    for failure in judgement.failures.iter().filter(|failure| !failure.output.is_empty()).take(MOST_CAUSES) {
        page.line(PLAIN, "").line(RED, format!("  {failure}"));
        diff::indented(page, &clip(&failure.output, 3000));
    }
    for alarm in judgement.open_alarms().take(MOST_CAUSES) {
        page.line(PLAIN, "").line(YELLOW, format!("  {alarm}"));
        if alarm.before.is_some() || alarm.after.is_some() {
            diff::side_by_side(page, alarm.before.as_deref(), alarm.after.as_deref());
        }
    }
    if let more @ 1.. = judgement.open_alarms().count().saturating_sub(MOST_CAUSES) {
        page.line(YELLOW, format!("\n  and {more} more; --json has them all"));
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
